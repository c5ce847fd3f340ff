"""The published figures, and the default tolerance against the full recurrence, on public data."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from oracle import GOWALLA_FIGURES

import chebycf
from chebycf.methods import base
from chebycf.spectral.spectrum import top_spectrum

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


def agreement(model, reference, users):
    """Return the share of top-20 entries that the reference has too, or ties with its twentieth."""
    served, exact = model.recommend(users, n=20), reference.recommend(users, n=100)
    bars = exact["user_id"].map(exact[exact["rank"] == 20].set_index("user_id")["score"])
    accepted = exact[(exact["rank"] <= 20) | np.isclose(exact["score"], bars, rtol=1e-5, atol=0)]
    return len(served.merge(accepted, on=["user_id", "item_id"])) / len(served)


@pytest.mark.parametrize("eta", [0, 16, 128, 256, 512, 1024, 2048])
@pytest.mark.parametrize("log", LOGS)
def test_the_default_tolerance_keeps_the_lists(data_folder, monkeypatch, log, eta):
    spectra = {}

    def once_for_every_phi(backend, graph, count, tolerance, *rest):
        if (count, tolerance) not in spectra:
            spectra[count, tolerance] = top_spectrum(backend, graph, count, tolerance, *rest)
        return spectra[count, tolerance]

    monkeypatch.setattr(base, "top_spectrum", once_for_every_phi)
    events = chebycf.read_events(data_folder / LOGS[log])
    users = np.random.default_rng(0).choice(events.users.ids, 1024, replace=False)
    shares = {}
    for phi, alpha, beta in [
        (1, 0, 0),
        (1.5, 0.2, 0.4),
        (2.5, 0, 0.5),
        (4, 0.1, 0),
        (8, 0.5, 0.3),
        (15, 0.1, 0.2),
        (20, 0, 0),
    ]:
        fit = partial(chebycf.fit, events, chebycf.ChebyCF(phi=phi, eta=eta, alpha=alpha, beta=beta))
        shares[phi] = agreement(fit(), fit(tolerance=0), users)
    assert min(shares.values()) >= 0.998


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
