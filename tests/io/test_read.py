"""Columns, shapes and faults: what `read_log` makes of a table."""

from datetime import UTC, datetime

import polars as pl
import pytest

from casecast import CasecastError, read_log, storage

ROWS = """A,Open,2024-03-14 09:00:00
A,Check,2024-03-15 10:00:00
A,Close,2024-03-16 11:00:00
B,Open,2024-03-20 09:00:00
B,Close,2024-03-21 09:00:00
"""
TRACES = {"A": ["Open", "Check", "Close"], "B": ["Open", "Close"]}
TICKETS = """Ticket,Priority,Created,Assigned,Due date,Resolved,Last updated,Status
1,High,01/03/2024,02/03/2024,09/03/2024,14/03/2024,14/03/2024,Resolved
2,Low,02/03/2024,04/03/2024,10/03/2024,,04/03/2024,Assigned
3,Low,05/03/2024,,11/03/2024,,05/03/2024,New
"""
LIFECYCLE = """case,activity,lifecycle:transition,timestamp
A,Review,start,2024-03-14 09:00
A,Review,complete,2024-03-14 10:00
"""


def read(text, **settings):
    return read_log(text.encode(), **settings)


def traces(log):
    return dict(log.events.group_by("case", maintain_order=True).agg("activity").rows())


@pytest.mark.parametrize(
    "header",
    [
        "case:concept:name,concept:name,time:timestamp",
        "CaseID,ActivityName,EventTime",
        "Fall-Nr.,Tätigkeit,Zeitstempel",
        "ID del caso,Actividad,Fecha y hora",
        "Numéro de dossier,Activité,Horodatage",
        "Zaaknummer,Activiteit,Tijdstip",
        "Número do chamado,Atividade,Data e hora",
        "Issue key,Status,Changed",
        "F1,F2,F3",
    ],
)
def test_columns_are_found_by_header_or_content(header):
    assert traces(read(f"{header}\n{ROWS}")) == TRACES


def test_a_file_without_a_header_loses_no_row():
    assert traces(read(ROWS)) == TRACES


def test_one_line_says_which_columns_were_taken(caplog):
    caplog.set_level("INFO", "casecast")
    read(f"Order,Task,When\n{ROWS}")
    assert caplog.messages == [
        "Read 5 events of 2 cases: case 'Order', activity 'Task', timestamp 'When' (UTC). Each row is an event."
    ]


def test_a_doubt_lists_the_candidates_and_the_flag():
    text = "Order ID,Invoice ID,Activity,Time\n1,7,a,2024-01-01\n1,8,b,2024-01-02\n2,8,a,2024-01-03\n"
    with pytest.raises(CasecastError, match=r"--case.*Order ID.*Invoice ID"):
        read(text)
    assert read(text, case="invoice id").events["case"].to_list() == ["7", "8", "8"]
    with pytest.raises(CasecastError, match="Did you mean 'Order ID'"):
        read(text, case="Ordr ID")


def test_a_column_that_numbers_the_rows_is_not_the_case():
    rows = "".join(f"{n},{row}\n" for n, row in enumerate(ROWS.splitlines()))
    assert traces(read(f"ID,Patient,Event,Date\n{rows}")) == TRACES


def test_an_end_date_of_the_whole_case_is_not_the_timestamp():
    log = read("Case,Activity,Start time,End date\n" + ROWS.replace("\n", ",2024-04-01\n"))
    assert log.read_options.timestamp == "Start time"


def test_case_ids_are_text():
    log = read("case,activity,timestamp\n007,a,2024-01-01\n7,a,2024-01-02\nNA,a,2024-01-03\n")
    assert list(traces(log)) == ["007", "7", "NA"]


def test_events_are_ordered_by_time_and_ties_by_line():
    log = read("case,activity,timestamp\nA,End,2024-01-02\nA,z,2024-01-01\nB,q,2024-01-01\nA,Start,2024-01-01\n")
    assert traces(log) == {"A": ["z", "Start", "End"], "B": ["q"]}


def test_start_and_end_make_one_event_with_a_duration():
    log = read("case,activity,Start,End\nA,a,2024-01-01 00:00,2024-01-01 12:00\nA,b,,2024-01-01 06:00\n")
    assert log.events.select("activity", "duration_days").rows() == [("b", None), ("a", 0.5)]


def test_a_date_and_a_time_in_two_columns_are_joined():
    log = read("Fall;Aktivität;Datum;Uhrzeit\n1;b;14.03.2024;15:30\n1;a;14.03.2024;9:05\n")
    assert log.events["timestamp"].dt.to_string("%F %R").to_list() == ["2024-03-14 09:05", "2024-03-14 15:30"]


