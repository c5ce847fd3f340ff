"""What the methods that build a filter have in common: what they are given, and when they take a table."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from chebycf.data.events import Events
from chebycf.errors import SettingError
from chebycf.kernels.arrays import Longs, SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import NotEnoughMemoryError, require_memory
from chebycf.methods.base import Method, Training
from chebycf.methods.filter_engine import FilterEngine
from chebycf.methods.similarity import single_items, timeless_filter
from chebycf.methods.timeline import PairTimes, Timeline
from chebycf.progress import Reporter
from chebycf.spectral.filter import Filter
from chebycf.spectral.graph import SYMMETRIC, Graph, Normalisation
from chebycf.spectral.spectrum import Spectrum, top_spectrum
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE, Trial, cheapest_filter, on_own_graph
from chebycf.tables.building import TableBuilder, sample_size, table_may_pay
from chebycf.tables.table import LEAST_WIDE

_GRAPH_BYTES_PER_PAIR = 32  # At the peak, while both sides are being reordered.
_GRAPH_BYTES_PER_NODE = 80


@dataclass(frozen=True)
class Fitting:
    """One fit in progress.

    A search builds many filters on one. It gives them a `shared_spectrum` that serves them all, or else a `memory`,
    in which each leaves the spectra and other slow results that the next may use.
    """

    graph: Graph
    timeline: Timeline
    tolerance: float
    backend: Backend
    reporter: Reporter
    shared_spectrum: Spectrum | None = None
    memory: dict[Hashable, Any] | None = None
    trial: Trial = on_own_graph

    @classmethod
    def of(cls, events: Events, tolerance: float, backend: Backend, reporter: Reporter) -> Self:
        require_memory(
            _GRAPH_BYTES_PER_PAIR * events.matrix.nnz + _GRAPH_BYTES_PER_NODE * sum(events.matrix.shape),
            f"The graph of {events.matrix.nnz:,} pairs",
            "Fit on a shorter period or on a sample of the users; `recommend_for` still serves the others.",
        )
        with reporter.stage("Building the graph"):
            graph = Graph.from_matrix(events.matrix)
        timeline = Timeline(graph, PairTimes(events.matrix.indices, events.first_times))
        return cls(graph, timeline, tolerance, backend, reporter)

    def spectrum(
        self, eta: int, *, large_components_only: bool = False, normalisation: Normalisation = SYMMETRIC
    ) -> Spectrum:
        """Find at least the top `eta` eigenpairs, and tell the user where the graph gives fewer useful ones."""
        if self.shared_spectrum is not None and normalisation == SYMMETRIC:
            return self.shared_spectrum
        components = self.graph.n_large_components if large_components_only else self.graph.n_components
        found: dict[int, Spectrum] = self.remembered((components, normalisation), dict)
        if ample := [count for count in found if count >= eta]:
            return found[min(ample)]
        with self.reporter.stage("Finding the spectrum") as advance:
            spectrum = top_spectrum(self.backend, self.graph, eta, self.tolerance, advance, components, normalisation)
        found[eta] = spectrum
        if spectrum.rank < eta:
            self.reporter.remark(
                f"The rank is {spectrum.rank:,}, not eta = {eta:,}: the further eigenvalues are zero, "
                "or tie with one that is left out."
            )
        if normalisation == SYMMETRIC and components > 1 and 0 < eta <= 2 * components:
            self.reporter.remark(
                f"The graph's {components:,} connected components use up {min(components, eta):,} of "
                f"eta = {eta:,}. Add their number to eta to filter within them."
            )
        return spectrum

    def remembered[T](self, key: Hashable, find: Callable[[], T]) -> T:
        """Return what `find` does, which must depend only on the graph and the key."""
        memory = {} if self.memory is None else self.memory
        if key not in memory:
            memory[key] = find()
        result: T = memory[key]
        return result

    def cheapest(self, build: Callable[[float], Filter]) -> Filter:
        """Given what builds the filter at any tolerance, return the cheapest that keeps to this fit's."""
        if self.shared_spectrum is not None or self.memory is not None:
            return build(self.tolerance)  # The check would cost more than a search's sample of users saves.
        with self.reporter.stage("Shortening the filter"):
            return cheapest_filter(self.backend, build, self.tolerance, self.trial)


