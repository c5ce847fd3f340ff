"""What the ranker makes of a catalogue. Each user keeps to one of twelve groups, which only some columns tell."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import chebycf
from chebycf.kernels.threads import Workers
from chebycf.model import container
from chebycf.progress import Reporter
from chebycf.ranker.content import likeness
from chebycf.ranker.content.description import Description

N_ITEMS, N_GROUPS = 1200, 12
IDS = np.arange(N_ITEMS)
GROUPS, COLD = IDS % N_GROUPS, IDS[IDS % 5 == 0]
USERS = list(range(24))


def columns():
    rng = np.random.default_rng(0)
    return {
        "category": [f"group {group}" for group in GROUPS],
        "tags": [f"t{group}|u{rng.integers(50)}" for group in GROUPS],
        "blurb": [f"A Fine, w{group}-ish thing no. {number}" for number, group in enumerate(GROUPS)],
        "price": [f"${10 * group + rng.random():.2f}" for group in GROUPS],
        "vector": list(rng.normal(size=(N_GROUPS, 20))[GROUPS] + 0.3 * rng.normal(size=(N_ITEMS, 20)) + 5),
    }


def noise():
    rng = np.random.default_rng(1)
    values = rng.choice(list("abcdefgh"), N_ITEMS), rng.random(N_ITEMS), list(rng.normal(size=(N_ITEMS, 16)))
    return dict(zip(["colour", "weight", "image"], values, strict=True))


def catalogue(**attributes):
    return pd.DataFrame({"item_id": IDS, **attributes})


@pytest.fixture(scope="module")
def log():
    """It is too sparse for events alone to show the groups. Every fifth item has none."""
    rng = np.random.default_rng(2)
    users = np.arange(480).repeat(4)
    items = users % N_GROUPS + N_GROUPS * rng.integers(N_ITEMS // N_GROUPS, size=len(users))
    return pd.DataFrame({"user_id": users, "item_id": items})[items % 5 > 0]


@pytest.fixture(scope="module")
def plain(log):
    return chebycf.fit(log)


@pytest.fixture(scope="module")
def model(log):
    return chebycf.fit(log, catalogue=catalogue(category=columns()["category"], vector=columns()["vector"], **noise()))


def in_group(lists, column="user_id"):
    return (lists["item_id"] % N_GROUPS == lists[column] % N_GROUPS).mean()


def with_catalogue(model, frame):
    fitted = model._fitted.with_catalogue(chebycf.read_catalogue(frame), model.machine, Reporter(False))
    return chebycf.Model(fitted, model.machine)


@pytest.mark.parametrize("name", columns())
def test_each_kind_of_column_is_a_signal(log, plain, name):
    model = chebycf.fit(log, catalogue=catalogue(**{name: columns()[name]}, **noise()))
    assert model.info()["attribute_weights"] == {name: 1}
    assert in_group(model.recommend(USERS, n=30)) > max(0.9, in_group(plain.recommend(USERS, n=30)))
    assert in_group(model.recommend(USERS, allow=COLD)) > 0.7  # By chance it would be a twelfth.


def test_useless_columns_change_no_list(log, plain):
    assert_frame_equal(chebycf.fit(log, catalogue=catalogue(**noise())).recommend(), plain.recommend())


def test_cold_items_leave_the_models_ids_alone(model, plain):
    assert np.array_equal(model.item_ids, plain.item_ids)
    assert model.info()["items"] == len(model.item_counts) == len(model.item_vectors()) == len(plain.item_ids)
    assert model.score([1]).shape == plain.score([1]).shape
    assert set(model.similar_items(n=1)["target_item_id"]) <= set(plain.item_ids)


def test_cold_items_are_listed_only_when_asked_for(model):
    known, asked = set(model.item_ids), [1, 2, "stranger"]
    assert set(model.recommend(asked, n=N_ITEMS, exclude_seen=False)["item_id"]) == known
    assert set(model.recommend(asked, n=N_ITEMS, exclude_seen=False, include_cold=True)["item_id"]) == set(IDS)
    own = model.recommend(asked, n=N_ITEMS, allow={1: [5, 25], "stranger": [10]}).groupby("user_id", sort=False)
    first, second, third = own["item_id"].agg(set)
    assert (first, third) == ({5, 25}, {10})
    assert second <= known
    assert set(model.similar_items([1], n=N_ITEMS)["item_id"]) <= known
    assert set(model.similar_items([1], allow=[25, 85], deny=[85])["item_id"]) == {25}


def test_cold_items_compete_on_merit_and_change_no_score(model):
    lists = model.recommend(USERS, n=40, include_cold=True)
    is_cold = ~lists["item_id"].isin(model.item_ids)
    # Within a group every item is as likely as any other.
    assert 0.4 < lists["score"][is_cold].median() / model.recommend(USERS, n=40)["score"].median() < 2.5
    assert in_group(lists[is_cold]) > 0.9
    for others in model.recommend(USERS, n=40), model.recommend(USERS, n=40, allow=COLD):
        both = lists.merge(others, on=["user_id", "item_id"])
        assert len(both) > 40
        assert both["score_x"].equals(both["score_y"])
    user, item, score = lists[is_cold].iloc[0][["user_id", "item_id", "score"]]
    assert model.rerank([item], user=user)["score"].item() == score
    assert model.explain(user, item)["contribution"].sum() == pytest.approx(score, rel=1e-4)


def test_a_cold_item_is_a_target_and_a_history(model):
    assert in_group(model.similar_items(COLD), "target_item_id") > 0.9
    assert in_group(model.audience(COLD, n=5).rename(columns={"target_item_id": "item_id"})) > 0.9
    lists = model.recommend_for([25], n=20, include_cold=True)
    assert 25 not in set(lists["item_id"])
    assert (lists["item_id"] % N_GROUPS == 1).mean() > 0.8
    assert lists["item_id"].equals(model.recommend(["new"], recent={"new": [25]}, n=20, include_cold=True)["item_id"])
    assert model.explain_for([25], model.recommend_for([25])["item_id"][0])["reason"].eq("described like this").any()


def test_a_later_catalogue_brings_items_and_changes_no_other_list(model, plain):
    later = catalogue(category=columns()["category"])
    later["item_id"] += 6000 * np.isin(IDS, COLD)
    for old in model, plain:
        new = with_catalogue(old, later)
        assert_frame_equal(new.recommend(USERS), old.recommend(USERS))
        assert in_group(new.recommend(USERS, allow=COLD + 6000)) > 0.9
        assert in_group(new.similar_items(COLD + 6000), "target_item_id") > 0.9
        assert new.every_item.index(25) < 0
    assert with_catalogue(new, later.assign(available="no")).engine is new.engine


def test_attributes_last_through_saving_updating_and_forgetting(model):
    model.save(file := io.BytesIO())
    loaded, asked = chebycf.load(io.BytesIO(file.getvalue())), {"n": 40, "include_cold": True}
    assert_frame_equal(loaded.recommend(USERS, **asked), model.recommend(USERS, **asked))
    updated = loaded.update(pd.DataFrame({"user_id": [1], "item_id": [25]}))
    assert 25 in updated.item_ids
    assert in_group(updated.recommend(USERS, **asked)) > 0.9
    assert set(loaded.forget(items=[25, 1]).recommend(["x"], n=N_ITEMS, include_cold=True)["item_id"]) == set(IDS) - {
        25,
        1,
    }


def test_a_term_out_of_range_is_refused(model):
    model.save(file := io.BytesIO())
    manifest, arrays = container.read(io.BytesIO(file.getvalue()), mapped=False)

    def load(shift):
        container.write(forged := io.BytesIO(), manifest, {**arrays, name: arrays[name] + np.int32(shift)})
        return chebycf.load(io.BytesIO(forged.getvalue()))

    name = "ranker.terms.columns"
    assert load(0).info() == model.info()
    with pytest.raises(chebycf.ModelFileError):
        load(1000)


@pytest.mark.parametrize("ids", [["a", "b", "c", "d", "new"], [1, 2, 3, 4, 0]])
@pytest.mark.parametrize(
    "attributes", [{}, {"kind": list("xxyyx")}, {"vector": [[1.0, 0], [1, 0.1], [0, 1], None, [1, 0]]}]
)
def test_a_tiny_log_takes_a_catalogue(ids, attributes):
    a, b, c, d, new = ids
    model = chebycf.fit([(1, a), (1, b), (2, c), (2, d), (3, a)], catalogue={"sku": ids, **attributes})
    assert set(model.recommend([3], include_cold=True)["item_id"]) == {b, c, d, new}
    assert set(model.similar_items([new], n=2)["item_id"]) == ({a, b} if attributes else set())


@pytest.mark.parametrize("name", ["tags", "vector"])
def test_the_nearest_items_are_exact_or_else_nearly_as_alike(monkeypatch, name):
    read = chebycf.read_catalogue(catalogue(**{name: columns()[name]}))
    own, counts = Description.of(N_ITEMS, read.items, read).likeness({}), (IDS % 5 > 0).astype(int)
    exact = ((own.terms @ own.terms.T).toarray() + own.vectors @ own.vectors.T) * counts * (1 - np.eye(N_ITEMS))

    def share_found():
        found = own.nearest(Workers(1), IDS, counts, 8).to_scipy(N_ITEMS).toarray() > 0
        assert not found[:, COLD].any()
        return (exact * found).sum() / np.sort(exact)[:, -8:].sum()

    assert share_found() > 0.99
    limits = {"_FEWEST_PATHS": 0, "_PATHS_PER_ROW": 60, "_COMPARISONS": 0, "_FEWEST_COMPARED": 64, "_CELL": 16}
    for limit, value in limits.items():
        monkeypatch.setattr(likeness, limit, value)
    assert 0.7 < share_found() < 0.9999
