"""How soon `--help` answers, and `run` sends its first request, against importing its SDK alone."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.command import threeclocks
from bench.released import ROOT, environment_of, in_turns
from bench.targets import Targets
from tests.models.canned import canned, refusal

SDK_OF_API = {"openai-chat": "openai", "anthropic": "anthropic"}


def import_s(apis):
    """From Python's start to the end of the import. The time that it takes to exit is left out."""
    code = f"import os, {', '.join(SDK_OF_API[api] for api in apis)}; os._exit(0)"
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return time.perf_counter() - began


def first_request_s(apis, folder):
    """From the command's start until the endpoint has a request from a trial in Docker."""
    arrivals = []

    def note(request):
        if request.body:
            arrivals.append(time.perf_counter())
        return refusal(401)

    with canned(note) as server:
        arms = (
            f'[arms.{api}]\nmodel = "m"\napi = "{api}"\nbase_url = "{server.url}"\n' for api in apis
        )
        (folder / "e.toml").write_text('tasks = "tag:smoke"\n' + "".join(arms))
        command, env = [sys.executable, "-m", "threeclocks", "run", "e.toml"], environment_of(ROOT)
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if not arrivals:
        sys.exit(f"threeclocks run sent no request:\n{done.stderr}")
    return arrivals[0] - began


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        helps = [threeclocks("--help", cwd=folder).seconds for _ in range(15)]
        targets.at_most("--help, median of 15", statistics.median(helps), 0.3, "s")
        for apis in (["openai-chat"], ["anthropic"], ["anthropic", "openai-chat"]):
            times = in_turns(
                run=partial(first_request_s, apis, folder), sdk=partial(import_s, apis)
            )
            name = " and ".join(SDK_OF_API[api] for api in apis)
            targets.note(f"importing {name} alone, median of 5", times["sdk"], "s")
            targets.note("`run` to its first request", times["run"], "s")
            targets.at_most("one against the other", times["run"] / times["sdk"], 1.3, "×")
    targets.exit()


if __name__ == "__main__":
    main()
