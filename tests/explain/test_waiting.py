import polars as pl

from casecast import Forecaster
from casecast.explain.waiting import team_and_owner, waiting_in_words


def test_a_case_s_place_counts_those_that_have_waited_longer_for_the_same_step(caseload, caseload_rows):
    going = caseload_rows.filter(status="open")
    rows = caseload.waiting().join(going, on="case")
    assert len(rows) == len(going)
    for row in rows.iter_rows(named=True):
        alike = going.filter(next_activity=row["waits_for"])
        assert (row["place"] - 1, row["among"]) == ((alike["timestamp"] < row["timestamp"]).sum(), len(alike))
    assert rows["done_by"].count() == 0  # the desks take turns at random, and the department is the claimant's


def test_the_doer_is_whoever_does_that_step_or_holds_the_case(claims):
    holder = pl.format("Clerk {}", pl.col("case").rle_id() % 5)
    who = pl.when(pl.col("activity") == "Pay claim").then(pl.lit("Treasury")).otherwise(holder)
    log = claims.with_events(claims.events.drop("resource").with_columns(who.alias("Assigned to")))
    forecaster = Forecaster("markov").fit(log)
    assert team_and_owner(log, forecaster.screening) == ["department", "Assigned to"]
    rows = forecaster.caseload(log).waiting().join(log.events[log.last], on="case")
    paying = rows["waits_for"] == "Pay claim"
    assert set(rows.filter(paying)["done_by"]) == {"Treasury"}
    assert rows.filter(~paying)["done_by"].to_list() == rows.filter(~paying)["Assigned to"].to_list()
    assert "waits for “Pay claim”, to be done by Treasury. Of the" in waiting_in_words(
        rows.filter(paying).row(0, named=True)
    )
