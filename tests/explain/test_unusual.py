import polars as pl

from benchmarks.risks import with_deviations
from casecast import Forecaster, generate_log


def test_planted_deviations_are_the_most_unusual():
    log, planted = with_deviations(generate_log(1000), each=2)
    unusual = Forecaster().fit(generate_log(1000, seed=1)).caseload(log).unusual(15)
    assert len(set(planted) & set(unusual["case"])) >= len(planted) - 1
    skipped = [case for case, kind in planted.items() if kind == "paid without approval"]
    assert unusual.filter(pl.col("case").is_in(skipped))["reason"].str.starts_with("Pay claim after Check").all()
