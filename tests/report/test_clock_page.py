from report.browsing import CASES, column, downloaded

from casecast import Clock, Forecaster
from casecast.report import forecast_page


def test_the_worklist_shows_each_clock_and_the_chance_of_getting_there(tickets, visit):
    clock = Clock("priority: High=8bh, *=3bd", paused_in="Waiting for customer")
    forecaster = Forecaster("last-activity", until="Resolved", deadline=clock).fit(tickets)
    rows = forecaster.predict(tickets)
    tab = visit(forecast_page(forecaster, tickets, backtest=False))
    basis = tab.inner_text("#basis")
    assert "to 'Resolved'. Working hours (bh) and days (bd) are Mon-Fri 09:00-17:00. The clock stops in" in basis
    assert "timer" not in basis
    shown = rows.head(15).select("clock_left_hours", "paused").rows()
    assert column(tab, "Clock left") == [f"{round(left, 1):g} h{', paused' * paused}" for left, paused in shown]
    saved = downloaded(tab)
    assert [row["paused"] == "true" for row in saved] == rows["paused"].to_list()
    assert [float(row["p_reach"]) for row in saved] == rows["p_reach"].round(3).to_list()
    tab.locator(CASES).nth(rows["paused"].arg_max()).click()
    assert "if its paused clock resumes now" in tab.inner_text("#case")


def test_the_page_suggests_a_milestone_where_most_cases_wait_for_a_timer(tickets):
    page = forecast_page(Forecaster("last-activity").fit(tickets), tickets, backtest=False)
    assert "seem only to wait for a timer" in page
