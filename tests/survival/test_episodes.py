import polars as pl
import pytest

from casecast import CasecastError
from casecast.survival.episodes import Milestone

# Open, work, resolve, close; a note may come at any time, and b is a ticket that came back.
USUAL = ["owrc"] * 20 + ["onwnrnc"] * 8 + ["owrbwrc"] * 4 + ["owx"] * 3


def learnt(log, until="r", ends_with=()):
    return Milestone.learn(log, log.events["timestamp"].max(), until, ends_with)


def traces(log):
    return log.events.group_by("case", maintain_order=True).agg(pl.col("activity").str.join())["activity"].to_list()


def test_a_step_reopens_a_case_only_if_it_usually_leads_to_the_milestone_again(log_of):
    assert set(learnt(log_of(*USUAL)).earlier) == {"o", "w", "b"}


def test_the_usual_course_after_a_first_response_reopens_nothing(log_of):
    assert learnt(log_of(*["orc"] * 10, *["orqrc"] * 10)).earlier == ["o"]
    often = log_of(*["orc"] * 10, *["orqrc"] * 10)
    often = often.with_events(often.events.with_columns(pl.col("activity").replace("q", "Re-opened")))
    assert set(learnt(often).earlier) == {"o", "Re-opened"}


def test_a_step_that_leads_past_the_milestone_is_another_end(log_of):
    assert learnt(log_of(*USUAL, *["owxc"] * 10)).alternatives == ["x"]
    assert learnt(log_of(*USUAL, *["owxc"] * 10, *["owxwrc"] * 2)).alternatives == []
    assert learnt(log_of(*USUAL, *["owxw"] * 10)).alternatives == []


def test_episodes_end_at_the_milestone_and_begin_where_a_case_went_back(log_of):
    episodes = learnt(log_of(*USUAL)).episodes(log_of("owrnrcbwr", "owrc", "ow"))
    assert traces(episodes.log) == ["owr", "bwr", "owr", "ow"]
    assert traces(episodes.aligned) == ["owrrrr", "bwr", "owrr", "ow"]
    assert traces(episodes.trimmed) == ["owrnrcbwr", "owr", "ow"]
    assert episodes.ends.tolist() == [2] * 6 + [8] * 3 + [11] * 4 + [14] * 2


def test_named_ends_finish_an_episode_and_any_other_step_reopens_it(log_of):
    log = log_of("owrc", "owrnc")
    assert traces(learnt(log, (), ["r", "c"]).episodes(log).log) == ["owr", "owr", "nc"]


def test_a_later_episode_keeps_what_was_known_of_its_case(log_of):
    log = log_of("owrbwr", "owrbw")
    log = log.with_events(log.events.with_columns(team=pl.when(pl.col("activity") == "o").then("case")))
    cut = learnt(log_of(*USUAL)).episodes(log).log
    assert cut.events["team"][cut.first].to_list() == ["c0", "c0", "c1", "c1"]


@pytest.mark.parametrize(("until", "message"), [("rr", "Did you mean 'r'"), ("o", "after its first event")])
def test_a_milestone_that_cannot_be_learnt_is_refused(log_of, until, message):
    with pytest.raises(CasecastError, match=message):
        learnt(log_of(*USUAL), until)
