"""The command that erases users and items from a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import chebycf
from chebycf.cli.id_lists import Encoding
from chebycf.cli.options import Device, ModelFile, Quiet, Threads
from chebycf.cli.saving import ChangedOutput, check_model_output, save_changed
from chebycf.errors import DataError, SettingError

Ids = Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeatable.")]
IdFiles = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="One id a line. Repeatable.")]


def forget(
    model: ModelFile,
    output: ChangedOutput,
    user: Ids = None,
    item: Ids = None,
    users: IdFiles = None,
    items: IdFiles = None,
    encoding: Encoding = None,
    device: Device = "cpu",
    threads: Threads = None,
    quiet: Quiet = False,
) -> None:
    """Erase users or items from a model, as if they had never been in the log."""
    if not (user or item or users or items):
        raise SettingError("Say what to forget, with --user, --item, --users or --items.")
    check_model_output(output, *map(str, (users or []) + (items or [])))
    user_ids, item_ids = _ids(user, users, encoding, of_users=True), _ids(item, items, encoding, of_users=False)

    def without(old: chebycf.Model) -> chebycf.Model:
        return old.forget(users=user_ids, items=item_ids, progress=not quiet)

    save_changed(model, without, output, quiet, device=device, threads=threads)


def _ids(given: list[str] | None, files: list[Path] | None, encoding: str | None, *, of_users: bool) -> list[Any]:
    from chebycf.data.reading.id_lists import read_id_list

    ids: list[Any] = list(given or ())
    for file in files or ():
        if isinstance(listed := read_id_list(file, encoding=encoding, of_users=of_users, by_target=False), dict):
            raise DataError(f"{file} is a table of users and items. Give a file of one id a line.")
        ids += listed
    return ids
