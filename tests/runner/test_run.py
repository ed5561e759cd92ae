"""Whole runs: real SDKs, sandboxes and DuckDB."""

import asyncio
import json
from types import SimpleNamespace

import pytest

import threeclocks
from tests.models.canned import APIS, STALL, Response, canned, chat, refusal, says, sse, uses
from tests.runner.trials import FINISH, HIDDEN, at, simulated

CHAT = "openai-chat"
DONE = says(CHAT)


@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_run_fills_every_view_and_the_ledger_adds_up(lab, sandbox):
    lab.task("echo wrong > note.txt", FINISH["command"])
    arms = {api: simulated(api=api, simulate={"ttft": 0, "tokens_per_s": 200}) for api in APIS}
    report = lab.run(arms, attempts=2, concurrency=3, sandbox=sandbox)
    assert (report.status, report.simulated, report.accepted) == ("complete", True, 3)
    assert lab.rows("SELECT DISTINCT attempts, calls, unpriced_calls FROM trials") == [(2, 4, 0)]
    assert lab.rows(
        "SELECT DISTINCT"
        " task_ns = (SELECT sum(duration_ns) FROM ledger WHERE trial_id = t.trial_id),"
        " abs(cost_usd - (SELECT sum(cost_usd) FROM calls WHERE trial_id = t.trial_id)) < 1e-12,"
        " 0 < submit_to_output_s AND 0 < agent_s AND agent_s < task_s FROM trials t"
    ) == [(True, True, True)]
    phases = {"setup", "wait", "tools", "tests", "verification", "harness"}
    # A busy host may read each reply in one piece, and then no time is seen to be generation.
    if lab.rows("SELECT 1 FROM spans WHERE operation = 'generation' AND end_ns > start_ns"):
        phases.add("generation")
    assert {phase for (phase,) in lab.rows("SELECT phase FROM ledger")} == phases
    assert lab.rows("SELECT DISTINCT attempt, name, passed FROM criteria ORDER BY ALL") == [
        (1, "behaviour", False),
        (1, "scope", True),
        (2, "behaviour", True),
        (2, "scope", True),
    ]
    assert lab.rows("SELECT DISTINCT tool, exit_code FROM tool_calls") == [("bash", 0)]
    ((trial_id, memory),) = lab.rows("SELECT trial_id, peak_memory_bytes FROM trials LIMIT 1")
    assert sandbox == "local" or memory > 2**20
    kept = json.dumps(threeclocks.get_trial(trial_id, db=lab.db).to_dict())
    assert "-to do\\n+done" in kept and "Write done in note.txt" in kept


def test_the_next_attempt_hears_which_criteria_failed_and_no_hidden_source(lab):
    snoop = uses("bash", {"command": "touch stray; grep -rs 'hidden sourc[e]' .. $TESTS"})
    with canned(snoop, DONE, snoop, DONE) as server:
        lab.run({"a": at(server)}, attempts=2)
    told = server.requests[2].body["messages"][-1]
    assert (
        told["role"] == "user" and "- behaviour" in told["content"] and "stray" in told["content"]
    )
    assert HIDDEN.strip() not in repr(server.requests)
    assert lab.outcomes() == [("rejected", "scope, behaviour failed")]


def test_no_content_keeps_prompts_and_outputs_out_of_the_files(lab):
    lab.task("echo done zebra-secret | tee note.txt")
    assert lab.run(content=False).accepted == 1
    stored = repr(lab.rows("SELECT attributes FROM spans")).encode()
    stored += b"".join(each.read_bytes() for each in lab.db.parent.rglob("*") if each.is_file())
    assert not any(words in stored for words in (b"zebra", b"Write done", b"hidden source"))


@pytest.mark.parametrize(
    ("responses", "limits", "outcome", "reason"),
    [
        ([uses("glob", {"pattern": "*"})], {"turns": 3}, "limit", "the limit of 3 turns"),
        ([Response([STALL])], {"seconds": 2}, "limit", "the limit of 2 s"),
        ([uses("bash", {"command": "sleep 99"})], {"seconds": 2}, "limit", "the limit of 2 s"),
        ([refusal(400, "prompt is too long")], {}, "limit", "the context is full"),
        ([uses("bash", {"command": "kill -9 $PPID"}), DONE], {}, "limit", "the sandbox died"),
        ([uses("bash", FINISH), refusal(400, code="cyber_policy")], {}, "failed", "refused the"),
        ([uses("nope", "{"), uses("bash", FINISH), DONE], {}, "accepted", ""),
    ],
)
def test_each_way_to_end_has_its_outcome(lab, responses, limits, outcome, reason):
    with canned(*responses) as server:
        report = lab.run({"a": at(server)}, limits=limits)
    ((found, why),) = lab.outcomes()
    assert (found, report.status, report.trials) == (outcome, "complete", 1) and reason in why
    assert len(server.requests) <= 3


