"""Rules as one automaton, built as far as it is used.

Its letters are the activities that the rules name, and one more for all others. A state is a vector: how often each
letter has occurred, as far as that matters, and then which obligations are open.
"""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from casecast.forecast.rules.constraints import Rule
from casecast.log import EventLog

SEARCH = 300  # states that are tried in the search for an end


class Choices(NamedTuple):
    allowed: np.ndarray
    """The letters that break no rule, and leave a way to meet the obligations."""
    due: np.ndarray
    """The open obligations that can still be met."""
    missed: np.ndarray
    """Those that cannot."""


def _any(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The Boolean matrix product."""
    return left.astype(np.float32) @ right.astype(np.float32) > 0


def _fixed_point(step: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    while not np.array_equal(following := step(start), start):
        start = following
    return start


class Automaton:
    def __init__(self, rules: Sequence[Rule], names: Sequence[str]) -> None:
        self.rules, self.size = rules, len(names) + 1
        self.first, self.then = (
            np.array([[*(name in side for name in names), False] for side in sides], dtype=bool).reshape(-1, self.size)
            for sides in ([rule.first for rule in rules], [rule.then for rule in rules])
        )
        own = np.eye(self.size, dtype=bool)
        self.bans, self.limit = np.zeros_like(own), np.full(self.size, np.inf)
        needs, obligations = [], []
        for number, (rule, first, then) in enumerate(zip(rules, self.first, self.then, strict=True)):
            if rule.kind == "precedence":
                needs += [(own[letter], first) for letter in np.flatnonzero(then)]
            elif rule.kind == "response":
                obligations.append((number, first, then, False))
            elif rule.kind == "ends":
                obligations.append((number, ~first, first, True))
            elif rule.kind == "not_succession":
                self.bans |= np.outer(first, then)
            elif rule.kind == "at_most":
                self.limit[first] = np.minimum(self.limit[first], rule.limit)
            else:
                self.bans |= np.outer(first, first) & ~own
            if rule.kind == "exclusive_choice":
                obligations.append((number, then, first, True))

        def matrix(rows: list[np.ndarray]) -> np.ndarray:
            return np.array(rows, dtype=bool).reshape(-1, self.size)

        self.needer = matrix([need[0] for need in needs])
        self.needed = matrix([need[1] for need in needs])
        self.obliged = [obligation[0] for obligation in obligations]
        """The number of each obligation's rule."""
        self.opens = matrix([obligation[1] for obligation in obligations])
        self.meets = matrix([obligation[2] for obligation in obligations])
        self.start = np.array([0] * self.size + [obligation[3] for obligation in obligations], dtype=np.int16)
        self.cap = np.where(np.isinf(self.limit), 1, np.maximum(self.limit, 1)).astype(np.int16)
        obligation, letter = np.nonzero(self.opens)
        self._debtor, self._owed = own[letter], self.meets[obligation] & ~self.bans[letter]
        self._enabling = self.needed & ~_any(self.needer, self.bans.T)
        self._choices: dict[bytes, Choices] = {}

    def states(self, log: EventLog, letters: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The state after each of these events."""
        offsets = np.arange(self.size) * len(log)
        keys = np.sort(offsets[letters] + np.arange(len(log)))
        stop = keys.searchsorted(offsets + rows[:, None], "right")
        counts = stop - keys.searchsorted(offsets + log.first[log.case_of[rows], None])
        latest = np.where(counts > 0, keys[stop - 1] - offsets, -2)
        pending = [
            latest[:, opens].max(axis=1, initial=-1 if at_start else -2) > latest[:, meets].max(axis=1)
            for opens, meets, at_start in zip(self.opens, self.meets, self.start[self.size :], strict=True)
        ]
        return np.column_stack([np.minimum(counts, self.cap), *pending]).astype(np.int16)

    def after(self, state: np.ndarray) -> np.ndarray:
        """The state that each letter leads to."""
        counts = np.minimum(state[: self.size] + np.eye(self.size, dtype=np.int16), self.cap)
        return np.hstack([counts, (state[self.size :] > 0) & ~self.meets.T | self.opens.T])

    def _banned(self, counts: np.ndarray) -> np.ndarray:
        return _any(counts > 0, self.bans) | (counts >= self.limit)

    def reachable(self, counts: np.ndarray) -> np.ndarray:
        """The letters that may yet occur: not banned, with what must precede and what must follow within reach."""
        unmet = ~_any(counts > 0, self.needed.T)

        def narrowed(hoped: np.ndarray) -> np.ndarray:
            none = np.zeros_like(hoped)
            hoped = _fixed_point(lambda got: hoped & ~_any(unmet & ~_any(got, self._enabling.T), self.needer), none)
            return _fixed_point(lambda got: hoped & ~_any(~_any(got, self._owed.T), self._debtor), none)

        return _fixed_point(narrowed, ~self._banned(counts))

    def choices(self, state: np.ndarray) -> Choices:
        if (key := state.tobytes()) not in self._choices:
            counts, states = state[: self.size], np.vstack([self.after(state), state])
            pending = states[:, self.size :] > 0
            missed = pending & ~_any(self.reachable(states[:, : self.size]), self.meets.T)
            early = _any(~_any(counts > 0, self.needed.T), self.needer)
            allowed = ~self._banned(counts) & ~early & ~(missed[:-1] & ~missed[-1]).any(axis=1)
            self._choices[key] = Choices(allowed, pending[-1] & ~missed[-1], missed[-1])
        return self._choices[key]

    def _useful(self, state: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The letters that are wanted or due, and those that they need before or after them."""
        unmet = ~_any(state[: self.size] > 0, self.needed.T)

        def widened(got: np.ndarray) -> np.ndarray:
            return got | _any(_any(got, self.needer.T) & unmet, self.needed) | _any(_any(got, self.opens.T), self.meets)

        return _fixed_point(widened, wanted | _any(self.choices(state).due, self.meets))

    def way_out(self, state: np.ndarray, via: int | None = None) -> list[int] | None:
        """A short run of letters, through `via`, after which the case may end; None if there is none.

        If the search tires first, it gives the run that it had come to.
        """
        wanted = np.arange(self.size) == via
        queue: list[tuple[int, list[int], np.ndarray]] = [(0, [], state)]
        tried = {state.tobytes()}
        for _ in range(SEARCH):
            if not queue:
                return None
            _, run, state = heapq.heappop(queue)
            choices, lacking = self.choices(state), wanted & (state[: self.size] == 0)
            if not choices.due.any() and not lacking.any():
                break
            useful, following = self._useful(state, lacking), self.after(state)
            for letter in np.flatnonzero(useful & choices.allowed).tolist():
                if (key := following[letter].tobytes()) not in tried:
                    tried.add(key)
                    new = following[letter, : self.size] == 0
                    left = 2 * (following[letter, self.size :].sum() + (wanted & new).sum()) + (useful & new).sum()
                    heapq.heappush(queue, (len(run) + 2 * int(left), [*run, letter], following[letter]))
        return run

    def breaches(self, log: EventLog, letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each case, the row of the first event that breaks a rule (or `len(log)`), and that rule's number."""

        def earlier(marked: np.ndarray) -> np.ndarray:
            total = marked.cumsum() - marked
            return total - total[log.first][log.case_of]

        row, which = np.full(log.n_cases, len(log)), np.full(log.n_cases, -1)
        for number, rule in enumerate(self.rules):
            first, then = self.first[number][letters], self.then[number][letters]
            if rule.kind in ("precedence", "not_succession"):
                broken = then & ((earlier(first) > 0) == (rule.kind == "not_succession"))
            elif rule.kind == "at_most":
                broken = first & (earlier(first) >= rule.limit)
            elif rule.kind in ("not_coexistence", "exclusive_choice"):
                members = [letters == letter for letter in np.flatnonzero(self.first[number])]
                broken = np.any([own & (earlier(first & ~own) > 0) for own in members], axis=0)
            else:
                continue
            found = np.minimum.reduceat(np.where(broken, np.arange(len(log)), len(log)), log.first)
            row, which = np.minimum(row, found), np.where(found < row, number, which)
        return row, which


def contradiction(rules: Sequence[Rule]) -> tuple[str | None, list[Rule]] | None:
    """An activity that these rules leave no place for (None: they leave no case at all), and the fewest that do so."""
    names = list(dict.fromkeys(name for rule in rules for name in (*rule.first, *rule.then)))

    def impossible(automaton: Automaton, via: int | None) -> bool:
        if automaton.choices(automaton.start).missed.any():
            return True
        if via is not None and not automaton.reachable(automaton.start[: automaton.size])[via]:
            return True
        return automaton.way_out(automaton.start, via) is None

    whole = Automaton(rules, names)
    for via in [None, *np.flatnonzero(whole.limit[:-1] > 0).tolist()]:
        if impossible(whole, via):
            kept = list(rules)
            for rule in rules:
                fewer = [other for other in kept if other is not rule]
                kept = fewer if impossible(Automaton(fewer, names), via) else kept
            return None if via is None else names[via], kept
    return None
