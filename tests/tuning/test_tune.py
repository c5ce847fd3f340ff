import io
import shlex

import pandas as pd
import pytest
from graphs import clustered, drifting, log
from pandas.testing import assert_frame_equal

import chebycf
from chebycf import DataError, SettingError

WIDE = {
    "phi": [1.5, 8],
    "eta": [4, 12],
    "alpha": [0, 0.3],
    "beta": [0, 0.4],
    "input_beta": [0.1, 0.5],
    "history_half_life": [None, 0.1],
    "trend_half_life": [0.02, 0.2],
    "trend": [0, 0.6],
    "trending": [0, 0.5],
}


@pytest.mark.parametrize(
    ("source", "method", "grid"),
    [
        (clustered(400, 300), "chebycf", {"eta": [3, 40], "order": [3, 8], "sampling": ["roots", "extrema"]}),
        (drifting(n_items=180), "extended", WIDE),
        (clustered(400, 300), "gfcf", {"eta": [2, 4, 8, 40], "alpha": [0, 0.3, 1]}),
    ],
)
def test_a_trial_has_the_figures_of_its_own_fit_and_evaluation(source, method, grid):
    train, test = chebycf.split(source)
    trials = chebycf.tune(train, test, method=method, grid=grid, users=None)
    assert trials["ndcg@20"].is_monotonic_decreasing
    for row in range(0, len(trials) * 3 // 4, len(trials) // 12):
        exact = chebycf.evaluate(chebycf.fit(train, trials[row:].best, tolerance=0), test, n=20, reachable_only=True)
        for name in ("ndcg@20", "recall@20"):
            assert trials[name][row] == pytest.approx(exact[name], abs=5e-4)
            assert trials[f"{name}_error"][row] == pytest.approx(exact.standard_errors[name], rel=0.01)


def test_the_default_is_the_papers_grid_and_no_result_depends_on_the_threads():
    one, two = (chebycf.tune(clustered(200, 150), threads=threads) for threads in (1, 2))
    assert len(one.drop_duplicates(["phi", "eta", "alpha", "beta"])) == len(one) == 39 * 5 * 6 * 6
    assert type(one.best) is chebycf.ChebyCF
    assert one.drop_duplicates("ndcg@20").sort_values("ndcg@20").best == one.best
    assert_frame_equal(one, two, check_exact=True)


@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("phi", {"grid": {"phi": [1, -1]}}),
        ("at least one", {"grid": {"eta": []}}),
        ("no setting trend", {"grid": {"trend": 1}}),
        ("grid must map", {"grid": "wide"}),
        ("belongs to the grid", {"phi": [1, 2]}),
        ("no method", {"method": "als"}),
        ("the most is", {"grid": {"eta": range(1000)}}),
        ("users", {"users": 0}),
    ],
)
def test_a_bad_setting_is_named(message, arguments):
    with pytest.raises(SettingError, match=message):
        chebycf.tune(clustered(60, 60), **arguments)


@pytest.mark.parametrize(
    "method", ["bspm", "gte", "linear", "linkprop", "pgsp", "popular", "ranker", "sgfcf", "trending"]
)
def test_any_method_has_a_grid_whose_best_can_be_fitted(method):
    events = chebycf.read_events(drifting(60, 30, 600))
    best = chebycf.tune(events, method=method).best
    assert chebycf.fit(events, best).info()["method"] == method


def test_the_rankers_trials_are_the_figures_of_its_fits():
    train, held = chebycf.split(drifting(150, 90, 2500))
    trials = chebycf.tune(train, held, method="ranker", grid={"rank": [4, None]})
    assert trials["ndcg@20"].nunique() == 2
    for trial in (trials[:1], trials[1:]):
        measured = chebycf.evaluate(chebycf.fit(train, trial.best), held, n=20, reachable_only=True)
        assert trial["ndcg@20"].item() == pytest.approx(measured["ndcg@20"])


def test_a_log_with_nothing_to_hold_out_is_refused():
    with pytest.raises(DataError, match="nothing to tune on"):
        chebycf.tune(log(u0="a", u1="b"))


def test_the_command_lists_the_trials_and_says_how_to_fit_the_best(run, tmp_path):
    drifting(n_events=4000).to_csv(file := tmp_path / "log.csv", index=False)
    grid = shlex.split("--phi 2 --eta 4,12 --alpha 0.2 --beta 0.3 --set history-half-life=none,0.1 --set trend=0.5")
    printed = run("tune", file, "--method", "extended", *grid)
    trials = pd.read_csv(io.StringIO(printed.out))
    assert len(trials) == 2 * 2 * 3 * 3 * 3
    run("fit", file, "-o", tmp_path / "m", *shlex.split(printed.err.split("give chebycf fit:")[1]))
    fitted = chebycf.load(tmp_path / "m").method
    assert (fitted.eta, fitted.trend, fitted.trending) == (trials["eta"][0], 0.5, trials["trending"][0])
