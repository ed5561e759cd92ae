"""`context` in each dialect, against the simulated model, which refuses what a provider would."""

from hypothesis import given
from hypothesis import strategies as st

from tests.models.canned import canned, says, uses
from tests.runner.trials import FINISH, at, simulated
from threeclocks.models.history import CLEARED
from threeclocks.runner.tricks.cap_results import without_middle

DONE = says("openai-chat")
READ = '[[reply]]\nthinking = "More."\ncall = [{ tool = "read", arguments.path = "long.txt" }]\n'
MODELS = {
    "messages": {"model": "simulated/claude-sonnet-5-5", "api": "anthropic"},
    "responses": {"model": "simulated/gpt-6.1-sol", "api": "openai-responses"},
    "chat": {"api": "openai-chat"},
}


def long_task(lab, reads=8):
    """Each read adds about 1,000 tokens, and follows thinking that must go back unchanged."""
    folder = lab.task()
    (folder / "workspace/long.txt").write_text("word " * 800)
    script = folder / "scripts/careful.toml"
    script.write_text(READ * reads + script.read_text())


def test_each_trick_keeps_a_conversation_under_a_limit_that_the_base_reaches(lab):
    long_task(lab)
    small = {"simulate": {"ttft": 0, "tokens_per_s": 1e6, "context": 6500}}
    arms = {"base": simulated(**small)}
    for name, model in MODELS.items():
        arms[f"{name} keeps"] = simulated(**model, **small, context={"keep_results": 2})
        arms[f"{name} compacts"] = simulated(**model, **small, context={"compact_at": 4500})
    arms["cheaper compacts"] = arms["messages compacts"] | {
        "context": {"compact_at": 4500, "compact_by": simulated(model="simulated/cheap", **small)}
    }
    arms["ours compacts"] = arms["messages compacts"] | {
        "context": {"compact_at": 4500, "native": False}
    }
    arms["taker compacts"] = arms["chat compacts"] | {
        "escalate": simulated(**MODELS["messages"], **small, after_turns=3)
    }
    arms["caps"] = simulated(**small, context={"result_chars": 500})
    report = lab.run(arms, concurrency=2)
    assert [use.used_share for use in report.tricks] == [1] * len(arms)
    failed = lab.rows("SELECT arm, reason FROM trials WHERE outcome <> 'accepted'")
    assert failed == [("base", "the context is full")]
    turns = (
        "SELECT DISTINCT count(*) FROM calls WHERE agent <> 'compact' AND arm <> 'base' "
        "GROUP BY arm"
    )
    assert lab.rows(turns) == [(10,)]
    compactions = lab.rows(
        "SELECT arm, count(*), min(input_tokens) > 3000, min(output_tokens) > 400, "
        "min(cost_usd) > 0, min(cache_read_tokens) > 0 "
        "FROM calls WHERE agent = 'compact' GROUP BY 1"
    )
    # Only the conversation's own model can read it from the cache.
    assert sorted(compactions) == sorted(
        (arm, 2, True, True, True, arm != "cheaper compacts") for arm in arms if "compacts" in arm
    )
    cleared = lab.rows(
        """SELECT arm, max((attributes ->> '$."threeclocks.cleared_results"')::INT) AS results
        FROM spans GROUP BY arm HAVING results > 0"""
    )
    assert dict(cleared) == {f"{name} keeps": 7 for name in MODELS}
    unexplained = """SELECT count(*) FROM trials t WHERE task_ns <>
        (SELECT sum(duration_ns) FROM ledger l WHERE l.trial_id = t.trial_id)"""
    assert lab.rows(unexplained) == [(0,)]


def test_claude_is_asked_for_its_own_forms_with_their_betas(lab):
    with canned(says("anthropic")) as server:
        claude = at(server, model="claude-opus-5-5", api="anthropic")
        lab.run({"a": claude | {"context": {"keep_results": 3, "compact_at": 9000}}})
    (request,) = server.requests
    assert request.headers["anthropic-beta"] == "context-management-2025-06-27,compact-2026-09-04"
    three = {"type": "tool_uses", "value": 3}
    assert request.body["context_management"] == {
        "edits": [{"type": "clear_tool_uses_20250919", "trigger": three, "keep": three}]
    }


def test_a_model_that_gives_no_summary_goes_on_and_is_not_asked_again_at_once(lab):
    long = uses("bash", {"command": "seq 1 1500"})
    with canned(long, long, uses("bash", FINISH), DONE) as server:
        report = lab.run({"a": at(server, context={"compact_at": 1000, "keep_results": 1})})
    assert report.accepted == 1
    agents = lab.rows("SELECT agent FROM calls ORDER BY seq")
    assert agents == [("main",), ("compact",), ("main",), ("main",)]
    messages = server.requests[-1].body["messages"]
    assert [m["content"] for m in messages if m["role"] == "tool"] == [CLEARED, "[no output]"]
    assert "Summarise" not in repr(messages)


@given(st.integers(100, 999), st.text("a\né日", min_size=1, max_size=20))
def test_a_cut_result_has_the_cap_as_its_length_and_keeps_both_ends(chars, piece):
    text = f"first {piece * 1000} last"
    cut = without_middle(text, chars)
    assert len(cut) == chars
    assert cut.startswith("first") and cut.endswith("last") and f"{len(text):,}" in cut
