"""Small logs and matrices with the shapes that trouble a spectral filter."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from hypothesis import strategies as st


def log(**histories):
    """`log(u0="ab")` is the user u0 with the items a and b."""
    return pd.DataFrame(
        [(user, item) for user, items in histories.items() for item in items], columns=["user_id", "item_id"]
    )


def chain():
    return log(u0="ab", u1="bc", u2="cd")


def lists(frame, key="user_id"):
    return {subject: list(rows["item_id"]) for subject, rows in frame.groupby(key, sort=False)}


def clustered(n_users, n_items, per_user=8, n_topics=6, seed=0):
    """Users who mostly keep to a topic, and items whose popularity has a long tail."""
    rng = np.random.default_rng(seed)
    users = np.repeat(np.arange(n_users), 1 + rng.geometric(1 / per_user, n_users))
    topics = np.where(rng.random(len(users)) < 0.85, users % n_topics, rng.integers(n_topics, size=len(users)))
    items = (rng.random(len(users)) ** 2 * (n_items // n_topics)).astype(int) * n_topics + topics
    return sp.csr_array((np.ones(len(users)), (users, items)), shape=(n_users, n_items)).sign()


def with_pendants(matrix, count):
    """Add users who each hold item 0 and an item of their own. That repeats the eigenvalue 1/2."""
    hub = sp.csr_array((np.ones(count), (np.arange(count), np.zeros(count, int))), (count, matrix.shape[1]))
    return sp.block_array([[matrix, None], [hub, sp.eye_array(count)]], format="csr")


def star(count):
    """Users with one item each, and one who has them all."""
    return sp.vstack([sp.eye_array(count), sp.csr_array(np.ones((1, count)))], format="csr")


@st.composite
def awkward_matrices(draw):
    """Dense arrays with components, twin components, twin rows and columns, empty ones, and maybe weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    weighted = draw(st.booleans())
    blocks = []
    for _ in range(draw(st.integers(1, 3))):
        shape = draw(st.integers(1, 25)), draw(st.integers(1, 25))
        block = (rng.random(shape) < draw(st.sampled_from([0.1, 0.3, 0.7, 1.0]))).astype(float)
        block[0, 0] = 1
        block *= rng.integers(1, 9, shape) / 2 if weighted else 1
        block = np.pad(block, [(0, draw(st.integers(0, 3)))] * 2, mode=draw(st.sampled_from(["edge", "constant"])))
        blocks += [block] * draw(st.integers(1, 2))
    matrix = sp.block_diag([sp.csr_array(block) for block in blocks]).toarray()
    return rng.permutation(rng.permutation(matrix), axis=1)


def drifting(n_users=600, n_items=300, n_events=12_000, loyalty=0.85, seed=0):
    """A timed log. Items come into fashion and fade, and with this probability a user keeps to their topic."""
    rng = np.random.default_rng(seed)
    users, moments = rng.integers(n_users, size=n_events), rng.random(n_events)
    topics = np.where(rng.random(n_events) < loyalty, users % 6, rng.integers(6, size=n_events))
    places = ((moments + rng.laplace(0, 0.08, n_events)) % 1 * (n_items // 6)).astype(int)
    seconds = 1_700_000_000 + (moments * 1e7).astype(int)
    return pd.DataFrame({"user_id": users, "item_id": places * 6 + topics, "timestamp": seconds})


def shop():
    """Return a log of orders, in which each user keeps to one of six aisles and buys things again."""
    rng = np.random.default_rng(0)
    users, times = rng.integers(150, size=900).repeat(3), rng.integers(10**7, size=900).repeat(3) + 16 * 10**8
    return pd.DataFrame({"user_id": users, "item_id": users % 6 * 20 + rng.integers(20, size=2700), "timestamp": times})
