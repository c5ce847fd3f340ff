"""The `demo` command."""

import chebycf
from chebycf.cli.evaluating import with_error
from chebycf.cli.output import say, show

_HISTORY_SHOWN = 8


def demo() -> None:
    """Fit a generated shop log, and show a customer's list and the accuracy. It needs no file or network."""
    from itertools import zip_longest

    import numpy as np

    from chebycf.data.generated import shop_log

    log = shop_log()
    train, test = chebycf.split(log, by="random")
    print(
        f"This shop log is generated, not real: {len(log):,} purchases by {len(train.users):,} customers "
        f"of {len(train.items):,} products.\nA fifth of each customer's products are held out from the fit.",
        flush=True,
    )
    say("Fitting. The first run also compiles the kernels, which takes a few seconds more.", quiet=False)
    model = chebycf.fit(train, progress=False)

    customer = model.user_ids[np.abs(np.diff(train.matrix.indptr) - _HISTORY_SHOWN).argmin()]
    bought, held_out = (part.items.ids[part.matrix[part.users.indices([customer])].indices] for part in (train, test))
    lists = model.recommend(progress=False, n=_HISTORY_SHOWN)
    recommended = [
        f"{item}  (held out, and found)" if item in held_out else item
        for item in lists["item_id"][lists["user_id"] == customer]
    ]
    print()
    show([f"{customer} bought", "chebycf recommends"], zip_longest(bought, recommended))

    print("\nOn all the held-out purchases (± one standard error):\n")
    metrics = ["recall@10", "ndcg@10", "coverage@10"]
    models = {"chebycf": model, "most popular": chebycf.fit(train, chebycf.Popular(), progress=False)}
    results = {name: chebycf.evaluate(fitted, test, n=10, progress=False) for name, fitted in models.items()}
    show(["", *metrics], [[name, *(with_error(result, m) for m in metrics)] for name, result in results.items()])
    print(
        "\nNow with your own log:\n  chebycf fit orders.csv -o shop.chebycf\n  chebycf recommend shop.chebycf --user ID"
    )
