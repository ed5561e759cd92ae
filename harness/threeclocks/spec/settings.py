"""An arm's settings as a request body, or the reason why its provider or model refuses one."""

from threeclocks.errors import BadInput
from threeclocks.spec.arm import ModelTable
from threeclocks.spec.families import Claude, Family, Gpt
from threeclocks.spec.providers import CUSTOM, Api, Json, Provider, body_for_setting, merged

SETTINGS = ("effort", "thinking", "speed", "service_tier", "max_tokens", "temperature", "cache_ttl")
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SMALLEST_BUDGET = 1024  # of Claude's thinking
_USUAL_BUDGET = 16_000
# Messages demands a cap, and a small server refuses one that its context cannot hold.
_UNKNOWN_MODELS_CAP = 16_384
# Before 4.5, Claude refuses a prompt that leaves no room for the whole cap.
_OLD_CLAUDES_CAP = 32_000


def request_body(
    table: ModelTable, provider: Provider, family: Family | None, api: Api, where: str
) -> Json:
    """The part of every request that the arm's settings make. Raises BadInput if refused."""
    fields = provider.setting_fields_for(api)
    if isinstance(family, Claude):
        _check_claudes_thinking(table, family, api, where)
        if api == "anthropic":
            _check_claudes_effort(table, family, where)
            fields["thinking=off"] = {"thinking": {"type": family.thinking_off}}
            if family.version < (4, 6):  # it has no adaptive thinking
                fields["thinking=on"] = (
                    body_for_setting(fields, "thinking_budget", _budget(table)) or {}
                )
    body = _joined(_body_of_settings(table, provider, fields, api, where), table.extra_body, where)
    if isinstance(family, Gpt):
        _check_gpts_effort(table, family, provider, where)
        if table.cache == "off" and family.has_cache_breakpoints and api != "anthropic":
            # With no breakpoint of ours either, nothing is written to the cache or paid for.
            body = merged({"prompt_cache_options": {"mode": "explicit"}}, body)
    if table.temperature is not None and (refusal := _temperature_refusal(table, family, body)):
        if table.temperature != 1:
            raise BadInput(f"{where}.temperature: {table.model} {refusal}")
        del body["temperature"]  # it is the model's default, and the field may be refused
    budget = table.thinking if isinstance(table.thinking, int) else 0
    if output_cap(body) is None:
        body = merged(_default_cap(provider, family, fields, api, budget), body)
    if api == "anthropic" and "max_tokens" in body and budget >= body["max_tokens"]:
        hint = "Raise that" if table.max_tokens else f"Here that is {body['max_tokens']:,}"
        raise BadInput(f"{where}.thinking: must be less than 'max_tokens'. {hint}.")
    return merged(provider.body if api == provider.api else {}, body)


def output_cap(body: Json) -> int | None:
    """The most tokens that a request lets a reply have."""
    return next((body[key] for key in _CAP_FIELDS if isinstance(body.get(key), int)), None)


def reasoning_effort(body: Json) -> str | None:
    """The effort that a request asks for, in either of OpenAI's dialects."""
    reasoning = body.get("reasoning")
    nested = reasoning.get("effort") if isinstance(reasoning, dict) else None
    return body.get("reasoning_effort") or nested


def _body_of_settings(
    table: ModelTable, provider: Provider, fields: dict[str, Json], api: Api, where: str
) -> Json:
    body = body_for_setting(fields, "cache", table.cache) or {}
    for key in SETTINGS:
        if (value := getattr(table, key)) is None:
            continue
        name = "thinking_budget" if key == "thinking" and isinstance(value, int) else key
        if (piece := body_for_setting(fields, name, value)) is None:
            taken = [choice.partition("=")[2] for choice in fields if choice.startswith(f"{key}=")]
            taken = [{"on": "true", "off": "false"}.get(choice, choice) for choice in taken]
            hint = f"Use {' or '.join(taken)}" if taken else "Remove it"
            raise BadInput(
                f"{where}.{key}: {api if provider is CUSTOM else provider.name} cannot take this "
                f"setting. {hint}, or put the server's own field in 'extra_body'."
            )
        if key in provider.ignored_while_thinking and table.thinking != "off":
            raise BadInput(
                f"{where}.{key}: {provider.name} ignores it while the model thinks. "
                "Add thinking = false, or remove it."
            )
        body = _joined(body, piece, where, key)
    return body


def _joined(body: Json, piece: Json, where: str, key: str = "extra_body") -> Json:
    try:
        return merged(body, piece, strict=True)
    except KeyError as clash:
        raise BadInput(f"{where}.{key}: sets {clash}, as another setting does. Keep one.") from None


