"""Files, folders, frames and databases."""

import gzip
import io
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest

from casecast import CasecastError, read_log
from casecast.io import unpack

CSV = "case,activity,timestamp\nA,Prüfen €,2024-03-14 09:00:00\nA,Pay,2024-03-15 10:00:00\nB,Pay,2024-03-16 11:00:00\n"
EVENTS = [
    ("A", "Prüfen €", datetime(2024, 3, 14, 9, tzinfo=UTC)),
    ("A", "Pay", datetime(2024, 3, 15, 10, tzinfo=UTC)),
    ("B", "Pay", datetime(2024, 3, 16, 11, tzinfo=UTC)),
]
FRAME = pl.DataFrame(EVENTS, ["case", "activity", "timestamp"], orient="row")


def events(source, **settings):
    return read_log(source, **settings).events.select("case", "activity", "timestamp").rows()


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name.replace("_", "."), data)
    return file.getvalue()


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "bom": CSV.encode("utf-8-sig"),
    "windows": CSV.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CSV.replace(",", "\t").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r").encode(),
    "bars": CSV.replace(",", " | ").encode(),
    "separator hint": f"sep=,\n{CSV}".encode(),
    "title and empty rows": ("Report,,\nExported,2024-04-01,\n\n" + CSV.replace("\nB", "\n,,\n\nB") + "\n\n").encode(),
    "repeated header": CSV.replace("\nB", "\ncase,activity,timestamp\nB").encode(),
    "blank headers": "".join(f",{line},\n" for line in CSV.splitlines()).encode(),
    "spaces before quotes": CSV.replace(",Pay", ', "Pay"').encode(),
    "trailing separator": CSV.replace(":00\n", ":00,\n").encode(),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(log_csv=CSV, README_txt="About this log"),
    "json lines": FRAME.write_ndjson().encode(),
    "json": FRAME.write_json().encode(),
    "reply": f'{{"count": 3, "users": [{{"name": "Bo"}}], "result": {FRAME.write_json()}}}'.encode(),
    "pages": "".join(f'{{"value": {page.write_json()}}}\n' for page in (FRAME[:2], FRAME[2:], FRAME[3:])).encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_alike_however_it_was_saved(form, tmp_path):
    (path := tmp_path / "log [1].dat").write_bytes(SAVED[form])
    assert events(path) == EVENTS


def test_odd_but_valid_utf8_is_not_taken_for_windows_text():
    assert events("case,activity,timestamp\n0,Ürün,2024-01-01\n".encode())[0][1] == "Ürün"


def test_another_character_set_is_named_and_remembered():
    data = CSV.replace("Prüfen €", "Płatność").encode("cp1250")
    log = read_log(data, charset="windows-1250")
    assert log.events["activity"][0] == events(data, like=log.read_options)[0][1] == "Płatność"


def test_quotes_hold_separators_and_breaks_and_an_inch_mark_swallows_nothing():
    text = 'case,activity,timestamp\nA,"x, ""y""\nz",2024-01-01\nA,5" pipe,2024-01-02\nA,6" pipe,2024-01-03\n'
    assert [activity for _, activity, _ in events(text.encode())] == ['x, "y"\nz', '5" pipe', '6" pipe']


def test_a_row_with_a_cell_too_many_is_left_out_by_line(caplog):
    assert events(f"{CSV}B,Pay, twice,2024-03-17\n".encode()) == EVENTS
    assert "line 5" in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"case,activity,timestamp\n", "no events"),
        (b"just some words\n", "no columns"),
        (CSV.replace("A,Pay", 'A,"Pay').encode(), "Line 3.*quote"),
        (gzip.compress(CSV.encode())[:-12], "cut short"),
        (zipped(log_csv=CSV)[:-30], "cut short"),
        (b"PAR1 and no more", "Parquet"),
        (b"%PDF-1.7", "not in a format"),
        (b"<!doctype html><title>Sign in</title>", "web page"),
        (b'{"objectTypes": []}', "OCEL"),
        (b'{"case": ', "JSON"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV.encode())))), "limit"),
        ("no such file.csv", "No such file"),
        ("nothing*.csv", "no log"),
        ("s3://bucket/log.csv", "Save the log as a file"),
        (7, "not a log"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused_for_its_cause(data, cause):
    with pytest.raises(CasecastError, match=cause):
        read_log(data)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(log_csv=data)])
def test_a_file_that_unpacks_past_the_limit_is_refused(pack, monkeypatch):
    monkeypatch.setattr(unpack, "FREE_BYTES", 1 << 20)
    with pytest.raises(CasecastError, match="limit"):
        read_log(pack(b"a" * (4 << 20)))


def test_files_in_a_folder_or_glob_are_joined_and_their_overlap_counts_once(tmp_path, caplog):
    header, first, second, third = CSV.splitlines(keepends=True)
    (tmp_path / "1.csv").write_bytes((header + first + second).encode())
    (tmp_path / "2.csv").write_bytes((header + second + third + "B,,2024-03-17\n").encode())
    (tmp_path / "notes.md").write_text("Not a log")
    assert events(tmp_path) == events(str(tmp_path / "*.csv")) == EVENTS
    assert f"line 4 of {tmp_path / '2.csv'}" in caplog.text


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    assert events("-") == EVENTS


