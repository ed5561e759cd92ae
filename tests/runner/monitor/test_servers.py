"""The servers' pages are model-written, in the shapes that their sources give."""

import asyncio
import json

import pytest
from typer.testing import CliRunner

import threeclocks
from tests.models.canned import CUT, Response, canned, says
from tests.runner.trials import at, simulated
from threeclocks.cli import app
from threeclocks.errors import BadInput
from threeclocks.models.server_info.deployment import disputed
from threeclocks.runner.monitor import servers
from threeclocks.spec.arm import DeploymentTable

PROPS = {
    "model_path": "/srv/models/Tiny-1B-q4_k_m-00001-of-00002.gguf",
    "build_info": "b9000-abc",
    "default_generation_settings": {"n_ctx": 4096},
}
CARD = {"id": "m", "owned_by": "vllm", "root": "org/Big-70B", "max_model_len": 32768}
VLLM = {"/version": {"version": "0.11.2"}, "/v1/models": {"data": [{"id": "other"}, CARD]}}
QUEUE = b"llamacpp:requests_processing 1\nllamacpp:requests_deferred %d\n"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(servers, "SAMPLE_EVERY_S", 0.01)


def serving(pages, samples=0):
    """A page is JSON, bytes, a Response, or a function that gives one of those.

    Each reply is held back until that many samples have been taken since its request came.
    """
    scraped = asyncio.Event()

    async def enough_samples():
        if samples:
            for _ in range(samples + 1):  # one is known to be stored once the next is asked for
                scraped.clear()
                await scraped.wait()

    def answer(seen):
        if seen.path.endswith("/completions"):
            return Response([enough_samples, *says("openai-chat").parts])
        scraped.set()
        page = pages.get(seen.path, Response([], 404))
        page = page() if callable(page) else page
        if isinstance(page, Response):
            return page
        return Response([page if isinstance(page, bytes) else json.dumps(page).encode()], 200, {})

    return canned(answer)


def known(report):
    (found,) = report.to_dict()["deployments"]
    return {key: value for key, value in found.items() if value and key not in ("arm", "agent")}


def printed(lab, *options):
    return CliRunner().invoke(app, ["report", "--full", "--db", str(lab.db), *options]).stdout


def test_llama_cpp_fills_in_what_the_user_left_out(lab):
    given = {"hardware": "[b]2×A100 | x", "context": 8192, "precision": "Q4_K_M"}
    with serving({"/props": PROPS}) as server:
        report = lab.run({"a": at(server, model="llama.cpp/m", deployment=given)})
    assert known(report) == {
        **given,
        "weights": "Tiny-1B-q4_k_m-00001-of-00002.gguf",
        "runtime": "llama.cpp b9000-abc",
        "from_server": ["weights", "runtime"],
    }
    assert [w for w in report.warnings if "deployment" in w] == [
        "a: deployment.context is 8192, but its server said 4096. Correct the experiment, or "
        "check which server it reaches."
    ]
    assert server.requests[-1].path == "/v1/chat/completions"
    text, markdown = printed(lab), printed(lab, "--format", "markdown")
    assert "llama.cpp b9000-abc *" in text and "[b]2×A100 | x" in text
    assert "| hardware | \\[b\\]2×A100 \\| x |\n| interconnect | unknown |" in markdown


@pytest.mark.parametrize(
    ("model", "pages", "expected"),
    [
        ("vllm/m", VLLM, {"weights": "org/Big-70B", "runtime": "vLLM 0.11.2", "context": 32768}),
        (
            "llama.cpp/any",
            {
                "/props": {"model_path": "x-f16.gguf", "model_ftype": "Q4_K - Medium"},
                "/v1/models": {"data": [{"id": "x", "meta": {"n_ctx": 512}}]},
            },
            {"weights": "x-f16.gguf", "precision": "Q4_K_M", "context": 512},
        ),
        (
            "llama.cpp/m",
            {"/props": {"role": "router", "model_path": "none", "build_info": "b1"}},
            {"runtime": "llama.cpp b1"},
        ),
    ],
)
def test_a_server_is_taken_at_its_word(lab, model, pages, expected):
    with serving(pages) as server:
        report = lab.run({"a": at(server, model=model)})
    assert known(report) == {**expected, "from_server": list(expected)}


@pytest.mark.parametrize(
    "page",
    [Response([], 500), Response([b"{", CUT]), b"<html>", [], {"data": [7], "model_path": 7}],
)
def test_a_server_that_tells_nothing_is_no_error(lab, page):
    with serving(dict.fromkeys(("/props", "/version", "/v1/models"), page)) as server:
        report = lab.run({name: at(server, model=f"{name}/m") for name in ("vllm", "llama.cpp")})
    assert (report.status, report.deployments) == ("complete", ())
    assert "Deployment" not in printed(lab)


def test_a_server_of_no_known_kind_gets_only_its_calls(lab):
    with serving(VLLM) as server:
        report = lab.run({"a": at(server, deployment={"runtime": "mine"})})
    assert [seen.path for seen in server.requests] == ["/v1/chat/completions"]
    assert known(report) == {"runtime": "mine"}


def test_a_sub_agent_has_a_deployment_of_its_own(lab):
    with serving(VLLM) as server:
        report = lab.run({"a": simulated(search=at(server, model="vllm/m"))})
    assert [(each.agent, each.context) for each in report.deployments] == [("search", 32768)]


