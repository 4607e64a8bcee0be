import itertools
import os
from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.report import deliver_report
from casecast.cli.worklist import show_forecasts, summary
from casecast.errors import CasecastError
from casecast.progress import note

FILES = "claims.csv", "forecasts.csv", "report.html"
DEADLINE = "21d"


def demo(
    folder: Annotated[
        Path | None, Option(help="Where the log and the results go. Default: a new folder, casecast-demo.")
    ] = None,
) -> None:
    """Forecast a built-in log of expense claims, and write a report."""
    from casecast import Forecaster, generate_log, write_log
    from casecast.io.write import write_table
    from casecast.report import forecast_page

    claims, table, report = _new_files(folder)
    log = generate_log()
    write_log(log, claims)
    note(f"A made-up log of {log.n_cases:,} expense claims is in {claims}.")
    forecaster = Forecaster().fit(log)
    forecasts = forecaster.predict(log, deadline=DEADLINE)
    write_table(forecasts, table)
    note(summary(forecasts))
    show_forecasts(forecasts.filter(status="open")[:10])
    note(f"All the forecasts are in {table}.")
    deliver_report(forecast_page(forecaster, log, deadline=DEADLINE, name=claims.name), report)
    note(f"For your own log: casecast forecast LOG --deadline {DEADLINE} --report report.html")


def _new_files(folder: Path | None) -> list[Path]:
    """The demo was not given these names, so it may replace nothing that has one."""
    if folder is None:
        names = (f"casecast-demo-{number}".removesuffix("-1") for number in itertools.count(1))
        folder = Path(next(name for name in names if not os.path.lexists(name)))
    files = [folder.expanduser() / name for name in FILES]
    for file in filter(os.path.lexists, files):
        raise CasecastError(f"{file} exists, and the demo would replace it. Name another --folder.")
    try:
        files[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CasecastError(f"Cannot make the folder {folder}: {error.strerror}. Name another --folder.") from error
    return files
