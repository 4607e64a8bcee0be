"""Evidence that an attribute was filled in afterwards.

An honest attribute may predict a great deal. What marks hindsight is a match that is all but exact, between a value
that a case carries from its first event and something that happened later.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from casecast.leakage.case_futures import (
    EXACT,
    FEW_VALUES,
    MAJORITY,
    MIN_CASES,
    CaseFutures,
    CaseValue,
    as_numbers,
    dense_codes,
    equal,
    pairwise_kappa,
    peer_agreement,
    rank_correlation,
)
from casecast.leakage.dates import recorded_afterwards, tracks_later_event
from casecast.leakage.related import depends_on_leak, names_same_step
from casecast.log.eventlog import EventLog

EXACT_RANKS = 0.97  # the rank correlation above which a match counts as exact
ONE_TO_ONE = 0.8  # the kappa, both ways, of two names for one thing; a colleague may step in
MIN_PAIRED = 0.25  # the share of cases that must have the same value as another
CHANGED_CASES = 0.01  # the share of cases in which a case attribute may still change
STATUS_VALUES, STAGE_VALUES, CLASS_VALUES = 30, 60, 6  # the most distinct values of a status, a stage, a duration class
MIN_SHORTFALL = 10  # filled cases fewer than expected; chance gives that about once in 20,000
MAX_SOURCES, MAX_ROWS = 20, 2_000  # the leaks that other attributes are compared with; the events that are tested
THIN_STEPS, THINNER = 40, 2  # sorted durations are compared in this many steps; a valley is so many times as sparse


def find_leaks(
    log: EventLog, names: Sequence[str], plans: Collection[str] = (), known: Mapping[str, str] = {}
) -> dict[str, str]:
    """Those of these attributes that hold hindsight, each with the reason as a clause.

    Args:
        log: A sample of whole cases.
        names: The attributes to examine.
        plans: Dates that cases hold before they come. These may foretell any amount.
        known: What has been found already.
    """
    found = dict(known)
    if log.n_cases < MIN_CASES:
        return found
    names = [name for name in names if log.events[name].count() >= MIN_CASES / 2]
    fixed = [name for name in names if _is_fixed(log, log.events[name])]
    cases = CaseFutures(log, [name for name in names if name not in fixed])
    columns = {name: CaseValue(log.events[name].gather(log.first), log.events[name].count()) for name in fixed}
    for name in [name for name in names if name not in found]:
        column = log.events[name]
        why = next(recorded_afterwards(cases, column), None) if column.dtype == pl.Datetime else None
        if not why and name not in plans:
            why = next(_case_leaks(cases, columns[name]), None) if name in fixed else _event_leak(cases, column)
        if why:
            found[name] = why
    sources = sorted((columns[name] for name in found if name in columns), key=lambda value: -value.blank.var())
    dates = [source for source in sources if source.series.dtype == pl.Datetime]
    for name, value in columns.items():
        if name not in found and name not in plans:
            related = [source for source in sources[:MAX_SOURCES] if depends_on_leak(cases, value, source)]
            if related := related or [date for date in dates if names_same_step(cases, value, date)]:
                found[name] = f"it goes with {related[0].series.name!r}, which is hindsight"
    return found


def _is_fixed(log: EventLog, column: pl.Series) -> bool:
    """Whether a case has its value from its first event on."""
    changed = (column.is_not_null() & column.ne_missing(column.gather(log.first[log.case_of]))).to_numpy()
    return len(np.unique(log.case_of[changed])) <= CHANGED_CASES * log.n_cases and column.gather(log.first).count() > 0


def _case_leaks(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """The reasons, if any, to take a case attribute for hindsight. The tests run lazily."""
    if value.series.dtype == pl.Datetime:
        yield from tracks_later_event(cases, value)
    else:
        yield from _determines_future(cases, value)
        yield from _determines_branches(cases, value)
        yield from _summarises_future(cases, value)
        yield from _names_last_stage(cases, value)
    if value.repeated:
        yield from _filled_after_activity(cases, value)
        yield from _default_in_newest_cases(cases, value)


def _determines_future(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether the value determines the case's variant, length or last activity, or marks the unfinished cases."""
    for subset in cases.subsets:
        codes = value.codes[subset]
        variant, length = cases.prefix[cases.log.last][subset], cases.log.lengths[subset]
        # With two paths, a flag that decides the one branch of a strict process would match as well.
        if (np.bincount(variant) > 1).sum() >= 3:
            one_to_one = pairwise_kappa(variant, codes, 0) > EXACT
            if pairwise_kappa(codes, variant, 0 if one_to_one else MIN_PAIRED) > EXACT:
                yield "its value tells the case's whole path"
        if (np.bincount(length) > 1).sum() >= 3 and pairwise_kappa(codes, length) > EXACT:
            yield "its value tells how many events the case will have"
        ending = cases.ending[subset]
        if pairwise_kappa(codes, ending) > EXACT or (
            len(value.counts) <= STATUS_VALUES and pairwise_kappa(ending, codes) > EXACT
        ):
            yield "its value tells how the case ends"
    if len(value.counts) <= STATUS_VALUES:
        for subset in cases.subsets:
            unfinished = cases.unfinished[subset]
            within, total = (np.bincount(value.codes[subset], weights) for weights in (unfinished, None))
            marks = (within >= EXACT * total) & (total >= 3)
            if 5 <= within[marks].sum() >= 0.8 * unfinished.sum() and unfinished.mean() < 0.6:
                yield "its value tells which cases had not finished when the log was exported"


