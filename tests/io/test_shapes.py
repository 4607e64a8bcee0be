"""What a row is: the exports of ticket and ERP systems."""

import re
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import desk_exports as exports
import polars as pl
import pytest
from desks import DAY, START, Desk, table
from hypothesis import given, settings
from hypothesis import strategies as st

from casecast import CasecastError, Forecaster, read_log, storage

DESK = Desk()
SHAPES = {
    exports.events: "event",
    exports.events_after_a_creation_date: "event",
    exports.serials_and_fractions: "event",
    exports.odata_reply: "event",
    exports.old_and_new_under_unknown_names: "event",
    exports.jira_list: "case",
    exports.jira_list_in_german: "case",
    exports.list_with_unknown_bookkeeping: "case",
    exports.list_by_row_id_with_customers: "case",
    exports.list_with_words_for_not_yet: "case",
    exports.list_with_compact_dates_and_clocks: "case",
    exports.servicenow_reply: "case",
    exports.weekly_lists: "snapshot",
    exports.weekly_lists_in_one_table: "snapshot",
    exports.weekly_lists_pasted_together: "snapshot",
    exports.daily_lists_under_a_plain_date: "snapshot",
    exports.weekly_lists_without_an_ending: "update",
    exports.servicenow_updates: "update",
    exports.azure_revisions: "update",
    exports.salesforce_stages: "update",
    exports.states_with_an_unnamed_load_date: "update",
    exports.servicenow_audit: "change",
    exports.servicenow_metrics: "change",
    exports.salesforce_history_report: "change",
    exports.zendesk_warehouse: "change",
    exports.transitions_with_a_creation_date: "change",
    exports.jira_reply: "change",
    exports.from_and_to_beside_today_s_status: "change",
    exports.zendesk_audits: "change",
    exports.sap_change_documents: "change",
}
RULES = {
    exports.salesforce_history_report: "Field / Event = Status",
    exports.zendesk_warehouse: "field_name = status",
    exports.jira_reply: "Field = Status",
}
FLAGS = {shape: {"where": rule} for shape, rule in RULES.items()}
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)


def read(export, **flags):
    if isinstance(export, bytes):
        return read_log(export, **flags)
    with TemporaryDirectory() as folder:
        for name, data in export.items():
            Path(folder, name).write_bytes(data)
        return read_log(folder, **flags)


def cases(log):
    """For each ticket's number: when it began, and when it was resolved, if that is its last event."""
    ended = pl.col("activity").last().str.contains("(?i)resolved|closed|erledigt")
    facts = log.events.group_by("case").agg(began=pl.first("timestamp"), end=pl.when(ended).then(pl.last("timestamp")))
    return {int(re.search(r"\d+$", case)[0]): (began, end) for case, began, end in facts.rows()}


def truth(desk):
    return {
        t.number: (t.created.replace(tzinfo=UTC), t.resolved and t.resolved.replace(tzinfo=UTC)) for t in desk.tickets
    }


@each_shape
def test_each_shape_is_found_and_gives_every_case_its_start_and_end(shape):
    log = read(shape(DESK), **FLAGS.get(shape, {}))
    assert log.read_options.rows == SHAPES[shape]
    assert cases(log) == truth(DESK)
    if SHAPES[shape] in ("case", "snapshot"):
        assert len(log.activities) == 2
    elif shape is not exports.weekly_lists_without_an_ending:
        assert len(log) == len(DESK.steps)


@settings(max_examples=5)
@given(st.integers(1, 10_000), st.integers(30, 150))
def test_one_desk_in_each_shape_gives_the_same_open_cases(seed, size):
    desk = Desk(seed, size)
    for shape in SHAPES:
        found = cases(read(shape(desk), **FLAGS.get(shape, {})))
        assert {number for number, (_, end) in found.items() if not end} == desk.open, shape.__name__


@pytest.mark.parametrize(
    "shape", [exports.jira_list, exports.servicenow_updates, exports.transitions_with_a_creation_date]
)
def test_the_forecast_lists_the_open_cases(shape):
    desk = Desk(size=150)
    log = read(shape(desk))
    forecasts = Forecaster("markov").fit(log).predict(log)
    assert {int(case[-3:]) for case in forecasts["case"]} == desk.open


@each_shape
def test_a_model_reads_a_later_export_of_a_few_open_cases_alike(shape):
    like = storage.load(storage.dumps(read(shape(DESK), **FLAGS.get(shape, {})).read_options))
    few = Desk()
    few.all = few.tickets = [t for t in DESK.tickets if not t.resolved and t.changes][:2]
    log = read(shape(few), like=like)
    assert cases(log) == truth(few)
    assert (log.read_options.rows, log.read_options.where) == (like.rows, like.where)


