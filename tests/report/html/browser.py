"""Chromium for the tests and the benchmark, and a page that notes all that it should not do."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

# Every chart that the page has asked for is drawn, and so is the trial that it opens with.
SETTLED = """() => !document.querySelector("#trial-view:empty")
    && [...document.querySelectorAll(".chart")].every((x) => x.querySelector(".main-svg"))"""


def program():
    """None if there is none. On Ubuntu, where Chromium is only a snap, Chrome does as well."""
    named = os.environ.get("THREECLOCKS_CHROMIUM")
    names = [named] if named else ["google-chrome", "chromium", "chromium-browser"]
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program())
        try:
            yield browser
        finally:
            browser.close()


def watched(browser, width=1280, height=900, server=None, **settings):
    """A new page, and the list of its errors, dialogs and requests to anywhere but `server`."""
    page = browser.new_page(
        viewport={"width": width, "height": height}, **{"offline": not server} | settings
    )
    faults = []
    page.on("console", lambda x: x.type in ("error", "warning") and faults.append(x.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def check(request):
        if not (request.is_navigation_request() or (server and request.url.startswith(server))):
            faults.append(request.url)

    page.on("request", check)
    return page, faults


def settle(page):
    page.wait_for_function(SETTLED)


def series(page, name):
    """What a chart draws, as the library holds it."""
    return page.evaluate("(id) => document.getElementById(id).data", f"chart-{name}")


def open_trial(page, trial_id, beside=None):
    address = f"#trial={trial_id}" + (f"&beside={beside}" if beside else "")
    page.evaluate("document.getElementById('trial-view').replaceChildren(); location.hash = ''")
    page.evaluate("(address) => { location.hash = address; }", address)
    page.locator(".trial-head", has_text=beside or trial_id).wait_for()


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
