"""A Spark session for the command, with Parquet files in and out. Every machine must see them at the same path."""

import glob
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from casecast.errors import CasecastError
from casecast.files import replacing
from casecast.io import parquet
from casecast.log.read_options import ReadOptions
from casecast.prediction.rows import ALARM, PAST_SAVING
from casecast.spark import tasks
from casecast.spark.log import SparkLog, plain_errors
from casecast.survival.status import STATUSES

MAX_ROWS = 1_000_000  # of forecasts that come to the driver as one table


@contextmanager
def session(master: str) -> Iterator[SparkSession]:
    """The running session, or else a new one that ends with the block."""
    if running := SparkSession.getActiveSession():
        yield running
        return
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise CasecastError("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
    settings |= {"spark.executorEnv.POLARS_MAX_THREADS": "1", "spark.sql.execution.arrow.maxRecordsPerBatch": "50000"}
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")  # the training sample passes through it
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        started = SparkSession.builder.master(master).appName("casecast").config(map=settings).getOrCreate()
    except Exception as error:  # whatever Java throws
        raise CasecastError(
            f"Spark did not start on {master!r}. Give a master such as local[4] or spark://HOST:7077."
        ) from error
    try:
        with plain_errors():
            yield started
    except (PySparkException, Py4JJavaError) as error:
        reason = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise CasecastError(f"The Spark job failed: {str(reason).strip().splitlines()[0][:400]}") from error
    finally:
        started.stop()


def parquet_files(source: str) -> tuple[list[Path], Path]:
    """The files of a log given as a file, a folder or a glob, and the folder below which partitions may lie."""
    path = Path(source).expanduser().resolve()
    pattern = str(path) if not path.exists() else glob.escape(str(path)) + "/**/*.parquet" * path.is_dir()
    files = [Path(name) for name in sorted(glob.glob(pattern, recursive=True)) if os.path.isfile(name)]
    files = parquet.data_files(folder := parquet.folder_of(path), files)
    for file in files:
        with file.open("rb") as stream:
            if stream.read(4) != b"PAR1":
                raise CasecastError(f"--spark reads Parquet, and {file.name} is not. `casecast convert` makes one.")
    if not files:
        raise CasecastError(f"There is no Parquet file at {source}. --spark reads a file, a folder or a glob of them.")
    return files, folder


def read_parquet(
    spark: SparkSession, files: list[Path], folder: Path, like: ReadOptions | None = None, **given: Any
) -> SparkLog:
    """The log in these files. Their names, then their rows, give the order of ties, however Spark splits them."""
    with files[0].open("rb") as stream:
        schema = parquet.read_parquet(stream, str(files[0]), rows=0).schema
    times = {place: kind for place, kind in enumerate(schema.values()) if isinstance(kind, pl.Datetime)}
    zone = next((kind.time_zone for kind in times.values() if kind.time_zone), "UTC")
    spark.conf.set("spark.sql.session.timeZone", zone)
    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")  # pandas writes nanoseconds, which Spark lacks
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", "false")  # 007 stays 007
    reader = spark.read.option("mergeSchema", "true")
    if parquet.partition_of(files[0], folder):
        plain = takewhile(lambda part: "=" not in part, files[0].relative_to(folder).parts)
        reader = reader.option("basePath", f"file://{folder.joinpath(*plain)}")
    frame = reader.parquet(*(_literal(file) for file in files))
    frame = frame.select("*", "_metadata.file_path", "_metadata.row_index")
    names, frame = frame.columns[:-2], frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
    for place, kind in times.items():
        if frame.dtypes[place][1] == "bigint":
            ticks = f"c{place} div 1000"
            naive = f"timestampadd(MICROSECOND, {ticks}, TIMESTAMP_NTZ'1970-01-01')"
            frame = frame.withColumn(f"c{place}", F.expr(f"timestamp_micros({ticks})" if kind.time_zone else naive))
    return SparkLog(frame, names, like, given)


def _literal(path: Path) -> str:
    """A path as Hadoop's patterns match it."""
    return "file://" + "".join("\\" * (letter in "\\*?[]{}") + letter for letter in str(path))


def _urgency(column: dict[str, Column], risk: str | None) -> list[Column]:
    """The sort keys of `rows.by_urgency`."""
    order = [F.array_position(F.lit(STATUSES), column["status"])]
    if risk != "p_late":
        return [*order, column[risk].desc_nulls_last()] if risk else order
    late, due = column[risk], column["due_at"]
    standing = F.when(due < column["as_of"], 1).when(late >= ALARM, 0).when(late < ALARM, 2)
    chance = F.when(late <= PAST_SAVING, -late)
    return order + [key.asc_nulls_last() for key in (F.when(column["status"] == "open", standing), chance, due)]


@contextmanager
def ranked(forecasts: DataFrame, risk: str | None = None, *, urgent: bool = True) -> Iterator[DataFrame]:
    """The forecasts, the most `urgent` first as on one machine, and then by case. They are computed once."""
    names = forecasts.columns
    plain = forecasts.toDF(*(f"c{place}" for place in range(len(names)))).persist()
    column = dict(zip(names, map(F.col, plain.columns), strict=True))
    order = _urgency(column, risk) if urgent else []
    try:
        with plain_errors():
            yield plain.orderBy(*order, column["case"], column["step"]).toDF(*names)
    finally:
        plain.unpersist()


def fetched(forecasts: DataFrame, zone: str) -> pl.DataFrame:
    if forecasts.count() > MAX_ROWS:
        raise CasecastError(f"There are more than {MAX_ROWS:,} rows of forecasts. Write them with --out FILE.parquet.")
    return tasks.from_arrow(forecasts.toArrow(), forecasts.columns, zone)


def write_parquet(forecasts: DataFrame, zone: str, out: Path) -> int:
    """The executors write parts beside `out`, and the driver streams them into one file. Returns the number of rows."""
    import pyarrow.parquet as pq

    forecasts.sparkSession.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
    schema = tasks.from_arrow(forecasts.limit(0).toArrow(), forecasts.columns, zone).to_arrow().schema
    count = 0
    with replacing(out) as draft, TemporaryDirectory(prefix=".", dir=draft.parent) as folder:
        forecasts.write.parquet(f"file://{folder}/parts")
        with pq.ParquetWriter(draft, schema, compression="zstd") as writer:
            for part in sorted(Path(folder, "parts").glob("part-*"), key=lambda part: int(part.name.split("-")[1])):
                for batch in pq.ParquetFile(part).iter_batches():
                    writer.write_batch(batch.cast(schema))
                    count += len(batch)
    return count