def test_back_off_is_retry_time_in_the_failed_trial(lab):
    with canned(refusal(429, headers={"retry-after": "1"})) as server:
        lab.run({"a": at(server)}, limits={"retries": 3})
    assert lab.outcomes()[0][0] == "failed"
    assert lab.rows("SELECT seconds >= 3 FROM ledger WHERE phase = 'retry'") == [(True,)]
    assert lab.rows("SELECT count(*), count(ttft_s), sum(cost_usd) FROM calls") == [(4, 0, 0)]


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (
            refusal(401, "bad key made-up-key-123"),
            r"a.api_key_env: .*refused.*\[secret\].*\$MY_KEY",
        ),
        (refusal(404, "no such model"), "a.model: the model was not found .HTTP 404: no such"),
        (refusal(400, "effort: unknown"), "a: the first request was refused .*effort: unknown"),
    ],
)
def test_a_refused_key_model_or_setting_stops_the_run_at_once(lab, response, said, monkeypatch):
    monkeypatch.setenv("MY_KEY", "made-up-key-123")
    with canned(response) as server, pytest.raises(threeclocks.BadInput, match=said):
        lab.run({"a": at(server, api_key_env="MY_KEY")}, repeats=100)
    assert len(server.requests) == 1
    assert [outcome for outcome, _ in lab.outcomes()] == ["interrupted"]
    assert threeclocks.get_report(db=lab.db).trials == 0


def test_an_empty_account_leaves_the_run_incomplete(lab):
    with canned(DONE, refusal(429, code="insufficient_quota")) as server:
        report = lab.run({"a": at(server)}, repeats=9)
    assert (report.status, report.trials, len(server.requests)) == ("incomplete", 1, 2)


def test_the_budget_stops_new_calls(lab):
    with canned(uses("glob", {"pattern": "*"})) as server:
        report = lab.run({"a": at(server)}, repeats=9, limits={"budget_usd": 0.001})
    assert (len(server.requests), report.cost_usd) == (4, pytest.approx(0.0012))
    assert (report.status, report.trials) == ("incomplete", 0) and "budget" in report.reason


def test_an_unknown_price_is_told_before_the_run_and_refuses_a_budget(lab):
    arms = {"a": {"model": "m", "base_url": "http://127.0.0.1:1"}}
    assert "no known price" in threeclocks.plan_experiment(lab.keys(arms), db=lab.db).warnings[0]
    with pytest.raises(threeclocks.BadInput, match=r"arms\.a\.price: .* unknown"):
        lab.run(arms, limits={"budget_usd": 1})
    assert not lab.db.parent.exists()


def test_a_reply_with_no_usage_has_no_tokens_and_no_cost(lab):
    with canned(Response([sse(chat({"content": "Done."}, "stop"))])) as server:
        report = lab.run({"a": at(server)})
    assert lab.rows("SELECT ok, output_tokens, cost_usd FROM calls") == [(True, None, None)]
    assert (report.cost_usd, report.unpriced_calls) == (None, 1)


def test_the_users_own_rate_limit_is_outside_the_clocks(lab, monkeypatch):
    # The limiter's clock stands still, so the second call is held however late it comes.
    monkeypatch.setattr("threeclocks.models.endpoint.time", SimpleNamespace(monotonic=lambda: 0))
    lab.run({"a": simulated(requests_per_minute=120)})
    ((outcome, held_s, task_s, whole_s),) = lab.rows(
        "SELECT outcome, held_s, task_s, (SELECT seconds FROM spans WHERE name = 'trial')"
        " FROM trials"
    )
    assert outcome == "accepted" and held_s > 0.49 and task_s + held_s == pytest.approx(whole_s)


def test_own_hardware_is_paid_by_the_time_of_its_trials(lab):
    lab.run({"a": simulated(price={"per_hour": 3600})}, repeats=2)  # a dollar a second
    (first_usd, first_s), (second_usd, second_s) = lab.rows(
        "SELECT cost_usd, task_s FROM trials ORDER BY started_at"
    )
    run_start, first_start, second_start, run_end = (
        start_ns / 1e9
        for (start_ns,) in lab.rows(
            "SELECT start_ns - min(start_ns) OVER () FROM spans"
            " WHERE name IN ('run', 'trial', 'run_end') ORDER BY start_ns"
        )
    )
    # A meter starts before its trial and stops after it, but between the trials on either side.
    assert first_s <= first_usd <= second_start - run_start
    assert second_s <= second_usd <= run_end - (first_start + first_s)
    assert first_usd + second_usd <= run_end - run_start
    assert lab.rows("SELECT DISTINCT unpriced_calls FROM trials") == [(0,)]


def test_a_task_that_cannot_be_built_costs_nothing(lab):
    lab.task()
    file = lab.task(name="u") / "task.toml"
    file.write_text(f"[workspace]\nsetup = 'echo no luck; exit 1'\n{file.read_text()}")
    with canned(DONE) as server, pytest.raises(threeclocks.BadInput, match="no luck"):
        lab.run({"a": at(server)})
    assert not server.requests


def test_it_runs_where_an_event_loop_is_running_already(lab):
    async def notebook():
        return lab.run()

    assert asyncio.run(notebook()).accepted == 1


def test_a_key_in_extra_body_is_sent_and_neither_stored_nor_shown(lab):
    key = "made-up-0123456789"
    with canned(says(CHAT, f"You sent {key}.")) as server:
        arms = {"a": at(server, extra_body={"upstream": {"api_key": key}, "top_k": 5})}
        plan, report = threeclocks.plan_experiment(lab.keys(arms), db=lab.db), lab.run(arms)
    assert server.requests[0].body["upstream"] == {"api_key": key}
    assert plan.arms[0].settings["extra_body"] == {"upstream": {"api_key": "[secret]"}, "top_k": 5}
    assert key not in repr((report.to_dict(), lab.rows("SELECT attributes FROM spans")))
