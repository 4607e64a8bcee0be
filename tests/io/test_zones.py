import os
import subprocess
import sys
from importlib.resources import files

import pytest

from casecast.io.zones import zone_named

PROGRAM = """
import polars as pl, casecast
from casecast.io.as_of import parse_moment
from casecast.validation.splits import live

events = casecast.generate_log(60).events
log = casecast.read_log(events, timezone="America/Vancouver")
forecasts = casecast.Forecaster("markov").fit(log).predict(log, all_cases=True)
assert len(forecasts) == log.n_cases and forecasts["as_of"].to_physical()[0] == log.ticks.max()
assert all(round(trial.cut.timestamp() * 1e6) in log.ticks for trial in live(log))
assert parse_moment("2024-07-01T12:00Z", log.time_zone).timestamp() == 1719835200
"""


def test_moments_keep_their_instants_where_python_and_polars_disagree_on_a_zone(tmp_path):
    (tmp_path / "America").mkdir()
    (tmp_path / "America" / "Vancouver").write_bytes((files("tzdata") / "zoneinfo" / "Asia" / "Tokyo").read_bytes())
    subprocess.run([sys.executable, "-c", PROGRAM], env=os.environ | {"PYTHONTZPATH": str(tmp_path)}, check=True)


@pytest.mark.parametrize(("name", "zone"), [("+05:30", "Asia/Kolkata"), ("Z", "UTC"), ("GMT-0800", "Etc/GMT+8")])
def test_an_offset_names_a_zone(name, zone):
    assert zone_named(name) == zone
