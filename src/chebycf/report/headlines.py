"""The sentences that open the report."""

from chebycf.comparison.baselines import POPULAR, TRENDING
from chebycf.comparison.verdict import Verdict
from chebycf.data.events import Events
from chebycf.data.kinds import target_places
from chebycf.report.accuracy import Comparison

_IN_WORDS = {POPULAR: "a bestseller list", TRENDING: "a list of what is trending"}


def headlines(comparison: Comparison, events: Events) -> list[tuple[str, Verdict]]:
    """Return a sentence and its evidence for the bestsellers, for trends if they do better, and for other lists."""
    rivals = dict.fromkeys([POPULAR, comparison.baseline, *comparison.unlisted])
    are_bought = target_places(events.report.targets, None) if events.kinds else events.histories.baskets is not None
    are_later = events.split_by != "random" and (events.times is not None or events.rules.ordered)
    wanted = f"the {'next' if are_later else 'held-out'} {'purchases' if are_bought else 'choices'}"
    verdicts = {_IN_WORDS.get(name, f"“{name}”"): comparison.verdicts[name] for name in rivals}
    return [(verdict.sentence("this model", wanted, rival), verdict) for rival, verdict in verdicts.items()]
