"""Fixtures for the tests of `Caseload` and its verbs: one fit serves them all."""

from datetime import UTC, datetime

import pytest

from casecast import Forecaster, generate_log

CUT = datetime(2024, 10, 16, 12, tzinfo=UTC)


@pytest.fixture(scope="session")
def whole_log():
    return generate_log(2500, finished=True)


@pytest.fixture(scope="session")
def caseload(whole_log):
    return Forecaster(outcomes="occurs Reject claim").fit(whole_log, as_of=CUT).caseload(whole_log, as_of=CUT)


@pytest.fixture(scope="session")
def caseload_rows(caseload, whole_log):
    return caseload.forecaster.predict(whole_log, as_of=CUT, keep=["receipt", "department", "amount"])
