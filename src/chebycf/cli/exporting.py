"""The command that writes vectors for other systems."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import chebycf
from chebycf.cli.options import ModelFile, Quiet
from chebycf.cli.output import check_destination, deliver

if TYPE_CHECKING:
    import pyarrow as pa

    from chebycf.kernels.arrays import Floats

_ROWS_PER_BATCH = 8192


def vectors(
    model: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .parquet, .jsonl, .csv or .tsv file to write.")],
    users: Annotated[bool, typer.Option("--users", help="Write the users' vectors, and not the items'.")] = False,
    quiet: Quiet = False,
) -> None:
    """Write a vector for each item or user: in one column, or in CSV and TSV in a column for each number."""
    from chebycf.data.writing import check_output

    check_destination(output, None, model)
    loaded, is_flat = chebycf.load(model), check_output(output) in ("csv", "tsv")
    name, ids = ("user_id", loaded.user_ids) if users else ("item_id", loaded.item_ids)
    of_items = None if users else loaded.item_vectors()

    def batch(first: int) -> pa.Table:
        import pyarrow as pa

        run = slice(first, first + _ROWS_PER_BATCH)
        rows = loaded.user_vectors(ids[run]) if of_items is None else of_items[run]
        return pa.table({name: ids[run], **_columns(rows, is_flat)})

    deliver(map(batch, range(0, max(len(ids), 1), _ROWS_PER_BATCH)), output, None, quiet=quiet)


def _columns(rows: Floats, is_flat: bool) -> dict[str, object]:
    import pyarrow as pa

    if is_flat:
        return {f"v{place}": column for place, column in enumerate(rows.T)}
    return {"vector": pa.array(list(rows), pa.list_(pa.float32()))}
