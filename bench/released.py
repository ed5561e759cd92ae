"""The released version beside today's, for targets that are a ratio of the two.

A host's speed drifts by half, so both are measured in one run, and in turns:

    times = in_turns(
        released=lambda: threeclocks("report", cwd=old, source=released_source()).seconds,
        today=lambda: threeclocks("report", cwd=new).seconds,
    )
    ratio = times["today"] / times["released"]
"""

import compileall
import functools
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "5f52cc8"


@functools.cache
def released_source():
    """A folder with the release's files, which are taken from git's history once and kept."""
    folder = ROOT / ".cache" / "released" / RELEASE
    if folder.exists():
        return folder
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        sys.exit(f"This clone lacks the release {RELEASE}. Run `git fetch --unshallow`.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as place:
        unpacked = Path(place) / RELEASE
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(unpacked, filter="data")
        unpacked.rename(folder)
    return folder


@functools.cache
def _compiled_package(source):
    # An installed package has its bytecode, so neither version should be timed compiling it.
    compileall.compile_dir(source / "harness", quiet=1)
    return source / "harness"


def environment_of(source):
    """The variables under which this Python imports threeclocks from the folder `source`.

    The release runs on today's libraries, so the `dev` extra keeps those that only it needs.
    """
    return os.environ | {"PYTHONPATH": str(_compiled_package(source))}


def alternating(names, rounds):
    """Each name once for each round, in the reverse of the last round's order."""
    order = list(names)
    for _ in range(rounds):
        yield from order
        order.reverse()


def in_turns(rounds=5, **measures):
    """The median of each measure, a function that returns a number, by its name.

    A first round, which fills the caches, is not counted.
    """
    values = {name: [] for name in measures}
    for name in alternating(measures, 1 + rounds):
        values[name].append(measures[name]())
    return {name: statistics.median(taken[1:]) for name, taken in values.items()}
