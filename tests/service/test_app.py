import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import polars as pl
import pytest
from databases import records
from polars.testing import assert_frame_equal

from casecast import Forecaster, write_log

pytest.importorskip("fastapi")
from pydantic_core import to_json

from casecast.service import events

TOKEN = "a-token-for-these-tests"
EVENT = {"case": "7", "activity": "Submit claim", "timestamp": "2024-03-01T09:00:00Z"}


def as_sent(forecasts):
    """Forecasts as JSON carries them."""
    return pl.DataFrame(json.loads(to_json(forecasts.to_dicts())))


@pytest.mark.parametrize("model", ["last-activity", "boosted"])
def test_replaying_event_by_event_gives_the_forecasts_of_one_batch(client, monitor, claims, model):
    forecaster = Forecaster(model).fit(claims.cases(slice(300)))
    monitor.adopt(forecaster)
    log, live = claims.cases(slice(575, None)), []
    for event in records(log):
        assert client.post("/events", json=event).json() == {"stored": 1, "duplicates": 0}
        live.append(client.get(f"/cases/{event['case']}", params={"paths": True}).json())
    live = pl.DataFrame(live).drop("model").sort("case", "step")
    batch = as_sent(forecaster.predict(log, every_event=True, paths=True)).sort("case", "step")
    # After every event, the model's own chance of the end is given. At a moment, it is the status model's.
    assert_frame_equal(live.drop("p_closed"), batch.drop("p_closed"))
    for row in live.gather_every(10).iter_slices(1):
        then = forecaster.predict(log, as_of=row["as_of"][0], all_cases=True, paths=True).filter(case=row["case"][0])
        assert_frame_equal(row, as_sent(then))

    worklist = pl.DataFrame(client.get("/worklist").json()["cases"])
    assert_frame_equal(worklist, as_sent(forecaster.predict(log)))
    singly = pl.DataFrame([client.get(f"/cases/{case}").json() for case in worklist["case"]])
    assert_frame_equal(singly.drop("model"), worklist)


def test_a_forecast_is_as_of_now_or_of_the_moment_asked_for(loaded, monitor):
    assert (
        datetime.fromisoformat(loaded.get("/cases/Claim 600").json()["as_of"])
        == monitor.log().events["timestamp"].max()
    )
    loaded.post("/events", json=EVENT | {"timestamp": (datetime.now(UTC) - timedelta(days=2)).isoformat()})
    now = datetime.fromisoformat(loaded.get("/cases/Claim 600").json()["as_of"])
    assert abs(now - datetime.now(UTC)) < timedelta(minutes=5)
    start = monitor.log().events["timestamp"][0]
    assert loaded.get("/cases/Claim 1", params={"as_of": start.isoformat()}).json()["step"] == 1
    assert loaded.get("/cases/Claim 600", params={"as_of": start.isoformat()}).status_code == 404
    assert loaded.get("/cases/Claim 1", params={"as_of": "soon"}).status_code == 422
    assert loaded.get("/cases/nobody").json() == {"detail": "There is no case 'nobody'."}

    ahead = EVENT | {"case": "A/7 #1?", "timestamp": (datetime.now(UTC) + timedelta(minutes=9)).isoformat()}
    loaded.post("/events", json=ahead)
    assert loaded.get(f"/cases/{quote(ahead['case'], safe='')}").json()["next_activity"] == "Check claim"


def test_the_worklist_is_filtered_and_paged(loaded):
    every = loaded.get("/worklist", params={"status": "all", "limit": 2, "offset": 1, "keep": "department"}).json()
    assert (every["total"], [row["case"] for row in every["cases"]]) == (600, ["Claim 2", "Claim 3"])
    assert "department" in every["cases"][0]
    assert {row["status"] for row in loaded.get("/worklist?status=stalled").json()["cases"]} == {"stalled"}
    assert "Did you mean 'department'" in loaded.get("/worklist?keep=departmnt").json()["detail"]


def test_a_deadline_puts_a_case_that_can_be_saved_first(loaded):
    first, *_, last = loaded.get("/worklist?deadline=14d").json()["cases"]
    assert 0.5 <= first["p_late"] < 1 and last["status"] == "stalled"
    assert loaded.get(f"/cases/{last['case']}?deadline=14d").json()["p_late"] == pytest.approx(last["p_late"])


def test_an_empty_service_says_what_it_waits_for(client):
    assert client.get("/health").json()["status"] == "waiting for a model"
    assert client.get("/worklist").status_code == client.post("/models/renew").status_code == 409
    assert "Start with an export" in client.get("/").text
    assert (client.get("/drift").json(), client.get("/scores").json()) == ({"changes": []}, {"scores": []})