def test_other_weights_after_a_resumption_are_a_warning(lab):
    pages = {"/props": PROPS}
    with serving(pages) as server:
        arms = {"a": at(server, model="llama.cpp/m")}
        first = lab.run(arms, repeats=2, limits={"budget_usd": 1e-9})
        pages["/props"] = {**PROPS, "model_path": "other.gguf"}
        report = threeclocks.run_experiment(lab.keys(arms, repeats=2), resume=True, db=lab.db)
    assert (first.status, report.status) == ("incomplete", "complete")
    assert any("weights changed from Tiny-1B" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("key", "given", "said", "agree"),
    [
        ("runtime", "vllm v0.11", "vLLM 0.11.2", True),
        ("runtime", "vLLM 0.1", "vLLM 0.11.2", False),
        ("runtime", "vLLM 0.2", "vLLM 0.11.2", False),
        ("weights", "org/Tiny-1.7B", "tiny-1.7b-Q8_0.gguf", True),
        ("weights", "org/Tiny-7B", "tiny-1.7b-Q8_0.gguf", False),
        ("precision", "q4_0", "Q8_0", False),
        ("context", 4096, 40960, False),
    ],
)
def test_saying_less_than_the_server_is_no_disagreement(key, given, said, agree):
    assert disputed(DeploymentTable(**{key: given}), {key: said}) == ([] if agree else [key])


def test_the_report_has_the_median_and_peak_of_what_the_server_exposes(lab):
    depths = iter([99, 2, 9])  # the first is read before the run
    with serving({"/metrics": lambda: QUEUE % next(depths, 2)}, samples=3) as server:
        report = lab.run({"a": at(server, metrics_url=f"{server.url}/metrics")})
    (load,) = report.server_load
    assert (load.queued_requests.p50, load.queued_requests.max, load.failed_samples) == (2, 9, 0)
    assert load.kv_cache_share.max is None
    assert lab.rows("SELECT count(*), max(gpu_memory_bytes) FROM server_samples") == [
        (load.samples, None)
    ]
    row = f"| a | {load.samples} | 1 / 1 | 2 / 9 | unknown | unknown | unknown |"
    assert row in printed(lab, "--format", "markdown")


def test_samples_are_taken_in_their_arms_turn_and_on_no_calls_connection(lab):
    with serving({"/metrics": QUEUE % 0}, samples=1) as server:
        arm = at(server, metrics_url=f"{server.url}/metrics")
        report = lab.run({"a": arm, "b": arm}, concurrency=[1, 2])
    assert [(each.arm, each.concurrency) for each in report.server_load] == [
        ("a", 1), ("b", 1), ("a", 2), ("b", 2),
    ]  # fmt: skip
    assert lab.rows(
        "SELECT count(*) FROM server_samples s JOIN calls c ON s.arm != c.arm AND "
        "sampled_at BETWEEN started_at AND started_at + to_seconds(c.seconds)"
    ) == [(0,)]
    peers = [
        {seen.peer for seen in server.requests if seen.path == path}
        for path in ("/metrics", "/v1/chat/completions")
    ]
    assert peers[0].isdisjoint(peers[1])


def test_credentials_go_to_the_arms_own_origin_alone(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", "made-up-key")
    gpu = b"DCGM_FI_DEV_FB_USED 512\n"
    with serving({"/metrics": QUEUE % 0}, samples=1) as own, serving({"/metrics": gpu}) as other:
        urls = [f"{each.url}/metrics" for each in (own, other)]
        keys = {"api_key_env": "MY_KEY", "headers": {"x-team": "made-up"}, "query": {"q": "1"}}
        report = lab.run({"a": at(own, metrics_url=urls, **keys)})
    assert {seen.headers["authorization"] for seen in own.requests} == {"Bearer made-up-key"}
    assert other.requests
    assert not any("made-up" in str(seen.headers) or seen.query for seen in other.requests)
    assert report.server_load[0].gpu_memory_bytes.max == 2**29


@pytest.mark.parametrize(
    ("page", "error"),
    [
        (Response([], 501), "HTTP 501"),
        (Response([], 307, {"location": "/elsewhere"}), "HTTP 307"),
        (b"<html>", "no known gauge"),
        (Response([b"tgi_queue_size 1\n", CUT]), "no answer"),
    ],
)
def test_a_page_with_no_figures_warns_before_and_after(lab, capsys, page, error):
    with serving({"/metrics": page}, samples=1) as server:
        keys = lab.keys({"a": at(server, metrics_url=f"{server.url}/metrics")})
        report = threeclocks.run_experiment(keys, db=lab.db, progress=True)
    assert f"metrics_url: gives no figures ({error})" in " ".join(capsys.readouterr().err.split())
    assert report.status == "complete" and report.server_load[0].queued_requests.n == 0
    assert any(f"from metrics_url failed ({error})" in each for each in report.warnings)


@pytest.mark.parametrize("url", ["/metrics", "http://127.0.0.1:1/\x7f", "http://1.2.3.999/m"])
def test_a_metrics_url_that_is_none_is_refused(lab, url):
    with pytest.raises(BadInput, match=r"arms\.a\.metrics_url"):
        lab.run({"a": simulated(metrics_url=url)})
