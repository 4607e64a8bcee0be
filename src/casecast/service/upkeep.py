"""The routes about the model, and about the service's own state."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST

from casecast.monitor.live import Monitor
from casecast.service.events import Number
from casecast.service.metrics import Metrics

Withdrawn = Annotated[int | None, Query(description="The model to withdraw. Sending that twice goes back only once.")]


def upkeep_routes(monitor: Monitor, metrics: Metrics) -> APIRouter:
    routes = APIRouter(tags=["upkeep"])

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
        serving = monitor.served().version
        return {"promoted": renewal.promoted, "verdict": renewal.verdict, "serving": serving, "scores": scores}

    @routes.post("/models/rollback")
    def roll_back_model(model: Withdrawn = None) -> dict[str, int]:
        """Withdraws the model in service, and serves the one before it."""
        monitor.roll_back(model)
        return {"serving": monitor.served().version}

    @routes.post("/models/{model}/serve")
    def serve_model(model: Number) -> dict[str, int]:
        """Puts any kept model in service. It also undoes a rollback."""
        monitor.put_in_service(model)
        return {"serving": monitor.served().version}

    @routes.post("/models/train")
    def train_model() -> dict[str, int]:
        """Trains a first model now, however few events there are."""
        monitor.train()
        return {"serving": monitor.served().version}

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
