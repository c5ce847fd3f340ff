"""Finding the manual's examples, and running them as a reader would, in a folder that holds a small shop's files."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from graphs import drifting

from chebycf.data.generated import shop_log

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

_NOT_PROGRAMS = {"", "csv", "json", "jsonl", "math", "text", "toml", "yaml"}
# What shows that an example needs a library that not every environment has.
_SIGNS = {
    "rectools": r"(from|import) \S*rectools",
    "lenskit": r"(from|import) \S*lenskit",
    "implicit": r"(from|import) \S*implicit",
    "pyspark": r"pyspark|chebycf\.spark|--spark",
    "sentence_transformers": r"sentence_transformers",
    "torch": r"\bcuda\b",
}


@dataclass(frozen=True)
class Example:
    language: str
    code: str

    @property
    def library(self):
        return next((library for library, sign in _SIGNS.items() if re.search(sign, self.code)), None)


def examples(page):
    blocks = re.findall(r"^( *)```(\w*)\n(.*?)^ *```", page.read_text(), re.M | re.S)
    return [
        Example(language, re.sub(f"(?m)^{indent}", "", code))
        for indent, language, code in blocks
        if language not in _NOT_PROGRAMS
    ]


def write_shop(folder):
    """Write every file that an example reads and that no earlier example on its page writes."""
    log = drifting(120, 60, 1200)
    for name in ("gowalla", "my-split"):
        (folder / name).mkdir()
        pairs = log.drop_duplicates(["user_id", "item_id"])
        for part, rows in {"train": pairs[200:], "test": pairs[:200]}.items():
            lines = [" ".join(map(str, [user, *items])) for user, items in rows.groupby("user_id")["item_id"]]
            (folder / name / f"{part}.txt").write_text("\n".join(lines) + "\n")
    items = {"0": "teapot", "6": "mug", "12": "saucer", "18": "spoon", "24": "teacup"}
    log = log.astype({"user_id": str, "item_id": str}).replace({"user_id": {"0": "ann", "1": "bo"}, "item_id": items})
    log["timestamp"] += int(pd.Timestamp("2011-08-01").timestamp()) - log["timestamp"].min()
    log["Quantity"] = np.random.default_rng(0).integers(1, 5, len(log))
    log[50:].to_csv(folder / "orders.csv", index=False)
    log[:50].to_csv(folder / "today.csv", index=False)
    (folder / "events").mkdir()
    log.to_parquet(folder / "events" / "part-0.parquet")
    baskets = shop_log().to_pandas()[:8000]
    baskets["order_id"] = baskets["customer"] + (baskets.groupby("customer").cumcount() // 4).astype(str)
    baskets.to_csv(folder / "baskets.csv", index=False)
    skus = [*sorted(set(log["item_id"])), "milk-jug"]
    shelves = [["Tea", "Garden", "Toys"][0 if not sku.isdecimal() else int(sku) % 3] for sku in skus]
    products = {"sku": skus, "title": [f"{shelf} item {sku}" for shelf, sku in zip(shelves, skus, strict=True)]}
    products |= {"category": shelves, "price": [f"£{4 + place % 9}.50" for place in range(len(skus))]}
    pd.DataFrame(products).to_csv(folder / "products.csv", index=False)
    (folder / "in-stock.txt").write_text("mug\nsaucer\n")


class Reader(ExitStack):
    """Follows a page from its top. `names` are the Python names that the page may take as given."""

    def __init__(self, run, monkeypatch, names):
        super().__init__()
        self._run, self._monkeypatch, self._names, self._address = run, monkeypatch, names, None
        self._server = self.enter_context(ExitStack())
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def follow(self, example):
        code = re.sub(r"\bcuda\b(:\d)?", "torch:cpu", example.code)
        match example.language:
            case "python":
                exec(code, self._names)
            case "sh" | "console":
                prompt = r"\$ " if example.language == "console" else ""
                for line in re.findall(rf"(?m)^{prompt}([^#\n].*)", code.replace("\\\n", " ")):
                    self._type(line)
            case language:
                raise AssertionError(f"No test runs examples in {language}.")

    def _type(self, line):
        match shlex.split(line, comments=True):
            case ["chebycf", "serve", *arguments]:
                self._serve(arguments)
            case ["chebycf", *arguments] if not {"|", "<", ">", "&&"} & set(arguments):
                self._run(*arguments)
            case ["chebycf" | "cat" | "echo" | "head" | "ls" | "printf", *_]:
                _shell(line)
            case ["curl", *_]:
                assert self._address, "No example before this one starts the server."
                assert "localhost:8000" in line
                line = line.replace("curl", "curl --fail-with-body --noproxy '*'", 1)
                _shell(line.replace("localhost:8000", self._address))
            case ["export", assignment, *_]:
                name = assignment.partition("=")[0]
                self._monkeypatch.setenv(name, _shell(f'{line}\nprintf %s "${name}"'))
            # The rest would take hours or a cluster, so only their names are checked.
            case ["pip", "install", target]:
                assert set(re.findall(r"\w+", target)) <= EXTRAS.keys()
            case ["make", target, *_]:
                _shell(f"make --dry-run --directory {shlex.quote(str(ROOT))} {target}")
            case ["python", script, *arguments] if script.startswith("benchmarks/"):
                source = (ROOT / script).read_text()
                assert [word for word in arguments if word.startswith("--") and f'"{word}"' not in source] == []
            case ["spark-submit", *_]:
                pass
            case _:
                raise AssertionError(f"No test knows how to run: {line}")

    def _serve(self, arguments):
        """Whatever the page says, start one worker, on a free port of loopback."""
        self._server.close()
        kept = shlex.split(re.sub(r"--(host|port|workers)[ =]\S+", "", shlex.join(arguments)))
        command = ["chebycf", "serve", *kept, "--host", "127.0.0.1", "--port", "0"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self._server.callback(server.communicate)
        self._server.callback(server.terminate)
        for line in server.stdout:
            print(line, end="")
            if found := re.search(r"Serving on http://(\S+:\d+)", line):
                self._address = found[1]
                return
        raise AssertionError("The server did not start.")


def _shell(line):
    ended = subprocess.run(["bash", "-eo", "pipefail", "-c", line], capture_output=True, text=True)
    assert ended.returncode == 0, (line, ended.stdout, ended.stderr)
    return ended.stdout
