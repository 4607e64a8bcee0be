import os
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from casecast.cli.options import ROWS, ClockFlags, Learning, ModelName, repeatable
from casecast.cli.report import log_name
from casecast.cli.source import Source
from casecast.durations import parse_duration
from casecast.errors import CasecastError, require
from casecast.progress import note

if TYPE_CHECKING:
    from casecast.log import EventLog
    from casecast.log.read_options import ReadOptions
    from casecast.monitor.live import Monitor


def serve(
    log: Annotated[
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
    prefix: Annotated[str, Option(metavar="/PATH", help="The path under which a proxy shows the service.")] = "",
    alert_url: Annotated[
        str | None,
        Option(
            metavar="URL",
            envvar="CASECAST_ALERT_URL",
            help="Post alerts to this webhook, signed with the variable CASECAST_ALERT_SECRET.",
        ),
    ] = None,
    renew_every: Annotated[
        str, Option(metavar="DURATION", help="Try a renewal this often, even without drift or decay.")
    ] = "30d",
    frozen: Annotated[bool, Option("--frozen", help="Renew the model only when asked to.")] = False,
    replay: Annotated[bool, Option("--replay", help="Always take the latest event's time as now.")] = False,
    clock: ClockFlags,
    keep: Annotated[
        list[str] | None, repeatable("--keep", "COLUMN", "Show this attribute in the worklist.", ROWS)
    ] = None,
    model: ModelName = "boosted",
    learning: Learning,
    source: Source,
) -> None:
    """Serve the forecasts to a team's browsers and to programs, and keep the model up to date."""
    for module in ("fastapi", "prometheus_client", "sqlalchemy", "uvicorn"):
        require(module, "serve")
    from casecast.monitor.live import Monitor
    from casecast.service import guard, server
    from casecast.service.webhook import Webhook

    if learning.all_closed:
        raise CasecastError("A live log always has open cases. Use --all-closed with `casecast train`, and serve that.")
    # Never a flag: other users of the machine can read a command line.
    token = os.environ.get("CASECAST_TOKEN") or None
    guard.check_exposure(host, token)
    webhook = Webhook(alert_url, os.environ.get("CASECAST_ALERT_SECRET")) if alert_url else None
    settings = vars(clock.clock() or clock) | {"until": learning.until, "keep": keep}
    days, template = parse_duration(renew_every), learning.forecaster(model)
    models = [name for name in log or [] if server.is_model_file(name)]
    if len(models) > 1:
        raise CasecastError("Give one model file at most.")
    upkeep: dict[str, Any] = {"template": template, "renew_every": days, "frozen": frozen, "replay": replay}
    with (
        server.listen(host, port) as listener,
        closing(Monitor(database, read_options=_read_options(source), **upkeep)) as monitor,
    ):
        if models and not monitor.adopt(models[0]):
            note(f"The database has had this model before. Going on with its model {monitor.served().version}.")
        logs = [name for name in log or [] if not server.is_model_file(name)]
        for name in logs:
            _store(monitor, source.read(name, like=monitor.intake.like()), log_name(name))
        monitor.settings.start_with({name: value for name, value in settings.items() if value})
        if logs:
            monitor.train()
        if (state := monitor.store.state()).events and not monitor.is_live(state):
            note(f"Forecasts are as of the latest event, {monitor.moment():%Y-%m-%d %H:%M}.")
        server.run(monitor, listener, token, prefix, webhook)


def _read_options(source: Source) -> "ReadOptions":
    from casecast.io.zones import zone_named
    from casecast.log.read_options import ReadOptions

    given = {name: value for name, value in vars(source).items() if value and hasattr(ReadOptions, name)}
    given |= {"milestones": tuple(source.milestones or ()), "timezone": source.timezone and zone_named(source.timezone)}
    return ReadOptions(**given)


def _store(monitor: "Monitor", log: "EventLog", name: str) -> None:
    """A log is stored at the first start only: at a later one it would undo the corrections since."""
    from casecast.monitor.errors import Unconfirmed

    if monitor.store.has_had(log):
        note("The database has had this log before. Going on with its events.")
        return
    try:
        counts = monitor.upload(log, name=name)
    except Unconfirmed as error:
        raise CasecastError(
            f"{error.doubt} If it is right, start without it, and upload it on the Data page."
        ) from error
    note(
        f"Stored {counts['stored']:,} events, changed {counts['changed']:,} and removed {counts['removed']:,}; "
        f"{counts['duplicates']:,} were there already."
    )
