"""The size of the report on public logs, and how quickly a browser answers. Needs chromium on the PATH.

With a folder as its argument, the pages are left there.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.common import public_log, seconds, show
from casecast import Forecaster
from casecast.report import forecast_page

# A log, the moment of the forecast, and where cases end. The last lists most of its cases, to reach the page's limits.
RUNS = {
    "helpdesk": ("helpdesk", None, ()),
    "bpic2015_1": ("bpic2015_1", None, ()),
    "road_traffic in 2009": ("road_traffic", "2009-01-01", ()),
    "road_traffic, one ending": ("road_traffic", None, ["Send for Credit Collection"]),
}
# Each ends by asking for a size, which makes the browser lay the page out.
ACTIONS = {
    "sort ms": "document.querySelector('#worklist th').click()",
    "search ms": "search.value = '12'; search.dispatchEvent(new Event('input'))",
    "open a case ms": "document.querySelector('#worklist tbody tr').click()",
}
TIMED = "() => {{ const t = performance.now(); {}; document.body.offsetHeight; return performance.now() - t }}"


def measured(title: str, folder: Path, browser: Browser) -> dict:
    name, as_of, ends_with = RUNS[title]
    log, file, tab = public_log(name), folder / f"{title}.html", browser.new_page()
    forecaster = Forecaster(ends_with=ends_with).fit(log, as_of=as_of)
    made = seconds(lambda: forecast_page(forecaster, log, as_of=as_of, name=name).save(file))
    loaded = seconds(lambda: tab.goto(file.as_uri()))
    cases, listed, timelines = tab.evaluate("[data.total, data.rows.length, data.details.length]")
    row = {"log": title, "unfinished cases": cases, "listed": listed, "with a timeline": timelines}
    row |= {"MB": file.stat().st_size / 1e6, "make s": made, "load s": loaded}
    return row | {action: round(tab.evaluate(TIMED.format(code))) for action, code in ACTIONS.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        show([measured(title, folder, browser) for title in RUNS])


if __name__ == "__main__":
    main()
