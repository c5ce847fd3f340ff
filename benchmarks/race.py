"""Race `fit` with no settings against implicit's ALS with 256 factors, side by side in one run.

python benchmarks/race.py [--data FOLDER] [LOG ...] [--parts history recent update paper table] [--rounds 1]

Every run times the fit and everyone's top 20. Our clock starts at a frame of ids, and ALS's at its ready matrix.
"""

import argparse
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from als import Numbered, recalculating, run_als
from tasks import LOGS as PUBLIC_LOGS
from tasks import by_time
from threadpoolctl import threadpool_limits
from timing import N, compare, milliseconds_in_turns, show, show_accuracy, timed
from workloads import GOWALLA, shop_log, warm_up

GENERATED = {
    "shop": lambda _: by_time(shop_log(30_000, 41_000, 1_200_000, has_times=True)),  # About Gowalla's pairs.
    "tiny": lambda _: by_time(shop_log(600, 500, 12_000, has_times=True)),
}
LOGS = {name: PUBLIC_LOGS[name] for name in ("gowalla", "yelp2018", "journey")} | GENERATED
PARTS = "history", "recent", "update", "paper", "table"
REQUEST_ROUNDS = 4
REQUESTS = 60
RECENT_EVENTS = 3
UPDATE_SHARE = 0.01


def fit_and_list(log, method=None):
    """Return the seconds to fit, the seconds to list for everyone, the lists and the model."""
    fit_seconds, model = timed(log.fit, method)
    return fit_seconds, *timed(model.recommend, n=N, progress=False), model


class Race:
    """Both sides' models of one log. The parts share them."""

    def __init__(self, name, log, rounds):
        self.log, self.numbered = log, Numbered(log.train)
        print(f"\n{name}: {self.numbered}, {len(log.train):,} events", flush=True)
        seconds = []
        for _ in range(rounds):  # The two take turns, so that a machine whose speed drifts treats them alike.
            *ours, lists, self.model = fit_and_list(log)
            print(f"  chebycf: fit {ours[0]:.2f} s, lists {ours[1]:.2f} s", flush=True)
            *theirs, als_lists, self.als = run_als(self.numbered.matrix)
            print(f"  ALS: fit {theirs[0]:.2f} s, lists {theirs[1]:.2f} s", flush=True)
            seconds.append((ours[0], sum(ours), sum(theirs)))
        self.fit_seconds, whole, self.als_seconds = np.median(seconds, axis=0)
        compare("Fit and all lists; ALS", whole, self.als_seconds, "s")
        show_accuracy("chebycf", log.task, lists)
        show_accuracy("ALS", log.task, self.numbered.frame(np.arange(len(als_lists)), als_lists))

    @cached_property
    def rounds_of_users(self):
        """Each round has users of its own, as rows of the matrix."""
        shape = 1 + REQUEST_ROUNDS, REQUESTS
        return np.random.default_rng(0).choice(len(self.numbered.users), shape, replace=False)

    @cached_property
    def with_the_papers_filter(self):
        return fit_and_list(self.log, GOWALLA)

    def history(self):
        self._one_history("One new history; ALS", self.model)

    def recent(self):
        users = self.numbered.users.to_numpy()[self.rounds_of_users]
        # Others' later events stand in for what each user has just done.
        clicks = self.log.later[["item_id"]].sample(users.size * RECENT_EVENTS, replace=True, random_state=0)
        clicks = clicks.assign(user_id=users.repeat(RECENT_EVENTS)).reset_index(drop=True)
        own = dict(iter(clicks.groupby("user_id")))
        ask = partial(self.model.recommend, n=N, progress=False)
        calls = (lambda user: ask([user], recent=own[user])), (lambda user: ask([user]))
        compare("One user with recent=; without", *milliseconds_in_turns(calls, users.tolist()), "ms")
        batches = [[users.ravel()]] * (1 + REQUEST_ROUNDS)
        times = milliseconds_in_turns((partial(ask, recent=clicks), ask), batches)
        compare(f"{users.size} users with recent=; without", *times, "ms")

    def update(self):
        rows = self.log.later[: int(UPDATE_SHARE * len(self.log.train))]
        seconds, _ = timed(self.model.update, rows, progress=False)
        compare(f"Update with {len(rows):,} events; the fit", seconds, self.fit_seconds, "s")

    def paper(self):
        *seconds, lists, _ = self.with_the_papers_filter
        compare("The paper's filter, fit and lists; ALS", sum(seconds), self.als_seconds, "s")
        show_accuracy("The paper's", self.log.task, lists)

    def table(self):
        seconds, compiled = timed(self.with_the_papers_filter[-1].compile, progress=False)
        show("Compiling the paper's filter", seconds, "s")
        self._one_history("One new history from that table; ALS", compiled)

    def _one_history(self, label, model):
        users, rows, als = self.rounds_of_users.ravel(), self.log.train, recalculating(self.als)
        events = rows[rows["user_id"].isin(self.numbered.users[users])].groupby("user_id")["item_id"].agg(list)
        histories = {user: events[self.numbered.users[user]] for user in users}
        matrix_rows = {user: self.numbered.matrix[user] for user in users}
        calls = (lambda user: model.recommend_for(histories[user], n=N)), (lambda user: als(matrix_rows[user]))
        with threadpool_limits(1, "blas"):
            compare(label, *milliseconds_in_turns(calls, self.rounds_of_users), "ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = f"of {', '.join(LOGS)}; the default is all but tiny, or shop without --data"
    parser.add_argument("logs", nargs="*", choices=LOGS, metavar="LOG", help=names)
    parser.add_argument("--data", type=Path, help="the folder that holds a folder for each public log")
    parser.add_argument(
        "--parts", nargs="*", choices=PARTS, help="left out, all on gowalla and the first three elsewhere"
    )
    parser.add_argument("--rounds", type=int, default=1, help="how many times to fit and list; the median counts")
    arguments = parser.parse_args()
    logs = arguments.logs or ([name for name in LOGS if name != "tiny"] if arguments.data else ["shop"])
    if arguments.data is None and set(logs) - set(GENERATED):
        parser.error("a public log needs --data")
    warm_up(None, GOWALLA)
    for name in logs:
        race = Race(name, LOGS[name](arguments.data), arguments.rounds)
        usual = PARTS if name == "gowalla" else PARTS[:3]
        for part in usual if arguments.parts is None else arguments.parts:
            getattr(race, part)()


if __name__ == "__main__":
    main()
