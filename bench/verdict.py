"""Our own time in a verdict, against a bare container's start, and with 50,000 files.

    python -m bench.verdict

The time is the phase `verification` of real trials. Each task has `may_change` and two commands,
and its agent edits one file two folders down. The same trials also run with nothing started
ahead, to show that this slows no other phase and hides no time.
"""

import asyncio
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from unittest.mock import AsyncMock, patch

import threeclocks
from bench.start import bare_s
from bench.targets import Targets
from tests.runner.trials import simulated, write_task
from threeclocks.agent.toolbox import Toolbox
from threeclocks.runner.run_writer import new_run_id
from threeclocks.runner.worker.stream import TrialStream
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.docker.engine import connect, locate
from threeclocks.spec.task import load_task

ROUNDS = 3
TRIALS = 7  # in each run
FILES_IN_A_FOLDER = 100
SMALL, LARGE = 1, 500  # folders
EDITED = "src/0/0.txt"
TASK = """
[accept]
regression = "test -s src/0/1.txt"
behaviour = "grep -q done {edited}"
may_change = "{edited}"

[workspace]
setup = '''
for folder in $(seq 0 {last_folder}); do
    mkdir -p src/$folder
    for file in $(seq 0 {last_file}); do echo "$folder $file" > src/$folder/$file.txt; done
done'''
"""
OTHER_PHASES = ("setup", "wait", "tools", "tests", "harness")
PHASES = "SELECT phase, sum(seconds) FROM ledger GROUP BY trial_id, phase"
WALL = "SELECT epoch(ended_at - started_at) FROM runs"


def make_task(folder, folders):
    write_task(folder, f"echo done > {EDITED}")
    text = TASK.format(edited=EDITED, last_folder=folders - 1, last_file=FILES_IN_A_FOLDER - 1)
    (folder / "task.toml").write_text(text)
    return folder


async def image_of(task):
    async with open_backend("docker", new_run_id()) as backend:
        return await backend.prepare(load_task(task, task.name))


def run(task, figures, *, ahead=True, trials=TRIALS):
    """Runs the task, and adds each trial's phases and the run's wall time to `figures`."""
    arm = simulated(simulate={"ttft": 0.05, "tokens_per_s": 5000})
    keys = {"tasks": str(task), "repeats": trials, "concurrency": 1, "arms": {"a": arm}}
    with tempfile.TemporaryDirectory() as place, ExitStack() as patches:
        if not ahead:
            patches.enter_context(patch.object(TrialStream, "prepare_next", AsyncMock()))
            patches.enter_context(patch.object(Toolbox, "expect_calls"))
        db = Path(place) / "traces" / "t.duckdb"
        assert threeclocks.run_experiment(keys, db=db).arms[0].accepted == trials
        phases = threeclocks.query(PHASES, db=db).rows
        [(wall_s,)] = threeclocks.query(WALL, db=db).rows
    for phase, seconds in phases:
        figures[phase].append(seconds)
    figures["wall"].append(wall_s)


def main():
    targets, api = Targets(), connect(locate()).api
    small, large, plain, bare = defaultdict(list), defaultdict(list), defaultdict(list), []
    with tempfile.TemporaryDirectory() as place:
        small_task = make_task(Path(place) / "small", SMALL)
        large_task = make_task(Path(place) / "large", LARGE)
        for task in (small_task, large_task):  # makes the images, and reads their files once
            run(task, defaultdict(list), trials=1)
        image = asyncio.run(image_of(small_task))
        for _ in range(ROUNDS):
            run(small_task, small)
            run(small_task, plain, ahead=False)
            run(large_task, large)
            bare += [bare_s(api, image) for _ in range(TRIALS)]

    small_s, large_s = median(small["verification"]), median(large["verification"])
    files = f"{LARGE * FILES_IN_A_FOLDER:,} files"
    targets.note("a bare container, median", 1e3 * median(bare), "ms")
    targets.note("verification, median", 1e3 * small_s, "ms")
    targets.at_most("verification against the bare container", small_s / median(bare), 1, "×")
    plain_ratio = median(plain["verification"]) / median(bare)
    targets.note("the same with nothing started ahead", plain_ratio, "×")
    targets.note(f"verification with {files}, median", 1e3 * large_s, "ms")
    targets.at_most(f"{files} against {FILES_IN_A_FOLDER}", large_s / small_s, 3, "×")
    for phase in OTHER_PHASES:
        targets.note(f"{phase}, median", 1e3 * median(small[phase]), "ms")
        targets.note("    with nothing started ahead", 1e3 * median(plain[phase]), "ms")
    wall_ratio = median(small["wall"]) / median(plain["wall"])
    targets.at_most("the run's wall time, against nothing started ahead", wall_ratio, 1, "×")
    targets.exit()


if __name__ == "__main__":
    main()
