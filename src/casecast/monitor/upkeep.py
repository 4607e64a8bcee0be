"""Keeping a model in service: the first one, renewals, and learning again when the history changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from time import monotonic

from casecast import storage
from casecast.log.eventlog import DAY, microseconds
from casecast.monitor.loaded import Snapshot
from casecast.monitor.registry import Registry, Served
from casecast.monitor.renewal import FEWEST_EVENTS, Renewal, fitted_like, renew
from casecast.monitor.settings import StoredSettings
from casecast.monitor.watch import Watch
from casecast.progress import enumerated, note

FIRST_CASES, FIRST_EVENTS = 50, 300  # from which a model is trained without being asked for
SINGLE_EVENTS = 0.9  # with more cases for each event than this, there are hardly any steps to learn from
GROWTH = 0.02  # the share of new events after which another renewal may be tried
REVISED = 0.1  # the share of a model's history that must be added or corrected for it to learn again
ALARM_DAYS = 90
_OVERTAKEN = "Kept the model: the new one was withdrawn before, or another came first."


def shortage(snapshot: Snapshot) -> str | None:
    """What is missing for a model to be trained, if anything."""
    events, cases = snapshot.events.height, snapshot.events["case"].n_unique()
    if events < FIRST_EVENTS or cases < FIRST_CASES:
        needed = f"One is trained once {FIRST_EVENTS} events of {FIRST_CASES} cases are stored"
        return f"{needed}; there are {events:,} of {cases:,}."
    if cases >= SINGLE_EVENTS * events:
        return f"The {events:,} events belong to {cases:,} cases, so hardly any case shows what follows an event."
    return None


class Upkeep:
    """Its methods are called one at a time."""

    def __init__(self, registry: Registry, watch: Watch, settings: StoredSettings, renew_every: float) -> None:
        self.registry, self.watch, self.settings, self.renew_every = registry, watch, settings, renew_every
        self._work: tuple[str, float] | None = None

    @property
    def work(self) -> tuple[str, float] | None:
        """What is being trained now, and for how many seconds it has been."""
        return (work := self._work) and (work[0], monotonic() - work[1])

    @contextmanager
    def _working(self, what: str) -> Iterator[None]:
        self._work = what, monotonic()
        try:
            yield
        finally:
            self._work = None

    def maintain(self, snapshot: Snapshot, now: datetime, *, frozen: bool) -> None:
        """Trains or renews, if that is due."""
        if (served := self.registry.served) is None:
            if not shortage(snapshot):
                self.train(snapshot, now)
        elif self.settings.new_milestone(served.forecaster) is not None:
            self.renew(served, snapshot, now, "milestone")
        elif not frozen and (reason := self._due(served, snapshot, microseconds(now))):
            self.renew(served, snapshot, now, reason)

    def train(self, snapshot: Snapshot, now: datetime) -> Renewal:
        return self._learn(None, snapshot, now, "first", "Trained a first model.")

    def _learn(self, over: Served | None, snapshot: Snapshot, now: datetime, reason: str, verdict: str) -> Renewal:
        with self._working(f"Learning from {snapshot.events.height:,} events"):
            template = over.forecaster if over else self.settings.template
            template = template.fresh(until=self.settings.in_force()["until"])
            forecaster = fitted_like(template, snapshot.log, snapshot.end)
            return self._concluded(Renewal(forecaster, True, verdict), over, snapshot, now, reason)

    def renew(self, served: Served, snapshot: Snapshot, now: datetime, reason: str) -> Renewal:
        """A model that learnt from another history than the stored one, or to another milestone, gets no trial.

        None could be fair: it has seen the latest events, which a challenger must not, or answers another question.
        """
        if (until := self.settings.new_milestone(served.forecaster)) is not None:
            milestone = f"the milestone {enumerated(until)}" if until else "no milestone"
            return self._learn(served, snapshot, now, reason, f"Learnt again, to {milestone}.")
        if is_outdated(served, snapshot):
            verdict = "Learnt again: the stored history has been added to or corrected since the model was trained."
            return self._learn(served, snapshot, now, reason, verdict)
        with self._working("Trying a new model against the one in service"):
            renewal = renew(served.forecaster, snapshot.log, as_of=snapshot.end)
            if renewal.promoted and self.registry.has_had(storage.dumps(renewal.forecaster)):
                renewal = Renewal(served.forecaster, False, _OVERTAKEN)
            return self._concluded(renewal, served, snapshot, now, reason)

    def _concluded(self, renewal: Renewal, over: Served | None, snapshot: Snapshot, now: datetime, why: str) -> Renewal:
        """Promotes the renewal's model if it won, and records the attempt."""
        history = {"events": snapshot.count_until(snapshot.end), "revised": snapshot.state.revised}
        if renewal.promoted and not self.registry.promote(storage.dumps(renewal.forecaster), why, over=over, **history):
            assert self.registry.served is not None
            renewal = Renewal(self.registry.served.forecaster, False, _OVERTAKEN)
        self.registry.record(why, renewal.verdict, microseconds(now), snapshot.state)
        note(renewal.verdict)
        return renewal

    def must_relearn(self, served: Served, snapshot: Snapshot) -> bool:
        """Whether the model is outdated, by changes since the last attempt: a choice by hand is not overruled."""
        state, (_, events, revised) = snapshot.state, self.registry.last_attempt() or (0, 0, 0)
        changed = max(abs(state.events - events), state.revised - revised)
        return changed >= REVISED * (served.events or 0) and is_outdated(served, snapshot) and not shortage(snapshot)

    def _due(self, served: Served, snapshot: Snapshot, now: int) -> str | None:
        """Why a renewal should be tried now, if it should."""
        state, trained = snapshot.state, microseconds(served.forecaster.trained_until)
        tried, events, _ = self.registry.last_attempt() or (trained, 0, 0)
        if self.must_relearn(served, snapshot):
            return "history"
        if state.events - events < max(FEWEST_EVENTS, GROWTH * events):
            return None
        # A challenger needs cases from after a change to win, so an alarm stands until one does, or it is old.
        standing = max(trained, now - ALARM_DAYS * DAY)
        if any(change.noticed and microseconds(change.noticed) > standing for change in self.watch.alarms):
            return "drift"
        if (scores := self.watch.scores_of(served.version)) and scores["decayed"]:
            return "decay"
        if now - tried >= self.renew_every * DAY:
            return "schedule"
        # A model that began on a handful of cases is soon outgrown.
        return "growth" if 0 < 2 * events <= state.events else None


def is_outdated(served: Served, snapshot: Snapshot) -> bool:
    """Whether much of the stored history is not what the model learnt from. A given model's history is unknown."""
    if served.events is None:
        return False
    added = abs(snapshot.count_until(served.forecaster.trained_until) - served.events)
    return max(added, snapshot.state.revised - served.revised) >= REVISED * served.events
