"""On public logs, the page agrees with itself and with the file."""

import json
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

from casecast import Forecaster, read_log
from casecast.io.write import write_table
from casecast.report import forecast_page

RUNS = {
    "helpdesk.csv.gz": {"as_of": "2013-01-01", "deadline": "40d"},
    "bpic2020_permit.xes.gz": {"as_of": "2018-09-01", "deadline": "120d"},
    "sepsis.xes.gz": {"as_of": "2014-10-01"},
}


@pytest.fixture(scope="module", params=RUNS)
def run_on(request, shared):
    log, options = read_log(shared / "logs" / request.param), RUNS[request.param]
    forecaster = Forecaster().fit(log, as_of=options["as_of"])
    return forecaster, log, options, forecaster.predict(log, paths=True, **options)


def test_each_case_s_reasons_sum_to_its_forecast_and_are_in_plain_words(run_on):
    forecaster, log, options, rows = run_on
    reasons = forecaster.caseload(log, as_of=options["as_of"]).reasons(rows["case"])
    for target, column in {"remaining time": "remaining_days", "next activity": "next_probability"}.items():
        totals = rows.join(reasons.filter(target=target).group_by("case").agg(pl.sum("effect")), on="case")
        assert len(totals) == len(rows) and np.allclose(totals["effect"], totals[column], atol=1e-5)
    assert not reasons["fact"].str.contains(r"\d{4}-\d\d-\d\d|(?i:actor|resource|number|id) is \d+,\d").any()
    # The remainder is no hiding place: the named facts carry most of the difference from the usual.
    moves = reasons.filter(pl.col("rank") > 0, target="remaining time").with_columns(pl.col("effect").abs())
    assert moves.filter(fact="everything else")["effect"].sum() < moves["effect"].sum() / 3


def test_each_path_begins_with_its_next_activity(run_on):
    rows = run_on[3]
    assert rows["path"].list.first().to_list() == rows["next_activity"].to_list()


def test_each_count_on_the_page_is_the_file_s(run_on, tmp_path):
    forecaster, log, options, rows = run_on
    write_table(rows, tmp_path / "out.csv")
    file = pl.read_csv(tmp_path / "out.csv", try_parse_dates=True, schema_overrides={"case": pl.String})

    def standing(row):
        if row["status"] == "stalled" or "p_late" not in row:
            return row["status"].capitalize()
        return "Already late" if row["due_at"] < row["as_of"] else "Likely late" if row["p_late"] >= 0.5 else "On track"

    standings, going = list(map(standing, file.iter_rows(named=True))), (file["status"] == "open").sum()
    page, counts = forecast_page(forecaster, log, backtest=False, **options), Counter(standings)
    tiles = re.findall(r'<b>([\d,]+)</b> <span class="standing" data-standing="(.*?)"', page)
    assert Counter({name: int(count.replace(",", "")) for count, name in tiles}) == counts
    headed = [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", re.search("<h1>(.*)</h1>", page)[1])]
    assert headed == [going, *filter(None, (counts["Likely late"], counts["Already late"]))]
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert [(row[0], data["standings"][row[1]]) for row in data["rows"]] == list(
        zip(file["case"], standings, strict=True)
    )
    activities, cases = page.figures["standing"].table[:2]
    assert cases.cells == [f"{(file['activity'] == name).sum():,}" for name in activities.cells]
