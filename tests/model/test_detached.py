"""A model without its users and its graph, as a fit on Spark returns it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import drifting

import chebycf
from chebycf.model import container
from chebycf.model.model import Model

HISTORY = [0, 6, 12]


@pytest.fixture(scope="module")
def whole():
    return chebycf.fit(drifting(200, 90, 3000), chebycf.ChebyCF(eta=8), table=True)


@pytest.fixture(scope="module")
def saved(whole, tmp_path_factory):
    path = tmp_path_factory.mktemp("detached") / "shop.chebycf"
    Model(replace(whole._fitted, events=None, engine=whole.engine.detach()), whole.machine).save(path)
    return path


def test_it_answers_for_histories_as_the_whole_model_does(whole, saved):
    detached = chebycf.load(saved)
    for ask in (
        lambda model: model.recommend_for(HISTORY, n=90, deny=[18]),
        lambda model: model.recommend_for([], n=90),
        lambda model: model.similar_items(n=5),
        lambda model: model.explain_for(HISTORY, 18),
        lambda model: model.compile().recommend_for(HISTORY),
    ):
        pd.testing.assert_frame_equal(ask(detached), ask(whole))
    assert detached.info() == whole.info() | {"histories": False}
    assert repr(detached) == repr(whole)
    assert np.array_equal(detached.item_counts, np.bincount(whole.events.matrix.indices))
    assert not len(detached.user_ids)


def test_the_histories_of_another_log_are_served(whole, saved):
    log = pd.DataFrame({"user_id": ["ann"] * 4 + ["bo"], "item_id": [*HISTORY, 999, 999]})
    [table] = chebycf.load(saved).recommend_batches(n=3, events=chebycf.read_events(log))
    expected = [*whole.recommend_for(HISTORY, n=3)["item_id"], *whole.recommend_for([], n=3)["item_id"]]
    assert table["item_id"].to_pylist() == expected
    assert table["source"].to_pylist() == ["filter"] * 3 + ["popular"] * 3


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.recommend(),
        lambda model: model.recommend([1]),
        lambda model: model.recommend([1, 2]),
        lambda model: model.explain(1, 6),
        lambda model: model.score([1]),
        lambda model: model.update(drifting(9, 12, 40)),
        lambda model: chebycf.evaluate(model, drifting(9, 12, 40)),
        lambda model: model.compile(5),
    ],
)
def test_what_needs_the_users_says_why_not(saved, ask):
    with pytest.raises(chebycf.SettingError, match="on Spark"):
        ask(chebycf.load(saved))


def test_the_commands(run, saved, tmp_path):
    assert len(run("recommend", saved, "--history", 6, "-n", 4).out.splitlines()) == 5
    assert len(run("similar", saved, "--item", 6, "-n", 4).out.splitlines()) == 5
    assert re.search(r"(?i)users\W+200\b", run("info", saved).out)
    assert "holds no users" in run("recommend", saved, "--user", 1, fails=True).err
    assert "holds no users" in run("report", saved, "-o", tmp_path / "report.html", fails=True).err


def test_the_server(saved):
    from chebycf.server.served import Served

    served = Served(saved, device="cpu", threads=1)
    assert served.search.find("", 1)["item_id"].to_pylist() == served.model.recommend_for([], n=1)["item_id"].tolist()


def test_a_file_cannot_claim_both_kinds(saved, tmp_path):
    manifest, arrays = container.read(saved)
    del manifest["detached"]
    container.write(tmp_path / "forged", manifest, arrays)
    with pytest.raises(chebycf.ModelFileError, match="do not match its kind"):
        chebycf.load(tmp_path / "forged")
