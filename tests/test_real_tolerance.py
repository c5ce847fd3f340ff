"""The default tolerance against the full recurrence, on public data."""

from functools import partial

import numpy as np
import pytest

import chebycf
from chebycf.methods import filters
from chebycf.spectral.spectrum import top_spectrum

LOGS = "gowalla/train.txt", "yelp2018/train.txt", "movietweetings/ratings.dat"
ETAS = 0, 16, 128, 256, 512, 1024, 2048
SETTINGS = [
    {"phi": 1, "alpha": 0, "beta": 0},
    {"phi": 1.5, "alpha": 0.2, "beta": 0.4},
    {"phi": 2.5, "alpha": 0, "beta": 0.5},
    {"phi": 4, "alpha": 0.1, "beta": 0},
    {"phi": 8, "alpha": 0.5, "beta": 0.3},
    {"phi": 15, "alpha": 0.1, "beta": 0.2},
    {"phi": 20, "alpha": 0, "beta": 0},
]


def shared_out():
    """Give each pair of an eta and a setting to one log. The two largest spectra cost most, so they go to two logs."""
    fewer = {1024: LOGS[1:], 2048: LOGS[::2]}
    for row, eta in enumerate(ETAS):
        logs = fewer.get(eta, LOGS)
        for place, log in enumerate(logs):
            settings = SETTINGS[(place + row) % len(logs) :: len(logs)]
            yield pytest.param(log, eta, settings, marks=pytest.mark.real_data, id=f"{log}-{eta}")


EVERY = [
    pytest.param(log, eta, SETTINGS, marks=pytest.mark.exhaustive, id=f"{log}-{eta}-all")
    for log in LOGS
    for eta in ETAS
]


def agreement(model, reference, users):
    """Return the share of top-20 entries that the reference has too, or ties with its twentieth."""
    served, exact = model.recommend(users, n=20), reference.recommend(users, n=100)
    bars = exact["user_id"].map(exact[exact["rank"] == 20].set_index("user_id")["score"])
    accepted = exact[(exact["rank"] <= 20) | np.isclose(exact["score"], bars, rtol=1e-5, atol=0)]
    return len(served.merge(accepted, on=["user_id", "item_id"])) / len(served)


@pytest.mark.parametrize(("log", "eta", "settings"), [*shared_out(), *EVERY])
def test_the_default_tolerance_keeps_the_lists(data_folder, monkeypatch, log, eta, settings):
    spectra = {}

    def once_for_every_phi(backend, graph, count, tolerance, *rest):
        if (count, tolerance) not in spectra:
            spectra[count, tolerance] = top_spectrum(backend, graph, count, tolerance, *rest)
        return spectra[count, tolerance]

    monkeypatch.setattr(filters, "top_spectrum", once_for_every_phi)
    events = chebycf.read_events(data_folder / log)
    users = np.random.default_rng(0).choice(events.users.ids, 1024, replace=False)
    shares = {}
    for setting in settings:
        fit = partial(chebycf.fit, events, chebycf.ChebyCF(eta=eta, **setting))
        shares[setting["phi"]] = agreement(fit(), fit(tolerance=0), users)
    assert min(shares.values()) >= 0.998, shares
