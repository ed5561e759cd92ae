"""`logs`, from files in the agents' shapes to the views and the report."""

import html
import json
import os
import random
import re
import shlex
from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import threeclocks
from tests.store.agent_logs import GEMINI, GPT, OPUS, ClaudeLog, CodexLog, GeminiLog, yesterday
from threeclocks.analysis.logs.pace import fit_line
from threeclocks.api.list_prices import list_price
from threeclocks.cli import app
from threeclocks.models.prices import list_price_usd
from threeclocks.models.reply import Usage
from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.spec.experiment import load
from threeclocks.store.ingest.logs import files
from threeclocks.store.ingest.logs.rows import rows_of, zstd

pytestmark = pytest.mark.slow

SECRET = "zebracorn"
READ = ("Read", {"file_path": "cart.py"})


class Home:
    def __init__(self, folder):
        self.folder = folder
        self.db = folder / ".local" / "share" / "threeclocks" / "logs.duckdb"

    def read(self, *logs, **options):
        for log in logs:
            log.save(self.folder)
        return threeclocks.read_logs(**options)

    def rows(self, sql):
        return [tuple(row) for row in threeclocks.query(sql, db=self.db).rows]


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return Home(tmp_path)


def parts(report):
    return {part: round(seconds, 2) for part, seconds in report.total.parts.items()}


def test_a_request_to_claude_code_is_split_into_all_that_it_waited_for(home):
    log = ClaudeLog().ask("<command-name>/clear</command-name>").ask(after_s=100)
    log.row("system", 2, subtype="api_error", retryInMs=1000).stamp(1)
    log.reply(4, "pytest -q", "git status").result(20).result(1)
    log.reply(2, ("Agent", {"prompt": "Look."}))
    helper = log.sub_agent("a1").ask("Look.").reply(3, READ).result(0.5).reply(1.5)
    log.result(5, agentId="a1").reply(2, ("AskUserQuestion", {})).result(300)
    log.ask("The story so far.", 30, isCompactSummary=True).row(
        "system", subtype="compact_boundary"
    )
    log.reply(2, ("mcp__linear__get_issue", {})).result(1).reply(4)
    log.row("system", 3, subtype="stop_hook_summary", hookInfos=[{"durationMs": 3000}])
    log.row("system", 180, subtype="away_summary")
    random.Random(1).shuffle(log.rows)
    report = home.read(log, helper)
    assert parts(report) == {
        "compaction": 30,
        "tools.test": 20,
        "model.unsplit": 14,
        "sub-agents": 5,
        "retries": 3,
        "hooks": 3,
        "tools.read": 1,
        "tools.mcp": 1,
    }
    assert (report.trials, report.accepted, report.total.person_s) == (1, None, 300)
    assert home.rows(
        "SELECT agent, count(*), sum(input_tokens), sum(output_tokens) FROM calls "
        "GROUP BY 1 ORDER BY 1"
    ) == [("main", 5, 5050, 500), ("sub-agent", 2, 2020, 200)]
    assert report.cost_usd == pytest.approx(
        7 * list_price_usd("anthropic", OPUS, Usage(1010, 100, 1000, 0), None, None)
    )
    assert home.rows("SELECT tool, command FROM tool_calls WHERE kind = 'mcp'") == [
        ("linear.get_issue", "linear")
    ]
    assert report.models[0].wait_s.value is None  # all its replies are equally long


def test_each_call_counts_once_across_forks_and_later_reads(home, monkeypatch):
    log = ClaudeLog().ask().reply(2, "ls").result(1)
    turned_away = log.fork().reply(7)  # in the middle of the request
    log.reply(2, ("Agent", {}))
    helper = log.sub_agent("a1").ask().reply(3)
    log.result(3, agentId="a1")
    # Some releases repeat a sub-agent's rows in its parent's file.
    log.row("progress", data={"type": "agent_progress", "agentId": "a1", "message": helper.rows[1]})
    assert home.read(log, helper, turned_away).trials == 2
    assert home.rows("SELECT count(*) FROM calls") == [(4,)]

    fork = log.reply(2).fork().ask(after_s=60).reply(2)
    assert home.read(log, fork).trials == 3
    counts = "SELECT (SELECT count(*) FROM calls), (SELECT count(*) FROM tool_calls)"
    assert home.rows(counts) == [(6, 2)]

    helper.path(home.folder).unlink()
    fork.path(home.folder).unlink()
    grown = home.read(log.ask(after_s=600).reply(2))
    assert (grown.trials, home.rows(counts)) == (4, [(7, 2)])

    monkeypatch.setattr(files, "rows_of", None)  # so that opening a log would fail
    assert home.read().total == grown.total


