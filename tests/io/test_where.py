import desk_exports as exports
import pytest
from desks import Desk, table

from casecast import CasecastError, read_log


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("team = north", "A"),
        ("Team != North", "BC"),
        ("Team = ''", "C"),
        ("Amount > 999.5 and not Team = 'R and D'", "A"),
        ("Time >= 2024-02-01 or (Amount < 0)", "BC"),
    ],
)
def test_where_reads_only_the_rows_that_meet_its_rule(rule, kept):
    rows = [["A", "13/01/2024", "North", "1,000.50"], ["B", "02/02/2024", "R and D", 2000], ["C", "14/01/2024", "", -1]]
    export = table("Activity,Case,Time,Team,Amount", [["x", *row] for row in rows])
    assert "".join(sorted(read_log(export, where=rule, time_format="day-first").events["case"])) == kept


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("Activty = New", "Did you mean 'Activity'"),
        ("Activity = Done", "No row meets.*New"),
        ("Activity", "a comparison"),
        ("Activity > New", "a number, or a date"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(rule, cause):
    with pytest.raises(CasecastError, match=cause):
        read_log(exports.events(Desk()), where=rule)
