"""One EM iteration of `hmm` against one of hmmlearn: same sequences, same states, same starting tables, one run."""

import argparse

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from benchmarks.common import public_log, seconds, show
from casecast.models.bayes.em import Em
from casecast.models.bayes.network import Network, Observed
from casecast.models.bayes.structure import EVENT, STATE, Structure
from casecast.models.bayes.table import Smoothing

TARGETS = {"bpic2012": 3, "bpic2020_domestic": 20}
ITERATIONS = 5


def race(name: str, states: int) -> dict:
    """Both times include the set-up, and ours the tree of prefixes. hmmlearn runs its faster, scaled arithmetic."""
    log = public_log(name)
    observed = Observed(log.activities, {})

    def started() -> Em:
        prefixes = observed.prefixes(log)
        em = Em(Network(Structure.hmm(states), observed, prefixes), prefixes, Smoothing())
        em.randomise(np.random.default_rng(0))
        return em

    em = started()
    moves, emissions = (em.network.tables[node].chances for node in (STATE, EVENT))
    peer = CategoricalHMM(states, n_iter=ITERATIONS, tol=-np.inf, init_params="", implementation="scaling")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = moves[2, 0], moves[1], emissions[0]
    peer.n_features = emissions.shape[2]
    theirs = seconds(lambda: peer.fit(log.codes()[:, None], log.lengths)) / ITERATIONS
    np.testing.assert_allclose(em.lattice.expect().likelihood, peer.monitor_.history[0], rtol=1e-10)
    ours = seconds(lambda: started().run(ITERATIONS, tolerance=-np.inf)) / ITERATIONS
    times = {"hmmlearn_ms": 1000 * theirs, "casecast_ms": 1000 * ours}
    return {"log": name, "states": states, **times, "speedup": theirs / ours, "target": TARGETS[name]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--states", type=int, nargs="+", default=[10, 30])
    counts = parser.parse_args().states
    show([race(name, states) for name in TARGETS for states in counts])
