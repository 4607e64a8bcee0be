"""Files that release 0.1.0 wrote under scikit-learn 1.6.1, with its forecasts after every event of `LOG`."""

import io
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from casecast import CasecastError, Forecaster, storage

FOLDER = Path(__file__).with_name("scikit-learn-1.6")
LOG = FOLDER.with_name("format-1") / "log.csv"
BUILT_IN = ["forest", "tree", "logistic", "boosting"]  # the first three have a linear, forest and boosting regressor


@pytest.mark.parametrize("name", [*BUILT_IN, "own-tree"])
def test_a_model_gives_the_forecasts_that_it_gave(name):
    then = pl.read_parquet(FOLDER / "forecasts.parquet").filter(model=name).drop("model", "next_at", "finish_at")
    loaded = Forecaster.load(FOLDER / f"{name}.casecast")
    for forecaster in loaded, Forecaster.load(storage.dumps(loaded)):
        now = forecaster.predict(LOG, every_event=True)
        assert_frame_equal(now.select(then.columns), then, rel_tol=1e-4, abs_tol=1e-5)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_estimator_is_saved_again_as_arrays(name):
    saved = storage.dumps(Forecaster.load(FOLDER / f"{name}.casecast").model)
    assert zipfile.ZipFile(io.BytesIO(saved)).namelist() == ["casecast.json", "arrays.safetensors"]


def test_an_own_estimator_that_runs_is_used_with_a_warning_and_can_be_trained_again(claims, caplog):
    forecaster = Forecaster.load(FOLDER / "own-tree.casecast")
    assert "DecisionTreeClassifier was saved under scikit-learn 1.6.1" in caplog.text
    assert forecaster.fresh().fit(claims).predict(claims).height


def test_an_own_estimator_that_does_not_load_names_the_version_to_install():
    with pytest.raises(CasecastError, match=r"Install scikit-learn==1\.6\.1,"):
        Forecaster.load(FOLDER / "own-boosting.casecast")
