import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from chebycf.data.catalogue import Catalogue
from chebycf.data.ids import Vocabulary
from chebycf.data.reading import read_events
from chebycf.data.reading.catalogues import read_catalogue
from chebycf.data.reading.id_lists import read_id_list
from chebycf.data.writing import write_tables
from chebycf.errors import DataError

ITEMS = Vocabulary(np.array([1, 2, 3]))
TITLES = ["Mug, tall", None, '"Big" pot']


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n1,"Mug, tall",a|b\n3,"""Big"" pot",c|d\n',
        '1::Mug, tall::a|b\n3::"Big" pot::c|d\n',
        '1|Mug, tall|01-Jan-1995||0\n3|"Big" pot|01-Jan-1995||1\n',
        'name\tid\nMug, tall\t1\n"Big" pot\t3\n\t2\n',
        'StockCode;Description;At\n1;Lost;x\n1;Mug, tall;x\n1;Mug, tall ;x\n3;"""Big"" pot";x\nPOST;Post;x\n',
    ],
)
def test_catalogue_files(saved, content):
    assert read_catalogue(saved(content)).titles_for(ITEMS).to_pylist() == TITLES


@pytest.mark.parametrize(
    "source",
    [
        {1: TITLES[0], "3": TITLES[2]},
        pd.Series(TITLES, index=[1, 2, 3]),
        pd.DataFrame({"title": TITLES, "sku": [1.0, 2.0, 3.0]}),
    ],
)
def test_catalogue_objects_survive_saving(source):
    assert Catalogue.from_arrays(read_catalogue(source).to_arrays()).titles_for(ITEMS).to_pylist() == TITLES


def test_titles_are_optional_unless_a_column_is_named(saved):
    assert not read_catalogue(saved("sku,price\n1,2\n")).has_titles
    with pytest.raises(DataError, match="--title-column"):
        read_catalogue(saved("sku,price\n1,2\n"), title_column="name")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        ("item_id\n", []),
        ("\ufeffItem ID\r\n2\r\n\r\n 1\r\n", [2, 1]),
        ("007\n7", ["007", "7"]),
        ("teapot\n85123A\n", ["teapot", "85123A"]),
        ("book\nsong\n", ["book", "song"]),
        ("red mug\nblue pot\n", ["red mug", "blue pot"]),
        ("sku,title\na,Mug\n", ["a"]),
        ("ann,1\nbo,2\nann,3\n", {"ann": [1, 3], "bo": [2]}),
        ("item_id;rank;user_id\nx;1;5\n", {5: ["x"]}),
    ],
)
def test_id_lists(saved, content, expected):
    assert read_id_list(saved(content, "deny.txt")) == expected


KNOWN = {
    "users": Vocabulary(pa.array(["ann", "bo"])),
    "items": Vocabulary(pa.array(["@odd", "Jug, tall", "mug", "pot"])),
}
NUMBERED = {"users": Vocabulary(np.arange(9)), "items": Vocabulary(np.arange(9))}


@pytest.mark.parametrize(
    ("content", "known", "expected"),
    [
        ("mug,\npot,\n", {}, ["mug", "pot"]),
        ("item_id,\nmug,\n", {}, ["mug"]),
        ("mug,\npot\n", KNOWN, ["mug", "pot"]),
        ("mug,recalled\npot,sold out\n", KNOWN, ["mug", "pot"]),
        ("mug\npot,recalled\n@odd,recalled\n", KNOWN, ["mug", "pot", "@odd"]),
        ("mug,recalled\npot\n@odd\n", KNOWN, ["mug", "pot", "@odd"]),
        ("mug;recalled;2024-01-02\n", KNOWN, ["mug"]),
        ("Jug, tall\n", KNOWN, ["Jug, tall"]),
        ("mug\npot\nJug, tall\n", KNOWN, ["mug", "pot", "Jug, tall"]),
        ("ann,mug,\ncy,gone,\n", KNOWN, {"ann": ["mug"], "cy": ["gone"]}),
        ("1,recalled\n2,recalled\n", NUMBERED, [1, 2]),
        ("1,5\n1,6\n2,5\n", NUMBERED, {1: [5, 6], 2: [5]}),
    ],
)
def test_a_models_ids_tell_what_a_list_holds(saved, content, known, expected):
    assert read_id_list(saved(content, "deny.txt"), **known) == expected


@pytest.mark.parametrize(
    ("content", "known"), [("mug,pot\n", KNOWN), ("mug,ann\n", KNOWN), ("1,0\n2,0\n", NUMBERED), ("1,77\n", NUMBERED)]
)
def test_a_list_that_could_be_read_two_ways_is_refused(saved, content, known):
    with pytest.raises(DataError, match="add a header"):
        read_id_list(saved(content, "deny.txt"), **known)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_our_own_output_is_a_list_and_a_log(tmp_path, suffix):
    items = ["'-5", "'@odd", "'tis", "-5", "=1+1;2", "@odd"]
    write_tables([pa.table({"user_id": ["+44 1"] * 6, "item_id": items})], path := tmp_path / f"lists.{suffix}")
    assert read_id_list(path) == {"+44 1": items}
    assert read_events(path).items.ids.tolist() == items


def test_ids_side_by_side_are_refused(saved):
    with pytest.raises(DataError, match="one item id a line"):
        read_id_list(saved("1,2,3\n"))


def test_an_item_that_is_denied_to_no_user_is_not_passed_over(saved):
    with pytest.raises(DataError, match="1 item with no user"):
        read_id_list(saved("user_id,item_id\nann,a\n,b\n,\n"))
