"""The routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from logging import WARNING
from logging.handlers import BufferingHandler
from threading import Event, Thread, get_ident
from typing import Annotated, Any, Literal

import polars as pl
import sqlalchemy as sql
from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect

from casecast.errors import CasecastError
from casecast.insight.drift import detect_drift
from casecast.monitor.live import Monitor, NotReady, UnknownCase
from casecast.progress import logger
from casecast.report import drift_page
from casecast.service.guard import Guard, check_exposure
from casecast.service.metrics import Metrics, Timing
from casecast.service.page import LivePage

MAX_BATCH = 50_000  # events
MAX_BODY, MAX_UPLOAD = 16 << 20, 256 << 20  # bytes
AsOf = Annotated[str | None, Query(description="The moment of the forecast. Default: now.")]
Deadline = Annotated[str | None, Query(description="A duration such as 30d, or a column of due dates: adds `p_late`.")]
Paths = Annotated[bool, Query(description="Add the likely remaining activities.")]

_EVENT = {
    "type": "object",
    "required": ["case", "activity", "timestamp"],
    "properties": {
        "case": {"type": ["string", "integer"]},
        "activity": {"type": "string"},
        "timestamp": {"type": "string", "format": "date-time"},
    },
    "additionalProperties": {"type": ["string", "number", "boolean", "null"]},
}
_EVENTS = {
    "schema": {"oneOf": [_EVENT, {"type": "array", "items": _EVENT, "maxItems": MAX_BATCH}]},
    "example": {"case": "7", "activity": "Submit claim", "timestamp": "2024-03-31T17:00:00Z", "amount": 120.5},
}
_FILE = {"schema": {"type": "string", "format": "binary"}}


def _takes(media_type: str, content: dict[str, Any]) -> dict[str, Any]:
    """Describes a body that a route reads itself."""
    return {"requestBody": {"required": True, "content": {media_type: content}}}


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is over {limit >> 20} MB, which is the limit. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect as error:
        raise HTTPException(400, "The body was cut short.") from error
    return bytes(body)


def _upload(monitor: Monitor, body: bytes, **options: str | None) -> dict[str, Any]:
    """The reader's warnings go to the sender too, who could not otherwise know that rows were left out."""
    warnings, thread = BufferingHandler(1_000), get_ident()
    warnings.addFilter(lambda record: record.thread == thread and record.levelno >= WARNING)
    logger.addHandler(warnings)
    try:
        return {**monitor.upload(body, **options), "warnings": [record.getMessage() for record in warnings.buffer]}
    finally:
        logger.removeHandler(warnings)


def _json(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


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
        return JSONResponse({"detail": str(error)}, {UnknownCase: 404, NotReady: 409}.get(type(error), 422))

    @app.exception_handler(sql.exc.OperationalError)
    async def outage(_: Request, error: sql.exc.OperationalError) -> Response:
        logger.error(f"The database failed: {error.orig}")
        return JSONResponse({"detail": "The database is not available. Send the request again later."}, 503)

    _add_events(app, monitor)
    _add_forecasts(app, monitor)
    _add_upkeep(app, monitor, metrics)
    return app


def _add_events(app: FastAPI, monitor: Monitor) -> None:
    def store(body: bytes) -> dict[str, int]:
        try:
            sent = from_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise CasecastError(f"The body is not JSON: {error}.") from error
        records = sent if isinstance(sent, list) else [sent]
        if len(records) > MAX_BATCH:
            raise HTTPException(413, f"The batch has over {MAX_BATCH:,} events, which is the limit. Send it in parts.")
        return monitor.post(records)

    @app.post("/events", tags=["events"], openapi_extra=_takes("application/json", _EVENTS))
    async def post_events(request: Request) -> dict[str, int]:
        """Stores one event or a list. They are on disk before the answer, and sending them again is harmless."""
        return await run_in_threadpool(store, await _body(request, MAX_BODY))

    @app.post("/log", tags=["events"], openapi_extra=_takes("application/octet-stream", _FILE))
    async def upload_log(
        request: Request,
        case: str | None = None,
        activity: str | None = None,
        timestamp: str | None = None,
        timezone: str | None = None,
        time_format: str | None = None,
    ) -> dict[str, Any]:
        """Stores the new events of a log file, sent as the body. Whatever is not given is inferred."""
        columns = {"case": case, "activity": activity, "timestamp": timestamp}
        body = await _body(request, MAX_UPLOAD)
        return await run_in_threadpool(_upload, monitor, body, **columns, timezone=timezone, time_format=time_format)


def _add_forecasts(app: FastAPI, monitor: Monitor) -> None:
    page = LivePage(monitor)

    @app.get("/cases/{case:path}", tags=["forecasts"])
    def case_forecast(case: str, as_of: AsOf = None, paths: Paths = False, deadline: Deadline = None) -> Response:
        """One case's forecast."""
        return _json(monitor.forecast(case, as_of=as_of, paths=paths, deadline=deadline))

    @app.get("/worklist", tags=["forecasts"])
    def worklist(
        as_of: AsOf = None,
        status: Literal["open", "stalled", "closed", "all"] | None = None,
        keep: Annotated[list[str] | None, Query(description="Attributes whose latest value to add.")] = None,
        paths: Paths = False,
        deadline: Deadline = None,
        limit: Annotated[int, Query(ge=0, le=MAX_BATCH)] = 1_000,
        offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    ) -> Response:
        """The open and stalled cases, or those with a `status`, in order of start; with a deadline, of risk."""
        rows = monitor.worklist(
            as_of=as_of, all_cases=status is not None, keep=keep or (), paths=paths, deadline=deadline
        )
        rows = rows if status in (None, "all") else rows.filter(pl.col("status") == status)
        return _json({"total": rows.height, "cases": rows.slice(offset, limit).to_dicts()})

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


def _add_upkeep(app: FastAPI, monitor: Monitor, metrics: Metrics) -> None:
    @app.get("/drift", tags=["upkeep"])
    def drift_alarms() -> dict[str, Any]:
        """The changes noticed in the stream of events."""
        return {"changes": [change.to_dict() for change in monitor.alarms]}

    @app.get("/scores", tags=["upkeep"])
    def scores() -> dict[str, Any]:
        """How each model's past forecasts have turned out."""
        return {"scores": monitor.scores}

    @app.get("/models", tags=["upkeep"])
    def models() -> dict[str, Any]:
        """The model in service, earlier ones, and the attempts at renewal."""
        return monitor.registry.history()

    @app.post("/models/renew", tags=["upkeep"])
    def renew_model() -> dict[str, Any]:
        """Trains a challenger now, and promotes it if it wins. Answers when that is done."""
        renewal = monitor.renew()
        scores = [] if renewal.scores is None else renewal.scores.to_dicts()
        serving = monitor.served().version
        return {"promoted": renewal.promoted, "verdict": renewal.verdict, "serving": serving, "scores": scores}

    @app.post("/models/rollback", tags=["upkeep"])
    def roll_back_model() -> dict[str, int]:
        """Withdraws the model in service, and serves the one before it."""
        monitor.roll_back()
        return {"serving": monitor.served().version}

    @app.get("/health", tags=["upkeep"])
    def health() -> dict[str, Any]:
        """Answers 503 if the database is down."""
        served = monitor.registry.served
        status = "degraded" if monitor.trouble else "ok" if served else "waiting for a model"
        events = monitor.store.state().events
        return {"status": status, "events": events, "model": served and served.version, "trouble": monitor.trouble}

    @app.get("/metrics", tags=["upkeep"])
    def prometheus_metrics() -> Response:
        """Figures in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)
