import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from casecast import Forecaster, generate_log, read_log
from casecast.progress import collected

pytest.importorskip("sqlalchemy")
from casecast.monitor.attribute_types import Tally
from casecast.monitor.errors import NotFound, Unconfirmed
from casecast.monitor.live import Monitor

COLUMNS = ["case", "activity", "timestamp", "amount"]
FIRST = "1,Open,01,10 1,Check,02,10 1,Pay,03,10 2,Open,02,20 2,Check,04,20 3,Open,04,30"


def export(rows):
    """Each row is a case, an activity, a day of March and an amount."""
    lines = ["{},{},2024-03-{},{}".format(*row.split(",")) for row in rows.split()]
    return "\n".join([",".join(COLUMNS), *lines]).encode()


def held(monitor):
    events = monitor.snapshot().log.events.sort("case", maintain_order=True)
    return " ".join(f"{case},{activity},{time:%d},{amount}" for case, activity, time, amount in events.iter_rows())


def counts(answer):
    return [answer[name] for name in ("stored", "changed", "removed", "duplicates")]


@pytest.fixture
def monitor(monitor):
    monitor.upload(export(FIRST), name="first.csv")
    return monitor


def test_a_later_export_is_the_truth_for_its_cases_in_its_time_and_can_be_undone(monitor):
    monitor.post([{"case": "1", "activity": "Archive", "timestamp": "2024-03-09", "amount": 10}])
    before = held(monitor)
    answer = monitor.upload(export("1,Open,01,15 1,Check,02,10 1,Reject,03,10 2,Open,02,20 2,Check,05,20"))
    assert counts(answer) == [2, 1, 2, 2]
    assert held(monitor) == (
        "1,Open,01,15 1,Check,02,10 1,Reject,03,10 1,Archive,09,10 2,Open,02,20 2,Check,05,20 3,Open,04,30"
    )
    assert monitor.undo(answer["upload"]) == {"restored": 2, "changed": 1, "removed": 2}
    assert set(monitor.undo(answer["upload"]).values()) == {0}
    assert held(monitor) == before
    assert [(entry["name"], entry["undone"]) for entry in monitor.store.uploads()] == [("", True), ("first.csv", False)]


@pytest.mark.parametrize("rows", ["2,Pay,04,20 3,Check,04,30 3,Pay,06,30", "1,Check,01,10 2,Pay,06,20 3,Check,06,30"])
def test_an_export_of_new_events_removes_nothing_though_it_reaches_back(monitor, rows):
    assert counts(monitor.upload(export(rows))) == [3, 0, 0, 0]
    assert counts(monitor.upload(export(rows), replace=True))[2] > 0


def test_new_changes_with_their_cases_creation_dates_remove_nothing(tmp_path):
    def changes(*steps):
        rows = [
            f"T-{case},2024-03-01 09:{case:02},status,{old},{new},2024-03-{day} 10:{case:02}"
            for case in range(30)
            for old, new, day in steps
        ]
        return "\n".join(["Issue key,Created,Field,Old value,New value,Changed at", *rows]).encode()

    with closing(Monitor(tmp_path / "casecast.db")) as monitor:
        monitor.upload(changes(("New", "Working", 13), ("Working", "Waiting", 14)))
        assert counts(monitor.upload(changes(("Waiting", "Done", 21)))) == [30, 0, 0, 30]
        assert monitor.log().events["activity"][:4].to_list() == ["Created", "Working", "Waiting", "Done"]


def test_events_of_one_day_take_the_order_of_the_later_export(monitor):
    monitor.upload(export(FIRST.replace("1,Pay,03", "1,Approve,03,10 1,Pay,03")))
    assert "1,Approve,03,10 1,Pay,03,10" in held(monitor)


def test_undoing_an_earlier_upload_keeps_what_later_ones_and_posts_hold(monitor):
    monitor.upload(export("1,Open,01,10 1,Check,02,10"))
    assert monitor.post([{"case": "3", "activity": "Open", "timestamp": "2024-03-04", "amount": 30}])["stored"] == 0
    monitor.undo(1)
    assert held(monitor) == "1,Open,01,10 1,Check,02,10 3,Open,04,30"


def test_sending_an_export_again_is_no_second_upload(monitor):
    assert (monitor.upload(export(FIRST))["upload"], len(monitor.store.uploads())) == (1, 1)


def test_undoing_the_only_upload_forgets_how_it_was_read(monitor):
    monitor.undo(1)
    assert (monitor.store.state().read_options, monitor.store.state().types) == (None, {})
    with pytest.raises(NotFound):
        monitor.undo(2)


def test_what_is_deleted_is_gone_from_the_file_and_no_undoing_brings_it_back(monitor, database):
    monitor.upload(export(f"{FIRST} Ms-Private,Open,05,77"))
    third = monitor.upload(export(f"{FIRST} Ms-Private,Open,05,78".replace("Pay,03,10", "Pay,03,11")))["upload"]
    assert (monitor.delete_case("Ms-Private"), monitor.delete_event("1", "Pay", "2024-03-03")) == (1, 1)
    assert not any(b"Ms-Private" in file.read_bytes() for file in Path(database).parent.glob("casecast.db*"))
    monitor.undo(third)
    assert held(monitor) == FIRST.replace("1,Pay,03,10 ", "")
    with pytest.raises(NotFound):
        monitor.delete_event("1", "Pay", "2024-03-03")


def test_an_export_of_other_activities_is_asked_about(monitor):
    other = export("1,Admit,11,0 2,Treat,12,0 3,Discharge,13,0")
    with pytest.raises(Unconfirmed, match="shares no activity"):
        monitor.upload(other)
    assert held(monitor) == FIRST
    assert counts(monitor.upload(other, confirmed=True)) == [3, 0, 0, 0]


