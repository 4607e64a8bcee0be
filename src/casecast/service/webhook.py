"""Sending alerts as a signed JSON POST that Slack's and Teams' incoming webhooks can show."""

import hmac
import html
import json
import time
from datetime import datetime
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit

from casecast.errors import CasecastError
from casecast.monitor.alerts import DECAYED, STALLED, Alert
from casecast.prediction.rows import chance_in_words
from casecast.service.guard import SHORTEST_TOKEN, is_loopback

TIMEOUT = 10  # seconds
LINES, NAME_LENGTH = 10, 80  # alerts that a message's text spells out; characters of a name in it


class _NoRedirects(request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Webhook:
    """The address is a secret too, so no message repeats it."""

    def __init__(self, address: str, secret: str | None) -> None:
        try:
            parts = urlsplit(address)
            sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        except ValueError:
            sound = False
        if not sound or not address.isascii() or not address.isprintable() or " " in address:
            raise CasecastError("The address for alerts is malformed. Write https://HOST/PATH, without a user name.")
        if len(secret or "") < SHORTEST_TOKEN:
            raise CasecastError(f"Alerts are signed. Set CASECAST_ALERT_SECRET to {SHORTEST_TOKEN} characters or more.")
        self.address, self.secret = address, str(secret).encode()
        proxies = request.ProxyHandler({} if is_loopback(str(parts.hostname)) else None)
        self._opener = request.build_opener(proxies, _NoRedirects)

    def __call__(self, message: str, alerts: list[Alert]) -> None:
        body, sent = json.dumps(payload(message, alerts), separators=(",", ":")).encode(), str(int(time.time()))
        signature = hmac.new(self.secret, sent.encode() + b"." + body, "sha256").hexdigest()
        headers = {"Content-Type": "application/json", "User-Agent": "casecast"}
        headers |= {"Casecast-Timestamp": sent, "Casecast-Signature": f"sha256={signature}"}
        try:
            self._opener.open(request.Request(self.address, body, headers), timeout=TIMEOUT).close()
        except HTTPError as error:
            error.close()
            raise OSError(f"the receiver answered with status {error.code}") from None
        except URLError as error:
            raise OSError(str(error.reason)) from None
        except HTTPException:
            raise OSError("the receiver's answer was not HTTP") from None


def payload(message: str, alerts: list[Alert]) -> dict[str, Any]:
    """`alerts` is for programs, `text` for Slack and the Adaptive Card for Teams. Neither takes a name for markup."""
    lines = [in_words(alert) for alert in alerts[:LINES]] + [f"And {len(alerts) - LINES} more."] * (len(alerts) > LINES)
    blocks = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in lines]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": blocks}
    return {
        "id": message,
        "alerts": alerts,
        "text": html.escape("\n".join(lines), quote=False),
        "mrkdwn": False,
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def in_words(alert: Alert) -> str:
    """
    >>> in_words({"kind": "stalled", "case": "7", "activity": "Review", "timestamp": "2025-03-01T09:00:00+01:00"})
    "Case '7' has stalled: nothing has happened since 'Review' on 2025-03-01."
    """
    if alert["kind"] == DECAYED:
        shares = f"{alert['accuracy']:.0%} of the time, where it expected {alert['expected']:.0%}"
        return f"Model {alert['model']} has decayed: its next step was right {shares}."
    case, activity = (repr(alert[name][:NAME_LENGTH]) for name in ("case", "activity"))
    if alert["kind"] == STALLED:
        return f"Case {case} has stalled: nothing has happened since {activity} on {alert['timestamp'][:10]}."
    due = alert["due_at"][:16].replace("T", " ")
    if datetime.fromisoformat(alert["due_at"]) < datetime.fromisoformat(alert["as_of"]):
        return f"Case {case} is late: it was due on {due}."
    return f"Case {case} is likely to be late ({chance_in_words(alert['p_late'])}): it is due on {due}."
