import polars as pl

from casecast import read_log


def by_day(log):
    return log.events.select("case", "activity", pl.col("timestamp").dt.date())


def traces(log):
    return dict(log.events.group_by("case").agg("activity").rows())


def test_a_file_that_runs_backwards_gives_the_same_cases(claims):
    assert traces(read_log(by_day(claims).reverse())) == traces(claims)


def test_ties_that_run_forwards_stay_so_in_a_file_sorted_newest_first(claims):
    newest_first = by_day(claims).sort("timestamp", descending=True, maintain_order=True)
    assert traces(read_log(newest_first)) == traces(claims)
