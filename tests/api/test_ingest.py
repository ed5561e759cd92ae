"""Other people's traces as trials."""

import itertools
import json

import pytest
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from tests.cli.test_reading import HOSTILE
from tests.store.foreign import CALL_USD, OPERATION, Theirs
from threeclocks import BadInput, export, get_report, get_trial, ingest, query, report_html, whatif

pytestmark = pytest.mark.slow


class Desk:
    def __init__(self, folder):
        self.folder, self.db = folder, folder / "traces" / "t.duckdb"

    def file(self, data, name="spans.otlp"):
        (self.folder / name).write_bytes(data.protobuf() if isinstance(data, Theirs) else data)
        return self.folder / name

    def ingest(self, data):
        return ingest(self.file(data), db=self.db)

    def rows(self, sql):
        return [
            tuple(round(value, 9) if isinstance(value, float) else value for value in row)
            for row in query(sql, db=self.db).rows
        ]

    @property
    def ledger(self):
        return dict(self.rows("SELECT phase, sum(seconds) FROM ledger GROUP BY ALL"))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_trace_is_a_trial_with_a_ledger_a_price_and_no_verdict(desk):
    done = desk.ingest(Theirs().usual({"gen_ai.response.time_to_first_chunk": 0.1}))
    assert (done.trials, done.spans, done.runs[0].kind) == (1, 4, "ingest")
    assert desk.ledger == {"wait": 5, "tools": 4, "agent": 1}
    assert desk.rows(
        "SELECT arm, task, outcome, task_s, cost_usd, submit_to_output_s FROM trials"
    ) == [("helpdesk/gpt-4o", "triage", None, 10, 2 * CALL_USD, None)]
    assert desk.rows("SELECT DISTINCT agent, ttft_s, first_output_s FROM calls") == [
        ("main", None, None)
    ]
    assert desk.rows("SELECT kind, command FROM tool_calls") == [("test", "pytest")]
    warnings = " ".join(get_report(db=desk.db).warnings)
    assert "2 calls had no first token in the trace" in warnings and "is an estimate" in warnings
    assert whatif(faster={"tools.test": 4}, db=desk.db).arms[0].predicted_task_s == 7


def test_calls_with_no_first_token_give_a_range_and_no_false_point(desk, cli):
    desk.ingest(Theirs().usual())
    printed = cli("whatif", "--faster", "generation=2", "--db", desk.db).out
    assert "would take from 7.50 to 10.0 s" in printed and "0%" not in printed


@pytest.mark.parametrize(
    ("attributes", "cost_usd"),
    [
        ({"gen_ai.request.model": "our-own-7b"}, None),
        ({"gen_ai.provider.name": None}, None),
        ({"gen_ai.provider.name": "ollama"}, None),
        ({"gen_ai.usage.output_tokens": None}, None),
        ({"gen_ai.usage.input_tokens": 0, "gen_ai.usage.output_tokens": 0}, None),
        ({"gen_ai.usage.input_tokens": -5}, None),
        ({"server.address": "api.groq.com"}, None),  # which serves no such model
        ({"openai.response.service_tier": "unheard-of"}, None),
        ({"gen_ai.usage.cache_read.input_tokens": 800}, CALL_USD - 800 * 1.25e-6),
        ({"gen_ai.usage.cache_read_input_tokens": 4000}, CALL_USD + 4000 * 1.25e-6),
        ({"gen_ai.usage.reasoning.output_tokens": 80}, CALL_USD),
        ({"gen_ai.usage.reasoning.output_tokens": 400}, CALL_USD + 400 * 10e-6),
        (
            {OPERATION: None, "gen_ai.provider.name": None, "gen_ai.system": "openai"}
            | {"gen_ai.usage.input_tokens": None, "gen_ai.usage.prompt_tokens": "1000"},
            CALL_USD,
        ),
    ],
)
def test_a_call_is_priced_only_where_provider_model_and_tokens_are_known(
    desk, attributes, cost_usd
):
    theirs = Theirs()
    theirs.call(None, 0, 1, attributes)
    (run,) = desk.ingest(theirs).runs
    assert (run.cost_usd, run.unpriced_calls) == (pytest.approx(cost_usd), cost_usd is None)


def test_a_failed_call_is_retry_and_costs_nothing_only_if_it_was_refused(desk):
    theirs = Theirs()
    unused = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}
    agent = theirs.agent(None, "a", 0, 6)
    theirs.call(agent, 0, 1, unused | {"http.response.status_code": 429}, error="slow down")
    theirs.call(agent, 1, 3, unused, error="connection lost")
    theirs.call(agent, 3, 6)
    desk.ingest(theirs)
    assert desk.ledger == {"retry": 3, "wait": 3}
    assert desk.rows("SELECT ok, error_type, cost_usd FROM calls ORDER BY seq") == [
        (False, "throttled", 0),
        (False, "error", None),
        (True, None, CALL_USD),
    ]


