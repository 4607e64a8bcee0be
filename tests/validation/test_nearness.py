import numpy as np
import pytest
from scipy.stats import ks_2samp

from casecast import generate_log
from casecast.validation.nearness import nearness


def test_overlaps_are_those_worked_by_hand(log_of):
    near = nearness(log_of("ab", "ab", "ac", "ac"), log_of("ab", "abc"))
    assert near["variants"] == pytest.approx(1 / 2)
    # Start-a, a-b, b-end and c-end: 4, 2, 2, 2 of 12 pairs against 2, 2, 1, 1 of 7.
    assert near["directly-follows"] == pytest.approx(2 / 7 + 2 / 12 + 1 / 7 + 1 / 7)
    assert (near["durations"], near["waits"]) == pytest.approx((1 / 2, 1))


def test_logs_with_nothing_in_common_score_zero(log_of):
    assert max(nearness(log_of("abc"), log_of("x")).values()) == pytest.approx(0)


def test_durations_agree_with_scipy():
    logs = generate_log(200), generate_log(300, seed=1, finished=True)
    days = [np.round(log.days[log.last] - log.days[log.first], 7) for log in logs]
    assert nearness(*logs)["durations"] == pytest.approx(1 - ks_2samp(*days).statistic)
