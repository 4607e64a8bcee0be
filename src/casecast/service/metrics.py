"""The service's figures, for Prometheus."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from casecast.monitor.live import Monitor

_SCORES = {
    "forecasts": ("scored_forecasts", "Past forecasts whose truth has arrived"),
    "accuracy": ("accuracy", "Share of next activities that were right"),
    "wait_mae": ("wait_error_days", "Mean absolute error of the wait for the next event"),
    "remaining_mae": ("remaining_error_days", "Mean absolute error of the remaining time"),
    "coverage": ("interval_coverage", "Share of finished cases within their 80% interval"),
    "decayed": ("decayed", "1 if the next activity is right less often than the model says"),
}


class Metrics(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.registry = monitor, CollectorRegistry()
        self.registry.register(self)
        self.requests = Histogram(
            "casecast_request_seconds", "Time to answer a request", ["route", "status"], registry=self.registry
        )

    def text(self) -> bytes:
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        monitor = self.monitor
        version = served.version if (served := monitor.registry.served) else 0
        yield GaugeMetricFamily("casecast_events", "Events stored", monitor.store.state().events)
        yield GaugeMetricFamily("casecast_model_version", "The model in service; 0 if there is none", version)
        yield GaugeMetricFamily("casecast_drift_alarms", "Changes noticed", len(monitor.alarms))
        yield GaugeMetricFamily("casecast_background_failing", "1 if watching or training fails", bool(monitor.trouble))
        scores = next((scores for scores in monitor.scores if scores["model"] == version), {})
        for score, (name, meaning) in _SCORES.items():
            if scores.get(score) is not None:
                yield GaugeMetricFamily(f"casecast_{name}", f"{meaning}, for the model in service", scores[score])


class Timing:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")  # the pattern, so that labels stay few
                self.metrics.requests.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self.app(scope, receive, timed)
