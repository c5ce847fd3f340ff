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
QUICK_TASKS = "retail", "retail-repeats", "tweetings", "gowalla", "beauty", "sports", "yoochoose", "taobao"


def test_real_exports_need_no_option(data_folder, tmp_path, run, log, user):
    run("fit", data_folder / log, "-o", tmp_path / "m")
    rows = [
        json.loads(line)
        for line in run("recommend", tmp_path / "m", "--user", user, "--format", "jsonl").out.splitlines()
    ]
    assert [(row["user_id"], row["rank"], row["source"]) for row in rows] == [
        (int(user), rank, "filter") for rank in range(1, 11)
    ]
