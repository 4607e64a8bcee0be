"""Zero-shot: an activity never seen in training is treated as the known one with the nearest name or description."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from casecast.errors import CasecastError
from casecast.log import EventLog
from casecast.toml import read_toml

SAME_WORD = 75  # per cent of letters in common, as in "approve" and "approval"
MIN_SIMILARITY = 0.4  # the least share of two texts' words, weighted by rarity, that they must have in common
Descriptions = Mapping[str, str] | str | os.PathLike[str]


def read_descriptions(descriptions: Descriptions) -> dict[str, str]:
    """Descriptions by activity, from a mapping or a TOML file."""
    found = dict(descriptions) if isinstance(descriptions, Mapping) else read_toml(descriptions)
    for activity, text in found.items():
        if not isinstance(text, str):
            raise CasecastError(f'The description of {activity!r} is no text. Write "Pay claim" = "what it means".')
    return found


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text[:2_000]).casefold())))


def _similarity(text: str, others: Sequence[str]) -> np.ndarray:
    """From 0 to 1. A word that most of the others have, like "claim" in every activity, counts for little."""
    from rapidfuzz import fuzz, process

    own, theirs = _words(text), [_words(other) for other in others]
    counts = Counter(word for words in theirs for word in words)
    if not own or not counts:
        return np.zeros(len(others))
    place = {word: number for number, word in enumerate(counts)}
    same = process.cdist(own, list(counts), scorer=fuzz.ratio, score_cutoff=SAME_WORD) / 100
    rarity = np.log((len(others) + 1) / np.array(list(counts.values())))
    own_rarity = np.where(same.any(axis=1), rarity[same.argmax(axis=1)], math.log(len(others) + 1))
    similarity = np.zeros(len(others))
    for number, words in enumerate(theirs):
        if columns := [place[word] for word in words]:
            found = np.average(same[:, columns].max(axis=1), weights=own_rarity)
            similarity[number] = (found + np.average(same[:, columns].max(axis=0), weights=rarity[columns])) / 2
    return similarity


@lru_cache(maxsize=4_096)
def _nearest(name: str, description: str, known: tuple[str, ...], described: tuple[str, ...]) -> str | None:
    similarity = _similarity(name, known)
    if description or any(described):
        texts = [text or other for other, text in zip(known, described, strict=True)]
        by_meaning = np.maximum(_similarity(description or name, texts), _similarity(description, known))
        # What the user says of the new activity outweighs a chance similarity of names.
        similarity = (
            by_meaning if description and by_meaning.max() >= MIN_SIMILARITY else np.maximum(similarity, by_meaning)
        )
    return known[int(similarity.argmax())] if similarity.max() >= MIN_SIMILARITY else None


def stand_ins(names: Sequence[str], known: Sequence[str], descriptions: Mapping[str, str]) -> dict[str, str]:
    """The known activity that each name is treated as, if any is alike. Among equals, the first known one wins.

    >>> stand_ins(["Approve request", "Archive claim"], ["Check claim", "Approve", "Pay claim"], {})
    {'Approve request': 'Approve'}
    """
    described = tuple(descriptions.get(name, "") for name in known)
    nearest = {name: _nearest(name, descriptions.get(name, ""), tuple(known), described) for name in names}
    return {name: other for name, other in nearest.items() if other is not None}


def in_known_words(log: EventLog, known: Sequence[str], descriptions: Mapping[str, str]) -> EventLog:
    """The log with each unseen activity replaced by its stand-in."""
    unseen = log.events["activity"].filter(log.codes(known) == len(known)).unique().to_list()
    renamed = stand_ins(unseen, known, descriptions)
    return log.with_events(log.events.with_columns(pl.col("activity").replace(renamed))) if renamed else log


def treated_as(log: EventLog, seen: EventLog, rows: np.ndarray, known: Sequence[str]) -> pl.Series:
    """For each prefix, what became of its latest unseen activity, if it has one."""
    latest = np.maximum.accumulate(np.where(log.codes(known) == len(known), np.arange(len(log)), -1))[rows]
    own, other = log.events["activity"][latest], seen.events["activity"][latest]
    said = pl.format("{} → {}", pl.lit(own), pl.when(own != other).then(other).otherwise(pl.lit("(unknown)")))
    return pl.select(treated_as=pl.when(pl.Series(latest >= log.first[log.case_of[rows]])).then(said)).to_series()
