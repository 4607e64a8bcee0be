"""Every registered model passes the public checks."""

import pytest

from casecast import Forecaster
from casecast.evaluation.model_checks import CHECKS, Subject
from casecast.models import MODELS, model_class, settings_of

QUICK = {"epochs": 4, "budget": 0.0}


def unfitted(name):
    kind = model_class(name)
    return kind(**{key: value for key, value in QUICK.items() if key in settings_of(kind)})


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in MODELS])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def subject(name):
    return Subject(unfitted(name))


@pytest.mark.parametrize("check", CHECKS)
def test_a_model_passes_the_check(subject, check):
    check(subject)


@pytest.mark.parametrize("traces", [["ab"], ["aa", "a"], ["abc", "ac", "abbc", "a"]])
def test_a_log_of_a_few_cases_gets_an_answer(name, log_of, traces):
    log = log_of(*traces)
    rows = Forecaster(unfitted(name), balance_variants=True).fit(log).predict(log, all_cases=True, paths=True)
    assert len(rows) == len(traces)
    assert rows["remaining_days_high"].is_finite().all()
