"""Each trick against a model of known timing, and `whatif --cascade` against a real cascade."""

import tempfile
from pathlib import Path

import threeclocks
from bench.targets import Targets
from tests.runner.tricks.test_mcp import SERVER

# For each model: the seconds to its first token, its input and output tokens a second, its prices.
SMALL = (0.05, 100_000, 1000, {"input": 1, "cache_read": 0.1, "cache_write": 1, "output": 5})
LARGE = (0.5, 20_000, 200, {"input": 5, "cache_read": 0.5, "cache_write": 5, "output": 25})
INDEX_S, START_S = 1.0, 2.0
CALLS = """
    SELECT model, seconds, input_tokens - cache_read_tokens, cache_read_tokens, output_tokens,
        cost_usd
    FROM calls WHERE arm = '{}'
"""
LEDGERS_THAT_DIFFER = """
    SELECT count(*) FROM trials t
    WHERE task_ns <> (SELECT sum(duration_ns) FROM ledger l WHERE l.trial_id = t.trial_id)
"""


def model(name, script, api="anthropic"):
    ttft, input_speed, speed, price = SMALL if name == "small" else LARGE
    pace = {"ttft": ttft, "input_tokens_per_s": input_speed, "tokens_per_s": speed}
    simulate = pace | {"script": script}
    return {"model": f"simulated/{name}", "api": api, "simulate": simulate, "price": price}


def as_built(name, uncached, cached, output):
    """The seconds and the dollars of one call."""
    ttft, input_speed, speed, price = SMALL if name == "small" else LARGE
    usd = uncached * price["input"] + cached * price["cache_read"] + output * price["output"]
    return ttft + uncached / input_speed + (output - 1) / speed, usd / 1e6


def known_timing(targets, db):
    large = model("large", "careful", "openai-responses")
    long = {"simulate": {"script": "long"}}  # 63 turns, for the tricks that a short one never needs
    large_for_long = model("large", "long", "openai-responses")
    server = {
        "install": f"cat > server.py <<'END'\n{SERVER.read_text()}END",
        "index": f"sleep {INDEX_S}",
        "command": 'python3 -S "$AGENT_DIR/server.py"',
        "env": {"START_S": START_S},
    }
    tricks = {
        "files": {"files": {"AGENTS.md": {"text": "Test it. " * 500}}},
        "keep_results": {"context": {"keep_results": 5}} | long,
        "result_chars": {"context": {"result_chars": 2000}},
        "compact_at": {"context": {"compact_at": 20_000}} | long,
        "compact_by": {"context": {"compact_at": 20_000, "compact_by": large_for_long}} | long,
        "mcp": {"mcp": {"small": server}},
        "plan": {"plan": large},
        "advisor": {"advisor": large_for_long} | long,
        "escalate": {"escalate": large | {"after_turns": 2}},
    }
    arms = {"base": model("small", "careful")}
    arms |= {name: {"like": "base", **keys} for name, keys in tricks.items()}
    experiment = {"tasks": "code/timings-in-seconds", "limits": {"turns": 80}, "arms": arms}
    report = threeclocks.run_experiment(experiment, db=db)
    targets.at_least("trials accepted", report.accepted, len(arms), "")
    for arm in arms:
        calls = threeclocks.query(CALLS.format(arm), db=db).rows
        built = [as_built(name, *tokens) for name, _, *tokens, _ in calls]
        built_s, built_usd = map(sum, zip(*built, strict=True))
        phases = next(summary.phases for summary in report.arms if summary.arm == arm)
        model_s = phases["wait"] + phases["thinking"] + phases["generation"]
        error_ms = 1e3 * abs(model_s - built_s) / len(calls)
        targets.at_most(f"{arm}: error of the models' time, for a call", error_ms, 5, "ms")
        error = abs(sum(call[-1] for call in calls) / built_usd - 1)
        targets.at_most(f"{arm}: error of the cost", 100 * error, 1e-6, "%")
    unused = [use for use in report.tricks if use.trick != "mcp" and use.used_share != 1]
    targets.at_most("tricks that never acted, but for mcp", len(unused), 0, "")
    (mcp,) = (use.figures for use in report.tricks if use.trick == "mcp")
    targets.at_most("mcp: error of the indexing", 1e3 * abs(mcp["index_s"] - INDEX_S), 25, "ms")
    targets.at_most("mcp: start, beyond its sleep", 1e3 * (mcp["start_s"] - START_S), 100, "ms")
    [(differing,)] = threeclocks.query(LEDGERS_THAT_DIFFER, db=db).rows
    targets.at_most("trials whose ledger does not add up", differing, 0, "")


def cascade(targets, db):
    cheap, dear = model("small", "hasty"), model("large", "careful", "openai-chat")
    arms = {"cheap": cheap, "dear": dear, "real": cheap | {"escalate": dear | {"fresh": True}}}
    experiment = {"tasks": "tag:smoke", "attempts": 2, "arms": arms}
    real = threeclocks.run_experiment(experiment, db=db).arms[-1]
    (level,) = threeclocks.whatif(cascade="cheap,dear", db=db).levels
    targets.at_least("cascade: trials that escalate", 100 * level.escalated_share.value, 50, "%")
    for figure in ("accepted_rate", "time_per_accepted_s", "cost_per_accepted_usd"):
        predicted, measured = (getattr(arm, figure).value for arm in (level.cascade, real))
        targets.at_most(f"cascade: error of {figure}", 100 * abs(predicted / measured - 1), 5, "%")


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place:
        known_timing(targets, Path(place) / "traces" / "tricks.duckdb")
        cascade(targets, Path(place) / "traces" / "cascade.duckdb")
    targets.exit()


if __name__ == "__main__":
    main()
