"""A model as it will be called: the user's table, with its provider's preset filled in."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from threeclocks.errors import BadInput, nearest
from threeclocks.spec.arm import ModelTable, Simulation, Url
from threeclocks.spec.families import Family, Gpt, is_claude
from threeclocks.spec.providers import CUSTOM, Api, Json, Provider, providers
from threeclocks.spec.settings import SETTINGS, output_cap, reasoning_effort, request_body

_KEY_FIELD = re.compile(
    r'("[^"]*(?:api.?key|access.?key|secret|password|authorization|(?:access|session).?token)": )'
    r'("(?:[^"\\]|\\.)+")',
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Model:
    """One model at one address, with its settings as a request body."""

    where: str  # "FILE: arms.NAME", to begin a message with
    table: ModelTable
    provider: Provider
    id: str  # as the endpoint knows it
    api: Api
    base_url: str | None  # None: the cloud's SDK works it out, or the simulator is not yet up
    api_key_env: str | None
    ca_bundle: Path | None
    body: Json  # the settings, in the dialect's words
    simulation: Simulation | None
    callers: int = 1  # machines that share its `requests_per_minute`
    # Which of an arm's `context` tricks its provider carries out, in a form of its own.
    clears_results: bool = False
    compacts: bool = False

    @property
    def name(self) -> str:
        return self.id if self.provider is CUSTOM else f"{self.provider.name}/{self.id}"

    @property
    def settings(self) -> Json:
        """The settings that the user gave, to be stored and shown. Keys among them are hidden."""
        keys = {*SETTINGS, "cache", "extra_body", "requests_per_minute", "region", "simulate"}
        of_tricks = {"mode", "rounds", "after_turns", "fresh"}
        given = self.table.model_dump(include=keys | of_tricks, exclude_defaults=True)
        shown: Json = json.loads(_KEY_FIELD.sub(r'\1"[secret]"', json.dumps(given)))
        return shown

    @property
    def keys_in_body(self) -> list[str]:
        """The secrets in `extra_body`: some gateways take the provider's key as a field."""
        fields = _KEY_FIELD.findall(json.dumps(self.table.extra_body))
        return [json.loads(value) for _, value in fields]

    @property
    def family(self) -> Family | None:
        return self.provider.family(self.id)

    @property
    def output_cap(self) -> int | None:
        """The most tokens of a reply, whether the arm or our default set it."""
        return output_cap(self.body)

    @property
    def has_cache_breakpoints(self) -> bool:
        """Whether it takes OpenAI's `prompt_cache_breakpoint` and `prompt_cache_options`."""
        return isinstance(self.family, Gpt) and self.family.has_cache_breakpoints

    @property
    def needs_new_marker_each_call(self) -> bool:
        """Whether the only way to honour `cache = "off"` is to change the prompt's first line."""
        if self.table.cache != "off" or "prompt_cache_options" in self.body:
            return False
        # Claude caches only what is marked, and its thinking is bound to the prompt before it.
        if self.provider.serves_families and is_claude(self.id):
            return False
        return self.api != "anthropic" or self.provider.setting_fields is not None

    @property
    def refuses_tools(self) -> bool:
        """Whether it takes no tools, as in OpenAI's Chat Completions from GPT-5.4 on."""
        gpt, effort = self.family, reasoning_effort(self.body)
        if self.api != "openai-chat" or not isinstance(gpt, Gpt) or gpt.version < (5, 4):
            return False
        # Before GPT-5.6, only an effort that is asked for is refused.
        return gpt.reasons_at(effort) and (effort is not None or gpt.version >= (5, 6))

    @property
    def per_hour_usd(self) -> float | None:
        return self.table.price.per_hour if self.table.price else None


def resolve(table: ModelTable, base: Path, where: str) -> Model:
    """The model of a user's table. Paths are relative to `base`, and `where` begins messages."""
    provider, model_id = _split(table, where)
    api = table.api or provider.api
    simulated = provider.name == "simulated" and not table.base_url
    if table.simulate and not simulated:
        raise BadInput(f'{where}.simulate: needs model = "simulated/NAME" and no base_url.')
    for key, clouds in (("region", ("bedrock", "vertex")), ("project", ("vertex",))):
        if getattr(table, key) and provider.cloud not in clouds:
            raise BadInput(f"{where}.{key}: is only for {' and '.join(clouds)}. Remove it.")
    if provider.cloud and (api == "anthropic") != (provider.api == "anthropic"):
        raise BadInput(f"{where}.api: {provider.name} does not speak {api} here. Remove it.")
    # A provider's key goes to that provider's own address alone.
    preset_key = None if table.base_url or table.api_key_command else provider.api_key_env
    ca_bundle = base / os.path.expanduser(table.ca_bundle) if table.ca_bundle else None
    return Model(
        where=where,
        table=table,
        provider=provider,
        id=model_id,
        api=api,
        base_url=_base_url(table, provider, api, where),
        api_key_env=table.api_key_env or preset_key,
        ca_bundle=ca_bundle,
        body=request_body(table, provider, provider.family(model_id), api, where),
        simulation=(table.simulate or Simulation()) if simulated else None,
    )


def _split(table: ModelTable, where: str) -> tuple[Provider, str]:
    """The provider and the id in `PROVIDER/MODEL`."""
    known = providers()
    prefix, slash, rest = table.model.partition("/")
    if slash and (provider := known.get(prefix.strip().lower())):
        if not rest.strip():
            raise BadInput(f"{where}.model: names no model. Write {provider.name}/MODEL.")
        return provider.for_model(rest), rest.strip()
    if table.base_url:
        return CUSTOM, table.model
    if slash:
        problem = f"unknown provider. {nearest(prefix, known)}"
    else:
        problem = "names no provider. Write PROVIDER/MODEL, such as anthropic/claude-sonnet-5-5."
    raise BadInput(f"{where}.model: {problem} For a server of your own, add 'base_url'.")


def _base_url(table: ModelTable, provider: Provider, api: Api, where: str) -> str | None:
    url = table.base_url
    if not url and provider.base_url_env and (typed := os.environ.get(provider.base_url_env)):
        try:
            url = TypeAdapter(Url).validate_python(typed)
        except ValidationError:
            raise BadInput(
                f"{where}: ${provider.base_url_env} is not a plain URL. Set it to one with no "
                "password or query, or unset it."
            ) from None
    url = url or provider.base_url
    if not url:
        if provider.cloud == "azure":
            raise BadInput(f"{where}.base_url: is missing. Give your Azure resource's endpoint.")
        return None
    # The SDK adds these itself, and people paste them.
    for ending in ("/chat/completions", "/responses", "/messages"):
        url = url.removesuffix(ending)
    return url.removesuffix("/v1") if api == "anthropic" and not provider.cloud else url
