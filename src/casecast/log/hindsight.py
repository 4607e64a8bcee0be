"""Which attributes a model may learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

from casecast.log.eventlog import EventLog
from casecast.storage import Stored


@dataclass
class Screening(Stored):
    kept: list[str]
    left_out: dict[str, str]
    hindsight: list[str]


def screen_attributes(log: EventLog, *, use: Sequence[str] = (), ignore: Sequence[str] = ()) -> Screening:
    left_out = {name: "you asked to ignore it" for name in ignore}
    return Screening([name for name in log.attributes if name not in left_out], left_out, [])
