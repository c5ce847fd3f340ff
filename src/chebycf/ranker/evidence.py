"""How well the networks do for users whom they did not learn from, and which signals matter to that."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Floats, Longs
from chebycf.kernels.cpu.ranker.network import forward
from chebycf.ranker.gathering import Gatherer
from chebycf.ranker.layout import Layout
from chebycf.ranker.lessons import Lessons
from chebycf.ranker.rehearsal import Exercises
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.trends import fallback_traits
from chebycf.scoring.evidence import N
from chebycf.scoring.metrics import accuracy

_ONE_IN = 8
_FEWEST_USERS = 20
_ERRORS_TO_CLAIM = 2
_BASELINE_DEPTH = 256
_HELD_OUT = {
    "random": "a random 15% of their events",
    "last": "their latest events",
    "time": "the log's latest events",
}


def is_checked(users: Longs) -> NDArray[np.bool_]:
    """Mark the users who are kept back for the evidence, by a hash, as ids often follow a pattern."""
    hashes = users.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
    return np.asarray(hashes % _ONE_IN == 0)


class Trial(NamedTuple):
    """Checked exercises with `sizes` answers each. `lessons` is the place of each among the lessons, or -1.

    `baselines` has the hits of the list that each trait gives to everyone.
    """

    users: Longs
    sizes: Longs
    lessons: Longs
    baselines: dict[str, NDArray[np.bool_]]

    @classmethod
    def of(cls, gatherer: Gatherer, exercises: Exercises, useful: Longs, first_lesson: int) -> Self:
        """The `useful` exercises became the lessons from `first_lesson` on."""
        lessons = np.full(len(exercises.users), -1)
        lessons[useful] = first_lesson + np.arange(len(useful))
        checked = np.flatnonzero(is_checked(exercises.users))
        histories, answers = exercises.histories.take(checked), exercises.answers.take(checked)
        seen = histories.rows.where(gatherer.setting.is_done(histories))
        keys = np.unique(np.arange(len(checked)).repeat(answers.lengths) << 32 | answers.columns)
        owners, items = keys >> 32, keys & 0xFFFFFFFF
        is_new = ~seen.contains(owners, items) & (gatherer.graphs.counts[items] > 0)
        sizes, rows = np.bincount(owners[is_new], minlength=len(checked)), np.arange(len(checked))[:, None]

        def hits(trait: str) -> NDArray[np.bool_]:
            best = gatherer.graphs.order_by(trait)[None, :_BASELINE_DEPTH]
            is_seen = seen.contains(rows, best)
            is_hit = answers.contains(rows, best) & ~is_seen & (gatherer.graphs.counts[best] > 0)
            found = np.take_along_axis(is_hit, is_seen.argsort(axis=1, kind="stable")[:, :N], axis=1)
            return np.pad(found, ((0, 0), (0, N - found.shape[1])))[sizes > 0]

        traits = fallback_traits(gatherer.setting)
        kept = checked[sizes > 0]
        return cls(exercises.users[kept], sizes[sizes > 0], lessons[kept], {trait: hits(trait) for trait in traits})


def evidence_of(
    trials: Sequence[Trial],
    lessons: Lessons,
    networks: Floats,
    layout: Layout,
    setting: Setting,
    trend: str,
) -> dict[str, Any] | None:
    """Return the evidence as `Model.validation` gives it, or None where there are too few users to tell."""
    nobody = [np.empty(0, np.int64)]
    users, sizes, places = (np.concatenate(nobody + [trial[field] for trial in trials]) for field in range(3))
    _, owners, turns_each = np.unique(users, return_inverse=True, return_counts=True)
    if len(turns_each) < _FEWEST_USERS:
        return None
    inputs, goals = lessons.restored(places[places >= 0]), lessons.goals[places[places >= 0]]

    def by_user(hits: NDArray[np.bool_]) -> dict[str, Doubles]:
        metrics = accuracy(hits, sizes, N)
        return {name: np.bincount(owners, metrics[name]) / turns_each for name in ("ndcg", "recall")}

    def ranked() -> dict[str, Doubles]:
        hits, logits = np.zeros((len(sizes), N), np.bool_), np.where(goals >= 0, forward(inputs, networks), -np.inf)
        hits[places >= 0] = np.take_along_axis(goals, np.argsort(-logits, axis=1)[:, :N], axis=1) > 0
        return by_user(hits)

    def ndcg_without(numbers: list[int]) -> float:
        kept = inputs[:, numbers]
        inputs[:, numbers] = kept.mean(axis=2, keepdims=True)
        ndcg, inputs[:, numbers] = ranked()["ndcg"].mean(), kept
        return float(ndcg)

    baselines = {"most popular": "users"} | ({} if trend == "users" else {"trending": trend})
    scores = {
        name: by_user(np.concatenate([trial.baselines[trait] for trial in trials])) for name, trait in baselines.items()
    }
    baseline = max(scores, key=lambda name: scores[name]["ndcg"].mean())
    ours = scores["ranker"] = ranked()
    gains = ours["ndcg"] - scores[baseline]["ndcg"]
    losses = {title: float(ours["ndcg"].mean()) - ndcg_without(numbers) for title, numbers in layout.groups().items()}
    return {
        "held_out": _HELD_OUT[setting.holdout],
        "users": len(turns_each),
        "scores": {name: _figures(metrics) for name, metrics in scores.items()},
        "chosen": "ranker",
        "baseline": baseline,
        "beats_baseline": bool(gains.mean() > _ERRORS_TO_CLAIM * _standard_error(gains)),
        "signals": dict(sorted(losses.items(), key=lambda entry: -entry[1])),
    }


def _figures(metrics: dict[str, Doubles]) -> dict[str, float]:
    return {
        f"ndcg@{N}": float(metrics["ndcg"].mean()),
        "standard_error": _standard_error(metrics["ndcg"]),
        f"recall@{N}": float(metrics["recall"].mean()),
    }


def _standard_error(values: Doubles) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
