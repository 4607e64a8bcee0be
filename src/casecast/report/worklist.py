"""The worklist's data, which the page's script shows. However large the caseload, it fits in a mail."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from markupsafe import Markup

from casecast.durations import UNITS
from casecast.explain.effects import NEXT, REMAINING
from casecast.forecast.caseload import Caseload
from casecast.io.headers import words
from casecast.leakage.screening import Screening
from casecast.log import EventLog
from casecast.log.eventlog import SECOND
from casecast.prediction.rows import STANDINGS, standing

ROWS, EXPLAINED, EVENTS = 60_000, 2_000, 200  # the most cases, cases with reasons, and events of one case
ROW_BYTES, DETAIL_BYTES, REASON_BYTES = 6_000_000, 6_000_000, 1_000_000
# Patterns of a column's name, the surest first.
_NAMED = "(?:case |org |current |assigned |assignment |owner |support )?(?:{})(?: name| id)?".format
TEAMS = [_NAMED("team|group|workgroup|queue|gruppe|equipo|equipe|grupo|groep"), _NAMED("department|abteilung|role")]
OWNERS = [
    _NAMED("owner|assignee|assigned to|responsible|responsable|responsavel|(?:sach)?bearbeiter|behandelaar"),
    _NAMED("resource|agent|handler|worker|employee|performer|user|ressource|recurso|mitarbeiter|medewerker"),
]


def team_and_owner(log: EventLog, screening: Screening) -> list[str]:
    """The columns that say whose a case is, going by their names. Those filled in after the fact are passed over."""
    names = [name for name in log.attributes if name not in screening.hindsight and log.events[name].count()]
    names = [name for name in names if not log.events[name].dtype.is_temporal()]
    found = (
        next((name for pattern in patterns for name in names if re.fullmatch(pattern, words(name))), None)
        for patterns in (TEAMS, OWNERS)
    )
    return [name for name in found if name is not None]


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


def worklist_json(caseload: Caseload, forecasts: pl.DataFrame, keep: Sequence[str]) -> Markup:
    """`rows` are arrays of the `fields`. `details` and `reasons` belong to the first of them.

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
    risks = [outcome.name for outcome in caseload.forecaster.classifiers]
    texts = [name for name in ("broken_rule", "treated_as") if name in listed.columns and listed[name].count()]
    extras = [
        *((f"Chance: {name[2:-1]}", listed[name].cast(pl.Float64).round(3).fill_nan(None)) for name in risks),
        *((name.replace("_", " ").capitalize(), listed[name]) for name in texts),
        *((name, _kept(listed[f"kept{n}"])) for n, name in enumerate(keep)),
    ]
    rows = listed.select(**fields).hstack([values.alias(f"extra{n}") for n, (_, values) in enumerate(extras)])

    events = log.cases(~caseload.closed).events.group_by("case")
    past = events.agg(past=code(pl.col("activity")).tail(EVENTS), times=seconds("timestamp").tail(EVENTS))
    others = [field for n in (2, 3) for field in (code(pl.col(f"next_activity_{n}")), pl.col(f"next_probability_{n}"))]
    details = (
        listed.join(past, on="case", maintain_order="left")
        .join(caseload.remaining().rename({"remaining_days": "levels"}), on="case", maintain_order="left")
        .select("step", "past", "times", pl.col("path").list.eval(code(pl.element())), "levels", *others)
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
        "details": _fitting(details.iter_rows(), DETAIL_BYTES),
        "reasons": _fitting(_reasons(caseload, listed["case"].head(EXPLAINED).to_list()), REASON_BYTES),
    }
    return Markup(_json(head)[:-1] + "".join(f',"{name}":{array}' for name, array in arrays.items()) + "}")


def _kept(values: pl.Series) -> pl.Series:
    """Numbers stay numbers, so that they sort as such."""
    if values.dtype.is_float():
        return values.set(~values.is_finite().fill_null(True), None)
    return values if values.dtype.is_integer() else pl.Series([None if v is None else str(v) for v in values])


def _reasons(caseload: Caseload, cases: list[str]) -> Iterable[dict[str, list[Any]]]:
    """For each case, the `facts` behind its forecast as (target, rank, fact, effect), and `similar` finished cases."""
    found: dict[str, dict[str, list[Any]]] = {case: {"facts": [], "similar": []} for case in cases}
    reasons = caseload.reasons(cases)
    if not caseload.log.read_options.untimed:  # the question is then why it is slow
        reasons = reasons.filter(pl.col("target") != NEXT)
    for case, target, rank, fact, effect, _ in reasons.iter_rows():
        found[case]["facts"].append(["" if target == REMAINING else target, rank, fact, float(f"{effect:.3g}")])
    if caseload.closed.any():
        for case, other, ended_with, *days in caseload.similar(cases).iter_rows():
            found[case]["similar"].append([other, ended_with, *(float(f"{value:.3g}") for value in days[:1])])
    return found.values()