@dataclass(frozen=True, kw_only=True)
class FilterMethod(Method[FilterEngine]):
    """A method that builds a `Filter`, and leaves the rest to this class."""

    @abstractmethod
    def build(self, fitting: Fitting) -> Filter:
        """Return the method's filter on the graph."""

    @property
    def follows_trends(self) -> bool:
        """Whether the filter scales items by their trends, which would make the latest hits similar to everything."""
        return False

    @property
    def needs_users(self) -> bool:
        """Whether building or applying the filter takes more of the users than sums over them."""
        return False

    def fit(self, training: Training) -> FilterEngine:
        fitting = Fitting.of(training.events, training.tolerance, training.backend, training.reporter)
        engine = FilterEngine(self.build(fitting), self.follows_trends)
        if training.table is None:
            return _in_cheaper_form(engine, training)
        return self.compile(engine, training, None) if training.table else engine

    def restore(
        self, manifest: dict[str, Any], arrays: Mapping[str, NDArray[Any]], n_users: int, n_items: int
    ) -> FilterEngine:
        return FilterEngine.restored(self.follows_trends, manifest, arrays, n_users, n_items)

    def update(self, earlier: FilterEngine, training: Training, new_indices: Longs | None) -> FilterEngine:
        """Fit afresh, in the same form."""
        engine = self.fit(replace(training, table=False))
        if earlier.table is None:
            return engine
        stays_whole = earlier.table.rows.is_whole and training.tolerance < DEFAULT_TOLERANCE
        neighbours = earlier.table.neighbours or (len(training.events.items) if stays_whole else None)
        engine = replace(engine, table=_builder(engine.filter, training).table(neighbours))
        return engine if earlier.similar is None else _with_similar(engine, training)

    def compile(self, engine: FilterEngine, training: Training, neighbours: int | None) -> FilterEngine:
        if not engine.filter.is_linear:
            raise SettingError(
                f"{type(self).__name__} with these settings adapts its filter to each history, so no item "
                "table can hold it. Use the model on the graph, or fit another method."
            )
        if not engine.filter.branches:
            training.reporter.remark(f"{self!r} gives everyone the same items, so it needs no item table.")
            return engine
        engine = replace(engine, table=_builder(engine.filter, training).table(neighbours))
        return _with_similar(engine, training) if self.follows_trends else engine


def sampled_signals(graph_filter: Filter, events: Events) -> SparseRows:
    """Return the histories that a table is measured on, weighted and in slots."""
    weighting = replace(graph_filter.weighting, personalised=True)
    return weighting.apply(events.histories.sample(sample_size(graph_filter))).renumbered(graph_filter.graph.item_slots)


def _builder(graph_filter: Filter, training: Training) -> TableBuilder:
    return TableBuilder(
        training.backend, graph_filter, sampled_signals(graph_filter, training.events), training.reporter
    )


def _with_similar(engine: FilterEngine, training: Training) -> FilterEngine:
    graph = engine.filter.graph
    with training.reporter.stage("Building the table of similar items"):
        builder = TableBuilder(training.backend, timeless_filter(graph), single_items(graph.n_items), Reporter(False))
        return replace(engine, similar=builder.table(LEAST_WIDE))


def _in_cheaper_form(engine: FilterEngine, training: Training) -> FilterEngine:
    graph_filter = engine.filter
    is_possible = graph_filter.branches and graph_filter.is_linear and graph_filter.weighting.personalised
    if not (is_possible and table_may_pay(graph_filter, may_prune=training.tolerance >= DEFAULT_TOLERANCE)):
        return engine
    try:
        return replace(engine, table=_builder(graph_filter, training).table_if_cheaper())
    except NotEnoughMemoryError as error:
        training.reporter.remark(f"The model stays on the graph, where lists take longer. {error.shortage}")
        return engine
