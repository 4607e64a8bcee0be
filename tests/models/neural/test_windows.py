import numpy as np
import polars as pl
import pytest

from casecast import CasecastError
from casecast.models.neural import prefix_table
from casecast.models.neural.windows import PADDING, WindowExamples, Windows, completed_times
from casecast.survival.history import History
from casecast.survival.transitions import TransitionCurves


def history_of(log, **keywords):
    return History.of(log, log.events["timestamp"].max(), **keywords)


def examples_of(history, length, horizon=1):
    return WindowExamples(history, TransitionCurves(history), Windows(history.log, history.activities, length), horizon)


def test_the_prefix_table_is_the_papers_worked_example(log_of):
    table = prefix_table(log_of("abcde"), window=3)
    assert table["prefix"].to_list() == [[None, None, "a"], [None, "a", "b"], ["a", "b", "c"], ["b", "c", "d"]]
    assert table["suffix"].to_list() == [["b"], ["c"], ["d"], ["e"]]
    assert table["elapsed_seconds"].to_list() == [3600] * 4


def test_a_window_never_reaches_into_another_case(log_of):
    table = prefix_table(log_of("ab", "x", "cd"), window=2, suffix=2)
    assert table.select("case", "prefix", "suffix").rows() == [
        ("c0", [None, "a"], ["b", None]),
        ("c2", [None, "c"], ["d", None]),
    ]


def test_cases_of_one_event_give_an_empty_table(log_of):
    assert prefix_table(log_of("a", "b")).is_empty()


def test_an_empty_window_is_refused(log_of):
    with pytest.raises(CasecastError, match="at least one"):
        prefix_table(log_of("ab"), window=0)


def test_windows_are_alike_exactly_when_their_activities_are(claims):
    windows, rows = Windows(claims, claims.activities, 4), np.arange(len(claims))
    distinct, like = windows.distinct(rows)
    everything = windows.at(rows)["window"]
    np.testing.assert_array_equal(windows.at(distinct)["window"][like], everything)
    assert len(distinct) == len(np.unique(everything, axis=0))


def test_a_repeated_window_is_one_example_with_its_count(log_of):
    examples = examples_of(history_of(log_of(*["ab"] * 5, *["ac"] * 2), all_closed=True), 2)
    batch = examples.batch(np.arange(len(examples.weights)))
    found = zip(batch["window"].tolist(), batch["labels"][:, 0].tolist(), examples.weights.tolist(), strict=True)
    a, b, c, end = range(4)
    assert sorted(found) == [([PADDING, a], b, 5), ([PADDING, a], c, 2), ([a, b], end, 5), ([a, c], end, 2)]


def test_an_unfinished_path_has_no_end(log_of):
    log = log_of("abc", "abc", "xbc")
    history = History.of(log, log.events["timestamp"][-2], all_closed=True)
    examples = examples_of(history, 3, horizon=4)
    batch, (b, a, c, end) = examples.batch(np.arange(len(examples.weights))), (0, 1, 2, 4)
    labels = dict(zip(map(tuple, batch["window"].tolist()), batch["labels"].tolist(), strict=True))
    assert labels[PADDING, PADDING, a] == [b, c, end, PADDING]
    assert labels[PADDING, PADDING, 3] == [b, PADDING, PADDING, PADDING]
    assert batch["counts"][(batch["window"] == [PADDING, 3, b]).all(axis=1), 0] == 0


def test_a_censored_time_is_completed_and_a_known_one_is_kept(claims):
    history = history_of(claims)
    times, log = completed_times(history, TransitionCurves(history)), history.log
    still_open = log.last[history.p_closed < 0.5]
    assert len(still_open) and (times[still_open, 0] > history.wait[still_open]).all()
    np.testing.assert_array_equal(times[log.followed, 0], history.wait[log.followed])


def test_a_frame_will_do_for_a_log(claims):
    frame = claims.events.select("case", "activity", pl.col("timestamp"))
    assert len(prefix_table(frame)) == len(claims) - claims.n_cases
