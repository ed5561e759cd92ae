"""A report fits one screen, says where the rest is, and hides nothing that a decision needs."""

import shlex
from dataclasses import replace

import pytest
from rich.cells import cell_len

from tests.store.recording import call, recording
from threeclocks import compare_arms
from threeclocks.api.report import get_report
from threeclocks.report.document import NextCommand
from threeclocks.report.formats import terminal
from threeclocks.report.views.compare import compare_view
from threeclocks.report.views.run.report import run_view

SCREEN_LINES = 40


def record(db, run_id, paces, tasks, **options):
    """An arm for each of `paces`, which is its wait for a call. A quicker arm costs more."""
    with recording(db, run_id, **options) as run:
        run.start(list(paces), tasks=[f"code/t{task}" for task in range(tasks)], repeats=2)
        for task in range(tasks):
            for repeat in (1, 2):
                for arm, wait_s in paces.items():
                    calls = [call(wait_s + repeat / 10, cost_usd=0.1 / wait_s)]
                    run.trial(f"code/t{task}", arm, repeat, calls=calls)
        run.end()


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("screen") / "t.duckdb"
    record(db, "many", {f"arm{n}": 30 - n for n in range(15)}, tasks=1)
    with recording(db, "doubtful") as run:
        run.start(["base", "odd"], planned=9, sandbox="local")
        run.trial(arm="base", HOST_BUSY_SHARE=0.99, LOOP_LAG_S=0.2)
        run.trial(arm="odd", calls=[call(), call(cost_usd=None), call(ok=False)])
        run.trial("code/b", "odd", outcome="limit", calls=[call(RESPONSE_MODEL="another")])
        run.trial("code/c", "odd", outcome="error", REASON="no room on the disk")
        run.trial("code/d", "odd", outcome=None)
        with run.span(None, "trial", TASK="code/e", ARM="odd", OUTCOME="rejected") as trial:
            failed = {"MCP_CALLS": '["index.find"]', "ERROR_TYPE": "mcp_hung"}
            run.leaf(trial, "execute_tool index.find", 1, **failed)
    with recording(db, "sweep") as run:
        run.start(concurrency=[1, 4])
        run.trial()
        run.trial(CONCURRENCY=4)
        run.end()
    paces = {"base": 10, "quick": 2, "slow": 20, "a-provider/a-long-model-5": 10}
    record(db, "four", paces, tasks=30, simulated=True, at_s=9000)
    return db


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("command", [["report"], ["compare", "base", "quick"]])
def test_four_arms_on_thirty_tasks_fit_and_full_has_each_task(cli, db, command):
    short = cli(*command, "--db", db).out
    text, commands = short.split("\nMore: ")
    body, (more, *next_commands) = text.splitlines(), commands.splitlines()
    assert len(short.splitlines()) <= SCREEN_LINES and max(map(cell_len, body)) <= 100
    assert "--full" in more and {line[:6] for line in next_commands} == {"Next: "}
    assert "simulated model" in body[0] and "code/t17" not in short
    full = cli(*command, "--db", db, "--full").out
    assert "code/t17" in full and "--full" not in full


def test_a_swap_says_what_it_gives_up_and_the_table_has_each_verdict(cli, db):
    text = words(cli("report", "--db", db).out)
    assert "Swap base (m) for quick (m), which is faster per accepted task on these tasks" in text
    assert "but it costs 5.00× as much." in text
    for row in ("quick swap 0.48× (", "slow keep 1.65× (", "base 60/60 100% ("):
        assert row in text


def test_a_decided_report_names_the_comparison_of_its_best_candidate(cli, db):
    assert "Next: threeclocks compare four:base four:quick" in cli("report", "--db", db).out


def test_a_decided_comparison_of_an_experiment_names_the_next_model_and_the_history(db):
    compared = compare_arms("base", "quick", db=db)

    def commands(can_extend):
        blocks = compare_view(replace(compared, can_extend=can_extend)).blocks
        return [block.command for block in blocks if isinstance(block, NextCommand)]

    assert commands(can_extend=False) == ["threeclocks report four"]
    assert commands(can_extend=True) == [
        "threeclocks run --extend four --model PROVIDER/MODEL --dry-run",
        "threeclocks history quick",
    ]


@pytest.mark.parametrize("extensions", [0, 2])
def test_only_an_extended_run_says_why_its_undecided_intervals_are_wider(cli, tmp_path, extensions):
    db, arms = tmp_path / "t.duckdb", ["base", "second", "third"]
    with recording(db) as run:
        run.start(arms, extensions=extensions)
        for task in range(5):
            for arm in arms:
                run.trial(f"code/t{task}", arm)
        run.end()
    text = words(cli("report", "--db", db).out)
    assert ("to allow for 2 extensions of the run and 2 candidates" in text) == bool(extensions)
    assert ("to allow for" in text) == bool(extensions)


def test_the_command_that_it_names_prints_the_rest(cli, db):
    more = cli("report", "doubtful", "--db", db).out.split("More: ")[1].splitlines()[0]
    arguments = shlex.split(more, comments=True)[1:]
    assert cli(*arguments).out == cli("report", "doubtful", "--db", db, "--full").out
    assert "More: add --full" in cli("report", "--exclude", "t1", "--db", db).out


def test_no_warning_bound_gate_or_trial_set_aside_is_left_out(cli, db):
    warnings = get_report("doubtful", db=db).warnings
    text = words(cli("report", "doubtful", "--db", db).out)
    assert len(warnings) >= 8
    assert [warning for warning in warnings if warning not in text] == []
    assert "This run is unfinished" in text and "no room on the disk" in text
    assert "≥ $" in text.partition("Accepted tasks")[2].partition("The three clocks")[0]
    gated = cli("report", "--require", "accepted_rate >= 0.5", "--db", db).out
    assert "Gate passed" in gated


def test_of_many_arms_it_shows_the_base_and_the_best_and_counts_the_others(cli, db):
    text = cli("report", "many", "--db", db).out
    assert "arm0 " in text and "arm14 " in text and "arm1 " not in text
    assert "These tables leave out 3 more arms." in text


def test_markdown_folds_the_rest_and_loses_no_line(cli, db):
    markdown = cli("report", "--db", db, "--format", "markdown").out
    shown, _, folded = markdown.partition("<details>")
    assert "Swap base" in shown and "**Warnings**" in shown and "code/t17" not in shown
    assert "**Warnings**" not in folded and folded.endswith("</details>\n")
    full = cli("report", "--db", db, "--format", "markdown", "--full").out
    assert "<details>" not in full
    assert set(full.splitlines()) <= set(markdown.splitlines())


@pytest.mark.parametrize("run", ["four", "doubtful", "sweep"])
def test_the_short_report_reads_less_and_says_the_same(cli, db, run):
    from_everything = terminal.render(run_view(get_report(run, db=db), db))
    assert cli("report", run, "--db", db).out == from_everything


def test_a_tasks_own_server_that_hung_is_a_warning_of_the_short_report_and_of_compare(cli, db):
    for command in (["report", "doubtful"], ["compare", "doubtful:base", "doubtful:odd"]):
        assert "An MCP server hung or had died in 1 call of odd" in cli(*command, "--db", db).out
