"""Measure the questions about an item: similar items, bought together and audience.

python benchmarks/items.py --data FOLDER [--earlier] [LOG ...]

A model is fitted on the first nine tenths of a log by time, and the last tenth is the future. The targets are the
items with 20 users or more. `--earlier` leaves the last tenth out first, for choosing constants.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import chebycf
from chebycf.kernels.arrays import Eligibility
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Question

COLUMNS = ["user_id", "item_id", "timestamp", "basket_id"]
FEWEST_USERS, N, AUDIENCE = 20, 10, 200


def journey(data):
    """Return the log, and each item's category."""
    rows = pd.read_parquet(data / "complete-journey/transactions.parquet")
    products = pd.read_parquet(data / "complete-journey/products.parquet")
    log = rows[["household_id", "product_id", "transaction_timestamp", "basket_id"]]
    return log.set_axis(COLUMNS, axis=1), products.set_index("product_id")["product_category"]


def retail(data):
    texts = {"StockCode": str, "InvoiceNo": str}
    rows = pd.read_csv(data / "online-retail/online-retail.csv.gz", dtype=texts, parse_dates=["InvoiceDate"])
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"] > 0)]
    return rows[["CustomerID", "StockCode", "InvoiceDate", "InvoiceNo"]].set_axis(COLUMNS, axis=1), None


LOGS = {"complete-journey": journey, "online-retail": retail}


def marks(rows, columns, n_rows, n_columns):
    is_known = (rows >= 0) & (columns >= 0)
    places = rows[is_known], columns[is_known]
    return sp.csr_array((np.ones(is_known.sum()), places), shape=(n_rows, n_columns)).sign()


def listed(rank, targets, n_listable, n):
    """Return the lists, and the microseconds of CPU that each took."""
    request = History.one_each(targets), Question(), Eligibility.anything(n_listable, len(targets))
    rank(History.one_each(targets[:1]), Question(), Eligibility.anything(n_listable, 1), n, lambda _: None)
    start = time.process_time()
    lists = rank(*request, n, lambda _: None).items
    return lists, (time.process_time() - start) / len(targets) * 1e6


def item_lists(model, targets, future, categories):
    n_items, baskets = len(model.items), pd.factorize(future["basket_id"])[0]
    later = marks(model.items.indices(future["item_id"]), baskets, n_items, baskets.max() + 1)
    for name, rank in ("similar items", model.lister.similar), ("bought together", model.lister.together()):
        lists, cost = listed(rank, targets, n_items, N)
        left, right = targets[(lists >= 0).nonzero()[0]], lists[lists >= 0]
        line = f"  {name}: {(later[left] * later[right]).sum() / len(left):.3f} later baskets a pair"
        if categories is not None:
            codes = pd.factorize(categories.rename(index=str).reindex(model.item_ids.astype(str)))[0]
            line += f", {np.mean((codes[left] == codes[right]) & (codes[left] >= 0)):.1%} in the target's category"
        most = np.bincount(right).max() / len(targets)
        print(f"{line}, no item in more than {most:.1%} of lists, {np.mean(lists >= 0):.1%} full, {cost:.0f} µs a list")


def audiences(model, targets, future):
    """Count the share of an item's next new buyers that a list finds, and average that over the items with any."""
    events, had = model.events, model.events.matrix.T.tocsr().sign()
    buyers = marks(events.items.indices(future["item_id"]), events.users.indices(future["user_id"]), *had.shape)
    buyers -= buyers * had
    targets = targets[buyers.sum(axis=1)[targets] > 0]
    ours, cost = listed(model.lister.audience(events.histories), targets, len(events.users), AUDIENCE)
    biggest = np.argsort(np.where(had[targets].toarray(), 1, -had.sum(axis=0)), axis=1, kind="stable")[:, :AUDIENCE]
    wanted = buyers[targets].toarray()
    found, baseline = (np.mean(np.take_along_axis(wanted, own, 1).sum(1) / wanted.sum(1)) for own in (ours, biggest))
    print(
        f"  audience of {AUDIENCE}: {found:.3f} of the next buyers, the biggest shoppers {baseline:.3f} "
        f"({found / baseline:.2f}x), {cost:.0f} µs a list"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("logs", nargs="*", choices=LOGS)
    options = parser.parse_args()
    for name in options.logs or LOGS:
        log, categories = LOGS[name](options.data)
        cut = log["timestamp"].quantile(0.8 if options.earlier else 0.9)
        if options.earlier:
            log = log[log["timestamp"] < log["timestamp"].quantile(0.9)]
        model, future = chebycf.fit(log[log["timestamp"] < cut], progress=False), log[log["timestamp"] >= cut]
        targets = np.flatnonzero(model.item_counts >= FEWEST_USERS)
        print(f"{name}: {len(targets):,} targets")
        item_lists(model, targets, future, categories)
        audiences(model, targets, future)


if __name__ == "__main__":
    main()
