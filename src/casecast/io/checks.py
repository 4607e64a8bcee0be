"""Signs, in the events that come out, that a table was read in the wrong way."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.io import headers
from casecast.io.values import as_text
from casecast.log.eventlog import DAY, HOUR, EventLog
from casecast.log.read_options import EVENT, ReadOptions
from casecast.progress import enumerated

_FEW_CASES = 5  # of which it may be chance that none has a second event
_SLIPS = 0.02  # the share of cases that may be slips
_OPEN_STATES = (
    r"(?i)^(?:new|open|reopened|active|assigned|pending|to ?do|backlog|in progress|working|on hold|waiting.*|awaiting.*"
    r"|prospecting|qualification|proposal.*|negotiation.*|neu|offen|in bearbeitung|in arbeit|nuev[ao]|abiert[ao]"
    r"|en curso|por hacer|nouveau|ouvert|en cours|nieuw|in behandeling|nov[ao]|abert[ao]|em andamento)$"
)


def no_history(case: str, dates: Sequence[str]) -> CasecastError:
    known = f"only one date of a step, {dates[0]!r}" if dates else "no date of any step"
    return CasecastError(
        f"This is a list with no history: it has one row for each case in {case!r}, and {known}. A status in it is "
        "today's, and a last-updated or due date is no step. Export the date on which cases were resolved or closed "
        "too, or the history of their status."
    )


def check_reading(log: EventLog, frame: pl.DataFrame, given: ReadOptions, like: ReadOptions) -> None:
    """Refuses a reading that cannot be right, unless it is a model's own or the user has said what a row is."""
    read = log.read_options
    remembered = read.activity == like.activity and read.milestones == like.milestones
    if remembered or given.rows == EVENT or given.milestones or read.untimed:
        return
    if read.activity:
        _check_no_case_is_dropped(log, frame)
        plain = headers.rank(read.activity, "activity") in range(headers.PLAIN_RANK + 1)
        if len(log) == log.n_cases >= _FEW_CASES and not plain:
            raise CasecastError(
                f"Read with {read.activity!r} at {read.timestamp!r}, every case in {read.case!r} has only one event, "
                "so there is no history to learn from. If another column names the cases, give it with --case. If this "
                "is a list of cases, it needs a date for each step. To read it as it is, add --rows event."
            )
        _check_the_state_changes(log, given)
    elif len(log) == log.n_cases:
        raise no_history(str(read.case), log.activities)
    else:
        _check_open_cases_stay_open(log)


def _check_no_case_is_dropped(log: EventLog, frame: pl.DataFrame) -> None:
    read = log.read_options
    if len(log) < frame.height and not read.start and headers.date_kind(str(read.timestamp)) == "closing":
        lost = as_text(frame[str(read.case)]).drop_nulls().n_unique() - log.n_cases
        if lost > _SLIPS * log.n_cases and not read.completions_only:
            raise CasecastError(
                f"With {read.timestamp!r} as the timestamp, {lost:,} cases that have no such date yet would be left "
                "out, and they are the open ones. If a row is a case, read its dates as steps: give --rows case, and "
                "no --activity or --timestamp. To read it as it is, add --rows event."
            )


def _is_state(name: str) -> bool:
    return (headers.rank(name, "activity") or 0) >= headers.STATE_RANK


def _check_the_state_changes(log: EventLog, given: ReadOptions) -> None:
    read = log.read_options
    if not given.activity and _is_state(str(read.activity)):
        own = ~log.events["activity"].is_in(read.milestones).to_numpy()
        pairs = np.flatnonzero(log.followed & own)  # rows that another of their case follows
        changes = log.codes()[pairs] != log.codes()[pairs + 1]
        if not (changes & own[pairs + 1]).any() and len(set(log.case_of[pairs])) >= _FEW_CASES:
            raise CasecastError(
                f"{read.activity!r} is the same on all the rows of a case, so it is today's state and not a history. "
                "Export the state at each change, or name the column that says what happened with --activity."
            )


def _check_open_cases_stay_open(log: EventLog) -> None:
    """A date that every case has is no ending, unless all are finished."""
    ending = log.events["activity"][log.last].mode().sort()[0]
    ends = log.events.filter(activity=ending)
    if len(ends) < log.n_cases or ending == log.events["activity"][log.first].mode().sort()[0]:
        return
    if sign := _sign_of_open_cases(log, ends):
        raise CasecastError(
            f"Every case has a date in {ending!r}, {sign}, so it is a plan or bookkeeping, and would end the open "
            "cases. Export the history of the status, or name with --milestone the dates that are steps, among "
            f"{enumerated(log.read_options.milestones)}."
        )


def _sign_of_open_cases(log: EventLog, ends: pl.DataFrame) -> str | None:
    """What shows that some of the cases have not ended at their event in `ends`."""
    some, at, began = _SLIPS * log.n_cases, ends["timestamp"].to_physical(), log.events["timestamp"][log.first]
    for name in log.attributes:
        if _is_state(name) and (still_open := as_text(ends[name]).str.contains(_OPEN_STATES)).sum() > some:
            return f"even those whose {name!r} is {ends[name].filter(still_open)[0]!r}"
        if headers.date_kind(name) == "update" and ends[name].dtype == pl.Datetime and not ends[name].has_nulls():
            latest = max(ends[name].to_physical().max(), began.to_physical().max())  # type: ignore[type-var]
            if (at > latest + DAY).sum() > some:  # type: ignore[operator]
                return f"and some lie after the latest in {name!r}"
    untouched = (at == began.to_physical()) & (at % HOUR != 0)
    if headers.date_kind(ends["activity"][0]) is None and untouched.sum() > max(some, 1):
        return "and for some it is the moment of their start"
    return None
