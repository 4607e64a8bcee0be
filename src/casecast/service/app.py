"""The service as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer

from casecast.errors import CasecastError
from casecast.insight.drift import detect_drift
from casecast.monitor.errors import NotFound, NotReady, Unavailable, Unconfirmed
from casecast.monitor.live import Monitor
from casecast.progress import logger
from casecast.report import drift_page
from casecast.service.events import event_routes
from casecast.service.forecasts import AsOf, Deadline, forecast_routes
from casecast.service.guard import Guard, check_exposure
from casecast.service.metrics import Metrics, Timing
from casecast.service.page import LivePage
from casecast.service.upkeep import upkeep_routes

STATUSES = {NotFound: 404, NotReady: 409, Unconfirmed: 409, Unavailable: 503}  # any other mistake is a 422


def create_app(monitor: Monitor, *, token: str | None = None, look_every: float | None = 1.0) -> FastAPI:
    """The service as an ASGI app.

    Args:
        monitor: The store and the model to serve.
        token: The bearer token that every request must carry. Without one, only localhost is answered.
        look_every: Seconds between calls of `Monitor.look`; None for never.
    """
    check_exposure("localhost", token)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        looker = Thread(target=monitor.keep_looking, args=(stop, look_every), daemon=True)
        if look_every is not None:
            looker.start()
        yield
        stop.set()
        if looker.is_alive():
            await run_in_threadpool(looker.join, 10)
        monitor.close()  # folds SQLite's journal into its file, so that a copy of that file is whole

    app = FastAPI(
        title="casecast",
        summary="Forecasts for the open cases of a process, from its events as they happen.",
        version=version("casecast"),
        lifespan=lifespan,
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],  # for the docs; `Guard` checks it
    )
    metrics = Metrics(monitor)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Timing, metrics=metrics)

    @app.exception_handler(CasecastError)
    async def mistake(_: Request, error: CasecastError) -> Response:
        if isinstance(error, Unavailable):
            logger.error(f"{error} {getattr(error.__cause__, 'orig', '')}")
        return JSONResponse({"detail": str(error)}, STATUSES.get(type(error), 422))

    for routes in event_routes(monitor), forecast_routes(monitor), upkeep_routes(monitor, metrics):
        app.include_router(routes)
    _add_pages(app, monitor)
    return app


def _add_pages(app: FastAPI, monitor: Monitor) -> None:
    page = LivePage(monitor)

    @app.get("/", tags=["forecasts"], response_class=HTMLResponse)
    def live_page(
        as_of: AsOf = None,
        deadline: Deadline = None,
        refresh: Annotated[int, Query(ge=0, description="The seconds after which it reloads; 0 for never.")] = 120,
    ) -> Response:
        """The forecasts as a page for people."""
        return HTMLResponse(page.html(as_of, deadline), headers={"Refresh": str(refresh)} if refresh else None)

    @app.get("/changes", tags=["upkeep"], response_class=HTMLResponse)
    def changes_page() -> str:
        """What `casecast drift` finds in the stored events, as a page for people."""
        return drift_page(detect_drift(monitor.log()))
