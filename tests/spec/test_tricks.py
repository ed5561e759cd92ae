"""An arm's tricks as they are typed."""

from pathlib import Path

import pytest

from threeclocks.errors import BadInput
from threeclocks.runner.conditions import describe
from threeclocks.runner.fingerprints import arm_fingerprints
from threeclocks.runner.plan_warnings import experiment_warnings
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.experiment import load

M = {"model": "simulated/m"}
CLAUDE = {"model": "anthropic/claude-opus-5-5"}
KEEP = {"context": {"keep_results": 2}}
SERVER = {"mcp": {"s": {"command": "serve"}}}


def experiment(arms, **keys):
    return load({"tasks": "code/batch-flush", "arms": arms, **keys})


def test_like_merges_tables_but_not_prices_and_false_removes_one():
    price = {"input": 1, "output": 2, "cache_read": 0.1}
    arms = {
        "c": {"like": "b", "search": False, "price": {"input": 3, "output": 4}},
        "a": M | {"simulate": {"ttft": 2}, "price": price, "search": M},
        "b": {"like": "a", "simulate": {"script": "hasty"}},
        "d": {"like": "a", "model": "simulated/other"},
    }
    loaded = experiment(arms)
    c, _, b, _ = loaded.arms
    assert (c.model.simulation.ttft, c.model.simulation.script) == (2, "hasty")
    assert (list(b.agents), list(c.agents)) == (["main", "search"], ["main"])
    assert (b.model.table.price.cache_read, c.model.table.price.cache_read) == (0.1, None)
    (warning,) = (text for text in experiment_warnings(loaded, Permissions()) if "like" in text)
    assert warning.startswith("d: simulated/other has the price of simulated/m")


def test_an_arm_like_a_ready_made_agent_adds_to_it_or_drops_it():
    arms = {
        "a": M | {"agent": "codex"},
        "b": {"like": "a", "agent": {"args": "--quiet"}},
        "c": {"like": "a", "agent": False},
    }
    a, b, c = experiment(arms).arms
    assert (b.external_agent.command, c.external_agent) == (
        f"{a.external_agent.command} --quiet",
        None,
    )


def test_every_trick_is_in_the_arms_fingerprint_and_like_is_not():
    tricks = [
        {"files": {"a.md": {"text": "one"}}},
        {"files": {"a.md": {"text": "two"}}},
        KEEP,
        {"context": {"keep_results": 3}},
        {"context": {"compact_at": 5000}},
        {"context": {"compact_at": 5000, "compact_by": "simulated/s"}},
        SERVER,
        {"mcp": {"s": {"command": "serve", "env": {"TOKEN": "a-literal-secret"}}}},
        {"plan": M},
        {"advisor": M},
        {"escalate": M},
        {"escalate": M | {"fresh": True}},
        {"escalate": M | {"after_turns": 3}},
    ]
    arms = {f"t{number}": {"like": "a", **keys} for number, keys in enumerate(tricks)}
    loaded = experiment({"a": M, "copy": {"like": "a"}, **arms}, attempts=2)
    prints = [arm_fingerprints(arm, loaded) for arm in loaded.arms]
    assert prints[0] == prints[1]
    assert len({of_arm["arm"] for of_arm in prints}) == len(tricks) + 1
    assert len({(of_arm["tools"], of_arm["limits"]) for of_arm in prints}) == 1
    assert "a-literal-secret" not in repr(describe(loaded, {}, None, {}))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"like": "a"}, r"arms\.a\.like: goes in a circle \(a is like a\)"),
        ({"like": "b"}, r"like: goes in a circle \(a is like b is like a\)"),
        ({"like": "bb"}, r"arms\.a\.like: there is no such arm"),
        ({"like": ["b"]}, r"arms\.a\.like: should be a valid string"),
        ({"escalate": M}, r"arms\.a\.escalate: can never take over"),
        ({"escalate": M | {"after_turns": 50}}, r"after_turns: can never be passed"),
        ({"files": {"../x": {"text": ""}}}, "is outside the workspace"),
        ({"files": {"/etc/x": {"text": ""}}}, "is outside the workspace"),
        ({"files": {"~/x": {"text": ""}}}, "is outside the workspace"),
        ({"files": {"x": {"text": ""}, "x/y": {"text": ""}}}, "both a file and a folder"),
        ({"files": {"x": "no-such-file"}}, "its source cannot be read"),
        ({"context": {}}, r"arms\.a\.context: does nothing"),
        ({"context": {"compact_by": "simulated/s"}}, r"context\.compact_at: is missing"),
        (KEEP | {"model": "openrouter/anthropic/claude-opus-5.5"}, "its thinking is bound"),
        (CLAUDE | {"context": {"keep_results": 2, "native": False}}, "Remove native = false"),
        (CLAUDE | KEEP | {"extra_body": {"context_management": {}}}, "cannot stand beside"),
        (KEEP | {"agent": "codex"}, r"context: is a part of our agent"),
        (SERVER | {"agent": "mini-swe-agent"}, "takes no MCP server"),
        ({"mcp": {"a.b": {"command": "x"}}}, "cannot name a server"),
        ({"mcp": {"s": {"url": "http://127.0.0.1/"}}}, r"mcp\.s\.url: a server runs in the"),
        ({"mcp": {"s": {"command": "x", "leaves": "/tmp"}}}, "inside the workspace"),
    ],
)
def test_a_trick_that_cannot_work_is_refused(keys, message):
    with pytest.raises(BadInput, match=message):
        experiment({"a": M | keys, "b": {"like": "a"}})


def test_the_example_sets_six_tricks_against_one_base():
    base, *others = load(Path(__file__).parents[2] / "examples/tricks.toml").arms
    assert [arm.like for arm in others] == [base.name] * 6
