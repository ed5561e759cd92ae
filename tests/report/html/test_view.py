"""The pages of `view` in a browser, with a real run going."""

import asyncio
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

import threeclocks
from tests.models.canned import STALL, Response, canned, says
from tests.report.html.browser import scrolls_sideways, series, watched
from tests.report.html.test_odd_runs import HOSTILE, SHOWN
from tests.runner.trials import write_task
from tests.store.agent_logs import ClaudeLog
from tests.store.recording import call, record_experiment, recording

EXPERIMENT = """
tasks = ["mine"]
repeats = 2
sandbox = "local"
limits.budget_usd = 5
[arms.only]
model = "m"
base_url = "{url}"
api = "openai-chat"
price = {{ input = 1000, output = 1000 }}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The address of one server, and the folder of its databases."""
    folder = tmp_path_factory.mktemp("site")
    db = folder / "traces" / "traces.duckdb"
    with threeclocks.view(db=db, logs_db=folder / "logs.duckdb") as address:
        yield address, folder, db


@pytest.fixture
def page(browser, site):
    page, faults = watched(browser, server=site[0])
    yield page
    page.close()
    assert faults == []


def test_a_real_run_is_followed_from_before_it_starts_until_it_is_killed(page, site):
    address, folder, db = site
    page.goto(address)
    expect(page.locator(".empty")).to_contain_text("There is no run yet")

    write_task(folder / "mine" / "t")
    may_answer = threading.Event()
    held = Response([lambda: asyncio.to_thread(may_answer.wait, 60), *says("openai-chat").parts])
    with canned(held, Response([STALL])) as model:
        (folder / "e.toml").write_text(EXPERIMENT.format(url=model.url))
        command = [sys.executable, "-m", "threeclocks", "run", "e.toml"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as run:
            try:
                page.locator("#runs a").click()
                expect(page.locator("#provisional")).to_contain_text("provisional")
                page.get_by_role("region", name="Unfinished").get_by_role("link").click()
                expect(page.locator(".trial-head .outcome")).to_have_text("running")
                expect(page.locator(".task")).to_have_text("t")
                expect(page.locator("button.step").last).to_contain_text("chat munfinished")

                may_answer.set()
                expect(page.locator(".trial-head .outcome")).to_have_text("rejected")
                expect(page.locator(".repeat")).to_have_text(["✕", "…"])
                expect(page.locator(".gauges p")).to_have_text(
                    ["1 of 2", "≥ $0.110 of a budget of $5.00"]
                )
                expect(page.get_by_role("region", name="Just ended")).to_contain_text("rejected")
            finally:
                may_answer.set()
                run.kill()
            assert run.stderr.read().count("threeclocks view") == 1

    expect(page.locator("h1 .badge")).to_have_text("incomplete")
    expect(page.locator("#provisional")).to_have_count(0)
    expect(page.locator(".next")).to_contain_text("threeclocks run --resume")
    page.locator(".repeat.aside").click()
    expect(page.locator(".trial-head .outcome")).to_have_text("killed")
    assert not db.exists()  # the killed run's journal was read, and never folded
    killed = threeclocks.get_trial(page.locator(".trial-head a").text_content(), db=db)
    assert (killed.task, [step.name for step in killed.waterfall]) == (
        "t",
        ["setup", "chat m"],
    )


def test_an_update_keeps_the_readers_place_and_only_the_end_decides(page, site):
    address, _, db = site
    tasks, arms = [HOSTILE, *"bcdef"], ("base", HOSTILE)
    with recording(db, "a&b#<i>", at_s=100) as run:

        def add_round(repeat):
            for number, task in enumerate(tasks):
                for arm, wait_s in zip(arms, (8 + number, 1 + repeat), strict=True):
                    run.trial(task, arm, repeat, calls=[call(wait_s)], text=HOSTILE)
            run.journal.flush()

        run.start(arms, 24, tasks=tasks, repeats=2)
        add_round(1)
        page.set_viewport_size({"width": 360, "height": 800})
        page.goto(address)
        assert not scrolls_sideways(page)
        page.get_by_role("link", name="a&b#<i>").click()
        expect(page.locator("#provisional")).to_contain_text("decides once, at its end")
        legend = page.locator("#chart-ratio + .legend")
        expect(legend).to_contain_text(f"{SHOWN}: 0.")
        expect(legend).to_contain_text("provisional")
        page.locator(".arm-time summary").first.click()
        page.fill("#filter", "script")
        page.locator("button.step", has_text="bash").click()
        expect(page.locator(".opened pre").last).to_have_text(SHOWN)
        top = page.locator(".opened").bounding_box()["y"]
        assert not scrolls_sideways(page)

        page.evaluate(
            "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
        )
        page.wait_for_timeout(300)  # for a request that was on its way
        requests = []
        page.on("request", lambda request: requests.append(request))
        add_round(2)
        run.end()
    page.wait_for_timeout(1500)
    assert requests == []
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")

    expect(page.locator(".repeat")).to_have_count(4)
    expect(page.locator("#provisional, .gauges")).to_have_count(0)
    expect(page.locator(".arm-time[open]")).to_have_count(1)
    assert page.locator(".opened").bounding_box()["y"] == pytest.approx(top, abs=2)
    expect(legend).not_to_contain_text("provisional")
    page.locator("#chart-ratio").scroll_into_view_if_needed()
    page.wait_for_function("() => document.getElementById('chart-ratio').data?.[2].x.length")
    _, _, looks = series(page, "ratio")
    ratio = threeclocks.get_report("a&b", db=db).comparisons[0].decision.ratio
    assert (looks["x"], looks["y"]) == ([24], [pytest.approx(ratio.value)])
    assert looks["error_y"]["array"] == [pytest.approx(ratio.high - ratio.value)]
    assert page.locator("img, [onerror], svg a").count() == 0


def test_history_logs_and_a_probe_have_their_pages(page, site, monkeypatch):
    address, folder, db = site
    record_experiment(db, "newest", arms=["old", "new"], tasks=1, at_s=1000)
    with recording(db, "probed") as run:
        run.leaf(None, "run", RUN_KIND="probe", CONDITIONS="{}")
        run.end()
    page.goto(address)
    page.get_by_role("link", name="probed").click()
    expect(page.locator("#speed h2")).to_have_text("Speed and waiting")
    page.get_by_role("link", name="History").click()
    expect(page.locator("h1")).to_have_text("old over its runs")
    page.locator(".arms").get_by_role("link", name="new").click()
    expect(page.locator("h1")).to_have_text("new over its runs")

    page.get_by_role("link", name="Logs").click()
    expect(page.locator(".empty code")).to_have_text("threeclocks logs")
    monkeypatch.setenv("HOME", str(folder))
    log = ClaudeLog().ask().reply(4, "pytest -q").result(20).reply(2).save(folder)
    report = threeclocks.read_logs(log, db=folder / "logs.duckdb")
    log.unlink()
    expect(page.locator(".sentences p").first).to_have_text(report.answer[0])
    expect(page.get_by_role("region", name="Levers")).to_contain_text(report.levers[0].check)
    expect(page.locator("button.step", has_text="Bash")).to_have_count(1)


def test_a_page_says_when_its_server_has_gone(browser, tmp_path):
    with threeclocks.view(db=tmp_path / "t.duckdb") as address:
        page, _ = watched(browser, server=address)
        page.goto(address)
        expect(page.locator("#stale")).to_be_hidden()
    expect(page.locator("#stale")).to_be_visible()
    page.close()
