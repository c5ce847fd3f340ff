"""Describing a catalogue's columns, so that a client can offer them in `where`."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from chebycf.data.catalogue import Catalogue

_MOST_VALUES = 50


def described_columns(catalogue: Catalogue | None) -> list[dict[str, Any]]:
    if catalogue is None:
        return []
    return [_described(catalogue, name) for name, kind in catalogue.kinds.items() if kind != "vector"]


def _described(catalogue: Catalogue, name: str) -> dict[str, Any]:
    (values, rows), kind = catalogue.coded(name), catalogue.kinds[name]
    counts = np.bincount(rows.columns, minlength=len(values))
    places = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    commonest = [{"value": values[place].as_py(), "count": counts.item(place)} for place in places.tolist()]
    span = pc.min_max(values).as_py() if kind == "number" else {}
    return {"name": name, "kind": kind, "distinct": len(values), "values": commonest, **span}
