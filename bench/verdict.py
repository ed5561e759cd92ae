"""Our own time in a verdict, against a bare container's start, and with 50,000 files.

    python -m bench.verdict

The time is the phase `verification` of real trials. Each task has `may_change` and two commands,
and its agent edits one file in a folder of 100. The small task also runs with nothing started
ahead, to show that this slows no other phase and hides no time.

The first run builds two large images, which takes a few minutes.
"""

import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from unittest.mock import AsyncMock, patch

import threeclocks
from bench.released import alternating
from bench.start import bare_s, image_of
from bench.targets import Targets
from tests.runner.trials import simulated, write_task
from threeclocks.agent.toolbox import Toolbox
from threeclocks.places import DEFAULT_DB
from threeclocks.runner.worker.stream import TrialStream
from threeclocks.sandbox.docker.engine import connect, locate

ROUNDS = 3
SMALL_ROUNDS = 16  # a container's start varies by a tenth, so a small effect on it needs many
TRIALS = 5  # in each run
SMALL = "100 files"
# For each workspace: its folders under src/, as a shell lists them, and the one that is edited.
WORKSPACES = {
    SMALL: ("$(seq 0 0)", "0"),
    "50,000 files in a tree": ("$(seq -w 0 499 | sed 's,.,&/,g')", "0/0/0"),
    "50,000 files, 500 folders side by side": ("$(seq 0 499)", "0"),
}
TASK = """
[accept]
regression = "test -s {edited}"
behaviour = "grep -q done {edited}"
may_change = "{edited}"

[workspace]
setup = '''
for folder in {folders}; do
    mkdir -p src/$folder
    for file in $(seq 0 99); do echo "$folder $file" > src/$folder/$file.txt; done
done'''
"""
OTHER_PHASES = ("setup", "wait", "tools", "tests", "harness")
PHASES = "SELECT phase, sum(seconds) FROM ledger GROUP BY trial_id, phase"
WALL = "SELECT epoch(ended_at - started_at) FROM runs"


def make_task(folder, folders, edited_folder):
    edited = f"src/{edited_folder}/0.txt"
    write_task(folder, f"echo done > {edited}")
    (folder / "task.toml").write_text(TASK.format(edited=edited, folders=folders))
    return folder


def run(task, figures, *, ahead=True):
    """Runs the task, and adds each trial's phases and the run's wall time to `figures`."""
    arm = simulated(simulate={"ttft": 0.05, "tokens_per_s": 5000})
    keys = {"tasks": str(task), "repeats": TRIALS, "concurrency": 1, "arms": {"a": arm}}
    with tempfile.TemporaryDirectory() as place, ExitStack() as patches:
        if not ahead:
            patches.enter_context(patch.object(TrialStream, "prepare_next", AsyncMock()))
            patches.enter_context(patch.object(Toolbox, "expect_calls"))
        db = Path(place) / DEFAULT_DB
        assert threeclocks.run_experiment(keys, db=db).arms[0].accepted == TRIALS
        phases = threeclocks.query(PHASES, db=db).rows
        [(wall_s,)] = threeclocks.query(WALL, db=db).rows
    for phase, seconds in phases:
        figures[phase].append(seconds)
    figures["wall"].append(wall_s)


def main():
    targets, api = Targets(), connect(locate()).api
    figures = {name: defaultdict(list) for name in WORKSPACES}
    ahead, plain, bare = defaultdict(list), defaultdict(list), []
    with tempfile.TemporaryDirectory() as place:
        tasks = {
            name: make_task(Path(place, f"t{number}"), *WORKSPACES[name])
            for number, name in enumerate(WORKSPACES)
        }
        image = image_of(tasks[SMALL])
        for _ in range(ROUNDS):
            for name, task in tasks.items():
                run(task, figures[name])
            bare += [bare_s(api, image) for _ in range(TRIALS)]
        for is_ahead in alternating((True, False), SMALL_ROUNDS):
            run(tasks[SMALL], ahead if is_ahead else plain, ahead=is_ahead)

    small_s = median(figures.pop(SMALL)["verification"])
    targets.note("a bare container, median", 1e3 * median(bare), "ms")
    targets.note(f"verification with {SMALL}, median", 1e3 * small_s, "ms")
    targets.at_most("    against the bare container", small_s / median(bare), 1, "×")
    plain_ratio = median(plain["verification"]) / median(bare)
    targets.note("    the same with nothing started ahead", plain_ratio, "×")
    for name, large in figures.items():
        large_s = median(large["verification"])
        targets.note(f"verification with {name}, median", 1e3 * large_s, "ms")
        targets.at_most(f"    against {SMALL}", large_s / small_s, 3, "×")
    for phase in OTHER_PHASES:
        targets.note(f"{phase}, median", 1e3 * median(ahead[phase]), "ms")
        targets.note("    with nothing started ahead", 1e3 * median(plain[phase]), "ms")
    setup_ratio = median(ahead["setup"]) / median(plain["setup"])
    targets.at_most("setup, against nothing started ahead", setup_ratio, 1.05, "×")
    wall_ratio = median(ahead["wall"]) / median(plain["wall"])
    targets.at_most("the run's wall time, against nothing started ahead", wall_ratio, 1, "×")
    targets.exit()


if __name__ == "__main__":
    main()
