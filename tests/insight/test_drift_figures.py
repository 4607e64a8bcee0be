"""Every figure of a change, against a plain recount of the cases that it names."""

from collections import Counter
from datetime import timedelta
from itertools import pairwise
from statistics import mean, median

import polars as pl
import pytest

from casecast import EventLog, generate_log, read_log
from casecast.durations import parse_duration
from casecast.insight.drift import detect_drift
from casecast.insight.drift.changes import resource_column


def traces_of(log):
    column = resource_column(log.attributes)
    who = pl.col(column).cast(pl.String) if column else pl.lit(None, pl.String)
    events = log.events.select("case", "activity", day=pl.col("timestamp").dt.epoch("us") / 86_400e6, who=who)
    return events.group_by("case", maintain_order=True).all().drop("case").rows()


def fitting(traces, model):
    """A case fits if each of its steps is taken by another case of the model, and by 2% of those at that activity."""
    taken = Counter(step for names, _, _ in model for step in set(pairwise(names)))
    leaving, members = Counter(), set(map(id, model))
    for (source, _), count in taken.items():
        leaving[source] += count
    return [
        all(taken[step] - (id(trace) in members) >= max(0.02 * leaving[step[0]], 1) for step in pairwise(trace[0]))
        for trace in traces
    ]


def value(kind, about, names, days, who):
    """What one case counts as; None if it does not count."""
    one, other = (*about, None, None)[:2]
    at = names.index(one) if one in names else None
    if kind == "duration":
        return days[-1] - days[0]
    if kind in ("occurs", "starts", "stops"):
        return one in {"occurs": names, "starts": names[:1], "stops": names[-1:]}[kind]
    if kind == "reaches":
        return at is not None and days[at] - days[0] <= parse_duration(other.replace(",", "")) + 1e-9
    if at is None:
        return None
    return {
        "repeats": names.count(one) > 1,
        "follows": (one, other) in pairwise(names),
        "precedes": at < names.index(other) if other in names else None,
        "does": None if who[at] is None else who[at] == other,
        "wait": days[at] - days[at - 1] if at else None,
    }[kind]


def assert_figures_hold(log):
    traces, drift = traces_of(log), detect_drift(log)
    for change in drift.changes:
        start, stop = change.compared
        sides = traces[start : change.position], traces[change.position : stop]
        for finding in change.findings:
            kind, about = finding.measure
            for side, stated in zip(sides, (finding.before, finding.after), strict=True):
                if kind == "usual":  # the model is of all cases that are old enough, which is nearly all
                    assert mean(fitting(side, traces)) == pytest.approx(stated, abs=0.05), finding.text
                    continue
                values = fitting(side, sides[0]) if kind == "fits" else [value(kind, about, *trace) for trace in side]
                middle = median if finding.measure.in_days else mean
                assert middle(v for v in values if v is not None) == pytest.approx(stated, abs=1e-6), finding.text
    return [finding for change in drift.changes for finding in change.findings]


def test_a_step_that_only_comes_sooner_is_a_change_of_pace():
    events = generate_log(2000, finished=True).events
    early = pl.col("case").str.extract(r"(\d+)").cast(int) <= 1000
    archived = (
        events.group_by("case", maintain_order=True)
        .last()
        .with_columns(
            activity=pl.lit("Archive"),
            timestamp=pl.col("timestamp") + pl.when(early).then(timedelta(300)).otherwise(timedelta(1)),
        )
    )
    findings = assert_figures_hold(EventLog.ordered(pl.concat([events, archived])))
    assert any(finding.text.startswith("Cases that reach 'Archive' within") for finding in findings)
    assert not any(finding.measure.kind in ("occurs", "stops") for finding in findings)


@pytest.mark.parametrize("name", ["bpic2020_permit", "bpic2020_international", "helpdesk", "bpic2015_1", "receipt"])
def test_the_figures_of_public_logs_hold_when_recounted(shared, name):
    findings = assert_figures_hold(read_log(shared / "logs" / f"{name}.xes.gz"))
    assert findings and ("occurs", ("Start trip",)) not in [finding.measure for finding in findings]
