"""Settings for Claude's and OpenAI's models, under each provider that serves them."""

import subprocess
import sys

import pytest

from tests.models.canned import canned, says
from tests.models.talking import model_of, talking
from threeclocks.errors import BadInput
from threeclocks.models.listed_names import deprecations, listed_names
from threeclocks.models.model_warnings import model_warnings
from threeclocks.spec.experiment import load
from threeclocks.spec.families import Claude, Gpt, family_of

GATEWAY = {"base_url": "http://127.0.0.1:1/v1"}
SONNET, OPUS, HAIKU = (f"anthropic/claude-{line}-5-5" for line in ("sonnet", "opus", "haiku"))
OLD_HAIKU = "anthropic/claude-haiku-4-5"


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("claude-sonnet-5", Claude("sonnet", (5, 0))),
        ("anthropic/Claude-Opus-5.5:beta", Claude("opus", (5, 5))),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", Claude("haiku", (4, 5))),
        ("claude-opus-4-20250514", Claude("opus", (4, 0))),
        ("claude-3-5-sonnet@20240620", Claude("sonnet", (3, 5))),
        ("openai/gpt-6.1-sol", Gpt("-sol", (6, 1))),
        ("o3-mini", Gpt("", (0, 0))),
        ("gpt-oss-120b", None),
        ("gpt-4o", None),
        ("org/Qwen3-14B-Claude-Sonnet-4.5-Reasoning", None),
        ("gpt-35-turbo", None),
    ],
)
def test_a_family_is_told_from_any_providers_name_for_it(name, family):
    assert family_of(name) == family


@pytest.mark.parametrize(
    ("model", "keys", "cap"),
    [
        (SONNET, {}, 128_000),
        (OLD_HAIKU, {}, 64_000),
        (OLD_HAIKU, {"thinking": 60_000}, 64_000),
        ("bedrock/anthropic.claude-opus-4-1-20250805-v1:0", {"thinking": 4096}, 32_000),
        ("vertex/claude-3-5-haiku@20241022", {}, 8192),
        ("bedrock/arn:aws:bedrock:us-east-1:1:application-inference-profile/x", {}, 64_000),
        ("openrouter/anthropic/claude-sonnet-5.5", {}, 128_000),
        ("claude-sonnet-5-5", GATEWAY, 128_000),
        ("together/org/m", {}, 128_000),
        ("fireworks/m", {}, 128_000),
        ("deepseek/m", {}, 128_000),
        ("groq/openai/gpt-oss-120b", {}, 32_768),
        ("openai/gpt-6.1-sol", {}, None),
        ("vllm/claude-sonnet-5-5", {}, None),
        (SONNET, {"max_tokens": 500}, 500),
        ("together/org/m", {"extra_body": {"max_completion_tokens": 500}}, 500),
    ],
)
def test_the_default_cap_is_as_high_as_the_model_takes(model, keys, cap):
    resolved = model_of(model=model, **keys)
    assert resolved.output_cap == cap
    assert sum("tokens" in key for key in resolved.body) == (cap is not None)


def test_together_is_told_to_lower_our_cap_to_fit():
    assert model_of(model="together/m").body["context_length_exceeded_behavior"] == "truncate"


def test_no_default_of_ours_is_among_the_settings_that_a_fingerprint_holds():
    assert model_of(model=SONNET).settings == model_of(model="together/m").settings == {}
    assert model_of(model="openai/gpt-6-sol", cache="off").settings == {"cache": "off"}


@pytest.mark.parametrize(
    ("model", "keys", "field", "sent"),
    [
        (SONNET, {"thinking": False}, "thinking", {"type": "between_tools"}),
        ("vertex/claude-sonnet-5-5", {"thinking": False}, "thinking", {"type": "between_tools"}),
        (HAIKU, {"thinking": False}, "thinking", {"type": "disabled"}),
        (OPUS, {"thinking": True}, "thinking", {"type": "adaptive"}),
        (OLD_HAIKU, {"thinking": True}, "thinking", {"type": "enabled", "budget_tokens": 16_000}),
        (
            OLD_HAIKU,
            {"thinking": True, "max_tokens": 4000},
            "thinking",
            {"type": "enabled", "budget_tokens": 2000},
        ),
        (OLD_HAIKU, {"temperature": 0}, "temperature", 0),
        (SONNET, {"temperature": 1}, "temperature", None),
        ("openai/gpt-6-sol", {"temperature": 0, "thinking": False}, "temperature", 0),
        ("openai/gpt-5.4", {"temperature": 0}, "temperature", 0),
        ("ollama/claude-opus-5-5", {"temperature": 0}, "temperature", 0),
    ],
)
def test_a_setting_is_sent_in_the_form_that_the_family_takes(model, keys, field, sent):
    assert model_of(model=model, **keys).body.get(field) == sent


