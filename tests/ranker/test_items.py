"""The questions about an item, asked of the engine. Ids count from 0, so they are the indices too."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import chebycf
from chebycf import ModelFileError, SettingError
from chebycf.kernels.arrays import Eligibility, SparseRows
from chebycf.kernels.cpu.backend import CpuBackend
from chebycf.model import container
from chebycf.progress import no_progress
from chebycf.ranker.clock import Clock
from chebycf.ranker.items import alternatives, complements
from chebycf.ranker.items.baskets import Baskets
from chebycf.ranker.items.vectors import column_weights
from chebycf.ranker.log import LocalLog
from chebycf.ranker.setting import Setting
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

N_USERS, N_AISLES, AISLE = 240, 6, 30
STAPLE = N_AISLES * AISLE
ISLAND = STAPLE + 1, STAPLE + 2
N_ITEMS, DAY = STAPLE + 3, 86_400
ORDINARY = np.arange(STAPLE)


@pytest.fixture(scope="module")
def log():
    """Users keep to an aisle. An item mostly comes with its partner, `item ^ 1`, and the staple with anything."""
    rng, rows = np.random.default_rng(0), []
    for order in range(N_USERS * 6):
        user, items = order % N_USERS, {STAPLE} if rng.random() < 0.6 else set()
        for _ in range(2):
            item = AISLE * (user % N_AISLES if rng.random() < 0.9 else rng.integers(N_AISLES)) + rng.integers(AISLE)
            items |= {item, item ^ 1} if rng.random() < 0.7 else {item}
        rows += [(user, item, order, 1_700_000_000 + order * DAY // 8) for item in items]
    rows += [(N_USERS, item, N_USERS * 6, 1_700_000_000) for item in ISLAND]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "order_id", "timestamp"])


@pytest.fixture(scope="module")
def model(log):
    return chebycf.fit(log)


@pytest.fixture(scope="module")
def plain(log):
    return chebycf.fit(log[["user_id", "item_id"]].drop_duplicates())


def ask(ranking, targets, n, eligible=None, *, size=N_ITEMS, exclude_seen=True, threads=1):
    eligible = eligible or Eligibility.anything(size, len(targets))
    with CpuBackend(threads) as backend:
        request = History.one_each(np.array(targets)), Question(exclude_seen), eligible, n
        return ranking.top(backend, *request, no_progress)


def baskets_of(frame, **options):
    events = chebycf.read_events(frame, **options)
    with CpuBackend(1) as backend:
        whole = LocalLog(events.histories, len(events.items), backend)
        return Baskets.of(whole, Setting.of(whole, Clock.of(whole), events.targets, None), 0)


def rankings(model):
    engine = model.engine
    return {
        "similar": (engine.similarity, N_ITEMS),
        "together": (engine.complements, N_ITEMS),
        "audience": (engine.audience(model.events.histories), N_USERS + 1),
    }


@pytest.mark.parametrize("limits", ["none", "shared", "own"])
@pytest.mark.parametrize("question", ["similar", "together", "audience"])
def test_a_list_is_the_whole_ranking_cut_by_n_and_the_filters(model, question, limits, monkeypatch):
    monkeypatch.setattr(alternatives, "SURE", 12)
    (ranking, size), rng, targets = rankings(model)[question], np.random.default_rng(0), np.arange(0, N_ITEMS, 2)
    eligible = Eligibility.anything(size, len(targets))
    if limits != "none":
        eligible = eligible._replace(candidates=np.flatnonzero(rng.random(size) < 0.4).astype(np.int32))
    if limits == "own":
        offsets = np.arange(len(targets) + 1) * 60
        denied, allowed = (SparseRows.of(offsets, rng.integers(size, size=offsets[-1])) for _ in range(2))
        eligible = Eligibility(eligible.candidates, denied, allowed, rng.random(len(targets)) < 0.5)
    whole, lists = ask(ranking, targets, size, size=size), ask(ranking, targets, 7, eligible, threads=3)
    assert (lists.items >= 0).mean() > 0.5
    for items, scores, is_kept, *own in zip(*whole, eligible.allows(whole.items), *lists, strict=True):
        assert list(own[0][own[0] >= 0]) == list(items[is_kept][:7])
        assert list(own[1][own[0] >= 0]) == list(scores[is_kept][:7])


@pytest.mark.parametrize("kind", ["model", "plain"])
def test_similar_items_share_an_aisle_and_none_is_the_target_or_unrelated(kind, request):
    similarity = request.getfixturevalue(kind).engine.similarity
    assert (ask(similarity, ORDINARY, 10).items // AISLE == ORDINARY[:, None] // AISLE).mean() > 0.97
    items = ask(similarity, range(N_ITEMS), N_ITEMS).items
    assert not (items == np.arange(N_ITEMS)[:, None]).any()
    assert not np.isin(items[: STAPLE + 1], ISLAND).any()
    assert items[list(ISLAND), :2].tolist() == [[ISLAND[1], -1], [ISLAND[0], -1]]


def test_similarity_is_the_mean_of_two_cosines(model):
    graphs, cosines = model.engine.graphs, []
    for bands in graphs.bands, model.engine.baskets.bands:
        vectors = bands.basis[:STAPLE] * np.sqrt(column_weights(bands, graphs), dtype=np.float64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines.append(vectors @ vectors.T - np.eye(STAPLE))
    expected = np.mean(cosines, axis=0) * (graphs.counts / (graphs.counts + 5))[:STAPLE]
    assert_allclose(ask(model.engine.similarity, ORDINARY, 5).scores, -np.sort(-expected)[:, :5], rtol=1e-4)


def test_a_narrow_allow_list_is_ranked_beyond_what_the_search_meets(model, monkeypatch):
    monkeypatch.setattr(alternatives, "_ROOM", 4)
    monkeypatch.setattr(alternatives, "SURE", 3)
    met = ask(model.engine.similarity, [0], 20).items
    narrow = Eligibility.anything(N_ITEMS, 1)._replace(candidates=np.array([*range(AISLE), *ISLAND], np.int32))
    assert np.count_nonzero(met >= 0) <= 4
    assert set(ask(model.engine.similarity, [0], 32, narrow).items[0]) == {*range(1, AISLE), -1}


def test_bought_together_is_the_excess_of_shared_baskets(model, log):
    held = pd.crosstab(log["order_id"], log["item_id"]).to_numpy()
    company = held.T @ (held.sum(axis=1) - 1)
    expected = np.outer(company, company) / company.sum()
    scores = (held.T @ held - expected) / np.sqrt(expected + 8) * (1 - np.eye(N_ITEMS))
    lists = ask(model.engine.complements, ORDINARY, 3)
    assert_array_equal(lists.items[:, 0], ORDINARY ^ 1)
    assert_allclose(lists.scores, -np.sort(-scores)[:STAPLE, :3], rtol=1e-4)


def test_a_staple_is_held_back(log, monkeypatch):
    def share_of_lists():
        return (ask(baskets_of(log).complements, ORDINARY, 10).items == STAPLE).sum() / STAPLE

    assert share_of_lists() > 0.5
    monkeypatch.setattr(complements, "_FEWEST_TARGETS", 50)
    monkeypatch.setattr(complements, "_MOST_LISTS", 0.15)
    assert share_of_lists() < 0.2


def test_moments_and_sessions_stand_in_for_named_baskets(model, log):
    sessions = log.assign(user_id=log["order_id"], timestamp=log["timestamp"] + log.groupby("order_id").cumcount())
    viewed = log.assign(item_id=(log["item_id"] + 7) % N_ITEMS, event_type="view")
    expected = ask(model.engine.complements, range(N_ITEMS), 5)
    for frame in (
        log.drop(columns="order_id"),
        log.drop(columns="timestamp"),
        sessions.drop(columns="order_id"),
        pd.concat([log, log.assign(timestamp=log["timestamp"] + 1)]),
        pd.concat([log.assign(event_type="purchase"), viewed]),
    ):
        assert_allclose(ask(baskets_of(frame).complements, range(N_ITEMS), 5).scores, expected.scores, rtol=1e-6)


def test_orders_that_stand_for_users_are_baskets(model, log):
    orders = chebycf.fit(log[["order_id", "item_id"]], user_column="order_id")
    pd.testing.assert_frame_equal(orders.bought_together(), model.bought_together())


def test_a_log_without_baskets_says_what_is_missing(plain, log):
    seconds = np.arange(len(log)) * 1000
    seconds[1] = seconds[0]
    assert baskets_of(log[["user_id", "item_id"]].assign(timestamp=1_700_000_000 + seconds)) is None
    assert baskets_of(log.assign(order_id=np.arange(len(log)))) is None
    assert baskets_of(log[["user_id", "item_id"]], ordered=True) is None
    with pytest.raises(SettingError, match="basket_column"):
        plain.lister.together()
    with pytest.raises(SettingError, match="Fit a Ranker"):
        chebycf.fit(log, chebycf.Popular()).lister.together()


@pytest.mark.parametrize("method", [None, chebycf.ChebyCF(eta=6)])
def test_an_audience_keeps_to_the_aisle_and_leaves_out_the_owners(model, log, method):
    model = model if method is None else chebycf.fit(log, method)
    audience, has = model.engine.audience(model.events.histories), model.events.matrix.toarray().T > 0
    users = ask(audience, ORDINARY, 10, size=N_USERS + 1).items
    assert (users % N_AISLES == ORDINARY[:, None] // AISLE).mean() > 0.9
    everyone = ask(audience, ORDINARY, N_USERS + 1, size=N_USERS + 1).items
    assert all(sorted(row[row >= 0]) == list(np.flatnonzero(~has[item])) for item, row in enumerate(everyone))
    best = ask(audience, ORDINARY, 1, size=N_USERS + 1, exclude_seen=False).items
    assert has[ORDINARY, best[:, 0]].all()


def test_an_audience_puts_first_who_viewed_the_item_and_then_who_came_lately(model):
    items, times, kinds = np.int32([0, 1, 1, 0]), np.array([3.0, 1, 2, 3]), np.uint8([0, 0, 0, 1])
    users = History(np.arange(5), items, times, kinds=kinds)
    engine = replace(model.engine, setting=replace(model.engine.setting, targets=(0,)))
    assert ask(engine.audience(users), [0], 4, size=4).items.tolist() == [[3, 2, 1, -1]]


@pytest.mark.parametrize("method", [None, chebycf.ChebyCF(eta=7)])
def test_the_vectors_dot_products_find_a_user_s_aisle(model, log, method):
    model = model if method is None else chebycf.fit(log, method)
    users, items = model.engine.user_vectors(model.events.histories), model.engine.item_vectors()
    assert users.dtype == items.dtype == np.float32
    best = np.argsort(-users[:N_USERS] @ items[:STAPLE].T)[:, :10]
    assert (best // AISLE == np.arange(N_USERS)[:, None] % N_AISLES).mean() > 0.95
    some = model.engine.user_vectors(model.events.histories.take(np.array([5, -1])))
    assert_array_equal(some, [users[5], 0 * users[5]])


def test_a_filter_without_eigenvectors_has_no_vectors(log):
    with pytest.raises(SettingError, match="no eigenvectors"):
        chebycf.fit(log, chebycf.Popular()).engine.item_vectors()


def test_an_explanation_gives_reasons_in_the_log_s_words(model, plain):
    def reasons(model, items, item, kinds=None, names=()):
        history = History.of_rows(SparseRows.row(items))._replace(kinds=kinds and np.uint8(kinds))
        parts = model.lister.explain(history, Question(False), item, names)
        score = model.lister.scores(history, Question(False), SparseRows.row([item])).item()
        assert parts.contributions.sum() == pytest.approx(score, rel=1e-3)
        return dict(zip(zip(parts.items.tolist(), parts.sources, strict=True), parts.reasons, strict=True))

    given = reasons(model, [0, 0, 1, 0], 0)
    assert (given[0, "history"], given[0, "trending"]) == ("bought it 3 times", "trending")
    typed = reasons(model, [0, 0, 1, 0, 0, 0], 0, [2, 2, 2, 0, 1, 255], ("add_to_cart", "compare", "view"))
    assert typed[0, "history"] == 'viewed it 2 times, put it in the cart, "compare" on it, bought it'
    given = reasons(plain, [0], 1)
    assert given[1, "popular"] == "popular"
    assert given[0, "history"] in {"often chosen by the same people as this", "liked by people who like this"}


def test_the_reason_is_the_order_where_only_that_links_two_items():
    rng = np.random.default_rng(0)
    firsts = rng.integers(40, size=(400, 6)) * 2
    walks = pd.DataFrame({"user_id": np.arange(400).repeat(12), "item_id": np.dstack([firsts, firsts + 1]).ravel()})
    parts = chebycf.fit(walks, ordered=True).explain_for([10, 11, 20], 21)
    assert parts.iloc[0][["item_id", "reason"]].tolist() == [20, "often follows this"]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("entries", lambda entries: entries | np.uint32(1 << 30)),
        ("offsets", lambda offsets: offsets[::-1].copy()),
        ("reaches", np.negative),
        ("merits", lambda merits: merits[1:]),
        ("basis", lambda basis: basis[:, :-1].copy()),
        ("values", np.zeros_like),
    ],
)
def test_the_baskets_are_saved_and_checked(model, tmp_path, name, change):
    model.save(tmp_path / "saved")
    manifest, arrays = container.read(tmp_path / "saved")
    container.write(tmp_path / "same", manifest, arrays)
    for pair in zip(rankings(model).values(), rankings(chebycf.load(tmp_path / "same")).values(), strict=True):
        assert_array_equal(*(ask(ranking, ORDINARY, 5, size=size) for ranking, size in pair))
    key = f"ranker.baskets.{name}"
    container.write(tmp_path / "forged", manifest, {**arrays, key: change(arrays[key])})
    with pytest.raises(ModelFileError, match="damaged"):
        chebycf.load(tmp_path / "forged")
