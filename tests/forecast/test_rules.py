import itertools
import tomllib

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.little_data import CLAIM_RULES
from casecast import CasecastError, Forecaster, generate_log
from casecast.forecast.rules import Rules, mine_rules


def keeps(document, trace):
    """The meaning of each kind of rule, stated directly on a whole trace."""

    def listed(names):
        return [names] if isinstance(names, str) else names

    def pairs(kind):
        return [(listed(rule["first"]), listed(rule["then"])) for rule in document.get(kind, [])]

    places = list(enumerate(trace))
    return (
        all(set(a) & set(trace[:i]) for a, b in pairs("precedence") for i, x in places if x in b)
        and all(set(b) & set(trace[i + 1 :]) for a, b in pairs("response") for i, x in places if x in a)
        and not any(set(b) & set(trace[i + 1 :]) for a, b in pairs("not_succession") for i, x in places if x in a)
        and all(len(set(group) & set(trace)) <= 1 for group in document.get("not_coexistence", []))
        and all(len(set(group) & set(trace)) == 1 for group in document.get("exclusive_choice", []))
        and all(list(trace).count(name) <= limit for name, limit in document.get("at_most", {}).items())
        and ("ends" not in document or (len(trace) > 0 and trace[-1] in document["ends"]))
    )


TWO = st.permutations("abcd").map(lambda letters: letters[:2])
PAIRS = st.lists(TWO.map(lambda two: {"first": two[0], "then": two[1]}), max_size=2)
DOCUMENTS = st.fixed_dictionaries(
    {"precedence": PAIRS, "response": PAIRS, "not_succession": PAIRS},
    optional={
        "ends": TWO,
        "not_coexistence": st.lists(TWO, max_size=1),
        "exclusive_choice": st.lists(TWO, max_size=1),
        "at_most": st.dictionaries(st.sampled_from("abcd"), st.integers(1, 2), max_size=2),
    },
)
TRACES = ["".join(trace) for length in range(1, 6) for trace in itertools.product("abcd", repeat=length)]


@pytest.fixture(scope="module")
def anything(log_of):
    log = log_of(*(trace for trace in TRACES if len(trace) <= 3))
    return log, Forecaster("last-activity").fit(log, all_closed=True)


@settings(max_examples=120)
@given(document=DOCUMENTS)
def test_rules_forbid_nothing_lawful_and_paths_keep_them(anything, document):
    log, forecaster = anything
    lawful = [trace for trace in TRACES if keeps(document, trace)]
    try:
        forecaster.rules = Rules(document)
    except CasecastError:
        assert set("".join(lawful)) != set("abcd")
        return
    assert set(forecaster.rules.names) <= set("".join(lawful))
    begun = {trace[:length] for trace in lawful for length in range(1, 5)}
    prediction = forecaster.predict_prefixes(log, log.last, np.zeros(log.n_cases))
    rows = forecaster.columns(prediction, paths=True)
    for trace, chances, row in zip(TRACES, prediction.belief.next, rows.iter_rows(named=True), strict=False):
        if trace in begun:
            assert row["broken_rule"] is None
            assert (row["p_closed"] > 1.1e-4) == keeps(document, trace)
            assert keeps(document, trace + "".join(row["path"]))
            assert all(
                p > 0 for letter, p in zip(prediction.activities, chances, strict=True) if trace + letter in begun
            )
        elif not keeps({kind: document.get(kind, {}) for kind in ("precedence", "not_succession", "at_most")}, trace):
            assert row["broken_rule"] is not None


@pytest.mark.parametrize("model", ["boosted", "last-activity"])
def test_a_forbidden_activity_has_no_chance_with_any_model(model, claims, tmp_path):
    Forecaster(model, rules=CLAIM_RULES).fit(claims).save(tmp_path / "model")
    forecaster = Forecaster.load(tmp_path / "model")
    chances = forecaster.next_activities(["Submit claim", "Check claim", "Check budget"], top=20)
    assert chances.row(0) == ("Check policy", 1)
    assert chances["next_probability"][1:].sum() == 0
    rows = forecaster.predict(claims, paths=True)
    for case, path in rows.select("case", "path").iter_rows():
        assert keeps(CLAIM_RULES, [*claims.events.filter(case=case)["activity"], *path])
    assert rows.filter(status="open")["broken_rule"].count() == 0