def test_a_sub_agent_in_the_background_keeps_the_request_open(home):
    log = ClaudeLog().ask().reply(2, ("Agent", {}))
    tool_id, helper = log.tool_ids[0], log.sub_agent("a1").ask().reply(90)
    log.result(0, agentId="a1", status="async_launched").reply(2)
    log.ask(f"<task-notification>\n<tool-use-id>{tool_id}</tool-use-id>", 88).reply(2)
    report = home.read(log, helper)
    assert (report.trials, parts(report)) == (1, {"sub-agents": 88, "model.unsplit": 6})


def test_a_wait_for_approval_or_a_sleeping_machine_is_no_slow_tool(home):
    log = ClaudeLog().ask().reply(2, "git status").result(0.25).reply(2, "git status").result(900)
    log.reply(2, READ).result(40).reply(2, "pytest").result(300)
    log.reply(2, ("Bash", {"command": "make", "timeout": 60_000})).result(8000)
    log.reply(2, "npm ci").result(50, "The user doesn't want to proceed", is_error=True)
    report = home.read(log.reply(5000))
    assert parts(report) == {"tools.test": 300, "model.unsplit": 16, "tools.read": 0.5}
    assert report.total.person_s == pytest.approx(899.75 + 40 + 8000 + 50 + 4996)
    assert any("Set apart 4 pauses" in warning for warning in report.warnings)


def test_codex_counts_no_repeated_usage_and_no_history_that_a_sub_agent_copied(home):
    log = CodexLog().ask().reply(4, "go test ./...", "ls").count()
    log.result(10, state="running with session ID 7").result(0, ran_s=0)
    log.reply(2, ("write_stdin", {"session_id": 7})).result(5).count()  # as newer releases order it
    log.reply(2, "git push").count().result(62, ran_s=2)
    log.reply(2, ("wait_agent", {})).count()
    helper = log.spawn().ask().reply(6).count(given=5000).done()
    log.result(7).row("compacted", 20).reply(2).count().done()
    packed = helper.save(home.folder)
    packed.with_suffix(".jsonl.zst").write_bytes(zstd.compress(packed.read_bytes()))
    packed.unlink()
    report = home.read(log)
    assert parts(report) == {
        "compaction": 20,
        "tools.test": 15,
        "model.unsplit": 12,
        "sub-agents": 7,
        "tools.vcs": 2,
    }
    assert (report.trials, report.total.person_s) == (1, 60)
    assert home.rows(
        "SELECT agent, model, count(*), sum(input_tokens), sum(uncached_input_tokens) FROM calls "
        "GROUP BY ALL ORDER BY 1"
    ) == [("main", GPT, 5, 5000, 1000), ("sub-agent", GPT, 1, 5000, 4200)]


@pytest.mark.parametrize("as_one_object", [False, True])
def test_gemini_cli_keeps_the_last_state_of_each_message_and_rewound_work(home, as_one_object):
    log = GeminiLog().ask().reply(3).tools(10, "ls", "npm test").reply(2)
    log.rows.append({"$rewindTo": log.rows[1]["id"]})
    path = log.ask(after_s=60).reply(4).save(home.folder)
    (path.parents[1] / ".project_root").write_text("/home/user/shop\n")
    if as_one_object:
        messages = {row["id"]: row for row in log.rows if "id" in row}
        whole = log.rows[0] | {"messages": list(messages.values())}
        path.rename(path.with_suffix(".json")).write_text(json.dumps(whole, indent=2))
    report = home.read()
    assert (report.trials, parts(report)) == (2, {"tools.test": 10, "model.unsplit": 9})
    assert [(model.model, model.output_tokens) for model in report.models] == [(GEMINI, 300)]
    assert (report.by_project[0].name, report.unpriced_calls) == ("shop", 0)


def test_what_makes_no_sense_is_counted_and_what_is_unknown_is_a_lower_bound(home):
    log = ClaudeLog().ask("Half an emoji: \ud83d").reply(2, "ls").result(1).reply(2, final=False)
    log.row("hologram").row("assistant", message=[])
    unknown = ClaudeLog(model="house-model").ask().reply(2)
    with open(log.save(home.folder), "a") as file:
        file.write('\n[]\n{"type": "assis')
    report = home.read(unknown, content=True)
    assert (report.trials, report.unpriced_calls) == (2, 2)
    assert {group.name: group.cost_usd is None for group in report.by_model} == {
        OPUS: False,
        "house-model": True,
    }
    warnings = " ".join(report.warnings)
    for words in ("2 lines", "2 rows", "output for 1 call", "1 call had no list price"):
        assert words in warnings


