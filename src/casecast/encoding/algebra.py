"""An encoding is valuate ∘ group ∘ dimension ∘ filter, and a union sets encodings side by side."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from casecast.encoding.grouped import Grouped, filtered
from casecast.encoding.groups import ByCase, ByPrefix
from casecast.encoding.parts import Dimension, Filter, Group, Valuation
from casecast.errors import CasecastError
from casecast.log.eventlog import EventLog
from casecast.storage import Stored

if TYPE_CHECKING:
    from scipy.sparse import csc_matrix, csr_matrix

WIDE = 100  # columns


class Union(Stored):
    """Encodings side by side, as one matrix. `a + b` makes one.

    A vector belongs to a row of the log, and holds only what was known when that event happened.
    """

    members: Sequence[Any] = ()
    """The encodings of a union of several."""
    names: list[str]
    categorical: list[int]
    """The columns that hold codes of categories."""

    def __init__(self, encodings: Sequence["Union"]) -> None:
        self.members = [copy.deepcopy(member) for union in encodings for member in union.encodings]
        if not self.members:
            raise CasecastError("An encoding needs at least one group of features.")

    @property
    def encodings(self) -> list["Encoding"]:
        return list(self.members)

    def __add__(self, other: "Union") -> "Union":
        return Union([self, other])

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.encodings))

    def definition(self) -> str:
        """The four parts of each encoding, for people."""
        return "\n\n".join(
            f"filter     {e.filter}\ndimension  {e.dimension}\ngroup      {e.group}\nvaluate    {e.valuation}"
            for e in self.encodings
        )

    def by_case(self) -> "Union":
        """The same encoding, unfitted, with a row for each case."""
        return Union(
            [
                Encoding(e.filter, e.dimension, ByCase(None if type(e.group) is ByPrefix else e.group), e.valuation)
                for e in self.encodings
            ]
        )

    def fit(self, log: EventLog) -> Self:
        """Learns the columns from `log`."""
        seen: Counter[str] = Counter()
        self.names, self.categorical = [], []
        for encoding in self.encodings:
            for name in encoding.fit_parts(log):
                if encoding.dimension.categorical and encoding.valuation.keeps_codes:
                    self.categorical.append(len(self.names))
                seen[name] += 1
                self.names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return self

    @property
    def across_cases(self) -> bool:
        """Whether a case's vector depends on other cases."""
        return any(encoding.group.across_cases for encoding in self.encodings)

    @property
    def wide(self) -> bool:
        """Whether the matrix has so many columns of counts, mostly zero, that it should be sparse."""
        return sum(e.width for e in self.encodings if e.valuation.empty == 0) > WIDE

    def rows(self, log: EventLog) -> np.ndarray:
        """The events that get a vector by default: each case's last if any member groups by case, else all."""
        return min((encoding.group.rows(log) for encoding in self.encodings), key=len)

    def dense(self, log: EventLog, rows: np.ndarray | None = None) -> np.ndarray:
        """The float32 vectors of `rows`, which are positions in `log.events`. What is unknown is NaN."""
        rows = self.rows(log) if rows is None else np.asarray(rows, dtype=np.int64)
        matrix = np.zeros((len(rows), len(self.names)), dtype=np.float32)
        at = 0
        for encoding in self.encodings:
            encoding.fill(matrix[:, at : (at := at + encoding.width)], log, rows)
        return matrix

    def sparse(self, log: EventLog, rows: np.ndarray | None = None) -> "csr_matrix":
        """The same matrix, made without ever holding its zeros."""
        from scipy import sparse

        rows = self.rows(log) if rows is None else np.asarray(rows, dtype=np.int64)
        return sparse.hstack([e.sparse_columns(log, rows) for e in self.encodings], format="csc").tocsr()

    def matrix(self, log: EventLog, rows: np.ndarray | None = None) -> "np.ndarray | csr_matrix":
        """Sparse if it is `wide`, else dense."""
        return self.sparse(log, rows) if self.wide else self.dense(log, rows)

    def source(self, column: int) -> tuple["Encoding", int]:
        """The encoding that makes a column, and the column's number in it."""
        for encoding in self.encodings:
            if column < encoding.width:
                return encoding, column
            column -= encoding.width
        raise IndexError("The encoding has no such column.")

    def describe(self, column: int, value: float) -> str:
        """The fact that a column has this value, in the log's own words."""
        encoding, own = self.source(column)
        shown = "unknown" if math.isnan(value) and not encoding.dimension.categorical else None
        subject = encoding.group.qualify(encoding.dimension.names[own])
        return encoding.valuation.describe(subject, float(value), shown or encoding.dimension.show(own, float(value)))


