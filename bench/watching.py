"""What `view` takes from the clocks: the same run, with a browser on its page and with none.

The model is simulated at a known pace, so any time beyond that pace is the host's.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from bench.released import alternating
from bench.targets import Targets
from tests.report.html.browser import chromium
from threeclocks import query
from threeclocks.api.view import serving
from threeclocks.places import DEFAULT_DB

TTFT_S = 0.2
ROUNDS = 8
EXPERIMENT = """
tasks = ["document/tag:smoke"]
repeats = 3
sandbox = "local"
""" + "".join(
    f"""
[arms.{arm}]
model = "simulated/{arm}"
simulate = {{ ttft = {TTFT_S}, tokens_per_s = {speed} }}
"""
    for arm, speed in (("base", 1000), ("fast", 2000))
)


def cpu_s(process):
    return process.cpu_times().user + process.cpu_times().system


def run(folder, while_going=lambda: None):
    """The run's mean task time and its calls' first tokens, in seconds."""
    command = [sys.executable, "-m", "threeclocks", "run", "experiment.toml", "--format", "json"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        while_going()
        report = json.load(process.stdout)
    calls = query(
        f"SELECT ttft_s FROM calls WHERE run_id = '{report['run']}' AND ok AND arm IS NOT NULL",
        db=folder / DEFAULT_DB,
    )
    task_s = statistics.fmean(arm["mean_task_s"] for arm in report["arms"])
    return task_s, [ttft_s for (ttft_s,) in calls.rows]


def watched_run(folder, browser, shares):
    """The same, with its page open. `shares` gets the server's use of a core meanwhile."""
    with serving(folder / DEFAULT_DB, folder / "logs.duckdb", 0) as served:
        address, server = served[0], psutil.Process(served[1].pid)
        page = browser.new_page()
        page.goto(address)
        began = {}

        def open_its_page():
            page.locator("#runs tr", has_text="running").get_by_role("link").click(timeout=120_000)
            began.update(at=time.perf_counter(), cpu_s=cpu_s(server))

        figures = run(folder, open_its_page)
        shares.append((cpu_s(server) - began["cpu_s"]) / (time.perf_counter() - began["at"]))
        page.close()
    return figures


def main():
    targets, shares = Targets(), []
    runs = {"alone": [], "watched": []}
    with tempfile.TemporaryDirectory() as top, chromium() as browser:
        folder = Path(top)
        (folder / "experiment.toml").write_text(EXPERIMENT)
        for how in alternating(runs, ROUNDS):
            figures = run(folder) if how == "alone" else watched_run(folder, browser, shares)
            runs[how].append(figures)
    task_s, late_ms = {}, {}
    for how, figures in runs.items():
        task_s[how] = statistics.median(mean_s for mean_s, _ in figures)
        late = [1000 * (ttft_s - TTFT_S) for _, calls in figures for ttft_s in calls]
        late_ms[how] = statistics.median(late)
        targets.note(f"{how}: mean task time", task_s[how], "s")
        targets.note(f"{how}: first token beyond the set pace, median", late_ms[how], "ms")
        targets.note(f"{how}: the same, P95", statistics.quantiles(late, n=20)[-1], "ms")
    targets.at_most(
        "task time, watched against alone", task_s["watched"] / task_s["alone"], 1.02, "×"
    )
    targets.at_most(
        "added to the median first token", late_ms["watched"] - late_ms["alone"], 1, "ms"
    )
    targets.note("the server's use of one core", 100 * statistics.median(shares), "%")
    targets.exit()


if __name__ == "__main__":
    main()
