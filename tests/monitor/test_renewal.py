from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Event, Thread

import polars as pl
import pytest
from databases import records
from polars.testing import assert_frame_equal

from casecast import CasecastError, EventLog, Forecaster, generate_log, write_log
from casecast.monitor import renew

pytest.importorskip("sqlalchemy")
from casecast.monitor.background import keep_looking
from casecast.monitor.errors import NotFound, NotReady
from casecast.monitor.live import Monitor

SPRING, SUMMER = datetime(2024, 5, 1, tzinfo=UTC), datetime(2024, 6, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def steady():
    return generate_log(1200)


@pytest.fixture(scope="module")
def changing(steady):
    """From June on, two steps have other names."""
    renamed = pl.col("activity").replace({"Check claim": "Scan claim", "Pay claim": "Transfer"})
    activity = pl.when(pl.col("timestamp") >= SUMMER).then(renamed).otherwise("activity")
    return EventLog.ordered(steady.events.with_columns(activity=activity))


@pytest.fixture(scope="module")
def old(steady):
    return Forecaster("last-activity").fit(steady, as_of=SPRING)


@pytest.fixture
def monitor_of(tmp_path):
    opened = []

    def open_one(**settings):
        opened.append(Monitor(tmp_path / "casecast.db", replay=True, template=Forecaster("last-activity"), **settings))
        return opened[-1]

    yield open_one
    for monitor in opened:
        monitor.close()


def feed(monitor, log, size=250):
    sent = records(log)
    for start in range(0, len(sent), size):
        monitor.post(sent[start : start + size])
        monitor.look()


def reasons(monitor):
    return [attempt["reason"] for attempt in reversed(monitor.registry.history()["renewals"])]


def test_a_challenger_that_wins_is_promoted_and_has_learnt_from_everything(old, changing):
    renewal = renew(old, changing)
    assert renewal.promoted
    assert "the cases since 2024-05" in renewal.verdict or "the cases since 2024-06" in renewal.verdict
    assert renewal.forecaster.trained_until == changing.events["timestamp"].max()
    assert renewal.forecaster.next_activities(["Submit claim"])["next_activity"][0] == "Scan claim"
    assert old.trained_until == SPRING


def test_a_challenger_that_does_not_win_is_dropped(steady):
    current = Forecaster("last-activity").fit(steady, as_of="2024-11-01")
    renewal = renew(current, steady)
    assert (renewal.promoted, renewal.scores["model"].to_list()) == (False, ["current", "all cases"])
    assert renewal.forecaster is current


def test_renewal_sees_nothing_after_its_moment(old, changing):
    moment = datetime(2024, 9, 1, tzinfo=UTC)
    assert renew(old, changing, as_of=moment).scores.equals(renew(old, changing.until(moment), as_of=moment).scores)


def test_the_command_replaces_the_file_and_can_put_it_back(run, tmp_path, old, changing):
    model, log = tmp_path / "claims.casecast", tmp_path / "claims.parquet"
    old.save(model)
    write_log(changing, log)
    before = model.read_bytes()
    assert "no earlier model" in run("renew", model, "--roll-back").err
    assert "Renewed the model" in run("renew", model, log).out
    assert "Transfer" in Forecaster.load(model).activities
    assert "Kept the model" in run("renew", model, log).out
    assert run("renew", model, "--roll-back").code == 0
    assert model.read_bytes() == before
    assert run("renew", model).code == 2


def test_from_nothing_a_first_model_is_trained_and_renewed_as_it_is_outgrown(monitor_of, steady):
    monitor = monitor_of(renew_every=1000)
    feed(monitor, steady.until(steady.events["timestamp"][int(steady.first[20])]))
    with pytest.raises(NotReady, match="no model yet"):
        monitor.forecast("Claim 1")
    feed(monitor, steady.until(SPRING))
    assert reasons(monitor)[:2] == ["first", "growth"]
    assert monitor.forecast("Claim 1")["status"] == "closed"


def test_drift_renews_the_model_which_outlives_a_restart_and_can_be_rolled_back(monitor_of, old, changing):
    monitor = monitor_of(renew_every=1000)
    monitor.adopt(old)
    feed(monitor, changing.until(SUMMER + timedelta(days=60)))
    assert abs(monitor.alarms[0].time - SUMMER) < timedelta(days=7)
    assert reasons(monitor)[0] == "drift"
    assert "Scan claim" in monitor.served().forecaster.activities

    again = monitor_of(renew_every=1000)
    assert not again.adopt(old)
    assert again.served().version == monitor.served().version > 1
    while again.served().version > 1:
        again.roll_back()
    again.look()
    monitor.look()
    assert monitor.served().forecaster.trained_until == again.served().forecaster.trained_until == SPRING
    with pytest.raises(CasecastError, match="no earlier model"):
        again.roll_back()


def test_any_kept_model_can_be_put_in_service_and_a_named_rollback_happens_once(monitor_of, steady):
    monitor = monitor_of(frozen=True)
    for cases in 100, 110, 120:
        monitor.adopt(Forecaster("last-activity").fit(steady.cases(slice(cases))))
    for _ in range(2):
        monitor.roll_back(3)
    assert monitor.served().version == 2
    monitor.adopt(Forecaster("last-activity").fit(steady.cases(slice(130))))
    for version in 3, 3, 1, 4:
        monitor.put_in_service(version)
        assert monitor_of().served().version == version
    assert reasons(monitor) == ["rollback", "chosen", "chosen", "chosen"]
    with pytest.raises(NotFound):
        monitor.put_in_service(5)


@pytest.mark.parametrize("frozen", [False, True])
def test_history_that_arrives_late_is_learnt(monitor_of, steady, frozen):
    expected = Forecaster("last-activity").fit(steady).predict(steady)
    monitor = monitor_of(frozen=frozen)
    monitor.upload(steady.with_events(steady.events.filter(pl.col("case").is_in(expected["case"].implode()))))
    monitor.train()
    monitor.upload(steady)
    assert monitor.worklist().height > 2 * expected.height
    monitor.look()
    assert reasons(monitor) == ["first", "history"][: 2 - frozen]
    assert monitor.renew().promoted == frozen
    assert_frame_equal(monitor.worklist().sort("case"), expected.sort("case"))
    monitor.put_in_service(1)
    monitor.look()
    assert monitor.served().version == 1


def test_the_events_of_a_later_export_score_the_model_in_service(monitor_of, steady):
    monitor = monitor_of(frozen=True)
    monitor.upload(steady.until(SPRING))
    monitor.look()
    monitor.upload(log := steady.until(SUMMER))
    monitor.look()
    rows = monitor.served().forecaster.predict(log, every_event=True)
    rows = rows.with_columns(truth=pl.col("activity").shift(-1).over("case")).filter(pl.col("timestamp") > SPRING)
    right = (rows["next_activity"] == rows["truth"]).drop_nulls()
    assert (monitor.scores[0]["forecasts"], monitor.scores[0]["accuracy"]) == (len(right), pytest.approx(right.mean()))


def test_decay_renews_a_model_that_was_stale_from_the_start(monitor_of, old, changing):
    monitor = monitor_of(renew_every=1000)
    monitor.adopt(old)
    feed(monitor, changing.cases(slice(600, 850)), size=60)
    assert (monitor.alarms, reasons(monitor)[0]) == ([], "decay")
    stale, *_, renewed = monitor.scores
    assert (stale["decayed"], renewed["decayed"]) == (True, False)
    assert renewed["accuracy"] > stale["accuracy"] + 0.15


def test_a_steady_process_is_retrained_on_schedule_only_and_never_when_frozen(monitor_of, old, steady):
    frozen = monitor_of(frozen=True)
    frozen.adopt(old)
    feed(frozen, steady.until(SUMMER + timedelta(days=9)), size=1000)
    assert reasons(frozen) == []
    monitor = monitor_of(renew_every=35)
    monitor.look()
    monitor.look()
    assert reasons(monitor) == ["schedule"]


def test_forecasts_are_scored_as_their_truth_arrives(monitor_of, log_of):
    monitor = monitor_of(frozen=True)
    monitor.adopt(Forecaster("last-activity").fit(log_of(*["abc"] * 50), all_closed=True))

    def post(case, activity, hour):
        monitor.post([{"case": case, "activity": activity, "timestamp": f"2024-06-01T{hour:02}:00:00Z"}])
        monitor.look()

    for case in "xyz":
        post(case, "a", 1)
    assert monitor.scores == []
    post("x", "b", 2)
    post("y", "c", 4)
    post("z", "b", 0)  # late: the forecast after z's first step was about another prefix
    [scores] = monitor.scores
    assert (scores["forecasts"], scores["accuracy"]) == (2, 0.5)
    assert scores["wait_mae"] == pytest.approx(1 / 24, rel=0.2)


def test_a_failure_in_the_background_is_shown_and_survived(monitor_of, steady, monkeypatch):
    monitor, stop, failed, trained = monitor_of(), Event(), [], Event()
    monitor.post(records(steady.cases(slice(100))))
    train = monitor.upkeep.train

    def failing_once(*arguments):
        failed.append(monitor.trouble)
        if len(failed) == 1:
            raise MemoryError("out of memory")
        train(*arguments)
        trained.set()

    monkeypatch.setattr(monitor.upkeep, "train", failing_once)
    (looker := Thread(target=keep_looking, args=(monitor, stop, 0.001))).start()
    trained.wait(60)
    stop.set()
    looker.join()
    assert (failed, monitor.trouble, monitor.served().version) == ([None, "out of memory"], None, 1)


def test_a_model_that_looks_across_cases_is_refused(tmp_path, old, monkeypatch):
    monkeypatch.setattr(type(old.model), "across_cases", True)
    with closing(Monitor(tmp_path / "casecast.db")) as monitor, pytest.raises(CasecastError, match="across cases"):
        monitor.adopt(old)
