"""The responses that every filter of a family is a mix of, at each user's pool of candidates."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import get_ident
from typing import NamedTuple

import numpy as np

from chebycf.kernels.arrays import BLOCK, Doubles, Floats, Indices, LowRank, Panel, SparseRows, as_floats
from chebycf.kernels.backend import Backend
from chebycf.methods.filters import Fitting


class Input(NamedTuple):
    """Histories in slots, and a scale for each item on the way in."""

    signals: SparseRows
    scale: Doubles


class Terms(NamedTuple):
    """The responses to take, in this order.

    First each partial product of `gain * (G - node)`, and then the ideal pass over each of the rising `band_edges`.
    """

    nodes: Sequence[float]
    gain: float
    band_edges: Sequence[int]

    @property
    def size(self) -> int:
        return len(self.nodes) + len(self.band_edges)


class Responder:
    """Needs a fitting with a shared spectrum. The pool is users x candidates, in slots, and holds no seen item."""

    def __init__(self, fitting: Fitting, inputs: Sequence[Input], terms: Terms, pool: Indices) -> None:
        spectrum = fitting.shared_spectrum
        assert spectrum is not None
        self._fitting, self._terms, self._pool = fitting, terms, pool
        users, items = fitting.graph.normalised()
        self._inputs = [(signals, as_floats(scale), as_floats(scale * items.scale)) for signals, scale in inputs]
        self._user_weights, self._item_squares = as_floats(users.scale**2), as_floats(items.scale**2)
        self._exit, self._ones = as_floats(1 / items.scale), as_floats(np.ones(len(items.scale)))
        passes = [spectrum.padded(spectrum.among_top(edge)) for edge in (0, *terms.band_edges)]
        self._bands = [_used_blocks(spectrum.basis, as_floats(band)) for band in np.diff(passes, axis=0)]

    def for_each_panel(self, start: Callable[[], Callable[[slice, Floats], None]]) -> None:
        """Call `start` for each thread. What it returns gets runs of users, as users x inputs x terms x candidates."""
        graph, consumers = self._fitting.graph, {}

        def consume(first: int, responses: Floats, some: slice) -> None:
            if (thread := get_ident()) not in consumers:
                consumers[thread] = start()
            consumers[thread](slice(first + some.start, first + some.stop), responses[some])

        def start_panels(backend: Backend, lanes: int) -> Callable[[slice], None]:
            items, users = backend.empty(graph.n_items, lanes), backend.empty(graph.by_user.n_rows, lanes)

            def respond(run: slice) -> None:
                pool = self._pool[run].clip(0)
                rows, places = np.unique(pool), backend.put(pool * np.int64(lanes) + np.arange(len(pool))[:, None])
                responses = np.empty((len(pool), len(self._inputs), self._terms.size, pool.shape[1]), np.float32)
                for number, (signals, scale, entry) in enumerate(self._inputs):
                    some, exits = signals.part(run), self._exit[pool]
                    hopped = [each * exits for each in self._hops(backend, some, entry, items, users, places)]
                    passed = self._passes(backend, some, scale, items, rows, places)
                    responses[:, number] = np.stack([*hopped, *passed], axis=1)
                # A device's panels are wide enough to share among the host's threads.
                backend.workers.for_each_run(len(pool), BLOCK, partial(consume, run.start, responses))

            return respond

        self._fitting.backend.for_each_panel(len(self._pool), graph.n_nodes, start_panels)

    def _hops(
        self, backend: Backend, signals: SparseRows, entry: Floats, items: Panel, users: Panel, places: Panel
    ) -> Iterator[Floats]:
        graph, gain = self._fitting.graph, self._terms.gain
        for step, node in enumerate(self._terms.nodes):
            if step == 0:
                backend.hop_from_signals(graph.by_item, signals, entry, users, self._user_weights)
                backend.hop(graph.by_item, users, items, self._item_squares, gain=gain)
                backend.add_signals(signals, entry, -gain * node, items)
            else:
                backend.hop(graph.by_user, items, users, self._user_weights)
                backend.hop(graph.by_item, users, items, self._item_squares, gain=gain, keep=-gain * node)
            yield backend.fetch(items.take(places))

    def _passes(
        self, backend: Backend, signals: SparseRows, scale: Floats, items: Panel, rows: Indices, places: Panel
    ) -> Iterator[Floats]:
        items[backend.put(rows)] = 0
        for basis, weights in self._bands:
            if len(basis):
                loadings = backend.project(signals, scale, basis, weights, items.shape[1])
                backend.add_low_rank(LowRank(basis, loadings, self._ones, self._ones), items, rows)
            yield backend.fetch(items.take(places))


def _used_blocks(basis: Floats, weights: Floats) -> tuple[Floats, Floats]:
    used = np.flatnonzero(weights.any(axis=1))
    blocks = slice(used[0], used[-1] + 1) if len(used) else slice(0)
    return basis[blocks], weights[blocks]
