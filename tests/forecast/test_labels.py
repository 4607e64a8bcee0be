import polars as pl
import pytest

from casecast import CasecastError
from casecast.forecast.labels import propose_labels


def labelled(log, chosen):
    truth = pl.when(pl.col("amount") > 800).then(pl.lit("yes")).otherwise(pl.lit("no"))
    return log.with_events(log.events.with_columns(big=pl.when(pl.Series(chosen[log.case_of])).then(truth)))


def test_the_first_proposals_are_finished_cases_of_every_kind(claims):
    proposed = propose_labels(claims, "big = yes", 30)
    assert proposed["case"].n_unique() == 30
    assert set(proposed["ended_with"]) == {"Pay claim", "Reject claim"}
    assert proposed.equals(propose_labels(claims, "big = yes", 30))


def test_later_proposals_are_unlabelled_and_near_the_boundary(claims):
    log = labelled(claims, claims.first < claims.first[150])
    cases = log.events.unique("case").join(propose_labels(log, "big = yes", 20).select("case"), "case")
    assert cases["big"].count() == 0
    assert cases["amount"].is_between(550, 1100).mean() > 2 * log.events["amount"].is_between(550, 1100).mean()


def test_nothing_is_proposed_where_no_label_is_needed(claims):
    with pytest.raises(CasecastError, match="The log itself answers"):
        propose_labels(claims, "occurs Send back")
    with pytest.raises(CasecastError, match="has a label already"):
        propose_labels(labelled(claims, claims.first >= 0), "big = yes")
