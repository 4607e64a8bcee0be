"""The routes that store, correct and delete events."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

from casecast.errors import CasecastError
from casecast.monitor.live import Monitor
from casecast.progress import collected

MAX_BATCH = 50_000  # events
MAX_BODY, MAX_UPLOAD = 16 << 20, 256 << 20  # bytes
Number = Annotated[int, Path(ge=1, lt=2**31)]
Replace = Annotated[bool | None, Query(description="false only adds events. Default: true, unless all are new.")]
Confirmed = Annotated[bool, Query(description="Store an export that was refused as doubtful, with status 409.")]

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


async def body_of(request: Request, limit: int) -> bytes:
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


def read_options(
    case: str | None = None,
    activity: str | None = None,
    timestamp: str | None = None,
    milestones: Annotated[list[str] | None, Query(description="Date columns that are steps.")] = None,
    timezone: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    charset: str | None = None,
    sheet: str | None = None,
    rows: str | None = None,
    where: str | None = None,
) -> dict[str, Any]:
    """The keywords of `read_log` that a request gives."""
    return {name: value for name, value in locals().items() if value}


ReadOptions = Annotated[dict[str, Any], Depends(read_options)]


def _with_warnings(work: Callable[[], dict[str, int]]) -> dict[str, Any]:
    """The warnings go to the sender too, who could not otherwise know that something was left out."""
    with collected() as warnings:
        return {**work(), "warnings": warnings}


def event_routes(monitor: Monitor) -> APIRouter:
    routes = APIRouter(tags=["events"])

    def store(body: bytes) -> dict[str, Any]:
        try:
            sent = from_json(body.removeprefix(b"\xef\xbb\xbf"))
        except ValueError as error:
            raise CasecastError(f"The body is not JSON: {error}.") from error
        records = sent if isinstance(sent, list) else [sent]
        if len(records) > MAX_BATCH:
            raise HTTPException(413, f"The batch has over {MAX_BATCH:,} events, which is the limit. Send it in parts.")
        return {name: value for name, value in _with_warnings(lambda: monitor.post(records)).items() if value != []}

    @routes.post("/events", openapi_extra=_takes("application/json", _EVENTS))
    async def post_events(request: Request) -> dict[str, Any]:
        """Stores one event or a list. They are on disk before the answer, and sending them again is harmless."""
        return await run_in_threadpool(store, await body_of(request, MAX_BODY))

    @routes.post("/log", openapi_extra=_takes("application/octet-stream", _FILE))
    async def upload_log(
        request: Request, options: ReadOptions, name: str = "", replace: Replace = None, confirmed: Confirmed = False
    ) -> dict[str, Any]:
        """Stores an export, sent as the body. Within the time that it covers, it is the truth for its cases."""
        body = await body_of(request, MAX_UPLOAD)
        return await run_in_threadpool(
            _with_warnings, lambda: monitor.upload(body, name=name, replace=replace, confirmed=confirmed, **options)
        )

    @routes.get("/uploads")
    def uploads() -> dict[str, Any]:
        """The latest uploads, and what each stored, changed and removed."""
        return {"uploads": monitor.store.uploads()}

    @routes.post("/uploads/{upload}/undo")
    def undo_upload(upload: Number) -> dict[str, int]:
        """Leaves the events as they would be had this upload never been made."""
        return monitor.undo(upload)

    @routes.delete("/cases", include_in_schema=False)  # for the pages: a browser would shorten a name such as a/../b
    @routes.delete("/cases/{case:path}")
    def delete_case(case: str) -> dict[str, int]:
        """Erases a case, so that no undoing brings it back."""
        return {"deleted": monitor.delete_case(case)}

    @routes.delete("/events")
    def delete_event(
        case: str, activity: str, timestamp: str, twin: Annotated[int, Query(ge=0, lt=2**31)] = 0
    ) -> dict[str, int]:
        """Erases one event. `twin` tells apart those with the same case, activity and time, from 0."""
        return {"deleted": monitor.delete_event(case, activity, timestamp, twin)}

    return routes
