"""Model files of released formats open in every later release. The files here are never rewritten."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import Forecaster, simulate

FILES = sorted(Path(__file__).parent.glob("format-*/*.casecast"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_stored_model_gives_the_forecasts_that_it_gave(file):
    forecaster, log = Forecaster.load(file), file.with_name("log.csv")
    then = pl.read_parquet(file.with_name("forecasts.parquet")).filter(model=file.stem).drop("model")
    then = then.select(column for column in then if column.count())
    now = forecaster.predict(log, every_event=True, paths=True)
    assert_frame_equal(now.select(then.columns), then, rel_tol=1e-2, abs_tol=1e-3)
    assert simulate(forecaster, 3).n_cases == 3
    assert forecaster.fresh().model.name == forecaster.model.name
