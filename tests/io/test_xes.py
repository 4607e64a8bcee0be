import gzip
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from casecast import CasecastError, read_log
from casecast.io import xes


def event(name="a", time="2024-03-01T09:00:00+05:00", more=""):
    return (
        f'<event><string key="concept:name" value="{name}"/><date key="time:timestamp" value="{time}"/>{more}</event>'
    )


def trace(name, content):
    return "<trace>" + (f'<string key="concept:name" value="{name}"/>' if name else "") + content + "</trace>"


def document(*content, root="<log>"):
    return f'<?xml version="1.0"?>\n{root}{"".join(content)}</log>'.encode()


def test_offsets_are_converted_and_trace_attributes_are_named_after_the_case():
    content = event() + event("b", "2024-03-01T05:00:00Z") + '<int key="size" value="3"/>'
    assert read_log(document(trace("A", content))).events.rows(named=True) == [
        {"case": "A", "activity": name, "timestamp": datetime(2024, 3, 1, hour, tzinfo=UTC), "case:size": 3}
        for name, hour in (("a", 4), ("b", 5))
    ]


def test_globals_and_nested_attributes_do_not_leak_out():
    nested = '<list key="parts"><values><string key="concept:name" value="inner"/></values></list>'
    defaults = '<global scope="event"><string key="concept:name" value="default"/></global>'
    data = document(defaults, nested, trace("A", nested + event(more=nested)), root='<log xmlns="http://example.org/">')
    assert read_log(gzip.compress(data)).events.drop("timestamp").rows() == [("A", "a")]


def test_a_value_that_belies_its_tag_is_read_as_what_it_is():
    events = "".join(event(more=f'<int key="cost" value="{cost}"/>') for cost in ("3", "12.5", "nan"))
    log = read_log(document(trace("A", events.replace("<date", "<string"))))
    assert log.events["cost"].to_list() == [3, 12.5, None]


def test_every_trace_is_a_case_whatever_its_name():
    log = read_log(document(*(trace(name, event()) for name in ("J", "J", None, "J#2", None, "J"))))
    assert log.n_cases == 6