def test_an_export_in_another_time_zone_is_asked_about_and_then_replaces_the_first(tmp_path, claims):
    file = claims.events.with_columns(pl.col("timestamp").dt.replace_time_zone(None).dt.truncate("1s"))
    file = file.filter(pl.col("timestamp").dt.hour() > 3).write_csv().encode()
    with closing(Monitor(tmp_path / "casecast.db")) as monitor:
        monitor.upload(file)
        with pytest.raises(Unconfirmed, match="shifted by -2 or -1 hours"):
            monitor.upload(file, timezone="Europe/Paris")
        monitor.upload(file, timezone="Europe/Paris", confirmed=True)
        assert_frame_equal(monitor.log().events, read_log(file, timezone="Europe/Paris").events)
        monitor.undo(2)
        assert_frame_equal(monitor.log().events, read_log(file).events)


def test_an_export_without_a_column_says_what_is_lost(monitor):
    with collected() as warnings:
        monitor.upload(b"case,activity,timestamp\n1,Open,2024-03-01")
    assert "no values in 'amount'" in warnings[0]


@cache
def source():
    """A source system's events, in order of time. Their times are days, so that many are tied."""
    events = generate_log(70).events.with_columns(pl.col("timestamp").dt.truncate("1d"), pl.col("amount").round())
    return events.sort("timestamp", maintain_order=True).select(COLUMNS).rows()


def replayed(journal):
    """The corrected log, by the plain rule."""
    events = []
    for rows, replaces in journal:
        if replaces:
            cases, times = {row[0] for row in rows}, [row[2] for row in rows]
            events = [row for row in events if row[0] not in cases or not min(times) <= row[2] <= max(times)]
        known = {row[:3] for row in events}
        events += [row for row in rows if row[0] and row[:3] not in known]
    return events


def frame(rows):
    return pl.DataFrame(rows, COLUMNS, orient="row", infer_schema_length=None)


STEPS = ["export", "last weeks", "new events", "post", "resend", "correct", "undo", "delete", "restart"]


@given(st.lists(st.sampled_from(STEPS), min_size=4, max_size=12), st.randoms(use_true_random=True))
def test_after_any_sequence_of_changes_the_open_cases_are_those_of_the_corrected_log(steps, random):
    world = list({row[:3]: row for row in source()}.values())
    now, journal = datetime(2024, 6, 1, tzinfo=UTC), {}
    with tempfile.TemporaryDirectory() as folder:

        def opened():
            return Monitor(Path(folder, "casecast.db"), template=Forecaster("last-activity"), frozen=True)

        def upload(rows, covers, **options):
            if rows:
                before = {row[:3]: row for row in replayed(journal.values())}
                answer = monitor.upload(frame(rows).write_csv().encode(), **options)
                journal[answer["upload"]] = rows, covers
                after = {row[:3]: row for row in replayed(journal.values())}
                changed = sum(before[key] != after[key] for key in before.keys() & after.keys())
                assert counts(answer)[:3] == [
                    len(after.keys() - before.keys()),
                    changed,
                    len(before.keys() - after.keys()),
                ]

        monitor = opened()
        for number, step in enumerate(["export", *steps]):
            earlier, now = now, now + timedelta(days=random.randrange(1, 20))
            past = [row for row in world if row[2] <= now]
            new = [row for row in past if row[2] > earlier]
            if step == "correct":
                for place in random.sample(range(len(world)), 12):
                    case, activity, time, amount = world[place]
                    mended = [(case, f"Step {number}", time, amount), (case, activity, time, 1.5), None]
                    mended += [(case, activity, time + timedelta(hours=number + 1), amount)]
                    world[place] = random.choice(mended)
                world = sorted({row[:3]: row for row in world if row}.values(), key=lambda row: row[2])
                upload([row for row in world if row[2] <= now], covers=True)
            elif step in ("export", "new events"):
                upload(past if step == "export" else new, covers=step == "export")
            elif step == "last weeks":
                upload([row for row in past if row[2] > now - timedelta(days=40)], covers=True, replace=True)
            elif step in ("post", "resend"):
                stored = replayed(journal.values())
                rows = new if step == "post" else [row for row in stored if random.random() < 0.1]
                monitor.post([dict(zip(COLUMNS, row, strict=True)) | {"timestamp": row[2].isoformat()} for row in rows])
                journal[f"post {number}"] = rows, False
            elif step == "undo" and (uploads := [key for key in journal if isinstance(key, int)]):
                monitor.undo(chosen := random.choice(uploads))
                del journal[chosen]
            elif step == "delete" and (stored := replayed(journal.values())):
                monitor.delete_case(case := random.choice(stored)[0])
                # A row of no case keeps the time that the export covered.
                for key, (rows, replaces) in journal.items():
                    journal[key] = [(None, *row[1:]) if row[0] == case else row for row in rows], replaces
            elif step == "restart":
                monitor.close()
                monitor = opened()
            monitor.snapshot()

        with closing(monitor):
            if len(rows := replayed(journal.values())) < 30:
                assert monitor.store.state().events == len(rows)
                return
            log, state = read_log(frame(rows).write_csv().encode()), monitor.store.state()
            assert_frame_equal(
                *(events.sort("case", maintain_order=True) for events in (monitor.log().events, log.events))
            )
            assert state.attributes.counts == Tally.of_columns(log.events[["amount"]]).counts
            assert state.activities == dict(log.events["activity"].value_counts().iter_rows())
            monitor.train()
            expected = Forecaster("last-activity").fit(log).predict(log)
            columns = ["case", "step", "activity", "as_of", "status"]
            assert_frame_equal(monitor.worklist()[columns].sort("case"), expected[columns].sort("case"))
