import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from graphs import log

import chebycf
from chebycf.data.generated import shop_log
from chebycf.model.single import Single
from chebycf.server import schemas

USER, ITEM = "Customer 0001", "Blue willow teapot"
BASKET = [ITEM, "Road helmet", "no such item"]


@pytest.fixture(scope="module", params=["filter", "ranker"])
def shop_model(request, shop_model):
    if request.param == "filter":
        return shop_model
    return chebycf.fit(shop_log().to_pandas().assign(order_id=lambda rows: rows.index // 4))


@pytest.fixture(scope="module")
def shop(client_of, shop_model):
    return client_of(shop_model)


def rows(response):
    assert response.status_code == 200, response.text
    return response.json()["items"]


def ids(response):
    return [row["item_id"] for row in rows(response)]


def records(frame):
    return frame.to_dict("records")


@pytest.mark.parametrize("n", [3, 1000])
def test_lists_are_the_models_own(shop, shop_model, n):
    assert rows(shop.get("/recommend", params={"user": USER, "n": n})) == records(shop_model.recommend([USER], n=n))
    assert rows(shop.get("/similar", params={"item": ITEM, "n": n})) == records(shop_model.similar_items([ITEM], n=n))


@pytest.mark.parametrize(
    "options",
    [{}, {"n": 3, "exclude_seen": False}, {"allow": []}, {"allow": ["Fig soap", "Fig candle"], "deny": ["Fig soap"]}],
)
def test_a_body_takes_the_options_of_the_python_call(shop, shop_model, options):
    def posted(**subject):
        return rows(shop.post("/recommend", json=subject | options))

    weights = {ITEM: 0.5, "Road helmet": 4}
    assert posted(user=USER) == records(shop_model.recommend([USER], **options))
    assert posted(history=BASKET) == records(shop_model.recommend_for(BASKET, **options))
    assert posted(history=weights) == records(shop_model.recommend_for(weights, **options))


def test_a_history_beside_a_user_is_what_they_have_just_had(shop, shop_model):
    body, recent = {"user": USER, "history": BASKET}, {USER: BASKET}
    assert rows(shop.post("/recommend", json=body)) == records(shop_model.recommend(recent=recent))
    explained = shop.post("/explain", json=body | {"item": "Fig soap"})
    assert rows(explained) == records(shop_model.explain(USER, "Fig soap", recent=recent))
    asked = shop.get("/recommend", params={"user": USER, "horizon": "next"})
    assert rows(asked) == records(shop_model.recommend([USER], horizon="next"))


@pytest.mark.parametrize(
    ("route", "call", "subject", "listed"),
    [
        ("/again", "recommend_again", {"user": USER}, "item_id"),
        ("/similar", "similar_items", {"item": ITEM}, "item_id"),
        ("/together", "bought_together", {"item": ITEM}, "item_id"),
        ("/audience", "audience", {"item": ITEM}, "user_id"),
    ],
)
def test_the_other_lists_are_the_models_own(shop, shop_model, route, call, subject, listed):
    ask, response = partial(getattr(shop_model, call), subject.values()), shop.get(route, params=subject)
    if route in ("/again", "/together") and shop_model.info()["form"] != "ranker":
        assert (response.status_code, "Fit a Ranker" in response.json()["detail"]) == (422, True)
        return
    assert rows(response) == records(ask())
    first, second, *_ = (row[listed] for row in rows(response))
    limited = rows(shop.post(route, json=subject | {"allow": [first, second], "deny": [first]}))
    assert [row[listed] for row in limited] == [second]
    assert listed.removesuffix("_id") in shop.post(route, json=subject | {"deny": ["nil"]}).json()["warnings"][0]


def test_rerank_gives_back_every_item(shop, shop_model):
    items = ["no such item", *shop_model.item_ids[:30]]
    assert rows(shop.post("/rerank", json={"user": USER, "items": items})) == records(shop_model.rerank(items, USER))
    assert len(ids(shop.post("/rerank", json={"history": [], "items": items}))) == 31


def test_explanations_add_up_to_the_served_score(shop, shop_model):
    for subject in ({"user": USER}, {"history": BASKET}):
        best = rows(shop.post("/recommend", json=subject))[0]
        parts = rows(shop.post("/explain", json=subject | {"item": best["item_id"]}))
        assert sum(part["contribution"] for part in parts) == pytest.approx(best["score"], rel=1e-3)
    assert rows(shop.get("/explain", params={"user": USER, "item": ITEM})) == records(shop_model.explain(USER, ITEM))


@pytest.mark.parametrize("name", ["allow", "deny"])
def test_a_list_without_a_known_item_gets_a_warning(shop, name):
    def answer(ids):
        return shop.post("/recommend", json={"user": USER, name: ids}).json()

    assert answer(["nil", 7])["warnings"] == [f"{name}: None of its ids is a known item. The first is 'nil'."]
    assert answer(["nil", ITEM]).keys() == answer([]).keys() == {"items"}


def test_a_stranger_gets_the_labelled_fallback(shop):
    for response in (shop.get("/recommend?user=nobody"), shop.post("/recommend", json={"history": []})):
        assert [row["source"] for row in rows(response)] == ["popular"] * 10


@pytest.mark.parametrize(
    "url", ["/similar?item=nil", f"/explain?user={USER}&item=nil", f"/explain?user=nil&item={ITEM}"]
)
def test_an_unknown_id_is_not_found(shop, url):
    response = shop.get(url)
    assert response.status_code == 404
    assert "'nil'" in response.json()["detail"]


def assert_names(response, parameter):
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"{parameter}: ")
    assert len(response.text) < 300


@pytest.mark.parametrize("n", [-1, 0, "abc", 1.5, schemas.MOST_N + 1, 10**30])
def test_a_bad_n_is_named(shop, n):
    assert_names(shop.get("/recommend", params={"user": USER, "n": n}), "n")
    assert_names(shop.get("/similar", params={"item": ITEM, "n": n}), "n")
    assert_names(shop.post("/recommend", json={"user": USER, "n": n}), "n")


@pytest.mark.parametrize(
    ("url", "parameter"),
    [
        ("/recommend", "user"),
        ("/recommend?user=a&user=b", "user"),
        ("/recommend?user=a&deny=b", "deny"),
        ("/explain?user=a", "item"),
        (f"/items?q={'a' * (schemas.LONGEST_SEARCH + 1)}", "q"),
    ],
    ids=range(5),
)
def test_a_bad_query_is_named(shop, url, parameter):
    assert_names(shop.get(url), parameter)


@pytest.mark.parametrize(
    ("body", "parameter"),
    [
        (b"", "body"),
        (b"{}", "body"),
        (b"[]", "body"),
        (b'{"user": "\xff"}', "body"),
        (rb'{"user": "\ud800"}', "body"),
        (b'{"user": "a", "horizon": "soon"}', "horizon"),
        pytest.param(b'{"history": ' + b"[" * 5000, "body", id="nested"),
        pytest.param(b'{"user": ' + b"9" * 5000 + b"}", "body", id="digits"),
        (b'{"user": true}', "user"),
        (b'{"user": "a", "n": true}', "n"),
        (b'{"user": "a", "denied": []}', "denied"),
        (b'{"user": "a", "deny": "b"}', "deny"),
        (b'{"user": "a", "allow": ["b", null]}', "allow[1]"),
        (b'{"history": [9007199254740993.0]}', "history[0]"),
        (b'{"history": ["a", {"item_id": 1}]}', "history[1]"),
        (b'{"history": "a,b"}', "history"),
        (b'{"history": {"a": -1}}', 'history["a"]'),
        (b'{"history": {"a": NaN}}', 'history["a"]'),
    ],
)
def test_a_bad_body_is_named(shop, body, parameter):
    assert_names(shop.post("/recommend", content=body), parameter)


@pytest.mark.parametrize(
    ("parameter", "limit"),
    [("history", schemas.MOST_HISTORY), *((name, schemas.MOST_ALLOWED_OR_DENIED) for name in ("allow", "deny"))],
)
def test_a_list_may_reach_its_limit_and_no_more(client_of, large_id_model, parameter, limit):
    def posted(length):
        return client_of(large_id_model).post("/recommend", json={"history": [-5], parameter: [1] * length})

    assert rows(posted(limit)) == rows(posted(1))
    assert_names(posted(limit + 1), parameter)
    assert f"{limit}" in posted(limit + 1).text.replace(",", "")


def test_a_body_that_is_too_long_is_refused_before_it_is_sent(shop):
    connection = http.client.HTTPConnection(shop.base_url.host, shop.base_url.port, timeout=60)
    connection.request("POST", "/recommend", headers={"Content-Length": str(schemas.MOST_BODY_BYTES + 1)})
    response = connection.getresponse()
    assert response.status == 413
    assert json.load(response)["detail"].startswith("body: ")
    connection.close()


def test_a_body_of_unstated_length_has_the_same_limit(shop):
    longest = b'{"history": []}'.ljust(schemas.MOST_BODY_BYTES)
    assert shop.post("/recommend", content=iter([longest])).status_code == 200
    assert shop.post("/recommend", content=iter([longest, b" "])).status_code == 413


@pytest.mark.parametrize(
    "options", [{"n": 1000}, {"deny": [ITEM] * 1000}, {"allow": [ITEM]}], ids=["n", "deny", "allow"]
)
def test_a_request_that_may_be_slow_does_not_hold_up_the_others(shop, monkeypatch, options):
    gate, real = threading.Barrier(2, timeout=60), Single.for_history

    def held(*arguments, **keywords):
        gate.wait()
        gate.wait()
        return real(*arguments, **keywords)

    monkeypatch.setattr(Single, "for_history", held)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(shop.post, "/recommend", json={"history": ["Fig soap"]} | options)
        gate.wait()
        assert len(rows(shop.get("/recommend", params={"user": USER}))) == 10
        gate.wait()
    assert rows(slow.result())


def test_large_integer_ids_keep_every_digit(client_of, large_id_model):
    client = client_of(large_id_model)
    expected = large_id_model.recommend_for([2**53 + 1])["item_id"].tolist()
    assert expected[0] == 2**63 - 1
    assert ids(client.post("/recommend", json={"history": [2**53 + 1]})) == expected
    assert ids(client.post("/recommend", json={"history": [str(2**53 + 1)], "text_ids": True})) == [*map(str, expected)]
    assert rows(client.get(f"/similar?item={2**53 + 1}&text_ids=true"))[0]["target_item_id"] == str(2**53 + 1)
    assert client.get(f"/similar?item={2**64}").status_code == 404


def test_text_ids_stay_as_they_were_typed(client_of, titled_model):
    client = client_of(titled_model)
    assert ids(client.post("/recommend", json={"history": ["007"], "allow": ["007", 7]})) == ["7"]
    assert ids(client.post("/recommend", json={"history": [7], "allow": ["007", 7]})) == ["007"]
    assert rows(client.get("/similar", params={"item": "a&b=c#d"}))[0]["target_item_id"] == "a&b=c#d"


def test_an_item_without_a_title_has_null(client_of, titled_model):
    parts = rows(client_of(titled_model).get("/explain?user=cy&item=7"))
    assert {part["item_id"]: part["title"] for part in parts}["<b>untitled</b>"] is None


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["7", "a&b=c#d", "007", "<b>untitled</b>", "mugs"]),
        ("dish  CREME", ["a&b=c#d"]),
        ("(50%", ["a&b=c#d"]),
        ("mug", ["mugs", "7"]),
        ("untitled", ["<b>untitled</b>"]),
        (".*", []),
    ],
)
def test_search_finds_words_and_puts_exact_matches_before_popular_ones(client_of, titled_model, query, expected):
    assert ids(client_of(titled_model).get("/items", params={"q": query})) == expected


def test_search_goes_by_id_where_there_are_no_titles(client_of, large_id_model):
    assert rows(client_of(large_id_model).get("/items?q=993")) == [{"item_id": 2**53 + 1}]


def test_the_smallest_and_the_plainest_models_are_served(client_of):
    lone = chebycf.fit(log(u0="a"), chebycf.ChebyCF(eta=2))
    assert ids(client_of(lone).get("/recommend?user=u0")) == []
    popular = chebycf.fit(log(u0="a", u1="b", u2="bc"), chebycf.Popular())
    assert ids(client_of(popular).get("/recommend?user=u0")) == ["b", "c"]


def test_info_is_the_models_own(shop, shop_model):
    assert shop.get("/info").json() == {"model": json.loads(json.dumps(shop_model.info())), "refusal": None}
