"""Exports whose likeliest columns are the wrong ones. Reading asks, and a named column is obeyed."""

import numpy as np
import pandas as pd
import pytest

from chebycf.data.reading import read_events, read_events_like
from chebycf.errors import DataError

ROWS = np.arange(120)
LOG = pd.DataFrame(
    {
        "who": 100 + ROWS // 4,
        "what": 500 + ROWS * ROWS % 53,
        "when": pd.Timestamp("2024-03-01") + pd.to_timedelta(ROWS, "h"),
        "epoch": 1_700_000_000 + ROWS * 977,
        "row": ROWS,
        "line": 10 + ROWS % 4 * 10,
        "stars": 1 + ROWS * 7 % 5,
        "price": ROWS % 17 + 0.99,
        "verb": np.where(ROWS % 3, "view", "buy"),
        "order": 9000 + ROWS // 4,
        "some": pd.array(np.where(ROWS < 20, 100 + ROWS // 4, None), "Int64"),
        "zero": np.where(ROWS < 60, 100 + ROWS // 4, 0),
        "walk_in": np.where(ROWS < 60, (100 + ROWS // 4).astype(str), "Walk-in customer"),
        "basket": [f"{row}|{row + 1}|{row + 7}" for row in ROWS],
    }
)


def export(columns, header=None):
    return LOG[columns.split()].to_csv(index=False, header=header.split() if header else False)


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (export("who when what"), "items, but it seems to hold times"),
        (export("epoch who what"), "users, but it seems to hold times"),
        (export("who price what"), "fractions"),
        (export("who stars what"), "ratings"),
        (export("who verb what"), "only 2 different values"),
        (export("row who what"), "a new value in every row"),
        ("7:\n1,3\n2,4\n8:\n1,5\n3,3\n", "blocks under headings"),
        (export("who basket", "user_id item_id"), "lists"),
        (export("who line what", "customer item_no Matnr"), "line numbers"),
        (export("who verb what", "customer product variant_id"), "only 2 different values"),
        (export("verb who what", "client email sku"), "only 2 different values"),
        (export("some who what", "user_id device_id sku"), "only 20 of 120 rows, and 'device_id' in 120"),
        (export("who some what", "user_id sku product_name"), "only 20 of 120 rows"),
        (export("order zero what", "order_id customer_id sku"), "'0' has 60 rows.*--guest 0"),
        (export("walk_in what", "customer sku"), "every guest"),
    ],
    ids=lambda value: value[:24],
)
def test_a_doubt_is_named_and_a_named_column_is_obeyed(saved, content, doubt):
    path = saved(content)
    with pytest.raises(DataError, match=f"(?s){doubt}.*-column.*understood as:\n  user="):
        read_events(path)
    assert read_events(path, user_column=0, item_column=1).matrix.nnz


@pytest.mark.parametrize(
    "content",
    [
        export("who what stars epoch"),
        export("who what price"),
        export("who stars when price row", "user item date price session_id"),
        export("some what order", "customer_id sku order_id"),
        export("who what row", "user_id product_id variant_id"),
        export("row what", "user item"),
        "user,item\n" + "".join(f"0,{number}\n{number + 1},{number}\n" for number in range(50)),
    ],
    ids=lambda content: content[:24],
)
def test_ordinary_logs_are_not_asked_about(saved, content):
    assert read_events(saved(content)).matrix.nnz


def test_the_rows_of_guests_are_dropped_in_later_logs_too(saved):
    path = saved(export("zero what", "customer_id sku"))
    events = read_events(path, guest=0)
    assert events.report.dropped == read_events_like(events, path).report.dropped == {"of guests": 60}
    assert events.users.ids.tolist() == list(range(100, 115))


@pytest.mark.parametrize(
    ("old", "options", "new", "role"),
    [
        ("Quantity\na,x,2", {"weight_column": "Quantity"}, "Qty\na,x,-2", "weight"),
        ("rating\na,x,5", {"min_rating": 4}, "grade\na,y,1", "rating"),
        ("event\na,x,buy", {"event_weights": {"buy": 1}}, "what\na,x,refund", "event"),
        ("event\na,x,view", {}, "kind\na,y,view", "event"),
    ],
)
def test_a_later_log_may_not_rename_a_rules_column(saved, old, options, new, role):
    earlier = read_events(saved("user,item," + old), **options)
    later = saved("user,item," + new, "later.csv")
    with pytest.raises(DataError, match=f"earlier log's {role} column.*--{role}-column"):
        read_events_like(earlier, later)


def test_a_later_log_with_no_header_may_hold_the_weights(saved, weights_of):
    earlier, later = read_events(saved("user,item,n\na,x,2\n"), weight_column="n"), saved("a,x,-2\nb,x,3\n")
    with pytest.raises(DataError, match="--weight-column"):
        read_events_like(earlier, later)
    assert weights_of(earlier.merged(read_events_like(earlier, later, weight_column=2))) == {("b", "x"): 3}


def test_a_later_log_may_leave_a_column_out(saved):
    earlier = read_events(saved("user,item,n,price\na,x,2,9\n"), weight_column="n")
    assert "no weight column" in str(read_events_like(earlier, saved("user,item,price\na,y,5\n")).report)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("item,user\n1,2\n2,1\n", "1,1\n"),
        ("order_id,user,item\n9,a,x\n", "10,b,y\n"),
        ("user,item\na,x\n", "x,b\ny,a\n"),
    ],
)
def test_a_later_log_with_no_header_may_stand_the_other_way_round(saved, first, later):
    earlier = read_events(saved(first))
    with pytest.raises(DataError, match="no header, and going by the earlier log"):
        read_events_like(earlier, saved(later))
    assert read_events_like(earlier, saved(later), user_column=1, item_column=0).matrix.nnz


def test_a_later_log_whose_ids_settle_its_order_is_read(saved, weights_of):
    earlier = read_events(saved("item,user\nx,a\n"))
    assert weights_of(read_events_like(earlier, saved("b,x\n"))) == {("b", "x"): 1}
