"""Reasons: what drives a model, and the few facts that lead from the usual forecast to a case's own."""

from datetime import datetime

import numpy as np
import polars as pl

from casecast.durations import UNITS, in_words, suitable_unit
from casecast.explain.effects import END, REMAINING, WAIT, Effects
from casecast.explain.facts import Facts
from casecast.log import EventLog
from casecast.log.eventlog import idle_days
from casecast.prediction.rows import CERTAIN, chance_in_words

SAMPLE = 500  # prefixes over which effects are averaged
MIN_SHARE = 0.03  # a smaller share of the usual time, or a smaller change of a chance, is not named
NEGLIGIBLE = 1e-6
REST = "everything else"
REASONS = {"case": pl.String, "target": pl.String, "rank": pl.Int64, "fact": pl.String, "effect": pl.Float64}
_UNIT = pl.when(pl.col("target").is_in([WAIT, REMAINING])).then(pl.lit("days")).otherwise(pl.lit("chance"))


def drivers(effects: Effects) -> pl.DataFrame:
    """For each `target`, the `driver`s beside the last activity: their mean absolute `effect`, and its `share`."""
    sample = effects.sample(SAMPLE)
    going = 1 - effects.prediction(sample).belief.p_end + NEGLIGIBLE
    sizes = np.abs(np.concatenate([part.effects for _, part in effects.of(sample)], axis=1))
    names = ["route so far", "pace so far", *effects.attributes, "other columns"]
    rows = [
        (target, *driver)
        for target, own in zip(effects.targets, sizes, strict=True)
        for driver in zip(names, np.average(own, axis=0, weights=None if target == END else going), strict=True)
    ]
    table = pl.DataFrame(rows, {"target": pl.String, "driver": pl.String, "effect": pl.Float64}, orient="row")
    return (
        table.filter(pl.col("effect") > NEGLIGIBLE)
        .with_columns(pl.col("driver", "effect").sort_by("effect", descending=True, maintain_order=True).over("target"))
        .with_columns(unit=_UNIT, share=(pl.col("effect") / pl.sum("effect")).over("target"))
    )


def reasons(effects: Effects, cases: EventLog, forecasts: pl.DataFrame, as_of: datetime, top: int) -> pl.DataFrame:
    """For each `case` and `target`, `fact`s by `rank`, whose `effect`s add up to its row of `forecasts`.

    Rank 0 is what is usual for cases as quiet after the same activity. Up to `top` facts follow, and then the rest.
    """
    idle, rows = idle_days(cases, cases.last, as_of), []
    for chunk, attribution in effects.of(cases, idle):
        facts = Facts(cases.cases(chunk), attribution, effects, as_of)
        for case, (row, quiet) in enumerate(zip(forecasts[chunk].iter_rows(named=True), idle[chunk], strict=True)):
            start = f"usual after {row['activity']}" + (f", when quiet for {in_words(quiet)}" if quiet else "")
            for place, (target, column) in enumerate(effects.targets.items()):
                if target in (END, WAIT):
                    continue
                usual = attribution.usual[place, case]
                own = np.append(attribution.effects[place, case, :-1], attribution.queue[place, case])
                least = MIN_SHARE * (usual if target == REMAINING else 1)
                largest = [fact for fact in np.argsort(-np.abs(own), kind="stable")[:top] if abs(own[fact]) > least]
                lines = [(start, usual), *((facts.words(case, int(fact)), own[fact]) for fact in largest)]
                if abs(rest := row[column] - usual - own[largest].sum()) > NEGLIGIBLE * least:
                    lines.append((REST, rest))
                rows += [(row["case"], target, rank, *line) for rank, line in enumerate(lines)]
    return pl.DataFrame(rows, REASONS, orient="row").with_columns(unit=_UNIT)


def as_sum(facts: list[str], effects: list[float], unit: str) -> list[tuple[str, str]]:
    """The reasons for one target as the lines of a sum. They are rounded so that the figures shown add up too.

    >>> as_sum(["usual", "a is 1", "b is 2"], [4.04, 1.04, -0.52], "days")
    [('usual', '4 days'), ('a is 1', '+1.1 days'), ('b is 2', '−0.5 days'), ('this case', '4.6 days')]
    """
    totals, name, size, digits = np.cumsum(effects), "point", 0.01, 0
    if unit == "days":
        name = suitable_unit(longer := max(totals[0], totals[-1]))
        size, digits = UNITS[name], int(min(totals[0], totals[-1]) < 10 * UNITS[name] and longer < 100 * UNITS[name])
    shown = np.round((totals if unit == "days" else totals.clip(1 - CERTAIN, CERTAIN)) / size, digits)

    def amount(value: float) -> str:
        number = f"{abs(value):,.{digits}f}".removesuffix(".0")
        return f"{number} {name}{'s' * (number != '1')}"

    first, last = (amount(shown[end]) if unit == "days" else chance_in_words(totals[end]) for end in (0, -1))
    steps = zip(facts[1:], np.diff(shown), strict=True)
    moves = [(fact, f"{'+' if step > 0 else '−'}{amount(step)}") for fact, step in steps if step]
    return [(facts[0], first), *moves, ("this case", last)]


def sums(reasons: pl.DataFrame) -> list[tuple[str, str, list[tuple[str, str]]]]:
    """Each case and target of a table of reasons, with its lines `as_sum`."""
    grouped = reasons.group_by("case", "target", "unit", maintain_order=True).agg("fact", "effect")
    return [(case, target, as_sum(facts, effects, unit)) for case, target, unit, facts, effects in grouped.iter_rows()]
