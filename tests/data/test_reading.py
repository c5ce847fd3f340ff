import bz2
import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp

from chebycf.data.reading import frames, gathering, read_events, read_events_like
from chebycf.errors import DataError, SettingError
from chebycf.kernels import memory

CLEAN = "user_id,item_id\nann,1\nann,2\nbo,2\n"
PAIRS = {("ann", 1): 1, ("ann", 2): 1, ("bo", 2): 1}
COLUMNS = {"user_id": ["ann", "ann", "bo"], "item_id": [1, 2, 2]}
JSON = '{"user":"ann","item":1}\n{"item":2,"user":"ann"}\n{"user":"bo","item":2,"more":[1]}\n'
MARCH_13 = 1710325800  # 2024-03-13 10:30 UTC


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *[("log.csv", CLEAN.replace(",", separator)) for separator in (",", ";", "\t", "|", "::", ", ", "  ")],
        ("log.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("log.csv", CLEAN.replace("\n", "\r\n", 2)),
        ("log.csv", "Customer and product report\n\n" + CLEAN),
        ("log.csv", "Orders,\n,\n" + CLEAN + "\n,\nTotal\n"),
        ("log.csv", ", PRODUCT_ID ,CustomerID\n0,1,ann\n1,2,ann\n2,2,bo\n"),
        ("log.csv", "user,product,product_id\nann,mug,1\nann,pot,2\nbo,pot,2\n"),
        ("log.csv", 'user,item,note\nann,1,"a,\nb"\nann,2\nbo,2,x\n'),
        ("log.tsv", 'user\titem\tnote\nann\t1\t"Big" mug\nann\t2\tx\nbo\t2\tx\n'),
        ("log.csv", CLEAN + CLEAN),
        ("log.csv", "ann,1\nann,2\nbo,2"),
        ("it's [1]*.csv", CLEAN),
        ("log.csv.gz", gzip.compress(CLEAN.encode())),
        ("log.csv.bz2", bz2.compress(CLEAN.encode())),
        ("log.inter", CLEAN.replace("_id", "_id:token").replace(",", "\t")),
        ("log.jsonl", JSON),
        ("log.txt", "\ufeff" + JSON),
        ("log.json", "[" + JSON.strip().replace("\n", ",\n") + "]"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_files_as_people_save_them_give_the_clean_result(saved, weights_of, name, content):
    assert weights_of(read_events(saved(content, name))) == PAIRS


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        list(PAIRS),
        pd.DataFrame(COLUMNS).astype("category"),
        pd.DataFrame(COLUMNS).astype({"item_id": float}).set_index("user_id"),
        pl.DataFrame(COLUMNS).cast({"user_id": pl.Categorical}),
        pd.DataFrame(COLUMNS).set_index("user_id")["item_id"],
        pd.DataFrame(COLUMNS).value_counts(),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
    ],
    ids=lambda table: type(table).__name__,
)
def test_tables_of_every_library(weights_of, table):
    assert weights_of(read_events(table)) == PAIRS


