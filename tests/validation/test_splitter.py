import pytest

from casecast import CasecastError
from casecast.validation.splitter import TimeSplit


@pytest.mark.parametrize("overlap", [False, True])
def test_cases_stay_whole_and_training_comes_first(claims, overlap):
    events = claims.events.sample(fraction=1, shuffle=True, seed=0)
    splits = list(TimeSplit(4, overlap).split(events))
    assert len(splits) == 4
    for train, test in splits:
        for side in train, test:
            assert events["case"].is_in(events[side]["case"].implode()).sum() == len(side)
        assert not set(train) & set(test)
        assert (events[train]["timestamp"].max() < events[test]["timestamp"].min()) != overlap


def test_a_split_without_training_cases_is_refused(log_of):
    with pytest.raises(CasecastError, match="overlap"):
        list(TimeSplit(1).split(log_of("a" * 30, "ab")))
