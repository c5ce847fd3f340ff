"""Time one request of each kind against a plain one, in CPU time, on a generated log or on a model of your own."""

import argparse
from time import thread_time

import numpy as np
import pandas as pd

import chebycf

ROUNDS, REQUESTS = 7, 100


def generated(n_users=5000, n_items=5000, n_orders=40_000):
    rng = np.random.default_rng(0)
    orders = np.arange(n_orders).repeat(4)
    users = rng.integers(n_users, size=n_orders)[orders]
    items = (rng.random(len(orders)) ** 3 * (n_items // 20)).astype(int) * 20 + users % 20
    return pd.DataFrame({"user_id": users, "item_id": items, "timestamp": 1_700_000_000 + 600 * orders})


def requests(model, user, items):
    """Return each kind of request. Its arguments are made beforehand, as they are the caller's cost."""
    columns = {"user_id": [user] * 3, "item_id": items[:3]}
    frame, rows = pd.DataFrame(columns), list(zip(*columns.values(), strict=True))
    dated = frame.assign(timestamp=pd.date_range("2100-01-01", periods=3, freq="s"))
    calls = {
        "recommend": lambda: model.recommend([user]),
        "recommend_for": lambda: model.recommend_for(items[:3]),
        "recent: mapping": lambda: model.recommend([user], recent={user: items[:3]}),
        "recent: rows": lambda: model.recommend([user], recent=rows),
        "recent: columns": lambda: model.recommend([user], recent=columns),
        "recent: frame": lambda: model.recommend([user], recent=frame),
        "recent: frame with times": lambda: model.recommend([user], recent=dated),
        f"rerank of {len(items)}": lambda: model.rerank(items, user),
        "similar_items": lambda: model.similar_items(items[:1]),
        "audience of 200": lambda: model.audience(items[:1], n=200),
    }
    if model.info().get("repeats"):
        calls["recommend_again"] = lambda: model.recommend_again([user])
    if model.info().get("baskets"):
        calls["bought_together"] = lambda: model.bought_together(items[:1])
    return calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model file")
    path = parser.parse_args().model
    model = chebycf.load(path, threads=1) if path else chebycf.fit(generated(), threads=1, progress=False)
    rng, times = np.random.default_rng(0), {}
    for _ in range(ROUNDS + 1):  # The first only warms up.
        users = rng.choice(model.user_ids, REQUESTS).tolist()
        asked = [requests(model, user, rng.choice(model.item_ids, 50).tolist()) for user in users]
        for name in asked[0]:
            start = thread_time()
            for calls in asked:
                calls[name]()
            times.setdefault(name, []).append((thread_time() - start) / REQUESTS)
    for name, own in times.items():
        ratio = np.median(np.divide(own, times["recommend"])[1:])
        print(f"{name:<26}{1e3 * np.median(own[1:]):6.3f} ms {ratio:5.2f}x")


if __name__ == "__main__":
    main()
