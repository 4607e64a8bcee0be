"""The routes of the pages."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, Response

from casecast.errors import CasecastError
from casecast.insight.drift import detect_drift
from casecast.monitor.alerts import Alerts
from casecast.monitor.errors import NotReady
from casecast.monitor.live import Monitor
from casecast.monitor.upkeep import shortage
from casecast.progress import muted
from casecast.report import drift_page
from casecast.report.markup import minute
from casecast.service.events import MAX_UPLOAD, ReadOptions, body_of
from casecast.service.pages.board import Board, version_of
from casecast.service.pages.content import data_content, listed_events, model_content, setup_content
from casecast.service.pages.layout import fragment, page
from casecast.service.pages.notices import notices
from casecast.service.pages.review import review
from casecast.service.pages.trust import Trusts

Given = str | None
Content = tuple[str, dict[str, Any]]  # a template, and its values


def page_routes(monitor: Monitor, alerts: Alerts | None) -> APIRouter:
    routes, trusts = APIRouter(include_in_schema=False), Trusts(monitor)

    def shown(path: str, title: str) -> Callable[[Callable[..., Content]], None]:
        """Serves a function's content as a page. While that is not ready, the page says what is missing."""

        def register(content: Callable[..., Content]) -> None:
            @routes.get(path, response_model=None)
            @wraps(content)
            def answer(request: Request, **query: Any) -> Response:
                try:
                    template, values = content(request, **query)
                except NotReady as error:
                    snapshot = monitor.snapshot()
                    can_train = monitor.registry.served is None and bool(monitor.trouble or shortage(snapshot))
                    values = {"reason": str(error), "events": snapshot.state.events, "can_train": can_train}
                    template = "waiting.html"
                return page(request, template, title, **values, **notices(monitor, alerts))

        return register

    @shown("/", "Worklist")
    def worklist(request: Request, as_of: Given = None, deadline: Given = None, since: Given = None) -> Content:
        return "board.html", Board.of(monitor, as_of, deadline, since).worklist | {"trust": trusts.of(monitor.served())}

    @shown("/case", "Case")
    def case(request: Request, name: str, as_of: Given = None, deadline: Given = None) -> Content:
        rows, state = monitor.store.case(name)
        values = {"name": name, "events": listed_events(rows, state), "total": len(rows)}
        try:
            board = Board.of(monitor, as_of, deadline)
        except CasecastError as error:
            return "case.html", values | {"reason": str(error)}
        data, moment = board.case_data(name), minute(board.caseload.as_of)
        begun = (board.caseload.log.events["case"] == name).any() if not data else True
        reason = f"As of {moment}, it {'is finished' if begun else 'had not begun'}."
        return "case.html", values | {"data": data, "version": version_of(data), "reason": reason, "about": board.about}

    @shown("/planning", "Planning")
    def planning(request: Request, as_of: Given = None, deadline: Given = None) -> Content:
        return "figures.html", Board.of(monitor, as_of, deadline).planning

    @shown("/changes", "Changes")
    def changes(request: Request) -> Content:
        def found() -> dict[str, Any]:
            with muted():
                return drift_page(detect_drift(monitor.log().until(monitor.moment()))).content

        week_ago = monitor.moment().date() - timedelta(weeks=1)
        return "changes.html", monitor.shared("changes", found) | {"since": week_ago}

    @shown("/model", "Model")
    def model(request: Request) -> Content:
        served = monitor.in_service()
        return "model.html", model_content(monitor, served) | {"trust": trusts.of(served)}

    @shown("/data", "Data")
    def data(request: Request) -> Content:
        return "data.html", data_content(monitor)

    @shown("/setup", "Settings")
    def setup(request: Request) -> Content:
        return "setup.html", monitor.shared("setup", lambda: setup_content(monitor))

    @routes.get("/docs")
    def docs(request: Request) -> Response:
        return page(request, "docs.html", "API", paths=request.app.openapi()["paths"])

    @routes.post("/review")
    async def review_upload(request: Request, options: ReadOptions, replace: bool | None = None) -> Response:
        content = await run_in_threadpool(review, monitor, await body_of(request, MAX_UPLOAD), options, replace)
        return HTMLResponse(fragment("review.html", **content))

    return routes
