"""What if: more or fewer people, or new cases. What each change means in a log, if the log can tell."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.planning.capacity import FEW, INDEPENDENT, QUEUE, SPARE, UNCLEAR
from casecast.planning.findings import people_in_words, station_name
from casecast.planning.process import NEAR_BLOCKS, Process
from casecast.planning.simulation import Change
from casecast.planning.stays import MOST_VALUES
from casecast.survival.queues import FEWEST_DEPARTURES

Staff = str | Iterable[str] | Mapping[str, int] | None
MOST_HIRED, MOST_ARRIVALS = 1_000, 10.0  # people, and the rise in arrivals as a share
LEAST_WAITING = 0.2  # a smaller share of the waiting decides nothing
_SIGNED = r"\s*([+\-−–])\s*"


@dataclass(frozen=True)
class Scenario:
    """People by the name of an activity or a team, and the change in arrivals as a share."""

    staff: dict[str, int]
    arrivals: float

    @classmethod
    def parse(cls, staff: Staff, arrivals: str | float | None) -> Self | None:
        """None if neither is given.

        >>> Scenario.parse("Review=+1", "-25%")
        Scenario(staff={'Review': 1}, arrivals=-0.25)
        """
        if not staff and arrivals is None:
            return None
        if isinstance(staff, Mapping):
            staff = [
                f"{name}={count:+}" if isinstance(count, int) else f"{name}={count}" for name, count in staff.items()
            ]
        hired: dict[str, int] = {}
        for text in [staff] if isinstance(staff, str) else staff or ():
            if not (match := re.fullmatch(rf"(.+)={_SIGNED}(\d{{1,3}})\s*", text)):
                raise CasecastError(
                    f"--staff takes a name and a signed number of whole people under {MOST_HIRED:,}, such as "
                    f"'Review=+1', not {text!r}."
                )
            name = match[1].strip()
            hired[name] = hired.get(name, 0) + int(match[3]) * (1 if match[2] == "+" else -1)
        if isinstance(arrivals, str):
            if not (match := re.fullmatch(rf"{_SIGNED}(\d+(?:\.\d+)?)\s*%\s*", arrivals)):
                raise CasecastError(f"--arrivals takes a signed percentage, such as -25% or +10%, not {arrivals!r}.")
            arrivals = float(match[2]) / (100 if match[1] == "+" else -100)
        if not -1 <= (arrivals or 0) <= MOST_ARRIVALS:
            raise CasecastError(f"Arrivals can change by -100% to +{MOST_ARRIVALS:.0%}, not by {arrivals:+.0%}.")
        return cls(hired, arrivals or 0.0)

    def applied(self, process: Process) -> tuple[Change | None, list[str]]:
        """The change to simulate, or None if the log cannot tell; and the sentences that say so."""
        named = {name: _stays_of(process, name) for name in self.staff}
        if not process.has_history:
            return None, ["The log cannot tell what would change: too few of its cases are over."]
        hired: dict[int, int] = {}
        answers = [_staffed(process, name, named[name], count, hired) for name, count in self.staff.items() if count]
        answers += [_arriving(process, self.arrivals)] if self.arrivals else []
        if refusals := [sentence for told, sentence in answers if not told]:
            return None, refusals
        return Change(hired, 1 + self.arrivals), [sentence for _, sentence in answers]


def _stays_of(process: Process, name: str) -> np.ndarray:
    """The rows of the stays that wait for an activity, or for a team or another value of a column."""
    stays, log = process.stays, process.stays.log
    rows = stays.waiting_rows()
    activities = [each.removesuffix("+complete") for each in log.activities]
    if codes := [code for code, each in enumerate(activities) if name in (each, log.activities[code])]:
        return rows[np.isin(stays.tasks(rows, process.ends[rows]), codes)]
    staff = [owners for owners in (process.teams, process.people) if owners]
    others = (
        stays.owners(column)
        for column in log.attributes
        if log.events[column].dtype == pl.String and name in log.events[column]
        if log.events[column].n_unique() <= MOST_VALUES
    )
    if owners := next((each for each in staff if name in each.names[:-2]), None) or next(others, None):
        return rows[owners.of(rows, process.ends[rows]) == owners.names.index(name)]
    raise unknown("activity or team", name, [*activities, *(value for each in staff for value in each.names[:-2])])


def _waiting_by_kind(process: Process, rows: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """The share of these stays' time at each station, and at stations of each kind."""
    days = process.stays.until(rows) - process.stays.days[rows] + 1e-9
    shares = np.bincount(process.station_of[rows], days, len(process.stations) + 1) / days.sum()
    kinds = np.array([*(station.capacity.kind for station in process.stations), FEW])
    return shares[:-1], {kind: shares[kinds == kind].sum() for kind in (QUEUE, SPARE, INDEPENDENT, UNCLEAR, FEW)}


