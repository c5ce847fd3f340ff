"""The published figures, on public data."""

import json

import pandas as pd
import pytest
from oracle import GOWALLA_FIGURES

pytestmark = pytest.mark.real_data

LOGS = {
    "gowalla": "gowalla/train.txt",
    "yelp2018": "yelp2018/train.txt",
    "movietweetings": "movietweetings/ratings.dat",
}


def test_gowalla_gives_the_figures_of_table_2(data_folder, tmp_path, run):
    model, lists = tmp_path / "g.chebycf", tmp_path / "recs.parquet"
    settings = ["--method", "chebycf", "--phi", 1.5, "--eta", 512, "--alpha", 0.2, "--beta", 0.4]
    run("fit", data_folder / LOGS["gowalla"], "-o", model, *settings)
    figures = json.loads(run("evaluate", model, data_folder / "gowalla/test.txt", "-n", 10, "-n", 20, "--json").out)
    assert {name: figures[name] for name in GOWALLA_FIGURES} == pytest.approx(GOWALLA_FIGURES, abs=2e-4)
    run("recommend", model, "-n", 20, "-o", lists)
    assert pd.read_parquet(lists).groupby("user_id").size().tolist() == [20] * 29_858


@pytest.mark.parametrize(
    ("log", "user"),
    [
        ("online-retail/online-retail.csv.gz", "17850"),
        (LOGS["movietweetings"], "1"),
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
