"""Targets for the parsers that are our own. Each takes any bytes, and fails unless the outcome is right or a refusal.
It returns whether the input was taken.

PYTHONPATH=tests python tests/fuzzing.py TARGET [-max_total_time=180] runs one under atheris.
"""

import io
import json
import pkgutil
import re
import sys
import tempfile
import warnings
from contextlib import redirect_stdout, suppress
from copy import deepcopy
from functools import cache
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path

import numpy as np
from graphs import drifting

import chebycf

WORDS = [
    "0",
    "1",
    "7",
    "007",
    "-1",
    "3.0",
    "é",
    "user",
    "item",
    str(2**63),
    "::",
    *',;#"  \t\n\n\r\v\f\0\ufeff\xa0\x85',
]
VALUES = None, True, 0, -1, 1, 3, 2**31, 2**70, 10**400, 0.5, 1e308, np.nan, "", "x", "\ud800", [], [0], {}, {"a": 1}
ENTRIES = 0, -1, 1, 2, 31, 255, 2**15, 2**31 - 1, -(2**31), 2**62, 1e38, 1e308, np.inf, np.nan
DTYPES = np.uint8, np.uint16, np.int32, np.int64, np.float32, np.float64


class Choices:
    def __init__(self, data):
        self._bytes = chain(data, repeat(0))

    def below(self, limit):
        return (next(self._bytes) + (256 * next(self._bytes) if limit > 256 else 0)) % limit

    def of(self, options):
        return options[self.below(len(options))]


def adjacency(data):
    """Bytes below 250 stand for words and separators, so that most inputs are text."""
    content = b"".join(WORDS[byte % len(WORDS)].encode() if byte < 250 else bytes([byte]) for byte in data)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "train.txt").write_bytes(content)
        if sum(data) % 8 == 0:  # Guessing the format may lead to DuckDB, which is slow to start.
            with suppress(chebycf.ChebyCFError):
                chebycf.read_events(path, threads=1)
        try:
            events = chebycf.read_events(path, format="adjacency")
        except chebycf.DataError:
            events = None
    lines = [] if re.search(b"[\0\xfa-\xff]", content) else re.split("[\r\n]", content.decode().replace("\ufeff", ""))
    rows = [words for line in lines if (words := line.split())]
    expected = {(words[0], item) for words in rows for item in words[1:]}
    assert (events is None) == (not expected)
    if expected:
        users = events.users.indices([user for user, _ in expected])
        items = events.items.indices([item for _, item in expected])
        assert min(*users, *items) >= 0
        assert events.matrix.nnz == len(expected) == len(set(zip(users, items, strict=True)))
        assert events.matrix[users, items].all()
        assert len(events.users) == len({words[0] for words in rows})
    return bool(expected)


@cache
def model_files():
    log = drifting(80, 48, 900).assign(weight=lambda log: log.index % 4 - 0.5)
    named = log.astype({"user_id": str, "item_id": str})
    models = [
        chebycf.fit(log, chebycf.ChebyCF(eta=4), table=False),
        chebycf.fit(named, weight_column="weight", catalogue={"1": "é"}, table=False).compile(8),
        chebycf.fit(log, chebycf.SGFCF(eta=4), table=False),
        chebycf.fit(
            log, chebycf.ExtendedChebyCF(eta=4, history_half_life=0.1, trend_half_life=0.1, trending=1), table=True
        ),
    ]
    files = [io.BytesIO() for _ in models]
    for model, file in zip(models, files, strict=True):
        model.save(file)
    return [file.getvalue() for file in files]


def model_header(data):
    """Alter the header's JSON or its bytes. The checksum stays, so the arrays may differ only in where they lie."""
    choices = Choices(data)
    whole = choices.of(model_files())
    end = 8 + int.from_bytes(whole[:8], "little")
    header = json.loads(whole[8:end])
    header["__metadata__"] = {name: json.loads(text) for name, text in header["__metadata__"].items()}
    for _ in range(choices.below(3)):
        alter_json(header, choices)
    if isinstance(header.get("__metadata__"), dict):
        header["__metadata__"] = {name: json.dumps(value) for name, value in header["__metadata__"].items()}
    text = bytearray(json.dumps(header).encode())
    for _ in range(choices.below(4) // 2):
        text[choices.below(len(text))] = choices.below(256)
    text += b" " * choices.below(8)
    return use(len(text).to_bytes(8, "little") + text + whole[end:], choices)


def model_contents(data):
    """Alter the manifest and the arrays, and give the file the checksum that fits."""
    from chebycf.model import container

    choices = Choices(data)
    manifest, arrays = container.read(io.BytesIO(choices.of(model_files())))
    for _ in range(1 + choices.below(2)):
        if choices.below(2):
            alter_json(manifest, choices)
        else:
            alter_array(arrays, choices)
    container.write(file := io.BytesIO(), manifest, arrays)
    return use(file.getvalue(), choices)


def alter_json(value, choices):
    while value:
        key = choices.of(list(value) if isinstance(value, dict) else range(len(value)))
        if not (isinstance(value[key], dict | list) and value[key] and choices.below(8)):
            value[key] = deepcopy(choices.of(VALUES))
            if not choices.below(8):
                del value[key]
            return
        value = value[key]


def alter_array(arrays, choices):
    array = arrays.pop(name := choices.of(sorted(arrays)))
    with np.errstate(all="ignore"):
        poked = array.copy()
        if array.size:
            poked.flat[choices.of([0, -1, choices.below(array.size)])] = np.array(choices.of(ENTRIES)).astype(
                array.dtype
            )
        others = array.astype(choices.of(DTYPES)), array[1:], array[:0], array[::-1], array[None], array * 0, None
    if (altered := choices.of([poked] * 4 + [*others])) is not None:
        arrays[name] = altered


def use(content, choices):
    from chebycf.cli import describing

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", RuntimeWarning)  # Absurd weights may overflow.
        (path := Path(folder) / "model").write_bytes(content)
        try:
            model = chebycf.load(path, threads=1)
        except chebycf.ModelFileError:
            return False
        items, log = model.item_ids[:3], drifting(80, 48, 30, seed=1)
        calls = [
            lambda: describing.info(path),
            lambda: describing.info(path, as_json=True),
            lambda: model.recommend(n=25),
            lambda: model.recommend_for(items, allow=model.item_ids[::2]),
            lambda: model.similar_items(items),
            lambda: model.explain(model.user_ids[0], items[0]),
            lambda: model.save(io.BytesIO()),
            choices.of([model.compile, lambda: model.update(log), lambda: chebycf.evaluate(model, log)]),
        ]
        for call in calls:
            with suppress(chebycf.ChebyCFError):
                call()
    return True


TARGETS = {target.__name__: target for target in (adjacency, model_header, model_contents)}

if __name__ == "__main__":
    import atheris

    # Numba cannot compile instrumented code, so the kernels are imported first.
    for kernels in pkgutil.iter_modules(import_module("chebycf.kernels.cpu").__path__, "chebycf.kernels.cpu."):
        import_module(kernels.name)
    with atheris.instrument_imports(include=["chebycf"], exclude=["chebycf.kernels"]):
        import_module("chebycf.model.model")
    atheris.Setup([sys.argv[0], "-len_control=0", "-max_len=64", *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
