import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casecast import EventLog, storage
from casecast import encoding as e
from casecast.encoding.default import default_features

START = datetime(2024, 1, 1, tzinfo=UTC)
EVENTS = st.tuples(
    st.sampled_from("1234"),
    st.sampled_from("abcd"),
    st.integers(0, 30).map(lambda half_days: START + timedelta(hours=12 * half_days)),
    st.none() | st.integers(-3, 3).map(float),
    st.none() | st.sampled_from(["Desk 1", "Desk 2", "Desk 3"]),
)
SCHEMA = {"case": str, "activity": str, "timestamp": pl.Datetime("us", "UTC"), "amount": float, "resource": str}
LOGS = st.lists(EVENTS, min_size=1, max_size=25).map(lambda r: EventLog.ordered(pl.DataFrame(r, SCHEMA, orient="row")))


@pytest.mark.parametrize("name", e.ENCODINGS)
@given(log=LOGS, data=st.data())
def test_no_prefix_encoding_changes_when_later_events_are_removed(name, log, data):
    encoding = e.make_encoding(name).fit(log)
    moment = data.draw(st.sampled_from(log.events["timestamp"].to_list()))
    earlier = (log.events["timestamp"] <= moment).to_numpy()
    np.testing.assert_array_equal(encoding.dense(log.until(moment)), encoding.dense(log)[earlier])


@pytest.mark.parametrize("name", e.ENCODINGS)
def test_a_saved_encoding_gives_the_same_vectors_dense_sparse_and_case_by_case(name, claims):
    encoding = e.make_encoding(name).fit(claims)
    whole, loaded = encoding.dense(claims), storage.load(storage.dumps(encoding))
    assert whole.shape == (len(claims), len(set(encoding.names)))
    assert np.nanstd(whole, axis=0).max() > 0
    np.testing.assert_array_equal(loaded.sparse(claims).toarray(), whole)
    np.testing.assert_array_equal(encoding.by_case().fit(claims).dense(claims), whole[claims.last])
    alone = loaded.dense(claims.cases(slice(300, 301)))
    same = np.array_equal(alone, whole[claims.case_of == 300], equal_nan=True)
    assert same != encoding.across_cases
    assert encoding.across_cases == (name == "inter-case")


def members(group, events, row):
    """The slow and plain meaning of each group."""
    now = row["timestamp"]
    if isinstance(group, e.Window):
        recent = [x for x in events if now - timedelta(days=group.days) <= x["timestamp"] < now]
        theirs = "previous" if group.following else group.same
        recent = [x for x in recent if group.same is None or None is not x[theirs] == row[group.same]]
        return sorted(recent, key=lambda x: x["timestamp"])
    prefix = [x for x in events if x["case"] == row["case"] and x["index"] <= row["index"]]
    return prefix[::-1][group.steps : group.steps + 1] if isinstance(group, e.Back) else prefix


PLAIN = {e.Count: len, e.Present: bool, e.Sum: sum, e.Mean: np.mean, e.Minimum: min, e.Maximum: max}
PLAIN |= {e.Latest: lambda bag: bag[-1], e.Earliest: lambda bag: bag[0], e.Distinct: lambda bag: len(set(bag))}
GROUPS = [e.ByPrefix(), e.Back(0), e.Back(2), e.Window(3), e.Window(5, "resource"), e.Window(5, "activity", True)]


@pytest.mark.parametrize("group", GROUPS, ids=repr)
@given(log=LOGS, skipped=st.sampled_from("az"))
def test_any_composition_equals_its_plain_definition(group, log, skipped):
    rows = log.events.with_row_index().with_columns(previous=pl.col("activity").shift().over("case")).to_dicts()
    kept = [row for row in rows if row["activity"] != skipped]
    bags = [[x["amount"] for x in members(group, kept, row) if x["amount"] is not None] for row in rows]
    for valuation, plain in PLAIN.items():
        encoding = e.Encoding(e.Where("activity", [skipped], exclude=True), e.Numbers(), group, valuation()).fit(log)
        expected = [plain(bag) if bag else valuation.empty for bag in bags]
        np.testing.assert_allclose(encoding.dense(log)[:, 0], expected, rtol=1e-6)
        np.testing.assert_allclose(encoding.sparse(log).toarray()[:, 0], expected, rtol=1e-6)


def test_an_encoding_prints_its_four_parts():
    lines = e.make_encoding("activity-profile").by_case().definition().splitlines()
    assert [line.split(":")[0].split() for line in lines] == [
        ["filter", "Filter()"],
        ["dimension", "Activities()"],
        ["group", "ByCase()"],
        ["valuate", "Count()"],
    ]


def test_a_part_of_ones_own_fits_in(log_of):
    class Odd(e.Valuation):
        def __call__(self, bags):
            return bags.size % 2

    log = log_of("aab")
    assert e.Encoding(e.Filter(), e.Activities(), e.ByCase(), Odd()).fit(log).dense(log).tolist() == [[0, 1]]


def test_a_huge_value_in_one_case_does_not_blur_another(log_of):
    log = log_of("ab", "ab")
    log = log.with_events(log.events.with_columns(amount=pl.Series([1e300, np.inf, 1, 2])))
    assert e.make_encoding("aggregates").fit(log).dense(log)[-1].tolist() == [1.5, 1, 2, 3]


def test_the_default_features_state_their_facts_in_the_logs_words(log_of):
    log = log_of("abbc", "abbc")
    due = pl.lit(START + timedelta(days=4, hours=3))
    log = log.with_events(log.events.with_columns(team=pl.lit("Sales"), urgent=True, due=due))
    features = default_features().fit(log)
    facts = {features.describe(column, value) for column, value in enumerate(features.dense(log, [3])[0])}
    assert facts >= {"last activity is c", "b happened twice", "3 hours since a", "day of week is Monday"}
    assert facts >= {"team is Sales", "urgent is true", "due is 4 days after the last event", "hour of day is 03:00"}


def test_a_later_export_may_change_types_and_zone_and_lack_columns(log_of):
    log = log_of("ab", "ab", "ab")
    log = log.with_events(log.events.with_columns(desk=pl.Series(["537", "07"] * 3), amount=2.5, paid=True, note=1))
    features = default_features().fit(log)
    later = log.events.with_columns(
        pl.col("desk").cast(pl.Float64),
        pl.col("amount", "paid").cast(pl.String),
        pl.col("timestamp").dt.convert_time_zone("Asia/Tokyo"),
        note=None,
    )
    expected = features.dense(log)
    expected[:, features.names.index("note")] = np.nan
    np.testing.assert_array_equal(features.dense(log.with_events(later)), expected)
    assert np.isnan(features.dense(log_of("z"))[0, features.categorical]).all()


def test_the_default_features_import_no_heavy_library():
    code = (
        "import sys, casecast; from casecast.encoding.default import default_features; log = casecast.generate_log(9);"
        "default_features().fit(log).dense(log); print({'sklearn', 'scipy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
