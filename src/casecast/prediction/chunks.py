"""Work on a log in chunks of cases, so that memory stays small and all cores help."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from casecast.log import EventLog
from casecast.progress import stage

CHUNK_ROWS, CHUNK_EVENTS = 4_000, 200_000  # forecast at a time by one thread
T = TypeVar("T")


def in_chunks(
    log: EventLog, work: Callable[[slice], T], title: str, *, every_event: bool = False, copies: int = 1
) -> Iterator[T]:
    """The results of `work` on each slice of the cases, in order. The work forecasts `copies` of each case."""
    load = (log.first if every_event else np.arange(log.n_cases)) / CHUNK_ROWS
    cuts = np.flatnonzero(np.diff(((load + log.first / CHUNK_EVENTS) * copies).astype(np.int64), prepend=-1, append=-1))
    with stage(title, len(cuts) - 1) as advance:
        pool = ThreadPoolExecutor(pl.thread_pool_size())
        try:
            jobs = [pool.submit(copy_context().run, work, slice(*span)) for span in pairwise(cuts.tolist())][::-1]
            while jobs:
                yield jobs.pop().result()
                advance()
        finally:
            pool.shutdown(cancel_futures=True)
