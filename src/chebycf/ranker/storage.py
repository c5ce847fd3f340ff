"""A ranker as arrays and a description, and back, with every index that the kernels trust checked."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from chebycf.checks import number, one_of, whole_number
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.kernels.arrays import BLOCK, SparseRows, count_blocks
from chebycf.kernels.cpu.ranker.neighbours import LEVEL_BITS, TOP_LEVEL
from chebycf.kernels.cpu.ranker.network import UNITS
from chebycf.ranker.clock import STEPS, Clock
from chebycf.ranker.content.description import Content
from chebycf.ranker.content.matching import Profiles
from chebycf.ranker.content.odds import N_WEIGHTS, Odds
from chebycf.ranker.graphs import Graphs
from chebycf.ranker.items.baskets import Baskets
from chebycf.ranker.items.complements import Complements
from chebycf.ranker.layout import Layout
from chebycf.ranker.learning import Knowledge
from chebycf.ranker.setting import MOST_OTHER_KINDS, Holdout, Setting
from chebycf.scoring.history import UNKNOWN_KIND
from chebycf.spectral.bands import Bands
from chebycf.spectral.storage import checked
from chebycf.tables.neighbours import Neighbours

_ENTRIES_AT_ONCE = 1 << 20
_LARGEST = 1e300
_MOST_USERS = 1 << 38


def stored(
    setting: Setting, graphs: Graphs, knowledge: Knowledge, baskets: Baskets | None, content: Content, layout: Layout
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    entry = {
        "setting": asdict(setting),
        "tables": graphs.table_names,
        "traits": graphs.trait_names,
        "inputs": layout.inputs,
        "baskets": baskets is not None,
        "worth": content.worth,
        "reaches": [knowledge.odds.reaches[question] for question in setting.questions],
        "n_terms": None if content.profiles is None else content.profiles.terms.shape[1],
        "learned": {name: getattr(knowledge, name) for name in ("trend", "n_events", "rank")},
    }
    arrays = {
        **graphs.tables._asdict(),
        **graphs.bands._asdict(),
        "traits": graphs.traits,
        "counts": graphs.counts,
        "lifts": graphs.lifts,
        "odds": knowledge.odds.weights,
        **{f"networks{place}": knowledge.networks[question] for place, question in enumerate(setting.questions)},
    }
    if baskets is not None:
        table, reaches, merits = baskets.complements
        arrays |= nest_arrays(
            "baskets", {**table._asdict(), "reaches": reaches, "merits": merits, **baskets.bands._asdict()}
        )
    if content.profiles is not None:
        terms, vectors = content.profiles
        rows = SparseRows.of(terms.indptr, terms.indices, terms.data)
        arrays |= nest_arrays("terms", rows._asdict()) | nest_arrays("vectors", vectors._asdict())
    return {"ranker": entry}, {f"ranker.{name}": array for name, array in arrays.items()}


def restored(
    manifest: dict[str, Any], every_array: Mapping[str, NDArray[Any]], n_items: int
) -> tuple[Setting, Graphs, Knowledge, Baskets | None, Content]:
    entry, arrays = manifest["ranker"], {name.removeprefix("ranker."): array for name, array in every_array.items()}
    setting, table_names, trait_names = _setting(entry["setting"]), tuple(entry["tables"]), tuple(entry["traits"])
    finite = partial(_finite, arrays)
    counts = checked(arrays, "counts", np.int64, n_items)
    if counts.min() < 0 or counts.max() > _MOST_USERS:
        raise ValueError("an item's number of users is out of range")
    graphs = Graphs(
        table_names,
        _tables(arrays, finite("scales", len(table_names) * n_items), n_items),
        _bands(arrays, n_items, least_width=1),
        trait_names,
        finite("traits", n_items, len(trait_names)),
        counts,
        finite("lifts", n_items),
        setting.clock.now if setting.clock else 0,
    )
    layout, learned = Layout(setting, graphs), entry["learned"]
    if list(layout.inputs) != entry["inputs"] or not table_names or len(set(table_names)) < len(table_names):
        raise ValueError("its signals are not those of its log")
    names = [f"networks{place}" for place in range(len(setting.questions))]
    networks = [finite(name, len(arrays[name]), len(layout.inputs) + 2, UNITS) for name in names]
    for trait in learned["trend"], setting.candidate_trend:
        one_of("its trend", trait, *trait_names)
    reaches = [number("a reach of its pools", reach, 1e-30, 1) for reach in entry["reaches"]]
    knowledge = Knowledge(
        dict(zip(setting.questions, networks, strict=True)),
        learned["trend"],
        whole_number("its number of events", learned["n_events"], 0),
        whole_number("its rank", learned["rank"], 1),
        manifest["validation"],
        Odds(finite("odds", N_WEIGHTS), dict(zip(setting.questions, reaches, strict=True))),
    )
    baskets = _baskets(nested_arrays("baskets", arrays), n_items) if entry["baskets"] else None
    worth = {view: number("a weight of its attributes", own, 1e-300, 1) for view, own in entry["worth"].items()}
    profiles = None if entry["n_terms"] is None else _profiles(arrays, entry["n_terms"], n_items)
    return setting, graphs, knowledge, baskets, Content(worth, profiles)


def _profiles(arrays: Mapping[str, NDArray[Any]], n_terms: int, n_items: int) -> Profiles:
    own = nested_arrays("terms", arrays)
    offsets = checked(own, "offsets", np.int64, n_items + 1)
    rows = SparseRows(offsets, checked(own, "columns", np.int32, offsets[-1]), _finite(own, "values", offsets[-1]))
    terms = rows.to_scipy(whole_number("its number of terms", n_terms, 1, len(rows.columns) + 1))
    terms.check_format()
    return Profiles(terms, _bands(nested_arrays("vectors", arrays), n_items))


def _finite(arrays: Mapping[str, NDArray[Any]], name: str, *shape: int) -> NDArray[Any]:
    if not np.isfinite(array := checked(arrays, name, np.float32, *shape)).all():
        raise ValueError(f"its array {name!r} is not finite")
    return array


def _baskets(arrays: Mapping[str, NDArray[Any]], n_items: int) -> Baskets:
    scales, reaches, merits = (_finite(arrays, name, n_items) for name in ("scales", "reaches", "merits"))
    if reaches.min() < 0 or merits.min() < 0:
        raise ValueError("a weight of its baskets is negative")
    return Baskets(Complements(_tables(arrays, scales, n_items), reaches, merits), _bands(arrays, n_items))


def _bands(arrays: Mapping[str, NDArray[Any]], n_items: int, least_width: int = 0) -> Bands:
    width = BLOCK * count_blocks(max((*arrays["basis"].shape[1:], least_width)))
    values = _finite(arrays, "values", min(len(arrays["values"]), width))
    if (values <= 0).any():
        raise ValueError("one of its eigenvalues is not positive")
    return Bands(checked(arrays, "basis", np.int8, n_items, width), _finite(arrays, "lengths", n_items), values)


def _setting(entry: dict[str, Any]) -> Setting:
    def kinds(name: str) -> tuple[int, ...]:
        return tuple(whole_number("an event type", kind, 0, UNKNOWN_KIND - 1) for kind in entry[name])

    whole_number("its number of event types", len(entry["kinds"]), 0, MOST_OTHER_KINDS)
    weight = entry["typical_weight"]
    return Setting(
        clock=None if entry["clock"] is None else _clock(entry["clock"]),
        ordered=bool(entry["ordered"]),
        holdout=one_of("its holdout", entry["holdout"], *get_args(Holdout.__value__)),
        targets=kinds("targets"),
        kinds=kinds("kinds"),
        typical_weight=None if weight is None else number("its typical weight", weight, 1e-40, 1e40),
        repeats=bool(entry["repeats"]),
        returning=bool(entry["returning"]),
        described=bool(entry["described"]),
    )


def _clock(entry: dict[str, Any]) -> Clock:
    def time(value: object) -> float:
        return number("a time", value, -_LARGEST, _LARGEST)

    whole_number("its clock's steps", len(entry["steps"]), STEPS + 1, STEPS + 1)
    doubtful = tuple((time(low), time(high)) for low, high in entry["doubtful"])
    span = number("its span", entry["span"], 1 / _LARGEST, _LARGEST)
    return Clock(time(entry["now"]), span, doubtful, tuple(map(time, entry["steps"])))


def _tables(arrays: Mapping[str, NDArray[Any]], scales: NDArray[Any], n_items: int) -> Neighbours:
    """The kernels' scratch holds each item once, so a row is no longer than that, and its values are positive."""
    offsets = checked(arrays, "offsets", np.int64, len(scales) + 1)
    entries, lengths = checked(arrays, "entries", np.uint32, offsets[-1]), np.diff(offsets)
    is_sound = offsets[0] == 0 == offsets.min() and 0 <= lengths.min() <= lengths.max() <= n_items and scales.min() >= 0
    for first in range(0, len(entries), _ENTRIES_AT_ONCE):
        some = entries[first : first + _ENTRIES_AT_ONCE]
        is_sound &= some.max() >> LEVEL_BITS < n_items and (some & TOP_LEVEL).all()
    if not is_sound:
        raise ValueError("an entry of its tables is out of range")
    return Neighbours(offsets, scales, entries)
