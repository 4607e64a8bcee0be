"""The worklist's data, which the page's script shows. However large the caseload, it fits in a mail."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from markupsafe import Markup

from casecast.durations import UNITS
from casecast.explain.effects import NEXT, REMAINING
from casecast.explain.reasons import sums
from casecast.explain.waiting import waiting_in_words
from casecast.forecast.caseload import Caseload
from casecast.log.eventlog import SECOND
from casecast.prediction.rows import STANDINGS, has_own_clock, standing
from casecast.report.markup import isolated

ROWS, EXPLAINED, EVENTS = 60_000, 2_000, 200  # the most cases, cases with reasons, and events of one case
ROW_BYTES, DETAIL_BYTES, REASON_BYTES = 6_000_000, 6_000_000, 1_500_000


def with_standing(forecasts: pl.DataFrame, keep: Sequence[str]) -> pl.DataFrame:
    """The forecasts with each case's `standing`. Kept attributes get names that cannot clash."""
    kept = forecasts.columns[forecasts.width - len(keep) :]
    forecasts = forecasts.rename({name: f"kept{n}" for n, name in enumerate(kept)})
    return forecasts.with_columns(standing(forecasts))


def _json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("<", r"\u003c")


def _fitting(items: Iterable[Any], budget: int) -> str:
    """A JSON array of as many of the first items as fit in these bytes."""
    texts = []
    for text in map(_json, items):
        if (budget := budget - len(text.encode()) - 1) < 0:
            break
        texts.append(text)
    return f"[{','.join(texts)}]"


def worklist_json(caseload: Caseload, forecasts: pl.DataFrame, keep: Sequence[str], *, detailed: bool = True) -> Markup:
    """`rows` are arrays of the `fields`. `details` and `reasons` belong to the first of them, if `detailed`.

    Activities are places in `activities`, and times are whole seconds from `asOf`, rounded down as a clock shows them.
    """
    log, timed, listed = caseload.log, not caseload.log.read_options.untimed, forecasts.head(ROWS)
    coded = pl.Enum(sorted({*log.activities, *caseload.forecaster.activities}))
    now = math.floor(caseload.as_of.timestamp())

    def code(names: pl.Expr) -> pl.Expr:
        return names.cast(coded).to_physical()

    def seconds(name: str) -> pl.Expr:
        if "days" in name:
            return (caseload.as_of.timestamp() - now + pl.col(name) / UNITS["second"]).floor().cast(pl.Int64)
        return pl.col(name).dt.epoch("us") // SECOND - now

    fields = {"case": pl.col("case"), "standing": pl.col("standing").to_physical(), "last": code(pl.col("activity"))}
    fields |= {"next": code(pl.col("next_activity")), "chance": pl.col("next_probability").round(2)}
    times = {"since": "timestamp", "finish": "finish_at", "low": "remaining_days_low", "high": "remaining_days_high"}
    fields |= {field: seconds(name) for field, name in (times | {"due": "due_at"}).items() if name in listed.columns}
    if "p_late" in listed.columns:
        fields["late"] = (pl.col("p_late") * 10_000).floor() / 10_000  # down, so that none crosses the alarm
    if has_own_clock(listed):
        fields["left"] = pl.col("clock_left_hours").round(1)
    if "paused" in listed.columns:
        fields["paused"] = pl.col("paused")
    if "p_reach" in listed.columns:
        fields["reach"] = pl.col("p_reach").round(3)
    if "change" in listed.columns:
        fields["change"] = pl.col("change")
    risks = [outcome.name for outcome in caseload.forecaster.classifiers]
    texts = [name for name in ("broken_rule", "treated_as") if name in listed.columns and listed[name].count()]
    extras = [
        *((f"Chance: {name[2:-1]}", listed[name].cast(pl.Float64).round(3).fill_nan(None)) for name in risks),
        *((name.replace("_", " ").capitalize(), listed[name]) for name in texts),
        *((name, _kept(listed[f"kept{n}"])) for n, name in enumerate(keep)),
    ]
    rows = listed.select(**fields).hstack([values.alias(f"extra{n}") for n, (_, values) in enumerate(extras)])

    def details() -> pl.DataFrame:
        events = log.cases(~caseload.closed).events.group_by("case")
        past = events.agg(past=code(pl.col("activity")).tail(EVENTS), times=seconds("timestamp").tail(EVENTS))
        others = [
            field for n in (2, 3) for field in (code(pl.col(f"next_activity_{n}")), pl.col(f"next_probability_{n}"))
        ]
        path = pl.col("path").list.eval(code(pl.element()))
        dates = pl.col("path_at").list.eval(pl.element().dt.epoch("us") // SECOND - now) if timed else pl.lit(None)
        return (
            listed.join(past, on="case", maintain_order="left")
            .join(caseload.remaining().rename({"remaining_days": "levels"}), on="case", maintain_order="left")
            .select("step", "past", "times", path, dates.alias("dates"), "levels", *others)
            .with_columns(
                pl.selectors.float().round(2),
                pl.col("levels").arr.to_list().cast(pl.List(pl.Float64)).list.eval(pl.element().round_sig_figs(3)),
            )
        )

    head = {
        "asOf": now,
        "zone": log.time_zone,
        "timed": timed,
        "total": len(forecasts),
        "activities": coded.categories.to_list(),
        "standings": STANDINGS,
        "fields": rows.columns,
        "extras": [{"title": title, "chance": n < len(risks)} for n, (title, _) in enumerate(extras)],
    }
    arrays = {
        "rows": _fitting(rows.iter_rows(), ROW_BYTES),
        "details": _fitting(details().iter_rows() if detailed else (), DETAIL_BYTES),
        "reasons": _fitting(
            _reasons(caseload, listed["case"].head(EXPLAINED).to_list()) if detailed else (), REASON_BYTES
        ),
    }
    return Markup(_json(head)[:-1] + "".join(f',"{name}":{array}' for name, array in arrays.items()) + "}")


def _kept(values: pl.Series) -> pl.Series:
    """Numbers stay numbers, so that they sort as such."""
    if values.dtype.is_float():
        return values.set(~values.is_finite().fill_null(True), None)
    return values if values.dtype.is_integer() else pl.Series([None if v is None else str(v) for v in values])


def _reasons(caseload: Caseload, cases: list[str]) -> Iterable[dict[str, Any]]:
    """For each case: what it `waits` for, the `sums` that lead to its forecasts, and `similar` finished cases."""
    found: dict[str, dict[str, Any]] = {case: {"sums": [], "similar": []} for case in cases}
    reasons = caseload.reasons(cases)
    if not caseload.log.read_options.untimed:  # the question is then why it is slow
        reasons = reasons.filter(pl.col("target") != NEXT)
    for case, target, lines in sums(reasons):
        title = {REMAINING: "Time left", NEXT: "Chance of the next step"}.get(target, f"Chance: {target[2:-1]}")
        found[case]["sums"].append([isolated(title), [(isolated(fact), amount) for fact, amount in lines]])
    for row in caseload.waiting().filter(pl.col("case").is_in(cases)).iter_rows(named=True):
        found[row["case"]]["waits"] = isolated(waiting_in_words(row))
    if caseload.closed.any():
        for case, other, ended_with, *days in caseload.similar(cases).iter_rows():
            found[case]["similar"].append([other, ended_with, *(float(f"{value:.3g}") for value in days[:1])])
    return found.values()
