import io

import polars as pl
import pytest

from casecast import generate_log, write_log


@pytest.fixture
def config(tmp_path):
    write_log(generate_log(150), tmp_path / "claims.csv")

    def write(text):
        (file := tmp_path / "weekly.toml").write_text(f'log = "claims.csv"\nmodel = "last-activity"\n{text}')
        return file

    return write


def table(finished):
    assert finished.code == 0, finished.err
    return pl.read_csv(io.StringIO(finished.out))


def test_a_file_gives_what_the_flags_give_and_the_command_line_wins(run, config, tmp_path):
    (tmp_path / "off.txt").write_text("2024-11-29\n")
    file = config('as-of = 2024-12-01\ndeadline = "9bd"\nholidays = "off.txt"\nkeep = "amount"\nall_cases = true')
    flags = ["forecast", tmp_path / "claims.csv", "--model", "last-activity", "--as-of", "2024-12-01", "--all-cases"]
    flags += ["--holidays", tmp_path / "off.txt"]
    assert table(run("forecast", "--config", file)).equals(table(run(*flags, "--deadline", "9bd", "--keep", "amount")))
    other = ["--deadline", "3bd", "--keep", "receipt"]
    assert table(run("forecast", *other, "--config", file)).equals(table(run(*flags, *other)))


def test_one_file_serves_every_command_and_a_table_serves_one(run, config, tmp_path):
    file = config('until = "Approve claim"\ndeadline = "9d"\n[train]\nout = "m.casecast"\n[workload]\nperiods = 2')
    assert run("train", "--config", file).code == 0
    assert {"p_reach", "p_late"} <= set(table(run("predict", tmp_path / "m.casecast", "--config", file)).columns)
    assert len(table(run("workload", tmp_path / "m.casecast", "--config", file))) == 2
    assert "'Pay claim'" not in run("profile", "--config", file).out
    other = run("predict", tmp_path / "m.casecast", "--config", file, "--until", "Pay claim")
    assert other.code == 2
    assert "was trained with --until 'Approve claim'" in other.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('dedline = "3d"', "no setting 'dedline'. Did you mean 'deadline'?"),
        ("[forcast]\npaths = true", "Did you mean 'forecast'?"),
        ("[workload]\npaths = true", "no setting 'paths'"),
        ('paths = "yes"', "paths is true or false"),
        ('deadline = ["3d", "4d"]', "deadline takes one text or number"),
        ('until = "Pay clam"', "Did you mean 'Pay claim'?"),
        ('config = "other.toml"', "cannot name another"),
    ],
)
def test_a_slip_in_the_file_is_named(run, config, text, message):
    finished = run("forecast", "--config", config(text))
    assert finished.code == 2
    assert message in finished.err
