import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from casecast import CasecastError, Forecaster, generate_log, storage
from casecast.encoding import make_encoding
from casecast.forecast.targets import targets
from casecast.models.estimator import Estimator
from casecast.models.foreign import Foreign

LATER = generate_log(150, seed=1, finished=True)


@pytest.mark.parametrize(
    "model",
    [
        Estimator(RandomForestClassifier(10, min_samples_leaf=5), "last-n:n=20"),
        Estimator("logistic", make_encoding("last-n+data-flow")),
        Estimator(LinearSVC(), "last-n"),
        Estimator(KNeighborsClassifier(15, algorithm="brute"), "word2vec"),
        Estimator(GaussianNB(var_smoothing=0.01), "last-n:n=20"),
        Estimator("tree", "last-n+inter-case", regressor="linear"),
    ],
    ids=["forest", "pipeline", "no chances", "no weights", "no sparse input", "across cases"],
)
def test_any_estimator_on_any_encoding_learns_and_is_saved(claims, tmp_path, model):
    forecaster = Forecaster(model).fit(claims)
    forecasts = forecaster.predict(LATER, every_event=True)
    assert (forecasts["next_activity"] == targets(LATER)["next_activity"]).mean() > 0.6  # guessing: 0.2
    forecaster.save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model")
    assert loaded.predict(LATER, every_event=True).equals(forecasts)
    assert loaded.model.across_cases == ("inter-case" in str(model.encoding))


def test_a_regressor_sharpens_the_times_and_keeps_the_intervals_honest():
    log, truth, errors = generate_log(1500), targets(LATER, all_closed=True)["remaining_days"], []
    going = truth > 0
    for regressor in None, "boosting":
        found = Forecaster(Estimator("tree", "last-n", regressor)).fit(log).predict(LATER, every_event=True)
        informed = Forecaster(Estimator("tree", "default", regressor)).fit(log).predict(LATER, every_event=True)
        errors.append([(rows["remaining_days"] - truth).filter(going).abs().mean() for rows in (found, informed)])
    assert errors[1][1] < 0.95 * min(errors[1][0], errors[0][1])
    inside = truth.is_between(informed["remaining_days_low"], informed["remaining_days_high"]).filter(going)
    assert 0.72 < inside.mean() < 0.88


def test_an_untrusted_type_is_neither_saved_nor_loaded(monkeypatch):
    foreign = Foreign(make_pipeline(FunctionTransformer(abs), DecisionTreeClassifier()))
    with pytest.raises(CasecastError, match=r"not trusted.*builtins\.abs"):
        storage.dumps(foreign)
    with monkeypatch.context() as patch:
        patch.setattr(Foreign, "trusted", ["builtins.abs"])
        data = storage.dumps(foreign)
    with pytest.raises(CasecastError, match=r"not trusted.*builtins\.abs"):
        storage.load(data)


@pytest.mark.parametrize(
    ("estimator", "indices"),
    [
        (RandomForestClassifier(2), lambda forest: forest.estimators_[1].tree_.children_left),
        (GradientBoostingClassifier(n_estimators=2), lambda boosted: boosted.estimators_[1, 0].tree_.feature),
        (HistGradientBoostingClassifier(max_iter=2), lambda boosted: boosted._predictors[1][0].nodes["right"]),
    ],
)
def test_a_damaged_tree_is_refused(estimator, indices):
    estimator.fit(np.arange(100)[:, None], np.arange(100) < 50)
    assert storage.load(storage.dumps(Foreign(estimator))).estimator.predict([[3]]).tolist() == [True]
    indices(estimator)[0] = 1000
    with pytest.raises(CasecastError, match="tree in the model file is damaged"):
        storage.load(storage.dumps(Foreign(estimator)))


@pytest.mark.parametrize(
    ("given", "message"), [("forrest", "Did you mean"), (Ridge(), "not a scikit-learn classifier")]
)
def test_what_is_no_classifier_is_refused(claims, given, message):
    with pytest.raises(CasecastError, match=message):
        Forecaster(Estimator(given)).fit(claims)
