"""A desk's export, in the shapes that ticket and ERP systems give."""

import json
from datetime import datetime, timedelta

from desks import DAY, HOUR, table

PEOPLE = ["Ana", "Bo", "Chen", "Dov"]


def person(ticket, time):
    return PEOPLE[(ticket.number + time.minute) % len(PEOPLE)]


def seen(desk, ticket):
    return desk.now - ticket.number % 50 * HOUR / 7 if ticket.number % 4 else None


def jira_list(desk, header=None):
    header = header or "Summary,Issue id,Issue key,Status,Project key,Created,Updated,Last Viewed,Resolved,Due date"

    def row(t):
        due = t.created.replace(hour=0, minute=0) + (20 + t.number % 9) * DAY if t.number % 2 else None
        return ["Fault", 9000 + t.number, t.key, t.state, "SD", t.created, t.updated, seen(desk, t), t.resolved, due]

    rows = map(row, reversed(desk.tickets))
    return table(header, rows, "%d/%b/%y %I:%M %p")


def jira_list_in_german(desk):
    header = "Zusammenfassung,Vorgangs-ID,Vorgangsschlüssel,Status,Projektschlüssel,Erstellt,Aktualisiert"
    return jira_list(desk, f"{header},Zuletzt angesehen,Erledigt,Fälligkeitsdatum")


def list_with_unknown_bookkeeping(desk):
    rows = [[t.key, t.state, t.created, t.updated, seen(desk, t), t.resolved, desk.now] for t in desk.tickets]
    return table("Ticket,Status,Created,Touched,Glanced,Resolved,Copied", rows)


