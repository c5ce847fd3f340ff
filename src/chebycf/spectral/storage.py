"""A filter as arrays and a description, and back.

The kernels do not check bounds, so the way back checks every shape and index that they will trust.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import NDArray

from chebycf.checks import number
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.kernels.arrays import BLOCK, SparseRows
from chebycf.spectral.adaptation import Adaptation
from chebycf.spectral.filter import Branch, Filter
from chebycf.spectral.graph import Graph
from chebycf.spectral.weighting import Weighting

type Arrays = Mapping[str, NDArray[Any]]

_ITEM_TERMS = "bias", "fallback"
_BASES = "basis", "input_basis"


def filter_to_arrays(graph_filter: Filter) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return the filter's entries of the manifest, and its arrays."""
    arrays = nest_arrays("graph", _graph_arrays(graph_filter.graph))
    descriptions: list[dict[str, Any]] = []
    homes: dict[int, str] = {}  # A basis that several branches share is stored once.
    for place, branch in enumerate(graph_filter.branches):
        parts = vars(branch) | {"polynomial": branch.polynomial.coef}
        descriptions.append({"upper": float(branch.polynomial.domain[1])})
        for name in _BASES:
            if (basis := parts.pop(name)) is not None:
                descriptions[-1][name] = homes.setdefault(id(basis), f"branch{place}.{name}")
                arrays[descriptions[-1][name]] = basis
        if (adaptation := parts.pop("adaptation")) is not None:
            parts |= vars(adaptation)
            descriptions[-1]["power"] = parts.pop("power")
        arrays |= nest_arrays(f"branch{place}", parts)
    terms = {name: getattr(graph_filter, name) for name in _ITEM_TERMS}
    manifest = {"weighting": asdict(graph_filter.weighting), "branches": descriptions}
    return manifest, arrays | {name: term for name, term in terms.items() if term is not None}


def filter_from_arrays(manifest: dict[str, Any], arrays: Arrays, n_users: int, n_items: int) -> Filter:
    graph = _graph(nested_arrays("graph", arrays), n_users, n_items)
    branches = tuple(
        _branch(description, nested_arrays(f"branch{place}", arrays), arrays, graph)
        for place, description in enumerate(manifest["branches"])
    )
    terms = {name: checked(arrays, name, np.float64, n_items) for name in _ITEM_TERMS if name in arrays}
    return Filter(graph, branches, _weighting(manifest["weighting"]), **terms)


def _weighting(entry: dict[str, Any]) -> Weighting:
    half_life = None if entry["half_life"] is None else number("its half-life", entry["half_life"], 1e-300, 1e300)
    return Weighting(half_life, number("its damping", entry["damping"], -4, 4), bool(entry["personalised"]))


def _graph_arrays(graph: Graph) -> Arrays:
    arrays = {name: getattr(graph, name) for name in ("item_indices", "user_bounds", "item_bounds")}
    for side in ("by_user", "by_item"):
        parts = getattr(graph, side)._asdict()
        arrays |= nest_arrays(side, {name: part for name, part in parts.items() if part is not None})
    return arrays


def _graph(arrays: Arrays, n_users: int, n_items: int) -> Graph:
    item_indices = checked(arrays, "item_indices", np.int32, n_items)
    if not np.array_equal(np.sort(item_indices), np.arange(n_items)):
        raise ValueError("its graph does not hold each item once")
    return Graph(
        by_user=_edges(nested_arrays("by_user", arrays), n_users, n_items),
        by_item=_edges(nested_arrays("by_item", arrays), n_items, n_users),
        item_indices=item_indices,
        user_bounds=arrays["user_bounds"],
        item_bounds=checked(arrays, "item_bounds", np.int64, len(arrays["user_bounds"])),
    )


def _edges(arrays: Arrays, n_rows: int, n_columns: int) -> SparseRows:
    offsets = checked(arrays, "offsets", np.int64, n_rows + 1)
    columns = checked(arrays, "columns", np.int32, offsets[-1])
    values = checked(arrays, "values", np.float32, len(columns)) if "values" in arrays else None
    edges = SparseRows(offsets, columns, values)
    is_within = not len(columns) or 0 <= columns.min() <= columns.max() < n_columns
    if offsets[0] != 0 or offsets.min() < 0 or edges.lengths.min(initial=0) < 0 or not is_within:
        raise ValueError("an edge of its graph is out of range")
    return edges


def _branch(description: dict[str, Any], arrays: Arrays, every_array: Arrays, graph: Graph) -> Branch:
    if not 0 < (upper := float(description["upper"])) < np.inf:
        raise ValueError("a polynomial has no interval")
    n_blocks = len(arrays["weights"])
    shape = n_blocks, graph.n_items, BLOCK
    bases = {
        name: checked(every_array, description[name], np.float32, *shape) for name in _BASES if name in description
    }
    adaptation = None
    if "power" in description:
        adaptation = Adaptation(
            power=float(description["power"]),
            item_probe=checked(arrays, "item_probe", np.float64, graph.n_items),
            loading_probe=checked(arrays, "loading_probe", np.float64, n_blocks, BLOCK),
            tilt=checked(arrays, "tilt", np.float64, n_blocks, BLOCK),
            homophily_range=checked(arrays, "homophily_range", np.float64, 2),
        )
    coefficients = checked(arrays, "polynomial", np.float64, len(arrays["polynomial"]))
    return Branch(
        user_weights=checked(arrays, "user_weights", np.float64, graph.by_user.n_rows),
        item_scale=checked(arrays, "item_scale", np.float64, graph.n_items),
        pre=checked(arrays, "pre", np.float64, graph.n_items),
        post=checked(arrays, "post", np.float64, graph.n_items),
        polynomial=Chebyshev(coefficients, domain=[0, upper]),
        basis=bases["basis"],
        weights=checked(arrays, "weights", np.float64, n_blocks, BLOCK),
        input_basis=bases.get("input_basis"),
        adaptation=adaptation,
    )


def checked(arrays: Arrays, name: str, dtype: type, *shape: int) -> NDArray[Any]:
    if arrays[name].dtype != dtype or arrays[name].shape != shape:
        raise ValueError(f"its array {name!r} has the wrong type or shape")
    return arrays[name]
