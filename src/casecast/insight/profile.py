"""The profile of a log: what an analyst should know of it before modelling."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from casecast.durations import in_words
from casecast.forecast.targets import finished_cases
from casecast.insight.clusters import Clusters, cluster_cases
from casecast.insight.distributions import Distribution, fit_distributions
from casecast.insight.quality import attribute_table, quality_findings
from casecast.io.read import read_log
from casecast.leakage.screening import screen_attributes
from casecast.log import EventLog
from casecast.log.relations import Relations
from casecast.log.variants import variant_table
from casecast.progress import stage

COVERAGE = (0.25, 0.5, 0.8, 0.85, 0.95, 0.99, 0.999, 1.0)
SUBJECTS = {
    "case durations": "Case durations",
    "waits": "Waits between events",
    "variant frequencies": "Variant frequencies",
    "dependency values": "Positive dependency values",
}
OPTIONAL = 0.05  # skipped by a smaller share of cases, an activity counts as required
MENTIONED = 5  # relations of each kind in the summary


@dataclass(frozen=True)
class Profile:
    size: dict[str, Any]
    """`cases`, `finished_cases`, `events`, `activities`, `variants`, and the `first` and `last` timestamps."""
    findings: dict[str, list[str]]
    """Sentences, under "size", "quality", "variants", "relations", "distributions" and "clusters"."""
    attributes: pl.DataFrame
    variants: pl.DataFrame
    """As `log.variants.variant_table`."""
    pareto: pl.DataFrame
    """How many `variants` it takes to cover how many `cases`, and their `share`."""
    activities: pl.DataFrame
    """This and the next three tables are described in `log.relations.Relations`."""
    dependencies: pl.DataFrame
    concurrent: pl.DataFrame
    choices: pl.DataFrame
    parallel_sets: list[list[str]]
    durations: pl.DataFrame
    """The `days` of the finished cases at each percentile (`share`, from 0 to 1). Empty if none is timed."""
    distributions: dict[str, Distribution]
    """By the keys of `SUBJECTS`; one with too few values is left out."""
    clusters: Clusters

    def __str__(self) -> str:
        return "\n\n".join("\n".join([topic.capitalize(), *lines]) for topic, lines in self.findings.items())

    def _repr_html_(self) -> str:
        from casecast.report import profile_page

        return profile_page(self)._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON."""
        return _plain(self)


def _plain(value: Any) -> Any:
    match value:
        case Profile() | Distribution() | Clusters():
            return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.name != "of_case"}
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case pl.DataFrame():
            return [_plain(row) for row in value.to_dicts()]
        case datetime():
            return value.isoformat()
        case float() if not np.isfinite(value):
            return None
    return value


