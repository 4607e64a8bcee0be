"""Folds that a user gives: a label for each case, pairs of lists of cases, or a scikit-learn splitter."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from casecast.encoding.samples import case_table
from casecast.errors import CasecastError
from casecast.io.sources import open_table
from casecast.io.table import series_of
from casecast.io.values import as_text
from casecast.log import EventLog
from casecast.log.read_options import ReadOptions
from casecast.progress import enumerated, note
from casecast.validation.splits import Fold

MAX_FOLDS = 50
TRAIN, TEST = ("train", "training"), ("test", "testing")


def custom_folds(given: Any, log: EventLog, finished: np.ndarray) -> list[Fold]:
    """The folds, of finished cases only.

    Args:
        given: An attribute that holds each case's fold; a file, frame or mapping of cases and their folds; pairs of
            the cases to learn from and to forecast; or a splitter, which divides the finished cases' `case_table`.
        log: All the cases.
        finished: A mask of them.
    """
    if hasattr(given, "get_n_splits"):
        return _by_splitter(given, log, finished)
    if isinstance(given, str) and given in log.attributes:
        folds = _by_label(log.events.select("case", fold=log.events[given]), log)
    elif isinstance(given, str | os.PathLike) or hasattr(given, "columns"):
        folds = _by_label(_table(given, log), log)
    elif isinstance(given, Mapping) or hasattr(given, "to_dict"):
        labels = dict(given.items())
        folds = _by_label(pl.DataFrame({"case": _names(labels), "fold": _names(labels.values())}), log)
    else:
        folds = [_pair(pair, log) for pair in given]
    if not folds:
        raise CasecastError("The split has no folds. If it is a generator, it may have been used up.")
    if unfinished := int((np.any([train | test for train, test in folds], axis=0) & ~finished).sum()):
        note(f"Leaving {unfinished:,} unfinished cases out of the folds. --all-closed takes every case for finished.")
    return _checked([(train & finished, test & finished) for train, test in folds], log)


def _checked(folds: list[Fold], log: EventLog) -> list[Fold]:
    for number, (train, test) in enumerate(folds, 1):
        if not train.any() or not test.any():
            raise CasecastError(f"Fold {number} has no finished case to {'forecast' if train.any() else 'learn from'}.")
        if len(both := np.flatnonzero(train & test)):
            case = log.events["case"][int(log.first[both[0]])]
            raise CasecastError(f"Fold {number} would learn from a case that it forecasts, {case!r}. Keep them apart.")
    return folds


def _by_splitter(splitter: Any, log: EventLog, finished: np.ndarray) -> list[Fold]:
    numbers, cases = np.flatnonzero(finished), case_table(log.cases(finished))
    grouped = hasattr(splitter, "set_split_request")  # as are those that take groups
    try:
        parts = list(splitter.split(cases, groups=numbers) if grouped else splitter.split(cases))
    except (TypeError, ValueError) as error:
        raise CasecastError(f"{type(splitter).__name__} cannot divide the finished cases: {error}") from error
    everyone = np.arange(log.n_cases)
    return _checked([(np.isin(everyone, numbers[a]), np.isin(everyone, numbers[b])) for a, b in parts], log)


def _table(source: Any, log: EventLog) -> pl.DataFrame:
    table = open_table(source, ReadOptions(), ReadOptions(), None).frame
    case = next((name for name in ("case", log.read_options.case) if name in table.columns), None)
    if case is None or "fold" not in table.columns:
        raise CasecastError(f"The folds need the columns 'case' and 'fold'. They have {enumerated(table.columns)}.")
    return pl.DataFrame({"case": table[case], "fold": table["fold"]})


def _by_label(table: pl.DataFrame, log: EventLog) -> list[Fold]:
    """Each fold is forecast in turn, in the order of their labels; but "train" and "test" make one trial."""
    table = table.select(as_text(column).str.strip_chars().replace("", None) for column in table).drop_nulls()
    table = table.with_columns(pl.col("fold").str.to_lowercase()).unique(maintain_order=True)
    for case in table["case"].filter(table["case"].is_duplicated())[:1]:
        raise CasecastError(f"Case {case!r} is in more than one fold. A case is never divided: give each one fold.")
    labels = table.sort(pl.col("fold").cast(pl.Float64, strict=False), "fold")["fold"].unique(maintain_order=True)
    if not 2 <= len(labels) <= MAX_FOLDS:
        raise CasecastError(f"A split takes from 2 to {MAX_FOLDS} folds, and this one has {len(labels):,}.")
    cases = {label: _mask(table.filter(fold=label)["case"], log) for label in labels}
    labelled = np.any(list(cases.values()), axis=0)
    if not labelled.all():
        note(f"Leaving out {int((~labelled).sum()):,} cases that are in no fold.")
    tested = [label for label in labels if label in TEST] if any(label in TRAIN for label in labels) else list(labels)
    if not tested:
        raise CasecastError(f"The folds are {enumerated(labels.to_list())}. Label the cases to forecast 'test'.")
    return [(labelled & ~cases[label], cases[label]) for label in tested]


def _pair(pair: Any, log: EventLog) -> Fold:
    parts = list(pair) if _is_collection(pair) else []
    if len(parts) != 2 or not all(map(_is_collection, parts)):
        raise CasecastError("Give each fold as a pair of lists of cases: those to learn from, and those to forecast.")
    train, test = (_mask(_names(part), log) for part in parts)
    return train, test


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "columns")


def _names(values: Iterable[Any]) -> pl.Series:
    return as_text(series_of([value.item() if isinstance(value, np.generic) else value for value in values]))


def _mask(names: pl.Series, log: EventLog) -> np.ndarray:
    cases = log.events["case"][log.first]
    if len(absent := names.filter(~names.is_in(cases.implode())).unique(maintain_order=True)):
        raise CasecastError(
            f"{len(absent):,} cases of a fold are not in the log, such as {absent[0]!r}. "
            f"Folds list cases by name, such as {cases[0]!r}, and not by position."
        )
    return cases.is_in(names.implode()).to_numpy()
