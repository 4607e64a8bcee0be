"""Which cases and attributes a forecaster learns from, and what it meets later that is new."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from casecast.log import EventLog
from casecast.log.hindsight import Screening, screen_attributes
from casecast.models.base import Belief
from casecast.models.curves import Curves, blurred
from casecast.models.history import History
from casecast.progress import note, warn

MAX_EVENTS = 1_000_000  # to learn from; a larger log is sampled by whole cases
FEW_CASES, ENOUGH_CASES, UNSEEN_CASES = 30, 100, 4
NAMED, REASONS = 4, 6  # columns named in a note, and notes


def sampled(log: EventLog, as_of: datetime, seed: int) -> EventLog:
    """Whole cases with about MAX_EVENTS events up to `as_of`. Later events have no say in which."""
    if len(log) <= MAX_EVENTS or len(seen := log.until(as_of)) <= MAX_EVENTS:
        return log
    count = max(1, seen.n_cases * MAX_EVENTS // len(seen))
    note(f"Learning from {count:,} of the {seen.n_cases:,} cases, drawn at random.")
    return log.cases(np.random.default_rng(seed).choice(seen.n_cases, count, replace=False))


def screened(log: EventLog, use: Sequence[str], ignore: Sequence[str], labels: Sequence[str] = ()) -> Screening:
    """Screens the attributes, and says what is left out. A label always is, whatever `use` says."""
    if labels:
        log = log.with_attributes([name for name in log.attributes if name not in labels])
    use, ignore = ([name for name in names if name not in labels] for names in (use, ignore))
    screening = screen_attributes(log, use=use, ignore=ignore)
    screening.left_out = dict.fromkeys(labels, "it is the label of an outcome") | screening.left_out
    for line in left_out_notes(screening.left_out):
        note(line)
    return screening


def doubt_of(history: History) -> float:
    """The share of cases taken to run at a pace that the history is too small to have shown."""
    finished = history.finished.sum()
    if finished < FEW_CASES:
        warn(f"Fewer than {FEW_CASES} finished cases to learn from: expect rough forecasts.")
    return min(UNSEEN_CASES / max(finished, 1), 0.6) if finished < ENOUGH_CASES else 0.0


def widened(belief: Belief, doubt: float) -> Belief:
    wait, after = (
        Curves(c.edges, blurred(c.edges, c.survival, doubt).astype(np.float32)) for c in (belief.wait, belief.after)
    )
    return replace(belief, wait=wait, after=after)


def warn_of_novelty(log: EventLog, kept: Sequence[str], known: Sequence[str], descriptions: dict[str, str]) -> None:
    """Says how a log to forecast differs from the one that was learnt from."""
    if missing := [name for name in kept if name not in log.attributes]:
        warn(f"The log lacks {_named(missing)}, which the model learnt from; treated as unknown.")
    if unseen := sorted(set(log.activities) - set(known)):
        from casecast.forecast.zero_shot import stand_ins

        alike = stand_ins(unseen[:NAMED], known, descriptions)
        said = [f"{name!r} (treated as {repr(alike[name]) if name in alike else 'unknown'})" for name in unseen[:NAMED]]
        warn(f"Activities not seen in training ({len(unseen)}): {', '.join(said)}.")


def _named(names: list[str]) -> str:
    *some, last = [*map(repr, names[:NAMED]), f"{len(names) - NAMED:,} more"][: len(names)]
    return f"{', '.join(some)} and {last}" if some else last


def left_out_notes(left_out: dict[str, str]) -> list[str]:
    """A few lines, however many columns there are.

    >>> left_out_notes({"a": "it is empty", "b": "it is empty", "c": "it is free text"})
    ["Left out 'a' and 'b'. For each: it is empty", "Left out 'c': it is free text"]
    """
    groups = defaultdict(list)
    for name, reason in left_out.items():
        groups[reason].append(name)
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    lines = [f"Left out {_named(names)}{'. For each' * (len(names) > 1)}: {why}" for why, names in ordered[:REASONS]]
    if rest := [name for _, names in ordered[REASONS:] for name in names]:
        lines.append(f"Left out for other reasons: {_named(rest)}. `casecast profile` gives them all.")
    return lines
