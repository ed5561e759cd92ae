"""`report` and `compare` as whole commands, against the release on the same trials.

    python -m bench.reading [100000]

The release stores both runs, and today's version reads a copy that it has migrated. One is the
release's demo, in the local sandbox. The other is what the release's own benchmark makes: a few
real trials of 30 turns with a simulated model, multiplied in SQL with new ids and scattered times.
They are kept in .cache/. The argument adds a larger size, which takes minutes.
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.command import threeclocks
from bench.released import ROOT, environment_of, in_turns, released_source
from bench.targets import Targets

TRIALS = 10_000
ROUNDS = 5


def released_demo():
    source = released_source()
    db = source / ".cache" / "demo" / "traces.duckdb"
    if not db.exists():
        with tempfile.TemporaryDirectory() as place:
            experiment = source / "harness" / "threeclocks" / "api" / "demo.toml"
            options = ("--sandbox", "local", "--db", db.name)
            threeclocks("run", experiment, *options, cwd=place, source=source)
            db.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(Path(place) / db.name, db)
    return db


def released_large_run(trials):
    source = released_source()
    code = f"from bench.reading import database; print(database({trials}))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=source, env=environment_of(source), text=True
    )
    return Path(printed.strip())


def migrated(released_db):
    """A copy in today's format."""
    files = sorted((ROOT / "traces" / "sql").rglob("*.sql"))
    version = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    db = ROOT / ".cache" / "reading" / version / released_db.name
    if not db.exists():
        for outdated in db.parent.parent.glob(f"*/{db.name}"):
            outdated.unlink()
        db.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(released_db, db)
    threeclocks("runs", "--db", db, cwd=db.parent)
    return db


def side_by_side(released_db, **commands):
    """The median seconds and the peak megabytes of each command, by its name.

    The release runs the one named "released".
    """
    today_db, peaks_mb = migrated(released_db), {}

    def timer(name):
        source, db = (released_source(), released_db) if name == "released" else (ROOT, today_db)

        def seconds():
            used = threeclocks(*commands[name], "--db", db, cwd=db.parent, source=source)
            peaks_mb[name] = max(used.peak_mb, peaks_mb.get(name, 0))
            return used.seconds

        return seconds

    return in_turns(ROUNDS, **{name: timer(name) for name in commands}), peaks_mb


def measure_report(targets, what, released_db, most_mb=None):
    seconds, peaks_mb = side_by_side(
        released_db, released=["report"], short=["report"], full=["report", "--full"]
    )
    targets.note(f"report, {what}: the release", seconds["released"], "s")
    targets.at_most(
        f"report, {what}: ÷ the release", seconds["short"] / seconds["released"], 0.5, "×"
    )
    targets.note(
        f"report --full, {what}: ÷ the release", seconds["full"] / seconds["released"], "×"
    )
    if most_mb:
        targets.at_most(f"report --full, {what}: peak memory", peaks_mb["full"], most_mb, "MB")


def measure_compare(targets, what, released_db, most_mb):
    words = ["compare", "a", "b"]
    seconds, peaks_mb = side_by_side(released_db, released=words, today=words)
    targets.note(f"compare, {what}: the release", seconds["released"], "s")
    targets.at_most(
        f"compare, {what}: ÷ the release", seconds["today"] / seconds["released"], 1, "×"
    )
    targets.at_most(f"compare, {what}: peak memory", peaks_mb["today"], most_mb, "MB")


def main():
    targets = Targets()
    measure_report(targets, "the demo", released_demo())
    for trials in (TRIALS, *map(int, sys.argv[1:])):
        db, what, most_mb = released_large_run(trials), f"{trials:,} trials", 1000 * trials / TRIALS
        measure_report(targets, what, db, most_mb)
        measure_compare(targets, what, db, most_mb)
    targets.exit()


if __name__ == "__main__":
    main()
