"""What filters, caps, stock and search cost on a made-up catalogue, in CPU time."""

import argparse
from collections.abc import Callable
from functools import partial
from time import process_time

import numpy as np
import pyarrow as pa

import chebycf
from chebycf.server.search import ItemSearch

USERS = 200
LIMITS = {
    "plain": {},
    "where, half": {"where": {"price": {"max": 50}}},
    "where, a tenth": {"where": {"price": {"max": 10}}},
    "where, a hundredth": {"where": {"department": "d7"}},
    "limit_per": {"limit_per": {"department": 1}},
}


def show(name: str, job: Callable[[], object], repeats: int = 1) -> None:
    started = process_time()
    job()
    print(f"{name:32} {(process_time() - started) * 1000 / repeats:10.3f} ms", flush=True)


def lists(model: chebycf.Model, limits: dict) -> None:
    for user in model.user_ids[:USERS]:
        model.single.for_user(user, **limits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=500_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    options, random = parser.parse_args(), np.random.default_rng(0)
    ids, users = np.arange(options.items), random.integers(options.events // 20, size=options.events)
    items = (users % 50 + 50 * (random.random(len(users)) ** 6 * (len(ids) // 50)).astype(int)) % len(ids)
    model = chebycf.fit(pa.table({"user": users, "item": items}), chebycf.Ranker(rank=32), threads=1)
    catalogue = {
        "item_id": ids,
        "title": [f"Crème no. {item % 977} T-shirt of size {item % 13}" for item in ids],
        "department": [f"d{value}" for value in random.integers(100, size=len(ids))],
        "price": random.random(len(ids)) * 100,
    }
    models = [model]
    for name, columns in ("catalogue", catalogue), ("stock", {"item_id": ids, "available": ids % 10 > 0}):
        show(f"new {name}", lambda own=columns: models.append(models[-1].with_catalogue(pa.table(own))))
    cases = [(name, models[1], limits) for name, limits in LIMITS.items()] + [("a tenth sold out", models[2], {})]
    for name, own, limits in cases:
        lists(own, limits)
        show(f"one list: {name}", partial(lists, own, limits), USERS)
    searches = []
    show("preparing search", lambda: searches.append(ItemSearch(models[1])))
    for query in "c", "creme tshirt", "976 size 12", "missing":
        show(f"search: {query}", partial(searches[0].find, query, 10))


if __name__ == "__main__":
    main()