def _determines_branches(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether the value determines the next activity at each branch point: a variant, seen in running cases."""
    rows, without = cases.branch_points
    if len(value.counts) < FEW_VALUES or len(rows) < MIN_CASES:
        return
    pairs = cases.prefix[rows] * len(value.counts) + value.codes[cases.log.case_of[rows]]
    same = peer_agreement(np.unique(pairs, return_inverse=True)[1], cases.activity[rows + 1])
    paired = ~np.isnan(same)
    disagreement = np.bincount(cases.prefix[rows][paired], 1 - without[paired])  # at each branching
    if (
        paired.mean() > MIN_PAIRED
        and (disagreement >= 3).sum() >= 3
        and np.sum(1 - same[paired]) < (1 - EXACT) * disagreement.sum()
    ):
        yield "its value tells the case's whole path"


def _summarises_future(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether the value is another column's last value or total, a duration or class of it, or a count."""
    series, settled = value.series, cases.settled & (value.codes > 0)
    for what, first, last, differs in cases.final_values:
        if last.dtype == series.dtype or (last.dtype.is_numeric() and series.dtype.is_numeric()):
            changed = settled & differs
            as_last = value.codes[changed & equal(series, last)]
            most = len(as_last) >= max(MIN_CASES / 2, 0.5 * changed.sum()) and as_last.min() < as_last.max()
            if most and len(as_last) >= 10 * equal(series, first)[changed].sum():
                yield f"it repeats the case's {what}"
        if len(value.counts) > STATUS_VALUES and _renames_last_value(value, settled, last, differs):
            yield f"it is another name for the case's {what}"
    duration = (cases.ended - cases.began)[settled]
    if value.numbers is not None and settled.sum() >= MIN_CASES:
        numbers = value.numbers[settled]
        if len(value.counts) > FEW_VALUES and abs(rank_correlation(numbers, duration)) > EXACT_RANKS:
            yield "it tracks how long the case takes in all"
        for activity, days in cases.days_to_activities if len(value.counts) > FEW_VALUES else ():
            if rank_correlation(value.numbers, days) > EXACT_RANKS:
                yield f"it tracks how long the case takes to reach {activity!r}"
        if numbers.min() == 0 and numbers.max() > 1:
            misses = (cases.counts[settled] != numbers[:, None]).sum(axis=0)
            if misses.min() < (1 - EXACT) * np.count_nonzero(numbers):
                yield f"it counts how often the case will pass {cases.log.activities[misses.argmin()]!r}"
    classes = np.bincount(value.codes[settled])
    if 2 <= np.count_nonzero(classes) <= CLASS_VALUES and np.sort(classes)[-2] >= 10:
        # Classes cut from the duration meet without overlap and without a gap; fast and slow kinds of case do not.
        order = np.argsort(duration)
        meets = np.flatnonzero(np.diff(value.codes[settled][order]))
        below, above = duration[order][meets], duration[order][meets + 1]
        if (
            len(meets) < np.count_nonzero(classes) + np.sort(classes)[-2] / 20
            and np.all(above < 1.2 * below)
            and not _thin_at(duration[order], int(np.median(meets)))
        ):
            yield "its value tells how long the case takes in all"


def _renames_last_value(value: CaseValue, settled: np.ndarray, last: pl.Series, differs: np.ndarray) -> bool:
    """Whether a value pairs one to one with another column's last value, as the resolver does with the last owner.

    Where that column never changed, the pairing shows the same thing under two names. Where it did, the value
    follows the change.
    """
    if last.dtype != pl.String or value.series.dtype != pl.String or (settled & ~differs).sum() < MIN_CASES:
        return False
    final = dense_codes(last)
    return all(
        pairwise_kappa(given[part], target[part]) > ONE_TO_ONE
        for part in (settled & differs, settled)
        for given, target in ((value.codes, final), (final, value.codes))
    )


def _filled_after_activity(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether the value is blank in the cases that never reach some activity."""
    if not value.blank.any():
        return
    for subset in cases.subsets:
        reached, filled = cases.counts[subset] > 0, ~value.blank[subset]
        # Only cases after an activity's first use count: it may have been introduced together with the attribute.
        missed = np.maximum.accumulate(reached, axis=0) & ~reached
        expected = reached[filled].sum(axis=0) / np.maximum(reached.sum(axis=0), 1) * missed.sum(axis=0)
        found = missed[filled].sum(axis=0)
        shortfall = np.where((found <= (1 - EXACT) * expected) & (reached.sum(axis=0) >= 5), expected - 3 * found, 0)
        if shortfall.max() >= MIN_SHORTFALL:
            yield f"it is filled only in cases that go on to {cases.log.activities[shortfall.argmax()]!r}"


def _default_in_newest_cases(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether the newest cases, unlike older ones, have a blank or default value: it is then filled in later."""
    coarse_codes = value.coarse_codes[cases.alike]
    newest, older = coarse_codes[-max(10, len(coarse_codes) // 50) :], coarse_codes[: len(coarse_codes) * 3 // 4]
    default = np.bincount(newest).argmax()
    share, before = np.mean(newest == default), np.mean(older == default)
    is_blank = default == 0 or (value.coarse_codes is not value.codes and default == 2)
    if is_blank and share >= max(0.5, 4 * before):
        yield "it is still empty for the newest cases, so it is filled in later"
    # A status such as "open" also occurs in a few of the oldest cases, unlike a value that was introduced lately.
    in_oldest = np.mean(coarse_codes[: len(coarse_codes) // 4] == default) > 0.01
    if len(value.counts) <= FEW_VALUES and share > 0.95 and in_oldest and before < 0.4 and before ** len(newest) < 1e-8:
        yield "all the newest cases have one value, which older cases have left behind"


def _thin_at(durations: np.ndarray, place: int) -> bool:
    """Whether sorted durations are far sparser at a place than in the middle of both sides: they have two modes."""
    step, count = len(durations) // THIN_STEPS, len(durations)
    if step < MIN_CASES / 2 or not 2 * step <= place < count - 2 * step or not durations[place // 2 - step]:
        return False
    places = np.array([place // 2, place, (place + count) // 2])
    before, around, after = np.log(durations[places + step] / durations[places - step])
    return bool(around > THINNER * max(before, after) > 0)


def _names_last_stage(cases: CaseFutures, value: CaseValue) -> Iterator[str]:
    """Tests whether a text is the last of its own values that the case's events mention, as a final status is."""
    if value.series.dtype != pl.String or not 3 <= len(value.counts) <= STAGE_VALUES:
        return
    own = value.series.str.to_lowercase()
    stages = [stage for stage in own.drop_nulls().unique().sort() if len(stage) > 3]
    for texts, codes in cases.texts if len(stages) > 1 else ():
        named = texts.str.extract_many(stages).list.first()
        if named.drop_nulls().n_unique() > 1:
            events = pl.DataFrame({"case": cases.log.case_of, "stage": named.gather(codes)}).drop_nulls()
            events = events.with_columns(own=own.gather(events["case"]) == pl.col("stage"))
            ends = events.group_by("case").agg(
                pl.col("stage", "own").last(), counts=pl.col("own").any() & (pl.col("stage").n_unique() > 1)
            )
            ends = ends.filter(pl.col("counts") & cases.settled[ends["case"]])
            right = ends.filter("own")["stage"]
            if len(right) >= max(MIN_CASES, MAJORITY * ends.height) and right.n_unique() > 2:
                yield "it names the last stage that the case will reach"


def _event_leak(cases: CaseFutures, column: pl.Series) -> str | None:
    """For an attribute that changes within cases: whether it was computed from later events."""
    log = cases.log
    rows = np.flatnonzero(log.followed & cases.settled[log.case_of])
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    if len(rows) < MIN_CASES:
        return None
    if column.dtype == pl.String:
        coming = equal(column.gather(rows), log.events["activity"].gather(rows + 1))
        moved = cases.activity[rows] != cases.activity[rows + 1]
        return "it names the next activity" if moved.any() and coming[moved].mean() > EXACT else None
    if column.dtype != pl.Datetime and not column.dtype.is_numeric():
        return None
    numbers = as_numbers(column.gather(rows)) - (log.days[rows] if column.dtype == pl.Datetime else 0)
    if len(np.unique(numbers)) <= FEW_VALUES:
        return None
    futures = {
        "the wait for the next event": cases.waits[rows],
        "the time that the case has left": cases.ended[log.case_of[rows]] - log.days[rows],
    }
    return next(
        (f"it tracks {what}" for what, days in futures.items() if rank_correlation(numbers, days) > EXACT_RANKS), None
    )
