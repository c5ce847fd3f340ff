"""Learning each question's networks from rehearsals."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chebycf.kernels.arrays import Floats, as_floats
from chebycf.kernels.threads import Workers
from chebycf.progress import Reporter
from chebycf.ranker.evidence import Trial, evidence_of, is_checked
from chebycf.ranker.gathering import Gatherer
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.log import Log
from chebycf.ranker.network import Lessons, learned
from chebycf.ranker.rehearsal import Exercises, Rehearsal
from chebycf.ranker.setting import Setting
from chebycf.ranker.signals.family import Survey
from chebycf.ranker.signals.trends import TRENDS
from chebycf.scoring.scorer import Question

_LISTS = 16_000
_COUNTED_ITEMS = 800_000
_EVENTS_REHEARSED = 1_500_000
_MOST_REHEARSALS = 4
_USERS_AT_ONCE = 32
_FEWEST_LISTS_TO_SPARE = 4000


class Knowledge(NamedTuple):
    """What rehearsals teach: each question's networks, the trait that orders the fallback, and the evidence."""

    networks: dict[Question, Floats]
    trend: str
    n_events: int
    rank: int
    evidence: dict[str, Any] | None


def rehearse(log: Log, setting: Setting, rank: int, seed: int, reporter: Reporter) -> Knowledge:
    workers, questions = log.backend.workers, setting.questions
    n_events, n_users = log.size
    n_turns = _count_rehearsals(setting, n_events, n_users)
    share = min(
        1 / n_turns if setting.holdout == "last" else 1,
        _LISTS / n_users / n_turns / (2 if setting.holdout == "last" else 1),
    )
    quotas = -(-_LISTS // n_turns // log.n_shards), _COUNTED_ITEMS / n_turns / log.n_shards
    lessons, checked, trials = defaultdict(list), defaultdict(list), []
    foresight: dict[str, float] = defaultdict(float)
    with reporter.stage("Rehearsing", n_turns) as advance:
        for rehearsal in (Rehearsal(setting, turn, share, seed) for turn in range(n_turns)):
            graphs = Graphs.of(Survey(log.changed(rehearsal.known), setting, rehearsal.now, rank, seed))
            hidden = log.total(rehearsal.hidden_counts)
            for trait in ("users", *(TRENDS if setting.holdout == "time" else ())):
                foresight[trait] += _foresight(graphs, trait, hidden) / (1 + rehearsal.turn)
            gatherer = Gatherer(setting, graphs)
            for horizon in dict.fromkeys(question.horizon for question in questions):
                for exercises in log.total(partial(rehearsal.exercises, horizon, *quotas)):
                    for question in (question for question in questions if question.horizon == horizon):
                        parts = _lessons(workers, gatherer, question, exercises)
                        lessons[question] += [part for part, _ in parts]
                        places = np.concatenate([np.empty(0, np.int64), *(places for _, places in parts)])
                        checked[question].append(is_checked(exercises.users[places]) & (question == questions[0]))
                        if question == questions[0] and exercises.is_whole:
                            first = sum(map(len, checked[question][:-1]))
                            trials.append(Trial.of(gatherer, exercises, places, first))
            advance(1)
    trend, layout = max(foresight, key=foresight.__getitem__), gatherer.layout
    del graphs, gatherer
    n_members, prior = max(2 // len(questions), 1), layout.prior()
    joined = {question: Lessons.joined(lessons.pop(question), len(prior)) for question in questions}
    lists = {question: np.flatnonzero(~np.concatenate(checked[question])) for question in questions}

    def networks_for(some: list[Question]) -> dict[Question, Floats]:
        members = np.empty((len(some), n_members, len(prior) + 2, 32), np.float32)

        def work(tasks: Iterator[int]) -> None:
            for number, member in (divmod(task, n_members) for task in tasks):
                members[number, member] = learned(joined[some[number]], lists[some[number]], prior, seed + member)

        workers.share(work, len(some) * n_members)
        members[:, :, -1] /= n_members
        return dict(zip(some, map(as_floats, members), strict=True))

    with reporter.stage("Learning"):
        networks, main = networks_for(questions), questions[0]
        evidence = evidence_of(trials, joined[main], networks[main], layout, setting, trend)
        if len(lists[main]) < min(len(joined[main].goals), _FEWEST_LISTS_TO_SPARE):
            lists[main] = np.arange(len(joined[main].goals))
            networks |= networks_for([main])
    return Knowledge(networks, trend, n_events, rank, evidence)


def _count_rehearsals(setting: Setting, n_events: int, n_users: int) -> int:
    """A large log gives enough lists at once, and a small one can afford to be cut again."""
    affordable = -(-_EVENTS_REHEARSED // n_events)
    wanted = -(-_LISTS // n_users) if setting.holdout == "random" else _MOST_REHEARSALS
    return max(min(affordable, wanted, _MOST_REHEARSALS), 1)


def _foresight(graphs: Graphs, trait: str, hidden: np.ndarray) -> float:
    """Measure how many of the hidden events a trait's top items have."""
    best = graphs.order_by(trait)[:20]
    return float((hidden[best] / np.log2(np.arange(len(best)) + 2)).sum() / max(hidden.sum(), 1))


def _lessons(
    workers: Workers, gatherer: Gatherer, question: Question, exercises: Exercises
) -> list[tuple[Lessons, np.ndarray]]:
    """Return the lessons in parts, each with the places of its exercises. Only one with a hit teaches anything."""
    parts = {}

    def gather(run: slice) -> None:
        folded = gatherer.fold(exercises.histories.part(run), question)
        pool = gatherer.candidates(folded.pairs, question)
        is_hit = exercises.answers.part(run).contains(np.arange(len(pool))[:, None], pool)
        useful = np.flatnonzero(is_hit.any(axis=1))
        inputs, _ = gatherer.pool_inputs(folded.take(useful), pool[useful])
        parts[run.start] = Lessons.of(inputs, is_hit[useful], pool[useful] >= 0), run.start + useful

    workers.for_each_run(len(exercises.users), _USERS_AT_ONCE, gather)
    return [parts[first] for first in sorted(parts)]
