"""A real sentence encoder's vectors, on titles that share no word."""

import numpy as np
import pandas as pd
import pytest

import chebycf

SHELVES = [
    ["teapot", "mug", "kettle", "saucer", "coffee cup"],
    ["hammer", "screwdriver", "pliers", "drill", "wrench"],
    ["sofa", "armchair", "recliner", "bench", "couch"],
    ["sneakers", "boots", "sandals", "slippers", "running shoes"],
]


@pytest.mark.embeddings
def test_new_items_go_to_the_users_of_their_shelf():
    from sentence_transformers import SentenceTransformer

    titles, rng = np.ravel(SHELVES).tolist(), np.random.default_rng(0)
    log = [
        (user, title) for user in range(80) for title in rng.choice(SHELVES[user % 4][:-1], 2, replace=False).tolist()
    ]
    products, new = pd.DataFrame({"sku": titles, "title": titles}), [shelf[-1] for shelf in SHELVES]

    def first_choices(catalogue):
        return chebycf.fit(log, catalogue=catalogue).recommend(range(8), n=1, allow=new)["item_id"].tolist()

    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(titles)
    assert first_choices(products.assign(embedding=list(vectors))) == new * 2
    assert first_choices(products) != new * 2
