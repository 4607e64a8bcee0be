"""Parquet and Arrow, as other programs write them."""

from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import polars as pl
import pytest

from casecast import read_log

pa, pq, pd = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet", "pandas"))
TEN = datetime(2024, 7, 1, 10, tzinfo=UTC)


def arrow(**columns):
    return pa.table({"case": ["A"], "activity": ["Open"], "timestamp": [TEN]} | columns)


@pytest.fixture
def saved(tmp_path):
    def save(table, name="log.parquet", **settings):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path, **settings)
        return path

    return save


def test_int96_times_are_instants_and_other_times_without_a_zone_are_local(saved):
    int96 = saved(arrow(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_log(int96, timezone="America/New_York").events["timestamp"][0] == TEN
    wall = saved(arrow(timestamp=pa.array([TEN], pa.timestamp("ns"))))
    assert read_log(wall, timezone="America/New_York").events["timestamp"][0] == TEN + timedelta(hours=4)


@pytest.mark.parametrize("source", ["", "**/*.parquet", "*/*"])
def test_partitions_are_columns_and_a_writer_s_leftovers_are_no_rows(saved, tmp_path, source):
    saved(arrow(), "team=R%2FD/part-0.parquet")
    saved(arrow(case=["B"]), "team=__HIVE_DEFAULT_PARTITION__/part-0.parquet")
    saved(arrow(case=["C"]), "_temporary/part-0.parquet")
    assert read_log(tmp_path / source).events.select("case", "team").rows() == [("A", "R/D"), ("B", None)]


@pytest.mark.parametrize(("offset", "minutes"), [("+05:30", 330), ("-02:30", -150), ("+02:00", 120)])
def test_a_zone_may_be_an_offset(saved, offset, minutes):
    table = arrow(timestamp=pa.array([TEN], pa.timestamp("us", offset)))
    frame = pd.DataFrame(
        {"case": "A", "activity": "Open", "timestamp": [TEN.astimezone(timezone(timedelta(minutes=minutes)))]}
    )
    for source in (saved(table), table, frame):
        [time] = read_log(source).events["timestamp"]
        assert (time, time.utcoffset()) == (TEN, timedelta(minutes=minutes))


def test_columns_of_extension_types_are_attributes(saved):
    frame = arrow().to_pandas().assign(month=pd.Period("2024-07"))
    assert read_log(frame).events["month"][0] == "2024-07"
    table = pa.Table.from_pandas(frame).append_column("raw", pa.array(['{"a": 1}'], pa.json_()))
    for source in (saved(table), table):
        log = read_log(source)
        assert (log.attributes, log.events["raw"][0]) == (["month", "raw"], '{"a": 1}')


@pytest.mark.parametrize(
    ("ids", "name"),
    [
        (pa.array([UUID(int=2**127 + 5).bytes], pa.uuid()), "80000000-0000-0000-0000-000000000005"),
        (pa.array([b"INC-7"]), "INC-7"),
        (pa.array([b"\x00\xff"]), "00ff"),
        (pa.array([Decimal(1000)], pa.decimal128(38, 10)), "1000"),
        (pa.array([Decimal("10.50")], pa.decimal128(38, 10)), "10.5"),
    ],
)
def test_ids_are_written_as_people_know_them(saved, ids, name):
    assert read_log(saved(arrow(case=ids))).events["case"].equals(pl.Series([name]))
