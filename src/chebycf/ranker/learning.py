"""Learning each question's networks from rehearsals."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chebycf.kernels.arrays import Doubles, Floats, Longs, as_floats
from chebycf.kernels.threads import Workers
from chebycf.progress import Reporter
from chebycf.ranker.content.likeness import Likeness
from chebycf.ranker.content.odds import Drill, Odds
from chebycf.ranker.evidence import Trial, evidence_of, is_checked
from chebycf.ranker.gathering import Gatherer
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.layout import Layout
from chebycf.ranker.lessons import Lessons
from chebycf.ranker.log import Log
from chebycf.ranker.network import learned
from chebycf.ranker.rehearsal import BUDGETS, Rehearsal
from chebycf.ranker.signals.family import Survey
from chebycf.ranker.signals.trends import fallback_traits
from chebycf.scoring.evidence import N
from chebycf.scoring.scorer import Question
from chebycf.tables.neighbours import Neighbours

_MEMBERS = 2  # The first question averages so many networks, which also gives two threads work where it is alone.
_LATER_QUESTION_SHARE = 1 / 3
_FEWEST_LISTS_TO_SPARE = 8000


class Knowledge(NamedTuple):
    """Each question's networks, and the trait that orders the fallback. They were learned on `n_events` at a `rank`."""

    networks: dict[Question, Floats]
    trend: str
    n_events: int
    rank: int
    evidence: dict[str, Any] | None
    odds: Odds


class _Notes:
    """What the rehearsals so far have given."""

    layout: Layout

    def __init__(self, alike: Neighbours | None, drill: Drill | None) -> None:
        self.alike, self.drill = alike, drill
        self.lessons: defaultdict[Question, list[Lessons]] = defaultdict(list)
        self.trials: list[Trial] = []
        self.foresight: defaultdict[str, float] = defaultdict(float)

    def take(self, log: Log, rehearsal: Rehearsal, rank: int, budget: float) -> None:
        setting = rehearsal.setting
        known = log.changed(rehearsal.known)
        graphs = Graphs.of(Survey(known, setting, rehearsal.now, rank, rehearsal.seed, self.alike))
        gatherer, main, hidden = Gatherer(setting, graphs), setting.questions[0], log.total(rehearsal.hidden_counts)
        self.layout = gatherer.layout
        for trait in fallback_traits(setting):
            self.foresight[trait] += _foresight(graphs, trait, hidden) / (1 + rehearsal.turn)
        for question in setting.questions:
            allowance = budget / log.n_shards * (1 if question == main else _LATER_QUESTION_SHARE)
            for exercises in log.total(partial(rehearsal.exercises, question.horizon or "period", allowance)):
                parts = Lessons.in_parts(log.backend.workers, gatherer, question, exercises)
                if question == main and exercises.is_whole and parts:
                    first = sum(len(earlier.users) for earlier in self.lessons[main])
                    self.trials.append(
                        Trial.of(gatherer, exercises, np.hstack([own.exercises for own in parts]), first)
                    )
                self.lessons[question] += parts
                if self.drill:
                    self.drill.take(gatherer, question, exercises, parts)


def rehearse(survey: Survey, likeness: Likeness | None, reporter: Reporter) -> Knowledge:
    log, setting, rank, seed = survey.log, survey.setting, survey.rank, survey.seed
    drill = None if likeness is None else Drill(likeness, log.backend, seed)
    notes, rehearsals, main = _Notes(survey.alike, drill), Rehearsal.all_for(log, setting, seed), setting.questions[0]
    with reporter.stage("Rehearsing", len(rehearsals)) as advance:
        for rehearsal in rehearsals:
            notes.take(log, rehearsal, rank, BUDGETS[setting.holdout] / len(rehearsals))
            advance(1)
    trend, prior = max(notes.foresight, key=notes.foresight.__getitem__), notes.layout.prior()
    lessons = {question: Lessons.joined(notes.lessons.pop(question), len(prior)) for question in setting.questions}
    lists = {question: np.arange(len(own.users)) for question, own in lessons.items()}
    unchecked = lists[main][~is_checked(lessons[main].users)]
    # The evidence comes from users whom the networks have not met. A small log cannot spare them, and learns again.
    if can_spare := len(unchecked) >= _FEWEST_LISTS_TO_SPARE:
        lists[main] = unchecked
    with reporter.stage("Learning"):
        jobs = [(lessons[question], own, _MEMBERS if question == main else 1) for question, own in lists.items()]
        found = _networks(log.backend.workers, jobs + [(lessons[main], unchecked, 1)] * (not can_spare), prior, seed)
        evidence = evidence_of(notes.trials, lessons[main], found[0 if can_spare else -1], notes.layout, setting, trend)
    odds = drill.odds() if drill else Odds.usual(setting.questions)
    return Knowledge(dict(zip(lists, found, strict=False)), trend, log.size[0], rank, evidence, odds)


def _networks(workers: Workers, jobs: list[tuple[Lessons, Longs, int]], prior: Floats, seed: int) -> list[Floats]:
    """For each job, learn so many networks from some lists of the lessons. Their logits add up to their mean."""
    tasks = [(job, member) for job, (_, _, n_members) in enumerate(jobs) for member in range(n_members)]
    found: dict[tuple[int, int], Floats] = {}

    def work(numbers: Iterator[int]) -> None:
        for job, member in map(tasks.__getitem__, numbers):
            lessons, lists, n_members = jobs[job]
            found[job, member] = learned(lessons, lists, prior, seed + member)
            found[job, member][-1] /= n_members

    workers.share(work, len(tasks))
    return [as_floats([found[task] for task in tasks if task[0] == job]) for job in range(len(jobs))]


def _foresight(graphs: Graphs, trait: str, hidden: Doubles) -> float:
    """Measure how much of the hidden events falls to a trait's top items."""
    best = graphs.order_by(trait)[:N]
    return float((hidden[best] / np.log2(np.arange(len(best)) + 2)).sum() / max(hidden.sum(), 1))
