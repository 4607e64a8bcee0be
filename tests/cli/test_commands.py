import io
import subprocess
import sys

import polars as pl
import pytest

from casecast import generate_log, write_log


@pytest.fixture
def log(claims, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(claims, "claims.csv")
    return "claims.csv"


def test_a_pipe_gets_csv_and_the_notes_go_elsewhere(run, log):
    finished = run("forecast", log, "--as-of", "2024-09-02", "--paths", "--keep", "department")
    rows = pl.read_csv(io.StringIO(finished.out))
    assert rows.columns[-3:] == ["path", "path_at", "department"]
    assert set(rows["status"]) == {"open", "stalled"}
    assert "As of 2024-09-02 00:00" in finished.err
    assert "Finished cases end with 'Pay claim'" in finished.err


def test_train_then_predict_equals_forecast(run, log):
    assert run("train", log, "--out", "model.casecast", "--seed", 3).code == 0
    assert run("predict", "model.casecast", log).out == run("forecast", log, "--seed", 3).out != ""


def test_a_terminal_gets_a_table_in_which_the_logs_text_stays_text(run, claims, log, monkeypatch):
    renamed = pl.col("activity").replace("Check claim", "[red]x\x1b[2J")
    write_log(claims.with_events(claims.events.with_columns(renamed)), log)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("forecast", log, "--model", "last-activity").out
    assert "Likely next" in shown
    assert "[red]x" in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(("width", "all_columns"), [(80, False), (160, True)])
def test_a_narrow_terminal_gets_fewer_columns_and_a_line_a_case(run, tickets, log, monkeypatch, width, all_columns):
    write_log(tickets, log)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    clock = "--until", "Resolved", "--deadline", "3bd", "--paused-in", "Waiting for customer"
    finished = run("forecast", log, "--model", "last-activity", *clock, "--keep", "priority")
    header, _, *rows = finished.out.splitlines()
    assert [row[:2] for row in rows] == ["T-"] * 25
    assert all(name in header for name in ("Finishes", "Clock left", "Late", "priority"))
    assert ("Likely next" in header) == ("'Likely next'" not in finished.err) == all_columns


@pytest.mark.parametrize(("width", "all_columns"), [(80, False), (160, True)])
def test_a_narrow_terminal_gets_a_line_for_each_period(run, log, monkeypatch, width, all_columns):
    write_log(generate_log(3_000, days=100), log)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    header, _, *rows = run("workload", log, "--deadline", "3d", "--periods", 4).out.splitlines()
    assert len(rows) == 4 and ("Of today's" in header) == all_columns


def test_evaluate_puts_several_models_in_one_table(run, log):
    table = pl.read_csv(io.StringIO(run("evaluate", log, "--model", "markov", "--model", "boosted").out))
    assert table["model"].to_list() == ["markov", "boosted", "last-activity"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forecast", "absent.csv"], "absent.csv"),
        (["forecast", "claims.csv", "--out", "claims.csv"], "would be lost"),
        (["forecast", "*.csv", "--out", "claims.csv"], "would be lost"),
        (["forecast", ".", "--out", "claims.csv"], "another folder"),
        (["convert", "c*.csv", "claims.csv"], "would be lost"),
        (["train", "claims.csv", "--out", "other.csv"], "other.casecast"),
        (["forecast", "claims.csv", "--out", "nowhere/x.csv"], "does not exist"),
        (["forecast", "claims.csv", "--out", "x.doc"], ".parquet"),
        (["forecast", "claims.csv", "--as-of", "soon"], "soon"),
        (["forecast", "claims.csv", "--set", "round=3"], "Did you mean 'rounds'"),
        (["forecast", "claims.csv", "--set", "rounds=many"], "such as"),
        (["forecast", "claims.csv", "--set", "rounds=0"], "rounds"),
        (["predict", "claims.csv", "claims.csv"], "not a casecast model"),
        (["evaluate", "claims.csv", "--split", "random"], "holdout"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(run, log, arguments, message):
    finished = run(*arguments)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "casecast", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    names = [line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")]
    return {name.partition(".")[0] for name in names if "." in name}


def test_help_imports_no_numerical_library():
    modules = imported_by("--help")
    assert "typer" in modules
    assert not modules & {"polars", "numpy", "lightgbm"}


def test_a_forecast_imports_only_what_it_uses(log):
    modules = imported_by("forecast", log)
    assert "lightgbm" in modules
    assert not modules & {"torch", "pyspark", "sklearn", "pandas", "pygraphviz", "jinja2", "fastapi"}
