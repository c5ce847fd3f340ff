"""The reference pages, against the real signatures and options."""

import inspect
import pkgutil
import re
from annotationlib import Format
from pathlib import Path

import pytest
import typer

import chebycf
from chebycf.cli.app import app
from chebycf.data.options import ReadOptions

DOCS = Path(__file__).parent.parent / "docs"
PYTHON = (DOCS / "reference-python.md").read_text()
SECTIONS = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#|\Z)", (DOCS / "reference-commands.md").read_text(), re.M | re.S))
COMMANDS = typer.main.get_command(app).commands


def first_cells(text):
    """Return each piece of code in the first column of the text's tables."""
    return [code for cell in re.findall(r"^\| (`.*?) \|", text, re.M) for code in re.findall(r"`(.*?)`", cell)]


CALLS = dict(re.fullmatch(r"([\w.]+)(\(.*\))", code).groups() for code in first_cells(PYTHON) if "(" in code)


@pytest.mark.parametrize("name", CALLS)
def test_a_signature_is_the_real_one(name):
    if name.startswith("spark."):
        pytest.importorskip("pyspark")
    module, _, rest = name.partition(".")
    real = inspect.signature(
        pkgutil.resolve_name(f"chebycf.{module}:{rest}" if rest and module.islower() else f"chebycf:{name}"),
        annotation_format=Format.STRING,
    )
    plain = [each.replace(annotation=each.empty) for each in real.parameters.values() if each.name != "self"]
    assert re.fullmatch(re.escape(CALLS[name]).replace(r"\.\.\.", r"\(.*\)"), str(inspect.Signature(plain)))


def test_every_public_name_and_reading_option_is_there():
    assert set(chebycf.__all__) <= set(re.findall(r"`(\w+)[`(]", PYTHON))
    members = {f"Model.{name}" for name in vars(chebycf.Model) if not name.startswith("_")}
    assert {code.partition("(")[0] for code in first_cells(PYTHON) if code.startswith("Model.")} == members
    assert set(first_cells(PYTHON.partition("## Reading options")[2])) == ReadOptions.__optional_keys__


def test_every_command_is_there():
    assert {name for name in SECTIONS if name.islower()} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_options_and_defaults_are_the_real_ones(name):
    groups = [name, *re.findall(r"\[([A-Z]+)\](?!\.)", re.search(r"`chebycf .*?`", SECTIONS[name])[0])]
    listed = [code for group in groups for code in first_cells(SECTIONS[group])]
    real = []
    for option in COMMANDS[name].params:
        first, *others = *option.opts, *option.secondary_opts
        if first.startswith("-"):
            has_default = option.default is not None and not isinstance(option.default, bool)
            real += [f"{first} {option.default}" if has_default else first, *others]
    assert sorted(listed) == sorted(real)
