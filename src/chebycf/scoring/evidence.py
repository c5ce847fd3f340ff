"""A fit's held-out evidence, as `Model.validation` holds it, in plain words."""

from typing import Any

N = 20

_SIGNALS_SHOWN = 4
_SMALLEST_LOSS = 0.005  # As a share of the score.


def evidence_lines(evidence: dict[str, Any] | None) -> list[str]:
    if evidence is None:
        return ["Too few users have both earlier and held-out events, so the lists could not be measured."]
    scores, baseline = evidence["scores"], evidence["baseline"]
    lines = [f"Validated on {evidence['users']:,} users, holding out {evidence['held_out']}:"]
    for name, own in scores.items():
        figures = f"NDCG@{N} {own[f'ndcg@{N}']:.4f} ± {own['standard_error']:.4f}  recall@{N} {own[f'recall@{N}']:.4f}"
        lines.append(f"  {name:<18} {figures}{'  (this model)' * (name == evidence['chosen'])}")
    if not evidence["beats_baseline"]:
        lines.append(f"Personal lists do not beat the {baseline} list by more than the noise on this log.")
    score = scores[evidence["chosen"]][f"ndcg@{N}"]
    losses = [
        (title, loss / score)
        for title, loss in evidence.get("signals", {}).items()
        if score and loss > _SMALLEST_LOSS * score
    ]
    if losses:
        spelt = ", ".join(f"{title} ({loss:.0%})" for title, loss in losses[:_SIGNALS_SHOWN])
        lines.append(f"The signals that matter most, with the share of NDCG that is lost without each: {spelt}.")
    return lines
