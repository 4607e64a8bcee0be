"""What a drift detector reports, and the words for it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from casecast.durations import in_words
from casecast.errors import unknown

ASPECTS = ("fit", "dependencies", "resources", "cycle_time")
DESCRIBED = 2  # findings of each aspect in a description
_RESOURCE_NAMES = ("org:resource", "resource", "user", "agent", "assignee", "assigned_to", "performer", "worker")
# For each kind of measure: its aspect, and its name, given the activities or the resource that it is about.
_KINDS = {
    "fits": ("fit", "cases that fit the earlier process"),
    "usual": ("fit", "cases that take only usual steps"),
    "usual step": ("fit", "steps that fit the process"),
    "starts": ("dependencies", "cases that start with '{0}'"),
    "stops": ("dependencies", "cases that stop at '{0}'"),
    "occurs": ("dependencies", "cases with '{0}'"),
    "repeats": ("dependencies", "among cases with '{0}', those that repeat it"),
    "follows": ("dependencies", "'{0}' followed by '{1}'"),
    "precedes": ("dependencies", "'{0}' before '{1}'"),
    "does": ("resources", "'{0}' done by '{1}'"),
    "wait": ("cycle_time", "the median wait for '{0}'"),
    "reaches": ("cycle_time", "cases that reach '{0}' within {1}"),
    "duration": ("cycle_time", "the median case duration"),
}


class Measure(NamedTuple):
    """Something that is watched: a share, or a median in days."""

    kind: str
    about: tuple[str, ...] = ()

    @property
    def aspect(self) -> str:
        return _KINDS[self.kind][0]

    @property
    def in_days(self) -> bool:
        return self.kind in ("wait", "duration")

    @property
    def label(self) -> str:
        return _KINDS[self.kind][1].format(*self.about)


@dataclass(frozen=True)
class Finding:
    """One measure that moved at a change."""

    measure: Measure
    before: float
    after: float
    strength: float
    """The evidence, as a log-likelihood ratio."""
    trend: list[float | None] = field(default_factory=list, repr=False)
    """The measure in each of `Drift.periods`. Empty on a stream."""

    @property
    def aspect(self) -> str:
        return self.measure.aspect

    @property
    def text(self) -> str:
        label = self.measure.label
        words = in_words if self.measure.in_days else "{:.0%}".format
        moved = "rose" if self.after > self.before else "fell"
        return f"{label[0].upper()}{label[1:]} {moved} from {words(self.before)} to {words(self.after)}."


@dataclass
class Change:
    time: datetime
    position: int
    """The number of cases that started before the change."""
    findings: list[Finding]
    """The strongest first."""
    noticed: datetime | None = None
    """On a stream: the time of the event that raised the alarm."""
    compared: tuple[int, int] | None = None
    """In a whole log: the findings compare the cases from this position up to the change with those up to that one."""

    @property
    def basis(self) -> str:
        """Which cases the findings count, in words."""
        start, stop = self.compared or (self.position, self.position)
        return f"the {self.position - start:,} cases before against the {stop - self.position:,} after"

    @property
    def aspects(self) -> list[str]:
        return [aspect for aspect in ASPECTS if self.of(aspect)]

    def of(self, aspect: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.aspect == aspect]

    @property
    def leading(self) -> list[Finding]:
        """The few findings that say the most."""
        return [finding for aspect in ASPECTS for finding in self.of(aspect)[:DESCRIBED]]

    @property
    def description(self) -> str:
        return " ".join(finding.text for finding in self.leading)

    def to_dict(self) -> dict[str, Any]:
        entry = {
            "time": self.time.isoformat(),
            "position": self.position,
            "aspects": self.aspects,
            "description": self.description,
        }
        return entry | ({"noticed": self.noticed.isoformat()} if self.noticed else {})


@dataclass(frozen=True)
class Drift:
    """The changes in a log, in order of time."""

    changes: list[Change]
    cases: int
    watched: list[str]
    """The aspects that the log has the columns for."""
    periods: list[datetime] = field(repr=False)
    """The starts of periods with equally many cases, for drawing each finding's `trend`."""

    def to_dict(self) -> dict[str, Any]:
        return {"changes": [change.to_dict() for change in self.changes]}

    def lines(self) -> list[str]:
        lines = []
        for change in self.changes:
            lines.append(
                f"{change.time:%Y-%m-%d %H:%M}, after {change.position:,} of {self.cases:,} cases ({change.basis})"
            )
            lines += [f"  {finding.aspect.replace('_', ' '):<14}{finding.text}" for finding in change.leading]
        watched = ", ".join(self.watched).replace("_", " ")
        return lines or [f"No change found in {self.cases:,} cases (watched: {watched})."]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        from casecast.report import drift_page

        return drift_page(self)._repr_html_()


def resource_column(attributes: Sequence[str], named: str | None = None) -> str | None:
    """The attribute that says who did an event: the named one, or one with a customary name."""
    if named is not None and named not in attributes:
        raise unknown("column", named, attributes)
    spelt = {name.lower().replace(" ", "_"): name for name in attributes}
    return named or next((spelt[name] for name in _RESOURCE_NAMES if name in spelt), None)
