"""The model file's envelope: named arrays and a JSON manifest in one versioned, checksummed safetensors file."""

import json
import mmap
import os
import re
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save, save_file

from chebycf.atomic import replacing
from chebycf.errors import ModelFileError
from chebycf.kernels.memory import require_memory

FORMAT_VERSIONS = 1, 2, 3

Arrays = Mapping[str, NDArray[Any]]
type Place = str | os.PathLike[str] | BinaryIO

_KEY = "chebycf"
_DTYPES = {f"{kind.upper()}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)}
_LONGEST_HEADER = 100_000_000  # The safetensors format's own limit.


def write(path: Place, manifest: Mapping[str, Any], arrays: Arrays) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(manifest)
    envelope = {
        "format": FORMAT_VERSIONS[-1],
        "checksum": _checksum(text, contiguous, FORMAT_VERSIONS[-1]),
        "manifest": text,
    }
    if not isinstance(path, str | os.PathLike):
        path.write(save(contiguous, {_KEY: json.dumps(envelope)}))
        return
    with replacing(path) as scratch:
        try:
            save_file(contiguous, scratch, {_KEY: json.dumps(envelope)})
        except SafetensorError as error:
            number = re.search(r"os error (\d+)", str(error))
            raise OSError(int(number[1]), "") if number else OSError(str(error)) from error


def read(path: Place, *, mapped: bool = False) -> tuple[dict[str, Any], Arrays]:
    """Return the manifest, and the arrays as read-only views of the file's bytes. The library's reader would copy."""
    memory: mmap.mmap | bytes
    try:
        if isinstance(path, str | os.PathLike):
            with Path(path).expanduser().open("rb", buffering=0) as file:
                length = _checked_header_length(path, file)
                if not mapped:
                    require_memory(os.fstat(file.fileno()).st_size, f"The model file {path}", "Pass mapped=True.")
                file.seek(0)
                memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else file.read()
        else:
            memory = path.read()
            length = _checked_header_length(path, BytesIO(memory))
    except OSError as error:
        raise ModelFileError(f"Cannot read the model file {path}: {error.strerror or error}.") from error
    try:
        return _parse(path, memory, length)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(path, "its header does not describe its contents") from error


def would_destroy_other_data(path: Path) -> bool:
    """Say whether the path holds something that is not a model file, whole or damaged."""
    if not path.is_file() or path.stat().st_size == 0 or path.suffix == ".chebycf":
        return False
    with path.open("rb") as file:
        return _header_length(file) is None


def is_model_file(path: Path) -> bool:
    """Say whether the path holds what is meant for a model file, whole or damaged."""
    return path.is_file() and not would_destroy_other_data(path)


def _header_length(file: BinaryIO) -> int | None:
    length, opening = int.from_bytes(file.read(8), "little"), file.read(1)
    return length if opening == b"{" and length <= _LONGEST_HEADER else None


def _checked_header_length(path: Place, file: BinaryIO) -> int:
    if (length := _header_length(file)) is None:
        raise ModelFileError(f"{path} is not a chebycf model file. `chebycf fit` writes one.")
    return length


def damaged(path: Place, fault: object) -> ModelFileError:
    return ModelFileError(f"The model file {path} is damaged: {fault}. Copy it again, or fit the model again.")


def _parse(path: Place, memory: mmap.mmap | bytes, length: int) -> tuple[dict[str, Any], Arrays]:
    start = 8 + length
    if start > len(memory):
        raise damaged(path, "it is cut short")
    header = json.loads(memory[8:start])
    metadata = header.pop("__metadata__", {})
    if _KEY not in metadata:
        raise ModelFileError(f"{path} is a safetensors file, but not a chebycf model file.")
    envelope = json.loads(metadata[_KEY])
    if envelope["format"] not in FORMAT_VERSIONS:
        raise ModelFileError(
            f"The model file {path} has format version {envelope['format']!r}, and this release reads up to "
            f"{FORMAT_VERSIONS[-1]}. Upgrade chebycf to open a file from a newer release."
        )
    end = start + max(entry["data_offsets"][1] for entry in header.values())
    if end != len(memory):
        raise damaged(path, f"it has {len(memory):,} bytes where its header describes {end:,}")
    data = np.frombuffer(memory, np.uint8, offset=start)
    arrays = {
        name: data[slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
    }
    if not all(array.flags.aligned for array in arrays.values()):
        raise damaged(path, "its arrays are not aligned")
    if envelope["checksum"] != _checksum(envelope["manifest"], arrays, envelope["format"]):
        raise damaged(path, "its checksum does not match")
    return json.loads(envelope["manifest"]), arrays


def _checksum(manifest: str, arrays: Arrays, version: int) -> int:
    names = sorted(arrays)
    layout = [(name, arrays[name].dtype.name, arrays[name].shape) for name in names]
    checksum = zlib.crc32(json.dumps([manifest, layout, version] if version >= 3 else [manifest, layout]).encode())
    for name in names:
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return checksum
