"""The model file: a zip archive of JSON, arrays and tables. It holds no pickle, so opening one runs no code."""

import importlib
import io
import json
import os
import re
import zipfile
from datetime import datetime
from typing import IO, Any

import numpy as np
import polars as pl
import safetensors.numpy

from casecast.errors import CasecastError
from casecast.files import replacing

FORMAT = 1
MAX_BYTES = 4 << 30  # unpacked
_CLASSES: dict[str, type["Stored"]] = {}


class Stored:
    """An object that a model file can hold.

    Its state is its attributes, less those with a leading underscore, which are caches. A value is None, a bool,
    number, str, bytes or datetime, a numeric NumPy array, a polars frame, a `Stored`, or a list, tuple or dict of them.
    """

    def __init_subclass__(cls) -> None:
        _CLASSES[f"{cls.__module__}:{cls.__qualname__}"] = cls

    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class _Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.blobs: list[bytes] = []

    def pack(self, value: Any) -> Any:
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.pack(item) for item in value]
            case tuple():
                return {"tuple": self.pack(list(value))}
            case dict():
                return {"dict": [self.pack(list(pair)) for pair in value.items()]}
            case datetime():
                return {"datetime": value.isoformat()}
            case np.ndarray():
                self.arrays[name := str(len(self.arrays))] = np.require(value, requirements="C")
                return {"array": name}
            case bytes():
                self.blobs.append(value)
                return {"bytes": len(self.blobs) - 1}
            case pl.DataFrame():
                value.write_parquet(table := io.BytesIO())
                return {"table": self.pack(table.getvalue())}
            case Stored():
                return {"object": [f"{type(value).__module__}:{type(value).__qualname__}", self.pack(value.state())]}
        raise CasecastError(f"A model file cannot hold a {type(value).__name__}, only casecast's own parts and data.")


def _class(name: str) -> type[Stored]:
    module = name.partition(":")[0]
    if name not in _CLASSES and re.fullmatch(r"casecast(\.[a-z]\w*)+", module):
        importlib.import_module(module)
    if name not in _CLASSES:
        raise CasecastError(f"The model file needs {name}, which is not part of casecast. If it is yours, import it.")
    return _CLASSES[name]


def _unpack(value: Any, archive: zipfile.ZipFile, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, archive, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(kind, packed)] = value.items()
    content = _unpack(packed, archive, arrays)
    if kind == "object":
        stored = object.__new__(_class(content[0]))
        stored.restore(content[1])
        return stored
    readers: dict[str, Any] = {
        "tuple": tuple,
        "dict": dict,
        "datetime": datetime.fromisoformat,
        "array": arrays.__getitem__,
        "bytes": lambda index: archive.read(f"blobs/{index}"),
        "table": lambda data: pl.read_parquet(io.BytesIO(data)),
    }
    return readers[kind](content)


def dumps(stored: Stored) -> bytes:
    packer = _Packer()
    members = {
        "casecast.json": json.dumps({"format": FORMAT, "content": packer.pack(stored)}).encode(),
        "arrays.safetensors": safetensors.numpy.save(packer.arrays),
    } | {f"blobs/{index}": blob for index, blob in enumerate(packer.blobs)}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def save(stored: Stored, path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(dumps(stored))


def load(source: str | os.PathLike[str] | bytes) -> Any:
    """The object in a model file, or in the bytes of one."""
    file: str | IO[bytes] = io.BytesIO(source) if isinstance(source, bytes) else os.path.expanduser(source)
    name = file if isinstance(file, str) else "The model"
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise CasecastError(f"{name} unpacks to more than {MAX_BYTES >> 30} GB, the limit for a model file.")
            manifest = json.loads(archive.read("casecast.json"))
            if manifest["format"] > FORMAT:
                raise CasecastError(
                    f"{name} has format {manifest['format']}, from a newer casecast; "
                    f"this one reads up to format {FORMAT}. Upgrade casecast."
                )
            return _unpack(manifest["content"], archive, safetensors.numpy.load(archive.read("arrays.safetensors")))
    except CasecastError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise CasecastError(f"Cannot read {name}: {error.strerror}.") from error
    except Exception as error:  # damaged bytes fail in any of zip, JSON, safetensors and Parquet, each in its own way
        raise CasecastError(
            f"{name} is damaged, or is not a casecast model ({error}). Make one with `casecast train`."
        ) from error
