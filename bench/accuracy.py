"""How far each call's figures are from the endpoint's own log: `run`, `probe` and AIPerf.

    python -m bench.accuracy [run] [probe] [aiperf] [1] [32] [128]

The words choose the clients, and the numbers choose the loads by their streams.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import threeclocks
from bench import command, peers
from bench.logging_endpoint import logged_calls, started
from bench.targets import Targets
from tests.runner.trials import write_task
from threeclocks.places import DEFAULT_DB

TTFT_S = 0.2
FULL_LOAD = 0.8  # the share of the streams that must be open for a call to count


@dataclass(frozen=True)
class Load:
    streams: int
    tokens_per_s: int
    tokens: int
    calls: int  # for each stream
    ttft_ms: float  # the targets
    speed_percent: float
    share_of_aiperf: float | None = None  # the target for the first token's error

    @property
    def turns(self):
        """Of one trial."""
        return min(self.calls, 10)


LOADS = (
    Load(1, 3000, 600, 60, 2, 0.2),
    Load(32, 100, 100, 20, 5, 2),
    Load(128, 100, 400, 4, 2, 2, share_of_aiperf=1 / 20),
)


def endpoint(load, log):
    return started(log, TTFT_S, load.tokens_per_s, load.tokens, load.turns, load.streams)


def ours(folder, url, load, *words):
    where = ("--model", "m", "--base-url", f"{url}/v1", "--concurrency", str(load.streams))
    command.threeclocks(*words, *where, cwd=folder)
    sql = "SELECT request_id, ttft_s, output_tokens_per_s FROM calls"
    return threeclocks.query(sql, db=folder / DEFAULT_DB).rows


def run(folder, url, load):
    write_task(folder / "t")
    repeats = load.streams * load.calls // load.turns
    return ours(folder, url, load, "run", "--tasks", "./t", "--repeats", str(repeats))


def probe(folder, url, load):
    sizes = ("--input", "1k", "--samples", str(load.calls), "--output-tokens", str(load.tokens))
    return ours(folder, url, load, "probe", *sizes)


def aiperf(folder, url, load):
    words = f"""profile --model m --url {url} --endpoint-type chat --streaming --ui-type none
        --concurrency {load.streams} --request-count {load.streams * load.calls} --isl 1000
        --tokenizer openai-community/gpt2 --use-server-token-count --artifact-dir out
        --no-gpu-telemetry --no-server-metrics""".split()
    program = peers.installed("aiperf", "aiperf==0.13.*") / "aiperf"
    subprocess.run([program, *words], cwd=folder, check=True, capture_output=True)
    records = map(json.loads, (folder / "out" / "profile_export.jsonl").read_text().splitlines())
    return [
        (
            record["metadata"]["x_request_id"],
            record["metrics"]["time_to_first_token"]["value"] / 1000,
            record["metrics"].get("output_token_throughput_per_user", {}).get("value"),
        )
        for record in records
    ]


CLIENTS = (run, probe, aiperf)


def errors(client, load):
    """A client's errors at P95, of the first token in ms and of the speed in percent.

    The third figure is the median number of streams that were open at a first token.
    """
    with tempfile.TemporaryDirectory() as place:
        log = Path(place) / "log"
        with endpoint(load, log) as url:
            measured = client(Path(place), url, load)
        truth = {call["id"]: call for call in logged_calls(log)}
    assert len(measured) == load.streams * load.calls, len(measured)
    began, ended = np.array([(call["first"] - TTFT_S, call["last"]) for call in truth.values()]).T
    per_call = []
    for request_id, ttft_s, tokens_per_s in measured:
        true = truth[request_id]
        true_speed = (true["tokens"] - 1) / (true["last"] - true["first"])
        late_s = ttft_s - (true["first"] - true["arrived"])
        streams = np.sum((began <= true["first"]) & (true["first"] <= ended))
        per_call.append(
            (1000 * abs(late_s), 100 * abs((tokens_per_s or 0) / true_speed - 1), streams)
        )
    figures = np.array(per_call)
    # Calls from while the load rose or fell would flatter the client.
    loaded = figures[figures[:, 2] >= FULL_LOAD * figures[:, 2].max()]
    return *np.quantile(loaded[:, :2], 0.95, axis=0), np.median(loaded[:, 2])


def measure(load, clients, targets):
    first_token_ms = {}
    for client in clients:
        first_token_ms[client], speed_percent, streams = errors(client, load)
        what = f"{client.__name__}, {load.streams} at {load.tokens_per_s} tokens/s"
        for name, value, target, unit in (
            ("first token", first_token_ms[client], load.ttft_ms, "ms"),
            ("output speed", speed_percent, load.speed_percent, "%"),
        ):
            if client is aiperf:
                targets.note(f"{what}: {name}", value, unit)
            else:
                targets.at_most(f"{what}: {name}", value, target, unit)
        targets.at_least(f"{what}: streams open", streams, FULL_LOAD * load.streams, "")
    if load.share_of_aiperf and (aiperf_ms := first_token_ms.pop(aiperf, None)):
        for client, ms in first_token_ms.items():
            what = f"{client.__name__} against AIPerf, {load.streams} streams: first token"
            targets.at_most(what, ms / aiperf_ms, load.share_of_aiperf, "×")


def main():
    targets, words = Targets(), sys.argv[1:]
    clients = [client for client in CLIENTS if client.__name__ in words] or CLIENTS
    for load in [load for load in LOADS if str(load.streams) in words] or LOADS:
        measure(load, clients, targets)
    targets.exit()


if __name__ == "__main__":
    main()
