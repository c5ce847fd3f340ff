"""What a user of implicit writes around it to do each of chebycf's jobs: pandas for the ids, and its default ALS.

python benchmarks/als_pipeline.py JOB FOLDER runs one job as a command would, from files to files.
"""

import sys
from copy import copy
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

N = 10


def read(path):
    import pandas as pd

    frame = pd.read_csv(path)
    (rows, users), (columns, items) = (pd.factorize(frame[name], sort=True) for name in ("user_id", "item_id"))
    matrix = sp.csr_matrix((np.ones(len(frame), np.float32), (rows, columns)), shape=(len(users), len(items)))
    return matrix.sign(), users.to_numpy(), items.to_numpy()


class Pipeline:
    def __init__(self, model, matrix, users, items):
        self.model, self.matrix, self.users, self.items = model, matrix, users, items
        self.alone = copy(model)
        self.alone.num_threads = 1  # Its quickest for one request.

    @classmethod
    def fit(cls, matrix, users, items):
        with threadpool_limits(1, "blas"):  # As implicit asks: it runs threads of its own.
            model = AlternatingLeastSquares(random_state=0)
            model.fit(matrix, show_progress=False)
        return cls(model, matrix, users, items)

    @classmethod
    def load(cls, folder):
        with threadpool_limits(1, "blas"), np.load(folder / "ids.npz") as ids:
            model = AlternatingLeastSquares.load(folder / "als.npz")
            return cls(model, sp.load_npz(folder / "matrix.npz"), ids["users"], ids["items"])

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        self.model.save(folder / "als.npz")
        sp.save_npz(folder / "matrix.npz", self.matrix, compressed=False)
        np.savez(folder / "ids.npz", users=self.users, items=self.items)

    def recommend(self):
        return self._frame(self.users, *self.model.recommend(np.arange(len(self.users)), self.matrix, N))

    def similar(self):
        return self._frame(self.items, *self.model.similar_items(np.arange(len(self.items)), N))

    def for_user(self, user):
        row = self.users.searchsorted(user)
        return self.items[self.alone.recommend(row, self.matrix[row], N)[0]]

    def for_history(self, history, allow=None):
        columns = self.items.searchsorted(history)
        row = sp.csr_matrix((np.ones(len(columns), np.float32), columns, [0, len(columns)]), (1, len(self.items)))
        allowed = None if allow is None else self.items.searchsorted(allow)
        return self.items[self.alone.recommend(0, row, N, recalculate_user=True, items=allowed)[0]]

    def for_item(self, item):
        return self.items[self.alone.similar_items(self.items.searchsorted(item), N)[0]]

    def explain(self, user, item):
        return self.alone.explain(self.users.searchsorted(user), self.matrix, self.items.searchsorted(item))[1]

    def update(self, path):
        """Solve again for the users and items that the new events touch. Ids that are new are left out."""
        new = self.like_train(path)
        matrix, (users, items) = (self.matrix + new).sign(), map(np.unique, new.nonzero())
        with threadpool_limits(1, "blas"):
            self.model.partial_fit_users(users, matrix[users])
            self.model.partial_fit_items(items, matrix.T.tocsr()[items])
        return self

    def evaluate(self, path):
        from implicit.evaluation import ranking_metrics_at_k

        return ranking_metrics_at_k(self.model, self.matrix, self.like_train(path), K=20, show_progress=False)

    def like_train(self, path):
        import pandas as pd

        frame = pd.read_csv(path)
        rows = pd.Index(self.users).get_indexer(frame["user_id"])
        columns = pd.Index(self.items).get_indexer(frame["item_id"])
        known = (rows >= 0) & (columns >= 0)
        return sp.csr_matrix((np.ones(known.sum(), np.float32), (rows[known], columns[known])), self.matrix.shape)

    def _frame(self, subjects, lists, scores):
        import pandas as pd

        return pd.DataFrame({"id": subjects.repeat(N), "item_id": self.items[lists.ravel()], "score": scores.ravel()})


def main(job, folder, *ids):
    folder, ids = Path(folder), [int(text) for text in ids]
    if job == "fit":
        return Pipeline.fit(*read(folder / "train.csv")).save(folder / "als-output")
    pipeline = Pipeline.load(folder / "als")
    jobs = {
        "recommend": lambda: pipeline.recommend().to_parquet(folder / "als-output.parquet"),
        "similar": lambda: pipeline.similar().to_parquet(folder / "als-output.parquet"),
        "user": lambda: pipeline.for_user(*ids),
        "history": lambda: pipeline.for_history(ids),
        "item": lambda: pipeline.for_item(*ids),
        "explain": lambda: pipeline.explain(*ids),
        "update": lambda: pipeline.update(folder / "today.csv").save(folder / "als-output"),
        "evaluate": lambda: pipeline.evaluate(folder / "test.csv"),
        "load": lambda: pipeline.matrix.shape,
    }
    return jobs[job]()


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
