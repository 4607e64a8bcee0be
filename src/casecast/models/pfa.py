"""The regularised probabilistic finite automaton, RegPFA (Breuker et al., MIS Quarterly 2016)."""

from dataclasses import dataclass

from casecast.models.bayes.model import AutomatonModel
from casecast.models.bayes.structure import Structure


@dataclass
class Pfa(AutomatonModel):
    """A hidden state gives the activity, and the two together give the next state.

    RegPFA (Breuker et al., MIS Quarterly 2016). Its settings are those of `AutomatonModel`.

    >>> import casecast
    >>> model = casecast.Forecaster(Pfa(states=12)).fit(casecast.generate_log(200)).model
    >>> model.automaton.pruned()["activity"][0]
    'Submit claim'
    """

    name = "pfa"

    def structure(self, states: int) -> Structure:
        return Structure.pfa(states)