def test_a_call_that_framework_and_sdk_both_report_is_paid_for_once(desk):
    theirs = Theirs()
    agent = theirs.agent(None, "a", 0, 9)
    sdk = theirs.call(theirs.call(agent, 0, 3, {"gen_ai.usage.input_tokens": None}), 0.1, 2.9)
    theirs.span(sdk, "POST", 0.2, 2.8)
    wrapper = theirs.call(agent, 3, 9, {"gen_ai.usage.input_tokens": 2000})
    theirs.call(wrapper, 3, 5)
    theirs.call(wrapper, 5, 9)
    done = desk.ingest(theirs)
    assert done.runs[0].cost_usd == pytest.approx(3 * CALL_USD)
    assert (done.counts["doubled"], done.counts["other"], desk.ledger) == (2, 1, {"wait": 9})


def test_a_wrapper_takes_neither_a_tools_time_nor_an_agents_tokens(desk):
    theirs = Theirs()
    root = theirs.agent(None, "a", 0, 10)
    step = theirs.call(root, 0, 6)
    theirs.call(step, 0, 2)
    theirs.tool(step, "shell", 2, 6)
    theirs.call(theirs.agent(theirs.call(root, 6, 10), "b", 6, 10), 6, 10)
    assert desk.ingest(theirs).runs[0].cost_usd == pytest.approx(2 * CALL_USD)
    assert desk.ledger == {"wait": 6, "tools": 4}


def test_a_wrappers_zeros_do_not_hide_the_tokens_under_it(desk):
    theirs, zeros = Theirs(), {"gen_ai.usage.input_tokens": 0, "gen_ai.usage.output_tokens": 0}
    theirs.call(theirs.call(None, 0, 2, zeros), 0, 2)
    assert desk.ingest(theirs).runs[0].cost_usd == pytest.approx(CALL_USD)


@pytest.mark.parametrize("number", [1, 2])
def test_embeddings_under_a_call_are_paid_for_beside_it(desk, number):
    theirs = Theirs()
    chat = theirs.call(None, 0, 5)
    for at_s in range(number):
        small = {OPERATION: "embeddings", "gen_ai.request.model": "text-embedding-3-small"}
        theirs.call(chat, at_s, at_s + 1, small)
    done = desk.ingest(theirs)
    assert done.runs[0].cost_usd == pytest.approx(CALL_USD + number * 1000 * 0.02e-6)
    assert done.counts["inside"] == number


def test_a_tool_call_that_agent_client_and_server_all_report_is_one(desk):
    theirs = Theirs()
    span = root = theirs.agent(None, "a", 0, 5)
    theirs.call(root, 0, 1)
    span = theirs.tool(span, "shell", 1, 5, command="pytest")
    theirs.tool(theirs.tool(span, "shell", 1.1, 4.9), "shell", 1.2, 4.8)
    desk.ingest(theirs)
    assert desk.rows("SELECT kind, seconds FROM tool_calls") == [("test", 4)]
    assert desk.rows("SELECT kind, seconds FROM ledger WHERE phase = 'tools'") == [("test", 4)]


def test_tokens_and_tools_that_the_figures_miss_are_warned_of(desk):
    theirs, usage = Theirs(), {"gen_ai.usage.input_tokens": 5000}
    root = theirs.span(None, "total", 0, 9, {OPERATION: "invoke_agent", **usage})
    theirs.tool(theirs.call(root, 0, 4), "shell", 1, 3)
    theirs.span(root, "remote", 4, 6, {OPERATION: "invoke_agent", **usage})
    theirs.call(root, 6, 9, {OPERATION: "responses"})
    done = desk.ingest(theirs)
    assert (done.counts["inside"], done.counts["uncounted"]) == (1, 2)
    assert set(done.warnings) <= set(get_report(db=desk.db).warnings)


def test_agents_in_turn_are_the_main_one_and_those_they_call_keep_their_names(desk):
    theirs = Theirs()
    workflow = theirs.agent(None, "workflow", 0, 10)
    theirs.call(theirs.agent(workflow, "first", 0, 2), 0, 2)
    second = theirs.agent(workflow, "second", 2, 10)
    theirs.call(second, 2, 3)
    theirs.call(theirs.agent(theirs.tool(second, "ask", 3, 7), "expert", 3, 7), 3, 7)
    theirs.call(theirs.tool(second, "summarise", 7, 10), 7, 10)
    desk.ingest(theirs)
    seconds = desk.rows("SELECT agent, sum(seconds) FROM ledger GROUP BY ALL")
    assert dict(seconds) == {"main": 3, "expert": 4, "summarise": 3}


