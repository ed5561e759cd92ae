"""Kills a run at random moments amid provider faults, resumes it, and counts what was kept.

The endpoint gives each request an id, and its log is compared with the database.

python -m bench.soak [KILLS] [SEED]
"""

import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import threeclocks
from bench.targets import Targets
from tests.models.canned import CUT, STALL, Response, canned, opening, refusal, says, sse, uses
from tests.runner.trials import FINISH, Lab, at
from threeclocks.sandbox.docker.engine import connect

CHAT = "openai-chat"
FAULTS = (
    refusal(429, headers={"retry-after-ms": "50"}),
    refusal(529, headers={"retry-after-ms": "50"}),
    Response([sse(*opening(CHAT)), CUT]),
    Response([sse({"error": {"message": "overloaded"}})]),
    Response([STALL]),
)
LOADED = [
    "tests.models.canned",
    "tests.runner.trials",
    "threeclocks.api.run",
    "threeclocks.sandbox.docker_backend",
    "openai.resources",
    "genai_prices.data",
    "git",
]
SIGNALS = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]
TASK = '[accept]\ndocument = "note.txt"\n[[accept.facts]]\nname = "state"\nsays = "done"\n'


def provider(rng, received):
    """`received` gets each request's id, and whether a provider would charge for it."""

    def choose(request):
        if rng.random() < 0.15:
            return rng.choice(FAULTS)
        first = len(request.body["messages"]) == 2
        return Response([rng.random() / 10, *(uses("bash", FINISH) if first else says(CHAT)).parts])

    def answer(request):
        response, request_id = choose(request), f"request-{len(received)}"
        received[request_id] = response.status == 200
        return replace(response, headers=response.headers | {"x-request-id": request_id})

    return answer


def compare_requests(targets, received, calls):
    """A call that was killed has no id, so those are matched by their number."""
    stored = {id: (cost_usd, unpriced) for id, cost_usd, unpriced in calls if id in received}
    nameless = sum(unpriced for id, _, unpriced in calls if id not in received)
    unmatched = len(received) - len(stored)
    free = sum(received[id] and not (usd or unpriced) for id, (usd, unpriced) in stored.items())
    targets.note("requests that the endpoint received", len(received), "")
    targets.note("of those, stopped before their id was stored", unmatched, "")
    targets.note("requests noted, and then killed unsent", max(nameless - unmatched, 0), "")
    targets.at_most("requests missing", max(unmatched - nameless, 0), 0, "")
    targets.at_most("paid requests neither priced nor marked unpriced", free, 0, "")


def child(experiment, db, log, resume):
    with open(log, "a") as file:
        os.dup2(file.fileno(), 2)
    with suppress(KeyboardInterrupt):
        threeclocks.run_experiment(experiment, db=db, resume=resume, progress=True)


def main(kills=200, seed=1):
    rng, targets, received = random.Random(seed), Targets(), {}
    answer = provider(random.Random(seed), received)
    # Forked from a process that has loaded everything, so that the kills fall on the work.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(LOADED)
    with tempfile.TemporaryDirectory() as place, canned(answer) as server:
        lab, log = Lab(Path(place)), Path(place, "log")
        (lab.task() / "task.toml").write_text(TASK)
        arms, limits = {name: at(server) for name in "ab"}, {"stall_seconds": 1}
        experiment = lab.keys(arms, sandbox="docker", repeats=10, concurrency=2, limits=limits)
        resume, left = False, kills
        while left or resume:
            seen = len(server.requests)
            process = processes.Process(target=child, args=(experiment, lab.db, log, resume))
            process.start()
            # A new run must have begun to be resumed. Otherwise one kill in four falls on start-up.
            waits = not resume or rng.random() < 0.75
            while waits and len(server.requests) == seen and process.is_alive():
                time.sleep(0.005)
            process.join(rng.random() if left else None)
            if process.is_alive():
                os.kill(process.pid, rng.choice(SIGNALS))
                left, resume = left - 1, True
            else:
                assert process.exitcode == 0, log.read_text()[-3000:]
                resume = threeclocks.list_runs(db=lab.db)[0].status != "complete"
            process.join()

        runs = threeclocks.list_runs(db=lab.db)
        counted = Counter(lab.rows("SELECT run_id, arm, repeat FROM trials WHERE counts"))
        shown_as_finished = len(
            re.findall(r"\] (accepted|rejected|limit|failed) ", log.read_text())
        )
        ((spans, distinct),) = lab.rows("SELECT count(*), count(DISTINCT span_id) FROM spans")
        calls = lab.rows("SELECT request_id, cost_usd, unpriced FROM calls")
        ((errors,),) = lab.rows("SELECT count(*) FROM trials WHERE outcome = 'error'")
        threeclocks.clean()
        with closing(connect()) as client:
            run_ids = {run.run for run in runs}
            containers_left = sum(
                container["Labels"].get("threeclocks.run") in run_ids
                for container in client.api.containers(all=True)
            )

    targets.note("kills", kills, "")
    targets.note("trials", sum(counted.values()), "")
    compare_requests(targets, received, calls)
    targets.at_most("trials missing", 20 * len(runs) - len(counted), 0, "")
    targets.at_most("trials doubled", sum(counted.values()) - len(counted), 0, "")
    targets.at_most(
        "trials shown as finished, then lost", max(shown_as_finished - len(counted), 0), 0, ""
    )
    targets.at_most("trials that broke", errors, 0, "")
    targets.at_most("spans doubled", spans - distinct, 0, "")
    targets.at_most("containers left", containers_left, 0, "")
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
