"""Arrow's quick reading of plain logs, against DuckDB's reading of the same logs."""

import subprocess
import sys
from unittest.mock import patch

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chebycf.data import file_tables, plain, sources
from chebycf.data.reading import read_events
from chebycf.errors import DataError

IDS = ["1", "2", "007", "3.0", "ann", " bo ", "zoé", "", " ", "user", "item", "NA", "a'b", "a:b", '"q"', 'x"y']
WEIGHTS = ["1", "-2", "0.5", "1e3", "+4", ".5", "5.", "", "nan", "inf", " 3", "1_000", "0x10", "$2"]
TIMES = [
    ["1710325800", "1710325800123", "1710325800.25", "5", "-5", "1e300", "20240313", "45364.5"],
    ["2024-03-13", "2024-03-13 10:30", "2024-03-13T10:30:01", "2024-03-13 10:30:01.25", "2024-02-30", "1969-12-31"],
    ["2024-03-13T10:30:00Z", "2024-03-13T19:30:00+09:00", "2024-03-13 05:30:00.123-0500", "2024-03-13T10:30+01"],
]


def outcome(source, **options):
    try:
        events = read_events(source, **options)
    except DataError as error:
        return str(error)
    return events.metadata(), {name: array.tobytes() for name, array in events.to_arrays().items()}


def by_duckdb(source, **options):
    def refuse(*_):
        raise plain.NotPlainError

    with patch.object(file_tables, "text_pieces", refuse), patch.object(sources, "frame_pieces", refuse):
        return outcome(source, **options)


def some_of(values):
    """Mostly the ordinary values at the front, so that many logs are plain."""
    return st.integers(1, len(values)).map(lambda n: st.sampled_from(values[: max(n * n // len(values), 2)]))


@st.composite
def logs(draw):
    times = [*draw(st.sampled_from(TIMES)), "", "n/a", "soon"]
    columns = [draw(some_of(values)) for values in (IDS, IDS, WEIGHTS, times)]
    separator, end = draw(st.sampled_from([",", "\t", "::", ";"])), draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"]))
    rows = [("user", "item", "n", "time"), *draw(st.lists(st.tuples(*columns), min_size=1, max_size=12))]
    opening = draw(st.sampled_from(["", "\ufeff", "Orders" + end + end]))
    return opening + end.join(map(separator.join, rows)) + draw(st.sampled_from(["", end]))


@settings(max_examples=40)
@given(logs(), st.sampled_from([None, "n"]), st.sampled_from([64, 1 << 17]))
def test_a_file_reads_the_same_either_way(tmp_path_factory, text, weight_column, piece_bytes):
    (path := tmp_path_factory.mktemp("plain") / "log.csv").write_bytes(text.encode())
    with patch.multiple(plain, _FIRST_PIECE_BYTES=piece_bytes, _PIECE_BYTES=piece_bytes):
        assert outcome(path, weight_column=weight_column) == by_duckdb(path, weight_column=weight_column)


@pytest.mark.parametrize(
    "times",
    [
        pa.array([1710325800, None, 5]),
        pa.array([1710325800.5, float("nan"), 1e9]),
        pa.array([20240313, 20240314, None]),
        pa.array([1710325800123, None, 0], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([19795, 0, None], pa.date32()),
        pa.array(["2024-03-13", None, "2024-03-13 10:30:00"]),
        pa.array([True, False, None]),
    ],
    ids=lambda times: str(times.type),
)
@pytest.mark.parametrize("users", [pa.array([1, 2, None], pa.int8()), pa.array([2**63, 1, 2], pa.uint64())])
def test_a_frame_reads_the_same_either_way(times, users):
    frame = pa.table({"user": users, "item": ["1", "2", "3"], "n": pa.array([0.1, 2, 3], pa.float32()), "time": times})
    assert outcome(frame, weight_column="n") == by_duckdb(frame, weight_column="n")


def test_a_plain_log_waits_for_neither_duckdb_nor_numba(tmp_path):
    pd.DataFrame({"user": range(30_000), "item": "a", "date": "2024-03-13 10:30:00"}).to_csv(tmp_path / "log.csv")
    program = "import sys, chebycf; print(chebycf.read_events(sys.argv[1]), {'duckdb', 'numba'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "log.csv"], text=True)
    assert printed == "<Events: 30,000 users, 1 items, 30,000 pairs> set()\n"
