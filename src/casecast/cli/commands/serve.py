import os
from contextlib import closing
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from casecast.cli.options import Learning, ModelName
from casecast.cli.source import Source
from casecast.durations import parse_duration
from casecast.errors import CasecastError, require
from casecast.progress import note


def serve(
    start: Annotated[
        list[str] | None, Argument(metavar="[MODEL] [LOG]", help="A model file to serve, and a log to store first.")
    ] = None,
    *,
    database: Annotated[
        str, Option(metavar="FILE|URL", envvar="CASECAST_DATABASE", help="A SQLite file, or a postgresql:// address.")
    ] = "casecast.db",
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token in the variable CASECAST_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, metavar="N", help="0 takes a free one.")] = 8000,
    renew_every: Annotated[
        str, Option(metavar="DURATION", help="Try a renewal this often, even without drift or decay.")
    ] = "30d",
    frozen: Annotated[bool, Option("--frozen", help="Renew the model only when asked to.")] = False,
    replay: Annotated[bool, Option("--replay", help="Take the latest event's time as now, for old logs.")] = False,
    model: ModelName = "boosted",
    learning: Learning,
    source: Source,
) -> None:
    """Take events over HTTP, forecast live, and keep the model up to date."""
    for module in ("fastapi", "prometheus_client", "sqlalchemy", "uvicorn"):
        require(module, "serve")
    from casecast.io.zones import zone_named
    from casecast.log.read_options import ReadOptions
    from casecast.monitor.live import Monitor
    from casecast.service import guard, server

    if learning.all_closed:
        raise CasecastError("A live log always has open cases. Use --all-closed with `casecast train`, and serve that.")
    # Never a flag: other users of the machine can read a command line.
    token = os.environ.get("CASECAST_TOKEN") or None
    guard.check_exposure(host, token)
    days, template = parse_duration(renew_every), learning.forecaster(model)
    models = [name for name in start or [] if server.is_model_file(name)]
    if len(models) > 1:
        raise CasecastError("Give one model file at most.")
    with (
        server.listen(host, port) as listener,
        closing(Monitor(database, template=template, renew_every=days, frozen=frozen, replay=replay)) as monitor,
    ):
        if models and not monitor.adopt(models[0]):
            note(f"The database has had this model before. Going on with its model {monitor.served().version}.")
        logs = [name for name in start or [] if not server.is_model_file(name)]
        for name in logs:
            counts = monitor.upload(source.read(name, like=monitor.store.state().read_options))
            note(f"Stored {counts['stored']:,} events; {counts['duplicates']:,} were there already.")
        if logs and monitor.registry.served is None:
            monitor.train()
        state = monitor.store.state()
        if state.read_options is None:
            zone = zone_named(source.timezone or "UTC")
            names = ReadOptions(case=source.case, activity=source.activity, timestamp=source.timestamp)
            if source.timezone or names != ReadOptions():
                monitor.store.read_like(replace(names, timezone=zone))
        if state.latest and (quiet := int(monitor.moment().timestamp() - state.latest / 1e6) // 86_400) > 30:
            note(f"The latest event is {quiet:,} days old, and forecasts are as of today. --replay takes it as now.")
        server.run(monitor, listener, token)
