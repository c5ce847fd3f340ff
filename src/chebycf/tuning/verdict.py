"""Weighing the contenders against each other and the baselines, and telling the user."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chebycf.kernels.arrays import Doubles
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.filters import FilterMethod

N = 20

_ERRORS_TO_PREFER = 1
_ERRORS_TO_CLAIM = 2


class Contender(NamedTuple):
    """A method, and each validation user's metrics at the cut-off N."""

    name: str
    method: FilterMethod
    metrics: dict[str, Doubles]

    @property
    def score(self) -> float:
        return float(self.metrics["ndcg"].mean())

    def beats(self, other: Contender, standard_errors: float) -> bool:
        """Say whether the gain, user by user, exceeds so many of its standard errors."""
        gains = self.metrics["ndcg"] - other.metrics["ndcg"]
        return bool(gains.mean() > standard_errors * _standard_error(gains))


def judge(
    baselines: Sequence[Contender], personal: Sequence[Contender], held_out: str
) -> tuple[FilterMethod, dict[str, Any]]:
    """Take the simplest of the personal contenders that the best does not beat, unless a baseline scores as well.

    They run from the simplest, which is an `ExtendedChebyCF`. Return its method and the evidence.
    """
    best, baseline = (max(group, key=lambda contender: contender.score) for group in (personal, baselines))
    chosen = next(contender for contender in personal if not best.beats(contender, _ERRORS_TO_PREFER))
    if chosen.score <= baseline.score:
        chosen = best if best.score > baseline.score else baseline
    method = chosen.method
    if chosen is baseline:
        # The filter stays, for similar items.
        simplest = personal[0].method
        assert isinstance(simplest, ExtendedChebyCF)
        half_life = getattr(baseline.method, "trend_half_life", None)
        method = replace(simplest, personalised=False, trend_half_life=half_life, trend=0, trending=0)
    scores = {
        contender.name: {
            f"ndcg@{N}": contender.score,
            "standard_error": _standard_error(contender.metrics["ndcg"]),
            f"recall@{N}": float(contender.metrics["recall"].mean()),
        }
        for contender in (*baselines, *personal)
    }
    return method, {
        "held_out": held_out,
        "users": len(chosen.metrics["ndcg"]),
        "scores": scores,
        "chosen": chosen.name,
        "baseline": baseline.name,
        "beats_baseline": chosen.beats(baseline, _ERRORS_TO_CLAIM),
    }


def evidence_lines(evidence: dict[str, Any]) -> list[str]:
    """Put the evidence of `judge` into words."""
    chosen, baseline = evidence["chosen"], evidence["baseline"]
    lines = [f"Validated on {evidence['users']:,} users, holding out {evidence['held_out']}:"]
    for name, scores in evidence["scores"].items():
        figures = f"NDCG@{N} {scores[f'ndcg@{N}']:.4f} ± {scores['standard_error']:.4f}"
        lines.append(f"  {name:<18} {figures}  recall@{N} {scores[f'recall@{N}']:.4f}{'  (chosen)' * (name == chosen)}")
    if chosen == baseline:
        lines.append(f"Personalisation does not beat the {baseline} list on this log, so everyone gets that list.")
    elif not evidence["beats_baseline"]:
        lines.append(f"Personalisation does not beat the {baseline} list by more than the noise on this log.")
    return lines


def _standard_error(values: Doubles) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))