def test_their_span_names_are_not_taken_for_ours(desk):
    theirs = Theirs()
    root = theirs.span(None, "run nightly", 0, 4)
    theirs.call(theirs.span(root, "verify", 0, 2), 0, 2)
    theirs.span(root, "held", 2, 4, {OPERATION: "held"})
    desk.ingest(theirs)
    assert desk.ledger == {"wait": 2, "agent": 2}


def test_missing_parents_cycles_and_strays_are_read_and_counted(desk):
    theirs = Theirs().usual()
    theirs.call(theirs.agent(None, "killed", 20, None), 21, 23)
    theirs.span(None, "GET /health", 30, 31)
    early = theirs.agent(None, "early", 40, 42)
    theirs.call(early, 41, 45)
    theirs.call(early, 50, 51)
    document = theirs.document()
    spans = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    spans[3]["parentSpanId"] = spans[1]["spanId"]  # the agent, under its own tool
    done = desk.ingest(json.dumps(document).encode() + b'\n{"resourceSpans":[{"reso')
    expected = {"damaged": 1, "cycle": 1, "orphan": 1, "no_call": 1, "outside": 2, "list_price": 5}
    assert done.counts == expected
    assert desk.rows("SELECT task_s, calls FROM trials ORDER BY started_at") == [
        (10, 2),
        (2, 1),
        (2, 2),
    ]
    assert set(done.warnings) <= set(get_report(db=desk.db).warnings)
    doubled = whatif(price_factor=2, db=desk.db).arms[0]
    assert doubled.predicted_cost_usd == pytest.approx(2 * 5 * CALL_USD / 3)


def test_reading_twice_adds_nothing_in_whatever_encoding(desk):
    theirs = Theirs().usual()
    first = desk.ingest(theirs)
    before = desk.rows("FROM spans ORDER BY span_id"), desk.ledger
    again = desk.ingest(b"".join(theirs.lines() * 2))
    assert (again.trials, again.spans, again.known_spans, again.runs) == (0, 0, 4, first.runs)
    assert (desk.rows("FROM spans ORDER BY span_id"), desk.ledger) == before


def test_a_trace_that_has_grown_is_read_anew_in_its_place(desk):
    lines = Theirs().usual().lines()
    assert desk.ingest(b"".join(lines[:2])).counts["orphan"] == 2
    assert desk.ingest(b"".join(lines[2:])).counts == {"split": 2}
    assert desk.ingest(lines[3]).counts == {"split": 1}
    assert desk.ingest(b"".join(lines)).trials == 1
    assert desk.ingest(b"".join(lines[:2])).spans == 0
    assert desk.rows("SELECT trials, cost_usd FROM runs") == [(1, 2 * CALL_USD)]
    assert desk.ledger == {"wait": 5, "tools": 4, "agent": 1}
    assert not any("missing" in warning for warning in get_report(db=desk.db).warnings)


def test_a_trace_that_has_grown_leaves_no_arm_or_task_behind(desk):
    theirs = Theirs()
    agent = theirs.agent(None, "triage", 0, 3)
    theirs.call(agent, 0, 1, {OPERATION: "embeddings"})
    theirs.call(agent, 1, 2)
    desk.ingest(theirs.lines()[0])
    desk.ingest(theirs)
    report = get_report(db=desk.db)
    assert [(arm.arm, arm.model) for arm in report.arms] == [("helpdesk/gpt-4o", "gpt-4o")]
    assert report.conditions["tasks"] == ["triage"]


def test_traces_whose_ids_begin_alike_stay_apart(desk):
    class Counting(RandomIdGenerator):
        generate_trace_id = itertools.count(2**100).__next__

    desk.ingest(Theirs(ids=Counting()).usual().usual())
    desk.ingest(Theirs(ids=Counting()).usual())
    assert desk.rows("SELECT count(DISTINCT trial_id), max(calls), sum(task_s) FROM trials") == [
        (3, 2, 30)
    ]


