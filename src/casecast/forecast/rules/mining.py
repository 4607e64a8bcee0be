"""A draft of rules, mined from the finished cases of a log."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np

from casecast.errors import CasecastError
from casecast.forecast.rules.automaton import contradiction
from casecast.forecast.rules.constraints import EXAMPLES, Rule
from casecast.forecast.targets import finished_cases
from casecast.io.read import read_log
from casecast.log import EventLog

ACTIVITIES = 40  # the most frequent, which rules are sought about
SUPPORT = 20  # cases that must put a rule to the test
MAX_CASES = 50_000
Found = tuple[Rule, int, int]  # a rule, the cases that keep it, and those that put it to the test


def _direct(order: np.ndarray) -> np.ndarray:
    """A transitive relation without the pairs that follow from others."""
    return order & ~(order @ order)


def _candidates(log: EventLog, confidence: float) -> Iterator[Found]:
    names = log.activities[:ACTIVITIES]
    size, cells = len(names), (log.case_of, log.codes(names))
    counts, last = (np.zeros((log.n_cases, size + 1), dtype=np.int32) for _ in range(2))
    first = np.full_like(last, len(log) + 1)
    np.add.at(counts, cells, 1)
    np.minimum.at(first, cells, log.step)
    np.maximum.at(last, cells, log.step)
    counts, first, last = counts[:, :size], first[:, :size], last[:, :size]
    has, other = counts > 0, ~np.eye(size, dtype=bool)
    cases = has.sum(axis=0)

    def holds(kept: np.ndarray, tested: np.ndarray) -> np.ndarray:
        return (kept >= confidence * tested) & (tested >= SUPPORT)

    # Each table counts cases, for an earlier activity (row) and a later one (column).
    before = np.array([((first[:, [a]] < first) & has).sum(axis=0) for a in range(size)])
    answered = np.array([((last[:, [a]] < last) & has[:, [a]]).sum(axis=0) for a in range(size)])
    never = cases[:, None] - np.array([(first[:, [a]] < last).sum(axis=0) for a in range(size)])
    alone = cases[:, None] - has.T.astype(np.int64) @ has
    precedes, responds = holds(before, cases[None]), holds(answered, cases[:, None])
    # A rare activity fails to follow most others by chance alone: it must be missed where it was to be expected.
    expected = np.outer(cases, cases) / log.n_cases >= SUPPORT / 4
    bans = holds(never, cases[:, None]) & (cases[:, None] - never <= (1 - confidence) * cases) & other & expected
    apart, once = bans & bans.T, holds((counts == 1).sum(axis=0), cases)

    ended = np.bincount(log.codes()[log.last])
    order = np.argsort(-ended, kind="stable")
    ends = order[: np.searchsorted(ended[order].cumsum(), confidence * log.n_cases) + 1]
    if log.n_cases >= SUPPORT and len(ends) <= ACTIVITIES:
        yield Rule("ends", [log.activities[code] for code in ends]), ended[ends].sum(), log.n_cases
    for a, b in np.argwhere(_direct(precedes)):
        yield Rule("precedence", [names[a]], [names[b]]), before[a, b], cases[b]
    for a, b in np.argwhere(_direct(responds)):
        yield Rule("response", [names[a]], [names[b]]), answered[a, b], cases[a]
    # What is banned after an activity is banned after those that need it, and what precedes once cannot follow.
    inherited = precedes.T @ bans | precedes.T & once
    for a, row in enumerate(bans & ~apart & ~inherited):
        if row.any():
            kept = (has[:, a] & (last[:, row].max(axis=1) < first[:, a])).sum()
            yield Rule("not_succession", [names[a]], [names[b] for b in np.flatnonzero(row)]), kept, cases[a]
    for a, b in np.argwhere(np.triu(apart & ~(precedes.T @ apart) & ~(apart @ precedes))):
        either, one = (has[:, a] | has[:, b]).sum(), alone[a, b] + alone[b, a]
        choice = one >= confidence * log.n_cases
        kind = "exclusive_choice" if choice else "not_coexistence"
        yield Rule(kind, [names[a], names[b]]), one, log.n_cases if choice else either
    for a in np.flatnonzero(once):
        yield Rule("at_most", [names[a]], limit=1), (counts[:, a] == 1).sum(), cases[a]


def mine_rules(
    log: Any,
    *,
    confidence: float = 0.995,
    as_of: str | date | datetime | None = None,
    until: Sequence[str] = (),
    ends_with: Sequence[str] = (),
    all_closed: bool = False,
) -> str:
    """Mines Declare constraints from the finished cases, and returns them as the text of a rules file.

    Args:
        log: Anything that `read_log` reads.
        confidence: The least share of the cases that activate a constraint that must satisfy it.
        as_of: Later events are not seen. Default: the end of the log.
        until: The finish that matters, as for `Forecaster`.
        ends_with: The activities that finish a case. Default: learnt.
        all_closed: Every case in the log is finished.

    >>> from casecast import generate_log
    >>> '{ first = "Send back", then = "Resubmit claim" }' in mine_rules(generate_log(300))
    True
    """
    if not 0.5 < confidence <= 1:
        raise CasecastError(f"The confidence is a share above 0.5 and up to 1, such as 0.99, not {confidence}.")
    log, finished = finished_cases(read_log(log), as_of, ends_with, all_closed, until)
    if finished.sum() < SUPPORT:
        raise CasecastError(f"Mining rules takes {SUPPORT} finished cases, and the log has {finished.sum()}.")
    log = log.cases(np.flatnonzero(finished)[-MAX_CASES:])
    found = list(_candidates(log, confidence))
    # Rules that nearly always hold can still clash over a rare activity. The least sure one gives way.
    while clash := contradiction([rule for rule, _, _ in found]):
        found.remove(min((entry for entry in found if entry[0] in clash[1]), key=lambda entry: entry[1] / entry[2]))

    lines = [f"# What held in {log.n_cases:,} finished cases. Keep what must hold, and delete what merely did."]
    for kind in EXAMPLES:
        if own := [
            f"{rule.toml()}  # {kept:,} of {tested:,} cases" for rule, kept, tested in found if rule.kind == kind
        ]:
            lines += (
                ["", "[at_most]", *own] if kind == "at_most" else ["", f"{kind} = [", *(f"  {o}" for o in own), "]"]
            )
    return "\n".join(lines) + "\n"