def test_a_case_that_breaks_a_rule_is_flagged_from_then_on(log_of):
    log = log_of(*["abc"] * 5, "acb")
    forecaster = Forecaster(rules={"precedence": [{"first": "b", "then": "c"}]}).fit(log, all_closed=True)
    flags = forecaster.predict(log, every_event=True)["broken_rule"]
    assert flags.to_list() == [None] * 16 + ["c only after b"] * 2


def test_a_case_that_stops_with_an_open_obligation_is_stalled(log_of):
    log = log_of("abc", *["ac", "abdc"] * 20)
    rows = Forecaster(rules={"response": [{"first": "b", "then": "d"}]}).fit(log).predict(log)
    assert rows.filter(case="c0").select("status", "broken_rule").rows() == [("stalled", "b is followed by d")]


def test_a_misspelt_activity_is_refused_and_a_declared_one_is_not(claims):
    rules = {"response": [{"first": "Pay claim", "then": "Pay claims"}]}
    with pytest.raises(CasecastError, match="Did you mean 'Pay claim'"):
        Forecaster(rules=rules).fit(claims)
    rows = Forecaster("last-activity", rules=rules | {"activities": ["Pay claims"]}).fit(claims).predict(claims)
    assert "Pay claim" not in rows["activity"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('precedence = [{first = "a", then = "b"}, {first = "b", then = "a"}, {first = "c", then = "d"}]',
         "can have 'a' and finish: 'b only after a'; 'a only after b'. Drop"),
        ('response = [{first = "a", then = "b"}]\nnot-succession = [{first = "a", then = "b"}]', "contradict"),
        ('ends = ["a"]\nat_most = {a = 0}', "no case can finish"),
        ('precedense = []', "Did you mean 'precedence'"),
        ('precedence = [["a", "b"]]', "Write: precedence = "),
        ('exclusive_choice = ["a", "b"]', "Write: exclusive_choice = "),
        ('[at_most]\na = 1\nends = ["a"]', "move it above"),
        ("ends = [Pay claim]", "quotation marks"),
        ("#" * (1 << 21), "the limit"),
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_a_wrong_rules_file_is_refused(text, message, tmp_path):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(CasecastError, match=message):
        Rules(tmp_path / "rules.toml")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "rules.toml").write_bytes('\ufeffends = ["Prüfen"]\r\nat_most = { "Prüfen" = 2 }\r\n'.encode())
    assert str(Rules(tmp_path / "rules.toml")) == "a case ends with Prüfen\nPrüfen at most 2 times"


def test_mined_rules_are_the_true_ones_and_hold_on_other_cases(claims):
    document = tomllib.loads(mine_rules(claims))
    found = str(Rules(document)).split("\n")
    assert {"Pay claim only after Approve claim", "exactly one of Approve claim, Reject claim"} <= set(found)
    assert "Pay claim only after Submit claim" not in found  # it follows from the others
    traces = generate_log(300, seed=1, finished=True).events.group_by("case").agg("activity")["activity"]
    assert all(keeps(document, trace) for trace in traces.to_list() if len(trace) > 2)


def test_any_activity_name_survives_the_draft(log_of):
    names = ['say "hi"\\', "two\nlines # 😀\x7f"]
    rules = Rules(tomllib.loads(mine_rules(log_of(*[names] * 25), all_closed=True)))
    assert set(rules.names) == set(names)


def test_rules_apply_to_an_unseen_activity_through_its_stand_in(claims):
    forecaster = Forecaster("last-activity", rules=CLAIM_RULES).fit(claims)
    renamed = claims.with_events(claims.events.with_columns(pl.col("activity").replace("Check budget", "Budget check")))
    columns = ["next_activity", "next_probability", "broken_rule"]
    assert forecaster.predict(renamed)[columns].equals(forecaster.predict(claims)[columns])
