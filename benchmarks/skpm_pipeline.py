"""The peer, run by the peers' Python: SkPM's encoders with a random forest and boosted trees.

It gives what a casecast forecast gives: the next activity, the wait, and the remaining time with an interval.

    skpm_pipeline.py forecast GIVEN ASKED OUT   learns from GIVEN, and forecasts after every event of ASKED
    skpm_pipeline.py one-case GIVEN CASE        prints the seconds that the fitted pipeline takes for one case
"""

import statistics
import sys
import timeit

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.preprocessing import OneHotEncoder
from skpm import to_event_log
from skpm.feature_extraction import TimestampExtractor
from skpm.sequence_encoding import Aggregation, Windowing

XES = {"case": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"}
QUANTILES = {"remaining_days_low": 0.1, "remaining_days": 0.5, "remaining_days_high": 0.9}


def read(path: str) -> pd.DataFrame:
    events = pd.read_parquet(path).sort_values("case", kind="stable").reset_index(drop=True)
    attributes = events.columns[3:]
    if len(attributes):
        events[attributes] = events.groupby("case")[attributes].ffill()
    return events


class Pipeline:
    def __init__(self, events: pd.DataFrame, cores: int) -> None:
        self.numbers = list(events.iloc[:, 3:].select_dtypes("number"))
        self.texts = [name for name in events.columns[3:] if name not in self.numbers]
        options = {"sparse_output": False, "handle_unknown": "ignore"}
        self.activities = OneHotEncoder(**options).fit(events[["activity"]])
        if self.texts:
            self.values = OneHotEncoder(max_categories=20, **options).fit(events[self.texts].astype(str))
        self.steps = [TimestampExtractor(time_unit="d"), Windowing(n=3), Aggregation(method="sum")]
        known = self.features(events, "fit_transform")

        cases, day = events.groupby("case"), pd.Timedelta(days=1)
        wait = (cases["timestamp"].shift(-1) - events["timestamp"]) / day
        left, going = (cases["timestamp"].transform("max") - events["timestamp"]) / day, wait.notna().to_numpy()
        self.forest = RandomForestClassifier(min_samples_leaf=3, n_jobs=cores, random_state=0)
        self.forest.fit(known, cases["activity"].shift(-1).fillna(""))
        losses = {"next_in_days": (wait, {"loss": "absolute_error"}), "next_in_days_mean": (wait, {})}
        losses |= {name: (left, {"loss": "quantile", "quantile": level}) for name, level in QUANTILES.items()}
        self.times = {
            name: HistGradientBoostingRegressor(random_state=0, **loss).fit(known[going], days[going])
            for name, (days, loss) in losses.items()
        }

    def features(self, events: pd.DataFrame, verb: str = "transform") -> np.ndarray:
        log = to_event_log(events[list(XES)].rename(columns=XES))
        hot = pd.DataFrame(np.asarray(self.activities.transform(events[["activity"]])), index=log.index)
        hot = hot.rename(columns=str)
        parts = [getattr(step, verb)(given) for step, given in zip(self.steps, [log, hot, hot], strict=True)]
        parts.append(events[self.numbers])
        if self.texts:
            parts.append(self.values.transform(events[self.texts].astype(str)))
        return np.hstack(parts).astype(np.float32)

    def forecast(self, features: np.ndarray) -> dict[str, np.ndarray]:
        chances = self.forest.predict_proba(features)  # the first class, "", is the end
        going = chances[:, 1:] / np.maximum(1 - chances[:, :1], 1e-9)
        columns = {"p_closed": chances[:, 0]}
        for suffix, codes in zip(("", "_2", "_3"), np.argsort(-going, axis=1).T, strict=False):
            columns[f"next_activity{suffix}"] = self.forest.classes_[1:][codes]
            columns[f"next_probability{suffix}"] = going[np.arange(len(codes)), codes]
        return columns | {name: model.predict(features).clip(0) for name, model in self.times.items()}


def forecast(given: str, asked: str, out: str) -> None:
    pipeline, events = Pipeline(read(given), cores=-1), read(asked)
    keys = {"case": events["case"], "step": events.groupby("case").cumcount() + 1, "as_of": events["timestamp"]}
    pd.DataFrame(keys | pipeline.forecast(pipeline.features(events))).to_parquet(out)


def one_case(given: str, case: str) -> None:
    events = read(given)
    pipeline, asked = Pipeline(events, cores=1), events[events["case"] == case]  # threads would slow a single row
    times = timeit.repeat(lambda: pipeline.forecast(pipeline.features(asked)[-1:]), number=1, repeat=30)
    print(statistics.median(min(times[start : start + 3]) for start in range(0, 30, 3)))  # as casecast is timed


if __name__ == "__main__":
    {"forecast": forecast, "one-case": one_case}[sys.argv[1]](*sys.argv[2:])
