"""The servers' pages are model-written, in the shapes that their sources give."""

import json
import re
import shlex

import pytest
from typer.testing import CliRunner

import threeclocks
from tests.authoring.repository import write
from tests.models.canned import Response, canned
from tests.runner.monitor.test_servers import serving
from tests.runner.trials import Lab, at, simulated
from threeclocks.cli import app

TOKEN = "made-up-token-0123456789"
SHOWN = {"parameters": 'stop   "<end>"', "model_info": {"qwen3.context_length": 40960}}
OLLAMA = {"/v1/models": {"data": [{"id": "m:latest"}]}, "/api/show": SHOWN}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def of_the_arm(lab, arm):
    checks = threeclocks.check_setup(lab.keys({"a": arm}), db=lab.db)
    return [check for check in checks if check.name == "arm a"]


def listing(*ids, owned_by="someone", **more):
    return {"data": [{"id": id, "owned_by": owned_by} for id in ids], **more}


def loaded(tokens):
    other = {"name": "other:latest", "context_length": 1}
    return {"/api/ps": {"models": [other, {"name": "m:latest", "context_length": tokens}]}}


@pytest.mark.parametrize(
    ("model", "page", "status"),
    [
        ("anthropic/claude-old-1", listing("claude-new-2", has_more=False), "failed"),
        ("anthropic/claude-new-2", listing("claude-new-2-20260101", has_more=False), "ok"),
        ("anthropic/claude-new", listing("claude-new-2", has_more=False), "failed"),
        ("anthropic/alias", listing("claude-new-2", has_more=False), "ok"),
        ("anthropic/claude-old-1", listing("claude-new-2", has_more=True), "note"),
        ("openai/gpt-old", listing("gpt-new"), "failed"),
        ("openai/gpt-new", listing("gpt-new-2026-01-01"), "ok"),
        ("openai/gpt-old", listing(), "note"),
        ("openai/gpt-old", listing("gpt-new", "openai/*"), "note"),
        ("openai/gpt-old", listing("gpt-*"), "ok"),
        ("openai/any", listing("x.gguf", owned_by="llamacpp"), "note"),
        ("gemini/flash", listing("models/flash"), "ok"),
        ("openrouter/org/m:nitro", listing("org/m"), "ok"),
        ("fireworks/accounts/me/models/m", listing("other"), "note"),
        ("llama.cpp/any", listing("x.gguf"), "note"),
        ("vllm/m", listing("org/m"), "failed"),
        ("ollama/Qwen3", listing("qwen3:latest"), "ok"),
        ("ollama/qwen3", {"data": None}, "failed"),
        ("ollama/big:120b-cloud", listing("qwen3:latest"), "note"),
        ("m", listing("other"), "note"),
        ("m", listing("other", has_more=False), "failed"),
        ("m", listing("other", owned_by="vllm"), "failed"),
        ("openai/gpt-old", {"data": [7]}, "note"),
    ],
)
def test_a_model_fails_only_where_a_complete_list_lacks_it(lab, model, page, status):
    with serving({"/v1/models": page, "/v1/models/alias": {"id": "claude-new-2"}}) as server:
        first, *_ = of_the_arm(lab, at(server, model=model))
    assert first.status == status, first.detail


@pytest.mark.parametrize(("model", "status"), [("c", "ok"), ("d", "failed")])
def test_every_page_of_the_list_is_read(lab, model, status):
    def answer(seen):
        id = {None: "a", "a": "b", "b": "c"}[seen.query.get("after_id")]
        page = json.dumps(listing(id, has_more=id != "c")).encode()
        return Response([page], 200 if seen.path == "/v1/models" else 404, {})

    with canned(answer) as server:
        first, *_ = of_the_arm(lab, at(server, model=f"anthropic/{model}", query={"team": "1"}))
    assert first.status == status and all(
        request.query["team"] == "1" for request in server.requests
    )


@pytest.mark.parametrize(
    ("model", "pages", "keys", "said"),
    [
        ("ollama/m", OLLAMA | loaded(4096), {}, "only 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"),
        ("ollama/m", OLLAMA, {}, "its default is 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"),
        ("ollama/m", OLLAMA | {"/api/show": {"parameters": "num_ctx  8192"}}, {}, "only 8,192"),
        ("ollama/m", OLLAMA | loaded(65536), {}, None),
        ("ollama/m", OLLAMA, {"deployment": {"context": 64000}}, None),
        ("ollama/m", OLLAMA | loaded(4096), {"deployment": {"context": 64000}}, "only 4,096"),
        ("ollama/m:cloud", OLLAMA, {}, None),
        ("llama.cpp/m", {"/props": {"default_generation_settings": {"n_ctx": 512}}}, {}, "ctx-"),
        ("sglang/m", {"/v1/models": {"data": [{"id": "m", "max_model_len": 4096}]}}, {}, "only"),
        ("tgi/m", {"/info": {"max_total_tokens": 4096}}, {}, "--max-total-tokens"),
    ],
)
def test_doctor_and_the_plan_say_that_a_context_is_small(lab, model, pages, keys, said):
    with serving(pages) as server:
        arm = at(server, model=model, **keys)
        notes = [check.detail for check in of_the_arm(lab, arm) if "weak model" in check.detail]
        plan = threeclocks.plan_experiment(lab.keys({"a": arm}), db=lab.db)
    assert [warning for warning in plan.warnings if "weak model" in warning] == notes
    assert [bool(re.search(said, note)) for note in notes] == ([True] if said else [])


def test_doctor_reads_the_context_from_any_list_that_has_it(lab):
    with serving({"/v1/models": {"data": [{"id": "m", "context_window": 8192}]}}) as server:
        assert "only 8,192 tokens" in of_the_arm(lab, at(server))[1].detail


@pytest.mark.docker
def test_doctor_takes_each_flag_that_it_advises_and_hands_them_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    files = {
        "e.toml": "tasks = './t'\n[arms.a]\nmodel = 'simulated/quick'\n",
        "t/instruction.md": "Do it.",
        "t/task.toml": "[accept]\nbehaviour = 'true'\n[workspace]\nnetwork = true\n"
        "[environment.env]\nTOKEN = '${MY_TOKEN}'\n",
        "t/environment/Dockerfile": "FROM a\nRUN --mount=type=secret,id=MY_TOKEN,required ls\n",
    }
    write(tmp_path, files)
    flags = []
    for advised in ("--allow-env MY_TOKEN", "--build-secret MY_TOKEN", "--allow-network"):
        done = CliRunner().invoke(app, ["doctor", "e.toml", "--format", "json", *flags])
        assert advised in done.stdout
        flags += advised.split()
    done = CliRunner().invoke(app, ["doctor", "e.toml", *flags])
    assert done.exit_code == 0 and "If you trust" not in done.stdout
    following = shlex.split(done.stdout.partition("threeclocks run e.toml")[2])
    assert sorted(following) == sorted(flags)


@pytest.mark.docker
def test_doctor_names_a_credential_helper_that_is_missing(lab, monkeypatch):
    from threeclocks.sandbox.docker.engine import locate

    monkeypatch.setenv("DOCKER_HOST", locate().host)
    monkeypatch.setenv("DOCKER_CONFIG", str(lab.folder))
    (lab.folder / "config.json").write_text('{"credHelpers": {"registry.example": "gone"}}')
    checks = threeclocks.check_setup(lab.keys({"a": simulated()}, sandbox="docker"), db=lab.db)
    (note,) = (check for check in checks if check.name == "logins")
    assert note.status == "note" and "docker-credential-gone is not installed" in note.detail