def profile(
    log: Any,
    *,
    as_of: str | date | datetime | None = None,
    until: Sequence[str] = (),
    ends_with: Sequence[str] = (),
    all_closed: bool = False,
    seed: int = 0,
) -> Profile:
    """Profiles a log. Durations and optionality are those of its finished cases.

    Args:
        log: Anything that `read_log` reads.
        as_of: Later events only serve to rule out hindsight columns. Default: the end of the log.
        until: The finish that matters, as for `Forecaster`.
        ends_with: The activities that finish a case. Default: learnt.
        all_closed: Every case in the log is finished.
        seed: Seeds the samples for distributions and clusters.

    >>> from casecast import generate_log
    >>> profile(generate_log(200)).parallel_sets
    [['Check budget', 'Check policy']]
    """
    log, finished = finished_cases(export := read_log(log), as_of, ends_with, all_closed, until)
    with stage("Profiling"):
        variants, relations, screening = variant_table(log), Relations(log), screen_attributes(log, export=export)
        activities = relations.activities
        if finished.any() and not finished.all():  # an open case has not skipped what it has yet to reach
            skipped = Relations(log.cases(finished)).activities.select("activity", "optionality")
            activities = activities.drop("optionality").join(skipped, on="activity", how="left", maintain_order="left")
        timed = not log.read_options.untimed
        days = (log.days[log.last] - log.days[log.first])[finished & timed]
        samples = {
            "case durations": days,
            "waits": np.diff(log.days)[log.followed[:-1] & timed],
            "variant frequencies": variants["cases"].to_numpy(),
            "dependency values": relations.dependencies.filter(pl.col("dependency") > 0)["dependency"].to_numpy(),
        }
        fits = {
            name: fit_distributions(values, counts=name == "variant frequencies", seed=seed)
            for name, values in samples.items()
        }
        distributions = {name: fit for name, fit in fits.items() if fit is not None}
        clusters = cluster_cases(log, seed)
    shares = np.linspace(0, 1, 101 if len(days) else 0)
    size = {
        "cases": log.n_cases,
        "finished_cases": int(finished.sum()),
        "events": len(log),
        "activities": len(log.activities),
        "variants": variants.height,
        "first": log.moment(log.ticks.min()) if timed else None,
        "last": log.moment(log.ticks.max()) if timed else None,
    }
    enough = np.unique(variants["covered_share"].to_numpy().searchsorted(np.array(COVERAGE) - 1e-9))
    return Profile(
        size=size,
        findings={
            "size": _size_in_words(size, days),
            "quality": quality_findings(log, screening),
            "variants": _variants_in_words(variants, log),
            "relations": _relations_in_words(relations, activities),
            "distributions": [fit.in_words(SUBJECTS[name]) for name, fit in distributions.items()]
            or ["The log has too few different values to fit a distribution."],
            "clusters": [_clusters_in_words(clusters)],
        },
        attributes=attribute_table(log, screening),
        variants=variants,
        pareto=variants[enough].select(variants="variant", cases="covered", share="covered_share"),
        activities=activities,
        dependencies=relations.dependencies,
        concurrent=relations.concurrent,
        choices=relations.choices,
        parallel_sets=relations.parallel_sets,
        durations=pl.DataFrame({"share": shares, "days": np.quantile(days, shares) if len(days) else days}),
        distributions=distributions,
        clusters=clusters,
    )


def _size_in_words(size: dict[str, Any], days: np.ndarray) -> list[str]:
    period = f", from {size['first']:%Y-%m-%d} to {size['last']:%Y-%m-%d}" if size["first"] else ""
    lines = [f"{size['cases']:,} cases with {size['events']:,} events of {size['activities']:,} activities{period}."]
    if unfinished := size["cases"] - size["finished_cases"]:
        lines.append(f"{unfinished:,} cases are open or stalled, and are left out of the case durations.")
    if len(days):
        half, most = map(in_words, np.quantile(days, [0.5, 0.9]))
        lines.append(f"Half of the finished cases took at most {half}, and nine in ten at most {most}.")
    return lines


def _variants_in_words(variants: pl.DataFrame, log: EventLog) -> list[str]:
    few, once = int((variants["covered_share"] < 0.8).sum()) + 1, int((variants["cases"] == 1).sum())
    lines = [f"It takes {few:,} of {variants.height:,} variants to cover 80% of the cases; {once:,} occur once."]
    if few <= 0.2 * variants.height:
        lines.append("The common variants will dominate a model. To study rare behaviour, use --balance-variants.")
    elif once >= 0.3 * log.n_cases:
        lines.append("Many cases are one of a kind: counts of activities will generalise better than exact sequences.")
    return lines


def _listed(names: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]


def _relations_in_words(relations: Relations, activities: pl.DataFrame) -> list[str]:
    lines = [f"{_listed(names)} run in parallel." for names in relations.parallel_sets[:MENTIONED]]
    if lines:
        lines.append("Their order carries little meaning: the concurrency encoding ignores it.")
    choices = relations.choices.unique(["a", "b"], keep="first", maintain_order=True).head(MENTIONED)
    lines += [
        f"After {after} comes either {a} or {b}." for after, a, b in choices.select("after", "a", "b").iter_rows()
    ]
    optional = activities.filter(pl.col("optionality") >= OPTIONAL).head(MENTIONED).select("activity", "optionality")
    if optional.height:
        skipped = [f"{name} (skipped by {share:.0%})" for name, share in optional.iter_rows()]
        lines.append(f"Optional, among the cases that get that far: {_listed(skipped)}.")
    return lines or ["No parallel activities, choices or optional activities were found."]


def _clusters_in_words(clusters: Clusters) -> str:
    if clusters.table.height == 1:
        return "The cases do not fall into clusters."
    distinct = "clear" if clusters.silhouette >= 0.5 else "loose"
    return (
        f"By their activities, the cases fall into {clusters.table.height} {distinct} clusters "
        f"(silhouette {clusters.silhouette:.2f})."
    )
