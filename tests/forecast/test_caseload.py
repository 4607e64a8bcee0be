from datetime import timedelta

import numpy as np
import pytest

from casecast import CasecastError, Forecaster, read_log


def test_the_quantiles_of_remaining_time_are_those_of_the_forecast(caseload, caseload_rows):
    both = caseload.remaining().join(caseload_rows, "case")
    assert len(both) == len(caseload_rows)
    assert np.allclose(both["remaining_days"].arr.get(12), both["remaining_days_right"])


def test_without_an_open_case_the_tables_are_empty(caseload, whole_log):
    done = whole_log.cases(np.flatnonzero(whole_log.lengths > 2)[:50])
    later = caseload.forecaster.caseload(done, as_of=caseload.as_of + timedelta(300))
    assert (len(later.reasons()), len(later.similar()), len(later.remaining())) == (0, 0, 0)
    assert later.workload().finishing["finishing_high"].sum() == 0


def test_a_log_without_times_has_reasons_and_surprises_but_no_workload(claims):
    log = read_log(claims.events.drop("timestamp"), untimed=True)
    caseload = Forecaster().fit(log).caseload(log)
    assert set(caseload.drivers()["unit"]) == {"chance"}
    assert caseload.unusual(50)["reason"].str.contains("ends with Check claim").any()
    with pytest.raises(CasecastError, match="no workload"):
        caseload.workload()


def test_an_unknown_case_or_period_is_refused(caseload):
    with pytest.raises(CasecastError, match="There is no case 'Claim x'"):
        caseload.reasons("Claim x")
    with pytest.raises(CasecastError, match="Did you mean 'week'"):
        caseload.workload("weeks")
