import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import chebycf
from chebycf import DataError, read_catalogue, read_events
from chebycf.data.catalogue import Catalogue


def read(*cells, name="x", ids=None, **options):
    """Read one column back, by way of a model file's arrays."""
    catalogue = read_catalogue(pd.DataFrame({"sku": ids or range(len(cells)), name: list(cells)}), **options)
    [column] = Catalogue.from_arrays(catalogue.to_arrays()).attributes.values()
    return column.to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Tea ", None, " ", "NA"], [["Tea"], None, None, ["NA"]]),
        (["b|a| b", "a|", "|"], [["b", "a"], ["a"], None]),
        ([["b", "a"], [], None], [["b", "a"], None, None]),
        (["['red wine', 'dry']", '["x"]', "[]"], [["red wine", "dry"], ["x"], None]),
        ([[1, 2], [3]], [["1", "2"], ["3"]]),
        (["[1, 2]", "[3]"], [["1", "2"], ["3"]]),
        (["$1,299.50", "£ 3", "", "n/a", "4.25 EUR"], [1299.5, 3, None, None, 4.25]),
        (["1.299,50 €", "2,5"], [1299.5, 2.5]),
        ([1.5, np.nan, np.inf], [1.5, None, None]),
        (["007", "8"], [["007"], ["8"]]),
        ([2**60 + 1, 2**60], [[str(2**60 + 1)], [str(2**60)]]),
        (["2024-01-02", "2024-01-03"], [["2024-01-02"], ["2024-01-03"]]),
        (["Yes", "no", "", "TRUE"], [True, False, None, True]),
        ([True, None, False], [True, None, False]),
        (["yes", "maybe"], [["yes"], ["maybe"]]),
        ([None, None], [None, None]),
    ],
)
def test_a_column_gets_its_type(cells, expected):
    assert read(*cells) == expected


@pytest.mark.parametrize(
    "written",
    [np.array, list, lambda v: str(list(v)), lambda v: str(np.array(v)), lambda v: " ".join(map(str, v))],
)
@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_vectors_come_back_from_every_format(tmp_path, written, suffix):
    vectors = np.random.default_rng(0).normal(size=(3, 24)) * [[1], [1e-6], [0]]
    frame = pd.DataFrame({"sku": [1, 2, 3, 4], "vector": [*map(written, vectors.tolist()), None]})
    path = tmp_path / f"items.{suffix}"
    frame.to_json(path, orient="records", lines=True, double_precision=15) if suffix == "jsonl" else getattr(
        frame, f"to_{suffix}"
    )(path, index=False)
    first, second, *blanks = read_catalogue(path).attributes["vector"].to_pylist()
    assert np.allclose([first, second], vectors[:2] / np.linalg.norm(vectors[:2], axis=1)[:, None], atol=1e-3)
    assert blanks == [None, None]


@pytest.mark.parametrize(
    ("cells", "message"),
    [([[0.5] * 8, [0.5] * 9], "8 and of 9"), ([str(np.full(2000, 0.5))] * 2, "cut short")],
)
def test_broken_vectors_are_refused(cells, message):
    with pytest.raises(DataError, match=message):
        read(*cells)


def test_numbers_in_doubt_are_named_and_stay_text():
    for cells, cause in (["1,299", "2,500"], "--decimal"), (["1", "2", "ask"], "'ask' is no number"):
        catalogue = read_catalogue({"sku": range(len(cells)), "price": cells})
        assert catalogue.kinds == {"price": "labels"}
        assert cause in catalogue.notes[0]
    assert read("1,299", "2,500", decimal=".") == [1299, 2500]


def test_rows_of_one_id_become_one():
    assert read("red", "blue|red", None, "red", ids=[7, 7, 8, 7]) == [["red", "blue"], None]
    assert read(3, 2, 3, None, 1, ids=[7, 7, 7, 8, 8]) == [3, 1]
    assert "1 repeated id" in read_catalogue({"sku": [7, 7], "price": [1, 2]}).notes[0]
    assert not read_catalogue({"sku": [7, 7], "price": [1, 1]}).notes


def test_availability_is_yes_or_no_or_refused():
    assert read("In stock", "0", "12", None, "No", name="Available") == [True, False, True, None, False]
    with pytest.raises(DataError, match="'soon'"):
        read("yes", "soon", name="available")
    with pytest.raises(DataError, match="both yes and no for the id 7"):
        read("yes", "no", name="available", ids=[7, 7])