def test_any_value_in_any_place_of_a_row_is_survived(home):
    pick, logs = random.Random(1), []
    odd = [None, True, -1, 10**30, 0.5, "", "x", "\ud83d", [], [1], [[]], {}, {"type": []}]
    for _ in range(150):
        logs += [
            ClaudeLog().ask().reply(2, "ls", READ).result(1).result(1).reply(2),
            CodexLog().ask().reply(2, "ls").count().result(1).reply(2).count().done(),
            GeminiLog().ask().reply(2).tools(1, "ls").reply(2),
        ]
    for log in logs:
        holder = log.rows = json.loads(json.dumps(log.rows))
        for _ in range(pick.randint(2, 6)):
            place = (
                holder,
                pick.choice(list(holder if type(holder) is dict else range(len(holder)))),
            )
            holder = holder[place[1]]
            if not (holder and isinstance(holder, dict | list)):
                break
        place[0][place[1]] = pick.choice(odd)
    report = home.read(*logs, content=True)
    assert report.trials > 400
    assert sum(report.total.parts.values()) == pytest.approx(report.total.seconds)


def test_other_commands_see_the_requests_that_were_selected(home):
    old = ClaudeLog(yesterday() - 40 * 86_400).ask().reply(2)
    blog = CodexLog(folder="/home/user/blog/posts").ask().reply(2).count()

    def projects(**options):
        report = home.read(**options)
        assert threeclocks.get_report(db=home.db).trials == report.trials
        return {group.name: group.requests for group in report.by_project}

    for log in (old, blog, ClaudeLog(folder="/home/user").ask().reply(2)):
        log.save(home.folder)
    assert projects() == {"posts": 1, "~": 1}
    assert projects(since="all", project="/home/user/blog") == {"posts": 1}
    assert projects(since="2001-01-01", project="shop") == {"shop": 1}
    assert "Add --since all" in home.read(paths=old.path(home.folder)).answer[0]
    assert home.rows("SELECT count(*) FROM trials") == [(3,)]


def test_after_a_choice_of_no_request_the_other_commands_say_how_to_choose_again(home):
    assert home.read(ClaudeLog().ask().reply(2)).trials == 1
    assert home.read(since="1m").trials == 0
    hint = "threeclocks logs --since all"
    assert hint in threeclocks.get_report("logs", db=home.db).answer[0]
    with pytest.raises(threeclocks.BadInput, match=hint):
        threeclocks.whatif("logs", db=home.db, faster={"tools": 2})


def test_with_no_logs_it_says_where_it_looked_and_writes_nothing(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home.folder / "elsewhere"))
    with pytest.raises(threeclocks.BadInput, match=r"claude/projects.*elsewhere/sessions.*gemini"):
        home.read()
    with pytest.raises(threeclocks.BadInput, match="--since: 'lately'"):
        home.read(since="lately")
    assert os.listdir(home.folder) == []


def history():
    """A model that waits 2 s and writes 50 tokens a second, with something for every lever."""
    log = ClaudeLog(folder=f"/home/{SECRET}/shop").ask(f"Fix {SECRET}.")

    def turn(tokens, *tools, more_s=0, **usage):
        log.reply(2 + more_s + tokens / 50, *tools, output=tokens, text=SECRET, **usage)

    for tokens in (100, 200, 300):
        turn(tokens, ("Grep", {"pattern": SECRET}), read=50_000)
        log.result(0, SECRET)
    for tokens in range(400, 1100, 100):
        turn(tokens, f"KEY={SECRET} pytest {SECRET}.py", read=50_000)
        log.result(10, SECRET)
    turn(100, f"python {SECRET}.py", read=50_000)
    log.result(0)
    turn(100, more_s=4, read=150_000)
    log.ask(after_s=900)
    turn(100, more_s=9, read=0, written=90_000)
    return log