@pytest.mark.parametrize(
    ("model", "keys", "said"),
    [
        (OPUS, {"thinking": False}, "thinking: .* always thinks"),
        ("bedrock/us.anthropic.claude-fable-5-1", {"thinking": False}, "always thinks"),
        ("openrouter/anthropic/claude-opus-5.5", {"effort": "none"}, "effort: .* always thinks"),
        ("claude-sonnet-5-5", {"thinking": False, **GATEWAY}, "has no way to turn off"),
        (HAIKU, {"thinking": 4096}, "takes no budget"),
        ("openrouter/anthropic/claude-opus-4.7", {"thinking": 4096}, "takes no budget"),
        (OLD_HAIKU, {"thinking": 100}, "1024 or more"),
        (OLD_HAIKU, {"thinking": True, "max_tokens": 1500}, "2048 or more"),
        (OLD_HAIKU, {"thinking": 64_000}, "less than 'max_tokens'. Here that is 64,000"),
        (OLD_HAIKU, {"max_tokens": 100_000}, "64,000 at most"),
        (OLD_HAIKU, {"effort": "low"}, "effort: .* Remove it"),
        ("anthropic/claude-sonnet-4-6", {"effort": "xhigh"}, "Use low or medium or high or max"),
        (SONNET, {"thinking": False, "effort": "max"}, "high at most"),
        (SONNET, {"temperature": 0}, "temperature: .* Remove it"),
        ("vertex/claude-opus-4-7", {"temperature": 0.5}, "temperature: "),
        ("claude-haiku-5-5", {"temperature": 0, **GATEWAY}, "temperature: "),
        (OLD_HAIKU, {"temperature": 0, "thinking": 2048}, "while it thinks"),
        ("openai/gpt-6-sol", {"temperature": 0}, "while it reasons"),
        ("openai/gpt-5.4", {"temperature": 0, "effort": "low"}, "while it reasons"),
        ("azure/gpt-6-astra", {"temperature": 0, **GATEWAY}, "temperature: .* Remove it.$"),
        ("openai/gpt-6.1-sol", {"thinking": False}, "always reasons"),
        ("openrouter/openai/gpt-6-astra", {"effort": "none"}, "always reasons"),
        ("openai/gpt-6-luna", {"effort": "minimal"}, "Use low"),
    ],
)
def test_a_setting_that_the_model_would_refuse_is_refused_before_any_call(model, keys, said):
    with pytest.raises(BadInput, match=f"x.toml: arms.a.*{said}"):
        model_of(model=model, **keys)


def test_tools_in_chat_are_refused_for_a_gpt_that_reasons_even_as_a_sub_agent():
    def experiment(**search):
        search = {"model": "openai/gpt-6-sol", "api": "openai-chat", **search}
        arms = {"a": {"model": SONNET, "search": search}}
        return load({"tasks": "code/retry-backoff", "arms": arms})

    with pytest.raises(BadInput, match=r"arms.a.search.api: .* takes no tools"):
        experiment()
    assert model_warnings(experiment(effort="none").arms[0].agents["search"]) == []
    (warning,) = model_warnings(experiment(**GATEWAY).arms[0].agents["search"])
    assert "Unless the gateway translates" in warning


async def two_requests(api, **keys):
    with canned(says(api)) as server:
        async with talking(server.url, api, **keys) as talk:
            await talk.ask()
            await talk.ask()
    return [each.body for each in server.requests]


def system_of(body):
    return body.get("instructions") or (body.get("messages") or body["input"])[0]["content"]


@pytest.mark.anyio
@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
async def test_from_gpt_5_6_the_cache_is_turned_off_or_shared_by_its_own_fields(api):
    first, second = await two_requests(api, model="openai/gpt-5.6-sol", cache="off")
    assert first["prompt_cache_options"] == {"mode": "explicit"}
    assert system_of(first) == system_of(second) == "Be brief."

    _, shared = await two_requests(api, model="openai/gpt-5.6-sol", cache="shared")
    (part,) = system_of(shared)
    assert (part["text"], part["prompt_cache_breakpoint"]) == ("Be brief.", {"mode": "explicit"})
    assert "prompt_cache_options" not in shared  # so the conversation is cached as well

    first, second = await two_requests(api, model="openai/gpt-5.5", cache="off")
    assert "prompt_cache" not in repr(first) and system_of(first) != system_of(second)


@pytest.mark.anyio
@pytest.mark.parametrize("model", ["openrouter/anthropic/claude-sonnet-5.5", "team-claude"])
async def test_claudes_prompt_stays_the_same_through_a_chat_gateway_with_no_cache(model):
    first, second = await two_requests("openai-chat", model=model, cache="off")
    assert system_of(first) == system_of(second) and "cache_control" not in repr(second)


def test_the_names_that_are_read_are_those_of_the_sdks():
    from typing import get_args

    from anthropic._data.deprecated_models import DEPRECATED_MODELS
    from anthropic.types import Model
    from openai.types import ChatModel

    assert listed_names("anthropic") == set(get_args(get_args(Model)[0]))
    assert listed_names("openai") > set(get_args(ChatModel))
    assert deprecations("anthropic").keys() == DEPRECATED_MODELS.keys()
    assert deprecations("openai").keys() < listed_names("openai")


@pytest.mark.parametrize(
    ("model", "keys", "said"),
    [
        ("anthropic/claude-sonnet-4-5", {}, "is not listed in the anthropic SDK"),
        ("anthropic/claude-sonnet-4-5", GATEWAY, "is not listed"),
        ("openai/gpt-5", {}, "shutdown date: 2026-12-11"),
        ("groq/m", {}, "may cut the replies"),
        ("llama.cpp/m", {"api": "anthropic"}, "are cut at 16,384 tokens"),
        ("groq/m", {"max_tokens": 8000}, None),
        (SONNET, {}, None),
        ("openai/gpt-6.1-sol", {}, None),
        ("openai/our-alias", GATEWAY, None),
        ("bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, None),
    ],
)
def test_a_stale_name_or_a_small_cap_gets_one_warning(model, keys, said):
    warnings = model_warnings(model_of(model=model, **keys))
    assert [said in warning for warning in warnings] == ([True] if said else [])


def test_looking_a_name_up_imports_no_sdk():
    code = (
        "import sys; from threeclocks.models.listed_names import deprecations, listed_names;"
        "sdks = {'openai', 'anthropic'}; [(listed_names(sdk), deprecations(sdk)) for sdk in sdks];"
        "print(sdks & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