def test_transitions_join_the_name_only_where_they_vary():
    assert traces(read(LIFECYCLE)) == {"A": ["Review+start", "Review+complete"]}
    assert traces(read(LIFECYCLE.replace("start", "COMPLETE"))) == {"A": ["Review", "Review"]}
    assert traces(read(LIFECYCLE, completions_only=True)) == {"A": ["Review"]}


def test_each_filled_milestone_is_an_event_and_a_due_date_is_none():
    log = read(TICKETS)
    assert traces(log) == {"1": ["Created", "Assigned", "Resolved"], "2": ["Created", "Assigned"], "3": ["Created"]}
    assert log.events["timestamp"][0] == datetime(2024, 3, 1, tzinfo=UTC)
    assert log.attributes == ["Priority", "Due date", "Last updated", "Status"]
    assert read(TICKETS, milestones=["Created", "Resolved"]).activities == ["Created", "Resolved"]


def test_a_due_date_under_any_name_is_no_milestone():
    days = range(1, 25)
    rows = "".join(f"{d},2024-01-{d:02} 9:{d:02},2024-01-{d + 3:02} 9:{d:02},2024-02-{d:02} 8:00\n" for d in days)
    assert read(f"Ticket,Created,Answer by,Closed\n{rows}").read_options.milestones == ("Created", "Closed")


def test_a_remembered_reading_survives_a_model_file_and_settles_a_small_export():
    like = storage.load(storage.dumps(read(TICKETS).read_options))
    log = read(TICKETS.splitlines()[0] + "\n9,2,04/05/2024,,,,,New\n", like=like)
    assert log.events.select("activity", "timestamp", "Priority").rows() == [
        ("Created", datetime(2024, 5, 4, tzinfo=UTC), "2")
    ]
    assert log.read_options.milestones == like.milestones


def test_a_remembered_lifecycle_naming_is_kept():
    started = LIFECYCLE.rsplit("A,", 1)[0]
    assert traces(read(started, like=read(LIFECYCLE).read_options)) == {"A": ["Review+start"]}
    completions = read(LIFECYCLE.replace("start", "complete")).read_options
    assert traces(read(LIFECYCLE, like=completions)) == {"A": ["Review"]}


def test_settings_beat_a_remembered_reading_which_yields_where_it_does_not_fit():
    text = "x,y,z,t\n1,2,a,13/01/2024\n"
    like = read(text, case="x", activity="z").read_options
    assert list(traces(read(text, like=like))) == ["1"]
    assert list(traces(read(text, like=like, case="y"))) == ["2"]
    assert read("Case,Task,Date\n1,a,01/13/2024\n", like=like).events["timestamp"][0].day == 13


def test_unusable_rows_are_left_out_and_shown_by_line(caplog):
    log = read(f'case,activity,timestamp\n{ROWS}\nB,"two\nlines",soon\nB,,2024-03-22\n')
    assert traces(log) == TRACES
    assert "line 10" in caplog.text and "line 8 ('soon')" in caplog.text


def test_many_unusable_rows_are_refused():
    with pytest.raises(CasecastError, match="6 of 11 rows with no readable date"):
        read(f"case,activity,timestamp\n{ROWS}" + "C,a,Tuesday\n" * 6)


@pytest.mark.parametrize(
    "stray", ["1970-01-01 00:00:00", "1900-01-01", "0001-01-01", "2099-01-01", "9999-12-31 23:59:59"]
)
def test_a_date_that_stands_for_none_is_no_event(stray, caplog):
    assert traces(read(f"case,activity,timestamp\n{ROWS}" + f"B,Pay,{stray}\n" * 7, timezone="Asia/Tokyo")) == TRACES
    assert "stands for none" in caplog.text


def test_a_log_that_runs_in_1970_is_left_alone():
    assert traces(read("case,activity,timestamp\n" + ROWS.replace("2024", "1970"))) == TRACES


def test_a_log_without_times_needs_the_flag():
    text = "case,activity\nA,z\nB,q\nA,a\n"
    with pytest.raises(CasecastError, match="--untimed"):
        read(text)
    log = read(text, untimed=True)
    assert traces(log) == traces(read(text, like=log.read_options)) == {"A": ["z", "a"], "B": ["q"]}


