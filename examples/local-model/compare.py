"""Compares two quantisations of a real model on this machine, and checks our clock against
llama.cpp's. `make local-model` runs it."""

import argparse
import json
import platform
import signal
import statistics
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from string import Template

import llama

import threeclocks
from threeclocks.cli import app

DB = llama.CACHE / "traces" / "traces.duckdb"
PRECISIONS = ("Q8_0", "Q4_0")
# The probe's output tokens, and the tasks. The small models seldom pass, so they get one.
SIZES = {"135M": (128, "write-version"), "360M": (64, "write-version"), "1.7B": (32, "")}
MOST_ERROR = 0.01

# `predicted_ms` runs from the first token to the last, as our clock does, so it holds one token
# less than the reply. Only a reply that reached its cap has no end token, which we never see.
SPEEDS = """
SELECT output_tokens_per_s, (output_tokens - 1) / server_decode_s FROM calls
WHERE run_id = ? AND ok AND NOT simulated AND stop_reason = 'length'
    AND output_tokens_per_s IS NOT NULL AND server_decode_s > 0
"""
TIMED = "SELECT arm FROM calls WHERE run_id = ? AND ok AND NOT simulated AND ttft_s > 0"


def experiment(model: str, task: str, urls: dict[str, str], threads: int) -> Path:
    text = Template((llama.HERE / "experiment.toml").read_text()).substitute(
        urls,
        model=model,
        tasks=json.dumps(str(llama.HERE / "tasks" / task), ensure_ascii=False),
        hardware=f"{platform.machine()} CPU, {threads} {'thread' if threads == 1 else 'threads'}",
    )
    (file := llama.CACHE / "experiment.toml").write_text(text)
    return file


def measure(file: Path, output_tokens: int) -> None:
    threeclocks.plan_experiment(file, db=DB)  # so that a missing Docker is known before the probe
    # A small model may end after too few words to time, and a silent prefill may seem a stall.
    body = {"ignore_eos": True, "return_progress": True}
    arms = tomllib.loads(file.read_text())["arms"]
    endless = {name: arm | {"extra_body": body} for name, arm in arms.items()}
    probe = threeclocks.run_probe(
        {"arms": endless},
        input="1k",
        concurrency=1,
        samples=1,
        output_tokens=output_tokens,
        db=DB,
        progress=True,
    )
    show(probe.run)
    report = threeclocks.run_experiment(file, db=DB, progress=True)
    show(report.run)
    if report.status != "complete":
        sys.exit(f"The run is incomplete: {report.reason}")
    for run in (probe.run, report.run):
        if untimed := set(arms) - {arm for (arm,) in threeclocks.query(TIMED, [run], db=DB).rows}:
            sys.exit(f"Run {run} timed no real call of {' or '.join(sorted(untimed))}.")
    check_speed(threeclocks.query(SPEEDS, [probe.run], db=DB).rows)


def show(run: str) -> None:
    print(flush=True)
    app(["report", run, "--full", "--db", str(DB)], standalone_mode=False)
    print(flush=True)


def check_speed(speeds: tuple[tuple[float, float], ...]) -> None:
    if not speeds:
        sys.exit("No call has both our output speed and llama.cpp's.")
    error = statistics.median(abs(ours / theirs - 1) for ours, theirs in speeds)
    pairs = ", ".join(f"{ours:.3f} against {theirs:.3f}" for ours, theirs in speeds)
    print(f"Output tokens/s, ours against llama.cpp's own timings: {pairs}")
    print(f"Median difference over {len(speeds)} calls: {error:.2%} (at most {MOST_ERROR:.0%})")
    if error > MOST_ERROR:
        sys.exit("The two clocks disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=str.upper, choices=SIZES, default="135M")
    parser.add_argument("--threads", type=int, default=1, help="for each server")
    options = parser.parse_args()
    if options.threads < 1:
        parser.error("--threads should be 1 or more")
    # By default these end Python at once, and would leave the servers running.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = f"SmolLM2-{options.size}-Instruct"
    output_tokens, task = SIZES[options.size]
    with ExitStack() as stack:
        urls = {
            precision: stack.enter_context(llama.served(file, options.threads))
            for precision, file in llama.prepared(model, PRECISIONS).items()
        }
        measure(experiment(model, task, urls, options.threads), output_tokens)


if __name__ == "__main__":
    try:
        main()
    except threeclocks.BadInput as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
