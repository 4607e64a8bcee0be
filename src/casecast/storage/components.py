"""The components of a model file. Each has a kind, a version and declared fields, which are checked on loading."""

import dataclasses
import importlib
import inspect
import typing
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from types import UnionType
from typing import Any, ClassVar, TypeVar

from casecast.errors import CasecastError
from casecast.storage.kinds import KINDS

OWN = "own:"  # begins the kind of a user's class
T = TypeVar("T")
_KIND_OF = {f"casecast.{home}": kind for kind, (_, home) in KINDS.items()}
OWN_CLASSES: dict[tuple[str, str], type["Stored"]] = {}
"""Users' classes, by module and name."""


class Stored:
    """An object that a model file can hold.

    casecast's own classes declare their fields by annotation, and are listed in `kinds.py`. A field with a default
    value in the class is a constant that prediction reads: the file holds it, so a new default alters no old model.
    A user's class need declare nothing: all its attributes are stored, but for those with a leading underscore.

    A value is None, a bool, number, str, bytes or datetime, a numeric NumPy array, a polars frame, a `Stored`, or a
    list, tuple or dict of them.
    """

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("casecast."):
            OWN_CLASSES.pop((cls.__module__, cls.__qualname__), None)
            OWN_CLASSES[cls.__module__, cls.__qualname__] = cls

    def state(self) -> dict[str, Any]:
        """The values to store, by name."""
        cls: type = type(self)
        declared = {name: getattr(self, name) for name in fields_of(cls) if hasattr(self, name)}
        return declared | {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def fitted() -> Any:
    """Declares, in a dataclass, a field that `fit` sets."""
    return dataclasses.field(init=False, repr=False, compare=False)


def constant(value: T) -> T:
    """Declares, in a dataclass, a field with a default that is no argument."""
    return dataclasses.field(default=value, init=False, repr=False, compare=False)


@cache
def fields_of(cls: type) -> dict[str, Any]:
    """The type of each field that casecast declares for a class."""
    fields: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("casecast."):
            fields |= inspect.get_annotations(base)
    return {name: hint for name, hint in fields.items() if name[0] != "_" and typing.get_origin(hint) is not ClassVar}


@cache
def settings_of(cls: type) -> set[str]:
    """The fields that a component has even before it is fitted: its arguments and its constants."""
    arguments = inspect.signature(cls).parameters
    return {name for name in fields_of(cls) if name in arguments or hasattr(cls, name)}


def origin_of(module: str) -> int:
    """Tells users' classes of one name apart, and does not tie a file to where its class lives."""
    return zlib.crc32(module.encode())


def kind_of(cls: type) -> str | None:
    """The kind of one of casecast's own classes."""
    return _KIND_OF.get(f"{cls.__module__}:{cls.__qualname__}")


def header(cls: type) -> dict[str, Any]:
    """What names a class in a file."""
    if kind := kind_of(cls):
        return {"kind": kind, "version": KINDS[kind][0]}
    return {"kind": OWN + cls.__qualname__, "version": 1, "origin": origin_of(cls.__module__)}


def own_class(name: str, origin: int) -> type[Stored]:
    """A user's class: the one from the module that saved it, or else the latest of that name."""
    found = {origin_of(module): cls for (module, other), cls in OWN_CLASSES.items() if other == name}
    if not found:
        raise CasecastError(f"The model file needs {name}, which is not part of casecast. If it is yours, import it.")
    return found.get(origin, list(found.values())[-1])


def class_of(kind: str, version: int) -> type[Stored]:
    """One of casecast's own classes."""
    if kind not in KINDS or version > KINDS[kind][0]:
        raise CasecastError(
            f"The model file holds {kind!r} in version {version}, which is not part of this casecast. Upgrade casecast."
        )
    if version != KINDS[kind][0]:
        raise ValueError(f"{kind!r} has no version {version}")
    module, _, name = KINDS[kind][1].partition(":")
    return getattr(importlib.import_module(f"casecast.{module}"), name)


def check_fields(cls: type, state: Mapping[str, Any]) -> None:
    """Raises ValueError unless the state has the fields that its class declares, each of the declared type."""
    fields, kind = fields_of(cls), header(cls)["kind"]
    if not kind.startswith(OWN) and (undeclared := state.keys() - fields.keys()):
        raise ValueError(f"{kind!r} has no field {min(undeclared)!r}")
    is_fitted = bool((state.keys() & fields.keys()) - settings_of(cls))
    required = fields.keys() if is_fitted else settings_of(cls)
    if not kind.startswith(OWN) and (missing := required - state.keys()):
        raise ValueError(f"{kind!r} lacks its field {min(missing)!r}")
    for name in fields.keys() & state.keys():
        if not _conforms(state[name], fields[name]):
            raise ValueError(f"the field {name!r} of {kind!r} cannot be a {type(state[name]).__name__}")


def _conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (UnionType, typing.Union):
        return any(_conforms(value, part) for part in parts)
    if origin is Any or not isinstance(origin, type):
        return True
    accepted: Any = int | float if origin is float else int if origin is bool else origin
    if not isinstance(value, accepted):
        return False
    if origin in (dict, Mapping):
        return all(_conforms(key, parts[0]) and _conforms(item, parts[1]) for key, item in value.items())
    if origin is tuple and parts[-1] is not Ellipsis:
        return len(value) == len(parts) and all(map(_conforms, value, parts))
    return origin not in (list, tuple, Sequence) or all(_conforms(item, parts[0]) for item in value)


def assembled(cls: type[Stored], state: dict[str, Any]) -> Stored:
    """The component that has this state. No constructor runs."""
    check_fields(cls, state)
    component = object.__new__(cls)
    component.restore(state)
    return component
