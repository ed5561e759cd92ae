"""From a fresh clone to the demo's answer, against the release's `make demo`.

Each clone is of a commit, with empty package caches and no uv on the PATH. The tasks' base image,
which is the Python sandbox's, is at hand, and their own images are built. `threeclocks clean
--images` removes those that this leaves behind.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import threeclocks
from bench.released import RELEASE, ROOT
from bench.targets import Targets
from threeclocks.places import DEFAULT_DB

# How the first line of each stage begins. Today's demo prints them all.
STAGES = {
    "Installing": "the first line",
    "Demo:": "installed",
    "making the image": "the base image is there",
    "Run ": "the tasks' images made",
    "[1/": "the first trial done",
    "demo · run": "the answer",
}


def clone(commit, folder, from_debian):
    """Clones the repository, and changes it so that the engine has none of its tasks' images."""
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=folder, check=True)
    unseen = uuid.uuid4().hex
    for workspace in folder.glob("tasks/*/*/workspace"):
        (workspace / ".unseen").write_text(unseen)
    if from_debian:
        dockerfile = folder / "sandboxes" / "python" / "Dockerfile"
        text = dockerfile.read_text()
        # This is part of the step itself, since a step of its own would take time.
        dockerfile.write_text(text.replace("\nRUN ", f"\nRUN : {unseen} && ", 1))


def new_users_environment(caches):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    folders = env["PATH"].split(os.pathsep)
    env["PATH"] = os.pathsep.join(path for path in folders if not shutil.which("uv", path=path))
    for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "THREECLOCKS_CACHE"):
        env[name] = str(caches / name)
    return env


def make_demo(commit, from_debian):
    """The seconds at which each stage was reached, and the harness's share of the task time."""
    with tempfile.TemporaryDirectory() as place:
        folder, reached, output = Path(place, "clone"), {}, ""
        began = time.perf_counter()
        clone(commit, folder, from_debian)
        python = Path(sys.base_prefix, "bin", f"python3.{sys.version_info.minor}")
        with subprocess.Popen(
            ["make", "demo", f"PYTHON={python}"],
            cwd=folder,
            env=new_users_environment(Path(place)) | {"PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as make:
            for line in make.stdout:
                output += line
                for start, stage in STAGES.items():
                    if line.startswith(start):
                        reached.setdefault(stage, time.perf_counter() - began)
        if make.returncode or "making the image" not in output or "local sandbox" in output:
            sys.exit(f"`make demo` of {commit} failed, or built no image:\n{output}")
        arms = threeclocks.get_report(db=folder / DEFAULT_DB).arms
    return reached, sum(arm.phases["harness"] for arm in arms) / sum(a.mean_task_s for a in arms)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--today", action="store_true", help="leave out the release's five minutes")
    parser.add_argument("--from-debian", action="store_true", help="build the base image too")
    options = parser.parse_args()
    targets = Targets()
    # This makes the base image, if it is not at hand.
    threeclocks.check_tasks("document/backup-policy")
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    reached, harness_share = make_demo(head, options.from_debian)
    for stage, seconds in reached.items():
        targets.note(stage, seconds, "s")
    targets.at_most("the harness's share of the demo's task time", 100 * harness_share, 1, "%")
    today_s = reached["the answer"]
    if not options.today:
        released_s = make_demo(RELEASE, options.from_debian)[0]["the answer"]
        targets.note(f"the answer, at {RELEASE}", released_s, "s")
        # Once on each side of the release, since the host's speed drifts.
        today_s = statistics.mean([today_s, make_demo(head, options.from_debian)[0]["the answer"]])
        targets.at_most(f"today against {RELEASE}", today_s / released_s, 0.25, "×")
    targets.at_most("a fresh clone to the demo's answer", today_s, 60, "s")
    targets.exit()


if __name__ == "__main__":
    main()
