"""Groups of flags: a dataclass declares them once, and a command takes the dataclass as one parameter."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_groups(command: Callable[..., None], config: Any) -> Callable[..., None]:
    """The command as Typer needs it: with a parameter for each field of each group, and the flag `config`."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: p.annotation for name, p in signature.parameters.items() if dataclasses.is_dataclass(p.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flat(config: object = None, **given: Any) -> None:
        built = {name: group(**{flag: given.pop(flag) for flag in members[name]}) for name, group in groups.items()}
        command(**given, **built)

    parameters = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        for flag in (members[name].values() if name in groups else [parameter])
    ]
    parameters.append(inspect.Parameter("config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=config))
    flat.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {flag.name: flag.annotation for flag in parameters}
    return flat
