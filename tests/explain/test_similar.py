import polars as pl


def test_similar_cases_are_finished_and_alike_where_it_matters(caseload, caseload_rows):
    similar = caseload.similar(top=3)
    assert similar["case"].value_counts()["count"].unique().to_list() == [3]
    assert not set(similar["similar_case"]) & set(caseload_rows["case"])
    past = caseload.log.events.group_by("case").agg(pl.last("activity", "receipt"))
    both = similar.join(caseload_rows, "case").join(past, left_on="similar_case", right_on="case")
    assert (both["ended_with"] == both["activity_right"]).all()
    assert (both["receipt"] == both["receipt_right"]).mean() > 0.9
