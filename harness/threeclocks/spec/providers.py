"""Provider presets, and the mapping of an arm's settings to a request body."""

import functools
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from threeclocks.spec.families import Family, family_of

Json = dict[str, Any]
Api = Literal["anthropic", "openai-chat", "openai-responses"]

_SETTINGS_OF_EVERY_SERVER = ("max_tokens", "temperature")


@dataclass(frozen=True)
class Provider:
    """A provider's preset, from providers.toml."""

    name: str
    api: Api = "openai-chat"
    base_url: str | None = None
    base_url_env: str | None = None
    api_key_env: str | None = None
    cloud: Literal["bedrock", "vertex", "azure"] | None = None
    prices: str | None = None  # the provider's id in genai-prices
    price_as_asked: bool = False  # priced by the name in the request, not the one in the reply
    reports_cost: bool = False
    body: Json = field(default_factory=dict)  # sent with every request
    setting_fields: Mapping[str, Json] | None = None
    without: Sequence[str] = ()
    families: Mapping[str, Mapping[str, Json]] = field(default_factory=dict)
    ignored_while_thinking: Sequence[str] = ()
    eager_tools: bool = True  # takes `eager_input_streaming` on a tool
    serves_families: bool = False  # a name such as Claude's or GPT's is that very model here
    default_cap: int | None = None  # of a reply's tokens, where the arm sets none
    model_caps: Mapping[str, int] = field(default_factory=dict)  # the same, by part of a name
    with_default_cap: Json = field(default_factory=dict)  # sent beside that cap
    cuts_by_default: bool = False  # a request with no cap gets a small one

    def family(self, model_id: str) -> Family | None:
        return family_of(model_id) if self.serves_families else None

    def for_model(self, model_id: str) -> "Provider":
        """The provider with the fields and the cap of each family that `model_id` names."""
        provider, name = self, model_id.lower()
        for family, setting_fields in self.families.items():
            if family in name:
                provider = replace(
                    provider, setting_fields={**(self.setting_fields or {}), **setting_fields}
                )
        for family, cap in self.model_caps.items():
            if family in name:
                provider = replace(provider, default_cap=cap)
        return provider

    def setting_fields_for(self, api: Api) -> dict[str, Json]:
        """The request's fields for each setting that the provider takes in a dialect.

        The key is the setting's name, or "name=value" where each value has fields of its own.
        """
        own = self.setting_fields if api == self.api else None
        # In a dialect other than its own, a server may accept a field and then ignore it.
        is_second_dialect = self.setting_fields and not own
        taken: dict[str, Json] = {}
        for key, fields in (own or _data()["dialects"][api]).items():
            name, _, values = key.partition("=")
            may_be_ignored = is_second_dialect and name not in _SETTINGS_OF_EVERY_SERVER
            if name in self.without or may_be_ignored:
                continue
            for value in values.split("|"):
                taken[f"{name}={value}" if value else name] = fields
        return taken


CUSTOM = Provider("custom", serves_families=True)


@functools.cache
def _data() -> Json:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def providers() -> dict[str, Provider]:
    """Every preset, by its name."""
    return {name: Provider(name, **keys) for name, keys in _data()["providers"].items()}


def body_for_setting(setting_fields: Mapping[str, Json], name: str, value: object) -> Json | None:
    """The part of a request's body that sets `name` to `value`. None if that cannot be set."""
    fields = setting_fields.get(f"{name}={value}", setting_fields.get(name))
    return None if fields is None else _filled(fields, value)


def _filled(fields: Json, value: object) -> Json:
    """`fields` with `value` in place of each "$"."""
    filled: Json = {}
    for key, part in fields.items():
        if isinstance(part, dict):
            filled[key] = _filled(part, value)
        else:
            filled[key] = value if part == "$" else part
    return filled


def merged(base: Json, more: Json, *, strict: bool = False) -> Json:
    """`more` laid over `base`, table by table. With `strict`, a KeyError where they disagree."""
    result = dict(base)
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = merged(base[key], value, strict=strict)
        elif strict and base.get(key, value) != value:
            raise KeyError(key)
        result[key] = value
    return result
