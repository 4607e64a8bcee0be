"""What the `split` of a backtest means: a name, a share, a date or the user's own folds."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from casecast.errors import CasecastError, unknown
from casecast.io.as_of import parse_moment
from casecast.log import EventLog
from casecast.log.eventlog import microseconds
from casecast.progress import note
from casecast.validation import splits
from casecast.validation.custom_folds import custom_folds
from casecast.validation.splits import Trial

NAMED = ("live", "holdout", "folds")
FORMS = "A split is live, holdout, folds, a share such as 0.8, a date, or a column or file with each case's fold."
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+ ?%?")


@dataclass(frozen=True)
class Split:
    """One way to divide a log into trials."""

    kind: str
    """One of `NAMED`, "cut-off" or "custom"."""
    share: float = splits.HOLDOUT
    moments: tuple[datetime, ...] = ()
    """The dates that the user chose, in order."""
    folds: Any = None

    @property
    def columns(self) -> list[str]:
        """The attribute that holds the folds, if one does. No model may learn from it."""
        return [self.folds] if isinstance(self.folds, str) else []

    @property
    def is_cut_in_time(self) -> bool:
        """Whether its trials learn from exports of earlier moments, open cases included."""
        return self.kind in ("live", "cut-off")

    def trials(self, log: EventLog, finished: np.ndarray, seed: int, *, sample: bool = False) -> Sequence[Trial]:
        """The trials on a log, given the mask of its finished cases. `sample` is as for `splits.of_folds`."""
        match self.kind:
            case "live":
                return splits.live(log, self.moments)
            case "holdout":
                return splits.holdout(log, self.share, finished, sample)
            case "folds":
                return splits.folds(log, seed, finished, sample)
            case "cut-off":
                return splits.cut_off(log, finished, self.moments[0], sample)
        return splits.of_folds(log, custom_folds(self.folds, log, finished), sample)


def parse_split(split: Any, log: EventLog, end: datetime) -> Split:
    """What a user gave as `split`, for a log that is seen until `end`.

    >>> from casecast import generate_log
    >>> log = generate_log(50)
    >>> parse_split("67%", log, log.moment(log.ticks.max())).share
    0.67
    """
    if isinstance(split, str):
        return _parse_text(split.strip(), log, end)
    if isinstance(split, Real):
        return _share(float(split), split)
    if isinstance(split, date | np.datetime64):
        return Split("cut-off", moments=_moments([split if isinstance(split, date) else str(split)], log, end))
    if isinstance(split, os.PathLike | Iterable) or hasattr(split, "get_n_splits"):
        return Split("custom", folds=list(split) if hasattr(split, "__next__") else split)
    raise CasecastError(f"{split!r} is no split. {FORMS}")


def _parse_text(text: str, log: EventLog, end: datetime) -> Split:
    if text == "live" and log.read_options.untimed:
        note("A log without timestamps cannot be cut in time: using the holdout split.")
        return Split("holdout")
    if text in NAMED:
        return Split(text)
    if text.startswith("live:"):
        return Split("live", moments=_moments(text.removeprefix("live:").split(","), log, end))
    if _NUMBER.fullmatch(text):
        return _share(float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1), text)
    if text in log.attributes:
        return Split("custom", folds=text)
    if os.path.isfile(os.path.expanduser(text)) or Path(text).suffix[1:2].isalpha():
        return Split("custom", folds=Path(text))
    if re.search(r"\d{4}|^\d", text):
        return Split("cut-off", moments=_moments([text], log, end))
    raise CasecastError(f"{unknown('split', text, [*NAMED, *log.attributes])} {FORMS}")


def _share(share: float, given: Any) -> Split:
    if not 0 < share < 1:
        raise CasecastError(f"The share of the cases to learn from lies between 0 and 1, and {given} does not. {FORMS}")
    return Split("holdout", share)


def _moments(dates: Iterable[str | date], log: EventLog, end: datetime) -> tuple[datetime, ...]:
    if log.read_options.untimed:
        raise CasecastError("A log without timestamps cannot be cut at a date. Give --split a share, such as 0.8.")
    moments = sorted({parse_moment(each, log.time_zone) for each in dates})
    for moment in moments:
        if not log.ticks[0] <= microseconds(moment) < min(microseconds(end), log.ticks.max()):
            start, last = log.moment(log.ticks[0]), min(end, log.moment(log.ticks.max()))
            raise CasecastError(
                f"The cut-off {moment:%Y-%m-%d %H:%M} is not within the log, which runs from {start:%Y-%m-%d %H:%M} "
                f"to {last:%Y-%m-%d %H:%M}."
            )
    return tuple(moments)
