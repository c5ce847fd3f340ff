"""The commands for a shop's other questions, against the Python calls."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from graphs import drifting

import chebycf

RECENT = {3: [12], 500: [6, 7]}
FILES = {
    "recent.csv": "user_id,item_id\n500,6\n3,12\n500,7\n",
    "items.txt": "900\n6\n12\n18\n",
    "users.csv": "customer_id\n4\n5\n9\n",
    "later.csv": "user_id,item_id,timestamp\n3,18,2000000000\n3,24,2000000001\n500,13,2000000000\n",
}


@pytest.fixture(scope="module")
def model():
    log = drifting(80, 60, 1500)
    return chebycf.fit(log.assign(order_id=log["user_id"] * 10 + np.arange(len(log)) % 4))


@pytest.fixture(autouse=True)
def files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


COMMANDS = {
    "recommend --recent recent.csv": lambda m: m.recommend([3, 500], recent=RECENT),
    "recommend --user 3 --history 12": lambda m: m.recommend([3], recent=RECENT),
    "recommend --user 3 --horizon next -n 3": lambda m: m.recommend([3], horizon="next", n=3),
    "again -n 2": lambda m: m.recommend_again(n=2),
    "again --user 500 --recent recent.csv --deny items.txt": lambda m: m.recommend_again(500, recent=RECENT, deny=6),
    "together --item 6 --deny items.txt": lambda m: m.bought_together([6], deny=[12, 18]),
    "audience -n 2": lambda m: m.audience(n=2),
    "audience --item 6 --allow users.csv --include-seen": lambda m: m.audience(6, allow=[4, 5, 9], exclude_seen=False),
    "rerank --user 3 --item 7 --items items.txt": lambda m: m.rerank([7, 900, 6, 12, 18], user=3),
    "explain --user 500 --recent recent.csv --item 12": lambda m: m.explain(500, 12, recent=RECENT),
    "explain --history 6 --item 6 --include-seen": lambda m: m.explain_for([6], 6, exclude_seen=False),
}


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_gives_the_rows_of_its_call(run, model, line):
    command, *options = shlex.split(line)
    printed, expected = run(command, "model", *options).out, COMMANDS[line](model)
    assert len(expected)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected, check_dtype=False)


def test_vectors_are_written_beside_their_ids(run, model):
    run("vectors", "model", "-o", "items.parquet")
    run("vectors", "model", "--users", "-o", "users.tsv")
    items, users = pd.read_parquet("items.parquet"), pd.read_csv("users.tsv", sep="\t", index_col="user_id")
    np.testing.assert_array_equal(np.stack(items["vector"]), model.item_vectors(items["item_id"]))
    np.testing.assert_allclose(users, model.user_vectors(users.index), atol=1e-6)
    assert (len(items), len(users)) == (len(model.item_ids), len(model.user_ids))


def test_evaluate_takes_the_question(run, model):
    printed = run(
        "evaluate", "model", "later.csv", "--stepwise", "--recent", "recent.csv", "--horizon", "period", "--json"
    )
    expected = chebycf.evaluate(model, "later.csv", stepwise=True, recent=RECENT, horizon="period")
    assert json.loads(printed.out).items() >= expected.items()
    assert "3 steps" in printed.err


def test_the_file_of_recent_events_is_never_written_over(run):
    assert "reads that file" in run("again", "model", "--recent", "recent.csv", "-o", "recent.csv", fails=True).err
