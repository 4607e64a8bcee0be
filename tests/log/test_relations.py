import pytest

from casecast import read_log
from casecast.log.relations import Relations


def test_dependencies_are_the_heuristics_miners(log_of):
    table = Relations(log_of(*["abc"] * 3, "acb", "abb")).dependencies
    found = {a + b: value for a, b, value in table.select("source", "target", "dependency").iter_rows()}
    assert found == pytest.approx({"ab": 4 / 5, "bc": 2 / 5, "cb": -2 / 5, "ac": 1 / 2, "bb": 1 / 2})


def test_a_loop_and_a_slip_are_not_concurrency(log_of):
    assert Relations(log_of(*["abcbcd", "abcd"] * 20)).parallel_sets == []
    assert Relations(log_of(*["abcd"] * 50, "acbd")).parallel_sets == []


def test_a_split_is_parallel_or_exclusive(log_of):
    relations = Relations(log_of(*["abcdx", "acbdy"] * 20))
    assert relations.parallel_sets == [["b", "c"]]
    assert relations.choices.select("after", "a", "b", "both").rows() == [("d", "x", "y", 0)]


def test_the_patients_tests_are_parallel_and_the_scan_is_optional(shared):
    relations = Relations(read_log(shared / "logs/patient_treatment.csv.gz"))
    assert relations.parallel_sets == [["Blood test", "Physical test", "X-ray scan"]]
    optionality = dict(relations.activities.select("activity", "optionality").rows())
    assert [optionality[name] for name in relations.parallel_sets[0]] == [0, 0, 0.1]
