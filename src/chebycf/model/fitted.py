"""All that a fit produces, which is all that a model file holds."""

from dataclasses import dataclass, replace
from typing import Any, Self

from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.errors import DataError, SettingError
from chebycf.kernels.arrays import SparseRows
from chebycf.kernels.backend import Backend
from chebycf.kernels.memory import NotEnoughMemoryError, require_memory
from chebycf.methods.base import Fitting, Method
from chebycf.methods.registry import default_method
from chebycf.methods.similarity import single_items, timeless_filter
from chebycf.methods.timeline import PairTimes, Timeline
from chebycf.model.detached import GraphFacts, without_graph, without_users
from chebycf.model.histories import Histories
from chebycf.model.machine import Machine
from chebycf.progress import Reporter
from chebycf.spectral.compiler import Compiler, sample_size, table_may_pay
from chebycf.spectral.filter import Filter
from chebycf.spectral.graph import Graph
from chebycf.spectral.table import LEAST_WIDE, ItemTable

DEFAULT_TOLERANCE = 1e-3

_GRAPH_BYTES_PER_PAIR = 32  # At the peak, while both sides are being reordered.
_GRAPH_BYTES_PER_NODE = 80


@dataclass(frozen=True, eq=False)
class Fitted:
    """`similar` is a second table, for the similar items of a model that follows trends.

    `detached` stands in for the graph of a model that has none.
    """

    events: Events
    catalogue: Catalogue | None
    method: Method
    tolerance: float
    filter: Filter
    remarks: tuple[str, ...]
    validation: dict[str, Any] | None = None
    table: ItemTable | None = None
    similar: ItemTable | None = None
    detached: GraphFacts | None = None

    @classmethod
    def build(
        cls,
        events: Events,
        catalogue: Catalogue | None,
        method: Method | None,
        tolerance: float,
        machine: Machine,
        reporter: Reporter,
        *,
        table: bool | None = None,
    ) -> Self:
        earlier_remarks = len(reporter.remarks)
        check_catalogue(catalogue, events.items, reporter)
        with machine.backend() as backend:
            fitting = start_fitting(events, tolerance, backend, reporter)
            method = method or untuned_method(fitting)
            graph_filter = method.build(fitting)
        fitted = cls(events, catalogue, method, tolerance, graph_filter, tuple(reporter.remarks[earlier_remarks:]))
        if table is None:
            return fitted._in_cheaper_form(machine, reporter)
        return fitted.compiled(None, machine, reporter) if table else fitted

    def refitted(self, events: Events, catalogue: Catalogue | None, machine: Machine, reporter: Reporter) -> Self:
        """Fit the same settings to other events, in the same form."""
        fitted = self.build(events, catalogue, self.method, self.tolerance, machine, reporter, table=False)
        fitted = replace(fitted, validation=self.validation)
        if self.table is None:
            return fitted
        stays_whole = self.table.rows.is_whole and self.tolerance < DEFAULT_TOLERANCE
        neighbours = self.table.neighbours or (len(events.items) if stays_whole else None)
        return fitted.compiled(neighbours, machine, reporter, similar=self.similar is not None)

    def compiled(self, neighbours: int | None, machine: Machine, reporter: Reporter, *, similar: bool = True) -> Self:
        if self.detached is not None:
            if neighbours is None:
                return self
            raise SettingError("This model has no graph to build another table from. Fit it on Spark with neighbours.")
        if not self.filter.is_linear:
            raise SettingError(
                f"{type(self.method).__name__} with these settings adapts its filter to each history, so no item "
                "table can hold it. Use the model on the graph, or fit another method."
            )
        if not self.filter.branches:
            reporter.remark(f"{self.method!r} gives everyone the same items, so it needs no item table.")
            return self
        with machine.backend() as backend:
            compiled = replace(self, table=self._compiler(backend, reporter).table(neighbours))
            if not (similar and self.method.follows_trends):
                return compiled
            graph = self.filter.graph
            with reporter.stage("Building the table of similar items"):
                compiler = Compiler(backend, timeless_filter(graph), single_items(graph.n_items), Reporter(False))
                return replace(compiled, similar=compiler.table(LEAST_WIDE))

    def detach(self) -> Self:
        """Return the model without its users and its graph's edges. It scores once it has been given its tables."""
        events = without_users(self.events.items, self.events.report, self.events.rules)
        return replace(self, events=events, filter=without_graph(self.filter), detached=GraphFacts.of(self.filter))

    def _in_cheaper_form(self, machine: Machine, reporter: Reporter) -> Self:
        is_possible = self.filter.branches and self.filter.is_linear and self.filter.weighting.personalised
        if not (is_possible and table_may_pay(self.filter, may_prune=self.tolerance >= DEFAULT_TOLERANCE)):
            return self
        try:
            with machine.backend() as backend:
                return replace(self, table=self._compiler(backend, reporter).table_if_cheaper())
        except NotEnoughMemoryError as error:
            reporter.remark(f"The model stays on the graph, where lists take longer. {error.shortage}")
            return self

    def _compiler(self, backend: Backend, reporter: Reporter) -> Compiler:
        return Compiler(backend, self.filter, self.sampled_histories(), reporter)

    def sampled_histories(self) -> SparseRows:
        """Return the histories that a table is measured on, weighted and in slots."""
        histories = Histories(self.events, self.filter.weighting).sample(sample_size(self.filter))
        return histories.renumbered(self.filter.graph.item_slots)


def check_catalogue(catalogue: Catalogue | None, items: Vocabulary, reporter: Reporter) -> None:
    if catalogue is not None and catalogue.titles_for(items).null_count == len(items):
        reporter.remark("No item of the log is in the catalogue, so no result will have a title.")


def untuned_method(fitting: Fitting) -> Method:
    method = default_method(fitting.graph)
    fitting.reporter.remark(f"The log is too small to choose settings on, so this is {method!r}.")
    return method


def start_fitting(events: Events, tolerance: float, backend: Backend, reporter: Reporter) -> Fitting:
    if not events.matrix.nnz:
        raise DataError(f"There are no events to fit. {events.report}")
    require_memory(
        _GRAPH_BYTES_PER_PAIR * events.matrix.nnz + _GRAPH_BYTES_PER_NODE * sum(events.matrix.shape),
        f"The graph of {events.matrix.nnz:,} pairs",
        "Fit on a shorter period or on a sample of the users; `recommend_for` still serves the others.",
    )
    with reporter.stage("Building the graph"):
        graph = Graph.from_matrix(events.matrix)
    timeline = Timeline(graph, PairTimes(events.matrix.indices, events.first_times))
    return Fitting(graph, timeline, tolerance, backend, reporter)
