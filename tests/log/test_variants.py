import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casecast import read_log
from casecast.log.variants import prefix_ids, variant_ids, variant_table, variant_weights


@given(st.lists(st.text("abc", min_size=1, max_size=6), min_size=1, max_size=12))
def test_equal_prefixes_and_only_they_share_an_id(log_of, traces):
    numbers = {}
    expected = [numbers.setdefault(t[: end + 1], len(numbers)) for t in traces for end in range(len(t))]
    assert prefix_ids(log_of(*traces)).tolist() == expected


def test_long_mirrored_traces_are_told_apart(log_of):
    thue_morse = ["ab"[number.bit_count() % 2] for number in range(4096)]  # these collide in any polynomial hash
    assert variant_ids(log_of(thue_morse, ["ab"[x == "a"] for x in thue_morse])).tolist() == [0, 1]


def test_variants_are_ranked_and_balanced(log_of):
    log = log_of("ac", "ab", "ab", "ab")
    assert variant_table(log).select("cases", "activities").rows() == [(3, ["a", "b"]), (1, ["a", "c"])]
    assert variant_weights(log) == pytest.approx([2, 2 / 3, 2 / 3, 2 / 3])


def test_road_traffic_has_the_papers_table_1(shared):
    covered = variant_table(read_log(shared / "logs/road_traffic.xes.gz"))["covered"]
    ranks = np.array([1, 2, 4, 7, 17, 131, 231])
    assert covered[ranks - 1].to_list() == [56_482, 102_853, 132_758, 142_926, 148_887, 150_270, 150_370]
