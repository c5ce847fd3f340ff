"""`--spark` on the commands, each of which starts and stops its own session."""

import sys

import pandas as pd
import pytest
from graphs import drifting

import chebycf


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch, session_on):
    session_on(None)
    monkeypatch.chdir(tmp_path)
    drifting(80, 60, 900).to_parquet("log.parquet")
    chebycf.fit("log.parquet", chebycf.ChebyCF(eta=8), table=False).save("here.chebycf")


def test_parquet_in_and_out(run, tmp_path):
    """The files stand in order of time, and Spark would take the larger one first."""
    # Java's working folder is that of the first session in the process, so the paths are absolute.
    log, lists, rows = tmp_path / "log", tmp_path / "lists", pd.read_parquet("log.parquet").sort_values("timestamp")
    log.mkdir()
    for name, part in {"1": rows[:300], "2": rows[300:]}.items():
        part[["user_id", "item_id"]].to_parquet(log / f"{name}.parquet", index=False)
    (tmp_path / "deny.txt").write_text("0\n6\n")
    assert "Kept 900 of 900 rows" in run("fit", log, "-o", "shop.chebycf", "--ordered", "--spark", "local[1]").err
    request = "recommend", "shop.chebycf", "--spark", "local[1]", "--events", log, "-o", lists, "--deny", "deny.txt"
    run(*request)
    expected = chebycf.fit(log, ordered=True).recommend(deny=[0, 6])
    assert "already exists" in run(*request, fails=True).err
    found = pd.read_parquet(lists).sort_values(["user_id", "rank"], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit log.parquet -o new.chebycf --shards 2", "--shards needs --spark"),
        ("fit log.parquet -o new.chebycf --spark local --no-table", "--no-table does not apply"),
        ("fit log.parquet -o new.chebycf --spark local --format csv", "only Parquet"),
        ("fit log.csv.gz -o new.chebycf --spark local", "only Parquet"),
        ("recommend here.chebycf --spark local --events log.csv -o lists", "only Parquet"),
        ("fit absent.parquet -o new.chebycf --spark local", "does not exist"),
        ("fit log.parquet -o new.chebycf --spark nonsense", "Cannot start Spark on 'nonsense'"),
        ("recommend here.chebycf --events log.parquet", "--events needs --spark"),
        ("recommend here.chebycf --spark local -o lists", "--spark needs --events"),
        ("recommend here.chebycf --spark local --history 1", "--history does not apply"),
    ],
)
def test_a_mistake_is_one_line(run, command, message):
    [line] = run(*command.split(), fails=True).err.splitlines()
    assert message in line


def test_missing_java_is_named(run, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "Spark needs Java" in run("fit", "log.parquet", "-o", "new.chebycf", "--spark", "local", fails=True).err


def test_missing_pyspark_names_the_extra(run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("chebycf.spark", "pyspark."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert (
        'pip install ".[spark]"' in run("fit", "log.parquet", "-o", "new.chebycf", "--spark", "local", fails=True).err
    )