def test_coded_values_are_each_items_own():
    values, rows = read_catalogue({"sku": [3, 1, 2], "tags": ["a|b", "b", None]}).coded("tags")
    assert [values.take(own).to_pylist() for own in np.split(rows.columns, rows.offsets[1:-1])] == [
        ["b"],
        [],
        ["a", "b"],
    ]


def test_a_damaged_attribute_is_refused():
    arrays = read_catalogue({"sku": [1, 2], "tags": ["a", "b"]}).to_arrays()
    with pytest.raises(ValueError, match="attributes"):
        Catalogue.from_arrays(arrays | {"attributes": arrays["attributes"][:-30]})


LOG = pd.DataFrame(
    [("ann", 1, "Mug", "Cups"), ("bo", 1, "Mug ", "Cups"), ("cy", 2, "Pot", "Pots"), ("ann", 3, None, None)] * 4
    + [("bo", 1, "damaged", "Cups")],
    columns=["user", "item", "Description", "category"],
).assign(country="UK")


def described(catalogue):
    columns = {"id": catalogue.items.ids, "title": catalogue.titles, **catalogue.attributes}
    return [tuple(row.values()) for row in pa.table(columns).to_pylist()]


def test_a_log_describes_its_items_and_not_its_users(saved):
    expected = [(1, "Mug", ["Cups"]), (2, "Pot", ["Pots"]), (3, None, None)]
    assert described(read_events(saved(LOG.to_csv(index=False))).catalogue) == expected
    assert described(read_events(LOG).catalogue) == described(read_catalogue(LOG)) == expected
    assert read_events(LOG, titles=False).catalogue is None
    assert read_events(LOG[["user", "item"]].assign(name=LOG["user"].str.title())[LOG["item"] == 1]).catalogue is None


def test_polars_frames_read_like_any_other():
    log = pl.from_pandas(LOG.astype({"item": str}))
    assert described(read_events(log).catalogue)[0] == described(read_catalogue(log))[0] == ("1", "Mug", ["Cups"])
    frame = pl.DataFrame({"sku": ["a", None], "name": ["A", "B"], "tags": [["x", "y"], []], "v": [[0.0, 2.0], None]})
    assert described(read_catalogue(frame)) == [("a", "A", ["x", "y"], [0, 1])]


def test_a_blank_or_partly_missing_column_describes_nothing(saved):
    assert read_events(saved("user,item,title\na,1,\nb,1,\n")).catalogue is None
    assert (
        read_events([saved("user,item,title\na,1,Mug\n", "a.csv"), saved("user,item\nb,2\n", "b.csv")]).catalogue
        is None
    )


def test_many_numbered_columns_are_one_vector():
    catalogue = read_catalogue({"sku": [1, 2], "size1": [1, 2]} | {f"emb_{place}": [1, None] for place in range(16)})
    assert described(catalogue) == [(1, None, 1, [0.25] * 16), (2, None, 2, None)]


def test_a_model_keeps_its_logs_titles_through_saving_updates_and_forgetting(tmp_path):
    chebycf.fit(LOG, chebycf.Popular(), catalogue={"sku": [2], "price": [9]}).save(path := tmp_path / "m")
    later = pd.DataFrame([("di", 4, "Jug", "Pots")], columns=LOG.columns[:4])
    model = chebycf.load(path).update(later)
    assert model.recommend_for([3])["title"].tolist() == ["Mug", "Pot", "Jug"]
    assert model.info()["attributes"] == {"category": "labels", "price": "number"}
    model.forget(users=["di"], items=[2]).save(path)
    assert b"Mug" in path.read_bytes()
    assert b"Jug" not in path.read_bytes()
    assert b"Pot" not in path.read_bytes()
    assert "title" not in chebycf.fit(LOG, chebycf.Popular(), titles=False).update(later).recommend()


def test_coverage_is_reported_and_other_spellings_are_named():
    model = chebycf.fit(LOG, chebycf.Popular(), catalogue={1: "Cup", 9: "Nine"})
    assert model.info()["covered"] == 1
    assert "The catalogue covers 1 of the log's 3 items." in model.info()["remarks"]
    with pytest.warns(chebycf.UnmatchedIdsWarning, match="the id 1 where the catalogue has '001'"):
        chebycf.fit(LOG, chebycf.Popular(), catalogue={"001": "Cup", "002": "Pot"})
