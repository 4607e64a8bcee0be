"""Remakes docs/report.png, the first screen of the demo's report. Needs chromium on the PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
ROWS = 7  # of the worklist


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([sys.executable, "-m", "casecast", "demo", "--folder", folder], check=True, capture_output=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1160, "height": 1200}, device_scale_factor=1.25)
        tab.goto((Path(folder) / "report.html").as_uri())
        bottom = tab.locator("#worklist tbody tr").nth(ROWS).bounding_box()["y"] + 2
        tab.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1160, "height": bottom})
    print(f"{PICTURE}: {PICTURE.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
