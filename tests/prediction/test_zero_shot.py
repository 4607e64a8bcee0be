import polars as pl
import pytest

from casecast import CasecastError, Forecaster, generate_log
from casecast.prediction.zero_shot import stand_ins


@pytest.fixture(scope="module")
def forecaster(claims):
    return Forecaster().fit(claims)


def renamed(log, old, new):
    return log.with_events(log.events.with_columns(pl.col("activity").replace(old, new)))


@pytest.mark.parametrize(
    ("name", "alike"),
    [
        ("Approve claim request", "Approve claim"),
        ("APPROVE_CLAIM", "Approve claim"),
        ("DirectorApproval", "Approve by director"),
        ("Chek policy v2", "Check policy"),
        ("Archive claim", None),
        ("???", None),
    ],
)
def test_the_stand_in_is_the_most_alike_name_if_any_is(claims, name, alike):
    assert stand_ins([name], claims.activities, {}).get(name) == alike


def test_a_renamed_activity_changes_no_forecast_and_the_rows_say_so(forecaster, claims, caplog):
    before = forecaster.predict(claims, every_event=True, paths=True)
    after = forecaster.predict(renamed(claims, "Approve claim", "Approve the claim"), every_event=True, paths=True)
    assert after.drop("activity", "treated_as").equals(before.drop("activity", "treated_as"))
    assert after.filter(activity="Pay claim")["treated_as"].unique().to_list() == ["Approve the claim → Approve claim"]
    assert after.filter(step=1)["treated_as"].count() == before["treated_as"].count() == 0
    assert "'Approve the claim' (treated as 'Approve claim')" in caplog.text


@pytest.mark.parametrize(
    "descriptions",
    [{"ZX-12": "pay the claim out"}, {"ZX-12": "bank transfer to employee", "Pay claim": "Transfer from the bank"}],
)
def test_a_description_finds_a_stand_in_where_the_name_cannot(claims, descriptions):
    forecaster, log = Forecaster("last-activity").fit(claims), renamed(claims, "Pay claim", "ZX-12")

    def said():
        return forecaster.predict(log, all_cases=True)["treated_as"].drop_nulls().unique().to_list()

    assert said() == ["ZX-12 → (unknown)"]
    forecaster.describe(descriptions)
    assert said() == ["ZX-12 → Pay claim"]


def test_a_description_must_be_text():
    with pytest.raises(CasecastError, match="is no text"):
        Forecaster(descriptions={"Pay claim": 3})


@pytest.mark.parametrize("seed", range(3))
def test_ten_cases_give_sane_and_wide_forecasts(seed):
    forecaster = Forecaster().fit(generate_log(10, seed=seed, finished=True), all_closed=True)
    log = generate_log(200, seed=9, finished=True)
    rows = forecaster.predict(log, every_event=True).with_columns(left=log.days[log.last][log.case_of] - log.days)
    rows = rows.filter(log.followed)
    assert rows["next_probability"].is_between(0.1, 0.999).all()
    assert rows["left"].is_between(rows["remaining_days_low"], rows["remaining_days_high"]).mean() > 0.6
