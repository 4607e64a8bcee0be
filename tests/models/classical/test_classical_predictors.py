from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, EventLog, Forecaster
from casecast.models import make_model
from casecast.models.classical import sequence_tree
from casecast.survival.history import History
from casecast.survival.status import CLOSED, OPEN

NAMES = ["markov", "sequence-tree", "knn", "markov-knn", "hmm", "pfa", "dbn"]


def history_of(log):
    return History.of(log, log.events["timestamp"].max(), all_closed=True)


def chances(model, log):
    return dict(zip([*model.activities, "end"], model.chances(log, log.last)[0], strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_a_model_recalls_what_the_last_activity_does_not_show(name, log_of):
    model = make_model(name).fit(history_of(log_of(*["amx", "bmy"] * 40)))
    assert chances(model, log_of("am"))["x"] > 0.9
    assert chances(model, log_of("bm"))["y"] > 0.9
    assert chances(model, log_of("bmy"))["end"] > 0.9


@pytest.mark.parametrize("name", NAMES)
def test_weights_count(name, log_of):
    history = history_of(log_of(*["ax", "ay"] * 50)).weighted(np.tile([3.0, 1.0], 50))
    assert chances(make_model(name).fit(history), log_of("a"))["x"] == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("name", NAMES)
def test_an_open_case_counts_as_going_on_and_not_as_ended(name, log_of):
    log = log_of(*["ab", "abc", "ab", "abc"] * 25)
    is_open = np.tile([False, False, True, False], 25)
    history = replace(
        history_of(log), now=log.days.max(), p_closed=1.0 - is_open, status=np.where(is_open, OPEN, CLOSED)
    )
    assert chances(make_model(name).fit(history), log_of("ab"))["end"] == pytest.approx(0.25, abs=0.03)


def test_markov_blends_the_orders_as_witten_and_bell_do(log_of):
    model = make_model("markov", order=2, escape=1).fit(history_of(log_of("amx", "amx", "amy", "bmy")))
    first = make_model("markov", order=1).fit(history_of(log_of("amx", "amx", "amy", "bmy")))
    shorter = chances(first, log_of("am"))["x"]
    assert chances(model, log_of("am"))["x"] == pytest.approx((2 + 2 * shorter) / (3 + 2))
    assert chances(model, log_of("xm"))["x"] == pytest.approx(shorter)


def test_markov_chooses_the_order_that_the_process_has(log_of):
    assert make_model("markov").fit(history_of(log_of(*["amnx", "bmny"] * 400))).chain.order == 3


def test_alignment_sees_through_an_inserted_activity_where_a_chain_cannot(log_of):
    history = history_of(log_of(*["abcmx", "defmy"] * 40, "q"))
    assert chances(make_model("markov").fit(history), log_of("defqm"))["y"] < 0.6
    for name in ("knn", "markov-knn"):
        assert chances(make_model(name).fit(history), log_of("defqm"))["y"] > 0.95


def test_markov_knn_is_the_chain_where_that_has_support(log_of):
    history, asked = history_of(log_of(*["abmx"] * 30, *["cbmy"] * 10)), log_of("cbm")
    assert chances(make_model("markov-knn", order=2).fit(history), asked)["y"] == pytest.approx(0.25, abs=0.01)
    assert chances(make_model("markov-knn", order=2, support=50, neighbours=5).fit(history), asked)["y"] > 0.9


def test_a_node_of_the_sequence_tree_has_times_of_its_own():
    start, days = datetime(2024, 1, 1, tzinfo=UTC), {"a": (0, 1, 3, 4), "b": (0, 1, 21, 31)}
    rows = [
        (f"c{number}", activity, start + timedelta(days=number + day))
        for number, first in enumerate("ab" * 100)
        for activity, day in zip(first + "mnz", days[first], strict=True)
    ]
    log = EventLog.ordered(pl.DataFrame(rows, ["case", "activity", "timestamp"], orient="row"))
    forecasts = Forecaster("sequence-tree").fit(log, all_closed=True).predict(log.cases(slice(2)), every_event=True)
    np.testing.assert_allclose(forecasts.filter(step=2)["next_in_days"], [2, 20], rtol=0.15)
    np.testing.assert_allclose(forecasts.filter(step=2)["remaining_days"], [3, 30], rtol=0.15)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [("markov", "order", 0), ("markov", "order", "two"), ("knn", "window", 999), ("pfa", "criterion", "aic")],
)
def test_a_setting_out_of_range_is_refused(name, setting, value):
    with pytest.raises(CasecastError, match=setting):
        make_model(name, **{setting: value})


def test_past_its_depth_the_sequence_tree_goes_by_the_last_two_activities(log_of, monkeypatch):
    monkeypatch.setattr(sequence_tree, "DEEPEST", 3)
    model = make_model("sequence-tree").fit(history_of(log_of(*["ammxmmx", "bmmymmy"] * 40)))
    assert chances(model, log_of("amm"))["x"] > 0.9
    assert chances(model, log_of("ammxmm"))["x"] == pytest.approx(0.5, abs=0.05)
