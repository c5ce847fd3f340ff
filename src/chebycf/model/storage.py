"""A fitted model as the arrays and the manifest of its file."""

from dataclasses import asdict
from typing import Any

import numpy as np

from chebycf import __version__
from chebycf.checks import number, whole_number
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.methods.registry import method_named
from chebycf.model import container
from chebycf.model.detached import GraphFacts
from chebycf.model.filter_arrays import checked, filter_from_arrays, filter_to_arrays
from chebycf.model.fitted import Fitted
from chebycf.model.table_arrays import table_from_arrays, table_to_arrays
from chebycf.spectral.table import ItemTable


def save(fitted: Fitted, path: container.Place) -> None:
    filter_entries, arrays = filter_to_arrays(fitted.filter)
    arrays |= nest_arrays("events", fitted.events.to_arrays())
    if fitted.catalogue is not None:
        arrays |= nest_arrays("catalogue", fitted.catalogue.to_arrays())
    manifest = {
        "release": __version__,
        "method": fitted.method.name,
        "settings": asdict(fitted.method),
        "tolerance": fitted.tolerance,
        "remarks": fitted.remarks,
        "validation": fitted.validation,
        "events": fitted.events.metadata(),
        "table": _add_table("table", fitted.table, arrays),
        "similar": _add_table("similar", fitted.similar, arrays),
    }
    if (detached := fitted.detached) is not None:
        facts = dict(vars(detached))
        arrays["item_counts"] = facts.pop("item_counts")
        manifest["detached"] = facts
    container.write(path, manifest | filter_entries, arrays)


def load(path: container.Place) -> Fitted:
    manifest, arrays = container.read(path)
    try:
        events = Events.from_arrays(nested_arrays("events", arrays), manifest["events"])
        titles = nested_arrays("catalogue", arrays)
        n_items = len(events.items)
        if ("detached" in manifest) == bool(len(events.users)):
            raise ValueError("its users do not match its kind")
        return Fitted(
            events=events,
            catalogue=Catalogue.from_arrays(titles) if titles else None,
            method=method_named(manifest["method"], manifest["settings"]),
            tolerance=number("its tolerance", manifest["tolerance"], 0, 1),
            filter=filter_from_arrays(manifest, arrays, len(events.users), n_items),
            remarks=tuple(map(str, manifest["remarks"])),
            validation=None if manifest["validation"] is None else _evidence(manifest["validation"]),
            table=_table("table", manifest, arrays, n_items),
            similar=_table("similar", manifest, arrays, n_items) if "similar" in manifest else None,
            detached=_detached(manifest, arrays, n_items) if "detached" in manifest else None,
        )
    except KeyError as error:
        raise container.damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise container.damaged(path, str(error).rstrip(".")) from error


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
    }


def _add_table(name: str, table: ItemTable | None, arrays: dict[str, Any]) -> dict[str, Any] | None:
    """Put a table's rows among the arrays, and return its entry of the manifest."""
    if table is None:
        return None
    entry, rows = table_to_arrays(table)
    arrays |= nest_arrays(name, rows)
    return entry


def _table(name: str, manifest: dict[str, Any], arrays: container.Arrays, n_items: int) -> ItemTable | None:
    return None if manifest[name] is None else table_from_arrays(manifest[name], nested_arrays(name, arrays), n_items)


def _detached(manifest: dict[str, Any], arrays: container.Arrays, n_items: int) -> GraphFacts:
    entry, counts = manifest["detached"], checked(arrays, "item_counts", np.int64, n_items)
    rank, hops, components = (whole_number(f"its {name}", entry[name], 0) for name in ("rank", "hops", "components"))
    return GraphFacts(rank, hops, components, bool(entry["weighted"]), counts)
