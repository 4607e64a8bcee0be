"""How far to trust the model in service: by its own forecasts, and until those can be scored, by a backtest."""

import copy
from dataclasses import replace
from threading import Lock, Thread
from typing import Any

from casecast.durations import in_words
from casecast.errors import CasecastError
from casecast.monitor.live import Monitor
from casecast.monitor.registry import Served
from casecast.monitor.upkeep import is_outdated
from casecast.progress import logger, muted
from casecast.report.forecast import checked
from casecast.report.markup import count, day, percent
from casecast.report.trust import Trust

FEWEST_SCORED = 50  # forecasts, from which a model is judged by its own
LATER = "Its own forecasts are scored here as their cases go on."


class Trusts:
    """A backtest trains three models, so it runs in the background, once for each model, whoever is looking."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self._lock, self._one_at_a_time = monitor, Lock(), Lock()
        self._backtests: dict[int, Trust] = {}

    def of(self, served: Served) -> Trust:
        scores, name = self.monitor.watch.scores_of(served.version), f"Model {served.version}"
        if scores and (scores["decayed"] or scores["forecasts"] >= FEWEST_SCORED):
            found = _by_own_scores(name, scores)
        elif served.events is None:
            found = Trust(f"{name} has not been checked yet", ["It was trained elsewhere.", LATER])
        elif self.monitor.shared("outdated", lambda: is_outdated(served, self.monitor.snapshot())):
            found = Trust(f"{name} learnt from another history than the stored one", ["Renew it."])
        else:
            found = self._backtest(served)
        trained = served.forecaster.trained_until
        if alarms := [alarm for alarm in self.monitor.alarms if alarm.noticed and alarm.noticed > trained]:
            drift = f"The process changed around {day(alarms[-1].time)}, as was noticed after the model was trained."
            found = replace(found, sentences=[*found.sentences, drift], good=False)
        return found

    def _backtest(self, served: Served) -> Trust:
        with self._lock:
            if served.version not in self._backtests:
                running = "A backtest is running, and its result will show here."
                self._backtests[served.version] = Trust(f"Model {served.version} is being checked", [running])
                Thread(target=self._run, args=(served,), name="backtest", daemon=True).start()
            return self._backtests[served.version]

    def _run(self, served: Served) -> None:
        forecaster = copy.copy(served.forecaster)
        forecaster.deadline = forecaster.own_deadline = None  # it may change while the model stays
        try:
            with self._one_at_a_time, muted():
                caseload = forecaster.caseload(self.monitor.log(), as_of=forecaster.trained_until)
                found, evaluation, _ = checked(forecaster, caseload, None, all_closed=False, backtest=True)
            how = f"This is a backtest of how model {served.version} was trained. {LATER}"
            found = replace(found, sentences=[*found.sentences, how] if evaluation else [found.sentences[0], LATER])
        except Exception as error:
            logger.error(f"The backtest failed: {error}", exc_info=not isinstance(error, CasecastError))
            found = Trust("The forecasts could not be checked", [f"The backtest failed. {error}", LATER])
        self._backtests[served.version] = found


def _by_own_scores(name: str, scores: dict[str, Any]) -> Trust:
    right, expected = percent(scores["recent_accuracy"]), percent(scores["expected"])
    latest = "latest " * (scores["recent_forecasts"] < scores["forecasts"])
    sentences = [
        f"In its {latest}{count(scores['recent_forecasts'])} scored forecasts, the next step was right {right} of the "
        f"time. By its own chances, it should have been {expected}."
    ]
    if scores["remaining_mae"] is not None:
        sentences.append(
            f"For the cases that have finished since, finish dates were off by {in_words(scores['remaining_mae'])} on "
            f"average, and {percent(scores['coverage'])} fell inside the range meant to hold 80%. Slow cases join "
            "these figures last."
        )
    if scores["decayed"]:
        return Trust(f"{name} has decayed: do not rely on it", sentences)
    return Trust(f"{name} shows no sign of decay in its own forecasts", sentences, good=True)