def _default_cap(
    provider: Provider, family: Family | None, fields: dict[str, Json], api: Api, budget: int
) -> Json:
    """The cap on a reply where the arm sets none: as high as the model is known to take."""
    if isinstance(family, Claude):
        tokens = family.max_output_tokens
        if family.version < (4, 5):
            tokens = min(tokens, _OLD_CLAUDES_CAP + budget)
        return body_for_setting(fields, "max_tokens", tokens) or {}
    if provider.default_cap and api == provider.api:
        tokens = max(provider.default_cap, _UNKNOWN_MODELS_CAP + budget)
        return merged(
            provider.with_default_cap, body_for_setting(fields, "max_tokens", tokens) or {}
        )
    return {"max_tokens": _UNKNOWN_MODELS_CAP + budget} if api == "anthropic" else {}


def _budget(table: ModelTable) -> int:
    """What `thinking = true` means for a Claude that needs a budget: half the cap at most."""
    return min(_USUAL_BUDGET, (table.max_tokens or 2 * _USUAL_BUDGET) // 2)


def _check_claudes_thinking(table: ModelTable, claude: Claude, api: Api, where: str) -> None:
    model = table.model
    if key := _turns_thinking_off(table):
        if claude.thinking_off is None:
            raise BadInput(f'{where}.{key}: {model} always thinks. Use effort = "low" instead.')
        if claude.thinking_off == "between_tools" and api != "anthropic":
            raise BadInput(
                f"{where}.{key}: {api} has no way to turn off the thinking of {model}. "
                'Use effort = "low" instead, or a provider that speaks api = "anthropic".'
            )
    if isinstance(table.thinking, int) and claude.version >= (4, 7):
        raise BadInput(
            f"{where}.thinking: {model} takes no budget. Use thinking = true, and 'effort'."
        )
    if api != "anthropic":
        return  # the gateway chooses between the forms below
    if table.thinking == "on" and claude.version < (4, 6) and _budget(table) < _SMALLEST_BUDGET:
        raise BadInput(
            f"{where}.thinking: {model} needs a 'max_tokens' of {2 * _SMALLEST_BUDGET} or more to "
            "think. Raise that, or give a budget such as thinking = 1024."
        )
    if isinstance(table.thinking, int) and table.thinking < _SMALLEST_BUDGET:
        raise BadInput(f"{where}.thinking: {model} needs {_SMALLEST_BUDGET} or more. Raise it.")
    if claude.version >= (4, 5) and (table.max_tokens or 0) > claude.max_output_tokens:
        raise BadInput(
            f"{where}.max_tokens: {model} takes {claude.max_output_tokens:,} at most. Remove it "
            "to get that many."
        )


def _check_claudes_effort(table: ModelTable, claude: Claude, where: str) -> None:
    if table.effort and claude.efforts is not None and table.effort not in claude.efforts:
        hint = f"Use {' or '.join(claude.efforts)}" if claude.efforts else "Remove it"
        raise BadInput(f"{where}.effort: {table.model} refuses this setting. {hint}.")
    limited = claude.version >= (5, 5) or (claude.line == "opus" and claude.version >= (5, 0))
    if limited and table.thinking == "off" and table.effort in ("xhigh", "max"):
        raise BadInput(
            f"{where}.effort: {table.model} takes high at most with thinking = false. "
            "Lower it, or remove 'thinking'."
        )


def _check_gpts_effort(table: ModelTable, gpt: Gpt, provider: Provider, where: str) -> None:
    if gpt.always_reasons and (key := _turns_thinking_off(table)):
        raise BadInput(f"{where}.{key}: {table.model} always reasons. Use a low 'effort' instead.")
    # A router with fields of its own sends the nearest effort that the model has.
    if table.effort == "minimal" and gpt.version != (5, 0) and not provider.setting_fields:
        raise BadInput(f"{where}.effort: {table.model} has no minimal effort. Use low.")


def _turns_thinking_off(table: ModelTable) -> str | None:
    """The key that turns thinking off, if the arm has one."""
    if table.thinking == "off":
        return "thinking"
    return "effort" if table.effort == "none" else None


def _temperature_refusal(table: ModelTable, family: Family | None, body: Json) -> str | None:
    """The message, after the model's name, if the model refuses a temperature."""
    if isinstance(family, Claude):
        if family.version >= (4, 7):
            return "refuses this setting. Remove it."
        if table.thinking not in (None, "off"):
            return "refuses this setting while it thinks. Remove it, or 'thinking'."
    if isinstance(family, Gpt):
        if family.always_reasons:
            return "refuses this setting. Remove it."
        if family.reasons_at(reasoning_effort(body)):
            return 'refuses this setting while it reasons. Remove it, or use effort = "none".'
    return None
