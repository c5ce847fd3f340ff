import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chebycf.data.writing import check_output, write_stream, write_tables
from chebycf.errors import OutputError
from chebycf.progress import printable

TABLE = pa.table(
    {
        "user_id": [-5, 9007199254740993, 1],
        "title": ['a,"b"\n\\é\t', None, "=1+1"],
        "score": pa.array([0.5, 0.25, 2], pa.float32()),
        "source": pa.array(["filter", "filter", "popular"]).dictionary_encode(),
    }
)
BATCHES = [TABLE[:0], TABLE[:1], TABLE[1:]]


def written(table, format):
    stream = io.BytesIO()
    write_stream([table], stream, format)
    return stream.getvalue().decode()


def test_parquet_and_json_lines_keep_every_value(tmp_path):
    assert write_tables(BATCHES, tmp_path / "a.parquet") == write_tables(BATCHES, tmp_path / "a.jsonl") == 3
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == TABLE.to_pylist()
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == TABLE.to_pylist()


@pytest.mark.parametrize(("format", "separator"), [("csv", ","), ("tsv", "\t")])
def test_delimited_text(format, separator):
    assert list(csv.reader(io.StringIO(written(TABLE, format)), delimiter=separator)) == [
        TABLE.column_names,
        ["-5", 'a,"b"\n\\é\t', "0.5", "filter"],
        ["9007199254740993", "", "0.25", "filter"],
        ["1", "'=1+1", "2.0", "popular"],
    ]


def test_formulas_stay_text_and_numbers_stay_unchanged():
    table = pa.table({"id": ["=A1", "+A1", "-2+3", "@A1", " =A1", "-5", "007"]})
    assert written(table, "csv") == "id\n'=A1\n'+A1\n'-2+3\n'@A1\n' =A1\n-5\n007\n"


def test_text_that_a_spreadsheet_would_split_is_quoted():
    assert written(pa.table({"id": ["a;=1", "b"], "n": [1, 2]}), "csv") == 'id,n\n"a;=1",1\n"b",2\n'


def test_json_has_short_scores_and_no_infinity():
    assert written(pa.table({"s": pa.array([0.1, float("inf")], pa.float32())}), "jsonl") == '{"s":0.1}\n{"s":null}\n'


def test_an_empty_table_keeps_its_header():
    assert [written(TABLE[:0], format) for format in ("csv", "jsonl")] == ["user_id,title,score,source\n", ""]


def test_a_failure_leaves_the_earlier_file(saved, tmp_path):
    def failing():
        yield TABLE
        raise KeyboardInterrupt

    path = saved("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_tables(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "must end in"), ("no/a.csv", "does not exist")])
def test_a_bad_output_is_refused_up_front(tmp_path, name, message):
    with pytest.raises(OutputError, match=message):
        check_output(tmp_path / name)


def test_control_characters_are_spelt_out():
    assert printable("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
