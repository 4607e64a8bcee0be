"""The bottleneck of a process, in a sentence."""

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.planning.capacity import QUEUE
from casecast.planning.process import Process
from casecast.progress import enumerated

BOTTLENECK = 0.8  # the least pressure on a queue that is called one
LEAST_CASES = 0.1  # the share of the new cases, or of the open ones, that a bottleneck must concern
NAMED_SHARE, TEAM_SHARE = 0.1, 0.8  # of a station's stays, for an activity and for a team to be named


def people_in_words(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def station_name(process: Process, number: int) -> str:
    """Its main activities, and its team if it has one."""
    rows, activities = process.stations[number].rows, process.stays.log.activities
    shares = np.bincount(process.stays.tasks(rows, process.ends[rows])) / len(rows)
    codes = np.argsort(-shares, kind="stable")[: max((shares >= NAMED_SHARE).sum(), 1)]
    name = enumerated([activities[code].removesuffix("+complete") for code in codes])
    name = f"the work on {name}"
    if teams := process.teams:
        shares = np.bincount(teams.of(rows, process.ends[rows]), minlength=len(teams.names))[:-2] / len(rows)
        name += f" ({teams.names[shares.argmax()]})" if shares.max(initial=0) >= TEAM_SHARE else ""
    return name


def tightest_queue(process: Process) -> int | None:
    """The number of the queue with the most work for its capacity, if that is much."""
    queues = [
        number
        for number, station in enumerate(process.stations)
        if station.capacity.kind == QUEUE
        and max(process.visits[number], process.load(number).waiting / max(process.stays.going.sum(), 1)) >= LEAST_CASES
    ]
    pressures = {number: process.load(number).pressure(process.near) for number in queues}
    return max(pressures, key=pressures.__getitem__) if max(pressures.values(), default=0) >= BOTTLENECK else None


def bottleneck(process: Process, groups: pl.DataFrame | None) -> str:
    """The tightest queue; or else the group that falls behind most; or else where cases have waited most lately."""
    stays, unit = process.stays, process.blocks.name
    if not process.has_history:
        return ""
    if (number := tightest_queue(process)) is not None:
        load, people = process.load(number), people_in_words(process.stations[number].capacity.people)
        can, coming = load.rate * process.blocks.days, load.coming * process.blocks.days
        return (
            f"The bottleneck is {station_name(process, number)}: {people} can clear about {can:,.0f} cases per {unit}, "
            f"{coming:,.0f} per {unit} are coming, and about {load.waiting:,} are there now."
        )
    if groups is not None and len(behind := groups.filter("overloaded")):
        group = behind.row(int((behind["backlog"] - behind["holds"]).arg_max() or 0), named=True)
        return (
            f"The bottleneck is {group[groups.columns[0]]!r}: it gets more than it has been clearing, and the "
            f"{group['holds']:,.0f} cases that it holds will grow to about {group['backlog']:,.0f}."
        )
    rows = stays.rows[stays.until(stays.rows) > stays.now - process.near]
    days = np.maximum(stays.until(rows) - np.maximum(stays.days[rows], stays.now - process.near), 0)
    if not days.sum():
        return ""
    shares = np.bincount(stays.tasks(rows, process.ends[rows]), days) / days.sum()
    task = stays.log.activities[shares.argmax()].removesuffix("+complete")
    lately = in_words(min(process.near, process.span))
    return (
        f"No step is clearly held up by its staff. In the last {lately}, about {shares.max():.0%} of all waiting "
        f"was {'in' if stays.are_states else 'for'} {task!r}, the most of any step."
    )