def test_each_lever_is_priced_on_the_history_and_its_check_agrees(home):
    report = home.read(history(), experiment="levers.toml")
    (model,) = report.models
    assert (model.wait_s.value, model.tokens_per_s.value) == pytest.approx((2, 50), rel=0.001)
    levers = {lever.name: lever for lever in report.levers}
    saved_s = {name: round(lever.saves_s, 1) for name, lever in levers.items()}
    assert list(saved_s.values()) == sorted(saved_s.values(), reverse=True)
    assert saved_s.pop("other-provider") > 116
    assert saved_s == {
        "fast-mode": 69.6,
        "faster-tests": 35,
        "search": 18,
        "cache": 9,
        "context": 4,
    }

    def usd(read, written, speed=None):
        return list_price_usd(
            "anthropic", OPUS, Usage(read + written, 0, read, written), None, speed
        )

    fast = levers["fast-mode"]
    factor = usd(0, 1000, "fast") / usd(0, 1000)
    assert fast.extra_cost_usd == pytest.approx(report.cost_usd * (factor - 1))
    assert fast.usd_per_hour_saved == pytest.approx(fast.extra_cost_usd / fast.saves_s * 3600)
    price = f"so each hour saved costs at least ${fast.usd_per_hour_saved:,.2f}"
    assert price in " ".join(report.answer)
    assert levers["cache"].extra_cost_usd == pytest.approx(
        usd(90_000, 0) - usd(0, 90_000), rel=0.01
    )
    assert levers["context"].extra_cost_usd == pytest.approx(-usd(100_010, 0))

    for name, faster in (("fast-mode", {"generation": 2.5}), ("faster-tests", {"tools.test": 2})):
        prediction = threeclocks.whatif(faster=faster, db=home.db)
        (arm,) = prediction.arms
        predicted_s = (arm.measured_task_s - arm.predicted_task_s) * arm.trials
        assert predicted_s == pytest.approx(levers[name].saves_s)
        assert any("is an estimate" in warning for warning in prediction.warnings)

    arms = [arm.name for arm in load("levers.toml").arms]
    assert arms == [OPUS, *(levers[name].arm for name in ("fast-mode", "search", "context"))]
    with pytest.raises(threeclocks.BadInput, match="exists already"):
        home.read(experiment="levers.toml")


def test_the_report_ends_by_naming_the_experiment_and_the_mining_of_tasks(home):
    history().save(home.folder)

    def last_commands(*options):
        text = CliRunner().invoke(app, ["logs", *options], catch_exceptions=False).stdout
        return [line.split("  # ")[0] for line in text.splitlines()[-2:]]

    assert last_commands() == [
        "Next: threeclocks logs --experiment levers.toml",
        "Next: threeclocks tasks mine . --best 30",
    ]
    # The default database of other commands is not that of `logs`, so it must be named again.
    assert last_commands("--db", "traces/traces.duckdb")[0] == (
        "Next: threeclocks logs --db traces/traces.duckdb --experiment levers.toml"
    )


def test_a_large_context_also_costs_what_was_sent_again_after_a_pause(home):
    log = ClaudeLog().ask().reply(2, read=90_000)
    log.ask(after_s=7200).reply(2, read=0, written=120_000).save(home.folder)
    report = threeclocks.read_logs(home.folder, since="all")
    levers = {lever.name: lever for lever in report.levers}
    written_usd = list_price_usd("anthropic", OPUS, Usage(70_000, 0, 0, 70_000), None, None)
    assert levers["context"].extra_cost_usd == pytest.approx(-written_usd, rel=0.01)
    assert "one-hour cache" not in levers["cache"].basis
    assert levers["cache"].check == f"threeclocks logs {home.folder} --since 7d"


def test_a_command_that_is_slower_than_the_tests_is_a_lever_and_unsplit_time_is_owned_up_to(home):
    log = ClaudeLog().ask().reply(2, "mix test test/cart").result(10)
    log.reply(2, "git commit -m x").result(40).reply(2, f"{SECRET}_helper").result(1).reply(2)
    report = home.read(log)
    saved_s = {lever.title: lever.saves_s for lever in report.levers if not lever.arm}
    assert saved_s == pytest.approx({"git commit twice as fast": 20, "mix test twice as fast": 5})
    assert report.commands[-1].command == "script"
    assert any("A faster model may save more" in sentence for sentence in report.answer)


def test_a_cost_without_a_sub_agents_log_is_a_lower_bound(home):
    log = ClaudeLog().ask().reply(2, ("Agent", {})).result(60, agentId="a1").reply(2)
    assert home.read(log).total.unpriced_calls == 1


def test_reading_nothing_new_writes_nothing(home):
    home.read(history())
    before = home.rows("FROM runs")
    home.read()
    assert home.rows("FROM runs") == before


