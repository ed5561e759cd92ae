"""From the end of one reply to the next request, by the log of an instant endpoint.

    python -m bench.turnaround [bare] [peers]

Each turn runs `seq 1 500` in a container. The agents take turns, so that all meet the same machine.
`bare` measures against a bare loop, and `peers` against mini-swe-agent and Inspect.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median

import threeclocks
from bench import command, peers
from bench.logging_endpoint import logged_calls, started
from bench.start import image_of
from bench.targets import Targets
from tests.runner.trials import write_task
from threeclocks.places import DEFAULT_DB

TURNS = 50
LATE = slice(190, 210)  # the turns around the 200th
ROUNDS = 3
WAIT_S = 0.05  # of a model that is quick, but leaves the time to start a shell
# A result is 1,891 characters long. The compaction is never due, but is checked for on each turn.
CONTEXT = "context = { keep_results = 5, result_chars = 1800, compact_at = 10_000_000 }"
PEERS = {
    "mini-swe-agent": ("mini_swe.py", "mini-swe-agent", "mini-swe-agent==2.4.6"),
    "Inspect": ("inspect_eval.py", "inspect", "inspect-ai==0.3.298", "openai"),
}
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
}


class WouldNotRun(Exception):
    """A peer failed to start, so it cannot be measured."""


def turnarounds_ms(agent, turns, ttft_s=0):
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        write_task(folder / "t")
        with started(folder / "log", ttft_s, 1e9, 6, turns + 1) as url:
            agent(folder, f"{url}/v1", turns + 1)
        calls = logged_calls(folder / "log")
    assert len(calls) == turns + 1, len(calls)
    return [1e3 * (after["arrived"] - call["last"]) for call, after in itertools.pairwise(calls)]


def ours(folder, url, replies, context="", shell_ahead=True):
    if not shell_ahead:  # a task that sets this variable gets none
        with (folder / "t" / "task.toml").open("a") as task:
            task.write('[workspace.env]\nBASH_ENV = ""\n')
    (folder / "e.toml").write_text(
        f'tasks = "./t"\nrepeats = 1\nattempts = 1\nlimits.turns = {replies}\n'
        f'[arms.a]\nmodel = "m"\nbase_url = "{url}"\nprice = {{ input = 3, output = 15 }}\n'
        f"{context}\n"
    )
    command.threeclocks("run", "e.toml", cwd=folder)
    sql = "SELECT count(*) FROM spans WHERE attributes LIKE '%499_n500%'"
    [(traced,)] = threeclocks.query(sql, db=folder / DEFAULT_DB).rows
    assert traced == replies - 1, traced


def bare(folder, url, replies):
    subprocess.run([sys.executable, "-m", "bench.agents.bare_loop", url, folder / "t"], check=True)


def peer(script, *package):
    python = peers.installed(*package) / "python"

    def run(folder, url, replies):
        image = image_of(folder / "t").id
        (folder / "home").mkdir()
        kept = {name: os.environ[name] for name in ("PATH", "DOCKER_HOST") if name in os.environ}
        done = subprocess.run(
            [python, Path(__file__).parent / "agents" / script, url, image, str(replies)],
            cwd=folder,
            env={**kept, **OFFLINE, "HOME": str(folder / "home")},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            errors = [line for line in done.stderr.splitlines() if "ERROR:" in line]
            raise WouldNotRun(errors[-1] if errors else done.stderr[-2000:])

    return run


def against_bare_loop(targets):
    our_runs, context_runs, bare_runs = [], [], []
    for _ in range(ROUNDS):
        our_runs.append(turnarounds_ms(ours, LATE.stop))
        context_runs.append(turnarounds_ms(partial(ours, context=CONTEXT), LATE.stop))
        bare_runs.append(turnarounds_ms(bare, LATE.stop))

    def median_ms(runs, turns):
        return median(ms for run in runs for ms in run[turns])

    for what, turns in ((f"turns 1 to {TURNS}", slice(TURNS)), ("around turn 200", LATE)):
        our_ms, bare_ms = median_ms(our_runs, turns), median_ms(bare_runs, turns)
        targets.note(f"threeclocks, {what}, median", our_ms, "ms")
        targets.note(f"the bare loop, {what}, median", bare_ms, "ms")
        targets.at_most(f"threeclocks against the bare loop, {what}", our_ms / bare_ms, 1.3, "×")
        context_ratio = median_ms(context_runs, turns) / bare_ms
        targets.at_most(f"the same with `context`, {what}", context_ratio, 1.3, "×")


def against_peers(targets):
    not_ahead = partial(ours, shell_ahead=False)
    own = {
        "threeclocks": (ours, 0),
        "threeclocks with no shell ahead": (not_ahead, 0),
        f"threeclocks, first token after {1e3 * WAIT_S:g} ms": (ours, WAIT_S),
    }
    agents = own | {name: (peer(*package), 0) for name, package in PEERS.items()}
    times_ms = defaultdict(list)
    for _ in range(ROUNDS):
        for name, (agent, ttft_s) in list(agents.items()):
            try:
                times_ms[name] += turnarounds_ms(agent, TURNS, ttft_s)
            except WouldNotRun as error:
                print(f"{name} would not run, and is left out: {error}", flush=True)
                del agents[name]
    median_ms = {name: median(times_ms[name]) for name in agents}
    for name, ms in median_ms.items():
        targets.note(f"{name}, median", ms, "ms")
    ran = [name for name in PEERS if name in agents]
    targets.at_least("peers that ran", len(ran), 1, "")
    if not ran:
        return
    quickest = min(ran, key=median_ms.get)
    for name in own:
        what, ratio = f"{name}, against {quickest}", median_ms[name] / median_ms[quickest]
        if name == "threeclocks":
            targets.at_most(what, ratio, 0.08, "×")
        else:
            targets.note(what, ratio, "×")


def main():
    targets, chosen = Targets(), sys.argv[1:]
    for name, part in (("bare", against_bare_loop), ("peers", against_peers)):
        if not chosen or name in chosen:
            part(targets)
    targets.exit()


if __name__ == "__main__":
    main()
