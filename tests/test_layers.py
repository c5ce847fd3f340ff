"""Imports point one way, as the table of docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
MODULES = {".".join(file.relative_to(SOURCE).with_suffix("").parts): file for file in SOURCE.rglob("*.py")}


def imports_of(module):
    names = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    packages = {f"{name}.__init__" for name in names if name != "chebycf" and not module.startswith(f"{name}.")}
    return (names | packages) & MODULES.keys()


def folder_of(module):
    return module.split(".")[1] if module.count(".") > 1 else None


def test_a_folder_imports_only_from_those_before_it():
    rows = re.findall(r"^\| (`\w+/`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    order = [None, *re.findall(r"`(\w+)/`", " ".join(rows))]
    assert set(order) == set(map(folder_of, MODULES))
    upward = [
        (module, imported)
        for module in MODULES.keys() - {"chebycf.__init__", "chebycf.__main__"}
        for imported in imports_of(module)
        if order.index(folder_of(imported)) > order.index(folder_of(module))
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    imports = {module: imports_of(module) for module in MODULES}
    assert {"chebycf.errors", "chebycf.report.__init__"} <= set().union(*imports.values())
    TopologicalSorter(imports).prepare()  # Raises an error that names the circle.
