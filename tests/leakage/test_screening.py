import numpy as np
import polars as pl
import pytest

from casecast import CasecastError, generate_log, read_log, storage
from casecast.leakage.screening import screen_attributes

HONEST = ["resource", "amount", "department", "receipt"]
activity, time = pl.col("activity"), pl.col("timestamp")
finished = activity.last().is_in(["Pay claim", "Reject claim"])
duration = (time.last() - time.first()).dt.total_seconds()
number = pl.col("case").str.slice(6).cast(pl.Int64).first()
HINDSIGHT = {
    "variant": activity.str.join(">"),
    "variant index": (activity.str.join(">").hash() % 10_000).cast(pl.Int64),
    "last activity": activity.last(),
    "outcome": activity.last().replace_strict({"Pay claim": "paid", "Reject claim": "refused"}, default="open"),
    "is closed": finished,
    "end date": pl.when(finished).then(time.last()),
    "end day": pl.when(finished).then(time.last().dt.truncate("1d")),
    "approval date": time.filter(activity == "Approve claim").first(),
    "duration": duration,
    "missed deadline": duration > 14 * 86_400,
    "events": pl.len().cast(pl.Int64),
    "times sent back": (activity == "Send back").sum().cast(pl.Int64),
    "paid": pl.when(activity.last() == "Pay claim").then(pl.col("amount").first()).otherwise(0),
    "total cost": pl.col("cost").sum(),
    "last owner": pl.col("resource").last(),
    "rating": pl.when((activity.last() == "Pay claim") & (number % 2 == 0)).then(number % 5),
    "next activity": activity.shift(-1),
    "days left": (time.last() - time).dt.total_seconds() / 86_400,
}
PREDICTIVE = {
    "large": pl.col("amount").first() > 1000,
    "due": time.first() + pl.duration(days=14),
    "due by department": time.first()
    + pl.duration(days=pl.when(pl.col("department").first() == "Research").then(21).otherwise(14)),
    "optional": pl.when(number % 3 == 0).then(pl.lit("gold")),
    "introduced late": pl.when(number > 300).then(number % 4),
    "reorganised": pl.when(number > 450).then(pl.lit("new")).otherwise(pl.lit("old")),
    "running cost": pl.col("cost").cum_sum(),
    "age": (time - time.first()).dt.total_seconds(),
    "first owner": pl.col("resource").first(),
}


def with_column(log, expression):
    events = log.events.with_columns(cost=np.random.default_rng(0).integers(1, 99, len(log)))
    return log.with_events(events.with_columns(x=expression.over("case")))


def cut(log, share):
    return log.until(log.events["timestamp"].sort()[int(share * (len(log) - 1))])


@pytest.mark.parametrize("name", HINDSIGHT)
@pytest.mark.parametrize("share", [1, 0.8])
def test_a_column_from_the_future_is_found_under_any_name(claims, name, share):
    if (name, share) == ("is closed", 0.8):
        claims = generate_log(3000)  # before the cut only the forgotten cases are not closed: one in a hundred
    screening = screen_attributes(cut(with_column(claims, HINDSIGHT[name]), share))
    assert screening.hindsight == ["x"]
    assert screening.kept == [*HONEST, "cost"]


@pytest.mark.parametrize("name", HINDSIGHT)
def test_what_the_whole_export_shows_is_left_out_at_any_moment(claims, name):
    export = with_column(claims, HINDSIGHT[name])
    assert list(screen_attributes(cut(export, 0.1), export=export).left_out) == ["x"]


@pytest.mark.parametrize("name", PREDICTIVE)
def test_the_rest_of_the_export_leaves_what_was_known(claims, name):
    export = with_column(claims, PREDICTIVE[name])
    assert screen_attributes(cut(export, 0.8), export=export).left_out == {}


def test_the_rest_of_the_export_lets_nothing_in(claims):
    early = pl.when(number < 200).then(duration).otherwise(number * 7 % 11)
    export = with_column(claims, early)
    assert not screen_attributes(export).hindsight
    assert screen_attributes(cut(export, 0.25), export=export).hindsight == ["x"]


@pytest.mark.parametrize("name", PREDICTIVE)
@pytest.mark.parametrize("share", [1, 0.8])
def test_what_was_known_at_the_time_stays(claims, name, share):
    assert screen_attributes(cut(with_column(claims, PREDICTIVE[name]), share)).left_out == {}


@pytest.mark.parametrize("cases", [2, 25, 60, 150, 6000])
def test_honest_attributes_stay_in_logs_of_any_size(cases):
    assert not any(screen_attributes(generate_log(cases, seed=seed)).hindsight for seed in range(6))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (pl.format("INV-{}", number), "identifier"),
        (number + 5000, "serial number"),
        (pl.format("Please look at my claim {} soon", number), "free text"),
        (pl.lit("x"), "same value"),
        (pl.lit(None), "empty"),
        (activity, "repeats the activity"),
    ],
)
def test_what_teaches_nothing_is_left_out(claims, expression, reason):
    screening = screen_attributes(with_column(claims, expression))
    assert reason in screening.left_out["x"]
    assert not screening.hindsight


