import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from chebycf.kernels.arrays import frozen
from chebycf.scoring.history import History


@given(st.lists(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5)), max_size=30), max_size=5))
def test_pairs_hold_each_item_s_total_weight_and_latest_time(users):
    items, weights = np.array([event for events in users for event in events]).reshape(-1, 2).T
    offsets, times = np.cumsum([0, *map(len, users)]), np.arange(len(items))
    columns = map(frozen, (offsets, items, times, weights), (np.int64, np.int32, np.float64, np.float32), strict=True)
    pairs, latest = History(*columns).pairs(timed=True)
    expected, moments = {}, iter(times)
    for user, events in enumerate(users):
        for item, weight in events:
            expected[user, item] = expected.get((user, item), [0])[0] + weight, next(moments)
    keys = zip(np.arange(len(users)).repeat(pairs.lengths), pairs.columns, strict=True)
    assert list(zip(keys, zip(pairs.values, latest, strict=True), strict=True)) == sorted(expected.items())
