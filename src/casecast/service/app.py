"""The service as an ASGI app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.encoders import jsonable_encoder
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from casecast.errors import CasecastError
from casecast.monitor.alerts import Alerts
from casecast.monitor.background import keep_looking
from casecast.monitor.errors import NotFound, NotReady, Unavailable, Unconfirmed
from casecast.monitor.live import Monitor
from casecast.progress import logger
from casecast.service.events import event_routes
from casecast.service.forecasts import forecast_routes
from casecast.service.guard import Guard, check_exposure
from casecast.service.metrics import Metrics, Timing
from casecast.service.pages.layout import mistake
from casecast.service.pages.routes import page_routes
from casecast.service.upkeep import upkeep_routes

SHUTDOWN_WAIT = 10  # seconds for which background work is waited for
STATUSES = {NotFound: 404, NotReady: 409, Unconfirmed: 409, Unavailable: 503}  # any other mistake is a 422


def create_app(
    monitor: Monitor,
    *,
    token: str | None = None,
    look_every: float | None = 1.0,
    prefix: str = "",
    alerts: Alerts | None = None,
) -> FastAPI:
    """The service as an ASGI app.

    Args:
        monitor: The store and the model to serve.
        token: The bearer token that every request must carry. Without one, only localhost is answered.
        look_every: Seconds between calls of `Monitor.look`; None for never.
        prefix: The path under which a proxy shows the service, such as "/casecast". It may strip it, or not.
        alerts: They are noticed and sent at each look.
    """
    check_exposure("localhost", token)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        threads = [Thread(target=keep_looking, args=(monitor, stop, look_every), daemon=True)]
        threads += [Thread(target=alerts.keep_alerting, args=(stop, look_every), daemon=True)] if alerts else []
        threads = [] if look_every is None else threads
        for thread in threads:
            thread.start()
        yield
        stop.set()
        for thread in threads:
            await run_in_threadpool(thread.join, SHUTDOWN_WAIT)
        monitor.close()  # folds SQLite's journal into its file, so that a copy of that file is whole

    app = FastAPI(
        title="casecast",
        summary="Forecasts for the open cases of a process, from its events as they happen.",
        version=version("casecast"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's two load their scripts from the web
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],  # for openapi.json; `Guard` checks it
        exception_handlers=dict.fromkeys([CasecastError, HTTPException, RequestValidationError, Exception], _refusal),
    )
    metrics = Metrics(monitor)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Timing, metrics=metrics)
    if prefix.strip("/"):
        app.add_middleware(_under, f"/{prefix.strip('/')}")
    for routes in event_routes(monitor), forecast_routes(monitor), upkeep_routes(monitor, metrics):
        app.include_router(routes)
    app.include_router(page_routes(monitor, alerts))
    return app


def _under(app: ASGIApp, prefix: str) -> ASGIApp:
    """Routing passes over the root path where a request's path begins with it."""

    async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "root_path": prefix}, receive, send)

    return prefixed


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, Unavailable):
        logger.error(f"{error} {getattr(error.__cause__, 'orig', '')}")
    if isinstance(error, CasecastError):
        return mistake(request, STATUSES.get(type(error), 422), str(error))
    if isinstance(error, RequestValidationError):
        words = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return mistake(request, 422, jsonable_encoder(error.errors()), words)
    if isinstance(error, HTTPException):
        answer = mistake(request, error.status_code, error.detail)
        answer.headers.update(error.headers or {})
        return answer
    return mistake(request, 500, "casecast has failed. The service's log has the details.")  # the server logs it
