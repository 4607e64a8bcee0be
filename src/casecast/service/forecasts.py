"""The routes that give forecasts as JSON."""

from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic_core import to_json

from casecast.monitor.live import Monitor
from casecast.service.events import MAX_BATCH

AsOf = Annotated[str | None, Query(description="The moment of the forecast. Default: now.")]
Deadline = Annotated[str | None, Query(description="A deadline such as 30d, in place of the stored one.")]
Paths = Annotated[bool, Query(description="Add the likely remaining activities.")]


def _json(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")


def forecast_routes(monitor: Monitor) -> APIRouter:
    routes = APIRouter(tags=["forecasts"])

    @routes.get("/cases/{case:path}")
    def case_forecast(case: str, as_of: AsOf = None, paths: Paths = False, deadline: Deadline = None) -> Response:
        """One case's forecast."""
        return _json(monitor.forecast(case, as_of=as_of, paths=paths, deadline=deadline))

    @routes.get("/worklist")
    def worklist(
        as_of: AsOf = None,
        status: Literal["open", "stalled", "closed", "all"] | None = None,
        keep: Annotated[list[str] | None, Query(description="Attributes whose latest value to add.")] = None,
        paths: Paths = False,
        deadline: Deadline = None,
        limit: Annotated[int, Query(ge=0, le=MAX_BATCH)] = 1_000,
        offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
    ) -> Response:
        """The open and stalled cases, or those with a `status`, the most urgent first."""
        options = {
            "all_cases": status in ("closed", "all"),
            "keep": tuple(keep or ()),
            "paths": paths,
            "deadline": deadline,
        }
        rows = monitor.shared(
            ("worklist", *options.values()), lambda: monitor.worklist(as_of=as_of, **options), as_of=as_of
        )
        rows = rows if status in (None, "all") else rows.filter(pl.col("status") == status)
        return _json({"total": rows.height, "cases": rows.slice(offset, limit).to_dicts()})

    return routes
