"""Runs the demo, and saves the top of its HTML report as the picture that the README shows.

The README's text block is from what the same run prints.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.report.html.browser import chromium, settle, watched
from threeclocks import report_html
from threeclocks.places import DEFAULT_DB


def picture(db, png):
    file = db.with_name("report.html")
    file.write_text(report_html(db=db), encoding="utf-8")
    with chromium() as browser:
        page, faults = watched(browser, width=1160, device_scale_factor=1.5)
        page.goto(file.as_uri())
        settle(page)
        last = page.locator("#trade").bounding_box()
        top = {"x": 0, "y": 0, "width": 1160, "height": last["y"] + last["height"] + 32}
        page.screenshot(path=png, full_page=True, clip=top)
    if faults:
        sys.exit(f"The page has faults: {faults}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "threeclocks", "demo"], cwd=folder, check=True)
        picture(Path(folder, DEFAULT_DB), sys.argv[1])
