import random

import pytest
from playwright.sync_api import expect

from tests.models.canned import canned, says
from tests.report.html.browser import open_trial, scrolls_sideways, series, settle, watched
from tests.store.recording import call, record_experiment, record_session, recording
from threeclocks import get_probe, get_report, report_html
from threeclocks.report.html import embedded_trials
from threeclocks.text import printable

HOSTILE = (
    "</script><!-- packed trials --><img src=x onerror=alert(1)><a href='#x'>\"{{7*7}} %{x} &lt; "
    "\x1b[31m\u202egpj.exe"
)
SHOWN = printable(HOSTILE)


def test_hostile_text_stays_text_everywhere(db, opened):
    with recording(db) as run:
        run.start([HOSTILE, "__proto__"], command=HOSTILE, host={HOSTILE: HOSTILE})
        ids = [run.trial(HOSTILE, x, text=HOSTILE, REASON=HOSTILE) for x in (HOSTILE, "__proto__")]
        run.trial(HOSTILE, HOSTILE, 2, "error", REASON=HOSTILE)
        run.end("incomplete", HOSTILE)
    page = opened(db)
    open_trial(page, *ids)
    settle(page)
    page.locator("button.step", has_text="bash").first.click()
    # The two arms tie, so neither is beaten, and both have the star.
    assert page.locator(".scores bdi").first.text_content() == f"{SHOWN} *"
    for place in ("#task-table tbody th", ".task", ".command", ".opened pre >> nth=1"):
        assert page.locator(place).first.text_content() == SHOWN
    expect(page.locator(".diff .added").first).to_have_text(f"+{SHOWN}")
    page.evaluate("Plotly.Fx.hover('chart-cost', [{curveNumber: 0, pointNumber: 0}])")
    expect(page.locator("#chart-cost .hovertext")).to_contain_text(SHOWN)
    assert page.locator("img, [onerror], svg a").count() == 0
    assert not {"\x1b", "\u202e"} & set(page.locator("main").text_content() + page.title())


def test_the_policy_stops_requests_and_scripts_that_are_not_ours(browser, usual_db, tmp_path):
    file = tmp_path / "page.html"
    file.write_text(report_html(db=usual_db), encoding="utf-8")
    with canned(says("openai-chat")) as server:
        page, faults = watched(browser, offline=False)
        page.goto(file.as_uri())
        ran = page.evaluate(
            """async (url) => {
                const script = document.createElement("script");
                script.textContent = "window.ran = true";
                document.body.append(script);
                await fetch(url, {method: "POST", body: "{}", mode: "no-cors"}).catch(() => {});
                await new Promise((done) => Object.assign(new Image(), {onerror: done, src: url}));
                return window.ran;
            }""",
            server.url,
        )
        page.close()
        assert (ran, server.requests) == (None, [])
    assert sum("Content Security Policy" in fault for fault in faults) >= 3


def test_plotly_starts_only_the_kind_of_chart_that_the_page_draws(page):
    assert page.evaluate("Object.keys(Plotly.PlotSchema.get().traces)") == ["scatter"]


def test_an_empty_run_says_so(db, opened):
    with recording(db) as run:
        run.start(("a", "b"), planned=4)
    page = opened(db)
    expect(page.locator(".sentences p")).to_have_text(
        ["This run is unfinished, with 0 of 4 trials done.", "No trial has reached a verdict."]
    )
    expect(page.locator("h2")).to_have_text(["Conditions"])


def test_a_run_that_is_still_going_shows_what_has_ended(db, opened):
    with recording(db) as run:
        run.start(("a", "b"), planned=4)
        run.trial(arm="a")
        run.trial(arm="b", outcome=None)
        run.journal.flush()
        page = opened(db)
    expect(page.locator("h1 .badge")).to_have_text("running")
    expect(page.locator(".scores tbody tr").last).to_contain_text("No trial has reached a verdict")
    expect(page.get_by_role("region", name="Set aside")).to_contain_text("unfinished")
    expect(page.locator(".repeat")).to_have_count(1)
    page.get_by_role("region", name="Unfinished").get_by_role("link").click()
    expect(page.locator(".trial-head p").first).to_have_text("■b running ≥ 2.25 s · cost $0.0100")
    expect(page.locator("button.step bdi")).to_have_text(["setup", "chat m", "bash"])


def test_one_arm_with_nothing_accepted_has_no_time_or_cost_per_task(db, opened):
    with recording(db) as run:
        run.start()
        run.trial(outcome="failed", calls=[call(ok=False)])
        run.end()
    page = opened(db)
    expect(page.locator(".scores b")).to_have_text(["0%", "–", "–", "unknown", "unknown", "–"])
    expect(page.locator("#trade .empty")).to_have_count(2)
    expect(page.locator("#whatif")).to_have_count(0)


