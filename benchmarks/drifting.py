"""Logs of random block-structured processes that change halfway, by the patterns of the public drift logs."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl

from casecast import EventLog

# Each pattern rewrites two neighbouring fragments: (as they were, as they become).
PATTERNS = {
    "none": lambda a, b: (["sequence", a, b], ["sequence", a, b]),
    "insert": lambda a, b: (["sequence", a, b], ["sequence", a, "new", b]),
    "remove": lambda a, b: (["sequence", a, b], a),
    "substitute": lambda a, b: (["sequence", a, b], ["sequence", a, "new"]),
    "swap": lambda a, b: (["sequence", a, b], ["sequence", b, a]),
    "duplicate": lambda a, b: (["sequence", a, b], ["sequence", a, b, a]),
    "to parallel": lambda a, b: (["sequence", a, b], ["parallel", a, b]),
    "to sequence": lambda a, b: (["parallel", a, b], ["sequence", a, b]),
    "to choice": lambda a, b: (["sequence", a, b], ["choice", 0.5, a, b]),
    "skip": lambda a, b: (["sequence", a, b], ["sequence", a, ["choice", 0.5, b, ["sequence"]]]),
    "loop": lambda a, b: (["sequence", a, b], ["loop", 0.35, ["sequence", a, b]]),
    "frequency": lambda a, b: (["choice", 0.5, a, b], ["choice", 0.8, a, b]),
}


def _tree(names: list[str], draw: random.Random) -> list | str:
    if len(names) == 1:
        return names[0]
    cut = draw.randrange(1, len(names))
    parts = [_tree(names[:cut], draw), _tree(names[cut:], draw)]
    kind = draw.choices(["sequence", "parallel", "choice", "loop"], [5, 2, 2, 1])[0]
    if kind == "loop":
        return ["loop", 0.25, ["sequence", *parts]]
    return [kind, draw.uniform(0.3, 0.7), *parts] if kind == "choice" else [kind, *parts]


def _play(node: list | str, hours: float, events: list, draw: random.Random) -> float:
    """Appends a fragment's events, and returns the hour at which it ends."""
    match node:
        case str():
            events.append((hours + draw.lognormvariate(0, 0.6), node))
            return events[-1][0]
        case ["choice", chance, one, other]:
            return _play(one if draw.random() < chance else other, hours, events, draw)
        case ["parallel", *parts]:
            return max(_play(part, hours, events, draw) for part in parts)
        case ["loop", chance, body]:
            hours = _play(body, hours, events, draw)
            return _play(node, hours, events, draw) if draw.random() < chance else hours
    for part in node[1:]:
        hours = _play(part, hours, events, draw)
    return hours


def drifting_log(pattern: str, *, cases: int = 1000, noise: float = 0.0, seed: int = 0) -> EventLog:
    """A log that changes after half its cases, in a part that half the cases reach.

    A share `noise` of the cases have an event dropped, added or exchanged. The log stops as its last case starts.
    """
    draw = random.Random(seed)
    names = [f"step {number}" for number in range(20)]
    head, a, b, other, tail = (
        _tree(names[low:high], draw) for low, high in [(0, 6), (6, 8), (8, 9), (9, 13), (13, 20)]
    )
    trees = [["sequence", head, ["choice", 0.5, part, other], tail] for part in PATTERNS[pattern](a, b)]
    rows, start, began = [], 0.0, datetime(2024, 1, 1, tzinfo=UTC)
    for case in range(cases):
        start += draw.expovariate(2)
        events = [(start, "start")]
        _play(trees[case >= cases // 2], start, events, draw)
        if draw.random() < noise:
            at = draw.randrange(1, len(events))
            added = [(events[at][0], draw.choice(names))]
            events[at : at + 1] = draw.choice([[], added, [events[at], *added]])
        rows += [(f"case {case}", activity, began + timedelta(hours=hours)) for hours, activity in events]
    log = EventLog.ordered(pl.DataFrame(rows, ["case", "activity", "timestamp"], orient="row"))
    return log.until(began + timedelta(hours=start))
