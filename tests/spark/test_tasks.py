"""The executors' work, without Spark."""

from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casecast import EventLog, read_log
from casecast.spark.tasks import events_of, whole_cases


@given(st.lists(st.integers(1, 12), max_size=20), st.integers(1, 7), st.integers(1, 10))
def test_batches_cut_no_case_and_stay_bounded(lengths, arriving, size):
    rows = pl.DataFrame({"case": [str(n) for n, length in enumerate(lengths) for _ in range(length)]})
    batches = [batch["case"].to_list() for batch in whole_cases(rows.iter_slices(arriving), size)]
    assert [case for batch in batches for case in batch] == rows["case"].to_list()
    assert sum(len(set(batch)) for batch in batches) == len(lengths)
    assert all(0 < len(batch) < size + arriving + max(lengths) for batch in batches)


time = pl.col("timestamp")
SHAPES = {
    "typed": [],
    "day first": [time.dt.to_string("%d/%m/%Y %H:%M")],
    "offsets": [time.dt.convert_time_zone("America/New_York").dt.to_string("%FT%T%:z")],
    "date and clock": [time.dt.date(), time.dt.to_string("%T").alias("time")],
    "start": [(time - timedelta(hours=2)).alias("start_timestamp")],
    "lifecycle": [
        pl.when(pl.col("receipt") == "missing")
        .then(pl.lit("start"))
        .otherwise(pl.lit("complete"))
        .alias("lifecycle:transition")
    ],
    "numbered cases": [pl.col("case").str.slice(6).cast(pl.Int32), pl.col("amount").cast(pl.Float32)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_read_a_few_at_a_time_are_the_events_of_the_whole_log(claims, shape):
    rows = claims.events.with_columns(SHAPES[shape])
    log = read_log(rows)
    sources = [name if name in rows.columns else log.read_options.start for name in log.attributes]
    events = pl.concat(events_of(part, log.read_options, sources, []) for part in rows[:200].iter_slices(5))
    events.columns = log.events.columns
    assert EventLog.ordered(events).events.equals(log.events[:200])
