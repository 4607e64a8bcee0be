"""The live page: the report of the stored events."""

import time
from html import escape
from threading import Lock

from casecast.monitor.live import Monitor, NotReady
from casecast.progress import muted

FRESH = 60  # seconds for which a page is reused while nothing arrives
_WAITING = """<!doctype html><html lang="en"><meta charset="utf-8"><meta http-equiv="refresh" content="5">
<title>casecast</title><body style="font: 1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto">
<h1>casecast</h1><p>{}</p><p>This page will show the forecasts. <a href="docs">Send events</a></p></body></html>"""


class LivePage:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self._drawing = monitor, Lock()
        self._drawn: tuple[object, str] = None, ""

    def html(self, as_of: str | None, deadline: str | None) -> str:
        with self._drawing, muted():
            try:
                served, log = self.monitor.served(), self.monitor.log()
            except NotReady as error:
                return _WAITING.format(escape(str(error)))
            subject = served.version, len(log), as_of, deadline, time.monotonic() // FRESH
            if self._drawn[0] != subject:
                from casecast.report import forecast_page

                moment = self.monitor.moment(as_of)
                self._drawn = subject, forecast_page(served.forecaster, log, as_of=moment, deadline=deadline)
            return self._drawn[1]
