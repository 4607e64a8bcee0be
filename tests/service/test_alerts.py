"""Alerts go to a receiver that each test starts on a free loopback port."""

import hmac
import json
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest
from databases import database  # noqa: F401

from casecast import CasecastError, Forecaster

pytest.importorskip("fastapi")
from fastapi.testclient import TestClient

from casecast.log.eventlog import SECOND
from casecast.monitor import alerts
from casecast.monitor.alerts import Alerts
from casecast.monitor.live import Monitor
from casecast.service.app import create_app
from casecast.service.webhook import Webhook, payload

SECRET = "a-secret-for-these-tests"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        signed = hmac.new(SECRET.encode(), f"{self.headers['Casecast-Timestamp']}.".encode() + body, "sha256")
        server.signed.append(self.headers["Casecast-Signature"] == f"sha256={signed.hexdigest()}")
        server.messages.append(json.loads(body))
        server.reached.set()
        server.answering.wait(60)
        self.send_response(server.statuses.pop(0) if server.statuses else 200)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.messages, server.signed, server.statuses = [], [], []
        server.reached, server.answering = Event(), Event()
        server.answering.set()
        server.webhook = Webhook(f"http://127.0.0.1:{server.server_port}/hook", SECRET)
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.answering.set()
        server.shutdown()
    assert all(server.signed)


def started(address, claims):
    monitor = Monitor(address, template=Forecaster("last-activity"), frozen=True)
    if not monitor.store.state().events:
        monitor.upload(claims)
        monitor.settings.change({"deadline": "14d"})
    monitor.look()
    return closing(monitor)


def round_of(monitor, receiver):
    """The alerts that a fresh start sends."""
    before, sender = len(receiver.messages), Alerts(monitor, receiver.webhook)
    sender.notice()
    sender.deliver()
    return [(a["kind"], a.get("case", a.get("model"))) for m in receiver.messages[before:] for a in m["alerts"]]


def test_each_change_is_sent_once_whatever_the_restarts(database, claims, receiver):  # noqa: F811
    with started(database, claims) as monitor:
        rows = monitor.worklist()
        stalled = [("stalled", case) for case in rows.filter(status="stalled")["case"]]
        late = [("likely_late", row["case"]) for row in rows.filter(status="open").to_dicts() if row["p_late"] >= 0.5]
        assert (sorted(round_of(monitor, receiver)), bool(late), bool(stalled)) == (sorted(late + stalled), True, True)
    with started(database, claims) as monitor:
        assert round_of(monitor, receiver) == []
        monitor.settings.change({"deadline": "900d"})
        assert round_of(monitor, receiver) == []
        monitor.settings.change({"deadline": "14d"})
        assert sorted(round_of(monitor, receiver)) == sorted(late)
        monitor.watch.scores = [{"model": 1, "decayed": True, "recent_accuracy": 0.27, "expected": 0.84}]
        assert [round_of(monitor, receiver) for _ in range(2)] == [[("decayed", 1)], []]
        assert "right 27% of the time, where it expected 84%" in receiver.messages[-1]["text"]


def test_a_model_that_is_about_to_learn_again_raises_no_alert(tmp_path, claims, receiver):
    with started(tmp_path / "casecast.db", claims.cases(slice(500, None))) as monitor:
        monitor.frozen = False
        monitor.upload(claims)
        assert round_of(monitor, receiver) == []
        monitor.look()
        assert round_of(monitor, receiver)


def test_a_message_is_sent_again_after_ever_longer_waits_and_a_restart(tmp_path, claims, receiver, monkeypatch):
    receiver.statuses, start, attempts = [500, 302, 429], alerts.now(), []
    for seconds in 0, 4, 5, 14, 15, 34, 35, 9_000:
        monkeypatch.setattr(alerts, "now", lambda seconds=seconds: start + seconds * SECOND)
        with started(tmp_path / "casecast.db", claims) as monitor:
            attempts += [seconds] * bool(round_of(monitor, receiver))
    assert attempts == [0, 5, 15, 35]
    assert all(message == receiver.messages[0] for message in receiver.messages)


def test_a_receiver_that_hangs_holds_up_no_event(tmp_path, claims, receiver):
    receiver.answering.clear()
    with started(tmp_path / "casecast.db", claims) as monitor:
        app = create_app(monitor, look_every=0.05, alerts=Alerts(monitor, receiver.webhook))
        with TestClient(app, "http://localhost", client=("127.0.0.1", 1)) as client:
            assert receiver.reached.wait(60)
            event = {"case": "New", "activity": "Submit claim", "timestamp": "2024-12-30T12:00:00Z"}
            assert (client.post("/events", json=event).json()["stored"], len(receiver.messages)) == (1, 1)
            receiver.answering.set()


def test_slack_and_teams_get_names_as_text():
    alert = {"kind": "stalled", "case": "<!channel> & [a](b)", "activity": "Open", "timestamp": "2025-03-01T09:00:00Z"}
    message = payload("1", [alert] * 12)
    assert ("&lt;!channel&gt; &amp;" in message["text"], "<" in message["text"], message["mrkdwn"]) == (
        True,
        False,
        False,
    )
    *named, rest = (block["inlines"][0] for block in message["attachments"][0]["content"]["body"])
    assert ({run["type"] for run in named}, len(named), rest["text"]) == ({"TextRun"}, 10, "And 2 more.")


@pytest.mark.parametrize(
    ("address", "secret"),
    [("127.0.0.1/private", SECRET), ("ftp://127.0.0.1/private", SECRET), ("http://127.0.0.1/private", None)],
)
def test_a_bad_address_or_a_missing_secret_is_refused_at_the_start(address, secret):
    with pytest.raises(CasecastError) as refusal:
        Webhook(address, secret)
    assert "private" not in str(refusal.value)