def test_the_line_says_what_a_row_is(caplog):
    caplog.set_level("INFO", "casecast")
    read(exports.salesforce_history_report(DESK), where="Field / Event = Status")
    assert caplog.messages == [
        f"Read {len(DESK.steps)} events of 60 cases: case 'Case Number', activity 'New Value', timestamp 'Edit Date', "
        "an event for each date in 'Date/Time Opened' (UTC). "
        "Each row where Field / Event = Status is a change of one field."
    ]


def test_a_creation_event_holds_nothing_of_the_changes_that_follow():
    log = read(exports.transitions_with_a_creation_date(DESK))
    assert not log.events[log.first]["From status"].count()
    first = exports.transitions_with_a_creation_date(DESK).splitlines()[:2]  # alone, it looks like the case's own
    assert read(b"\n".join(first), like=log.read_options).events["From status"].to_list() == [None, "New"]
    assert "Created" not in read(exports.transitions_with_a_creation_date(DESK), rows="event").activities


def test_cases_that_a_rule_leaves_without_a_change_are_counted(caplog):
    rows = [[1, "Status", "Working", "2024-01-01"], [2, "Owner", "Ana", "2024-01-02"]]
    assert read(table("Ticket,Field,New value,Date", rows), where="Field = Status").n_cases == 1
    assert "Left out 1 cases with no such change" in caplog.text


def test_two_readings_are_both_shown_and_the_flag_settles_them():
    whole, cut = DESK.tickets[:25], [t for t in DESK.tickets[25:] if t.resolved][:12]
    rows = [[t.key, state, t.created, time, t.resolved] for t in whole for state, time in t.history]
    rows += [[t.key, t.state, t.created, t.updated, t.resolved] for t in cut]
    export = table("Ticket,Status,Created,Updated,Resolved", rows)
    with pytest.raises(CasecastError, match=r"'Status' at 'Updated'.*'Created' and 'Resolved'.*--rows update or"):
        read(export)
    assert "Working" in read(export, rows="update").activities
    assert read(export, rows="snapshot").activities == ["Created", "Resolved"]
    with pytest.raises(CasecastError, match="Did you mean 'update'"):
        read(export, rows="updates")


def test_the_latest_export_holds_even_if_it_repeats_an_earlier_one():
    weeks = [["", ""], ["2024-03-12", ""], ["", "2024-03-20"]]
    files = {
        f"{name}.csv": table("Ticket,Created,Resolved", [[1, "2024-03-01", one], [2, "2024-03-02", two]])
        for name, (one, two) in zip("cab", weeks, strict=True)
    }
    assert read(files).events.select("case", "activity").rows() == [
        ("1", "Created"),
        ("2", "Created"),
        ("2", "Resolved"),
    ]


def listed(header, row):
    return table(header, [[t.key, t.state, t.created, *row(t)] for t in DESK.tickets])


