"""Fitting a model, with the ranker or with the method that was given."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from chebycf.checks import number, whole_number
from chebycf.data.reading import Source, read_events
from chebycf.data.reading.catalogues import read_catalogue
from chebycf.errors import SettingError
from chebycf.methods.base import Method, Training
from chebycf.methods.chebycf import ChebyCF
from chebycf.methods.extended import ExtendedChebyCF
from chebycf.methods.ranker import Ranker
from chebycf.model.coverage import catalogue_for
from chebycf.model.fitted import Fitted
from chebycf.model.intake import read_reported, suggest_target
from chebycf.model.machine import Machine
from chebycf.model.model import Model
from chebycf.progress import Reporter
from chebycf.spectral.tolerance import DEFAULT_TOLERANCE


def fit(
    source: Source,
    method: Method | None = None,
    *,
    catalogue: Any = None,
    tolerance: float = DEFAULT_TOLERANCE,
    table: bool | None = None,
    seed: int = 0,
    device: str = "cpu",
    threads: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Model:
    """Fit a model to a log of who interacted with what.

    Parameters
    ----------
    source : path, folder, pattern, table, sparse matrix or Events
        Anything that `read_events` takes. Further keywords, such as `user_column`, go to it.
    method : Ranker, ChebyCF or another method, default Ranker()
        The ranker learns on held-out events, and the model keeps the evidence as `validation`. The others are
        exactly the graph filter that their settings describe.
    catalogue : path, table, mapping or Catalogue, optional
        Titles and attributes of items, as `read_catalogue` takes them. With titles, results have a `title` column.
        Failing those, the log's own title and category columns are used.
    tolerance : float, default 0.001
        For a filter: how far a cheaper equivalent may stray, in its response and in the share of list entries that
        change on a sample of users. It also sets the eigensolver's accuracy. 0 runs the full recurrence in float32.
    table : bool, optional
        For a filter: whether to score from an item table, as `Model.compile` makes it. By default, if cheaper.
    seed : int, default 0
        Decides what the ranker holds out, and where its learning starts.
    device : str, default "cpu"
        "cuda" or "cuda:N" computes on a GPU, with the extra `gpu`.
    threads : int, optional
        The most threads to use, now and for the model's later work. The default is every core that the process
        may use. No result depends on it.
    progress : bool, optional
        Whether to show bars and remarks on standard error. Left out, they show on a terminal.
    """
    check_method(method, options)
    if table is not None and not isinstance(table, bool):
        raise SettingError(f"table must be True, False or None, not {table!r}.")
    tolerance, seed = number("tolerance", tolerance, 0, 1), whole_number("seed", seed, 0)
    machine, reporter = Machine.choose(device, threads), Reporter(progress)
    given = None if catalogue is None else read_catalogue(catalogue)
    if given is not None and given.has_titles:
        options["titles"] = False
    events = read_reported(partial(read_events, source), options, machine, reporter)
    suggest_target(events, reporter)
    with machine.backend() as backend:
        training = Training(events, catalogue_for(events, given), tolerance, seed, table, backend, reporter)
        return Model(Fitted.of(method or Ranker(), training), machine)


def check_method(method: object, options: Mapping[str, Any]) -> None:
    """Refuse a method that is none, and settings of a method among the reading options."""
    if method is not None and not isinstance(method, Method):
        raise SettingError(f"method must be settings such as chebycf.ChebyCF(eta=256), not {method!r}.")
    if misplaced := sorted(options.keys() & {field.name for field in fields(ExtendedChebyCF)}):
        owner = "ChebyCF" if hasattr(ChebyCF, misplaced[0]) else "ExtendedChebyCF"
        raise SettingError(f"{misplaced[0]} belongs to the method: pass chebycf.{owner}({misplaced[0]}=...).")
