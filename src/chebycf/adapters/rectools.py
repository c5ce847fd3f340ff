"""chebycf as a model of RecTools."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.adapters import indexed
from chebycf.adapters.histories import histories_of
from chebycf.extras import needs_extra
from chebycf.kernels.arrays import Floats, Indices, Lists, Longs
from chebycf.model.fit import fit
from chebycf.model.model import Model
from chebycf.scoring.history import History

with needs_extra("rectools", "The RecTools adapter"):
    from rectools import Columns
    from rectools.dataset import Dataset
    from rectools.models.base import FixedColdRecoModelMixin, ModelBase, ModelConfig

    from chebycf.adapters.config import FitConfig

type Triplets = tuple[Longs, Longs, Floats]


class RecToolsConfig(FitConfig, ModelConfig):
    """With `weights`, the weight column counts unless it holds nothing but ones."""

    weights: bool = True


class RecToolsModel(FixedColdRecoModelMixin, ModelBase[RecToolsConfig]):
    """Takes the fields of `RecToolsConfig`. Once fitted, `model` is the `chebycf.Model`, with the external ids.

    Users are scored by their interactions in the dataset that `recommend` is given, which may be a later one.
    """

    recommends_for_warm = False
    recommends_for_cold = True
    config_class = RecToolsConfig

    model: Model

    def __init__(self, method: Any = None, **settings: Any) -> None:
        self.config = RecToolsConfig(method=method, **settings)
        super().__init__(verbose=self.config.verbose)

    def _get_config(self) -> RecToolsConfig:
        return self.config.model_copy(update={"cls": type(self), "verbose": self.verbose})

    @classmethod
    def _from_config(cls, config: RecToolsConfig) -> Self:
        return cls(**dict(config))

    def _fit(self, dataset: Dataset) -> None:
        log = dataset.get_raw_interactions(include_extra_cols=False)
        is_weighted = self.config.weights and (log[Columns.Weight] != 1).any()
        columns: dict[str, Any] = {
            "weight_column": Columns.Weight if is_weighted else None,
            "time_column": Columns.Datetime if self.config.times else None,
        }
        self.model = fit(log, progress=self.verbose > 0, **self.config.fit_options() | columns)

    def _fit_partial(self, dataset: Dataset, epochs: int | None = None) -> None:
        """Fit this dataset afresh. There are no epochs."""
        self._fit(dataset)

    def _recommend_u2i(
        self, user_ids: Longs, dataset: Dataset, k: int, filter_viewed: bool, sorted_item_ids_to_recommend: Longs | None
    ) -> Triplets:
        items = _Items(self.model, dataset, sorted_item_ids_to_recommend)
        log = dataset.interactions.df
        theirs = np.flatnonzero(np.isin(log[Columns.User].to_numpy(), user_ids, kind="table"))
        names = Columns.User, Columns.Item, Columns.Weight, Columns.Datetime
        users, item_ids, weights, times = (log[name].to_numpy()[theirs] for name in names)
        both = histories_of(self.model, dataset.user_id_map.size, users, items.indices[item_ids], weights, times)
        histories, viewed = both[0].take(user_ids), both[1].take(user_ids)
        lists = indexed.best_items(self.model, histories, k, items.candidates, viewed if filter_viewed else None)
        return items.rows(user_ids, lists)

    def _recommend_i2i(
        self, target_ids: Longs, dataset: Dataset, k: int, sorted_item_ids_to_recommend: Longs | None
    ) -> Triplets:
        items = _Items(self.model, dataset, sorted_item_ids_to_recommend)
        known = target_ids[items.indices[target_ids] >= 0]
        return items.rows(known, indexed.similar_items(self.model, items.indices[known], k, items.candidates))

    def _get_cold_reco(
        self, dataset: Dataset, k: int, sorted_item_ids_to_recommend: Longs | None
    ) -> tuple[Longs, Floats]:
        items = _Items(self.model, dataset, sorted_item_ids_to_recommend)
        lists = indexed.best_items(self.model, History.empty(1), k, items.candidates, None)
        return items.rows(np.zeros(1, np.int64), lists)[1:]

    @classmethod
    def _check_targets_are_valid(
        cls, hot_targets: Longs, warm_targets: Longs, cold_targets: NDArray[Any], entity: str, on_unsupported: str
    ) -> Any:
        """Only users have a fallback: bestsellers are not similar to a new item."""
        judge: Any = super() if entity == "user" else ModelBase
        return judge._check_targets_are_valid(hot_targets, warm_targets, cold_targets, entity, on_unsupported)


class _Items:
    """A dataset's internal item ids and the model's indices, matched by external id. `indices` is -1 for a new item."""

    def __init__(self, model: Model, dataset: Dataset, allowed: Longs | None) -> None:
        self.indices = model.events.items.indices(dataset.item_id_map.external_ids)
        listable = np.arange(len(self.indices)) if allowed is None else allowed.astype(np.int64)
        listable = listable[self.indices[listable] >= 0]
        self._internal = np.full(len(model.events.items), -1)
        self._internal[self.indices[listable]] = listable
        self.candidates: Indices = np.flatnonzero(self._internal >= 0).astype(np.int32)

    def rows(self, targets: Longs, lists: Lists) -> Triplets:
        listed = lists.items >= 0
        return targets.repeat(listed.sum(axis=1)), self._internal[lists.items[listed]], lists.scores[listed]
