"""What the browser tests do to a tab."""

import csv

import pytest

CASES = "#worklist tbody th"


def column(tab, title):
    place = tab.locator("#worklist thead th").all_text_contents().index(title)
    return tab.locator(f"#worklist tbody tr > :nth-child({place + 1})").all_text_contents()


def as_printed(tab):
    """Applies the rules for print. Firefox cannot be told to emulate that medium."""
    tab.evaluate("""for (const { media } of document.styleSheets[0].cssRules)
        if (media) media.mediaText = media.mediaText === "print" ? "all" : "not all" """)


def downloaded(tab):
    """The rows of the download. Firefox reports no event for it, so its folder is watched."""
    folder = tab.context.browser.downloads
    tab.click("#download")
    for _ in range(300):
        files = list(folder.iterdir())
        if len(files) == 1 and files[0].suffix in ("", ".csv") and files[0].stat().st_size:
            with files[0].open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file))
            files[0].unlink()
            return rows
        tab.wait_for_timeout(100)
    return pytest.fail("Nothing was downloaded.")
