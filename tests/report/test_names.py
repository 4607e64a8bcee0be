"""Names that are long, alike, wide, or written from right to left."""

from itertools import islice, permutations

import polars as pl
import pytest
from report.browsing import as_printed

from casecast import EventLog, Forecaster
from casecast.insight.profile import profile
from casecast.report import forecast_page, profile_page
from casecast.report.labels import wrapped

ARABIC = "مراجعة الطلب"
STEM = "Declaration for the trip checked by the administration and then approved by "
NAMES = {
    "Submit claim": "経費精算の申請書を提出して上長の承認を待つ",
    "Check claim": "Rindfleischetikettierungsüberwachungsaufgabenübertragungsgesetz" * 3,
    "Check budget": f"{STEM}BUDGET OWNER",
    "Check policy": f"{STEM}SUPERVISOR",
    "Approve claim": ARABIC,
    "Send back": "WWWWWWWWWWWWWWWWWWWWWW",
}
# For each element: whether the name in it stands to the left of the last digit that follows.
NAME_FIRST = """(elements, name) => elements.map((element) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), places = [];
    while (walker.nextNode()) [...walker.currentNode.data].forEach((letter, n) => {
        const range = new Range();
        range.setStart(walker.currentNode, n), range.setEnd(walker.currentNode, n + 1);
        if (letter === name[0] || /\\d/.test(letter)) places.push([letter, range.getBoundingClientRect().x]);
    });
    const at = places.findIndex(([letter]) => letter === name[0]);
    return places[at][1] < places[at + 1][1];
})"""


@pytest.fixture(scope="module")
def page(claims):
    events = claims.events.with_columns(pl.col("activity").replace(NAMES), team=pl.lit("x" * 200))
    log = EventLog(events.filter(~pl.col("activity").is_in(["Pay claim", "Approve by director"])))
    return forecast_page(Forecaster("markov").fit(log), log, deadline="21d", backtest=False)


def test_names_that_differ_anywhere_get_different_labels():
    names = [f"{STEM}A", f"{STEM}B", f"{STEM}A {STEM}", f"{STEM}B {STEM}"]
    assert len(set(map(tuple, wrapped(names)))) == 4


def test_every_name_stays_inside_its_box_on_the_map(visit, page):
    boxes = (
        visit(page)
        .locator("svg.map:visible g:has(> title)")
        .evaluate_all(
            """all => all.map(node => [node.querySelector("rect").getBBox().width,
            Math.max(...[...node.querySelectorAll("text")].map(text => text.getBBox().width))])"""
        )
    )
    assert len(boxes) > 6 and all(text < box for box, text in boxes)


def test_long_words_push_no_column_off_the_printed_page(visit, page):
    tab = visit(page)
    tab.set_viewport_size({"width": 690, "height": 900})  # A4, less its margins
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    as_printed(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 690


def test_a_name_from_right_to_left_leaves_the_numbers_beside_it_in_place(visit, page):
    tab = visit(page)
    tab.set_viewport_size({"width": 2400, "height": 900})
    tab.add_style_tag(content="#basis, td { white-space: nowrap }")
    for selector in (f"#worklist td:has-text('{ARABIC} (')", f"#basis li:has-text('{ARABIC}')"):
        assert set(tab.locator(selector).evaluate_all(NAME_FIRST, ARABIC)) == {True}


def test_the_map_of_variants_has_every_cluster_where_none_recurs(log_of):
    traces = [*islice(permutations("abcdefg"), 450), *islice(permutations("tuvwxyz"), 600)]
    drawing = profile_page(profile(log_of(*traces))).figures["cluster_map"].drawings["chart"]
    assert "Cluster 1" in drawing and "Cluster 2" in drawing
