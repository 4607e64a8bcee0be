"""The hidden Markov model."""

from dataclasses import dataclass

from casecast.models.bayes.model import AutomatonModel
from casecast.models.bayes.structure import Structure


@dataclass
class Hmm(AutomatonModel):
    """A hidden state gives the activity and the next state. Learnt by Baum–Welch.

    Its settings are those of `AutomatonModel`.
    """

    name = "hmm"

    def structure(self, states: int) -> Structure:
        return Structure.hmm(states)
