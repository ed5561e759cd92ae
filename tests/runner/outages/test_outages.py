"""Whose doing a provider's error is: the arm's where it follows a task, and otherwise nobody's."""

import json
import re

import pytest

import threeclocks
from tests.models.canned import Response, canned, refusal, says, sse, uses
from tests.runner.external.test_agent import agent, whole
from tests.runner.trials import at

DONE = says("openai-chat")
LOOK = uses("glob", {"pattern": "*"})
BROKEN = refusal(500, "oops", headers={"retry-after": "0"})
UNHEARD_OF = refusal(418, "the teapot is resting")
TASK = '[accept]\ndocument = "note.txt"\nfacts = { name = "state", says = "do" }\n'
OUTCOMES = "SELECT task, outcome, count(*) FROM trials WHERE counts GROUP BY ALL ORDER BY ALL"
NO_RETRIES = {"retries": 0}


@pytest.fixture(autouse=True)
def five_tasks(lab):
    for name in "vwxyz":
        (lab.task(name=name) / "task.toml").write_text(TASK.replace('"do"', '"never said"'))


def task_of(request):
    return re.search(r"note\.txt, for (\w)", json.dumps(request.body))[1]


def is_opening(request):
    return not any(message["role"] == "assistant" for message in request.body["messages"])


def expected(bad, repeats):
    return [(task, "failed" if task in bad else "rejected", repeats) for task in "vwxyz"]


def first_and_last(lab, count):
    """The tasks that a run with the default seed takes first, and last."""
    with canned(DONE) as server:
        threeclocks.run_experiment(lab.keys({"a": at(server)}), db=lab.folder / "o" / "o.duckdb")
    order = [task_of(request) for request in server.requests]
    return order[:count], order[-count:]


@pytest.mark.parametrize(("repeats", "concurrency"), [(4, 1), (3, 15)])
def test_an_error_that_follows_two_tasks_fails_those_and_the_run_ends(lab, repeats, concurrency):
    with canned(lambda request: BROKEN if task_of(request) in "wy" else DONE) as server:
        keys = {"repeats": repeats, "concurrency": concurrency, "limits": {"retries": 1}}
        report = lab.run({"a": at(server)}, **keys)
    assert (report.status, lab.rows(OUTCOMES)) == ("complete", expected("wy", repeats))
    assert lab.rows("SELECT count(*) FROM calls") == [(len(server.requests),)]


@pytest.mark.parametrize(
    ("error", "at_opening"),
    [
        (BROKEN, True),
        (UNHEARD_OF, True),
        (UNHEARD_OF, False),
        (refusal(403, "Blocked by the firewall"), True),
        (refusal(400, "Cannot parse: 'the credit balance of a customer'"), False),
        (Response([sse({"error": {"code": "gremlins"}})]), False),
    ],
)
def test_whatever_its_body_and_though_those_tasks_come_first_or_last(lab, error, at_opening):
    for bad in first_and_last(lab, 3):

        def answer(request, bad=bad):
            if is_opening(request) and not at_opening:
                return LOOK
            return error if task_of(request) in bad else DONE

        with canned(answer) as server:
            report = lab.run({"a": at(server)}, limits=NO_RETRIES)
        found = lab.rows(OUTCOMES.replace("counts", f"run_id = '{report.run}'"))
        assert (report.status, found) == ("complete", expected(bad, 1))


def test_the_runs_own_calls_are_in_its_total_and_in_no_arms(lab):
    _, bad = first_and_last(lab, 1)
    with canned(lambda request: BROKEN if task_of(request) in bad else DONE) as server:
        report = lab.run({"a": at(server)}, limits=NO_RETRIES)
    assert lab.rows("SELECT arm, ok FROM calls WHERE trial_id IS NULL") == [(None, True)]
    assert (report.cost_usd, report.arms[0].cost_usd) == pytest.approx((5 * 0.0003, 4 * 0.0003))
    assert [arm.arm for arm in report.arms] == ["a"]