def test_a_database_that_is_locked_elsewhere_gives_503_to_a_post_and_to_the_health_check(
    tmp_path, monkeypatch, request
):
    for wait in "LOCK_WAIT", "HEALTH_WAIT":
        monkeypatch.setattr(f"casecast.monitor.database.{wait}", 0.1)
    client = request.getfixturevalue("client")
    with closing(sqlite3.connect(tmp_path / "casecast.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        answers = client.post("/events", json=EVENT), client.get("/health")
    assert [(answer.status_code, "locked" in answer.json()["detail"]) for answer in answers] == [(503, True)] * 2
    assert client.post("/events", json=EVENT).status_code == client.get("/health").status_code == 200


def test_a_log_is_uploaded_as_the_body_and_never_names_a_file(client, claims, tmp_path):
    write_log(claims, path := tmp_path / "claims.xes")
    assert client.post("/log", content=str(path)).status_code == 422
    assert client.post("/log", content=path.read_bytes()).json()["stored"] == len(claims)
    assert client.post("/log", content=path.read_bytes()).json()["duplicates"] == len(claims)


def test_uploads_are_listed_asked_about_and_undone_and_events_deleted(client):
    rows = "case,activity,timestamp\nA/1,Open,2024-03-01\nA/1,Pay,2024-03-02\nB,Open,2024-03-02"
    client.post("/log?name=week 1", content=rows)
    assert client.post("/log", content=rows.replace("Pay", "Reject")).json()["removed"] == 1
    other = "case,activity,timestamp\nC,Admit,2024-03-05"
    assert [client.post(path, content=other).status_code for path in ("/log", "/log?confirmed=true")] == [409, 200]
    assert client.post("/uploads/2/undo").json() == {"restored": 1, "changed": 0, "removed": 1}
    assert [entry["undone"] for entry in client.get("/uploads").json()["uploads"]] == [False, True, False]
    event = {"case": "A/1", "activity": "Pay", "timestamp": "2024-03-02T00:00:00+00:00"}
    assert [client.delete("/events", params=event).status_code for _ in range(2)] == [200, 404]
    assert client.delete("/cases/A/1").json() == {"deleted": 1}
    assert client.get("/health").json()["events"] == 2


def test_the_sender_of_a_log_is_told_of_rows_that_were_left_out(client):
    rows = ["case,activity,timestamp", *(f"{case},Open,2024-03-01" for case in range(9)), "9,,2024-03-01"]
    answer = client.post("/log", content="\n".join(rows)).json()
    assert answer["stored"] == 9
    assert "line 11" in answer["warnings"][0]


@pytest.mark.parametrize("body", [b"", b"{", b"[" * 100_000, b'{"case": "\\ud800"}', b"\xff\xfe", b"5", b"[{}]"])
def test_a_body_that_is_no_event_is_refused(client, body):
    assert client.post("/events", content=body).status_code == 422


def test_bodies_and_batches_past_their_limits_are_refused(client, monkeypatch):
    monkeypatch.setattr(events, "MAX_BATCH", 2)
    monkeypatch.setattr(events, "MAX_BODY", 1000)
    monkeypatch.setattr(events, "MAX_UPLOAD", 1000)
    assert client.post("/events", json=[EVENT] * 3).status_code == 413
    for path in "/events", "/log":
        assert client.post(path, content=b" " * 1001).status_code == 413
        assert client.post(path, content=iter([b" " * 600] * 2)).status_code == 413  # no Content-Length
    assert client.get("/health").json()["events"] == 0


def test_metrics_and_docs_describe_the_service(loaded, claims):
    loaded.get("/cases/Claim 1")
    metrics = loaded.get("/metrics").text
    assert f"casecast_events {len(claims)}.0" in metrics
    assert 'casecast_request_seconds_count{route="/cases/{case:path}",status="200"} 1.0' in metrics
    assert "requestBody" in loaded.get("/openapi.json").json()["paths"]["/events"]["post"]
    assert "POST /uploads/{upload}/undo" in loaded.get("/docs").text
    # What a browser adds when a page sends a request.
    own = {"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}
    assert loaded.post("/events", json=EVENT, headers=own).status_code == 200


@pytest.mark.parametrize("path", ["/events", "/log", "/worklist", "/docs", "/openapi.json", "/metrics", "/"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example:8000"},
        {"Host": "localhost.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_other_web_sites_are_refused(client, path, headers):
    method = "POST" if path in ("/events", "/log") else "GET"
    assert client.request(method, path, json=EVENT, headers=headers).status_code == 403
    assert client.get("/health").json()["events"] == 0


def test_a_link_to_the_page_may_be_followed_but_not_framed(client):
    page = client.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert (page.status_code, page.headers["Content-Security-Policy"]) == (200, "frame-ancestors 'none'")


def test_other_machines_need_the_token(client_of):
    assert client_of(peer="192.0.2.1").get("/health").status_code == 403
    client = client_of(TOKEN, peer="192.0.2.1")
    for wrong in "", "Bearer", f"Bearer {TOKEN}x", "Basic !", "Basic QQ":
        assert client.get("/health", headers={"Authorization": wrong}).status_code == 401
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "casecast.example"}
    assert client.get("/health", headers=right).status_code == 200
    assert client.get("/docs", auth=("", TOKEN)).status_code == 200
    assert client.get("/health", headers=right | {"Origin": "https://elsewhere.example"}).status_code == 403


def test_the_command_refuses_an_open_address_before_it_listens(run, tmp_path, monkeypatch):
    monkeypatch.setattr("casecast.service.server.listen", lambda *_: pytest.fail("It went on to listen."))
    monkeypatch.delenv("CASECAST_TOKEN", raising=False)
    arguments = "serve", "--host", "0.0.0.0", "--database", tmp_path / "casecast.db"
    assert "needs a token" in run(*arguments).err
    monkeypatch.setenv("CASECAST_TOKEN", "short")
    assert "too short" in run(*arguments).err
