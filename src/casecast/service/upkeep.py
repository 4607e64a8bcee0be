"""The routes about the settings, the model, and about the service's own state."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from casecast.log.holidays import is_code
from casecast.monitor.live import Monitor
from casecast.service.events import Number
from casecast.service.metrics import Metrics

Withdrawn = Annotated[int | None, Query(description="The model to withdraw. Sending that twice goes back only once.")]
_EXAMPLE = {"until": ["Resolved"], "deadline": "16bh", "hours": "Mon-Fri 09:00-17:00"}


class Settings(BaseModel, extra="forbid"):
    until: list[str] | str | None = None
    deadline: str | None = None
    hours: str | None = None
    holidays: list[str] | str | None = None
    paused_in: list[str] | str | None = None
    started: str | None = None
    keep: list[str] | str | None = None


def upkeep_routes(monitor: Monitor, metrics: Metrics) -> APIRouter:
    routes = APIRouter(tags=["upkeep"])

    def serving() -> Any:
        return (served := monitor.registry.served) and served.version

    @routes.get("/settings")
    def settings() -> dict[str, Any]:
        """The milestone, the clock, and the attributes that the worklist's page shows."""
        return monitor.settings.in_force()

    @routes.put("/settings", openapi_extra={"requestBody": {"content": {"application/json": {"example": _EXAMPLE}}}})
    def change_settings(settings: Settings) -> dict[str, Any]:
        """Stores the settings that are sent; an empty one is switched off. With a new milestone, it learns again."""
        given = settings.model_dump(exclude_unset=True)
        if isinstance(text := given.get("holidays"), str):  # a code or dates, and never the name of a file here
            given["holidays"] = text.strip() if is_code(text.strip()) else re.findall(r"[^\s,;]+", text)
        monitor.settings.change(given)
        return monitor.settings.in_force()

    @routes.get("/drift")
    def drift_alarms() -> dict[str, Any]:
        """The changes noticed in the stream of events."""
        return {"changes": [change.to_dict() for change in monitor.alarms]}

    @routes.get("/scores")
    def scores() -> dict[str, Any]:
        """How each model's past forecasts have turned out."""
        return {"scores": monitor.scores}

    @routes.get("/models")
    def models() -> dict[str, Any]:
        """The model in service, earlier ones, and the attempts at renewal."""
        return monitor.registry.history()

    @routes.post("/models/renew")
    def renew_model() -> dict[str, Any]:
        """Trains a challenger now, and promotes it if it wins. Answers when that is done."""
        renewal = monitor.renew()
        scores = [] if renewal.scores is None else renewal.scores.to_dicts()
        return {"promoted": renewal.promoted, "verdict": renewal.verdict, "serving": serving(), "scores": scores}

    @routes.post("/models/rollback")
    def roll_back_model(model: Withdrawn = None) -> dict[str, int]:
        """Withdraws the model in service, and serves the one before it."""
        monitor.roll_back(model)
        return {"serving": serving()}

    @routes.post("/models/{model}/serve")
    def serve_model(model: Number) -> dict[str, int]:
        """Puts any kept model in service. It also undoes a rollback."""
        monitor.put_in_service(model)
        return {"serving": serving()}

    @routes.post("/models/train")
    def train_model() -> dict[str, int]:
        """Trains a first model now, however few events there are."""
        monitor.train()
        return {"serving": serving()}

    @routes.get("/health")
    def health() -> dict[str, Any]:
        """Answers 503 if the database is down, or locked by another connection."""
        served, trouble = monitor.registry.served, monitor.database.obstacle() or monitor.trouble
        status = "degraded" if trouble else "ok" if served else "waiting for a model"
        events = monitor.store.state().events
        return {"status": status, "events": events, "model": served and served.version, "trouble": trouble}

    @routes.get("/metrics")
    def prometheus_metrics() -> Response:
        """Figures in Prometheus's text format."""
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return routes
