from itertools import permutations

import pytest

from casecast import Forecaster


def test_a_path_begins_with_the_next_activity_also_in_a_new_order_of_steps(log_of):
    forecaster = Forecaster("last-activity").fit(log_of(*["sbaz"] * 30, *["tabz"] * 90), all_closed=True)
    # Having met s and a, with b next, is not having met s and b, with a next.
    assert forecaster.predict(log_of("sa"), paths=True, all_cases=True)["next_activity", "path"].row(0) == (
        "b",
        ["b", "z"],
    )


def test_that_holds_where_steps_come_in_any_order(log_of):
    traces = ["".join(order) for order in permutations("abcde")]
    log = log_of(*traces, *traces[::7] * 20)
    rows = Forecaster("markov").fit(log, all_closed=True).predict(log, every_event=True, paths=True)
    assert (rows["path"].list.first() == rows["next_activity"]).all()


@pytest.mark.parametrize("until", [[], ["Approve by director"]])
def test_every_path_begins_with_its_row_s_next_activity(claims, until):
    rows = Forecaster(until=until).fit(claims).predict(claims, every_event=True, paths=True)
    assert (rows["path"].list.first() == rows["next_activity"]).all()


def test_next_says_when_a_case_has_probably_ended(log_of, caplog):
    forecaster = Forecaster("markov").fit(log_of(*["abc"] * 50))
    forecaster.next_activities(["a", "b"])
    assert "probably ended" not in caplog.text
    forecaster.next_activities(["a", "b", "c"])
    assert "probably ended here" in caplog.text
