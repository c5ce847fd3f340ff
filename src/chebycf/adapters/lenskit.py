"""chebycf as components of LensKit's pipelines."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from chebycf.adapters import indexed
from chebycf.adapters.histories import as_seconds, histories_of
from chebycf.errors import SettingError
from chebycf.extras import needs_extra
from chebycf.kernels.arrays import Floats, Longs, SparseRows
from chebycf.model.fit import fit
from chebycf.model.model import Model
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Horizon, Question

with needs_extra("lenskit", "The LensKit adapter"):
    from lenskit.basic import UserTrainingHistoryLookup
    from lenskit.data import ID, Dataset, ItemList, QueryInput, RecQuery
    from lenskit.pipeline import Component, Pipeline, PipelineBuilder
    from lenskit.training import Trainable, TrainingOptions

    from chebycf.adapters.config import FitConfig

_TIME_FIELD = "timestamp"


class LensKitConfig(FitConfig):
    """`weight_field` names the interactions' weights, such as "rating". Left out, each pair counts once.

    Without `fallback`, a query with no known item gets no scores, and LensKit's `FallbackScorer` may take over.
    `times` is off because LensKit's usual splits are random, which a dataset does not tell. With times, the ranker
    learns to foresee the coming days unless its `holdout` says otherwise.
    """

    times: bool = False
    weight_field: str | None = None
    fallback: bool = True


class _Trained(Component[ItemList], Trainable):
    """Once trained, `model` is the `chebycf.Model`, with the dataset's ids."""

    config: LensKitConfig
    model: Model

    def is_trained(self) -> bool:
        return hasattr(self, "model")

    def train(self, data: Dataset, options: TrainingOptions | None = None) -> None:
        """Fit the default interactions. The seed and the device are those of the configuration."""
        field, interactions = self.config.weight_field, data.interactions()
        # A query has one weight a pair, so a weighted fit folds repeats as LensKit does.
        table = (interactions if field is None else interactions.matrix()).arrow(ids=True)
        log = table.select(["user_id", "item_id"])
        if field is not None:
            if field not in table.column_names:
                raise SettingError(f"weight_field is {field!r}, and the fields are {', '.join(table.column_names)}.")
            log = log.append_column("weight", table[field])
        if self.config.times and _TIME_FIELD in table.column_names:
            microseconds = pa.array(np.rint(as_seconds(table[_TIME_FIELD].to_numpy()) * 1e6), from_pandas=True)
            log = log.append_column(_TIME_FIELD, microseconds.cast(pa.int64(), safe=False).cast(pa.timestamp("us")))
        model = fit(log, weight_column=None if field is None else "weight", **self.config.fit_options())
        self._items = data.items
        self._indices = np.append(model.events.items.indices(data.items.ids()), -1)  # Also for the number -1.
        self._numbers = np.argsort(self._indices)[-len(model.events.items) :]
        everything = indexed.best_items(model, History.empty(1), len(self._numbers), None, None)
        self._fallback_scores: Floats = (1 / (1 + np.argsort(everything.items[0]))).astype(np.float32)
        self.model = model

    def _indices_of(self, items: ItemList) -> Longs:
        if not self.is_trained():
            raise SettingError(f"The {type(self).__name__} is not trained yet. Train its pipeline first.")
        return self._indices[items.numbers(vocabulary=self._items, missing="negative") if len(items) else []]

    def _history(self, query: QueryInput) -> tuple[History, SparseRows, Horizon | None]:
        """Return the history of the query's items, all of them that the model knows, and its horizon."""
        query = RecQuery.create(query)
        items = query.query_items or ItemList()
        indices, field = self._indices_of(items), self.config.weight_field
        weights: NDArray[Any] | None = None if field is None else items.field(field)
        if weights is not None:
            weights = np.where(np.isnan(weights), 1, weights)  # A session has no ratings.
        history, own = histories_of(self.model, 1, np.zeros_like(indices), indices, weights, items.field(_TIME_FIELD))
        if items is query.history_items:
            return history, own, None
        return history._replace(ordered=True), own, "next"  # As `recommend_for` takes a session.


class LensKitScorer(_Trained):
    """Scores items for the query's items. An item without interactions gets NaN.

    The fallback scores an item by the reciprocal of its rank in it.
    """

    def __call__(self, query: QueryInput, items: ItemList) -> ItemList:
        indices, (history, _, horizon) = self._indices_of(items), self._history(query)
        if not len(history.items) and not self.config.fallback:
            return ItemList(items, scores=np.nan)
        if len(history.items) and self.model.engine.is_personal:
            scores = self.model.lister.scores(history, Question(True, horizon), SparseRows.row(indices.clip(0)))
        else:
            scores = self._fallback_scores[indices]
        return ItemList(items, scores=np.where(indices < 0, np.nan, scores))


class LensKitRanker(_Trained):
    """Does the work of a candidate selector, a scorer and a ranker, without working out every item's score.

    As in `topn_pipeline`, the candidates are `items`, or else all but the query's. Without `n`, all are ranked.
    """

    def __call__(self, query: QueryInput, items: ItemList | None = None, n: int | None = None) -> ItemList:
        history, own, horizon = self._history(query)
        if n == 0 or (not len(history.items) and not self.config.fallback):
            return ItemList(ordered=True, scores=np.nan)
        n, candidates = len(self._numbers) if n is None or n < 0 else n, None
        if items is not None:
            indices = self._indices_of(items)
            candidates = np.unique(indices[indices >= 0]).astype(np.int32)
        offers_own = candidates is not None and np.isin(own.columns, candidates).any()
        best = indexed.best_items(self.model, history, n, candidates, None if offers_own else own, horizon)
        listed = best.items >= 0
        numbers = self._numbers[best.items[listed]]
        return ItemList(item_nums=numbers, vocabulary=self._items, scores=best.scores[listed], ordered=True)


def ranking_pipeline(ranker: LensKitRanker, *, name: str | None = None) -> Pipeline:
    """Return a pipeline for `lenskit.recommend` that looks up a user's history and hands it to the ranker."""
    builder = PipelineBuilder(name=name)
    query = builder.create_input("query", RecQuery, ID, ItemList)
    inputs = {"items": builder.create_input("items", ItemList, None), "n": builder.create_input("n", int, None)}
    history = builder.add_component("history-lookup", UserTrainingHistoryLookup(), query=query)
    builder.add_component("recommender", ranker, query=history, **inputs)
    builder.default_component("recommender")
    return builder.build()