def test_claude_codes_own_names_are_understood(desk):
    theirs = Theirs("claude-code")
    asked = {"user_prompt": "Mend it.", "session.id": "0123456789"}
    turn = theirs.span(None, "claude_code.interaction", 0, 50, asked)
    call = {"model": "claude-haiku-4-5", "input_tokens": 100, "output_tokens": 200, "success": True}
    call |= {"cache_read_tokens": 10_000, "cache_creation_tokens": 1000, "ttft_ms": 10}
    new = call | {"query_source_safe": "sdk", "first_content_ms": 1000}

    def request(parent, from_s, to_s, attributes, **more):
        theirs.span(parent, "claude_code.llm_request", from_s, to_s, attributes, **more)

    def tool(name, from_s, to_s, decided_s, source):
        span = theirs.span(turn, "claude_code.tool", from_s, to_s, {"tool_name": name})
        theirs.span(span, "claude_code.tool.blocked_on_user", from_s, decided_s, {"source": source})
        return theirs.span(span, "claude_code.tool.execution", decided_s, to_s, {"success": True})

    tries = [("gen_ai.request.attempt", at_s) for at_s in (0, 2)]
    request(turn, 0, 5, new | {"attempt": 2, "cache_ttl": "1h"}, events=tries)
    tool("Edit", 5, 37, 35, "user_temporary")
    request(
        tool("Agent", 37, 42, 38, "config"), 38, 42, new | {"query_source_safe": "agent.custom"}
    )
    request(turn, 42, 50, new)
    request(None, 60, 61, call | {"llm_request.context": "standalone"})
    done = desk.ingest(theirs)

    usual_usd = (100 * 1 + 200 * 5 + 10_000 * 0.1 + 1000 * 1.25) / 1e6
    assert desk.rows(
        "SELECT agent, ttft_s, first_output_s, input_tokens, cost_usd FROM calls "
        "ORDER BY started_at"
    ) == [
        ("main", 1, None, 11_100, pytest.approx(usual_usd + 1000 * 0.75e-6)),
        ("agent.custom", 1, None, 11_100, pytest.approx(usual_usd)),
        ("main", 1, None, 11_100, pytest.approx(usual_usd)),
        ("side", 0.01, None, 11_100, pytest.approx(usual_usd)),
    ]
    assert desk.rows("SELECT tool, kind, seconds FROM tool_calls ORDER BY started_at") == [
        ("Edit", "edit", 2),
        ("Agent", "agent", 5),
    ]
    main, side = get_report(db=desk.db).arms
    assert (main.arm, side.arm) == ("claude-code/claude-haiku-4-5", "claude-code/side calls")
    assert (main.mean_task_s, main.mean_person_s) == (20, 30)
    spent = {phase: seconds for phase, seconds in main.phases.items() if seconds}
    assert spent == {"retry": 2, "wait": 3, "generation": 12, "tools": 3}
    assert done.counts == {"first_event": 1, "first_token_only": 4, "list_price": 4}
    trial = get_trial(get_report(db=desk.db).look_at.trial_id, db=desk.db)
    assert (trial.task, trial.transcript[0].text) == ("session 01234567", "Mend it.")


def test_their_words_are_shown_as_text_and_leave_only_when_asked_for(desk, cli):
    said = [{"role": "assistant", "parts": [{"type": "text", "content": f"private {HOSTILE}"}, 5]}]
    history = [
        {"role": "user", "parts": [{"content": text}]} for text in ("earlier", "private question")
    ]
    theirs = Theirs(HOSTILE).usual(
        {"gen_ai.output.messages": json.dumps(said), "gen_ai.input.messages": json.dumps(history)}
        | {"their.own.copy": "private", "gen_ai.request.model": HOSTILE}
    )
    printed = cli("ingest", desk.file(theirs, "\x1b[2J.pb"), "--db", desk.db).out
    assert "Added 1 trial from 4 spans." in printed
    trial = get_report(db=desk.db).look_at.trial_id
    printed += cli("report", "--full", "--db", desk.db).out
    printed += cli("show", trial, "--db", desk.db).out
    assert printed.count("private question") == 1 and "earlier" not in printed
    assert "\x1b" not in printed and "<img src=x>" not in report_html(db=desk.db)
    export(output=desk.folder / "out.jsonl", db=desk.db)
    assert "private" not in (desk.folder / "out.jsonl").read_text()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "It is empty"),
        (b"name,seconds\nchat,1\n", "must be OTLP traces"),
        (b'{"name": "chat", "context": {}}', "Left out 1 record"),
        (b"\0" * 8 + b"DUCK", "threeclocks export"),
    ],
)
def test_a_file_that_is_no_trace_is_named_and_nothing_is_made(desk, cli, data, words):
    good = desk.file(Theirs().usual(), "good.pb")
    error = cli("ingest", good, desk.file(data), "--db", desk.db, status=2).err
    assert "spans.otlp" in error and words in error
    assert not desk.db.exists()


