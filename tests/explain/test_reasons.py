import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from casecast import EventLog, Forecaster, generate_log
from casecast.explain.effects import MAX_ATTRIBUTES, Effects
from casecast.explain.reasons import sums
from casecast.prediction.predictor import Predictor

REMAINING = pl.col("target") == "remaining time"


def test_the_planted_causes_drive_the_model(caseload):
    drivers = caseload.drivers()
    assert {"amount", "department", "receipt"} < set(drivers.filter(REMAINING)["driver"][:4])
    assert drivers.filter(target="p(occurs Reject claim)")["driver"][0] == "receipt"


def test_a_cause_that_works_through_rework_is_a_reason_before_the_rework():
    forecaster, log = Forecaster().fit(generate_log(2000)), generate_log(200, seed=1)
    log = log.with_events(log.events.filter(log.step == 1).with_columns(timestamp=forecaster.trained_until))
    missing = log.events.filter(receipt="missing")["case"]
    reasons = forecaster.caseload(log).reasons(missing, top=4)
    effects = reasons.filter(REMAINING, fact="receipt is missing")["effect"]
    assert len(effects) == len(missing)
    assert effects.min() > 0
    days = dict(forecaster.predict(log, keep="receipt").group_by("receipt").agg(pl.mean("remaining_days")).rows())
    assert days["missing"] - days["attached"] == pytest.approx(5, abs=1.5)


def test_each_target_s_reasons_add_up_to_its_forecast(caseload, caseload_rows):
    totals = caseload.reasons(top=2).pivot("target", index="case", values="effect", aggregate_function="sum")
    rows = caseload_rows.join(totals, on="case", suffix=" summed")
    assert len(rows) == len(caseload_rows)
    assert np.allclose(rows["remaining time"], rows["remaining_days"])
    assert np.allclose(rows["next activity"], rows["next_probability"])
    assert np.allclose(rows["p(occurs Reject claim) summed"], rows["p(occurs Reject claim)"])


def test_the_facts_leave_nothing_over_when_all_are_named(caseload):
    reasons = caseload.reasons(top=99).filter(REMAINING)
    sizes = reasons.group_by("case").agg(
        rest=pl.col("effect").filter(fact="everything else").sum() / pl.first("effect")
    )
    assert sizes["rest"].abs().max() < 6 * 0.03


def test_the_figures_shown_add_up_too(caseload):
    for _, _, lines in sums(caseload.reasons().filter(REMAINING)):
        *parts, total = (float(amount.split()[0].replace("−", "-").replace(",", "")) for _, amount in lines)
        assert sum(parts) == pytest.approx(total) and len({amount.split()[1].rstrip("s") for _, amount in lines}) == 1


def test_a_case_has_the_same_reasons_alone_as_among_all(caseload):
    every = caseload.reasons()
    case = every["case"][-1]
    alone = caseload.forecaster.caseload(caseload.log, as_of=caseload.as_of).reasons(case)
    assert alone["fact"].equals(every.filter(case=case)["fact"])


def test_the_usual_and_the_route_s_effect_are_those_of_the_log(log_of):
    log = log_of(*["axbyyyyyyc", "abc", "abc", "abc"] * 24, "axb")
    reasons = Forecaster("sequence-tree", ends_with="c").fit(log).caseload(log).reasons().filter(REMAINING)
    assert reasons["fact"][:2].to_list() == ["usual after b", "its route, in which x happened once"]
    assert (24 * reasons["effect"][:2]).to_list() == pytest.approx([(7 + 3 * 1) / 4, 4.5], abs=0.7)


def test_ages_and_dates_count_from_now_and_people_are_no_quantities():
    events = generate_log(600).events
    start, slow = pl.col("timestamp").first().over("case"), pl.col("department") == "Research"
    pace = 1 + 2 * (pl.col("case").str.extract(r"\d+", 0).cast(int) % 2)  # so that a case's age tells of its future
    log = EventLog(
        events.with_columns(
            timestamp=start + (pl.col("timestamp") - start) * pace,
            actor=pl.when(slow).then(560530).otherwise(560912),
            promised=start + pl.duration(days=pl.when(pl.col("amount") > 1000).then(300).otherwise(20)),
        ).drop("department", "amount")
    ).until(events["timestamp"].max())
    caseload = Forecaster(use=["promised"]).fit(log).caseload(log)
    reasons = caseload.reasons(top=9).join(log.events.group_by("case").first(), on="case")
    assert "actor is 560530" in reasons["fact"]
    for pattern, column in (("began, (\\d\\d+) days ago", "timestamp"), ("promised is in (\\d\\d+) days", "promised")):
        told = reasons.filter(pl.col("fact").str.contains(pattern))
        assert len(told)
        for fact, moment in told["fact", column].rows():
            assert int(re.search(pattern, fact)[1]) == round(abs(caseload.as_of - moment) / timedelta(1))


def test_the_work_grows_neither_with_one_long_case_nor_much_with_the_columns(claims, monkeypatch):
    def events_forecast(log):
        sizes, predict = [], Predictor.predict_prefixes
        caseload = Forecaster("last-activity", use=log.attributes).fit(log).caseload(log)
        with monkeypatch.context() as patch:
            patch.setattr(
                Predictor,
                "predict_prefixes",
                lambda *given, **more: sizes.append(len(given[1])) or predict(*given, **more),
            )
            caseload.reasons("Claim 600")
        return sum(sizes)

    steps = pl.int_range(6_000, eager=True)
    long = claims.events[[0, 1] * 3_000].with_columns(
        case=pl.lit("long"), timestamp=pl.first("timestamp") + pl.duration(minutes=steps)
    )
    assert events_forecast(EventLog.ordered(pl.concat([claims.events, long]))) < events_forecast(claims) + 5 * 6_000

    def widened(columns):
        noise = np.random.default_rng(0).random((columns, len(claims)))
        return claims.with_events(claims.events.with_columns(pl.Series(f"x{n}", x) for n, x in enumerate(noise)))

    assert events_forecast(widened(200)) < 3 * events_forecast(widened(20))


def test_a_cause_is_found_among_many_columns(claims):
    noise = np.random.default_rng(0).integers(0, 3, (40, claims.n_cases))[:, claims.case_of]
    log = claims.with_events(claims.events.with_columns(pl.Series(f"x{n}", x) for n, x in enumerate(noise)))
    named = Effects(Forecaster().fit(log), log).attributes
    assert len(named) == MAX_ATTRIBUTES and {"amount", "receipt"} < set(named)
