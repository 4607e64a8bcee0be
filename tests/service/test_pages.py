import json
import re
import time
from datetime import timedelta
from html import unescape
from urllib.parse import urljoin

import polars as pl
import pytest
from databases import records

from casecast import Forecaster
from casecast.forecast.since import changes_since
from casecast.report.changes import changes_heading

BROWSER = {"Accept": "text/html"}
PAGES = ["", "planning", "changes", "model", "data", "setup", "docs", "case?name=Claim 600", "case?name=Claim 1"]


def words(client, path):
    html = client.get(path, headers=BROWSER).text
    return " ".join(unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]+>", " ", html)).split())


def checked_trust(client):
    for _ in range(1200):
        if "is being checked" not in (text := words(client, "/model")):
            return text
        time.sleep(0.1)
    pytest.fail("The backtest did not end.")


def test_an_old_export_is_forecast_as_of_its_end_and_the_page_says_so(loaded, claims):
    going = Forecaster("last-activity").fit(claims).predict(claims).filter(status="open").height
    end = claims.events["timestamp"].max()
    assert f"{going} cases are open. As of {end.day} {end:%b %Y, %H:%M} UTC, the end of the" in words(loaded, "/")


def test_without_a_model_the_pages_say_what_is_missing_or_what_failed(client, monitor, claims):
    monitor.upload(few := claims.cases(slice(20)))
    for path in "/", "/planning", "/model":
        assert f"there are {len(few)} of 20." in words(client, path)
    monitor.upload(claims)
    monitor.trouble = "out of memory"
    assert "Training failed: out of memory" in words(client, "/")
    monitor.trouble = None
    assert client.post("/models/train").json() == {"serving": 1}


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/?deadline=soon", 422, "soon"),
        ("/?as_of=then", 422, "is not a date"),
        ("/case?name=<b>x", 404, "There is no case '<b>x'"),
        ("/case", 422, "name: Field required"),
        ("/no/such/page", 404, "There is no such page"),
    ],
)
def test_a_mistake_is_a_page_for_a_browser_and_json_for_a_program(loaded, path, status, said):
    answer = loaded.get(path, headers=BROWSER)
    assert (answer.status_code, said in words(loaded, path), "<b>x" in answer.text) == (status, True, False)
    assert (
        urljoin(str(answer.url), re.search(r'href="([^"]*)">To the worklist', answer.text)[1])
        == "http://localhost:8000/"
    )
    assert "detail" in loaded.get(path).json()


@pytest.mark.parametrize("stripped", [False, True])
def test_under_a_prefix_every_link_stays_under_it_and_nothing_comes_from_the_web(loaded, client_of, stripped):
    client, links = client_of(prefix="/desk/"), set()
    for page in PAGES:
        html = client.get(f"{'' if stripped else '/desk'}/{page}").raise_for_status().text
        found = re.findall(r'(?:href|src|action)="([^"]*)"|data-send="\w+ ([^"]*)"', html)
        links |= {urljoin(f"http://proxy/desk/{page}", "".join(link)) for link in found}
    assert {link for link in links if not link.startswith("http://proxy/desk/")} == {"data:,"}
    assert {"http://proxy/desk/planning", "http://proxy/desk/uploads/1/undo"} <= links


def test_viewers_with_different_deadlines_share_one_backtest_and_repeat_no_forecast(loaded, monkeypatch):
    assert "This is a backtest of how model 1 was trained" in checked_trust(loaded)
    monkeypatch.setattr(Forecaster, "fit", lambda *_, **__: pytest.fail("It trained again."))
    paths = ["/?deadline=14d", "/?deadline=30d", "/worklist?deadline=14d"]
    first = [loaded.get(path).raise_for_status().text for path in paths]
    with monkeypatch.context() as patch:
        patch.setattr(Forecaster, "predict", lambda *_, **__: pytest.fail("It forecast again."))
        assert [loaded.get(path).text for path in paths] == first
    loaded.post("/events", json={"case": "Claim 601", "activity": "Submit claim", "timestamp": "2024-12-30T12:00:00Z"})
    assert ["Claim 601" in text for text in (first[0], loaded.get(paths[0]).text)] == [False, True]


def test_a_large_store_shows_posted_events_soon_and_corrections_at_once(loaded, monkeypatch):
    monkeypatch.setattr("casecast.monitor.live.EXACT", 10)
    before = loaded.get("/worklist").json()["total"]
    loaded.post("/events", json={"case": "New", "activity": "Submit claim", "timestamp": "2024-12-30T12:00:00Z"})
    assert loaded.get("/worklist").json()["total"] == before
    assert any(time.sleep(0.1) or loaded.get("/worklist").json()["total"] == before + 1 for _ in range(600))
    loaded.delete("/cases/New")
    assert loaded.get("/worklist").json()["total"] == before