def test_the_state_of_a_ticket_table_is_hindsight(claims):
    tickets = claims.events.group_by("case", maintain_order=True).agg(
        pl.col("department").first(),
        created=time.first(),
        approved=time.filter(activity == "Approve claim").first(),
        closed=pl.when(finished).then(time.last()),
        status=pl.when(finished).then(pl.lit("Done")).otherwise(pl.lit("Open")),
        approver=pl.col("resource").filter(activity == "Approve claim").first(),
        updated=time.last(),
    )
    assert screen_attributes(read_log(tickets)).kept == ["department"]


def test_use_and_ignore_overrule_and_the_verdict_can_be_stored(claims):
    log = with_column(claims, HINDSIGHT["variant"])
    screening = screen_attributes(log, use=["x"], ignore=["amount"])
    assert (list(screening.left_out), screening.hindsight) == (["amount"], [])
    assert storage.load(storage.dumps(screening)) == screening
    with pytest.raises(CasecastError, match="Did you mean 'amount'"):
        screen_attributes(log, use=["amont"])


@pytest.mark.parametrize(
    ("name", "hindsight", "honest"),
    [
        ("helpdesk.csv", ["Variant", "Variant index", "Variant_2"], ["Resource", "product"]),
        ("receipt.xes", ["case:enddate"], ["case:channel", "case:deadline", "org:resource"]),
        ("bpic2015_1.xes", ["case:endDate", "case:caseStatus", "case:last_phase"], ["org:resource", "case:parts"]),
        ("bpic2020_permit.xes", ["case:Overspent", "case:TotalDeclared", "case:dec_id_0"], ["case:RequestedBudget"]),
        ("sepsis.xes", [], ["Age", "Infusion", "Diagnose"]),
        ("bpic2011.xes", [], ["case:Age", "case:Diagnosis"]),
    ],
)
def test_the_known_hindsight_of_public_logs_is_found(shared, name, hindsight, honest):
    screening = screen_attributes(read_log(shared / f"logs/{name}.gz"))
    assert set(hindsight) <= set(screening.hindsight)
    assert set(honest) <= set(screening.kept)


@pytest.mark.parametrize(
    ("name", "columns", "hindsight", "honest"),
    [
        (
            "servicenow.csv",
            {"case": "number", "activity": "incident_state", "timestamp": "sys_updated_at"},
            ["resolved_at", "closed_at", "resolved_by", "closed_code"],
            ["opened_at", "opened_by", "category", "priority", "assigned_to", "assignment_group"],
        ),
        ("bpic2015_1.xes", {}, ["case:endDate", "case:caseStatus", "dateFinished"], ["dueDate", "case:startDate"]),
    ],
)
def test_public_logs_lose_their_hindsight_at_any_moment(shared, name, columns, hindsight, honest):
    export = read_log(shared / f"logs/{name}.gz", **columns)
    for share in (0.2, 0.6, 1):
        screening = screen_attributes(cut(export, share), export=export)
        assert set(hindsight) <= set(screening.hindsight)
        assert set(honest) <= set(screening.kept)


def test_the_last_owner_is_found_under_another_name(claims):
    random = np.random.default_rng(0)
    first, last = random.integers(40, size=(2, claims.n_cases))
    last = np.where(random.random(claims.n_cases) < 0.5, first, last)
    first, last = first[claims.case_of], last[claims.case_of]
    people = {"owner": np.where(claims.step < 3, first, last), "solver": last + 100, "taker": first + 200}
    log = claims.with_events(claims.events.with_columns(**{n: pl.Series(v).cast(pl.String) for n, v in people.items()}))
    assert screen_attributes(log).left_out == {"solver": "it is another name for the case's last 'owner'"}


def test_a_code_named_after_a_later_step_goes_with_that_steps_date():
    log = generate_log(400, finished=True)
    code, approved = (number % 7).over("case"), HINDSIGHT["approval date"].over("case")
    named = {"approved_at": approved, "approved_code": code, "approval_route": code, "submitted_via": code}
    log = log.with_events(log.events.with_columns(**named))
    assert screen_attributes(log).hindsight == ["approved_at", "approved_code"]


def test_a_value_that_is_never_blank_where_a_leak_is_blank_stays(claims):
    age = pl.when((activity.last() != "Pay claim") | (number % 2 == 0)).then(20 + number % 60)
    log = with_column(claims, HINDSIGHT["paid"])
    log = log.with_events(log.events.with_columns(age=age.over("case")))
    assert screen_attributes(log).hindsight == ["x"]


def test_a_variant_is_found_while_nearly_all_cases_are_still_running():
    log = with_column(generate_log(600, days=3, finished=True), HINDSIGHT["variant index"])
    assert screen_attributes(cut(log, 0.6)).hindsight == ["x"]


@pytest.mark.parametrize("name", ["helpdesk.xes.gz", "helpdesk.csv.gz"])
def test_a_disco_export_teaches_the_same_as_without_its_variant_columns(shared, name):
    log = read_log(shared / "logs" / name)
    honest = log.with_attributes([name for name in log.attributes if "variant" not in name.lower()])
    for share in (0.5, 0.8):
        assert screen_attributes(cut(log, share)).kept == screen_attributes(cut(honest, share)).kept
