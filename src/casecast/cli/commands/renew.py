from pathlib import Path
from typing import Annotated

from typer import Option

from casecast.cli.options import AsOf, ModelArgument, TrainedUntil
from casecast.cli.output import announce_as_of, load_model, show
from casecast.cli.source import LogArgument, Source
from casecast.errors import CasecastError
from casecast.files import replacing
from casecast.progress import note


def renew(
    model: ModelArgument,
    log: LogArgument = "",
    *,
    until: TrainedUntil = None,
    as_of: AsOf = None,
    roll_back: Annotated[bool, Option("--roll-back", help="Put back the model from before the last renewal.")] = False,
    source: Source,
) -> None:
    """Retrain a saved model, and replace it only if the new one wins on the latest cases."""
    from casecast import monitor
    from casecast.forecast.forecaster import Forecaster

    if roll_back == bool(log):
        raise CasecastError("Give either a LOG to learn from, or --roll-back.")
    model = model.expanduser()
    previous = model.parent / f"{model.name}.previous"
    if roll_back:
        if not previous.is_file():
            raise CasecastError(f"There is no earlier model to roll back to: {previous} does not exist.")
        Forecaster.load(previous)  # a damaged one must not replace a sound one
        _copy(previous, model)
        print(f"Put back the model from {previous}.")
        return
    forecaster = load_model(model, until)
    events = source.read(log, like=forecaster.read_options)
    renewal = monitor.renew(forecaster, events, as_of=announce_as_of(events, as_of))
    if renewal.promoted:
        _copy(model, previous)
        renewal.forecaster.save(model)
        note(f"Wrote the model to {model}. The earlier one is in {previous}; --roll-back puts it back.")
    if renewal.scores is not None:
        show(renewal.scores)
    print(renewal.verdict)


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        draft.chmod(source.stat().st_mode)
        draft.write_bytes(source.read_bytes())
