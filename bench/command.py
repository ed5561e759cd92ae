"""The `threeclocks` command in a process of its own, with the time and memory that it took."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.released import ROOT, environment_of

PROGRAM = str(Path(sys.executable).with_name("threeclocks"))
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Used:
    seconds: float
    cpu_s: float
    peak_mb: float  # of the largest among it and its children


def threeclocks(*words, cwd, watch=None, source=ROOT):
    """Runs the command, and says what it used. `watch` gets its process five times a second.

    `source` is the folder of the version to run, such as `released_source()`.
    """
    environment = environment_of(source)
    with tempfile.TemporaryFile("w+") as stderr:
        began = time.perf_counter()
        process = psutil.Popen(
            [PROGRAM, *words], cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=stderr
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            watch(process)
            time.sleep(0.2)
        seconds = time.perf_counter() - began
        _, status, usage = ended
        if status:
            stderr.seek(0)
            sys.exit(f"threeclocks {words[0]} failed:\n{stderr.read()[-3000:]}")
    return Used(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * _MAXRSS_BYTES / 1e6)