def list_by_row_id_with_customers(desk):
    rows = [[t.number, 70 + t.number * 7 % 11, t.number // 9, t.state, t.created, t.resolved] for t in desk.tickets]
    return table("Id,Order ID,Iteration ID,State,Created Date,Closed Date", rows)


def list_with_words_for_not_yet(desk):
    return table("Ticket,Received,Resolved", [[t.key, t.created, t.resolved] for t in desk.tickets], none="pending")


def list_with_compact_dates_and_clocks(desk):
    def parts(time):
        return [f"{time:%Y%m%d}", int(f"{time:%H%M%S}")] if time else ["00000000", 0]

    rows = [[t.number, *parts(t.created), *parts(t.resolved)] for t in desk.tickets]
    return table("Order,Created date,Created time,Resolved date,Resolved time", rows)


def weekly_lists(desk):
    """A folder of files, whose names are not in order of time."""
    return {
        f"week {number}.csv": table(
            "Issue key,Status,Updated,Created,Resolved",
            [[t.key, t.state, t.updated, t.created, t.resolved] for t in desk.at(week)],
        )
        for number, week in enumerate(desk.weeks, 9)
    }


def weekly_lists_without_an_ending(desk):
    return {
        f"{week:%F}.csv": table(
            "Issue key,Status,Created,Updated,Age",
            [[t.key, t.state, t.created, t.updated, (week - t.created).days] for t in desk.at(week)],
        )
        for week in desk.weeks
    }


def weekly_lists_in_one_table(desk):
    rows = [[w.date(), t.key, t.state, t.created, t.resolved] for w in reversed(desk.weeks) for t in desk.at(w)]
    return table("Snapshot date,Ticket,Status,Opened,Resolved", rows)


def weekly_lists_pasted_together(desk):
    rows = [[t.key, t.state, t.created, t.updated, t.resolved] for week in desk.weeks for t in desk.at(week)]
    return table("Ticket,Status,Created,Updated,Resolved", rows)


def daily_lists_under_a_plain_date(desk):
    days = [desk.now - back * DAY for back in range(40)]
    rows = [[day.date(), t.key, t.state, t.created, t.resolved] for day in days for t in desk.at(day)]
    return table("date,ticket,status,created,resolved", rows)


def servicenow_updates(desk):
    rows = [
        [f"{t.number}{time:%j%H%M}", f"INC{t.number:07}", state, t.created, time, person(t, time), t.resolved]
        for t, state, time, _ in desk.steps
    ]
    return table("id,number,incident_state,opened_at,sys_updated_at,sys_updated_by,resolved_at", rows, none="?")


def servicenow_audit(desk):
    rows = [[f"doc{t.number}", "incident", "state", *change, "admin"] for t in desk.tickets for change in t.changes]
    rows += [[f"doc{t.number}", "incident", "state", None, "New", t.created, "admin"] for t in desk.tickets]
    return table("documentkey,tablename,fieldname,oldvalue,newvalue,sys_created_on,user", rows)


def servicenow_metrics(desk):
    rows = [[f"Incident: INC{t.number}", "incident_state", state, time, end] for t, state, time, end in desk.steps]
    return table("ID,Field,Value,Start,End", rows)


def servicenow_reply(desk):
    records = [
        {"number": t.key, "sys_id": f"{t.number:032x}", "state": t.state, "opened_at": str(t.created)}
        | {"resolved_at": str(t.resolved or ""), "sys_updated_on": str(t.updated)}
        | {"assigned_to": {"link": "/user/7", "value": "7"} if t.changes else ""}
        for t in desk.tickets
    ]
    return json.dumps({"result": records}).encode()


def azure_revisions(desk):
    rows = [
        [t.number, "Bug", state, t.created, time, time if state == "Resolved" else None, end or datetime(9999, 1, 1)]
        for t, state, time, end in desk.steps
    ]
    return table("ID,Work Item Type,State,Created Date,Changed Date,Closed Date,Revised Date", rows)


def salesforce_stages(desk):
    rows = [
        [f"h{row}", f"w{t.number}", f"u{time.minute % 3}", time, state, t.created.date() + 30 * DAY, end, end or time]
        for row, (t, state, time, end) in enumerate(desk.steps)
    ]
    return table("Id,WarrantyId,CreatedById,CreatedDate,StageName,CloseDate,ValidThroughDate,SystemModstamp", rows)


def salesforce_history_report(desk):
    """A history of several fields."""
    rows = [[t.number, t.created, t.state, "Status", *change] for t in desk.tickets for change in t.changes]
    rows += [[t.number, t.created, t.state, "Owner", "Queue", "Ana", t.created] for t in desk.tickets]
    return table("Case Number,Date/Time Opened,Status,Field / Event,Old Value,New Value,Edit Date", rows)


def zendesk_warehouse(desk):
    rows = [
        [t.number, field, value, time, time.replace(hour=2, minute=9) + DAY]
        for t, state, time, _ in desk.steps
        for field, value in (("status", state), ("assignee_id", time.minute))
    ]
    return table("ticket_id,field_name,value,updated,_fivetran_synced", rows)


def states_with_an_unnamed_load_date(desk):
    rows = [[t.key, state, time, time + timedelta(seconds=40 + t.number)] for t, state, time, _ in desk.steps]
    return table("ticket,status,updated,copy_time", rows)


def transitions_with_a_creation_date(desk):
    rows = [[t.key, t.created, *change] for t in desk.tickets for change in t.changes or [(None, None, None)]]
    return table("Issue key,Created,From status,To status,Transition date", rows)


def old_and_new_under_unknown_names(desk):
    rows = [[t.key, *change] for t in desk.tickets for change in [("-", "New", t.created), *t.changes]]
    return table("Ticket,Przed,Po,Kiedy", rows)


def from_and_to_beside_today_s_status(desk):
    rows = [[t.key, t.state, *change] for t in desk.tickets for change in [("None", "New", t.created), *t.changes]]
    return table("Key,Status,From,To,Changed", rows)


def zendesk_audits(desk):
    def audit(number, ticket, state, time):
        events = [{"id": number, "type": "Comment"}, {"type": "Change", "field_name": "status", "value": state}]
        events[1]["previous_value"] = {new: old for old, new, _ in ticket.changes}.get(state)
        return {"id": number, "ticket_id": ticket.number, "created_at": f"{time:%FT%TZ}", "events": events}

    return json.dumps({"audits": [audit(number, *step[:3]) for number, step in enumerate(desk.steps)]}).encode()


def jira_reply(desk):
    def entry(number, field, old, new, time):
        item = {"field": field, "fieldId": field, "from": "1", "fromString": old, "to": "2", "toString": new}
        return {"id": str(number), "author": {"name": "Bo"}, "created": f"{time:%FT%T}.000+0000", "items": [item]}

    issues = [
        {
            "id": str(5000 + t.number),
            "key": t.key,
            "fields": {"created": f"{t.created:%FT%T}.000+0000", "status": {"name": t.state}, "labels": []},
            "changelog": {
                "histories": [entry(t.number * 10 + n, "status", *change) for n, change in enumerate(t.changes)]
                + [entry(t.number * 10 + 9, "assignee", None, "Ana", t.created)] * (t.number % 2)
            },
        }
        for t in desk.tickets
    ]
    return json.dumps({"startAt": 0, "total": len(issues), "issues": issues}, indent=1).encode()


def odata_reply(desk):
    def record(ticket, state, time):
        day = (time.date() - datetime(1970, 1, 1).date()).days * 86_400_000
        return {"Order": ticket.key, "Status": state, "Date": f"/Date({day})/", "Time": f"{time:PT%HH%MM%SS}"}

    return json.dumps({"d": {"results": [record(*step[:3]) for step in desk.steps]}}).encode()


def sap_change_documents(desk):
    rows = [
        [t.number, 880000 + row, person(t, time), f"{time:%Y%m%d}", f"{time:%H%M%S}", "VBUK", "GBSTK", state, None]
        for row, (t, state, time, _) in enumerate(desk.steps)
    ]
    return table("OBJECTID,CHANGENR,USERNAME,UDATE,UTIME,TABNAME,FNAME,VALUE_NEW,VALUE_OLD", rows)


def serials_and_fractions(desk):
    def parts(time):
        day, rest = divmod(time - datetime(1899, 12, 30), DAY)
        return day, f"{rest / DAY:.8f}".replace(".", ",")

    return table("Auftrag,Vorgang,Datum,Uhrzeit", [[t.number, state, *parts(time)] for t, state, time, _ in desk.steps])


def events_after_a_creation_date(desk):
    rows = [[t.key, t.created, *change[1:]] for t in desk.tickets for change in t.changes or [(None, None, None)]]
    return table("Ticket ID,Created,Activity,Timestamp", rows)


def events(desk):
    return table("Case ID,Activity,Timestamp", [[t.key, state, time] for t, state, time, _ in desk.steps])
