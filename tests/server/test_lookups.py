import pandas as pd
import pytest

import chebycf


@pytest.fixture(scope="module")
def client(client_of):
    day = 86_400
    rows = [("Ann", 7, 1), ("Ann", 8, 2), ("Ann", 7, 4), ("Ann", 9, 3), ("Anna", 8, 1), ("Ab ann", 9, 1), ("Bo", 7, 1)]
    log = pd.DataFrame([(user, item, 19_000 * day + days * day) for user, item, days in rows])
    log.columns = ["user", "item", "time"]
    return client_of(chebycf.fit(log, chebycf.ChebyCF(eta=2), catalogue={7: "Mug", 8: "Cup", 10: "New jug"}))


def test_users_are_found_by_a_part_of_their_id(client):
    def found(**query):
        return [row["user_id"] for row in client.get("/users", params=query).json()["items"]]

    assert found(q="ann") == ["Ann", "Anna", "Ab ann"]
    assert found(n=2) == ["Bo", "Ann"]
    assert found(q=".*") == []


def test_a_history_has_each_item_once_and_the_latest_first(client):
    assert client.get("/history?user=Ann&n=2").json() == {
        "items": [
            {"item_id": 7, "title": "Mug", "count": 2, "time": 19_004 * 86_400},
            {"item_id": 9, "title": None, "count": 1, "time": 19_003 * 86_400},
        ],
        "total": 3,
    }
    assert client.get("/history?user=Cy").status_code == 404


def test_a_log_without_times_gives_none(client_of, titled_model):
    rows = client_of(titled_model).get("/history?user=ann").json()["items"]
    assert {row["item_id"]: row["time"] for row in rows} == {"007": None, "7": None}


def test_titles_say_which_items_are_known(client):
    rows = client.post("/titles", json={"items": ["7", 9, 10, "007"]}).json()["items"]
    assert [(row["title"], row["known"]) for row in rows] == [
        ("Mug", True),
        (None, True),
        ("New jug", True),
        (None, False),
    ]
    assert client.post("/titles", json={"items": []}).json() == {"items": []}
