import io
import json
import os
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
from graphs import clustered, lists, log
from pandas.testing import assert_frame_equal

import chebycf

pytestmark = pytest.mark.usefixtures("shop")


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_the_demo_says_that_it_is_generated_and_beats_popularity(run):
    text = run("demo").out
    ours, popular = (float(re.search(rf"^{name} +(0\.\d+)", text, re.M)[1]) for name in ("chebycf", "most popular"))
    assert "generated" in text
    assert ours > 2 * popular


def test_results_go_to_standard_output_and_remarks_to_standard_error(run):
    printed = run("recommend", "shop", "--user", "u2", "--user", "nobody", "-n", 1)
    assert lists(table(printed)) == {"u2": ["b"], "nobody": ["b"]}
    assert "1 of 2 users are unknown" in printed.err
    assert run("fit", "log.csv", "-o", "again", "--quiet") == ("", "")


@pytest.mark.parametrize(
    ("name", "read"),
    [("r.csv", pd.read_csv), ("r.parquet", pd.read_parquet), ("r.jsonl", lambda p: pd.read_json(p, lines=True))],
)
def test_a_batch_file_holds_what_python_returns(run, chain_model, name, read):
    run("fit", "log.csv", "-o", "shop", "--phi", 1.5, "--eta", 2, "--alpha", 0.2, "--beta", 0.4)
    assert run("recommend", "shop", "-o", name).out == ""
    assert_frame_equal(read(name), chain_model.recommend(), check_dtype=False)


def test_a_history_with_allow_and_deny_files(run, tmp_path):
    (tmp_path / "allow.txt").write_text("a\nc\nd\n")
    (tmp_path / "deny.csv").write_text("user,item\nu0,c\n")
    history = ["--history", "a", "--history", "b", "--allow", "allow.txt"]
    assert list(table(run("recommend", "shop", *history))["item_id"]) == ["c", "d"]
    assert set(table(run("recommend", "shop", *history, "--include-seen"))["item_id"]) == {"a", "c", "d"}
    both = table(run("recommend", "shop", "--allow", "allow.txt", "--deny", "deny.csv", "-n", 1))
    assert lists(both) == {"u0": ["d"], "u1": ["a"], "u2": ["a"]}


def test_similar_and_explain(run, chain_model):
    assert_frame_equal(table(run("similar", "shop", "--item", "a")), chain_model.similar_items("a"), check_dtype=False)
    parts = table(run("explain", "shop", "--user", "u0", "--item", "c"))
    assert_frame_equal(parts, chain_model.explain("u0", "c"), check_dtype=False)


def test_update_in_place_and_info(run):
    log(u3="de").to_csv("today.csv", index=False)
    run("update", "shop", "today.csv", "-o", "shop")
    facts = json.loads(run("info", "shop", "--json").out)
    assert (facts["users"], facts["items"], facts["pairs"], facts["settings"]["phi"]) == (4, 5, 8, 1.5)
    assert re.search(r"^pairs +8$", run("info", "shop").out, re.M)


@pytest.mark.parametrize("content", ["", "user_id,item_id\n", "user_id,item_id\nu9,\n", "[]"])
def test_a_day_without_events_leaves_the_model_as_it_is(run, tmp_path, content):
    (tmp_path / "today.csv").write_text(content)
    assert "stays as it is" in run("update", "shop", "today.csv", "-o", "next").err
    assert (tmp_path / "next").read_bytes() == (tmp_path / "shop").read_bytes()
    run("evaluate", "shop", "today.csv", fails=True)


def test_a_preset_may_be_adjusted(run):
    run("fit", "log.csv", "-o", "m", "--preset", "chebycf-last-fm", "--eta", 1)
    assert chebycf.load("m").method == chebycf.ChebyCF(phi=15, eta=1, alpha=0.1, beta=0.2)


def test_reading_options_reach_the_reader(run, tmp_path):
    (tmp_path / "odd.csv").write_text("what;who;kind\né;ann;view\nb;ann;buy\nb;bo;skip\n", encoding="cp1252")
    columns = ["--user-column", "who", "--item-column", 0, "--event-column", "kind"]
    run("fit", "odd.csv", "-o", "m", *columns, "--event-weights", "view=1,buy=5", "--encoding", "cp1252")
    events = chebycf.load("m").events
    assert (events.items.ids.tolist(), events.matrix.toarray().tolist()) == (["b", "é"], [[5, 1]])