def test_traces_with_no_call_and_files_that_are_not_there_are_refused(desk):
    theirs = Theirs()
    theirs.agent(None, "remote", 0, 1)
    with pytest.raises(BadInput, match="no trace has a call to a model"):
        desk.ingest(theirs)
    with pytest.raises(BadInput, match="nowhere: cannot be read"):
        ingest(desk.folder / "nowhere", db=desk.db)


@pytest.mark.parametrize(
    "key",
    [
        "cache_read_tokens",
        "cache_read.input_tokens",
        "cache.read_input_tokens",
        "cached_tokens",
        "cached_input_tokens",
        "input_tokens.cached",
        "input_tokens.cache_read",
        "input_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cacheReadInputTokens",
    ],
)
def test_each_spelling_of_cache_reads_lowers_the_price(desk, key):
    desk.ingest(Theirs().usual({f"gen_ai.usage.{key}": 800, "gen_ai.usage.total_tokens": 1100}))
    # 800 of the 1,000 input tokens at half of $2.50 a million.
    assert desk.rows("SELECT DISTINCT cache_read_tokens, cost_usd, unknown_usage FROM calls") == [
        (800, round(CALL_USD - 0.001, 9), None)
    ]


@pytest.mark.parametrize(
    "usage",
    [
        {"gen_ai.usage.cache_read.input_tokens": 0, "gen_ai.usage.details.cached_tokens": 800},
        {"ai.usage.cachedInputTokens": 800, "ai.usage.inputTokenDetails.noCacheTokens": 200},
        {"llm.usage.cache_read_input_tokens": 800, "llm.usage.total_tokens": 1100},
        {"llm.token_count.prompt_details.cache_read": 800, "llm.token_count.prompt": 1000},
    ],
)
def test_cache_reads_are_found_beside_a_zero_and_under_a_librarys_own_prefix(desk, usage):
    desk.ingest(Theirs().usual(usage))
    assert desk.rows("SELECT DISTINCT cache_read_tokens, cost_usd, unknown_usage FROM calls") == [
        (800, round(CALL_USD - 0.001, 9), None)
    ]


def test_a_usage_key_that_is_not_known_keeps_the_price_and_gets_a_warning(desk):
    odd = {"gen_ai.usage.input_audio_tokens": 50, "gen_ai.usage.video_tokens": 0}
    desk.ingest(Theirs().usual(odd))
    report = get_report(db=desk.db)
    assert report.cost_usd == pytest.approx(2 * CALL_USD)
    assert report.unusual_calls[0].unknown_usage_keys == ("gen_ai.usage.input_audio_tokens",)
    assert "2 calls reported usage that threeclocks does not know" in " ".join(report.warnings)


def test_openinferences_spans_are_calls_tools_and_agents(desk, monkeypatch):
    monkeypatch.setattr("threeclocks.store.ingest.otlp.spool._SPANS_IN_MEMORY", 3)
    theirs, kind = Theirs(), "openinference.span.kind"
    tokens = {"llm.token_count.prompt": 1000, "llm.token_count.completion": 100}
    agent = theirs.span(None, "triage", 0, 10, {kind: "AGENT"})
    chain = theirs.span(agent, "RunnableSequence", 0, 3, {kind: "CHAIN", **tokens})
    call = {
        kind: "LLM",
        "llm.system": "openai",
        "llm.model_name": "gpt-4o",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Where is it?",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "shell",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": "{}",
    }
    theirs.span(chain, "ChatOpenAI", 0, 3, {kind: "LLM", **tokens})
    theirs.span(agent, "ChatCompletion", 0.01, 2.99, call | tokens)  # the same call, from the SDK
    tool = {kind: "TOOL", "tool.name": "shell", "input.value": '{"command": "pytest"}'}
    theirs.span(agent, "shell", 3, 7, tool | {"output.value": "ok"})
    desk.ingest(theirs)
    assert desk.ledger == {"wait": 3, "tools": 4, "agent": 3}
    ((trial_id, task, cost_usd),) = desk.rows("SELECT trial_id, task, cost_usd FROM trials")
    assert (task, cost_usd, desk.rows("SELECT kind FROM tool_calls")) == (
        "triage",
        CALL_USD,
        [("test",)],
    )
    said = [(message.kind, message.text) for message in get_trial(trial_id, db=desk.db).transcript]
    assert said == [("user", "Where is it?"), ("tool_call", "{}"), ("tool_result", "ok")]
