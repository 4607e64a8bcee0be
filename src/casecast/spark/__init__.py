"""Logs beyond one machine: the same forecaster, on Spark DataFrames. Needs the `spark` extra."""

from typing import TYPE_CHECKING, Any

from casecast.errors import require

if TYPE_CHECKING:
    from casecast.spark.forecaster import Forecaster
    from casecast.spark.log import SparkLog, read_log

__all__ = ["Forecaster", "SparkLog", "read_log"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that this package can be imported without PySpark."""
    if name not in __all__:
        raise AttributeError(f"module 'casecast.spark' has no attribute {name!r}")
    require("pyspark", "spark")
    return getattr(require(f"casecast.spark.{'forecaster' if name == 'Forecaster' else 'log'}", "spark"), name)
