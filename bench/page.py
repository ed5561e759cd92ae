"""The HTML report of 1,000 trials of 30 turns: written, and usable, against the release.

The times in the trials are made up. Their text is lines of Python's own library, 1.5 kB a turn.
"""

import json
import random
import shutil
import sys
import sysconfig
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.command import threeclocks
from bench.released import ROOT, in_turns, released_source
from bench.targets import Targets
from tests.report.html.browser import chromium, settle, watched
from tests.store.recording import Recorder, call
from threeclocks.places import DEFAULT_DB
from threeclocks.store.journal import Journal

ARMS, TASKS, REPEATS, TURNS = ("a", "b", "c", "d"), 50, 5, 30
# The other charts lie below the first screen, and the page answers between one and the next.
USABLE = """() => [".repeat", "button.step", ".main-svg"].every((x) => document.querySelector(x))"""


class VariedRecorder(Recorder):
    """No two turns say the same, so that they pack no better than real ones."""

    def __init__(self, journal):
        super().__init__(journal, "large")
        self.random = random.Random(1)
        library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.code = "".join(file.read_text("utf-8", "replace") for file in library)

    def text(self, length):
        at = self.random.randrange(len(self.code) - length)
        return self.code[at : at + length]

    def _turn(self, agent, seq, _call, _tool_s, _text):
        arguments = json.dumps({"command": self.text(100)})
        parts = [
            {"type": "text", "content": self.text(200)},
            {"type": "tool_call", "id": "c", "name": "bash", "arguments": arguments},
        ]
        wait_s, generation_s, tool_s = (self.random.uniform(0.2, 3) for _ in range(3))
        figures = {
            "TTFT_S": wait_s,
            "FIRST_OUTPUT_S": wait_s,
            "GENERATION_S": generation_s,
            "INPUT_TOKENS": seq * 900 + self.random.randrange(900),
            "CACHE_READ_TOKENS": seq * 800,
            "OUTPUT_TOKENS": (tokens := self.random.randrange(50, 300)),
            "OUTPUT_TOKENS_PER_S": tokens / generation_s,
            "COST_USD": self.random.uniform(0.001, 0.02),
            "OUTPUT_MESSAGES": json.dumps([{"role": "assistant", "parts": parts}]),
        }
        with self.span(agent, "chat m", SEQ=seq, MODEL="m", OK=True, **figures) as chat:
            self.leaf(chat, "wait", wait_s)
            self.leaf(chat, "generation", generation_s)
        said = {"TOOL_ARGUMENTS": arguments, "TOOL_RESULT": self.text(1200)}
        self.leaf(agent, "execute_tool bash", tool_s, TOOL="bash", TOOL_KIND="test", **said)


def record(db):
    with Journal(db, "large") as journal:
        run = VariedRecorder(journal)
        run.start(ARMS, planned=len(ARMS) * TASKS * REPEATS)
        for repeat in range(1, REPEATS + 1):
            for task in range(TASKS):
                for arm in ARMS:
                    outcome = "accepted" if run.random.random() < 0.8 else "rejected"
                    run.trial(f"code/task-{task}", arm, repeat, outcome, calls=[call()] * TURNS)
        run.end()


def usable_s(browser, file):
    """Until the tasks, a trial and a chart are drawn. Other trials may still be loading."""
    page, faults = watched(browser)
    began = time.perf_counter()
    page.goto(file.as_uri(), wait_until="commit")
    page.wait_for_function(USABLE)
    seconds = time.perf_counter() - began
    page.close()
    if faults:
        sys.exit(f"The page has faults: {faults}")
    return seconds


def note_the_rest(targets, browser, file):
    page, _ = watched(browser)
    began = time.perf_counter()
    page.goto(file.as_uri())
    settle(page)
    loaded = time.perf_counter()
    box = page.locator(".repeat").last
    trial_id = box.get_attribute("href").removeprefix("#trial=")
    box.click()
    page.locator(".trial-head", has_text=trial_id).wait_for()
    settle(page)
    targets.note(
        "until the whole file is loaded and all five charts are drawn", loaded - began, "s"
    )
    targets.note("opening another trial", time.perf_counter() - loaded, "s")
    targets.note("transcripts", page.locator("script[id^=transcript-]").count(), "of 1,000")
    page.close()


def show_ratio(targets, what, seconds):
    for version, value in seconds.items():
        targets.note(f"{what}: {version}", value, "s")
    targets.at_most(
        f"{what}, against the release", seconds["today"] / seconds["released"], 0.5, "×"
    )


def main():
    targets, sources = Targets(), {"released": released_source(), "today": ROOT}
    with tempfile.TemporaryDirectory() as top:
        folders = {version: Path(top, version) for version in sources}
        record(folders["today"] / DEFAULT_DB)
        shutil.copytree(folders["today"], folders["released"])

        # The first round, which is not counted, has each version store the journal in its format.
        def write_s(version):
            words = ["report", "--format", "html", "--output", "report.html"]
            return threeclocks(*words, cwd=folders[version], source=sources[version]).seconds

        writes = {version: partial(write_s, version) for version in sources}
        show_ratio(targets, "written", in_turns(3, **writes))
        files = {version: folder / "report.html" for version, folder in folders.items()}
        targets.at_most("the file", files["today"].stat().st_size / 1e6, 25, "MB")
        with chromium() as browser:
            loads = {version: partial(usable_s, browser, file) for version, file in files.items()}
            show_ratio(targets, "usable", in_turns(5, **loads))
            note_the_rest(targets, browser, files["today"])
    targets.exit()


if __name__ == "__main__":
    main()
