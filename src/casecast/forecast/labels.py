"""Active learning: the finished cases whose labels would teach an outcome's classifier most."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from casecast.encoding.default import default_features
from casecast.errors import CasecastError, check_known, unknown
from casecast.explain.similar import comparable
from casecast.io.as_of import resolve_as_of
from casecast.io.read import read_log
from casecast.io.sources import open_table
from casecast.io.values import as_text
from casecast.leakage.notes import screened
from casecast.log import EventLog
from casecast.log.eventlog import CORE
from casecast.log.read_options import ReadOptions
from casecast.prediction.conditions import parse_condition
from casecast.prediction.outcomes import Outcome
from casecast.progress import muted, note, warn
from casecast.survival.history import History

POOL = 20_000  # unlabelled cases to choose among, and labelled ones to keep away from
FEWEST = 3  # labels of each answer before the classifier has a say
KEEN = 3  # how strongly doubt outweighs variety


def _spread(points: np.ndarray, taken: np.ndarray, appeal: np.ndarray, count: int, seed: int) -> list[int]:
    """Draws points one by one, by their appeal times their squared distance from those taken (as k-means++ does)."""
    random, lengths = np.random.default_rng(seed), (points**2).sum(axis=1)
    chosen: list[int] = []
    gaps = np.full(len(points), 4 * lengths.max() + 1e-6)
    for part in np.array_split(taken, len(taken) // 500 + 1):
        distances = lengths[:, None] + (part**2).sum(axis=1) - 2 * points @ part.T
        gaps = np.minimum(gaps, distances.min(axis=1, initial=np.inf))
    for _ in range(count):
        odds = appeal * (np.maximum(gaps, 0) + 1e-6)
        odds[chosen] = 0
        chosen.append(pick := int(random.choice(len(points), p=odds / odds.sum())))
        gaps = np.minimum(gaps, lengths + lengths[pick] - 2 * points @ points[pick])
    return chosen


def with_labels(log: EventLog, source: Any, outcomes: str | Sequence[str]) -> EventLog:
    """The log with the outcomes' labels from a file or frame with a row for each `case`. They replace the log's own."""
    table = open_table(source, ReadOptions(), ReadOptions(), None).frame
    rules = map(parse_condition, [outcomes] if isinstance(outcomes, str) else outcomes)
    wanted = {column for rule in rules for column in rule.columns}.difference(CORE)
    if "case" not in table.columns or not (names := [name for name in table.columns if name in wanted]):
        raise CasecastError(
            "The labels need a column 'case', and one that an --outcome names, as 'fraud' in 'fraud = yes'. "
            f"They have: {', '.join(table.columns[:10])}."
        )
    table = table.select(as_text(table[name]).str.strip_chars().replace("", None) for name in ["case", *names])
    table = table.group_by("case").agg(pl.all().drop_nulls().last())
    if len(strangers := table.join(log.events.select("case"), "case", how="anti")["case"].drop_nulls().sort()):
        warn(f"{len(strangers):,} labelled cases are not in the log, such as {strangers[0]!r}.")
    given = log.events.select("case").join(table, "case", how="left", maintain_order="left")
    columns = [
        given[name].fill_null(as_text(log.events[name])) if name in log.attributes else given[name] for name in names
    ]
    # People type "yes" and "Yes" for one answer.
    spelt = (pl.col(name).max().over(pl.col(name).str.to_lowercase()) for name in names)
    return log.with_events(log.events.with_columns(columns).with_columns(spelt))


def propose_labels(
    log: Any,
    outcome: str,
    count: int = 20,
    *,
    as_of: str | date | datetime | None = None,
    ends_with: Sequence[str] = (),
    all_closed: bool = False,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    seed: int = 0,
) -> pl.DataFrame:
    """Finished, unlabelled cases that the classifier doubts and that are unlike each other and those labelled.

    The columns are `case`, its `chance` as now forecast, `events`, `ended_with`, and an empty one for each label.

    >>> from casecast import generate_log
    >>> propose_labels(generate_log(100), "fraud = yes", 5).columns
    ['case', 'chance', 'events', 'ended_with', 'fraud']
    """
    log, rule = read_log(log), parse_condition(outcome)
    if not rule.columns:
        raise CasecastError(f"The log itself answers {outcome!r}. Give a rule about a label, such as 'fraud = yes'.")
    for name in set(rule.columns) - set(log.attributes):
        note(f"{unknown('column', name, log.attributes)} Taking it for a label that no case has yet.")
    check_known("activity", rule.activities, log.activities)
    moment = resolve_as_of(log, as_of)
    seen = log.until(moment)
    features = log.with_attributes(screened(seen, use, ignore, rule.columns).kept)
    history = History.of(features, moment, all_closed=all_closed, ends_with=ends_with)
    log, truth, finished = history.log, rule.truth(seen), history.is_finished
    random = np.random.default_rng(seed)
    pool, labelled = (
        random.permutation(np.flatnonzero(finished & part))[:POOL] for part in (np.isnan(truth), truth >= 0)
    )
    if not len(pool):
        raise CasecastError("Every finished case has a label already, so there is none to propose.")
    yes, no = ((truth[finished] == answer).sum() for answer in (1, 0))
    note(f"Labelled so far: {yes:,} where {rule.text!r} holds, and {no:,} where it does not.")

    chance, appeal = np.full(len(pool), np.nan), np.ones(len(pool))
    if min(yes, no) >= FEWEST:
        with muted():
            chance = Outcome(rule, history, seen, seed).chances(log, log.last[pool], np.zeros(len(pool)))
        appeal = (chance * (1 - chance)) ** KEEN
    encoding = default_features(["last", "counts", "attributes"]).fit(log)
    points = comparable(encoding.dense(log, log.last[np.append(pool, labelled)]), encoding.categorical)
    chosen = _spread(points[: len(pool)], points[len(pool) :], appeal, min(count, len(pool)), seed)
    last = log.last[pool[chosen]]
    columns = {
        "case": log.events["case"][last],
        "chance": pl.Series(chance[chosen], nan_to_null=True),
        "events": log.step[last],
        "ended_with": log.events["activity"][last],
    }
    return pl.DataFrame(columns).with_columns(pl.lit(None, pl.String).alias(name) for name in rule.columns)
