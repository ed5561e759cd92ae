"""What the proxy adds to a call, as the agent sees it: from a container, and under `record`.

A bare relay, which keeps nothing, shows what any proxy on the same libraries would add.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import threeclocks
from bench.accuracy import LOADS, endpoint
from bench.command import PROGRAM
from bench.targets import Targets
from tests.runner.trials import write_task
from threeclocks.places import DEFAULT_DB
from threeclocks.spans.names import AGENT_OUTPUT

CLIENT = Path(__file__).parent / "agents" / "timing_client.py"
CALLS = "15"
ROUNDS = 3


def direct(folder, url, kb, *before):
    env = os.environ | {"OPENAI_BASE_URL": f"{url}/v1"}
    command = [*before, sys.executable, CLIENT, CALLS, kb]
    printed = subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
    return json.loads(printed.splitlines()[0])


def record(folder, url, kb):
    return direct(folder, url, kb, PROGRAM, "record", "--")


def relayed(folder, url, kb):
    command = [sys.executable, "-m", "bench.agents.bare_relay", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
        try:
            return direct(folder, f"http://127.0.0.1:{int(relay.stdout.readline())}", kb)
        finally:
            relay.terminate()


def container(folder, url, kb):
    agent = {"command": f"python3 ~/client.py {CALLS} {kb}", "files": {"~/client.py": str(CLIENT)}}
    arms = {"a": {"model": "m", "base_url": f"{url}/v1", "agent": agent}}
    db = Path(tempfile.mkdtemp(dir=folder)) / DEFAULT_DB
    threeclocks.run_experiment({"tasks": str(write_task(folder / "t")), "arms": arms}, db=db)
    sql = (
        f"SELECT attributes ->> '$.\"{AGENT_OUTPUT}\"' FROM spans WHERE operation = 'invoke_agent'"
    )
    return json.loads(threeclocks.query(sql, db=db).rows[0][0])


def measure(folder, url, kb, targets):
    times_s = defaultdict(list)
    for _ in range(ROUNDS):  # in turns, so that all meet the same machine
        for way in (direct, relayed, container, record):
            times_s[way].append(way(folder, url, kb))
    direct_first_s, direct_stream_s = np.median(times_s[direct], axis=0)
    relay_s = np.median(times_s[relayed], axis=0)[0] - direct_first_s
    targets.note(f"a bare relay, {kb} kB request: added to the first token", 1e3 * relay_s, "ms")
    for way in (container, record):
        first_s, stream_s = np.median(times_s[way], axis=0)
        what = f"{way.__name__}, {kb} kB request: added to"
        added_s, longer = first_s - direct_first_s, stream_s / direct_stream_s - 1
        targets.at_most(f"{what} the median first token", 1e3 * added_s, 3, "ms")
        if relay_s > 0:  # on a busy host, what the relay adds may be lost in the noise
            targets.note("    against the bare relay", added_s / relay_s, "×")
        targets.at_most(f"{what} 3,000 tokens/s", 100 * longer, 1, "%")


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place, endpoint(LOADS[0], Path(place, "log")) as url:
        for kb in ("10", "100"):
            measure(Path(place), url, kb, targets)
    targets.exit()


if __name__ == "__main__":
    main()