def _staffed(process: Process, name: str, rows: np.ndarray, count: int, hired: dict[int, int]) -> tuple[bool, str]:
    """Whether the log can tell what so many people would change, and a sentence. Adds them to `hired`."""
    cannot = f"The log cannot tell what {'more' if count > 0 else 'fewer'} people on {name!r} would change"
    if not len(rows):
        return False, f"{cannot}: no case is seen waiting for it."
    shares, kinds = _waiting_by_kind(process, rows)
    unknown_share = kinds[UNCLEAR] + kinds[FEW]
    if kinds[QUEUE] >= LEAST_WAITING or (count < 0 and kinds[SPARE] >= 1 - LEAST_WAITING):
        kind = QUEUE if kinds[QUEUE] >= LEAST_WAITING else SPARE
        number = int(np.argmax(shares * [station.capacity.kind == kind for station in process.stations]))
        hired[number], people = hired.get(number, 0) + count, process.stations[number].capacity.people
        work = f"{station_name(process, number)} has {people_in_words(people)}"
        if people + hired[number] < 1:
            raise CasecastError(f"In this log {work}, so --staff '{name}={count:+}' leaves nobody.")
        before, after = (process.load(number, hired=each).rate * process.blocks.days for each in (0, hired[number]))
        return True, (
            f"{work[0].upper()}{work[1:]}, who can clear about {before:,.0f} cases per {process.blocks.name}. "
            f"With {people + hired[number]:,}, that is {after:,.0f}."
        )
    if unknown_share >= LEAST_WAITING:
        few = f"it takes {FEWEST_DEPARTURES} cases through a step to see how its waits depend on load"
        unclear = "its waits neither follow a queue nor are clearly free of load"
        return False, f"{cannot}: {few if kinds[FEW] > kinds[UNCLEAR] else unclear}."
    if count < 0:
        return False, f"{cannot}: it shows no time at which staff held those cases up, and so no capacity."
    if kinds[SPARE] > kinds[INDEPENDENT]:
        return True, f"Cases seldom find everyone on {name!r} busy, so more staff there changes nothing."
    return True, (
        f"The wait for {name!r} does not depend on load in this log, as with a customer, a timer or a batch run. "
        "More staff there changes nothing."
    )


def _arriving(process: Process, change: float) -> tuple[bool, str]:
    """Whether the log can tell what a change in arrivals would do, and a sentence."""
    _, kinds = _waiting_by_kind(process, process.stays.rows)
    arrivals, window = process.arrivals, min(NEAR_BLOCKS, len(process.arrivals.rates))
    rate, busiest = (
        (1 + change) * arrivals.coming[:NEAR_BLOCKS].mean(),
        np.convolve(arrivals.rates, np.ones(window)).max() / window,
    )
    said = f"{change:+.0%} is about {rate:,.0f} new cases per {process.blocks.name}"
    if change > 0 and rate > busiest and kinds[UNCLEAR] + kinds[FEW] >= LEAST_WAITING:
        return False, (
            f"The log cannot tell what that many arrivals would do: {said}, it has not seen more than "
            f"{busiest:,.0f} for long, and it does not show how much its steps can take."
        )
    return True, f"{said}. Steps that show no queue are taken to keep their pace."