def test_folders_patterns_and_parquet(saved, tmp_path, weights_of):
    saved("user,item\nann,1\n", "logs/a.csv")
    saved("Item;User\n2;ann\n2;bo\n", "logs/b.csv")
    saved("", "logs/c.csv")
    pd.DataFrame(COLUMNS).to_parquet(tmp_path / "log.parquet")
    for source in ("logs", "logs/*.csv", "log.parquet"):
        assert weights_of(read_events(tmp_path / source)) == PAIRS
    assert "read a.csv, b.csv" in str(read_events(tmp_path / "logs").report)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("item,title\n1,mug\n", CLEAN, "a.txt has the columns 'item', 'title', and b.txt has the columns 'user_id'"),
        ("1::Mug::Kitchen\n", "1::1::5::881250949\n", "a.txt has 3 unnamed columns, and b.txt has 4"),
        (CLEAN, JSON, "a.txt is csv, and b.txt is jsonl"),
        ("user,item,day\na,b,c\n", "who,item,day\na,b,c\n", "b.txt lacks the column 'user'"),
    ],
)
def test_a_folder_of_unlike_files_is_refused(saved, first, second, message):
    saved(first, "logs/a.txt")
    with pytest.raises(DataError, match=f"not parts of one table: {message}"):
        read_events(saved(second, "logs/b.txt").parent)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame(np.eye(5)), "users x items"),
        (pd.crosstab(pd.Series([1, 2, 3], name="user"), pd.Series([0, 1, 2], name="item")), "users x items"),
        ([{"event": {"user": 1, "item": 2}}], "'event' holds lists or records"),
        (pd.Series([1, 2]), "Series of one column"),
        (pl.Series([1, 2]), "Series of one column"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_tables_that_are_no_logs(source, message):
    with pytest.raises(DataError, match=message):
        read_events(source)


def test_a_log_with_many_columns_of_flags_is_still_a_log(saved, weights_of):
    assert weights_of(read_events(saved("1,500,0,1,0\n2,501,1,1,0\n"))) == {(1, 500): 1, (2, 501): 1}
    assert weights_of(read_events(saved("1,5,0,1,0\n"), user_column=0, item_column=1)) == {(1, 5): 1}


@pytest.mark.parametrize("options", [{"weight_column": "item"}, {"time_column": 1}, {"user_column": "item"}])
def test_the_items_cannot_also_be_something_else(saved, options):
    with pytest.raises(SettingError, match=f"'item' of log.csv would hold both .*{next(iter(options))}"):
        read_events(saved("user,item,title\n1,2,mug\n"), **options)


def test_a_rating_may_also_be_the_weight(saved, weights_of):
    path = saved("user,item,rating\na,x,5\na,y,2\n")
    assert weights_of(read_events(path, weight_column="rating", min_rating=3)) == {("a", "x"): 5}


def test_a_log_too_large_for_memory_is_refused_before_its_end(monkeypatch):
    path = pa.table({"user": np.arange(200_000), "item": np.ones(200_000, int)})
    monkeypatch.setattr(memory, "_ALWAYS_THERE", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 500_000)
    monkeypatch.setattr(frames, "BATCH_ROWS", 10_000)
    monkeypatch.setattr(gathering, "_SMALL_BYTES", 0)
    monkeypatch.setattr(gathering, "_CHUNK_BYTES", 1)
    with pytest.raises(memory.NotEnoughMemoryError, match=r"the first \d\d,\d{3} rows .* shorter period"):
        read_events(path)
    with pytest.raises(memory.NotEnoughMemoryError, match="empty rows"):
        read_events(sp.coo_array(([1], ([0], [0])), shape=(2**31 - 1, 2)))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("user_id,item_id\n", {}, "no events"),
        ("user_id,item_id\nann,\n", {}, "no events.*1 with no item"),
        ("user_id,customer_id,sku\n1,2,3\n", {}, "'user_id'.* or 'customer_id'.*--user-column"),
        (",0,1\n0,a,b\n", {}, "--user-column"),
        ("user,item,time\na,b,1e300\n", {}, "no readable time"),
        ("who,what\n1,2\n", {}, "'who', 'what'.*user_column="),
        (CLEAN, {"item_column": "nope"}, "no column 'nope'"),
        (CLEAN + "cy,3,4\n", {}, "line 5 has more than the 2 fields"),
        (CLEAN + 'cy,"3\ndi,4\n', {}, "quote on line 5"),
        ((CLEAN + "zoé,1\n").encode("cp1252"), {}, "--encoding"),
        ((CLEAN + "ann,1\n" * 50_000 + "zoé,1\n").encode("cp1252"), {}, "--encoding"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        ('{"user":"ann","item":[1,2]}\n', {}, "lists or records"),
        ('{"events": [{"user":"ann","item":1}]}', {}, "'events' holds lists or records"),
        ("[[1, 2], [3, 4]]", {"format": "jsonl"}, "no JSON objects"),
        ("user,mug,pot,cup\nann,1,,2\nbo,,1,\n", {}, "users x items.*Melt"),
        ("1,0,1,0,0\n0,1,1,0,0\n", {}, "users x items.*Melt"),
        (JSON + '{"user":', {}, "not valid JSON"),
        ("u0 a b\nu1 b c\n", {}, "--format adjacency"),
        ("user,item,date\na,b,01/02/2024\n", {}, "'01/02/2024'.*--day-first"),
        ("user,item,date\na,b,13/02/2024\na,c,02/13/2024\n", {}, "mixes day-first"),
        ("user,item,date\na,b,2024-01-02\na,c,soon\n", {}, "row 2 .*'soon'.*--no-times"),
        ("user,item,when\na,b,soon\n", {"time_column": "when"}, "no times.*--date-format"),
        ("user,item,n\na,b,1\na,c,nan\na,d,inf\n", {"weight_column": "n"}, "'n'.* 2 rows, first in row 2"),
        ('user,item,n\na,b,"1,234"\n', {"weight_column": "n"}, "'1,234'.*--decimal"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_or_ambiguous_files_get_a_message_that_names_the_cause(saved, content, options, message):
    with pytest.raises(DataError, match=message):
        read_events(saved(content), **options)


@pytest.mark.parametrize(
    "options",
    [{"threads": 0}, {"encoding": "nope"}, {"user_column": -1}, {"event_weights": {"a": np.nan}}, {"typo": 1}],
)
def test_bad_options_are_named(saved, options):
    with pytest.raises(SettingError, match=next(iter(options))):
        read_events(saved(CLEAN), **options)


def test_a_missing_or_truncated_file(saved, tmp_path):
    with pytest.raises(DataError, match="no such file"):
        read_events(tmp_path / "missing.csv")
    rows = CLEAN + "".join(f"u{number},{number}\n" for number in range(100_000))
    with pytest.raises(DataError, match=r"log\.csv\.gz"):
        read_events(saved(gzip.compress(rows.encode())[:-999], "log.csv.gz"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_on_request(saved, encoding):
    assert read_events(saved("user,item\nzoé,€\n".encode(encoding)), encoding=encoding).items.ids == ["€"]


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        (["10", "9", "-1"], [-1, 9, 10]),
        (["17850.0", "3.0"], [3, 17850]),
        (["1", "2.0"], ["1", "2.0"]),
        (["1", "99999999999999999999"], ["1", "99999999999999999999"]),
    ],
)
def test_a_column_is_integer_only_when_nothing_is_lost(saved, typed, ids):
    assert read_events(saved("user,item\n" + "".join(f"a,{item}\n" for item in typed))).items.ids.tolist() == ids


def test_big_ids_survive_and_a_blank_is_reported(saved):
    events = read_events(saved("user,item\na,1\na,4294967297\na,9007199254740993\na,\n"))
    assert events.items.ids.tolist() == [1, 4294967297, 9007199254740993]
    assert str(events.report) == (
        "Kept 3 of 4 rows: 1 user, 3 items, 3 pairs; columns user=user, item=item; dropped 1 with no item."
    )


def test_ids_that_look_like_missing_values_are_echoed_as_typed(saved, weights_of):
    assert weights_of(read_events(saved("007,NA\n7,null\n"))) == {("007", "NA"): 1, ("7", "null"): 1}


def test_frame_ids_keep_their_type(weights_of):
    frame = pd.DataFrame({"user": ["1", "2", "3"], "item": [5.0, np.nan, 6.0]})
    assert weights_of(read_events(frame)) == {("1", 5): 1, ("3", 6): 1}
    assert read_events({"user": [1, "a"], "item": [2**70, 1]}).items.ids.tolist() == ["1", str(2**70)]


def test_adjacency_users_come_from_the_first_word(saved, weights_of):
    train = read_events(saved("0 1 2 \n1 \n\n3 0\r\n", "train.txt"))
    test = read_events_like(train, saved("0 5\n4 1\n", "test.txt"))
    assert train.users.ids.tolist() == [0, 1, 3]
    assert weights_of(train) == {(0, 1): 1, (0, 2): 1, (3, 0): 1}
    assert weights_of(test) == {(0, 5): 1, (4, 1): 1}
    assert train.users.indices_of(test.users).tolist() == [0, -1]


@pytest.mark.parametrize("separator", ["\t", "::", " "])
def test_movielens_files_are_read_by_position(saved, weights_of, separator):
    path = saved("1 10 5 881250949\n2 20 3 891717742\n".replace(" ", separator), "u.data")
    assert read_events(path).times.tolist() == [881250949, 891717742]
    assert weights_of(read_events(path, min_rating=4)) == {(1, 10): 1}


@pytest.mark.parametrize(
    "spelling",
    [
        *("2024-03-13 10:30:00", "2024-03-13T10:30:00.000Z", "2024-03-13T19:30:00+09:00", "2024/3/13 10:30"),
        *("13/03/2024 10:30", "3/13/24 10:30:00 AM", "13.03.2024 10:30:00", "13-Mar-2024 10:30"),
        *("March 13th, 2024 10:30 am", "Wed, 13 Mar 2024 05:30:00 -0500", "2024-03-13 10:30:00.000000000 UTC"),
        *("20240313103000", "1,710,325,800", MARCH_13, MARCH_13 * 10**3, MARCH_13 * 10**6, MARCH_13 * 10**9),
    ],
)
def test_time_spellings(saved, spelling):
    times = read_events(saved(f"user;item;time\na;b;{spelling}\na;c;\n")).times
    np.testing.assert_array_equal(times, [MARCH_13, np.nan])


def test_times_of_a_frame_keep_their_zone():
    moment = pd.Timestamp("2024-03-13 19:30", tz="Asia/Tokyo").as_unit("ns")
    assert read_events(pd.DataFrame({"user": [1], "item": [1], "date": [moment]})).times == [MARCH_13]


def test_a_date_column_may_hold_a_spreadsheets_day_numbers(saved):
    assert read_events(saved("user,item,order_date\na,b,45364.4375\n")).times == [MARCH_13]


def test_options_settle_dates(saved):
    path = saved("user,item,date\na,b,01/02/1970\n")
    assert read_events(path, day_first=True).times == [31 * 86400]
    assert read_events(path, day_first=False).times == [86400]
    assert read_events(path, date_format="%d/%m/%Y").times == [31 * 86400]
    assert read_events(path, times=False).times is None


def test_a_guessed_column_without_times_is_passed_over_and_reported(saved):
    events = read_events(saved("user,item,time\na,b,morning\n"))
    assert events.times is None
    assert "found no times in time" in str(events.report)


def test_repeats_count_once_without_weights_and_add_up_with_them(saved, weights_of):
    path = saved("user,item,quantity,ts\na,x,2,5\na,x,3,9\na,x,-1,7\na,y,.1,1\na,y,.2,1\na,y,-.3,1\nb,x,-4,1\n")
    assert set(weights_of(read_events(path)).values()) == {1}
    events = read_events(path, weight_column="quantity")
    assert (weights_of(events), events.times, events.report.n_cancelled) == ({("a", "x"): 4}, [9], 2)


@pytest.mark.parametrize("spellings", [("1234.5", "2"), ("1.234,5", "2"), ("1,234.50", "$2"), ("1 234,5", "2,0")])
def test_number_spellings(saved, spellings):
    path = saved("user;item;n\na;x;{}\na;y;{}\n".format(*spellings))
    assert read_events(path, weight_column=2).matrix.data.tolist() == [1234.5, 2]


def test_event_weights(saved, weights_of):
    path = saved("user,item,event\na,x,view\na,x, Purchase\na,y,it's\nb,x,refund\n")
    events = read_events(path, event_weights={"view": 1, "purchase": 5, "it's": 0.5})
    assert weights_of(events) == {("a", "x"): 6, ("a", "y"): 0.5}
    assert events.report.dropped == {"of event type 'refund'": 1}


def test_a_later_log_is_read_by_the_same_rules(saved, weights_of):
    options = {"user_column": "who", "item_column": "what", "weight_column": "n"}
    earlier = read_events(saved("who,what,n,date\na,x,2,13/01/1970\n"), **options)
    later = read_events_like(earlier, saved("what,who,date,n\ny,a,01/02/1970,-3\nx,a,,1\n"))
    assert weights_of(earlier.merged(later)) == {("a", "x"): 3}
    assert 31 * 86400 in later.rows().times
    plain = read_events_like(earlier, pd.DataFrame(COLUMNS))
    assert weights_of(plain) == PAIRS
    assert "no weight column" in str(plain.report)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_every_sparse_format_keeps_its_shape_and_values(layout, kind):
    dense = np.array([[0, 2, 0, 0], [0, 0, 0, 0], [1, 0, 3, 0]])
    events = read_events(getattr(sp, f"{layout}_{kind}")(dense))
    assert events.matrix.dtype == np.float32
    np.testing.assert_array_equal(events.matrix.toarray(), dense)


def test_stored_zeros_and_unsorted_indices_leave_the_callers_matrix_alone(weights_of):
    matrix = sp.csr_array(([3.0, 0.0, 1.0], [2, 1, 0], [0, 3]))
    events = read_events(matrix)
    assert (events.matrix.indices.tolist(), events.matrix.data.tolist()) == ([0, 2], [1, 3])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([2, 1, 0], [3, 0, 1])


def test_duplicates_in_a_matrix_do_not_overflow():
    zeros = np.zeros(256, dtype=int)
    assert read_events(sp.coo_array((np.ones(256, np.uint8), (zeros, zeros)))).matrix.data == [256]


def test_the_far_corner_of_a_large_matrix(weights_of):
    corner = np.array([69_997, 69_998, 69_999], dtype=np.int64)
    events = read_events(sp.coo_array(([1, 2, 3], (corner, corner)), shape=(70_000, 70_000)))
    assert weights_of(events) == {(69_997, 69_997): 1, (69_998, 69_998): 2, (69_999, 69_999): 3}


def test_a_matrix_must_be_finite():
    with pytest.raises(DataError, match=r"2 weights .* row 0, column 1"):
        read_events(sp.csr_array([[1, np.nan], [np.inf, 0]]))


@pytest.mark.real_data
@pytest.mark.skipif("CHEBYCF_DATA" not in os.environ, reason="CHEBYCF_DATA is not set")
@pytest.mark.parametrize(
    ("name", "sizes", "first_item"),
    [
        ("gowalla/train.txt", (29_858, 40_981, 810_128), 0),
        ("online-retail/online-retail.csv.gz", (4_372, 3_684, 267_615), "10002"),
        ("movietweetings/ratings.dat", (16_554, 10_506, 100_000), "0002844"),
        ("ml-latest-small/ratings.csv", (610, 9_724, 100_836), 1),
    ],
)
def test_public_logs_need_no_option(name, sizes, first_item):
    events = read_events(Path(os.environ["CHEBYCF_DATA"]) / name)
    assert (*events.matrix.shape, events.matrix.nnz) == sizes
    assert events.items.ids[0] == first_item
    assert (events.times is None) == name.endswith(".txt")