def test_split_fit_and_evaluate_agree_with_python(run):
    pairs = clustered(80, 60).tocoo()
    pd.DataFrame({"user": pairs.row, "item": pairs.col}).to_parquet("all.parquet")
    run("split", "all.parquet", "--train", "train.csv", "--test", "test.jsonl", "--seed", 3)
    run("fit", "train.csv", "-o", "m")
    train, test = chebycf.split("all.parquet", seed=3)
    expected = chebycf.evaluate(chebycf.fit(train.to_table()), test.to_table(), n=[5, 7])
    figures = json.loads(run("evaluate", "m", "test.jsonl", "-n", 5, "-n", 7, "--json").out)
    assert figures == {**expected, "standard_errors": expected.standard_errors, "counts": expected.counts}
    assert f"{expected['ndcg@5']:.4f} ± " in run("evaluate", "m", "test.jsonl", "-n", 5).out


def test_a_split_neither_changes_an_id_nor_writes_a_formula(run, tmp_path):
    log(ann=["=1+1", "b", "c"], bo=["=1+1", "b", "c"]).to_parquet("all.parquet")
    run("split", "all.parquet", "-n", 2, "--train", "train.parquet", "--test", "test.csv")
    assert ",'=1+1" in (tmp_path / "test.csv").read_text()
    assert "=1+1" in chebycf.read_events("test.csv").items.ids


def test_ids_and_titles_stay_text(run):
    log(ann=["=1+1", "[red]x\x1b[2J"], bo="b").to_parquet("odd.parquet")
    pd.DataFrame({"item": ["=1+1"], "title": ["@SUM(A1)\x07"]}).to_parquet("titles.parquet")
    run("fit", "odd.parquet", "-o", "m", "--catalogue", "titles.parquet")
    shown = run("recommend", "m", "--user", "bo", "--format", "table").out
    assert r"[red]x\x1b[2J" in shown
    assert r"@SUM(A1)\x07" in shown
    first = table(run("recommend", "m", "--user", "bo")).iloc[0]
    assert (first["item_id"], first["title"]) == ("'=1+1", "'@SUM(A1)\x07")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("fit gone.csv -o shop", "gone.csv"),
        ("fit log.csv -o shop --phi -1", "phi"),
        ("fit log.csv -o shop --method als", "'als'"),
        ("fit log.csv -o shop --method popular --eta 3", "eta"),
        ("fit log.csv -o shop --threads 0", "threads"),
        ("fit log.csv -o shop --event-weights view", "--event-weights"),
        ("fit log.csv -o shop --user-column who", "who"),
        ("fit log.csv -o log.csv", "reads that file"),
        ("fit *.csv -o log.csv", "not a model file"),
        ("fit shop -o log.csv", "not a model file"),
        ("fit log.csv -o gone/shop", "gone"),
        ("recommend log.csv", "not a chebycf model"),
        ("recommend shop -n 0 -o log.csv", "n must"),
        ("recommend shop -o recs.xlsx", ".parquet"),
        ("recommend shop --allow log.csv -o log.csv", "reads that file"),
        ("recommend shop --deny gone.txt", "gone.txt"),
        ("recommend shop --user u0 --user u1 --history a", "one --user"),
        ("recommend shop --horizon soon", "horizon"),
        ("rerank shop --item a", "--user, --history"),
        ("rerank shop --user u0", "--item"),
        ("similar shop --item q -o log.csv", "'q'"),
        ("evaluate shop log.csv -n 0", "n must"),
        ("update shop gone.csv -o shop", "gone.csv"),
        ("split log.csv --train a.csv --test a.csv", "different"),
    ],
)
def test_a_mistake_is_one_line_and_damages_nothing(run, tmp_path, arguments, named):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    printed = run(*arguments.split(), fails=True)
    assert printed.out == ""
    assert printed.err.splitlines()[-1].startswith("Error: ")
    assert named in printed.err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_gets_progress_bars():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "chebycf", "fit", "log.csv", "-o", "m", "--eta", "2"]
    process, shown = subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}), b""
    os.close(theirs)
    with suppress(OSError):  # A terminal that nobody reads fills up, and would hold the command for ever.
        while chunk := os.read(ours, 1 << 16):
            shown += chunk
    os.close(ours)
    assert (process.wait(), b"Reading" in shown) == (0, True)
