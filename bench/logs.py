"""`logs` on generated logs, and `ingest` on generated OTLP, against a bare pass of `json.loads`.

    python -m bench.logs [LOGS_MB [OTLP_MB]]

By default the logs have 1,000 MB and the traces 200 MB. Half of the logs are Claude Code's, and
half Codex's. Like the public logs of docs/performance.md, they have about 9 kB for each call.
"""

import json
import os
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import threeclocks
from bench import command
from bench.targets import Targets
from tests.store.agent_logs import ClaudeLog, CodexLog, yesterday

COMMANDS = (
    "cd /home/user/shop && go test ./cart{}/... 2>&1 | tail -20",
    "rg -n 'func Total{}' internal | head",
    "git add -A && git commit -m 'Round the total {}'",
    "sed -n '1,{}p' internal/cart/total.go",
    "mise run lint -- --new-from-rev HEAD~{}",
)
LINE = '\tif err := cart.Add("item", 3); err != nil {\n'
REQUESTS, MOST_TURNS = 12, 22


def session(kind, number, pick):
    """A log, and the number of its calls."""
    log = kind(yesterday() - pick.uniform(86_400, 25 * 86_400), f"/home/user/project{number % 9}")
    calls, context = 0, 20_000
    for _ in range(REQUESTS):
        log.ask(LINE * 3, after_s=pick.uniform(20, 900))
        turns = pick.randint(1, MOST_TURNS)
        calls += turns
        for turn in range(turns, 0, -1):
            tokens, context = pick.randint(30, 900), context + 1000
            seconds = (1.5 + tokens / 80) * pick.uniform(0.8, 1.3)
            tools = [pick.choice(COMMANDS).format(pick.randrange(10**5))] if turn > 1 else []
            lines = pick.randint(1, 125)
            if kind is ClaudeLog:  # which writes each output twice
                log.reply(seconds, *tools, output=tokens, read=context, written=1000, text=LINE * 8)
                if tools:
                    log.result(pick.uniform(0.1, 4), LINE * lines)
            else:
                log.reply(seconds, *tools, text=LINE * 8).count(tokens, context - 1000, context)
                if tools:
                    log.result(pick.uniform(0.1, 4), text=LINE * 2 * lines)
    return log, calls


def write_logs(home, megabytes):
    pick, size, calls, number = random.Random(1), 0, 0, 0
    while size < megabytes * 1e6:
        log, its_calls = session((ClaudeLog, CodexLog)[number % 2], number, pick)
        size += log.save(home).stat().st_size
        calls, number = calls + its_calls, number + 1
    return calls


def otlp_span(trace_id, parent_id, name, start_s, seconds, attributes):
    def typed(value):
        return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}

    return {
        "traceId": trace_id,
        "spanId": os.urandom(8).hex(),
        "parentSpanId": parent_id,
        "name": name,
        "kind": 3,
        "startTimeUnixNano": str(round(start_s * 1e9)),
        "endTimeUnixNano": str(round((start_s + seconds) * 1e9)),
        "attributes": [{"key": key, "value": typed(value)} for key, value in attributes.items()],
        "status": {},
    }


def write_otlp(path, megabytes, with_prompts=False):
    """Traces of ten calls and ten tools, one to a line. Returns the number of calls."""
    pick, calls, at = random.Random(1), 0, yesterday() - 20 * 86_400
    service = {"attributes": [{"key": "service.name", "value": {"stringValue": "helpdesk"}}]}
    with open(path, "w") as file:
        while file.tell() < megabytes * 1e6:
            trace_id = os.urandom(16).hex()
            agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "triage"}
            spans = [otlp_span(trace_id, "", "invoke_agent triage", at, 50, agent)]
            for turn in range(10):
                chat = {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.provider.name": "openai",
                    "gen_ai.request.model": "gpt-5.5",
                    "gen_ai.response.model": "gpt-5.5",
                    "gen_ai.response.id": f"resp_{os.urandom(12).hex()}",
                    "server.address": "api.openai.com",
                    "gen_ai.usage.input_tokens": pick.randint(2000, 90_000),
                    "gen_ai.usage.cache_read.input_tokens": 1024,
                    "gen_ai.usage.output_tokens": pick.randint(30, 900),
                }
                tool = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": "lookup_order",
                    "gen_ai.tool.call.id": f"call_{os.urandom(12).hex()}",
                }
                if with_prompts:  # as instrumentors record them: the whole conversation each time
                    said = {"role": "user", "parts": [{"type": "text", "content": LINE * 60}]}
                    chat["gen_ai.input.messages"] = json.dumps([said] * (turn + 1))
                    tool["gen_ai.tool.call.result"] = LINE * 60
                parent_id, from_s = spans[0]["spanId"], at + 5 * turn
                spans.append(otlp_span(trace_id, parent_id, "chat gpt-5.5", from_s, 3.5, chat))
                spans.append(otlp_span(trace_id, parent_id, "execute_tool", from_s + 4, 1, tool))
            request = {"resourceSpans": [{"resource": service, "scopeSpans": [{"spans": spans}]}]}
            file.write(f"{json.dumps(request)}\n")
            calls, at = calls + 10, at + 60
    return calls


def bare_pass_s(paths):
    began = time.perf_counter()
    for path in paths:
        with open(path, "rb") as file:
            for line in file:
                json.loads(line)
    return time.perf_counter() - began


def stored_calls(db):
    return threeclocks.query("SELECT count(*) FROM calls", db=db).rows[0][0]


def main(logs_mb=1000, otlp_mb=200):
    targets = Targets()
    # Large work is done apart, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as place, ProcessPoolExecutor(1) as apart:
        home, traces = Path(place, "home"), Path(place, "traces.jsonl")
        for name in list(os.environ):
            if name.startswith(("GEMINI", "XDG_DATA_HOME")):
                del os.environ[name]
        os.environ["HOME"] = str(home)

        calls = apart.submit(write_logs, home, logs_mb).result()
        bare_s = bare_pass_s(home.rglob("*.jsonl"))
        db = Path(place, "logs", "logs.duckdb")
        first = command.threeclocks("logs", home, "--db", db, cwd=place)
        second = command.threeclocks("logs", home, "--db", db, cwd=place)
        assert apart.submit(stored_calls, db).result() == calls
        targets.note(f"{logs_mb:,} MB of logs with {calls:,} calls: a bare pass", bare_s, "s")
        targets.note("logs, the first time", first.seconds, "s")
        targets.at_most("logs, the first time, against a bare pass", first.seconds / bare_s, 5, "×")
        targets.at_most("logs, the first time: peak memory", first.peak_mb, 1000, "MB")
        targets.note("logs, with nothing new", second.seconds, "s")
        again = second.seconds / first.seconds
        targets.at_most("logs, with nothing new, against the first time", again, 0.1, "×")

        for shape, with_prompts in (("with prompts", True), ("without content", False)):
            calls = apart.submit(write_otlp, traces, otlp_mb, with_prompts).result()
            bare_s, db = bare_pass_s([traces]), Path(place, shape, "traces.duckdb")
            ingest = command.threeclocks("ingest", traces, "--db", db, cwd=place)
            assert apart.submit(stored_calls, db).result() == calls
            targets.note(
                f"{otlp_mb:,} MB of OTLP {shape}, {calls:,} calls: a bare pass", bare_s, "s"
            )
            targets.note("ingest", ingest.seconds, "s")
            targets.at_most("ingest, against a bare pass", ingest.seconds / bare_s, 10, "×")
            targets.note("ingest: peak memory", ingest.peak_mb, "MB")
    targets.exit()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
