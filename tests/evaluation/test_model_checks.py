from dataclasses import dataclass, replace

import numpy as np
import pytest
from own_models import Commonest

from casecast import check_model
from casecast.models.last_activity import LastActivity
from casecast.survival.curves import Curves


@dataclass
class Own(LastActivity):
    name = "own"


@dataclass
class Hesitant(LastActivity):
    def chances(self, log, rows):
        return super().chances(log, rows) + 0.2


@dataclass
class Hasty(LastActivity):
    def predict(self, log, rows, idle):
        belief = super().predict(log, rows, idle)
        return replace(belief, after=Curves(belief.after.edges / 4, belief.after.survival))


@dataclass
class Peeking(LastActivity):
    def chances(self, log, rows):
        following = np.where(log.followed, np.roll(log.codes(self.activities), -1), len(self.activities))
        return super().chances(log, rows) + np.eye(len(self.activities) + 1)[following[rows]]


def test_a_sound_model_of_ones_own_passes():
    check_model(Own())


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Commonest, "it_has_skill: its error in the next activity"),
        (Hesitant, "it_is_calibrated: the chance of the next activity"),
        (Hasty, "it_is_calibrated: its 80% intervals"),
        (Peeking, "removing_later_events_changes_no_forecast"),
    ],
)
def test_a_faulty_model_fails_with_the_cause(model, fault):
    with pytest.raises(AssertionError, match=fault):
        check_model(model())
