"""A fitted model as the arrays and the manifest of its file."""

from dataclasses import asdict

from chebycf import __version__
from chebycf.data.arrays import nest_arrays, nested_arrays
from chebycf.data.catalogue import Catalogue
from chebycf.data.events import Events
from chebycf.methods.registry import method_named
from chebycf.model import container
from chebycf.model.filter_arrays import filter_from_arrays, filter_to_arrays
from chebycf.model.fitted import Fitted
from chebycf.model.table_arrays import table_from_arrays, table_to_arrays


def save(fitted: Fitted, path: container.Place) -> None:
    filter_entries, arrays = filter_to_arrays(fitted.filter)
    arrays |= nest_arrays("events", fitted.events.to_arrays())
    if fitted.catalogue is not None:
        arrays |= nest_arrays("catalogue", fitted.catalogue.to_arrays())
    table_entry = None
    if fitted.table is not None:
        table_entry, rows = table_to_arrays(fitted.table)
        arrays |= nest_arrays("table", rows)
    manifest = {
        "release": __version__,
        "method": fitted.method.name,
        "settings": asdict(fitted.method),
        "tolerance": fitted.tolerance,
        "remarks": fitted.remarks,
        "validation": fitted.validation,
        "events": fitted.events.metadata(),
        "table": table_entry,
    }
    container.write(path, manifest | filter_entries, arrays)


def load(path: container.Place) -> Fitted:
    manifest, arrays = container.read(path)
    try:
        events = Events.from_arrays(nested_arrays("events", arrays), manifest["events"])
        titles = nested_arrays("catalogue", arrays)
        table, rows = manifest["table"], nested_arrays("table", arrays)
        return Fitted(
            events=events,
            catalogue=Catalogue.from_arrays(titles) if titles else None,
            method=method_named(manifest["method"], manifest["settings"]),
            tolerance=float(manifest["tolerance"]),
            filter=filter_from_arrays(manifest, arrays, len(events.users), len(events.items)),
            remarks=tuple(manifest["remarks"]),
            validation=manifest["validation"],
            table=None if table is None else table_from_arrays(table, rows, len(events.items)),
        )
    except KeyError as error:
        raise container.damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError) as error:
        raise container.damaged(path, str(error).rstrip(".")) from error
