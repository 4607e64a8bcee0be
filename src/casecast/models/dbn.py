"""Dynamic Bayesian networks over a hidden state, the activity and its context."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.models.bayes.context import DERIVED, is_static
from casecast.models.bayes.em import Em
from casecast.models.bayes.model import NetworkModel
from casecast.models.bayes.search import Candidate, Search, memory_counts, state_counts
from casecast.models.bayes.structure import ROLES, Structure
from casecast.models.bayes.table import Smoothing
from casecast.progress import note, stage
from casecast.storage import fitted
from casecast.survival.history import History


@dataclass
class Dbn(NetworkModel):
    """A dynamic Bayesian network over a hidden state, the activity and attributes, learnt by EM.

    After Brunk et al., "Prediction of Business Process Instances with Dynamic Bayesian Networks". Without a structure,
    it searches greedily for one. It then has a `ranking` of the attributes, and a `summary` in words.

    >>> import casecast
    >>> model = casecast.Forecaster("dbn").fit(casecast.generate_log(600)).model
    >>> sorted(model.network.structure.context)
    ['amount', 'receipt']
    """

    name = "dbn"
    structure: Any = None
    """A `Structure` or its fields, a TOML file of them, or the role that `context` has in a PFA. Default: searched."""
    context: Sequence[str] = ()
    """The attributes that take that role, or that the search may choose from. Default for the search: all."""
    ranking: pl.DataFrame | None = fitted()
    summary: str | None = fitted()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.context = [self.context] if isinstance(self.context, str) else self.context
        if not isinstance(self.context, list | tuple) or not all(isinstance(name, str) for name in self.context):
            raise CasecastError(f'The context is an attribute or a list such as ["a", "b"], not {self.context!r}.')
        self.context = list(dict.fromkeys(self.context))
        if isinstance(self.structure, Mapping):
            self.structure = Structure.of(self.structure)
        elif isinstance(self.structure, os.PathLike) or str(self.structure).lower().endswith(".toml"):
            self.structure = Structure.read(self.structure)
        if isinstance(self.structure, Structure):
            if self.context or self.states:
                raise CasecastError("A structure of your own lists its context and its states. Drop those settings.")
        elif self.structure is not None:
            if str(self.structure) not in ROLES:
                raise unknown("structure", str(self.structure), [*ROLES, "a .toml file"])
            if not self.context:
                raise CasecastError(f"The {self.structure} structure needs an attribute: add --set context=COLUMN.")

    def learn(self, history: History, seed: int) -> None:
        self.ranking = self.summary = None
        own = isinstance(self.structure, Structure)
        for attribute in self.structure.context if own else self.context:
            if attribute not in (*history.log.attributes, *DERIVED):
                error = unknown("attribute", attribute, [*history.log.attributes, *DERIVED])
                raise CasecastError(f"{error} If it was left out of learning, --use brings it back.")
        with stage("Trying") as advance:
            search = Search(history, seed, advance)
            em = (self._own if own else self._ready_made if self.structure else self._searched)(search)
        self.keep(em, search, history)

    def _sized(self, counts: Sequence[int]) -> Sequence[int]:
        return [self.states] if self.states else counts

    def _own(self, search: Search) -> Em:
        search.trainer.em(self.structure, Smoothing())  # refuses an intractable one before any work
        flow = search.flow("control flow", [self.structure.control_flow()], self.pseudo_count)
        return search.finish(self.structure, flow.smoothing, self.restarts, flow.network)

    def _pfa(self, search: Search) -> Candidate:
        counts = self._sized(state_counts(len(self.activities)))
        return search.flow("pfa", list(map(Structure.pfa, counts)), self.pseudo_count)

    def _ready_made(self, search: Search) -> Em:
        flow = self._pfa(search)
        structure = flow.structure
        for attribute in self.context:
            static = is_static(search.history.log, attribute)
            structure = structure.with_context(attribute, self.structure, static=static)
        return search.finish_in_steps(flow, structure, flow.smoothing, self.restarts)

    def _searched(self, search: Search) -> Em:
        pfa = self._pfa(search)
        counts = self._sized(memory_counts(len(self.activities)))
        memory = search.flow("memory", list(map(Structure.memory, counts)), self.pseudo_count)
        flow = memory if memory.score < pfa.score else pfa
        offered = self.context or list(dict.fromkeys([*search.history.log.attributes, *DERIVED]))
        self.ranking = search.ranking(flow, offered)
        best, roles = search.context(flow, self.ranking.filter(pl.col("log_loss_gain") > 0)["attribute"].to_list())

        gains = [f"{name} {gain:+.3f}" for name, gain in self.ranking.select("attribute", "log_loss_gain")[:8].rows()]
        kind = "for each activity" if flow is memory else "in a PFA"
        lines = [f"What attributes add to the control flow (fall in log loss): {', '.join(gains)}."] if gains else []
        if untried := [name for name in offered if name not in self.ranking["attribute"]]:
            lines.append(f"Not tried, as the tables would be too large: {', '.join(untried)}.")
        states = f"{best.structure.states} hidden state{'s' * (best.structure.states > 1)}"
        lines.append(f"Chose {states} {kind}{'' if roles else ', and no context'}.")
        lines += [f"Chose {name!r} as {role} context: {ROLES[role]}." for name, role in roles.items()]
        lines.append(
            f"On the latest {search.later.log.n_cases:,} cases, which chose it: accuracy {best.scores.accuracy:.1%} "
            f"and log loss {best.scores.log_loss:.3f}, "
            f"against the PFA's {pfa.scores.accuracy:.1%} and {pfa.score:.3f}."
        )
        for line in lines:
            note(line)
        self.summary = "\n".join(lines)
        return search.finish_in_steps(flow, best.structure, best.smoothing, self.restarts)