def test_an_unknown_cost_is_never_drawn_as_zero(db, opened):
    with recording(db) as run:
        run.start(("priced", "partly", "unpriced"))
        run.trial(arm="priced")
        run.trial(arm="partly", calls=[call(), call(cost_usd=None)])
        run.trial(arm="unpriced", calls=[call(cost_usd=None)])
        run.end()
    page = opened(db)
    costs = page.locator("[data-field=cost_per_accepted_usd] b")
    expect(costs).to_have_text(["$0.0100", "≥ $0.0100", "unknown"])
    drawn = page.locator("#chart-cost + .legend li")
    expect(drawn).to_have_text(["●priced: 100% accepted", "■partly: 100% accepted, cost at least"])
    expect(page.locator("#trade")).to_contain_text("unpriced is not drawn: its cost is unknown")


def test_twelve_arms_look_apart_and_fit_a_phone(db, opened):
    record_experiment(db, arms=[f"provider/a-long-name-of-a-model-{n}" for n in range(12)], tasks=2)
    page = opened(db, width=360)
    looks = {(x["marker"]["color"], x["marker"]["symbol"]) for x in series(page, "share")}
    assert len(looks) == 12
    page.locator(".arm-time summary").first.click()
    page.locator("#time .more summary").click()
    page.locator("button.step", has_text="chat").first.click()
    assert not scrolls_sideways(page)


def test_a_sweep_draws_time_and_throughput_against_load(db, opened):
    with recording(db) as run:
        run.start(concurrency=[1, 4], command="threeclocks run load.toml", seed=7)
        for level in (1, 4):
            run.trial(CONCURRENCY=level, calls=[call(wait_s=level)])
        run.end()
    page, (sweep,) = opened(db), get_report(db=db).sweeps
    for name, field in (("load-time", "task_s"), ("load-rate", "accepted_per_hour")):
        (drawn,) = series(page, name)
        assert (drawn["x"], drawn["y"]) == ([1, 4], [getattr(x, field) for x in sweep.levels])
    expect(page.locator(".command")).to_have_text("threeclocks run load.toml")
    expect(page.locator("dt:text-is('seed') + dd")).to_have_text("7")


def test_a_probe_has_a_page_of_its_own(db, opened):
    with recording(db) as run:
        run.leaf(None, "run", RUN_KIND="probe", CONDITIONS="{}")
        for size, tokens, ttft_s in (("1k", 1000, 0.2), ("10k", 10_000, 0.9)):
            known = {"ARM": "a", "CONCURRENCY": 1, "PROBE_INPUT": size, "PEAK_TOKENS_PER_S": 100}
            with run.span(None, "sample", CURVE="[[1, 0], [2, 100], [4, 200]]", **known) as sample:
                figures = {"TTFT_S": ttft_s, "INPUT_TOKENS": tokens, "OUTPUT_TOKENS": 200}
                run.leaf(sample, "chat m", 4, OK=True, OUTPUT_TOKENS_PER_S=66.7, **figures)
        run.end()
    page = opened(db, "run-1")
    expect(page.locator(".sentences p")).to_have_text(list(get_probe(db=db).answer))
    assert series(page, "reply")[0]["y"] == pytest.approx([100] * 5 + [50] * 5)
    (drawn,) = series(page, "input")
    assert (drawn["x"], drawn["y"]) == ([1000, 10_000], [0.2, 0.9])
    expect(page.locator(".peaks li").first).to_contain_text("66.7 peak 100")


def test_past_its_size_the_page_says_which_transcripts_it_left_out(db, opened, monkeypatch):
    with recording(db) as run:
        run.start()
        ids = [
            run.trial(f"t{n}", outcome=outcome, text=random.Random(n).randbytes(100_000).hex())
            for n, outcome in enumerate(["accepted", "accepted", "accepted", "rejected"])
        ]
        run.end()
    most = len(report_html(db=db).encode()) - 1000
    monkeypatch.setattr(embedded_trials, "MOST_BYTES", most)
    assert len(report_html(db=db).encode()) <= most
    page = opened(db)
    expect(page.locator("#left-out")).to_contain_text("leaves out 1 transcript")
    expect(page.locator("#left-out")).to_contain_text(f"threeclocks view --db {db} serves")
    page.select_option("#only", "left-out")
    page.locator(".repeat.left-out").click()
    command = f"threeclocks show {ids[2]} --full --db {db}"
    expect(page.locator(".trial-head code")).to_have_text(command)
    expect(page.locator("button.step")).to_have_count(7)


def test_without_content_the_waterfall_remains(usual_db, opened):
    page = opened(usual_db, content=False)
    page.locator("button.step", has_text="chat").first.click()
    expect(page.locator(".facts")).to_contain_text("input tokens1,000")
    expect(page.locator("#trial pre, #left-out, .repeat.left-out")).to_have_count(0)


def test_a_trial_with_no_verdict_is_neither_accepted_nor_failed(db, opened):
    record_session(db)
    page = opened(db)
    expect(page.locator("[data-field=accepted_rate] b")).to_have_text("unknown")
    expect(page.locator("[data-field=mean_task_s]")).to_contain_text("30.0 s for the person")
    expect(page.locator("#task-table tbody td b")).to_have_text("10.0 s")
    expect(page.locator(".trial-head .outcome.aside")).to_have_text("no verdict")
    assert page.locator(".repeat.bad, #trade").count() == 0
    assert "null" not in page.locator("main").inner_text()