def test_thousands_of_activities_are_refused():
    with pytest.raises(CasecastError, match=r"limit.*--activity"):
        read("case,activity,timestamp\n" + "".join(f"A,note {n},2024-01-01\n" for n in range(2001)))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", ""], [1, -2, None]),
        (["1.250,50", "80", "1.000"], [1250.5, 80.0, 1000.0]),
        (["1,250.50", "N/A", "1,000"], [1250.5, None, 1000.0]),
        (["1 250,5 €", "(3,00)", "4-"], [1250.5, -3.0, -4.0]),
        (["007", "7", "8"], ["007", "7", "8"]),
        (["TRUE", "false", ""], [True, False, None]),
        (["1", "two", "three"], ["1", "two", "three"]),
        (["2024-05-01", "", "9999-12-31"], [datetime(2024, 5, 1, tzinfo=UTC), None, None]),
        (["01/02/2024", "03/04/2024", ""], ["01/02/2024", "03/04/2024", None]),
    ],
)
def test_an_attribute_is_typed_from_its_whole_column(cells, expected):
    log = read("case;activity;timestamp;x\n" + "".join(f"A;a;2024-01-01;{cell}\n" for cell in cells))
    assert log.events["x"].to_list() == expected


def test_a_doubtful_decimal_mark_follows_the_other_columns_or_the_flag_and_is_never_silent(caplog):
    text = "case;activity;timestamp;x;y\nA;a;2024-01-01;1,250;{}\n"
    assert read(text.format("0,5")).events["x"][0] == read(text.format(""), decimal=",").events["x"][0] == 1.25
    assert not caplog.messages
    assert read(text.format("")).events["x"][0] == 1250
    assert "--decimal" in caplog.text


def test_numbered_people_stay_text_and_an_attribute_may_share_a_core_name():
    log = read("Ticket,case,activity,timestamp,Resource\n1,big,a,2024-01-01,112\n", case="Ticket")
    assert log.events.drop("timestamp").row(0, named=True) == {
        "case": "1",
        "activity": "a",
        "case_2": "big",
        "Resource": "112",
    }


def test_a_log_passes_through(claims):
    assert read_log(claims) is claims


def test_typed_columns_are_normalised():
    frame = pl.DataFrame(
        {"case": [1.0, 1.0], "activity": [3, 4], "timestamp": [datetime(2024, 1, 2), datetime(2024, 1, 1)]}
    ).with_columns(kind=pl.lit("x", pl.Categorical), cost=pl.Series([float("nan"), 2], dtype=pl.Float32), tags=[1, 2])
    assert read_log(frame).events.row(0) == ("1", "4", datetime(2024, 1, 1, tzinfo=UTC), "x", 2.0, "[1, 2]")


def test_activities_that_look_alike_are_one_or_are_pointed_out(caplog):
    names = ["Prüfung A", "Pru\u0308fung\u00a0A", "prüfung a"]
    log = read("case,activity,timestamp\n" + "".join(f"A,{name},2024-01-01\n" for name in names))
    assert log.activities == ["Prüfung A", "prüfung a"]
    assert "differ only in capitals" in caplog.text


def test_line_numbers_count_titles_and_empty_lines(caplog):
    read(f"Report\n\ncase,activity,timestamp\n{ROWS}\n\nB,Pay\n")
    assert "line 11." in caplog.text


def test_an_export_that_lacks_a_remembered_milestone_is_refused():
    with pytest.raises(CasecastError, match="'Resolved', which this log lacks"):
        read("Ticket,Created,Assigned\n1,2024-01-01,\n", like=read(TICKETS).read_options)


def test_milestones_may_be_unix_times_or_placeholders():
    assert traces(read("id,created_at,solved_at\n1,1710428700,1710528700\n2,1710428900,0\n")) == {
        "1": ["created_at", "solved_at"],
        "2": ["created_at"],
    }
    assert len(read("Beleg;Angelegt;Bezahlt\n1;13.01.2024;00.00.0000\n2;14.01.2024;01.02.2024\n")) == 3


def test_one_slip_does_not_turn_numbers_into_text(caplog):
    log = read("case,activity,timestamp,cost\n" + "".join(f"A,a,2024-01-01,{x}\n" for x in [*range(30), "tbd"]))
    assert log.events["cost"].to_list() == [*range(30), None]
    assert "'tbd'" in caplog.text


def test_a_transition_is_one_however_it_is_capitalised():
    rows = ["A,Review,START,2024-01-01", "A,Review,Complete,2024-01-02", "B,Review,start,2024-01-03"]
    log = read("\n".join(["case,activity,lifecycle:transition,timestamp", *rows]))
    assert log.activities == ["Review+start", "Review+complete"]
