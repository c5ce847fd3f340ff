"""The `info` command."""

import json
from typing import Any

import chebycf
from chebycf.cli.options import Json, ModelFile
from chebycf.cli.output import show


def info(model: ModelFile, as_json: Json = False) -> None:
    """Show what a model file holds."""
    from chebycf.scoring.evidence import evidence_lines

    facts: dict[str, Any] = chebycf.load(model).info() | {"bytes": model.expanduser().stat().st_size}
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    evidence, remarks = facts.pop("validation"), [("remark", remark) for remark in facts.pop("remarks")]
    show((), [(name, _spelt(value)) for name, value in facts.items()] + remarks)
    if evidence:
        print()
        show((), [[line] for line in evidence_lines(evidence)])


def _spelt(fact: Any) -> str:
    if isinstance(fact, list):
        return ", ".join(map(str, fact))
    if isinstance(fact, dict):
        return ", ".join(f"{name}={value}" for name, value in fact.items())
    return "none" if fact is None else f"{fact:,}" if type(fact) is int else str(fact)
