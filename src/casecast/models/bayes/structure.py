"""The graph of a two-slice network: a slice for each event, with edges within it and across to the next."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from casecast.errors import CasecastError, check_known, unknown
from casecast.storage import Stored
from casecast.toml import read_toml

EVENT, STATE = "activity", "hidden state"
MAX_STATES, MAX_NODES, MAX_BINS = 256, 24, 100
ROLES = {
    "direct": "its latest value shapes the next activity",
    "background": "it comes before its event, and shapes it",
    "symptom": "it follows from its event, and shapes the next state",
    "paper": "it follows from the state, and shapes its event and the next state",
}
Parent = tuple[str, int]
"""A node, and how many slices back it lies: 0 or 1."""


@dataclass
class Structure(Stored):
    """Nodes and edges. The node `activity` is always there, and a context node is named after its attribute.

    >>> print(Structure(hidden={"mood": 3}, within=[("mood", "activity")], across=[("mood", "mood")]))
    mood (3 values) | previous mood
    activity | mood
    """

    hidden: Mapping[str, int] = field(default_factory=dict)
    """The hidden nodes, and how many values each has."""
    changing: Sequence[str] = ()
    """Attributes that have a value at each event: the latest one of the case."""
    static: Sequence[str] = ()
    """Attributes that keep the first value of the case. They are given, so no edge leads to them."""
    within: Sequence[Sequence[str]] = ()
    """Edges (from, to) in one slice."""
    across: Sequence[Sequence[str]] = ()
    """Edges (from, to) from one slice to the next."""
    bins: int = 6
    """A numeric attribute is cut into this many bins, about equally full."""

    def __post_init__(self) -> None:
        self._check_types()
        self.hidden, self.changing, self.static = dict(self.hidden), list(self.changing), list(self.static)
        self.within, self.across = ([tuple(edge) for edge in edges] for edges in (self.within, self.across))
        nodes = [*self.learnt, *self.static]
        for name in nodes:
            if nodes.count(name) > 1:
                raise CasecastError(f"The structure has two nodes named {name!r}. List each once, and not {EVENT!r}.")
        for source, target in (*self.within, *self.across):
            check_known("node", [source, target], nodes)
            if target in self.static:
                raise CasecastError(f"No edge can lead to {target!r}, which is static. List it under `changing`.")
        if len(nodes) > MAX_NODES:
            raise CasecastError(f"The structure has {len(nodes)} nodes, and the limit is {MAX_NODES}. Drop some.")
        if self.states > MAX_STATES:
            raise CasecastError(
                f"The structure is intractable: its hidden nodes have {self.states:,} joint states, "
                f"and exact inference takes up to {MAX_STATES}. Use fewer."
            )
        try:
            TopologicalSorter({name: [s for s, t in self.within if t == name] for name in nodes}).prepare()
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            raise CasecastError(f"The structure has a cycle: {cycle}. Move one of its edges to `across`.") from None

    def _check_types(self) -> None:
        def names(value: Any) -> bool:
            return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)

        def edges(value: Any) -> bool:
            return isinstance(value, list | tuple) and all(names(edge) and len(edge) == 2 for edge in value)

        sized = isinstance(self.hidden, Mapping) and all(type(n) is int and n > 0 for n in self.hidden.values())
        for name, right, example in (
            ("hidden", sized, "names with their numbers of values, such as { state = 8 }"),
            ("changing", names(self.changing), 'a list of attributes, such as ["resource"]'),
            ("static", names(self.static), 'a list of attributes, such as ["amount"]'),
            ("within", edges(self.within), 'a list of edges, such as [["state", "activity"]]'),
            ("across", edges(self.across), 'a list of edges, such as [["state", "state"]]'),
            ("bins", type(self.bins) is int and 2 <= self.bins <= MAX_BINS, f"a whole number from 2 to {MAX_BINS}"),
        ):
            if not right:
                raise CasecastError(f"In a structure, `{name}` takes {example}, not {getattr(self, name)!r}.")

    @classmethod
    def of(cls, entries: Mapping[str, Any]) -> Self:
        known = [entry.name for entry in fields(cls)]
        for name in entries.keys() - known:
            raise unknown("structure entry", name, known)
        return cls(**entries)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """The structure in a TOML file, whose keys are the fields of this class."""
        return cls.of(read_toml(path))

    @classmethod
    def hmm(cls, states: int) -> Self:
        """The state gives the activity and the next state."""
        return cls({STATE: states}, within=[(STATE, EVENT)], across=[(STATE, STATE)])

    @classmethod
    def pfa(cls, states: int) -> Self:
        """The state gives the activity, and both give the next state."""
        return cls({STATE: states}, within=[(STATE, EVENT)], across=[(STATE, STATE), (EVENT, STATE)])

    @classmethod
    def memory(cls, states: int) -> Self:
        """A PFA in which every activity has `states` states of its own, to recall what came before it."""
        across = [(STATE, STATE), (EVENT, STATE), (STATE, EVENT), (EVENT, EVENT)]
        return cls({STATE: states}, within=[(EVENT, STATE)], across=across)

    def with_context(self, attribute: str, role: str, *, static: bool = False) -> Self:
        """Adds an attribute in one of the `ROLES`. A static one keeps those of the role's edges that leave it."""
        if role not in ROLES:
            raise unknown("role", role, ROLES)
        into, out_of = [(name, attribute) for name in self.hidden], [(attribute, name) for name in self.hidden]
        within, across = {
            "direct": ([], [(attribute, EVENT)]),
            "background": ([(attribute, EVENT)], [(attribute, attribute)]),
            "symptom": ([(EVENT, attribute)], []),
            "paper": ([(attribute, EVENT)], []),
        }[role]
        before, after = (across, within) if self.states_follow_events else (within, across)
        before += into if role != "direct" else []
        after += out_of if role in ("symptom", "paper") else []
        if static:
            within, across = ([edge for edge in edges if edge[1] != attribute] for edges in (within, across))
        kind = "static" if static else "changing"
        listed: dict[str, Any] = {kind: [*getattr(self, kind), attribute]}
        return replace(self, within=[*self.within, *within], across=[*self.across, *across], **listed)

    def control_flow(self) -> Self:
        """The structure without its context."""
        within, across = ([e for e in edges if not {*e} & {*self.context}] for edges in (self.within, self.across))
        return replace(self, changing=(), static=(), within=within, across=across)

    @property
    def context(self) -> list[str]:
        return [*self.changing, *self.static]

    @property
    def learnt(self) -> list[str]:
        """The nodes that have a table."""
        return [*self.hidden, EVENT, *self.changing]

    @property
    def states(self) -> int:
        return math.prod(self.hidden.values())

    @property
    def recalls_activity(self) -> bool:
        return (EVENT, EVENT) in self.across

    @property
    def states_follow_events(self) -> bool:
        """Whether a slice's state is where its event leads, and not where it comes from."""
        return EVENT in self.ancestors(list(self.hidden)) and not self.hidden.keys() & self.ancestors([EVENT])

    def parents(self, node: str) -> list[Parent]:
        """In the order of the edges. A static value is not known before the first event, so it lies a slice back."""
        across = [(source, 1) for source, target in self.across if target == node]
        within = [(source, int(source in self.static)) for source, target in self.within if target == node]
        return list(dict.fromkeys(across + within))

    def ancestors(self, nodes: Sequence[str]) -> list[str]:
        """These nodes and all that lead to them within a slice."""
        found = list(nodes)
        for node in found:
            found += [name for name, back in self.parents(node) if not back and name not in found]
        return found

    def __str__(self) -> str:
        lines = []
        for node in self.learnt:
            size = f" ({self.hidden[node]} values)" if node in self.hidden else ""
            given = [f"previous {n}" if back and n not in self.static else n for n, back in self.parents(node)]
            lines.append(node + size + (" | " + ", ".join(given) if given else ""))
        return "\n".join(lines)
