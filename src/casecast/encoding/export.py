"""An encoded log as a table or a sparse file."""

import os

import numpy as np
import polars as pl

from casecast.encoding.algebra import Union
from casecast.errors import CasecastError
from casecast.files import replacing
from casecast.io.table import distinct_names
from casecast.log.eventlog import EventLog

MAX_CELLS = 200_000_000  # of a table


def labels(encoding: Union, log: EventLog) -> pl.DataFrame:
    """Which prefix each vector stands for: its `case` and `step`."""
    return log.events.select("case", step=log.step)[encoding.rows(log)]


def encoded_table(encoding: Union, log: EventLog, beside: pl.DataFrame) -> pl.DataFrame:
    """The columns of `beside`, then the matrix, with nulls for what is unknown."""
    if len(beside) * len(encoding.names) > MAX_CELLS:
        raise CasecastError(
            f"A table of {len(beside):,} rows and {len(encoding.names):,} columns is past the limit of "
            f"{MAX_CELLS:,} cells. Write a sparse matrix instead: --out FILE.npz"
        )
    names = distinct_names([*beside.columns, *encoding.names])[beside.width :]
    columns = zip(names, encoding.dense(log).T, strict=True)
    return beside.hstack([pl.Series(name, values, nan_to_null=True) for name, values in columns])


def write_sparse(encoding: Union, log: EventLog, beside: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes what `scipy.sparse.load_npz` reads. `numpy.load` also finds `names` and each column of `beside` in it."""
    matrix = encoding.sparse(log)
    arrays = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape", "format")}
    for column in beside:
        arrays[column.name] = (
            column.fill_null("").to_numpy().astype(str) if column.dtype == pl.String else column.to_numpy()
        )
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, names=np.array(encoding.names), **arrays)
