"""The catalogue over HTTP: filters, caps, columns and search."""

import json

import pandas as pd
import pytest

import chebycf

TITLES = [
    "Superman",
    "Upside",
    "Grown Up",
    "Up (2009)",
    "Don\u2019t Look",
    "T-Shirt",
    "L'Oréal",
    "Straße",
    "Tea pot",
    "?",
]


@pytest.fixture(scope="module")
def model():
    log = pd.DataFrame([(user, item) for item in range(10) for user in range(10 - item)], columns=["user", "item"])
    products = {"item_id": range(10), "title": TITLES, "brand": ["a&b", "c"] * 5, "price": [1.5] * 4 + [9.5] * 6}
    return chebycf.fit(log, chebycf.Popular(), catalogue=pd.DataFrame(products))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("up", [3, 2, 1, 0]),
        *((query, [4]) for query in ("don't", "dont look", "LOOK don\u2019t")),
        *((query, [5]) for query in ("tshirt", "t shirt", "T\u2011shirt")),
        *((query, [6]) for query in ("loreal", "l'oreal", "oréal")),
        ("strasse", [7]),
        ("teapot", [8]),
        ("?", [9]),
        ("%", []),
    ],
)
def test_titles_are_found_as_people_type_them(client_of, model, query, expected):
    assert [row["item_id"] for row in client_of(model).get("/items", params={"q": query}).json()["items"]] == expected


def test_both_methods_filter_and_cap(client_of, model):
    client, limits = (
        client_of(model),
        {"where": {"price": {"min": 2}, "brand": ["a&b", "c"]}, "limit_per": {"brand": 1}},
    )
    query = {name: json.dumps(value) for name, value in limits.items()}
    for answer in (
        client.post("/recommend", json={"user": "new", **limits}),
        client.get("/recommend", params={"user": "new", **query}),
    ):
        assert [row["item_id"] for row in answer.json()["items"]] == [4, 5]


@pytest.mark.parametrize("where", ['{"colour": "red"}', "price<3", '{"price": {"below": 3}}', '{"price": NaN}'])
def test_a_wrong_where_is_refused(client_of, model, where):
    answer = client_of(model).get("/similar", params={"item": 1, "where": where})
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("where")


def test_the_columns_are_described(client_of, model):
    brand, price = client_of(model).get("/columns").json()["columns"]
    assert (brand["name"], brand["kind"], brand["distinct"]) == ("brand", "labels", 2)
    assert (price["min"], price["max"], price["values"][0]) == (1.5, 9.5, {"value": 9.5, "count": 6})
    assert "/columns" in client_of(model).get("/openapi.json").json()["paths"]
