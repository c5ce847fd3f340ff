"""The published figures, on public data."""

import json
import re
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from oracle import GOWALLA_FIGURES

from benchmarks.tasks import FLOORS, LOGS

pytestmark = pytest.mark.real_data

README = Path(__file__).parents[1] / "README.md"

# How each of the default model's rows in the README's table begins, and its task and metric.
HEADLINES = {
    "NDCG@20 on Online Retail": ("retail", "ndcg"),
    "Recall@20 on Gowalla": ("gowalla", "recall"),
    "NDCG@10 for the next item on Amazon Beauty": ("beauty", "ndcg"),
}
PAPERS_HEADLINE = "The paper's exact method"
# benchmarks/accuracy.py checks the floors of the slower ones.
QUICK_TASKS = (
    "retail",
    "retail-repeats",
    "tweetings",
    "gowalla",
    "beauty",
    "beauty-tags",
    "sports",
    "yoochoose",
    "taobao",
)


def headline(beginning):
    """Return the figure in the first column of the one row that begins so."""
    figures = re.findall(rf"^\| {re.escape(beginning)}[^|]*\| \**(0\.\d+)", README.read_text(), re.MULTILINE)
    assert len(figures) == 1, f"README.md must have one row that begins {beginning!r} and has a figure"
    return float(figures[0])


@pytest.fixture(scope="module")
def measured(data_folder):
    """Return what gives the default model's metrics on a task. Each log is fitted once."""

    @cache
    def of_log(name):
        log = LOGS[name](data_folder)
        model = log.fit()
        return {own: task.measure(task.ask(model)).mean() for own, task in log.tasks(name).items()}

    return lambda task: of_log(task.removesuffix("-repeats"))[task]


@pytest.mark.parametrize("row", HEADLINES)
def test_the_default_model_gives_the_readmes_figures(measured, row):
    task, metric = HEADLINES[row]
    # Another processor rounds differently, and the learning carries that into the lists.
    assert measured(task)[metric] == pytest.approx(headline(row), rel=0.01)


@pytest.mark.parametrize(("task", "metric"), [(task, metric) for task in QUICK_TASKS for metric in FLOORS[task]])
def test_the_default_model_reaches_its_floor(measured, task, metric):
    assert measured(task)[metric] >= FLOORS[task][metric]


def test_gowalla_gives_the_figures_of_table_2(data_folder, tmp_path, run):
    model, lists = tmp_path / "g.chebycf", tmp_path / "recs.parquet"
    settings = ["--method", "chebycf", "--phi", 1.5, "--eta", 512, "--alpha", 0.2, "--beta", 0.4]
    run("fit", data_folder / "gowalla/train.txt", "-o", model, *settings)
    figures = json.loads(run("evaluate", model, data_folder / "gowalla/test.txt", "-n", 10, "-n", 20, "--json").out)
    assert {name: figures[name] for name in GOWALLA_FIGURES} == pytest.approx(GOWALLA_FIGURES, abs=2e-4)
    assert figures["recall@20"] == pytest.approx(headline(PAPERS_HEADLINE), abs=5e-4)
    run("recommend", model, "-n", 20, "-o", lists)
    assert pd.read_parquet(lists).groupby("user_id").size().tolist() == [20] * 29_858


@pytest.mark.parametrize(
    ("log", "user"),
    [
        ("online-retail/online-retail.csv.gz", "17850"),
        ("movietweetings/ratings.dat", "1"),
        ("ml-latest-small/ratings.csv", "1"),
    ],
)
def test_real_exports_need_no_option(data_folder, tmp_path, run, log, user):
    run("fit", data_folder / log, "-o", tmp_path / "m")
    rows = [
        json.loads(line)
        for line in run("recommend", tmp_path / "m", "--user", user, "--format", "jsonl").out.splitlines()
    ]
    assert [(row["user_id"], row["rank"], row["source"]) for row in rows] == [
        (int(user), rank, "filter") for rank in range(1, 11)
    ]
