"""Sub-agents, in whole runs."""

import asyncio

import pytest

from tests.models.canned import Response, canned, chat, ending, refusal, says, sse, uses
from tests.runner.trials import FINISH, at
from threeclocks.report.formats import markdown
from threeclocks.report.views.run.report import run_view
from threeclocks.runner.tricks.review import opinion_in

CHAT = "openai-chat"
DONE = says(CHAT)
WRONG = uses("bash", {"command": "echo wrong > note.txt"})


def searches(*questions):
    calls = [
        {
            "index": n,
            "id": f"c{n}",
            "function": {"name": "search", "arguments": f'{{"question": "{q}"}}'},
        }
        for n, q in enumerate(questions)
    ]
    return Response([sse(chat({"tool_calls": calls}), *ending(CHAT))])


def tools_of(request):
    return [tool["function"]["name"] for tool in request.body["tools"]]


def test_searches_run_at_once_in_contexts_of_their_own_and_count_once_in_the_time(lab):
    both_asked = asyncio.Barrier(2)

    def searcher(request):
        if len(request.body["messages"]) == 2:
            return Response(
                [both_asked.wait, 1.0, *uses("write", {"path": "x", "content": ""}).parts]
            )
        return says(CHAT, f"note.txt:1 for {request.body['messages'][1]['content']}")

    with (
        canned(searches("one", "two"), uses("bash", FINISH), DONE) as main,
        canned(searcher) as small,
    ):
        report = lab.run({"a": at(main, search=at(small))})
    assert tools_of(main.requests[0])[-1] == "search"
    assert "call `search`" in main.requests[0].body["messages"][0]["content"]
    assert {tuple(tools_of(each)) for each in small.requests} == {("read", "grep", "glob")}
    assert "no such tool" in small.requests[-1].body["messages"][-1]["content"]
    assert "Write done" not in repr(small.requests)
    found = [message["content"] for message in main.requests[1].body["messages"][-2:]]
    assert found == ["note.txt:1 for one", "note.txt:1 for two"]

    ((summed_s,),) = lab.rows("SELECT sum(seconds) FROM calls WHERE agent = 'search'")
    first, second = report.breakdowns[0].agents
    assert (first.agent, first.calls, second.agent, second.calls) == ("main", 3, "search", 4)
    assert 1 <= second.critical_s < summed_s - 0.5
    assert first.cost_usd + second.cost_usd == pytest.approx(report.cost_usd) == 7 * 0.0003
    assert (report.accepted, report.delegations[0].searches_per_trial) == (1, 2)
    assert "no twin" in markdown.render(run_view(report))


def test_an_implicit_search_is_only_offered_and_is_compared_with_its_twin(lab):
    with canned(DONE) as server:
        plain = at(server)
        arms = {"other": at(server, model="n"), "solo": plain}
        report = lab.run(arms | {"a": plain | {"search": plain | {"mode": "implicit"}}})
    (offered,) = (each for each in server.requests if "search" in tools_of(each))
    assert "search" not in offered.body["messages"][0]["content"]
    (delegation,) = report.delegations
    assert (delegation.searches_per_trial, delegation.net_effect.base) == (0, "solo")


def test_a_search_that_overflows_is_an_error_result_and_the_trial_goes_on(lab):
    with (
        canned(searches("one"), uses("bash", FINISH), DONE) as main,
        canned(refusal(400, "prompt is too long")) as small,
    ):
        assert lab.run({"a": at(main, search=at(small))}).accepted == 1
    assert "gave up" in main.requests[1].body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("work", "opinion", "cell", "accepted"),
    [
        (WRONG, "REVISE\nIt says wrong.", "sent_back_failed", 1),
        (uses("bash", FINISH), "**REVISE** I doubt it.", "sent_back_passed", 1),
        (WRONG, "APPROVE", "approved_failed", 0),
        (uses("bash", FINISH), "Approved.", "approved_passed", 1),
        (WRONG, "Hard to say.", "unknown", 0),
    ],
)
def test_each_review_is_set_beside_the_criteria_on_the_same_work(
    lab, work, opinion, cell, accepted
):
    with (
        canned(work, DONE, uses("bash", FINISH), DONE) as main,
        canned(says(CHAT, opinion)) as second,
    ):
        report = lab.run({"a": at(main, review=at(second))})
    (asked,) = (each.body["messages"][1]["content"] for each in second.requests)
    assert "Write done in note.txt" in asked and "-to do" in asked
    reviews = report.delegations[0].reviews.to_dict()
    assert {key for key, value in reviews.items() if value == 1} - {"agreement"} == {cell}
    sent_back = cell.startswith("sent_back")
    assert (opinion in main.requests[-1].body["messages"][-3]["content"]) == sent_back
    assert (report.accepted, reviews["mean_mending_s"] > 0) == (accepted, sent_back)
    assert lab.rows("SELECT count(*), max(attempt) FROM criteria") == [(2, 1)]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("I read it.\n\nVerdict: REVISE\nNo test.", "revise"),
        ("## APPROVE\nNothing to revise.", "approve"),
        ("I would not approve this.", "none"),
    ],
)
def test_a_verdict_is_a_word_that_begins_a_line(text, verdict):
    assert opinion_in(text).verdict == verdict


def test_a_reviewer_that_runs_off_into_blank_lines_does_not_hang_the_run():
    assert opinion_in("Hm." + "\n" * 200_000 + "So:\nREVISE").verdict == "revise"


def test_an_arm_with_other_instructions_is_no_twin(lab):
    with canned(DONE) as server:
        plain = at(server)
        arms = {"terse": plain | {"instructions": "Be brief."}, "solo": plain}
        report = lab.run(arms | {"a": plain | {"search": plain}}, content=False)
    assert report.delegations[0].net_effect.base == "solo"
    assert "Be brief" not in repr(report.conditions)
