"""Run by the peers' Python: the seconds that a fitted SkPM pipeline takes to forecast one case.

It gives what one casecast forecast gives: the next activity, the wait, and the remaining time with an interval.
"""

import statistics
import sys
import time

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.preprocessing import OneHotEncoder
from skpm import to_event_log
from skpm.feature_extraction import TimestampExtractor
from skpm.sequence_encoding import Aggregation, Windowing

XES = {"case": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}


def main(path: str, case: str) -> None:
    events = pd.read_parquet(path).sort_values("case", kind="stable").reset_index(drop=True)
    one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore").fit(events[["activity"]])

    def prepared(table: pd.DataFrame) -> list[pd.DataFrame]:
        log = to_event_log(table[list(XES)].rename(columns=XES))
        activities = pd.DataFrame(np.asarray(one_hot.transform(table[["activity"]])), index=log.index).rename(
            columns=str
        )
        return [log, activities, activities]

    steps = [TimestampExtractor(time_unit="d"), Windowing(n=3), Aggregation(method="sum")]
    for step, given in zip(steps, prepared(events), strict=True):
        step.fit(given)

    def features(table: pd.DataFrame) -> np.ndarray:
        return np.hstack([step.transform(given) for step, given in zip(steps, prepared(table), strict=True)])

    cases, day, known = events.groupby("case"), pd.Timedelta(days=1), features(events)
    wait = ((cases["timestamp"].shift(-1) - events["timestamp"]) / day).fillna(0)
    left = (cases["timestamp"].transform("max") - events["timestamp"]) / day
    forest = RandomForestClassifier(min_samples_leaf=3).fit(known, cases["activity"].shift(-1).fillna(""))
    targets = [(wait, 0.5), (left, 0.1), (left, 0.5), (left, 0.9)]
    times = [HistGradientBoostingRegressor(loss="quantile", quantile=q).fit(known, days) for days, q in targets]

    asked, seconds = events[events["case"] == case], []
    for _ in range(30):
        began = time.perf_counter()
        latest = features(asked)[-1:]
        forest.predict_proba(latest)
        for model in times:
            model.predict(latest)
        seconds.append(time.perf_counter() - began)
    print(statistics.median(min(seconds[start : start + 3]) for start in range(0, 30, 3)))  # as casecast is timed


if __name__ == "__main__":
    main(*sys.argv[1:])
