"""Containers, styles of quoting, typed sources and limits."""

import datetime
import gzip
import io
import lzma
import uuid
import zipfile
from compression import zstd

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chebycf.data.reading import read_events
from chebycf.errors import DataError

CLEAN = b"user_id,item_id\nann,1\nann,2\nbo,2\n"
PAIRS = {("ann", 1): 1, ("ann", 2): 1, ("bo", 2): 1}
TABLE = pa.table({"user_id": ["ann", "ann", "bo"], "item_id": [1, 2, 2]})


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def parquet(table):
    pq.write_table(pa.table(table), content := io.BytesIO())
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("LOG.CSV.GZ", gzip.compress(CLEAN)),
        ("log.csv.ZST", zstd.compress(CLEAN)),
        ("log.csv.xz", lzma.compress(CLEAN)),
        ("log.zip", zipped({"export/log.csv": CLEAN, "README.txt": "Hello", "__MACOSX/._log.csv": "\0"})),
        ("log.ZIP", zipped({"a.parquet": parquet(TABLE[:1]), "b.parquet": parquet(TABLE[1:])})),
        ("part-0", parquet(TABLE)),
        (
            "log.xlsx",
            workbook(
                notes=[["Made on Monday"]],
                may=[["Orders"], [], ["user", "item"], ["ann", 1], ["ann", 2.0]],
                june=[["item", "user"], [2, "bo"]],
            ),
        ),
        ("log.tsv", 'user\titem\ttitle\nann\t1\t"Slow\nann\t2\tx\nbo\t2\tSingle 12"\n'),
        ("log.tsv", 'user\titem\ttitle\nann\t1\t"Slow\nann\t2\nbo\t2\tSingle 12"\n'),
        ("log.csv", 'title,user,item\n"Slow train,ann,1\nx,ann,2\nSingle 12",bo,2\n'),
        ("log.csv", 'user,title,item\nann,"3\\" wide, matt",1\nann,x,2\nbo,y\\, z,2\n'),
        ("log.csv", 'user,item,review\nann,1,"Good\nfine, nice, yes"\nann,2,"a, b"\nbo,2,\n'),
        ("log.csv", "household_id,item_id,track\nann,1,A\nann,2,B\nbo,2,B\n"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_files_give_the_clean_result(saved, weights_of, name, content):
    assert weights_of(read_events(saved(content, name))) == PAIRS


def test_a_workbooks_cells_keep_their_meaning(saved):
    rows = [["user", "item", "date"], ["007", 4006381333931, datetime.datetime(1970, 1, 2, 0, 1)]]
    events = read_events(saved(workbook(log=rows), "log.xlsx"))
    assert (events.users.ids, events.items.ids, events.times) == (["007"], [4006381333931], [86460])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("log.csv.zst", zstd.compress(CLEAN + b"".join(b"u%d,3\n" % n for n in range(10**5)))[:-9], "ended before"),
        ("log.zip", zipped({"log.csv": CLEAN})[:-9], "not a zip file"),
        ("log.xlsx", CLEAN, "as a workbook"),
        ("log.xlsx", workbook(log=[["user", "item"], ["a", 1234567890123456789]]), "has rounded them"),
        ("log.csv", "user;item\na;4,00638E+12\n", "has rounded them"),
        ("log.parquet", parquet({"user": [2.0**53], "item": [1]}), "has rounded them"),
        ("log.csv.gz", gzip.compress(b"a" * 3_000_000), "line of more than 2,000,000"),
        ("log.csv.gz", gzip.compress(CLEAN + b"u,1\n" * 20_000 + b"a" * 9_000_000), "line of more than 2,000,000"),
        ("log.csv", CLEAN + b"u,1\n" * 20_000 + b"a" * 9_000_000, "line of more than 2,000,000"),
        ("log.jsonl.gz", gzip.compress(b'{"user": "') + gzip.compress(b"a" * 2**20) * 40, "more than 16 MB"),
        ("log.csv", ",".join(map(str, range(6000))), "6,000 columns, and the limit is 5,000"),
        ("log.csv", ",".join(map(str, range(100, 3100))), "3,000 columns and no header"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_files_that_are_damaged_or_past_a_limit_are_refused(saved, name, content, message):
    with pytest.raises(DataError, match=message):
        read_events(saved(content, name))


def test_a_url_gets_advice():
    with pytest.raises(DataError, match=r"URL \(nothing://\.\.\.\)\. Copy the data"):
        read_events("nothing://orders.csv")


def test_a_folders_name_gives_a_column_only_to_files_that_lack_it(saved, tmp_path, weights_of):
    assert weights_of(read_events(saved(parquet(TABLE), "user_id=all/log.parquet"))) == PAIRS
    saved(parquet({"user_id": ["ann"]}), "parts/item_id=1/000000_0")
    saved(parquet({"user_id": ["ann", "bo"]}), "parts/item_id=2/000000_0")
    saved("", "parts/_SUCCESS")
    assert weights_of(read_events(tmp_path / "parts")) == PAIRS


@pytest.mark.parametrize("source", [".", "table", "table/*.parquet"])
def test_a_delta_table_is_refused(saved, tmp_path, source):
    saved(parquet(TABLE), "table/part-0.parquet")
    saved("{}", "table/_delta_log/0.json")
    with pytest.raises(DataError, match=r"Delta Lake .* deleted rows"):
        read_events(tmp_path / source)


def test_parts_of_integers_and_of_floats_keep_large_ids_apart(saved):
    saved(parquet({"user": [2**53, 2**53 + 1], "item": [1, 1]}), "parts/a.parquet")
    folder = saved(parquet({"item": [1, 1], "user": [7.0, float("nan")]}), "parts/b.parquet").parent
    assert read_events(folder).users.ids.tolist() == [7, 2**53, 2**53 + 1]


@pytest.mark.parametrize("is_saved", [False, True])
def test_periods_are_times_and_binary_ids_can_be_looked_up(saved, is_saved):
    user = uuid.UUID(int=2**127 + 5)
    log = pd.DataFrame({"user": [user.bytes], "item": [b"\xff\1"], "date": pd.PeriodIndex(["1970-02"], freq="M")})
    events = read_events(saved(log.to_parquet(), "log.parquet") if is_saved else log)
    assert events.times == [31 * 86400]
    assert events.users.indices([user, user.bytes, str(user)]).tolist() == [0, 0, 0]
    assert events.items.index(b"\xff\1") == 0
