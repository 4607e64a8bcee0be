"""The kinds of rule, and how a TOML file states them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from casecast.errors import CasecastError, unknown
from casecast.storage import Stored
from casecast.toml import toml_value

EXAMPLES = {
    "activities": '["Audit claim"]',
    "ends": '["Pay claim", "Reject claim"]',
    "precedence": '[{ first = "Approve claim", then = "Pay claim" }]',
    "response": '[{ first = "Send back", then = "Resubmit claim" }]',
    "not_succession": '[{ first = "Pay claim", then = "Send back" }]',
    "not_coexistence": '[["Pay claim", "Reject claim"]]',
    "exclusive_choice": '[["Approve claim", "Reject claim"]]',
    "at_most": '{ "Pay claim" = 1 }',
}
ORDERED = ("precedence", "response", "not_succession")
MOST = 1_000  # the highest limit of an at_most rule


@dataclass
class Rule(Stored):
    """Only the ORDERED kinds have a `then`, and only at_most a `limit`."""

    kind: str
    first: list[str]
    then: Sequence[str] = ()
    limit: int = 0

    def __str__(self) -> str:
        first, then = " or ".join(self.first), " or ".join(self.then)
        return {
            "ends": f"a case ends with {first}",
            "precedence": f"{then} only after {first}",
            "response": f"{first} is followed by {then}",
            "not_succession": f"no {then} after {first}",
            "not_coexistence": f"at most one of {', '.join(self.first)}",
            "exclusive_choice": f"exactly one of {', '.join(self.first)}",
            "at_most": f"{first} at most {'once' if self.limit == 1 else f'{self.limit} times'}",
        }[self.kind]

    def toml(self) -> str:
        """Its entry under its kind."""
        first, then = (_quoted(names) for names in (self.first, self.then))
        if self.kind == "at_most":
            return f"{first} = {self.limit}"
        if self.kind == "ends":
            return ", ".join(_quoted([name]) for name in self.first) + ","
        return f"{{ first = {first}, then = {then} }}," if self.kind in ORDERED else f"{first},"


def _quoted(names: Sequence[str]) -> str:
    return toml_value(names[0] if len(names) == 1 else list(names))


def _misshapen(kind: str, found: Any) -> CasecastError:
    return CasecastError(f"The rules' {kind} cannot be {str(found)[:80]}. Write: {kind} = {EXAMPLES[kind]}")


def names_in(kind: str, value: Any, least: int = 1) -> list[str]:
    """One activity or a list of them."""
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names) or len(set(names)) < least:
        raise _misshapen(kind, value)
    return list(dict.fromkeys(names))


def _rule(kind: str, entry: Any) -> Rule:
    if kind not in ORDERED:
        return Rule(kind, names_in(kind, entry, least=2))
    if not isinstance(entry, Mapping) or set(entry) != {"first", "then"}:
        raise _misshapen(kind, entry)
    rule = Rule(kind, names_in(kind, entry["first"]), names_in(kind, entry["then"]))
    if kind != "not_succession" and set(rule.first) & set(rule.then):
        raise CasecastError(f"The rule '{rule}' has the same activity as first and then. Change one of them.")
    return rule


def parse_rules(document: Mapping[str, Any]) -> Iterator[Rule]:
    for key, value in document.items():
        kind = key.replace("-", "_")
        if kind not in EXAMPLES:
            raise unknown("kind of rule", key, EXAMPLES)
        if kind == "at_most":
            if not isinstance(value, Mapping):
                raise _misshapen(kind, value)
            for name, limit in value.items():
                if type(limit) is not int or not 0 <= limit <= MOST:
                    raise CasecastError(
                        f"The rules' at_most gives {name!r} no whole number from 0 to {MOST:,}. "
                        "If that is another kind of rule, move it above the line [at_most]."
                    )
                yield Rule(kind, [name], limit=limit)
        elif kind == "ends":
            yield from [Rule(kind, names)] if (names := names_in(kind, value, least=0)) else []
        elif kind != "activities":
            if not isinstance(value, list | tuple):
                raise _misshapen(kind, value)
            yield from (_rule(kind, entry) for entry in value)