def test_batches_join_up_even_when_an_attribute_comes_late(monkeypatch):
    monkeypatch.setattr(xes, "_BATCH", 3)
    traces = [trace(f"c{n}", event(more='<int key="late" value="1"/>' * (n == 8))) for n in range(10)]
    assert read_log(document(*traces)).events.drop_nulls()["case"].to_list() == ["c8"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (document(trace("A", event()))[:-20], "cut short"),
        (document(trace("A", event("R&D"))), "line 2"),
        (document(trace("A", "<list>" * 100 + "</list>" * 100)), "100 deep"),
        (b'<!DOCTYPE log [<!ENTITY a "aaaa">]><log>&a;</log>', "entities"),
        (b"<WorkflowLog></WorkflowLog>", "MXML"),
        (b"<log><object-types/></log>", "OCEL"),
        (b"<html><body>", "web page"),
        (b'<?xml version="1.0" encoding="none"?><log/>', "XML"),
        (document(), "no events"),
        (document(trace("A", "<event/>")), "No column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_log_is_refused_for_its_cause(data, cause):
    with pytest.raises(CasecastError, match=cause):
        read_log(data)


def test_memory_does_not_grow_with_the_xml_text():
    def peak(padding):
        data = gzip.compress(document(trace("A", event(more=f"<!--{' ' * 1000}-->" * padding) * 100)), 1)
        tracemalloc.start()
        read_log(data)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(400) < 1.5 * peak(40)


KEYS = [
    "concept:name",
    "time:timestamp",
    "lifecycle:transition",
    "case:concept:name",
    "case",
    "timestamp",
    "",
    "*",
    "^x$",
]
VALUES = ["", "a", "start", "1", "1,5", "true", "2024-03-01T09:00:00Z", "9999-12-31T23:59:59-05:00", "01/02/03"]
ATTRIBUTE = st.builds('<string key="{}" value="{}"/>'.format, st.sampled_from(KEYS), st.sampled_from(VALUES))
ATTRIBUTES = st.lists(
    ATTRIBUTE | st.sampled_from(["<int/>", '<int key="x"/>', "<event/>", "<trace/>"]), max_size=4
).map("".join)
EVENTS = st.lists(
    st.builds(event, more=ATTRIBUTES) | ATTRIBUTES.map("<event>{}</event>".format) | ATTRIBUTES, max_size=4
)
DOCUMENTS = st.lists(st.builds(trace, st.sampled_from([None, "A"]), EVENTS.map("".join)), max_size=3).map(
    lambda t: document(*t)
)


@settings(max_examples=200)
@given(DOCUMENTS, st.none() | st.tuples(st.integers(0, 400), st.integers(0, 30), st.binary(max_size=4)))
def test_odd_or_damaged_documents_are_read_or_refused_and_never_crash(data, damage):
    if damage:
        start, length, junk = damage
        data = data[:start] + junk + data[start + length :]
    with suppress(CasecastError):
        assert not any(read_log(data).events.select("case", "activity", "timestamp").null_count().row(0))


def test_key_and_value_may_come_in_any_order():
    more = """<string value='x &amp; y' key='note'/><int key="size" unit="kg" value=" 3 "/>"""
    assert read_log(document(trace("A", event(more=more)))).events.select("note", "size").rows() == [("x & y", 3)]


@pytest.mark.parametrize(
    ("tag", "cells", "expected"),
    [
        ("string", ["1.1", "1.10"], ["1.1", "1.10"]),
        ("string", [f"1.{n}" for n in range(30)], [f"1.{n}" for n in range(30)]),
        ("string", ["1", "2"], ["1", "2"]),
        ("string", [str(50 * n) for n in range(30)], [50 * n for n in range(30)]),  # amounts, as Disco declares them
        ("boolean", ["0", "1", "true"], [False, True, True]),
    ],
)
def test_declared_types_hold(tag, cells, expected):
    events = "".join(event(more=f'<{tag} key="x" value="{cell}"/>') for cell in cells)
    found = read_log(document(trace("A", events))).events["x"].to_list()
    assert (found, type(found[0])) == (expected, type(expected[0]))


@pytest.mark.parametrize(
    ("keys", "names", "expected"),
    [("kind", "ee", ["x", "y"]), ("kind 'sub kind'", "ee", ["x+s", "y+s"]), ("kind", "ab", ["a", "b"])],
)
def test_a_classifier_is_the_activity_where_the_name_is_constant(keys, names, expected):
    more = '<string key="kind" value="{0}"/><string key="sub kind" value="s"/><string key="org:resource" value="{0}1"/>'
    events = "".join(event(name, more=more.format(kind)) for name, kind in zip(names, "xy", strict=True))
    declared = f'<classifier name="Who" keys="org:resource"/><classifier name="What" keys="{keys}"/>'
    assert read_log(document(declared, trace("A", events))).events["activity"].to_list() == expected


@pytest.mark.parametrize("charset", ["Shift_JIS", "EUC-JP", "GB18030", "UTF-16"])
def test_a_declared_character_set_is_obeyed(charset, monkeypatch):
    monkeypatch.setattr(xes, "_CHUNK", 61)  # so that characters are cut in two
    text = document(trace("A", event("受付" * 40))).decode().replace("?>", f' encoding="{charset}"?>')
    assert read_log(text.encode(charset)).activities == ["受付" * 40]


def test_a_model_s_numbers_stay_numbers_in_a_small_export():
    def export(count):
        return document(trace("A", "".join(event(more=f'<string key="x" value="{n}"/>') for n in range(count))))

    assert read_log(export(2), like=read_log(export(30)).read_options).events["x"].to_list() == [0, 1]
