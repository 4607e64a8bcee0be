from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.worklist import show_forecasts, summary
from casecast.errors import CasecastError
from casecast.progress import note


def demo(
    folder: Annotated[Path, Option(help="Where the log and the results go.")] = Path("casecast-demo"),
) -> None:
    """Forecast a built-in log of expense claims."""
    from casecast import Forecaster, generate_log, write_log
    from casecast.log.write import write_table

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CasecastError(
            f"Cannot make the folder {folder}: {error.strerror}. Name another with --folder."
        ) from error
    log = generate_log()
    write_log(log, folder / "claims.csv")
    note(f"A made-up log of {log.n_cases:,} expense claims is in {folder / 'claims.csv'}.")
    forecasts = Forecaster().fit(log).predict(log)
    write_table(forecasts, folder / "forecasts.csv")
    note(summary(forecasts))
    show_forecasts(forecasts[:10])
    note(f"All the forecasts are in {folder / 'forecasts.csv'}. For your own log: casecast forecast LOG")
