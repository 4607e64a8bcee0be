from casecast.log.read_options import ReadOptions
from casecast.monitor.records import events_of


def test_posted_rows_meet_the_rule_that_the_log_was_read_with():
    like = ReadOptions("CaseId", "NewValue", "CreatedDate", where="Field = Status")
    records = [
        {"CaseId": 7, "Field": field, "NewValue": value, "CreatedDate": "2024-03-31T17:00:00Z"}
        for field, value in [("Owner", "Ana"), ("Status", "Working")]
    ]
    assert events_of(records, like, None)[0]["activity"].to_list() == ["Working"]
