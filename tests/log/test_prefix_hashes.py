import numpy as np
import pytest

from casecast.log.prefix_hashes import PrefixHasher


@pytest.mark.parametrize("activities", [3, 64, 200])
def test_the_activities_of_a_prefix_match_a_plain_recount(activities):
    random = np.random.default_rng(0)
    codes, first = random.integers(activities, size=600), np.array([0, 1, 5, 300, 590])
    rows = np.sort(random.choice(len(codes), 200, replace=False))
    held = [frozenset(codes[first[first <= row][-1] : row + 1].tolist()) for row in rows]
    hasher, asked = PrefixHasher(codes, first, rows), random.integers(activities + 70, size=(len(rows), 20))
    recounted = [[code in own for code in wanted] for own, wanted in zip(held, asked.tolist(), strict=True)]
    assert hasher.has_met(asked).tolist() == recounted
    assert len(set(zip(hasher.met.tolist(), held, strict=True))) == len(set(held)) == len(set(hasher.met.tolist()))
