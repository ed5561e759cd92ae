"""The table of tricks, from stored spans to what is printed."""

import json

import pytest

import threeclocks
from tests.store.recording import call, recording
from threeclocks.analysis.redact import without_content
from threeclocks.report.formats import markdown
from threeclocks.report.views.run.report import run_view

KEEP = {"context": {"keep_results": 5}}
LARGE = {"model": "large"}
ARMS = {
    "base": {},
    "trimmed": KEEP,
    "advised": {"advisor": LARGE},
    "both": KEEP | {"plan": LARGE},
    "discounted": {"context": {"result_chars": 500}, "price": {"input": 0.5}},
    "alone": {"model": "other", "files": {"fingerprint": "f"}},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("tricks") / "t.duckdb"
    trimmed = {"CLEARED_RESULTS": 4, "INPUT_TOKENS": 600, "CACHE_READ_TOKENS": 100}
    calls = {
        "trimmed": [call(3, cost_usd=0.02, **trimmed)] * 2,
        "discounted": [call(1, CLEARED_RESULTS=1)],
        "both": [call(9, AGENT="plan"), call(3, **trimmed), call(3, **trimmed)],
    }
    with recording(db) as run:
        stored = [{"name": name, "model": "m", **keys} for name, keys in ARMS.items()]
        conditions = json.dumps({"arms": stored, "concurrency": [1]})
        run.leaf(None, "run", CONDITIONS=conditions)
        for task in range(6):
            for repeat in range(1, 11):
                for arm in ARMS:
                    made = calls.get(arm, [call(1)] * 2)
                    if (arm, task) == ("advised", 0) and repeat < 4:
                        made = [*made, call(AGENT="advisor")]
                    run.trial(f"t{task}", arm, repeat, calls=made, tests_s=1 + repeat / 100)
        run.end()
    return db


@pytest.fixture(scope="module")
def report(db):
    return threeclocks.get_report(db=db)


def test_each_trick_is_set_against_the_arm_that_lacks_it_alone(report):
    rows = [
        (use["arm"], use["trick"], use["used_share"], use["against"], bool(use["comparison"]))
        for use in report.to_dict()["tricks"]
    ]
    assert rows == [
        ("trimmed", "context", 1, "base", True),
        ("advised", "advisor", 0.05, "base", False),
        ("both", "context", 1, None, False),
        ("both", "plan", 1, "trimmed", True),
        ("discounted", "context", 1, None, False),
        ("alone", "files", None, None, False),
    ]


def test_the_cache_that_was_lost_stands_beside_the_tokens_that_were_saved(report):
    trimmed = report.tricks[0]
    assert (trimmed.moved.phase, trimmed.moved.phase_s) == ("wait", pytest.approx(4))
    assert trimmed.comparison.decision == report.comparisons[0].decision
    text = markdown.render(run_view(report))
    assert "trimmed sent 800 fewer input tokens in a trial than base, but 600 more missed" in text
    (row,) = (line for line in text.splitlines() if line.startswith("| trimmed | context"))
    cells = [cell.strip(" \\") for cell in row.strip("|").split("|")]
    assert cells[2:] == ["100%", "base", "wait +4.00 s", "−800", "+600", "1.79×", "2.00×", "no"]
    assert "Keep trimmed" in text  # the decision on `plan`, which the headline does not have


def test_a_trick_that_was_hardly_used_gets_a_warning(report):
    (warning,) = (text for text in report.warnings if "too few to say whether it pays" in text)
    assert warning.startswith("advised used `advisor` in 3 of 60 trials")


def test_a_decision_says_that_a_trick_was_hardly_used(report, db):
    caveat = "Hardly used, and so not tested by this: `advisor` in advised."
    assert caveat in report.answer
    compared = threeclocks.compare_arms("base", "advised", db=db)
    assert compared.caveats == (caveat,)
    assert any("3 of 60 trials" in warning for warning in compared.warnings)
    assert threeclocks.compare_arms("base", "trimmed", db=db).caveats == ()


def test_a_lower_price_is_not_credited_to_a_trick(report):
    start = "discounted differs from base in its price as well as in `context`"
    assert any(warning.startswith(start) for warning in report.warnings)


def test_an_external_agents_calls_are_listed_by_name(tmp_path):
    db, theirs = tmp_path / "t.duckdb", {"agent": {"name": "codex"}, "model": "m"}
    arms = [{"name": "plain", **theirs}, {"name": "a", **theirs, "mcp": {"my-code": {}}}]
    tools = [
        {"MCP_CALLS": '["my_code.find", "my_code.find"]', "SKILL_CALLS": '["pdf"]'},
        {"MCP_CALLS": '["my_code.find"]', "ERROR_TYPE": "mcp_died"},
        {"SUB_AGENT_CALLS": '["Explore"]'},
    ]
    with recording(db) as run:
        run.leaf(None, "run", CONDITIONS=json.dumps({"arms": arms, "concurrency": [1]}))
        for repeat, made in enumerate([tools, [{"MCP_CALLS": '["tasks_own.get"]'}]], 1):
            with run.span(None, "trial", ARM="a", TASK="t", REPEAT=repeat, OUTCOME="accepted") as t:
                run.leaf(t, "setup", 1, MCP_CHECKED_START_S=0.75)
                for attributes in made:
                    run.leaf(t, "execute_tool exec", 3, **attributes)
        run.end()
    report = threeclocks.get_report(db=db)
    listed = [(c.kind, c.name, c.calls, c.errors, c.mean_s) for c in report.named_calls]
    assert listed == [
        ("mcp", "my_code.find", 3, 1, 2),
        ("mcp", "tasks_own.get", 1, 0, 3),
        ("skill", "pdf", 1, 0, 3),
        ("sub-agent", "Explore", 1, 0, 3),
    ]
    (use,) = report.tricks
    assert (use.used_share, use.against, use.figures["start_s"]) == (0.5, "plain", 0.75)
    assert any("hung or had died in 1 call of a" in warning for warning in report.warnings)
    assert "pdf" not in json.dumps(without_content(report).to_dict())
