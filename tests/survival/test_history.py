from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, EventLog, generate_log
from casecast.models.last_activity import LastActivity
from casecast.survival.history import History
from casecast.survival.relevance import relevance
from casecast.survival.status import STALLED

CUT = datetime(2024, 10, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def whole():
    return generate_log(1500, finished=True)


def test_open_cases_are_told_from_finished_ones(whole):
    history = History.of(whole, CUT)
    going = whole.lengths[: history.log.n_cases] > history.log.lengths
    assert going.sum() > 30
    assert ((history.p_closed < 0.5) == going).mean() > 0.995


def test_forgotten_cases_are_stalled_not_finished(whole):
    history = History.of(whole, CUT)
    forgotten = (history.log.lengths == 2) & (history.wait[history.log.last] > 60)
    assert forgotten.sum() > 3
    assert (history.status[forgotten] == STALLED).all()
    assert not history.finished[forgotten].any()


def test_all_closed_still_censors_the_cases_that_the_cut_shortens(whole):
    history = History.of(whole, CUT, all_closed=True)
    assert (history.p_closed == (whole.lengths[: history.log.n_cases] == history.log.lengths)).all()


def test_a_log_without_a_second_event_is_refused(log_of):
    with pytest.raises(CasecastError, match="nothing to learn"):
        History.of(log_of("a", "b"), CUT)


def two_speeds(cases=4000):
    """Cases begin over 200 days. Half take 'Quick' after about a day, and half 'Slow' after about 60."""
    random = np.random.default_rng(0)
    start, slow = random.uniform(0, 200, cases), random.random(cases) < 0.5
    days = np.append(start, start + np.where(slow, 60, 1) * random.uniform(0.5, 1.5, cases))
    return EventLog.ordered(
        pl.DataFrame(
            {
                "case": np.tile(np.arange(cases), 2).astype(str),
                "activity": ["Open"] * cases + np.where(slow, "Slow", "Quick").tolist(),
                "timestamp": pl.Series((days * 86_400e6).astype(int)).cast(pl.Datetime("us", "UTC")),
            }
        )
    )


DAY_200 = datetime.fromtimestamp(200 * 86_400, UTC)


def test_open_cases_count_as_censored_so_slow_branches_keep_their_share():
    history = History.of(two_speeds(), DAY_200)
    slow = history.activities.index("Slow")
    assert (history.next[history.log.followed] == slow).mean() < 0.43
    model = LastActivity().fit(history)
    fresh, quiet = model.predict(history.log, history.log.first[:2], np.array([0.0, 10.0])).next[:, slow]
    assert fresh == pytest.approx(0.5, abs=0.03)
    assert quiet > 0.98


def test_in_a_log_of_finished_cases_the_quick_recent_ones_do_not_mislead():
    log = two_speeds()
    history = History.of(log.cases(log.days[log.last] < 200), DAY_200, all_closed=True)
    first = history.log.first
    slow = history.next[first] == history.activities.index("Slow")
    assert slow.mean() < 0.43
    assert np.average(slow, weights=relevance(history).next[first]) == pytest.approx(0.5, abs=0.04)


def test_recent_cases_weigh_more_only_where_the_process_drifts(log_of):
    random = np.random.default_rng(0)
    steady = random.choice(["ab", "ac"], 600).tolist()
    changed = ["ab"] * 420 + ["ac"] * 180
    late = datetime(2030, 1, 1, tzinfo=UTC)
    weights = [relevance(History.of(log_of(*traces), late)).next for traces in (steady, changed)]
    assert weights[0][-1] == pytest.approx(weights[0][0])
    assert weights[1][-1] > 5 * weights[1][0]


def test_a_split_in_time_is_purged_and_censors_the_cases_that_it_cuts(whole):
    history = History.of(whole, CUT)
    earlier, later = history.split()
    assert earlier.log.days.max() <= earlier.now == later.log.days.min()
    cut_short = earlier.log.lengths < history.log.lengths[: earlier.log.n_cases]
    assert cut_short.sum() > 20
    assert not earlier.p_closed[cut_short].any()
