"""A set of rules, and what it makes of a model's forecasts."""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from casecast.errors import CasecastError, unknown
from casecast.forecast.rules.automaton import Automaton, Choices, contradiction
from casecast.forecast.rules.constraints import Rule, names_in, parse_rules
from casecast.log import EventLog
from casecast.prediction.prediction import Prediction
from casecast.progress import note, warn
from casecast.storage import Stored
from casecast.survival.status import OPEN
from casecast.toml import read_toml

MAX_RULES, MAX_ACTIVITIES = 1_000, 150
DOUBTFUL = 0.1  # the share of cases that may break the rules without a warning


class Rules(Stored):
    """Rules from a TOML file, or from a mapping of the same form.

    >>> print(Rules({"precedence": [{"first": "Approve", "then": "Pay"}], "at_most": {"Pay": 1}}))
    Pay only after Approve
    Pay at most once
    """

    rules: list[Rule]
    declared: list[str]
    names: list[str]

    def __init__(self, source: Mapping[str, Any] | str | os.PathLike[str]) -> None:
        document = source if isinstance(source, Mapping) else read_toml(source)
        self.rules = list(parse_rules(document))
        self.declared = names_in("activities", document.get("activities", []), least=0)
        """Activities that are real, though a log may lack them."""
        self.names = list(dict.fromkeys(name for rule in self.rules for name in (*rule.first, *rule.then)))
        if len(self.rules) > MAX_RULES or len(self.names) > MAX_ACTIVITIES:
            raise CasecastError(
                f"The limit is {MAX_RULES:,} rules about {MAX_ACTIVITIES} activities. Keep the main ones."
            )
        if found := contradiction(self.rules):
            activity, clashing = found
            loss = "no case can finish" if activity is None else f"no case can have {activity!r} and finish"
            listed = "; ".join(f"'{rule}'" for rule in clashing)
            raise CasecastError(f"These rules contradict each other, so that {loss}: {listed}. Drop or change one.")

    def __str__(self) -> str:
        return "\n".join(map(str, self.rules))

    @cached_property
    def _automaton(self) -> Automaton:
        return Automaton(self.rules, self.names)

    def checked(self, activities: Sequence[str]) -> Self:
        """Refuses a name that is not among a log's activities. The rules returned suit any part of that log."""
        for name in self.names:
            if name not in activities and name not in self.declared:
                mend = f'If it is real and the log lacks it, declare it in the rules: activities = ["{name}"]'
                raise CasecastError(f"In the rules: {unknown('activity', name, activities)} {mend}")
        checked = copy.copy(self)
        checked.declared = self.names
        return checked

    def review(self, log: EventLog) -> None:
        """Says how well the cases that are learnt from keep the rules."""
        _, which = self._automaton.breaches(log, log.codes(self.names))
        if not len(broken := which[which >= 0]):
            note(f"Forecasts obey {len(self.rules):,} rules, which no event in the log breaks.")
            return
        commonest = self.rules[np.bincount(broken).argmax()]
        said = f"{len(broken):,} of {log.n_cases:,} cases break a rule, most often '{commonest}'."
        warn(f"{said} Forecasts obey it all the same.") if len(broken) > DOUBTFUL * log.n_cases else note(said)

    def _letters(self, prediction: Prediction) -> np.ndarray:
        """An activity that the rules name is itself, and any other is what the model takes it for."""
        own = prediction.log.codes(self.names)
        return np.where(own < len(self.names), own, prediction.seen.codes(self.names))

    def _states(self, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
        """The distinct states, and which of them each row is in."""
        states = np.ascontiguousarray(
            self._automaton.states(prediction.log, self._letters(prediction), prediction.rows)
        )
        keys = states.view(np.dtype((np.void, states.shape[1] * states.itemsize))).ravel()
        _, example, which = np.unique(keys, return_index=True, return_inverse=True)
        return states[example], which

    def _choices(self, prediction: Prediction) -> Choices:
        states, which = self._states(prediction)
        found = [self._automaton.choices(state) for state in [*states, self._automaton.start]]
        return Choices(*(np.array(part)[which] for part in zip(*found, strict=True)))

    def _letter_of(self, activities: Sequence[str]) -> list[int]:
        place = {name: letter for letter, name in enumerate(self.names)}
        return [place.get(name, len(self.names)) for name in activities]

    def obeyed(self, prediction: Prediction) -> Prediction:
        """The prediction without forbidden activities, and without an end while an obligation is open."""
        belief, choices, letters = prediction.belief, self._choices(prediction), self._letter_of(prediction.activities)
        allowed = choices.allowed[:, letters]
        stuck = allowed.sum(axis=1) == 0
        chances = (belief.next + np.float32(1e-12)) * (allowed | stuck[:, None])
        kept = chances.sum(axis=1, dtype=np.float64)
        # An obligation that only an activity unknown to the model can meet must not keep the case open for ever.
        owing = (choices.due & self._automaton.meets[:, letters].any(axis=1)).any(axis=1)
        p_end = belief.p_end / np.maximum(belief.p_end + (1 - belief.p_end) * kept, 1e-300)
        p_end = np.where(stuck, 1, p_end * ~owing)
        return replace(
            prediction, belief=replace(belief, next=(chances / kept[:, None]).astype(np.float32), p_end=p_end)
        )

    def broken(self, prediction: Prediction) -> pl.Series:
        """For each row, the first rule that its case has broken, can no longer keep, or stopped without keeping."""
        row, which = (
            part[prediction.log.case_of[prediction.rows]]
            for part in self._automaton.breaches(prediction.log, self._letters(prediction))
        )
        choices = self._choices(prediction)
        owed = choices.missed | choices.due & (prediction.status != OPEN)[:, None]
        first_owed = np.column_stack([owed, np.ones(len(owed), dtype=bool)]).argmax(axis=1)
        numbers = np.where(row <= prediction.rows, which, np.array([*self._automaton.obliged, -1])[first_owed])
        return pl.Series("broken_rule", [*map(str, self.rules), None], pl.String)[numbers]

    def mended(self, prediction: Prediction, paths: list[list[int]]) -> list[list[str]]:
        """The paths without their forbidden steps, and with those that they skip or still owe."""
        automaton, (states, which), letters = (
            self._automaton,
            self._states(prediction),
            self._letter_of(prediction.activities),
        )

        def mend(state: np.ndarray, path: Sequence[int]) -> list[str]:
            walked: list[tuple[str, np.ndarray]] = []
            for code in path:
                steps = [(prediction.activities[code], letters[code])]
                if not automaton.choices(state).allowed[letters[code]]:
                    way = automaton.way_out(state, letters[code]) or []
                    way = way[: way.index(letters[code]) + 1] if letters[code] in way else []
                    steps = [(self.names[letter], letter) for letter in way[:-1]] + steps[: len(way)]
                for name, letter in steps:
                    walked.append((name, state))
                    state = automaton.after(state)[letter]
            while (rest := automaton.way_out(state)) is None and walked:
                _, state = walked.pop()
            return [name for name, _ in walked] + [self.names[letter] for letter in rest or []]

        keys = list(zip(which.tolist(), map(tuple, paths), strict=True))
        known = {key: mend(states[key[0]], key[1]) for key in set(keys)}
        return [known[key] for key in keys]
