"""A fitted model as the arrays and the manifest of its file."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from chebycf import __version__
from chebycf.checks import number, whole_number
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.data.ids import Vocabulary
from chebycf.data.pairs import Pairs
from chebycf.methods.registry import method_named
from chebycf.model import container
from chebycf.model.fitted import Fitted


def save(fitted: Fitted, path: container.Place) -> None:
    entries, arrays = fitted.engine.stored()
    events = fitted.events or _without_users(fitted)
    arrays |= nest_arrays("events", events.to_arrays())
    if fitted.catalogue is not None:
        arrays |= nest_arrays("catalogue", fitted.catalogue.to_arrays())
    manifest = {
        "release": __version__,
        "method": fitted.method.name,
        "settings": asdict(fitted.method),
        "tolerance": fitted.tolerance,
        "seed": fitted.seed,
        "remarks": fitted.remarks,
        "validation": fitted.validation,
        "events": events.metadata(),
    }
    container.write(path, entries | manifest, arrays)


def load(path: container.Place, *, mapped: bool) -> Fitted:
    manifest, arrays = container.read(path, mapped=mapped)
    try:
        events = Events.from_arrays(nested_arrays("events", arrays), manifest["events"])
        titles, method = nested_arrays("catalogue", arrays), method_named(manifest["method"], manifest["settings"])
        catalogue = Catalogue.from_arrays(titles) if titles else None
        n_items = len(method.every_item(events.items, catalogue))
        return Fitted(
            items=events.items,
            rules=events.rules,
            report=events.report,
            kinds=events.kinds,
            events=events if len(events.users) else None,
            catalogue=catalogue,
            method=method,
            tolerance=number("its tolerance", manifest["tolerance"], 0, 1),
            seed=whole_number("its seed", manifest.get("seed", 0), 0),
            engine=method.restore(manifest, arrays, len(events.users), n_items),
            remarks=tuple(map(str, manifest["remarks"])),
            validation=None if manifest["validation"] is None else _evidence(manifest["validation"]),
        )
    except KeyError as error:
        raise container.damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise container.damaged(path, str(error).rstrip(".")) from error


def _without_users(fitted: Fitted) -> Events:
    """Return what the file holds of a log whose events were not kept."""
    nobody = np.empty(0, np.int32)
    events = Events.from_pairs(Vocabulary(nobody), fitted.items, Pairs(nobody, nobody), fitted.report, fitted.rules)
    return replace(events, report=fitted.report, kinds=fitted.kinds)


def _losses(signals: dict[str, Any]) -> dict[str, float]:
    return {title: number("a signal's worth", loss, -1, 1) for title, loss in signals.items()}


def _evidence(entry: dict[str, Any]) -> dict[str, Any]:
    figures = "ndcg@20", "standard_error", "recall@20"
    scores = {
        name: {key: number(f"its {key}", own[key], 0, 2) for key in figures} for name, own in entry["scores"].items()
    }
    if not (entry["chosen"] in scores and entry["baseline"] in scores and isinstance(entry["beats_baseline"], bool)):
        raise ValueError("its evidence has no verdict")
    return entry | {
        "held_out": str(entry["held_out"]),
        "users": whole_number("its users", entry["users"], 0),
        "scores": scores,
        **({"signals": _losses(entry["signals"])} if "signals" in entry else {}),
    }
