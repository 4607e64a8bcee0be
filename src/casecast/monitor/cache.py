"""Results that take long to compute, shared by all who ask for them."""

import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any, TypeVar

from casecast.progress import logger

KEPT, UNUSED = 32, 900  # results; and the seconds after which one that is not asked for is dropped, as it may be large
REST = 9  # times as long as some background work took, so that it leaves most of the machine to requests
T = TypeVar("T")


@dataclass
class _Entry:
    lock: Lock = field(default_factory=Lock)
    held: tuple[Hashable, Hashable, Any] | None = None  # the basis, the progress and the result
    queued: bool = False
    asked: float = 0.0


class Cache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._lock, self._closed, self._worker = Lock(), Event(), ThreadPoolExecutor(1)

    def get(self, key: Hashable, compute: Callable[[], T], basis: Hashable, progress: Hashable, *, lag: bool) -> T:
        """What `compute` gives. It runs again when the `basis` or the `progress` differs from the last time.

        With `lag`, a change of progress alone is not waited for: the last result is given while the next is made.
        """
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _Entry())
            entry.asked, oldest = time.monotonic(), next(iter(self._entries))
            if len(self._entries) > KEPT or entry.asked - self._entries[oldest].asked > UNUSED:
                del self._entries[oldest]
            if (held := entry.held) and held[0] == basis and (held[1] == progress or lag):
                if held[1] != progress and not entry.queued and not self._closed.is_set():
                    entry.queued = True
                    self._worker.submit(self._renew, entry, compute, basis, progress)
                return held[2]
        return self._computed(entry, compute, basis, progress)

    def _computed(self, entry: _Entry, compute: Callable[[], T], basis: Hashable, progress: Hashable) -> T:
        with entry.lock:
            if entry.held is None or entry.held[:2] != (basis, progress):
                entry.held = basis, progress, compute()
            return entry.held[2]

    def _renew(self, entry: _Entry, compute: Callable[[], Any], basis: Hashable, progress: Hashable) -> None:
        began = time.monotonic()
        try:
            if entry.held and entry.held[0] == basis:
                self._computed(entry, compute, basis, progress)
        except Exception:
            logger.exception("Bringing a result up to date failed.")
            entry.held = None  # the next request meets the failure itself
        entry.queued = False
        self._closed.wait(REST * (time.monotonic() - began))

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown(cancel_futures=True)