@pytest.mark.parametrize("error", [BROKEN, UNHEARD_OF, refusal(400, "API usage limits reached")])
@pytest.mark.parametrize(("healthy_calls", "concurrency"), [(2, 1), (9, 1), (3, 4)])
def test_an_error_on_every_task_is_never_the_arms(lab, error, healthy_calls, concurrency):
    with canned(*[DONE] * healthy_calls, error) as server:
        keys = lab.keys({"a": at(server)}, repeats=2, concurrency=concurrency, limits=NO_RETRIES)
        for resume in (False, True):
            stopped = threeclocks.run_experiment(keys, resume=resume, db=lab.db)
            assert (stopped.status, stopped.trials) == ("incomplete", healthy_calls)
        server.responses[:] = [DONE]
        assert threeclocks.run_experiment(keys, resume=True, db=lab.db).status == "complete"
    assert lab.rows(OUTCOMES) == expected("", 2)
    unknown = lab.rows("SELECT DISTINCT unknown_error FROM calls WHERE NOT ok")
    assert unknown == [(error is UNHEARD_OF,)]


@pytest.mark.parametrize("healthy_calls", [0, 6])
def test_nor_is_one_that_awaits_every_trial_at_its_second_turn(lab, healthy_calls):
    def answer(request):
        if is_opening(request):
            return LOOK
        return DONE if len(server.requests) <= healthy_calls else UNHEARD_OF

    with canned(answer) as server:
        report = lab.run({"a": at(server)}, repeats=4)
    assert (report.status, report.reason) == ("incomplete", "m refuses requests")
    assert report.trials == healthy_calls / 2 and len(server.requests) < 20


@pytest.mark.parametrize("errors", [[BROKEN] * 2, [BROKEN] * 3, [UNHEARD_OF]])
def test_nor_is_one_that_has_passed_by_the_time_that_it_is_checked(lab, errors):
    with canned(DONE, *errors, DONE) as server:
        report = lab.run({"a": at(server)}, repeats=2, limits=NO_RETRIES)
    assert (report.status, report.trials) == ("incomplete", 10 - len(errors))
    assert lab.outcomes().count(("interrupted", "m was failing for a time")) == len(errors)


def test_a_resumed_run_that_has_only_the_failing_tasks_left_ends(lab):
    _, bad = first_and_last(lab, 2)

    def answer(request):
        return LOOK if is_opening(request) else UNHEARD_OF if task_of(request) in bad else DONE

    with canned(*[answer] * 6, refusal(402), answer) as server:
        keys = lab.keys({"a": at(server)})
        assert threeclocks.run_experiment(keys, db=lab.db).trials == 3
        assert threeclocks.run_experiment(keys, resume=True, db=lab.db).status == "complete"
    assert lab.rows(OUTCOMES) == expected(bad, 1)


def test_a_setting_that_is_refused_on_every_task_is_bad_input(lab):
    with canned(UNHEARD_OF) as server, pytest.raises(threeclocks.BadInput, match="teapot"):
        lab.run({"a": at(server)}, repeats=9)
    assert len(server.requests) == 5 and threeclocks.get_report(db=lab.db).trials == 0


def test_a_prompt_that_policy_refuses_fails_at_once(lab):
    flagged = Response([sse({"error": {"code": "invalid_prompt", "message": "No."}})])
    with canned(flagged, DONE) as server:
        report = lab.run({"a": at(server)})
    assert (report.status, len(server.requests)) == ("complete", 5)
    assert lab.outcomes()[0][0] == "failed" and "refused the prompt" in lab.outcomes()[0][1]


def test_a_request_above_the_rate_limit_stops_the_run_and_the_limit_is_quoted(lab, capsys):
    said = "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"
    with canned(DONE, refusal(413, said, code="rate_limit_exceeded"), DONE) as server:
        report = threeclocks.run_experiment(lab.keys({"a": at(server)}), db=lab.db, progress=True)
    assert (report.status, report.trials) == ("incomplete", 1)
    assert "Limit 6000, Requested 9000. To do the rest" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("exit_status", [0, 1])
@pytest.mark.parametrize("bad", ["wy", "vwxyz"])
def test_an_external_agents_errors_are_told_apart_whatever_its_exit_status(lab, bad, exit_status):
    def answer(request):
        if request.body.get("stream"):  # the run's own check
            return DONE
        if is_opening(request):
            return whole("true")
        return UNHEARD_OF if task_of(request) in bad else whole()

    theirs = agent(f'python3 ~/agent.py < "$INSTRUCTION"; exit {exit_status}')
    with canned(answer) as server:
        # More retries than the agent makes, so that it is the one to give up.
        report = lab.run({"a": at(server, agent=theirs)}, limits={"retries": 25})
    assert (report.status, report.trials) == (("complete", 5) if bad == "wy" else ("incomplete", 0))
