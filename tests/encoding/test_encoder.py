import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from casecast import CasecastError
from casecast.encoding import Encoder, case_table, make_encoding
from casecast.forecast.targets import targets
from casecast.validation.splitter import TimeSplit


def test_vectors_come_in_the_order_of_the_callers_rows(claims):
    expected = Encoder("default").fit_transform(claims)
    order = np.random.default_rng(0).permutation(len(claims))
    table = claims.events[order].rename({"case": "case:concept:name", "activity": "concept:name"})
    for given in table, table.to_pandas(), table.to_arrow():
        np.testing.assert_array_equal(Encoder("default").fit_transform(given), expected[order])
    assert targets(table).equals(targets(claims)[order])


def test_a_grid_search_chooses_the_encoding_that_knows_most(claims):
    y = targets(claims)["next_activity"]
    pipeline = make_pipeline(Encoder(), DecisionTreeClassifier(min_samples_leaf=10, random_state=0))
    grid = {"encoder__encoding": ["aggregates", make_encoding("last-n+data-flow")]}
    search = GridSearchCV(pipeline, grid, cv=TimeSplit(2), error_score="raise")
    search.fit(claims.events.filter(y.is_not_null()), y.drop_nulls().to_numpy())
    assert search.best_index_ == 1
    assert search.best_score_ > 0.75


def test_a_table_of_cases_has_a_vector_for_each_case(claims):
    cases = case_table(claims)
    y = cases["activity"].list.contains("Approve by director").to_numpy()
    pipeline = make_pipeline(Encoder("data-flow"), DecisionTreeClassifier(max_depth=1))
    assert cross_val_score(pipeline, cases, y, cv=TimeSplit(2)).min() > 0.9
    by_case = Encoder(make_encoding("frequency").by_case()).fit_transform(claims.events)
    np.testing.assert_array_equal(Encoder("frequency").fit_transform(cases), by_case)


def test_a_clone_is_unfitted_and_columns_have_names(claims):
    encoder = Encoder("time", missing=np.nan).set_output(transform="polars")
    table = encoder.fit_transform(claims.events)
    assert table.columns[:2] == ["step", "age"]
    assert table["last wait"].is_nan().sum() == claims.n_cases
    assert not hasattr(clone(encoder), "encoding_")


def test_output_is_sparse_where_it_is_wide(claims):
    assert sparse.issparse(Encoder("last-n:n=20").fit_transform(claims))
    assert not sparse.issparse(Encoder("last-n:n=2").fit_transform(claims))


def test_a_row_that_is_no_event_is_refused(claims):
    table = claims.events.with_columns(pl.when(pl.int_range(pl.len()) != 7).then("activity"))
    with pytest.raises(CasecastError, match="row 7"):
        Encoder().fit(table)


def test_an_open_case_has_no_remaining_time(log_of):
    found = targets(log_of("abc", "ab"), ends_with=["c"])
    assert found["next_activity"].to_list() == ["b", "c", None, "b", None]
    assert (found["remaining_days"] * 24).round().to_list() == [2, 1, 0, None, None]