def test_nothing_private_is_stored_or_shown_unless_asked_for_and_next_commands_run(home):
    codex = CodexLog().ask(SECRET).reply(2, f"make {SECRET}", text=SECRET).count()
    gemini = GeminiLog().ask(SECRET).reply(2, SECRET).tools(1, f"./{SECRET}.sh")
    for log in (history(), codex.result(1, text=SECRET), gemini):
        log.save(home.folder)
    logs_before = sorted(home.folder.glob(".[cg]*/**/*"))
    text = CliRunner().invoke(app, ["logs", "--full"], catch_exceptions=False).stdout
    page = threeclocks.report_html(db=home.db)
    stored = home.rows("FROM _store.spans") + home.rows("FROM _store.log_files")
    assert SECRET not in f"{text} {page} {stored}"
    assert "fast mode for" in page and str(home.folder) not in page
    assert sorted(home.folder.glob(".[cg]*/**/*")) == logs_before

    commands = [line for line in text.splitlines() if "--db" in line]
    assert max(len(line) for line in text.splitlines() if line not in commands) <= 100
    for line in commands:
        words = shlex.split(line[line.index("threeclocks ") : line.index(".duckdb") + 7])[1:]
        if "--open" not in words:
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0

    slowest = home.read(content=True).slowest_requests[0]
    transcript = threeclocks.get_trial(slowest.trial_id, db=home.db).transcript
    kinds = {message.kind for message in transcript if SECRET in message.text}
    assert kinds == {"user", "text", "tool_call", "tool_result"}


def test_the_commands_on_a_page_find_the_logs_and_make_no_other_database(home):
    home.read(history())
    page = threeclocks.report_html(db=home.db)
    commands = {html.unescape(cell) for cell in re.findall(r">threeclocks ([^<]+)</td>", page)}
    assert {command.split()[0] for command in commands} == {"logs", "whatif"}
    for command in commands:
        assert CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).exit_code == 0
    assert list(home.folder.rglob("*.duckdb")) == [home.db]


def test_the_intervals_of_a_pace_hold_in_spite_of_stalls():
    held = 0
    for seed in range(100):
        pick = random.Random(seed)
        tokens = [pick.randint(20, 1500) for _ in range(60)]
        stalls = [pick.choice([-1, 1]) * pick.expovariate(2) + 60 * (n < 1) for n in range(60)]
        line = fit_line(tokens, [3 + n / 80 + s for n, s in zip(tokens, stalls, strict=True)])
        wait, speed = line.wait_s, line.tokens_per_s
        held += wait.low <= 3 <= wait.high and speed.low <= 80 <= speed.high
        assert speed.value == pytest.approx(80, rel=0.1)
    assert held >= 90
    assert fit_line([10, 20, 30, 40], [1, 2, 3, 4]) is None
    assert fit_line([10, 20, 30, 40, 50, 60], [5, 1, 4, 2, 6, 3]) is None


@given(
    st.sampled_from(
        [
            ("anthropic", OPUS, None, "fast"),
            ("anthropic", "claude-sonnet-4-5", None, None),
            ("anthropic", "claude-opus-4-6", None, None),
            ("openai", "gpt-5.5", "priority", None),
            ("openai", "gpt-5.5", None, None),
            ("google", GEMINI, None, None),
            ("deepseek", "deepseek-chat", None, None),
            ("openai", "house-model", None, None),
        ]
    ),
    st.integers(1, 900_000) | st.sampled_from([199_999, 200_000, 200_001, 272_000, 272_001]),
    st.integers(1_760_000_000, 1_800_000_000),
)
def test_prices_that_are_looked_up_once_equal_those_of_each_call(asked, tokens, at_s):
    provider, model, tier, speed = asked
    usage = Usage(tokens, 500, tokens // 2, tokens // 4, tokens // 8)
    attributes = {
        names.PROVIDER: provider,
        names.MODEL: model,
        names.SERVICE_TIER: tier,
        names.SPEED: speed,
        names.INPUT_TOKENS: tokens,
        names.OUTPUT_TOKENS: 500,
        names.CACHE_READ_TOKENS: tokens // 2,
        names.CACHE_WRITE_TOKENS: tokens // 4,
        names.CACHE_WRITE_1H_TOKENS: tokens // 8,
    }
    call = Span("", "", None, "chat", at_s * 10**9, at_s * 10**9, attributes)
    expected = list_price_usd(
        provider, model, usage, tier, speed, datetime.fromtimestamp(at_s, UTC)
    )
    assert list_price(call) == pytest.approx(expected)


@pytest.mark.parametrize("end", [b"", b"no frame", zstd.compress(b'{"n": 3}\n')[:-4]])
def test_a_compressed_log_is_read_across_frames_as_far_as_it_is_whole(tmp_path, end):
    file, issues = tmp_path / "log.jsonl.zst", Counter()
    file.write_bytes(zstd.compress(b'{"n": 1}\n') + zstd.compress(b'{"n": 2}\n') + end)
    assert list(rows_of(file, issues)) == [{"n": 1}, {"n": 2}]
    assert issues.total() == bool(end)
