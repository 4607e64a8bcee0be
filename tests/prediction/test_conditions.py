import contextlib
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casecast import CasecastError, storage
from casecast.prediction.conditions import parse_condition

NAN = float("nan")


@pytest.fixture(scope="module")
def log(log_of):
    log = log_of("abc", "abbd", "ba")
    return log.with_events(
        log.events.with_columns(
            pl.Series("team", ["x", None, "R and D", "x", None, None, None, None, None]),
            pl.Series("amount", [1, 2, 30, None, 5, None, None, 7, 7]),
            pl.Series("case:paid", [True] * 3 + [False] * 6),
            pl.Series("due", [datetime(2024, 5, 1, tzinfo=UTC)] * 3 + [datetime(2024, 1, 1, tzinfo=UTC)] * 6),
        )
    )


@pytest.mark.parametrize(
    ("rule", "truth"),
    [
        ("duration > 2h", [0, 1, 0]),
        ("duration>=2 hours", [1, 1, 0]),
        ("length < 3", [0, 0, 1]),
        ('occurs "c"', [1, 0, 0]),
        ("occurs “c”", [1, 0, 0]),
        ("count of b = 2", [0, 1, 0]),
        ("Ends With d OR starts with b", [0, 1, 1]),
        ("occurs c or occurs d and length = 2", [1, 0, 0]),
        ("not (occurs c or occurs d)", [0, 0, 1]),
        ("team = 'R and D'", [1, 0, NAN]),
        ("team!=x", [1, 0, NAN]),
        ("team = x and occurs d", [0, 1, 0]),
        ("team = x or starts with b", [0, 1, 1]),
        ("amount > 6", [1, 0, 1]),
        ("case:paid = True", [1, 0, 0]),
        ("due > 2024-03-01", [1, 0, 0]),
    ],
)
def test_a_rule_is_true_of_the_right_cases(log, rule, truth):
    condition = storage.load(storage.dumps(parse_condition(rule).check(log)))
    np.testing.assert_array_equal(condition.truth(log), truth)


def test_an_open_case_is_unknown_until_the_rule_is_decided(log):
    none = np.zeros(3, bool)
    np.testing.assert_array_equal(parse_condition("occurs c").truth(log, none), [1, NAN, NAN])
    np.testing.assert_array_equal(parse_condition("ends with c").truth(log, none), [NAN] * 3)
    np.testing.assert_array_equal(parse_condition("duration < 2h").decided(log)[:3], [NAN, NAN, 0])


def test_a_rule_lists_what_it_mentions():
    rule = parse_condition("occurs Send back and (final state = lost or not ends with Pay) or duration > 1d")
    assert (rule.activities, rule.columns) == (["Send back", "Pay"], ["final state"])
    assert rule.measures == ["count", "duration"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("occurs Sned back", "Did you mean 'Send back'"),
        ("amuont > 3", "Did you mean 'amount'"),
        ("department = Reserch", "Did you mean 'Research'"),
        ("department > 3", "nothing to compare"),
        ("amount > much", "a number"),
        ("duration > 200", "not a duration"),
        ('occurs "Send back', "not closed"),
        ("(occurs Send back", "closing bracket"),
        ("", "a condition is missing"),
        ("__import__('os').getcwd()", "Cannot read"),
        ("(" * 500, "nested"),
        ("x" * 5000, "limit"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(claims, rule, message):
    with pytest.raises(CasecastError, match=message):
        parse_condition(rule).check(claims)


WORDS = (
    "duration length count of occurs starts ends with not and or ( ) > <= = != a b team amount due 2 2h x \" ' ! nan"
)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_text_is_a_rule_or_a_clear_refusal(log, text):
    with contextlib.suppress(CasecastError):
        assert len(parse_condition(text).check(log).truth(log)) == 3


SIGNS = st.sampled_from([">", ">=", "<", "<=", "=", "!="])
ATOMS = st.sampled_from(["occurs a", "ends with b", "starts with c"]) | st.builds(
    str.format, st.sampled_from(["duration {} {}h", "length {} {}", "count of b {} {}"]), SIGNS, st.integers(0, 4)
)
RULES = st.recursive(
    ATOMS, lambda rule: st.builds(str.format, st.sampled_from(["not {}", "({} and {})", "({} or {})"]), rule, rule)
)


@settings(max_examples=100)
@given(RULES, st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=6))
def test_what_a_prefix_decides_is_how_the_case_ends(log_of, rule, traces):
    log, condition = log_of(*traces), parse_condition(rule)
    decided, final = condition.decided(log), condition.truth(log)[log.case_of]
    assert not np.isnan(final).any()
    assert (np.isnan(decided) | (decided == final)).all()
