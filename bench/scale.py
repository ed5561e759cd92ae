"""Many trials at once and long trials, with a simulated model.

    python -m bench.scale [lag] [size]

Memory is the harness's own process: not its sandboxes, its simulator or the process that folds.
"""

import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from bench import command
from bench.targets import Targets
from tests.runner.trials import Lab
from threeclocks.analysis.warnings import LAG_S

AT_ONCE = 64
TICK_S = 0.02


def write_script(task, turns):
    call = '[[reply]]\n[[reply.call]]\ntool = "bash"\narguments.command = "{}"\n'
    calls = [call.format(f"seq {n} {n + 499}") for n in range(turns - 2)]
    ending = call.format("echo done > note.txt") + '[[reply]]\ntext = "Done."\n'
    (task / "scripts" / "careful.toml").write_text("".join(calls) + ending)


def run(lab, *, tokens_per_s, ttft=0, watch=None, **keys):
    (lab.folder / "e.toml").write_text(
        'tasks = "./tasks"\nlimits.turns = 1000\n'
        + "".join(f"{key} = {value!r}\n" for key, value in keys.items())
        + '[arms.a]\nmodel = "simulated/quick"\nprice = { input = 3, output = 15 }\n'
        + f"simulate = {{ ttft = {ttft}, tokens_per_s = {tokens_per_s} }}\n"
    )
    command.threeclocks("run", "e.toml", "--db", lab.db, cwd=lab.folder, watch=watch)
    outcomes = lab.rows("SELECT outcome, count(*) FROM trials GROUP BY ALL")
    assert outcomes == [("accepted", keys["repeats"])], set(lab.outcomes())


@contextmanager
def idle_thread():
    """Yields how late a thread that only sleeps wakes each time, which is the host's doing."""
    lags_s, done = [], threading.Event()

    def sleep():
        while not done.is_set():
            began = time.perf_counter()
            time.sleep(TICK_S)
            lags_s.append(time.perf_counter() - began - TICK_S)

    threading.Thread(target=sleep).start()
    try:
        yield lags_s
    finally:
        done.set()


def lag(lab, targets):
    task, seen = lab.task(), []
    write_script(task, 10)
    script = task / "scripts" / "careful.toml"
    script.write_text(script.read_text().replace("]]\n[[", f']]\ntext = "{"word" * 150}"\n[['))
    keys = {"sandbox": "docker", "concurrency": AT_ONCE, "repeats": AT_ONCE}
    with idle_thread() as idle_lags_s:
        run(
            lab, tokens_per_s=50, ttft=0.5, watch=lambda p: seen.append(p.memory_info().rss), **keys
        )
    [(streams,)] = lab.rows(
        "SELECT max(open) FROM (SELECT sum(step) OVER (ORDER BY ns) AS open FROM ("
        "SELECT unnest([start_ns, end_ns]) AS ns, unnest([1, -1]) AS step "
        "FROM spans WHERE operation = 'chat'))"
    )
    [(worst_s,)] = lab.rows("SELECT max(loop_lag_s) FROM trials")
    what = f"{AT_ONCE} at once in Docker at 50 tokens/s"
    targets.note(f"{what}: most calls at one moment", streams, "")
    targets.at_most(f"{what}: worst lag", 1e3 * worst_s, 1e3 * LAG_S, "ms")
    targets.note("    against an idle thread's worst, meanwhile", worst_s / max(idle_lags_s), "×")
    targets.at_most(f"{what}: peak memory", max(seen) / 1e6, 500, "MB")


def size(lab, targets):
    stored = {}
    for turns in (50, 400):
        own_lab = Lab(lab.folder / str(turns))
        write_script(own_lab.task(), turns)
        run(own_lab, tokens_per_s=50_000, sandbox="local", repeats=4, concurrency=1)
        [(text,)] = own_lab.rows("SELECT sum(strlen(attributes)) FROM spans")
        stored[turns] = (own_lab.db.stat().st_size / 4 / turns, text / 4 / turns)
    for at, what in enumerate(("the database file", "its spans, uncompressed")):
        short, long = stored[50][at], stored[400][at]
        targets.note(f"{what}: for each turn of 400", long / 1e3, "kB")
        targets.at_most(f"{what}: a turn of 400 against one of 50", long / short, 1.1, "×")


def main():
    targets, chosen = Targets(), sys.argv[1:]
    for part in (lag, size):
        if not chosen or part.__name__ in chosen:
            with tempfile.TemporaryDirectory() as place:
                part(Lab(Path(place)), targets)
    targets.exit()


if __name__ == "__main__":
    main()
