"""The page of a log's changes: when the process changed, and what changed."""

from datetime import datetime

from casecast.durations import in_words
from casecast.insight.drift.changes import Change, Drift, Finding
from casecast.report.axes import Axis, duration_axis, share_axis, time_axis
from casecast.report.charts import Series, chart
from casecast.report.figures import Column, Figure
from casecast.report.markup import count, counted, day, minute, percent
from casecast.report.pages import Page, Section, page

ASPECTS = {"fit": "routes", "dependencies": "order of steps", "resources": "who does what", "cycle_time": "speed"}
# What a measure is taken over, where that is not all cases.
BASES = {
    "follows": "Of the cases with '{0}', the share in which '{1}' comes directly after it.",
    "precedes": "Of the cases with both, by when each first happened.",
    "does": "Each case's first '{0}' counts, if it names who did it.",
    "wait": "From the event before to each case's first '{0}'.",
    "duration": "From each case's first event to its latest.",
}


def drift_page(found: Drift, *, name: str = "") -> Page:
    """The page of what `detect_drift` found. A figure is named after its change and its finding: `change_1_2`.

    Args:
        found: What `detect_drift` returned.
        name: What the page calls the log.
    """
    changes = found.changes
    about = f"Watched in {counted(found.cases, 'case')}: {', '.join(map(ASPECTS.__getitem__, found.watched))}."
    if not changes:
        limits = "A change may still have been too small, or too near either end of the log, to tell from chance."
        return page(
            "Changes", name, "No change was found in the process.", about, [Section("What that means", [limits])]
        )
    timed = "cycle_time" in found.watched
    when = [day(change.time) if timed else f"Case {change.position + 1:,}" for change in changes]
    table = [
        Column("Around", when),
        Column("What changed", (", ".join(map(ASPECTS.__getitem__, change.aspects)) for change in changes)),
        Column("Clearest sign", (change.findings[0].text for change in changes)),
        Column("Cases before", (change.position for change in changes), count),
    ]
    note = "Cases count by when they started, so a change that caught running cases shows a little early."
    sections = [Section("Overview", figures={"changes": Figure("The changes", note, table, wide=True)})]
    for number, change in enumerate(changes, 1):
        trends = {
            f"change_{number}_{place}": _trend(finding, change, found.periods, timed)
            for place, finding in enumerate(change.leading, 1)
        }
        basis = f"The figures set {change.basis}, each with all its events so far."
        sections.append(Section(when[number - 1], [basis], trends))
    times = {1: "once,", 2: "twice, most recently"}.get(len(changes), f"{len(changes)} times, most recently")
    return page(
        "Changes", name, f"The process changed {times} around {when[-1].replace('Case', 'case')}.", about, sections
    )


def _trend(finding: Finding, change: Change, periods: list[datetime], timed: bool) -> Figure:
    slow = finding.measure.in_days
    across, moment = time_axis("When the cases started", [*periods, change.time]), change.time.timestamp()
    if not timed:
        across = Axis("Cases, in the file's order", across.low, across.high, {})
    up = duration_axis("Typical time", finding.trend) if slow else share_axis("Share")
    series = [
        Series([start.timestamp() for start in periods], finding.trend, mark="curve"),
        Series([moment, moment], [up.low, up.high], "the change", "guide"),
    ]
    starts = Column("From", periods, minute) if timed else Column("Part of the log", range(1, len(periods) + 1), count)
    table = [starts, Column("Value", finding.trend, in_words if slow else percent)]
    title = finding.text.removesuffix(".")
    return Figure(
        title,
        BASES.get(finding.measure.kind, "").format(*finding.measure.about),
        table=table,
        drawings=chart(title, across, up, series),
    )
