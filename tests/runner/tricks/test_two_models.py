"""`plan`, `advisor` and `escalate`, and the arm's `files` beside them."""

import pytest

from tests.models.canned import canned, says, uses
from tests.runner.trials import FINISH, at, simulated

CHAT = "openai-chat"
DONE = says(CHAT)
WRONG = uses("bash", {"command": "echo wrong > note.txt"})
SHOW = uses("bash", {"command": "cat note.txt AGENTS.md"})
FILES = {"AGENTS.md": {"text": "\ufeffWrite in lower case.\r\n"}}


def message(request, index):
    return request.body["messages"][index]["content"]


def test_files_a_plan_advice_and_a_review_combine(lab):
    lab.task().joinpath("workspace/guide.txt").write_text("the task's own")
    files = FILES | {"guide.txt": {"text": "the arm's"}}
    read = uses("read", {"path": "guide.txt"})
    with (
        canned(uses("advisor", {"question": "Which word?"}), uses("bash", FINISH), DONE) as small,
        canned(
            read, says(CHAT, "1. Write it."), says(CHAT, "done"), says(CHAT, "APPROVE")
        ) as large,
    ):
        tricks = dict.fromkeys(("plan", "advisor", "review"), at(large))
        report = lab.run({"a": at(small, files=files, **tricks)})
    assert report.accepted == 1, lab.outcomes()  # `may_change` allows neither of the files
    assert message(small.requests[0], 0).endswith("AGENTS.md:\n\nWrite in lower case.")
    assert message(small.requests[0], 1).endswith("<plan>\n1. Write it.\n</plan>")
    assert message(small.requests[1], -1) == "done"
    used = [(use.trick, use.used_share) for use in report.tricks]
    assert used == [("files", 1), ("review", 1), ("plan", 1), ("advisor", 1)]
    _, planned, advised, reviewed = large.requests
    assert message(planned, -1) == "1\tthe arm's"
    assert "tools" not in advised.body
    assert "1. Write it." in message(advised, 1) and "Which word?" in message(advised, 1)
    assert "+done" in message(reviewed, 1) and "guide.txt" not in message(reviewed, 1)
    agents = [agent for (agent,) in lab.rows("SELECT agent FROM calls ORDER BY seq")]
    assert agents == ["plan", "plan", "main", "advisor", "main", "main", "review"]


@pytest.mark.parametrize("fresh", [False, True])
def test_after_a_rejection_the_large_model_carries_on_or_starts_afresh(lab, fresh):
    with canned(WRONG, DONE) as small, canned(SHOW, uses("bash", FINISH), DONE) as large:
        report = lab.run({"a": at(small, files=FILES, escalate=at(large, fresh=fresh))}, attempts=2)
    assert (report.accepted, len(small.requests)) == (1, 2)
    opening, note = message(large.requests[0], 1), message(large.requests[1], -1)
    assert "Write in lower case." in note
    if fresh:
        assert opening == "Write done in note.txt, for t."
        assert note.startswith("to do")
    else:
        assert "echo wrong" in opening and "behaviour" in opening.partition("</transcript>")[2]
        assert note.startswith("wrong")
    setups = lab.rows("SELECT attempt FROM ledger WHERE phase = 'setup' ORDER BY 1")
    assert setups == ([(2,), (None,)] if fresh else [(None,)])


def test_escalation_gets_no_more_turns_or_attempts_than_any_arm(lab):
    with canned(WRONG) as small, canned(WRONG) as large:
        arms = {"turns": at(small, escalate=at(large, after_turns=2))}
        lab.run(arms | {"limit": at(small, escalate=at(large))}, attempts=2, limits={"turns": 3})
    assert lab.outcomes() == [("limit", "the limit of 3 turns was reached")] * 2
    assert lab.rows(
        "SELECT arm, agent, attempt, count(*) FROM calls GROUP BY ALL ORDER BY ALL"
    ) == [
        ("limit", "escalate", 2, 3),
        ("limit", "main", 1, 3),
        ("turns", "escalate", 1, 1),
        ("turns", "main", 1, 2),
    ]


def test_the_simulated_model_plays_every_role_across_providers(lab):
    folder = lab.task()
    careful = (folder / "scripts/careful.toml").read_text()
    asks = "[[reply]]\nwith_tool = 'advisor'\nthinking = 'Hm.'\n[[reply.call]]\n"
    asks += "tool = 'advisor'\narguments.question = 'How?'\n"
    (folder / "scripts/careful.toml").write_text(asks + careful)
    (folder / "scripts/hasty.toml").write_text(careful.replace("echo done", "echo wrong"))
    claude = simulated(model="simulated/claude-opus-5-5", api="anthropic")
    gpt = simulated(model="simulated/gpt-6.1-sol", api="openai-responses")
    hasty = simulated(simulate={"ttft": 0, "tokens_per_s": 5000, "script": "hasty"})
    arms = {
        "same script": gpt | {"plan": claude, "advisor": claude},
        "other script": hasty | {"escalate": claude},
    }
    arms["same script"]["escalate"] = claude | {"after_turns": 1}
    assert lab.run(arms, attempts=2).accepted == 2
    assert lab.rows("SELECT arm, agent, count(*) FROM calls GROUP BY ALL ORDER BY ALL") == [
        ("other script", "escalate", 3),  # the first of them resets the workspace
        ("other script", "main", 2),
        ("same script", "advisor", 1),
        ("same script", "escalate", 2),
        ("same script", "main", 1),
        ("same script", "plan", 1),
    ]


@pytest.mark.slow
def test_a_planner_that_gave_no_plan_was_not_used(lab):
    too_small = simulated(simulate={"ttft": 0, "context": 10})
    report = lab.run({"a": simulated(plan=too_small)})
    assert [use.used_share for use in report.tricks] == [0]
    assert any("`plan` model of a reached a limit" in warning for warning in report.warnings)
