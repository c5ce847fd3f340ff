"""The catalogue in the commands: new stock, filters and caps."""

from io import StringIO

import pandas as pd
import pytest

import chebycf


@pytest.fixture
def items(shop, run):
    items = chebycf.load("shop").item_ids.tolist()
    brands = ["a, b=c", "d"] * len(items)
    products = pd.DataFrame({"item_id": items, "title": "Thing", "brand": brands[: len(items)]})
    products.assign(price=range(len(items))).to_csv("products.csv", index=False)
    run("catalogue", "shop", "products.csv", "-o", "shop")
    return items


def listed(run, *options):
    return pd.read_csv(StringIO(run("recommend", "shop", "--user", "new", "--format", "csv", *options).out))


def test_stock_filters_and_caps(run, items):
    pd.DataFrame({"item_id": items[:1], "available": "no"}).to_csv("stock.csv", index=False)
    run("catalogue", "shop", "stock.csv", "-o", "shop")
    assert listed(run, "--where", "brand=a, b=c", "--where", "price<=3")["item_id"].tolist() == [items[2]]
    assert len(listed(run, "--limit-per", "brand=1", "--include-cold")) == 2


@pytest.mark.usefixtures("items")
@pytest.mark.parametrize(
    ("option", "text", "message"),
    [("--where", "price<3", "must look like"), ("--where", "colour=red", "'colour'"), ("--limit-per", "brand", "=2")],
)
def test_a_slip_is_named(run, option, text, message):
    assert message in run("recommend", "shop", option, text, fails=True).err
