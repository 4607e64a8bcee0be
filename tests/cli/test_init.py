import io
import tomllib

import polars as pl
import pytest

from casecast import generate_log, write_log


def test_the_draft_names_the_desks_settings_and_runs_from_any_folder(run, tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = tickets.events.with_columns(pl.col("activity").replace("Waiting for customer", 'Waiting\\ for "you"'))
    events.rename({"case": "Issue key", "activity": "Status"}).write_csv("tickets.csv")
    (tmp_path / "desk").mkdir()
    assert run("init", "tickets.csv", "--out", "desk/desk.toml").code == 0
    draft = tomllib.loads((tmp_path / "desk" / "desk.toml").read_text(encoding="utf-8"))
    assert (draft["case"], draft["activity"], draft["until"]) == ("Issue key", "Status", ["Resolved"])
    assert (draft["paused-in"], draft["hours"]) == (['Waiting\\ for "you"'], "Mon-Fri 09:00-17:00")

    finished = run(
        "forecast", "--config", "desk/desk.toml", "--model", "last-activity", "--all-cases", "--keep", "priority"
    )
    closed = pl.read_csv(io.StringIO(finished.out)).filter(status="closed")
    met = closed.group_by("priority").agg((pl.col("clock_left_hours") >= 0).mean())["clock_left_hours"]
    assert len(met) == 3
    assert met.is_between(0.8, 0.95).all()
    assert "would undo your edits" in run("init", "tickets.csv", "--out", "desk/desk.toml").err


@pytest.mark.parametrize("flags", [[], ["--untimed"]])
def test_a_log_without_a_milestone_gets_a_draft_that_runs(run, tmp_path, flags):
    write_log(generate_log(150), log := tmp_path / "claims.csv")
    (config := tmp_path / "claims.toml").write_text(run("init", log, *flags).out, encoding="utf-8")
    assert "until" not in tomllib.loads(config.read_text(encoding="utf-8"))
    finished = run("forecast", "--config", config, "--model", "last-activity")
    assert finished.code == 0
    assert ("p_late" in finished.out) == (not flags)
