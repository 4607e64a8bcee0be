"""The syntax that rules share, whether they choose rows or state outcomes: names, comparisons, and, or and not."""

import operator
import re
from collections.abc import Callable
from typing import Any, Generic, NoReturn, TypeVar

from casecast.errors import CasecastError

MAX_LENGTH, MAX_DEPTH = 2000, 20
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "!=": operator.ne,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_TOKEN = re.compile(
    r"""\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|“[^”]*”|[<>!=]=|[<>=()]|[^\s"'“<>=()](?:[^\s<>=()!]|!(?!=))*)"""
)
T = TypeVar("T")


class RuleParser(Generic[T]):
    """A recursive-descent parser. A subclass says what a single condition is, and how conditions combine."""

    examples: str

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise CasecastError(f"The rule has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Shorten it.")
        self.text, self.tokens, at = text.strip().encode(errors="replace").decode(), [], 0
        while match := _TOKEN.match(self.text, at):
            self.tokens.append(match[1])
            at = match.end()
        if at < len(self.text):
            self.fail("a quotation mark is not closed")

    def condition(self) -> T:
        raise NotImplementedError

    def logic(self, word: str, terms: list[T]) -> T:
        """`not` of one term, or `and` or `or` of several."""
        raise NotImplementedError

    def parse(self) -> T:
        term = self.joined(0)
        if self.tokens:
            self.expected("'and' or 'or'")
        return term

    def fail(self, cause: str) -> NoReturn:
        raise CasecastError(
            f"Cannot read the rule {self.text!r}: {cause}. Rules look like this: {self.examples}. "
            "Put quotation marks around a name that holds 'and', 'or', brackets or a sign of comparison."
        )

    def expected(self, what: str) -> NoReturn:
        self.fail(f"{what} is missing " + (f"before {self.tokens[0]!r}" if self.tokens else "at the end"))

    def take(self, *words: str) -> bool:
        if found := [token.lower() for token in self.tokens[: len(words)]] == list(words):
            del self.tokens[: len(words)]
        return found

    def joined(self, depth: int, word: str = "or") -> T:
        terms: list[T] = []
        while not terms or self.take(word):
            terms.append(self.joined(depth, "and") if word == "or" else self.term(depth))
        return terms[0] if len(terms) == 1 else self.logic(word, terms)

    def term(self, depth: int) -> T:
        if depth > MAX_DEPTH:
            self.fail(f"it is nested more than {MAX_DEPTH} deep")
        if self.take("not"):
            return self.logic("not", [self.term(depth + 1)])
        if self.take("("):
            inner = self.joined(depth + 1)
            return inner if self.take(")") else self.expected("a closing bracket")
        return self.condition()

    def name(self, what: str) -> str:
        if self.tokens and (quote := self.tokens[0][0]) in "\"'“":
            return self.tokens.pop(0)[1:-1].replace(quote * 2, quote)
        words = []
        while self.tokens and self.tokens[0].lower() not in (*COMPARISONS, "(", ")", "and", "or"):
            words.append(self.tokens.pop(0))
        return " ".join(words) or self.expected(what)

    def comparison(self) -> str:
        return next((sign for sign in COMPARISONS if self.take(sign)), None) or self.expected("a comparison such as >")
