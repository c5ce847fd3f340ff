"""The engine of every method that builds a filter: the filter, and any tables that stand in for its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chebycf.checks import whole_number
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Floats, Indices, Longs, SparseRows
from chebycf.methods import filter_vectors
from chebycf.methods.similarity import timeless_filter
from chebycf.ranker.items.audience import Audience
from chebycf.scoring.history import History
from chebycf.scoring.scorer import Ranking, Scorer
from chebycf.spectral.filter import Filter
from chebycf.spectral.form import GraphForm
from chebycf.spectral.graph import Graph
from chebycf.spectral.scorer import FilterScorer, Form
from chebycf.spectral.storage import checked, filter_from_arrays, filter_to_arrays
from chebycf.spectral.weighting import Weighting
from chebycf.tables.storage import table_from_arrays, table_to_arrays
from chebycf.tables.table import ItemTable, TableForm


class GraphFacts(NamedTuple):
    """What a model tells of its filter's graph. `item_counts` are by index."""

    rank: int
    hops: int
    components: int
    weighted: bool
    item_counts: Longs


@dataclass(frozen=True, eq=False)
class FilterEngine:
    """One that `follows_trends` finds similar items with a timeless filter, whose table is `similar`.

    `detached` stands in for the graph where it has no edges.
    """

    filter: Filter
    follows_trends: bool = False
    table: ItemTable | None = None
    similar: ItemTable | None = None
    detached: GraphFacts | None = None

    validation = None

    @cached_property
    def scorer(self) -> Scorer:
        return FilterScorer(self.filter, self._form)

    @cached_property
    def similarity(self) -> Scorer:
        plain = replace(self.filter, weighting=Weighting(), bias=None)
        if not self.follows_trends:
            return FilterScorer(plain, self._form)
        timeless = plain if self.detached else timeless_filter(plain.graph)
        return FilterScorer(timeless, _form_of(timeless, self.similar))

    @property
    def complements(self) -> Ranking:
        raise SettingError("A graph filter keeps no baskets, so it cannot say what is bought together. Fit a Ranker.")

    @property
    def fallback(self) -> Indices:
        graph, trend = self.filter.graph, self.filter.fallback
        priority = graph.item_counts if trend is None else trend.astype(np.float32)
        return np.argsort(-priority[graph.item_slots], kind="stable").astype(np.int32)

    @property
    def item_counts(self) -> Longs:
        return self._graph_facts.item_counts

    @property
    def is_personal(self) -> bool:
        return self.filter.weighting.personalised

    @property
    def uses_times(self) -> bool:
        return self.filter.weighting.half_life is not None

    def seen(self, histories: History) -> SparseRows:
        return SparseRows(histories.offsets, histories.items, None)

    def audience(self, users: History) -> Ranking:
        return Audience(self.similarity, users, self.seen(users), len(self.item_counts))

    def item_vectors(self) -> Floats:
        return filter_vectors.item_vectors(self.filter)

    def user_vectors(self, histories: History) -> Floats:
        return filter_vectors.user_vectors(self.filter, histories)

    def facts(self) -> dict[str, Any]:
        rank, hops, components, weighted, _ = self._graph_facts
        table = {} if self.table is None else self.table.facts(has_graph=not self.detached)
        form = "table" if table else "graph"
        return {"rank": rank, "hops": hops, "form": form, **table, "components": components, "weighted": weighted}

    def detach(self) -> Self:
        """Keep only what a table needs around its rows: the items' slots, the weighting, the bias and the fallback."""
        graph, trend = self.filter.graph, self.filter.fallback
        fallback = graph.item_counts.astype(np.float64) if trend is None else trend
        frame = replace(self.filter, graph=Graph.of_items(graph.item_indices), branches=(), fallback=fallback)
        return replace(self, filter=frame, detached=self._graph_facts)

    def stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        manifest, arrays = filter_to_arrays(self.filter)
        for name, table in ("table", self.table), ("similar", self.similar):
            manifest[name], rows = (None, {}) if table is None else table_to_arrays(name, table)
            arrays |= rows
        if self.detached:
            manifest["detached"] = self.detached._asdict()
            arrays["item_counts"] = manifest["detached"].pop("item_counts")
        return manifest, arrays

    @classmethod
    def restored(
        cls,
        follows_trends: bool,
        manifest: dict[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        n_users: int,
        n_items: int,
    ) -> Self:
        if ("detached" in manifest) == bool(n_users):
            raise ValueError("its users do not match its kind")
        table, similar = (
            None if entry is None else table_from_arrays(name, entry, arrays, n_items)
            for name, entry in (("table", manifest["table"]), ("similar", manifest.get("similar")))
        )
        detached = None
        if not n_users:
            entry, counts = manifest["detached"], checked(arrays, "item_counts", np.int64, n_items)
            rank, hops, components = (whole_number(f"its {name}", entry[name], 0) for name in GraphFacts._fields[:3])
            detached = GraphFacts(rank, hops, components, bool(entry["weighted"]), counts)
        return cls(filter_from_arrays(manifest, arrays, n_users, n_items), follows_trends, table, similar, detached)

    @cached_property
    def _form(self) -> Form:
        return _form_of(self.filter, self.table)

    @cached_property
    def _graph_facts(self) -> GraphFacts:
        if self.detached:
            return self.detached
        graph, rank = self.filter.graph, max((branch.rank for branch in self.filter.branches), default=0)
        counts = graph.item_counts[graph.item_slots]
        return GraphFacts(rank, self.filter.hops, graph.n_components, graph.is_weighted, counts)


def _form_of(graph_filter: Filter, table: ItemTable | None) -> Form:
    return GraphForm(graph_filter) if table is None else TableForm(graph_filter, table.rows)
