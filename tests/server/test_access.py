import pytest

from chebycf import SettingError
from chebycf.server.access import Access

OPEN = {"/", "/docs", "/openapi.json", "/health", "/static/page.js", "/static/docs/swagger-ui.css"}


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_any_address_but_loopback_needs_a_key(address, key):
    with pytest.raises(SettingError, match="CHEBYCF_API_KEY"):
        Access(address)
    assert key not in repr(Access(address, key))


@pytest.mark.parametrize("weak", ["short", "sixteen or more, with spaces", "é" * 16, "a" * 16 + "\n"])
def test_a_key_must_be_long_and_fit_in_a_header(weak):
    with pytest.raises(SettingError, match="at least 16"):
        Access(key=weak)


def test_without_a_key_only_loopback_names_are_answered(client_of, chain_model):
    def status(host):
        return client_of(chain_model).get("/recommend?user=u0", headers={"Host": host}).status_code

    assert [status(host) for host in ("localhost:80", "127.0.0.1", "[::1]:8000")] == [200] * 3
    assert [status(host) for host in ("shop.example", "localhost.shop.example:8000")] == [400] * 2


def test_with_a_key_any_name_is_answered(client_of, chain_model, key):
    headers = {"Host": "shop.example", "Authorization": f"bearer {key}"}
    assert client_of(chain_model, key).get("/recommend?user=u0", headers=headers).status_code == 200


def test_every_route_with_data_needs_the_key_and_says_so(client_of, chain_model, key):
    client = client_of(chain_model, key)
    assert {path: client.get(path).status_code for path in OPEN} == dict.fromkeys(OPEN, 200)
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() - OPEN > {
        "/recommend",
        "/explain",
        "/items",
        "/users",
        "/history",
        "/titles",
        "/info",
        "/metrics",
    }
    for path in paths.keys() - OPEN:
        for method, operation in paths[path].items():
            assert client.request(method, path).status_code == 401
            assert operation["security"] == [{"HTTPBearer": []}]


def test_only_the_whole_key_will_do(client_of, chain_model, key):
    for wrong in (key, f"Basic {key}", f"Bearer {key[:-1]}", f"Bearer {key}x", "Bearer", "Bearer é"):
        response = client_of(chain_model, key).get("/info", headers={"Authorization": wrong.encode()})
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
