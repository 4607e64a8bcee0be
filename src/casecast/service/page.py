"""The live page: the report of the stored events."""

import time
from html import escape
from threading import Lock

from casecast.evaluation.backtest import Evaluation
from casecast.monitor.errors import NotReady
from casecast.monitor.live import Monitor
from casecast.progress import muted
from casecast.report import forecast_page

FRESH = 60  # seconds for which a page is reused while nothing arrives
_WAITING = """<!doctype html><html lang="en"><meta charset="utf-8"><meta http-equiv="refresh" content="5">
<title>casecast</title><body style="font: 1rem/1.5 system-ui; max-width: 40rem; margin: 4rem auto">
<h1>casecast</h1><p>{}</p><p>This page will show the forecasts. <a href="docs">Send events</a></p></body></html>"""


class LivePage:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self._drawing = monitor, Lock()
        self._drawn: tuple[object, str] = None, ""
        self._backtest: tuple[object, Evaluation | None] = None, None

    def html(self, as_of: str | None, deadline: str | None) -> str:
        with self._drawing, muted():
            try:
                served, log = self.monitor.served(), self.monitor.log()
            except NotReady as error:
                return _WAITING.format(escape(str(error)))
            # The backtest trains three models, so it stands until the model changes or the log has doubled.
            question = served.version, as_of, deadline, len(log).bit_length()
            subject = question, len(log), time.monotonic() // FRESH
            if self._drawn[0] != subject:
                known = self._backtest[1] if self._backtest[0] == question else None
                moment = self.monitor.moment(as_of)
                page = forecast_page(served.forecaster, log, as_of=moment, deadline=deadline, backtest=known or True)
                self._drawn, self._backtest = (subject, page), (question, page.evaluation)
            return self._drawn[1]
