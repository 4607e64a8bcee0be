"""The model file: a zip archive of JSON, arrays and tables. It holds no pickle, so opening one runs no code."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from datetime import datetime
from typing import IO, Any

import numpy as np
import polars as pl
import safetensors.numpy

from casecast.errors import CasecastError
from casecast.files import replacing
from casecast.storage import format_1
from casecast.storage.components import OWN, Stored, assembled, check_fields, class_of, header, own_class, settings_of

FORMAT = 2
MAX_BYTES = 4 << 30  # unpacked


class _Packer:
    """Turns a value into JSON. Arrays and bytes are set aside, each under the path of fields that leads to it."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.blobs: dict[str, bytes] = {}

    def pack(self, value: Any, path: str) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.pack(item, f"{path}/{place}") for place, item in enumerate(value)]
            case tuple():
                return {"tuple": self.pack(list(value), path)}
            case dict():
                return {"dict": self.pack([list(pair) for pair in value.items()], path)}
            case datetime():
                return {"datetime": value.isoformat()}
            case np.ndarray():
                self.arrays[path] = np.require(value, requirements="C")
                return {"array": path}
            case bytes():
                self.blobs[path] = value
                return {"bytes": path}
            case pl.DataFrame():
                value.write_parquet(table := io.BytesIO())
                return {"table": self.pack(table.getvalue(), path)}
            case Stored():
                return self._component(value, path)
        raise CasecastError(f"A model file cannot hold a {type(value).__name__}, only casecast's own parts and data.")

    def _component(self, component: Stored, path: str) -> dict[str, Any]:
        cls: type = type(component)
        state = _plain(component.state())
        check_fields(cls, state)
        parts: dict[str, Any] = {"settings": {}, "fitted": {}}
        for name in sorted(state):
            parts["settings" if name in settings_of(cls) else "fitted"][name] = self.pack(state[name], f"{path}/{name}")
        return header(cls) | parts


def _plain(value: Any) -> Any:
    """The value with Python's numbers in place of NumPy's, as it will be read back."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, readers: dict[str, Callable[[Any], Any]]) -> Any:
    if isinstance(value, list):
        return [_unpack(item, readers) for item in value]
    if not isinstance(value, dict):
        return value
    if kind := value.get("kind"):
        cls = own_class(kind[len(OWN) :], value["origin"]) if kind.startswith(OWN) else class_of(kind, value["version"])
        fields = value["settings"] | value["fitted"]
        return assembled(cls, {name: _unpack(field, readers) for name, field in fields.items()})
    [(tag, packed)] = value.items()
    return readers[tag](_unpack(packed, readers))


def _readers(archive: zipfile.ZipFile, file_format: int) -> dict[str, Callable[[Any], Any]]:
    readers: dict[str, Callable[[Any], Any]] = {
        "tuple": tuple,
        "dict": dict,
        "datetime": datetime.fromisoformat,
        "array": safetensors.numpy.load(archive.read("arrays.safetensors")).__getitem__,
        "bytes": lambda name: archive.read(f"blobs/{name}"),
        "table": lambda data: pl.read_parquet(io.BytesIO(data)),
    }
    return readers | {"object": lambda content: format_1.migrated(*content)} if file_format == 1 else readers


def dumps(stored: Stored) -> bytes:
    """The bytes of a model file."""
    packer = _Packer()
    members = {
        "casecast.json": json.dumps({"format": FORMAT, "content": packer.pack(stored, "root")}).encode(),
        "arrays.safetensors": safetensors.numpy.save(packer.arrays),
    } | {f"blobs/{name}": blob for name, blob in packer.blobs.items()}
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
            return _unpack(manifest["content"], _readers(archive, manifest["format"]))
    except CasecastError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise CasecastError(f"Cannot read {name}: {error.strerror}.") from error
    except Exception as error:  # damaged bytes fail in any of zip, JSON, safetensors and Parquet, each in its own way
        raise CasecastError(
            f"{name} is damaged, or is not a casecast model ({error}). Make one with `casecast train`."
        ) from error
