"""An arm without the newer tricks keeps the request bytes and the fingerprints that it had."""

import hashlib
import json

import pytest

from tests.models.canned import Response, block, canned, ending, opening, says, sse, uses
from tests.runner.trials import FINISH, at
from threeclocks.runner.fingerprints import arm_fingerprints
from threeclocks.spec.experiment import load

SENT = {
    "anthropic": "a277c54242d1dfd8",
    "openai-chat": "e1476bf3afaeb758",
    "openai-responses": "a2ba04d3c1f6ff1b",
}
FINGERPRINTS = {
    "tools": "3a84f93cc52bfde7f0f7ad80",
    "limits": "9e340359fae65697f6111570",
    "anthropic": "5d5424aa3ebb3146f24bc2c0",
    "openai-chat": "5ac52f45fceee135b8329a82",
    "openai-responses": "6542dc598d54af68d0acf9ab",
    "delegating": "90991bd55614ef7200b803da",
    "external": "16175ebbd93280ede49ddd2f",
}


def finishes(api):
    if api == "openai-chat":
        return uses("bash", FINISH)
    call = block(0, type="tool_use", id="c1", name="bash", input=FINISH)
    if api == "openai-responses":
        item = {"type": "function_call", "call_id": "c1", "name": "bash", "arguments": FINISH}
        call = {"type": "response.output_item.done", "item": item}
    return Response([sse(*opening(api), call, *ending(api))])


@pytest.mark.parametrize("api", SENT)
def test_the_requests_are_the_same_byte_for_byte(lab, api):
    with canned(finishes(api), says(api), says(api, "APPROVE")) as server:
        model = at(server, api=api, cache="shared", instructions="Be brief.")
        assert lab.run({"a": model}).accepted == 1
        server.responses = [says(api)] * 2 + server.responses
        assert lab.run({"a": model | {"search": model, "review": model}}).accepted == 1
    digest = hashlib.sha256()
    for request in server.requests:
        sent = json.dumps(request.body, ensure_ascii=False, separators=(",", ":")).encode()
        assert len(sent) == int(request.headers["content-length"])
        assert "anthropic-beta" not in request.headers
        digest.update(sent)
    assert (len(server.requests), digest.hexdigest()[:16]) == (5, SENT[api])


def test_the_fingerprints_are_the_same():
    plain = {"model": "simulated/m", "simulate": {"ttft": 1}}
    arms = {api: plain | {"api": api} for api in SENT}
    arms["delegating"] = plain | {"search": plain, "review": plain | {"rounds": 2}}
    arms["external"] = plain | {"agent": {"name": "codex", "files": {"a": {"text": "b"}}}}
    experiment = load({"tasks": "code/batch-flush", "arms": arms})
    by_arm = {arm.name: arm_fingerprints(arm, experiment) for arm in experiment.arms}
    shared = {key: by_arm["anthropic"][key] for key in ("tools", "limits")}
    assert shared | {name: of_arm["arm"] for name, of_arm in by_arm.items()} == FINGERPRINTS