def test_trust_comes_from_the_forecasts_of_the_model_in_service(client, monitor, claims):
    monitor.frozen = True
    monitor.upload(claims.cases(slice(300)))
    monitor.look()
    later = claims.cases(slice(400, None))
    other = pl.col("activity").replace({"Check claim": "Scan claim", "Pay claim": "Transfer", "Approve claim": "Agree"})
    monitor.post(records(later.with_events(later.events.with_columns(other))))
    monitor.look()
    [scores] = client.get("/scores").json()["scores"]
    for path in "/", "/model":
        assert "Model 1 has decayed" in (text := words(client, path))
        assert re.findall(r"right (\d+%) of the time", text) == [f"{scores['recent_accuracy']:.0%}"]


def test_the_worklist_says_what_has_changed_since_a_day(loaded, monitor, claims, monkeypatch):
    changes = changes_since(monitor.served().forecaster, claims, "2024-12-20", deadline="14d")
    checked_trust(loaded)
    assert changes_heading(changes) in words(loaded, "/?since=2024-12-20&deadline=14d")
    monkeypatch.setattr(Forecaster, "fit", lambda *_, **__: pytest.fail("It trained again."))
    loaded.post("/events", json={"case": "New", "activity": "Submit claim", "timestamp": "2024-12-30T12:00:00Z"})
    assert f"{changes.counts['New'] + 1} New" in words(loaded, "/?since=2024-12-20&deadline=14d")
    assert "is not a date" in words(loaded, "/?since=casecast.db")


def test_events_dated_ahead_are_named(loaded, claims):
    ahead = claims.events["timestamp"].max() + timedelta(days=600)
    loaded.post("/events", json={"case": "Claim 7", "activity": "Pay claim", "timestamp": ahead.isoformat()})
    assert "far from all others: 1 event" in words(loaded, "/")
    assert f"Claim 7 {ahead.day} {ahead:%b %Y}" in words(loaded, "/data")


def test_settings_are_checked_stored_and_followed_by_every_forecast(loaded, monitor, tmp_path):
    (file := tmp_path / "private.txt").write_text("2024-12-25")
    for wrong in (
        {"until": "Aprove claim"},
        {"deadline": "soon"},
        {"hours": "always"},
        {"holidays": str(file)},
        {"x": 1},
    ):
        assert loaded.put("/settings", json=wrong).status_code == 422
    settings = {"until": ["Approve claim"], "deadline": "5bd", "hours": "Mon-Fri 09:00-17:00", "keep": ["amount"]}
    assert loaded.put("/settings", json=settings).json().items() >= settings.items()
    assert "The milestone has changed, so the model must learn again." in words(loaded, "/")
    monitor.frozen = True
    monitor.look()
    first = loaded.get("/worklist").json()["cases"][0]
    assert {"p_reach", "p_late"} <= first.keys()
    assert loaded.get(f"/cases/{first['case']}").json() == pytest.approx(first | {"model": 2})
    data = json.loads(re.search(r'id="data">(.*?)</script>', loaded.get("/").text)[1])
    assert "amount" in [extra["title"] for extra in data["extras"]]

    loaded.post("/models/1/serve")
    monitor.look()
    assert (monitor.served().version, loaded.get("/settings").json()["until"]) == (1, [])
    loaded.put("/settings", json={"deadline": ""})
    assert "p_late" not in loaded.get("/worklist").json()["cases"][0]


def test_the_dates_that_are_steps_can_be_chosen(client, monitor):
    rows = "Ticket,Created,Assigned,Resolved\n7,2024-03-01,2024-03-02,2024-03-05\n8,2024-03-03,2024-03-06,"
    assert re.findall(r'name="milestones" value="(\w+)"', client.post("/review", content=rows).text) == [
        "Created",
        "Assigned",
        "Resolved",
    ]
    client.post("/log", params={"milestones": ["Created", "Resolved"]}, content=rows)
    assert monitor.log().activities == ["Created", "Resolved"]


def test_a_review_counts_what_an_upload_would_do_and_stores_nothing(client, monitor):
    rows = "case,activity,timestamp,by\n<i>,Open,2024-03-01,A\n<i>,Pay,2024-03-02,A\nB,Open,2024-03-02,A"
    client.post("/log", content=rows)
    html = client.post("/review", content=rows.replace("Pay", "Reject").replace("01,A", "01,B")).text
    assert "adds 1 event, changes 1, and removes 1 that it no longer holds; already there: 1." in html
    assert ("<i>" in html, monitor.store.state().version) == (False, (3, 0))


def test_a_name_from_right_to_left_comes_back_from_a_form_as_it_went_in(client, monitor, claims):
    name = "دفع المطالبة"
    monitor.upload(claims.with_events(claims.events.with_columns(pl.col("activity").replace("Pay claim", name))))
    assert f'value="{name}"' in client.get("/setup", headers=BROWSER).text
