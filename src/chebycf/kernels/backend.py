"""The operations that the spectral layer asks of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

from numpy.typing import NDArray

from chebycf.kernels.arrays import Doubles, Eligibility, Floats, Indices, ItemRows, Lists, LowRank, Panel, SparseRows
from chebycf.kernels.threads import Workers


class Backend(ABC):
    """Runs one job, inside a `with` block. `workers` are the host's threads, for what stays on the host.

    An argument is in the host's memory unless it is a `Panel`. A device keeps its copy of a read-only array for as
    long as that array lives, so whatever is used more than once should be frozen once.
    """

    requests_per_task: ClassVar[int]

    def __init__(self, threads: int) -> None:
        self.workers = Workers(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.workers.close()

    @abstractmethod
    def empty(self, *shape: int) -> Panel:
        """Allocate a panel, blocks or lines."""

    @abstractmethod
    def zeros(self, *shape: int) -> Panel: ...

    @abstractmethod
    def put(self, array: NDArray[Any]) -> Panel:
        """Return an array as the device holds it, which may be the array itself."""

    @abstractmethod
    def fetch(self, panel: Panel) -> Floats:
        """Return a panel as the host holds it, which may be the panel itself."""

    @abstractmethod
    def for_each_panel(
        self, n_signals: int, n_nodes: int, start: Callable[[Backend, int], Callable[[slice], None]]
    ) -> None:
        """Cut the signals on a graph of `n_nodes` users and items into panels.

        `start(backend, lanes)` is called once a thread and width, to allocate its panels. The function that it
        returns is then given runs of at most `lanes` signals.
        """

    @abstractmethod
    def for_each_run(self, count: int, length: int, work: Callable[[slice], None]) -> None:
        """Cut `count` independent things that use the device into runs of at most `length`."""

    @abstractmethod
    def scale_rows(self, source: Panel, scale: Floats, target: Panel) -> None:
        """Set `target = scale * source`, with a scale a row."""

    @abstractmethod
    def hop(
        self,
        edges: SparseRows,
        source: Panel,
        target: Panel,
        scale: Floats,
        *,
        gain: float = 1,
        keep: float = 0,
        finish: Floats | None = None,
    ) -> None:
        """Set `target = finish * (gain * scale * (edges @ source) + keep * target)`, with scales a row."""

    @abstractmethod
    def hop_from_signals(
        self, edges: SparseRows, signals: SparseRows, signal_scale: Floats, target: Panel, scale: Floats
    ) -> None:
        """Set `target = scale * (edges.T @ (signal_scale * signals))`, with one signal a lane."""

    @abstractmethod
    def add_signals(self, signals: SparseRows, scale: Floats, gain: float, target: Panel) -> None:
        """Add `gain * scale * signals` to a panel, with one signal a lane. No signal names a node twice."""

    @abstractmethod
    def project(self, signals: SparseRows, scale: Floats, basis: Floats, weights: Floats, lanes: int) -> Panel:
        """Return `weights * (basis.T @ (scale * signals))` as blocks x BLOCK x lanes."""

    @abstractmethod
    def add_low_rank(self, term: LowRank, panel: Panel, rows: Indices | None = None) -> None:
        """Multiply out a term, for every row of the panel or only for some."""

    @abstractmethod
    def dot(self, panel: Panel, other: Panel) -> float:
        """Return the sum of the products of two panels' entries."""

    @abstractmethod
    def inner_products(self, blocks: Panel, panel: Panel) -> Doubles:
        """Return `blocks.T @ panel`, with a row for each column of the blocks."""

    @abstractmethod
    def add_combinations(self, blocks: Panel, factors: Doubles, targets: Panel) -> None:
        """Add `blocks @ factors` to the blocks `targets`."""

    @abstractmethod
    def eigenpairs(self, matrix: Doubles) -> tuple[Doubles, Doubles]:
        """Return the rising eigenvalues and the eigenvectors of a symmetric matrix, given its lower triangle.

        The matrix is used up.
        """

    @abstractmethod
    def select(
        self, panel: Panel, term: LowRank, eligible: Eligibility, indices: Indices, slots: Indices, n: int
    ) -> Lists:
        """Return each request's best n items by the panel plus the low-rank term. The panel is used up.

        Rows are slots. The lists hold `indices[slot]`, which also settles ties; `slots` is its inverse. An item that
        scores exactly zero was not reached, and is left out.
        """

    @abstractmethod
    def transposed(self, panel: Panel) -> Panel:
        """Turn a panel into one line a lane, or back."""

    @abstractmethod
    def keep_largest(self, lines: Panel, target: ItemRows, run: slice) -> None:
        """Fill a run of rows with the entries of largest magnitude of one line each. Ties go to the earlier one."""

    @abstractmethod
    def add_rows(self, table: ItemRows, signals: SparseRows, lines: Panel) -> None:
        """Add `signals @ table` to one line a signal."""

    @abstractmethod
    def add_two_hops(
        self, by_item: SparseRows, by_user: SparseRows, user_weights: Floats, signals: SparseRows, lines: Panel
    ) -> None:
        """Add `signals @ R.T @ diag(user_weights) @ R` to one line a signal, through only the edges that it meets."""

    @abstractmethod
    def add_powers(self, table: ItemRows, coefficients: Floats, signals: SparseRows, lines: Panel) -> None:
        """Add about `signals @ sum(coefficients[k] * table^(k + 2))` to one line a signal, by Horner's rule.

        Each product but the last is cut to the table's width, one node at a time, so the result is linear.
        """

    @abstractmethod
    def top_from_rows(
        self, table: ItemRows, bias: Floats | None, signals: SparseRows, eligible: Eligibility, indices: Indices, n: int
    ) -> Lists:
        """Return each request's best n items by `bias + signals @ table`, as `select` does from a panel."""