@pytest.mark.parametrize(
    ("export", "flags", "cause"),
    [
        (listed("Key,Status,Created,Updated,Due", lambda t: [t.updated, t.created + DAY]), {}, "no history.*'Created'"),
        (listed("Key,Status,Created,Resolved", lambda t: [None]), {}, "no history"),
        (listed("Key,Status,Created", lambda t: []), {"activity": "Status"}, "only one event"),
        (
            listed("Key,Status,Created,Resolved", lambda t: [t.resolved or (t.number % 2 and t.updated) or None]),
            {"activity": "Status", "timestamp": "Resolved"},
            "open ones.*--rows case",
        ),
        (
            listed("Id,StageName,CreatedDate,CloseDate", lambda t: [t.resolved or DESK.now + t.number * DAY]),
            {},
            "Every case has a date in 'CloseDate'",
        ),
        (
            listed("Id,Note,CreatedDate,CloseDate,Modified", lambda t: [t.resolved or DESK.now + 9 * DAY, t.updated]),
            {},
            "after the latest in 'Modified'",
        ),
        (listed("Key,Stato,Creato,Aggiornato", lambda t: [t.updated]), {}, "'Aggiornato'.*moment of their start"),
        (table("Ticket,Status,Date", [[t.key, t.state, at] for t, _, at, _ in DESK.steps]), {}, "today's state"),
        (b"order;activity;time\no1;a;2024-01-01\no2;a;2024-01-02\no1,o2;Ship;2024-01-03\n", {}, "object-centric"),
        (exports.zendesk_warehouse(DESK), {"where": "ticket_id > 120"}, "names several"),
        (exports.zendesk_warehouse(DESK), {}, "'status' and 'assignee_id'.*--where 'field_name = status'"),
        (table("Ticket,Status,etl_date", [[t.key, s, at] for t, s, at, _ in DESK.steps]), {}, "when they were copied"),
        (b"ocel:activity,ocel:timestamp,ocel:type:order\nPay,2024-01-01,['o1']\n", {}, "object-centric"),
        (b"activity,time,orders,items\nPay,2024-01-01,\"['o1', 'o2']\",['i1']\n", {}, "object-centric"),
        (exports.jira_list(DESK), {"rows": "case", "activity": "Status"}, "cannot go with"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reading_that_cannot_be_right_is_refused_for_its_cause(export, flags, cause):
    with pytest.raises(CasecastError, match=cause):
        read(export, **flags)


def test_a_list_of_finished_cases_keeps_a_last_step_under_any_name():
    rows = [[t.key, t.created, t.history[1][1] if t.number % 3 else None, t.updated] for t in DESK.all]
    steps = ("Placed", "Check completed", "Shipped")
    assert read(table(",".join(["Order", *steps]), rows)).read_options.milestones == steps


def test_a_step_that_one_case_in_thousands_takes_is_kept():
    rows = [[n, "2024-01-01", None if n else "2024-01-02", "2024-01-03" if n % 2 else None] for n in range(20_000)]
    assert "Escalated" in read(table("Ticket,Created,Escalated,Resolved", rows)).activities


def test_the_creation_of_something_else_is_no_event():
    rows = [[t.key, START - t.number * DAY, state, time] for t, state, time, _ in DESK.steps]
    assert cases(read(table("Ticket,Account created,Status,Changed", rows))) == truth(DESK)


def test_a_duration_a_shared_date_and_a_request_are_no_steps():
    def row(t):
        took = t.resolved and datetime(1970, 1, 1) + (t.resolved - t.created)
        return [t.resolved, took, START - t.number % 3 * DAY - DAY * 9, t.created + t.number % 7 * DAY]

    export = listed("number,state,opened_at,resolved_at,calendar_duration,customer_since,Requested delivery", row)
    assert read(export).read_options.milestones == ("opened_at", "resolved_at")


def test_vorgang_is_the_case_or_the_step_as_its_values_show():
    def case_of(header, row):
        return read(
            table(f"{header},Datum", [[*row(t, state), at] for t, state, at, _ in DESK.steps])
        ).read_options.case

    assert case_of("Auftrag,Vorgang", lambda t, state: [t.number, f"00{len(state)}0"]) == "Auftrag"
    assert case_of("Auftrag,Vorgang,Status", lambda t, state: [t.number // 4, t.number, state]) == "Vorgang"


def test_a_time_of_day_may_have_four_digits_and_a_header_of_its_own():
    rows = [[t.key, state, f"{time:%Y%m%d}", f"{time:%H%M}"] for t, state, time, _ in DESK.steps]
    assert cases(read(table("Order,Activity,Posting date,Entry time", rows))) == truth(DESK)


@pytest.mark.parametrize("style", ["{}.0", "{:,}", "{:.7E}"])
def test_a_spreadsheet_s_number_format_hides_no_date(style):
    rows = [[7, "Open", style.format(20240131), style.replace(":.7E", "").format(143000)]]
    assert str(read(table("Order,Task,Date,Time", rows)).events["timestamp"][0]) == "2024-01-31 14:30:00+00:00"


def test_a_time_of_day_that_cannot_be_read_is_not_taken_for_midnight(caplog):
    rows = [[7, "Open", 45357 + day, 0.25 if day else "noon"] for day in range(9)]
    assert read(table("Order,Task,Date,Time", rows)).events["timestamp"].dt.hour().to_list() == [6] * 8
    assert "noon" in caplog.text


def test_steps_of_one_day_keep_their_usual_order_whatever_the_columns():
    log = read(b"Order,Paid,Placed\n1,2024-01-05,2024-01-02\n2,2024-01-03,2024-01-03\n3,,2024-01-04\n")
    assert log.events.filter(case="2")["activity"].to_list() == ["Placed", "Paid"]


def test_a_step_that_has_not_happened_is_no_event_however_many_there_are():
    rows = [
        [t.key, state, time if time <= DESK.now - 20 * DAY else "00000000"]
        for t in DESK.all
        for state, time in t.history
    ]
    log = read(table("Order,Step,Date", rows, "%Y%m%d"))
    assert len(log) == sum(len(t.history) for t in DESK.at(DESK.now - 20 * DAY))


def test_a_column_of_hours_worked_is_no_time_of_day():
    rows = [[t.key, state, time.date(), 15 * (1 + time.minute % 3)] for t, state, time, _ in DESK.steps]
    assert read(table("Ticket,Task,Date,Time", rows)).read_options.clock is None


def test_the_public_servicenow_export_opens_as_its_history_of_states(shared):
    log = read_log(shared / "logs" / "servicenow.csv.gz")
    read = log.read_options
    assert (read.rows, read.activity, read.timestamp) == ("update", "incident_state", "sys_updated_at")
    assert (log.n_cases, len(log)) == (20_768, 119_997)
