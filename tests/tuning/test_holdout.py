import numpy as np
import pandas as pd
import pytest
from graphs import clustered, drifting

import chebycf
from chebycf.tuning.holdout import plan_for


def held_pairs(holdout):
    return np.repeat(holdout.users, holdout.truth.lengths), holdout.truth.columns


@pytest.mark.parametrize("log", [drifting(), clustered(600, 300)], ids=["timed", "untimed"])
def test_held_pairs_are_new_pairs_of_known_users_and_items(log):
    events = chebycf.read_events(log)
    plan = plan_for(events, 400, seed=0)
    assert 100 < plan.n_users <= 400
    for holdout in plan.holdouts:
        (users, items), train = held_pairs(holdout), holdout.train.matrix.toarray()
        assert events.matrix[users, items].all()
        assert not train[users, items].any()
        assert train[users].any(axis=1).all()
        assert train[:, items].any(axis=0).all()


@pytest.mark.parametrize("kind", [chebycf.ChebyCF, chebycf.Ranker])
def test_training_knows_nothing_of_what_comes_after_its_cut(kind):
    log = drifting()
    firsts = log.groupby(["user_id", "item_id"])["timestamp"].min()
    repeats = log.assign(timestamp=log["timestamp"].max()).head(2000)
    events = chebycf.read_events(pd.concat([log, repeats]))
    plan = plan_for(events, 8000, seed=0).for_method(kind, events)
    assert plan.timed
    assert len(plan.holdouts) > 1
    for holdout in plan.holdouts:
        users, items = held_pairs(holdout)
        assert (len(holdout.train.rows()) > holdout.train.matrix.nnz) == (kind is chebycf.Ranker)
        assert (
            holdout.train.times.max()
            < firsts[list(zip(events.users.ids[users], events.items.ids[items], strict=True))].min()
        )


def test_where_late_users_are_all_new_each_gives_up_their_latest_pairs():
    log = drifting()
    plan = plan_for(chebycf.read_events(log.assign(timestamp=log["timestamp"] + log["user_id"] * 1e7)), 8000, seed=0)
    assert (plan.timed, plan.description) == (False, "the latest fifth of their pairs")