def test_a_workbook_gives_its_log_sheet_with_date_cells_and_numbered_cases(caplog):
    rows = [
        [],
        ["Export"],
        ["Case", "Task", "Date"],
        [1001, "a", datetime(2024, 2, 4, 9, 30)],
        [1001, "b", "2024-02-05"],
    ]
    data = workbook(About=[["Made", "by us"]], Log=[*rows, [1002, None, "2024-02-05"]])
    assert events(data) == [
        ("1001", "a", datetime(2024, 2, 4, 9, 30, tzinfo=UTC)),
        ("1001", "b", datetime(2024, 2, 5, tzinfo=UTC)),
    ]
    assert "row 6" in caplog.text
    with pytest.raises(CasecastError, match=r"May, June.*--sheet"):
        read_log(workbook(May=rows, June=rows))
    assert len(events(workbook(May=rows, June=rows[:-1]), sheet="June")) == 1


def test_frames_of_polars_pandas_and_arrow_are_read_with_pm4py_names():
    pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    frame = FRAME.rename({"case": "case:concept:name", "activity": "concept:name", "timestamp": "time:timestamp"})
    mixed = frame.to_pandas().assign(note=[1, "x", None]).set_index("case:concept:name")
    for table in (frame, frame.lazy(), frame.to_arrow(), frame.to_pandas(), mixed):
        assert events(table) == EVENTS


def test_a_parquet_file_needs_no_other_reader(tmp_path):
    FRAME.write_parquet(path := tmp_path / "log.parquet")
    program = "import sys, casecast; print(len(casecast.read_log(sys.argv[1])), *sys.modules)"
    count, *loaded = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert count == "3"
    assert not {"charset_normalizer", "fastexcel", "pandas", "pyarrow", "sqlite3", "pyexpat"} & set(loaded)


def test_sqlite_is_queried_and_never_written(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "log.db")) as database, database:
        database.execute('CREATE TABLE history ("case", activity, timestamp)')
        database.executemany("INSERT INTO history VALUES (?, ?, ?)", [(c, a, str(t)) for c, a, t in EVENTS])
    for query in ("DELETE FROM history", f"VACUUM INTO '{tmp_path}/copy.db'", "SELECT * FROM missing"):
        with pytest.raises(CasecastError, match="query"):
            read_log(path, query=query)
    assert list(tmp_path.iterdir()) == [path]
    assert events(path) == EVENTS
    assert events(f"sqlite:///{path}", query="SELECT * FROM history WHERE activity LIKE 'Pa%'") == EVENTS[1:]


def test_postgresql_is_queried_and_never_written(postgres_url):
    query = """SELECT 7 AS ticket_id, 'Open' AS status, timestamptz '2024-03-14 10:00+01' AS changed_at, 1.250 AS cost
               WHERE 'x' LIKE '%'"""
    assert read_log(postgres_url, query=query).events.rows() == [("7", "Open", EVENTS[0][2], 1.25)]
    for query in ("CREATE TABLE made (x int)", "SELECT 1; COMMIT; CREATE TABLE made (x int)", "SELECT * FROM made"):
        with pytest.raises(CasecastError, match="PostgreSQL"):
            read_log(postgres_url, query=query)


def test_postgresql_text_is_text_and_infinity_is_no_date(postgres_url):
    with pytest.importorskip("psycopg").connect(postgres_url, autocommit=True) as connection:
        connection.execute("CREATE DATABASE bare ENCODING 'SQL_ASCII' TEMPLATE template0")
    url = postgres_url.replace("/postgres", "/bare")
    query = """SELECT 7 AS "case", {} AS activity, timestamptz '2024-03-14 10:00+01' AS timestamp, due
               FROM (VALUES (timestamp 'infinity'), ('2024-03-14 09:00')) AS dates (due)"""
    read = read_log(url, query=query.format("'Prüfen'")).events
    assert read.rows() == [("7", "Prüfen", EVENTS[0][2], due) for due in (None, EVENTS[0][2])]
    latin = query.format("'Pr' || chr(252) || 'fen'")
    with pytest.raises(CasecastError, match="client_encoding"):
        read_log(url, query=latin)
    assert read_log(f"{url}?client_encoding=win1252", query=latin).activities == ["Prüfen"]


@pytest.mark.parametrize("password", ["sesame", "ses%zzame"])
def test_no_message_shows_the_password(postgres_url, password):
    with pytest.raises(CasecastError) as refusal:
        read_log(postgres_url.replace("casecast@", f"nobody:{password}@"), query="SELECT 1")
    assert password not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "cases", "count"),
    [
        ("helpdesk.csv.gz", 4580, 21348),
        ("sepsis.xes.gz", 1050, 15214),
        ("production.csv.gz", 225, 4543),
        ("patient_treatment.csv.gz", 100, 690),
        ("formats/disco_sepsis_semicolon.csv.gz", 1050, 15214),
        ("formats/apromore.xlsx", 2, 3),
    ],
)
def test_public_logs_open_with_their_published_counts(shared, name, cases, count):
    log = read_log(shared / "logs" / name)
    assert (log.n_cases, len(log)) == (cases, count)
