import shutil

import pytest
from playwright.sync_api import sync_playwright

from casecast import Forecaster
from casecast.report import forecast_page


@pytest.fixture(scope="session")
def forecaster(claims):
    return Forecaster().fit(claims)


@pytest.fixture(scope="session")
def report(forecaster, claims):
    return forecast_page(forecaster, claims, deadline="21d", keep=["amount", "department"])


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request, tmp_path_factory):
    """The system's own browsers. Firefox is driven through WebDriver BiDi."""
    if not (program := shutil.which(request.param)):
        pytest.skip(f"needs {request.param} on the PATH")
    with sync_playwright() as playwright:
        kind, channel = (
            (playwright.chromium, None) if request.param == "chromium" else (playwright.firefox, "moz-firefox")
        )
        folder = tmp_path_factory.mktemp("downloads")
        launched = kind.launch(executable_path=program, channel=channel, downloads_path=folder)
        launched.downloads = folder
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens some HTML from a file. The test fails if the page logs an error, raises an alert or asks for anything."""
    tab, file, faults = browser.new_page(viewport={"width": 1200, "height": 900}), tmp_path / "page.html", []
    tab.on("console", lambda message: faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(error.message))
    tab.on("dialog", lambda alert: (faults.append(alert.message), alert.dismiss()))
    tab.on("request", lambda request: request.url.startswith((file.as_uri(), "data:")) or faults.append(request.url))

    def opened(html, view=""):
        file.write_text(html, encoding="utf-8")
        tab.goto("about:blank")
        tab.goto(file.as_uri() + view)
        return tab

    opened.faults = faults
    yield opened
    tab.close()
    assert not faults
