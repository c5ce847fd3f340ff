"""Comparing the lists that Spark gives with those of one machine."""

import pandas as pd

import chebycf.spark


def as_log(matrix):
    users, items = matrix.nonzero()
    return pd.DataFrame({"user_id": users, "item_id": items}, dtype="int64")


def listed(model, frame, n=20, **request):
    """Return Spark's lists in the order of `Model.recommend`."""
    lists = chebycf.spark.recommend(model, frame, n=n, **request).toArrow().to_pandas()
    return lists.sort_values(["user_id", "rank"], ignore_index=True)


def agreement(lists, model):
    """Return the share of a model's top-20 entries that are among the lists."""
    expected = model.recommend(n=20)
    return len(expected.merge(lists, on=["user_id", "item_id"])) / len(expected)