class Encoding(Union):
    """The composition of four parts, and so the union of one.

    >>> from casecast import generate_log
    >>> from casecast.encoding import Activities, ByCase, Count, Encoding, Filter
    >>> log = generate_log(50)
    >>> Encoding(Filter(), Activities(limit=2), ByCase(), Count()).fit(log).names
    ['count of Check claim', 'count of Submit claim']
    """

    filter: Filter
    dimension: Dimension
    group: Group
    valuation: Valuation

    def __init__(self, filter: Filter, dimension: Dimension, group: Group, valuation: Valuation) -> None:
        self.filter, self.dimension, self.group, self.valuation = copy.deepcopy((filter, dimension, group, valuation))

    @property
    def encodings(self) -> list["Encoding"]:
        return [self]

    @property
    def width(self) -> int:
        return len(self.dimension.names)

    def __repr__(self) -> str:
        return f"Encoding({self.filter!r}, {self.dimension!r}, {self.group!r}, {self.valuation!r})"

    def fit_parts(self, log: EventLog) -> list[str]:
        """Fits each part, and returns the names of the columns."""
        seen = filtered(log, self.filter.keeps(log))
        self.dimension.fit(seen)
        self.group.fit(log)
        self.valuation.fit(seen, self.dimension)
        return [self.valuation.title.format(self.group.qualify(name)) for name in self.dimension.names]

    def fill(self, zeros: np.ndarray, log: EventLog, rows: np.ndarray) -> None:
        """Writes the matrix into `zeros`."""
        if not zeros.size:
            return
        grouped = Grouped(self.filter, self.dimension, self.group, log, rows)
        if self.valuation.empty == 0 and 8 * grouped.events.mean() < self.width:
            for bags in grouped.filled_bags():
                zeros[:, bags.column.number][bags.groups] = self.valuation(bags)
        else:
            columns = np.full(zeros.shape[::-1], self.valuation.empty, dtype=np.float32)
            for bags in grouped.all_bags():
                columns[bags.column.number] = self.valuation(bags)
            zeros[:] = columns.T

    def sparse_columns(self, log: EventLog, rows: np.ndarray) -> "csc_matrix":
        """The matrix, at a cost that follows the number of cells that hold something."""
        from scipy.sparse import csc_matrix

        if self.valuation.empty != 0 or not self.width * len(rows):
            self.fill(matrix := np.zeros((len(rows), self.width), dtype=np.float32), log, rows)
            return csc_matrix(matrix)
        numbers = np.arange(len(rows), dtype=np.int32)
        cells = [(np.empty(0, np.int32), np.empty(0, np.float32))] * self.width
        for bags in Grouped(self.filter, self.dimension, self.group, log, rows).filled_bags():
            cells[bags.column.number] = numbers[bags.groups], self.valuation(bags).astype(np.float32)
        indices, values = zip(*cells, strict=True)
        pointers = np.cumsum([0, *map(len, indices)])
        return csc_matrix((np.concatenate(values), np.concatenate(indices), pointers), shape=(len(rows), self.width))


def filled(matrix: Any, value: float = 0.0) -> Any:
    """A dense or sparse matrix, changed in place to have `value` where it had NaN."""
    cells = matrix if isinstance(matrix, np.ndarray) else matrix.data
    cells[np.isnan(cells)] = value
    return matrix
