"""Warnings about a model that may not run, or not run fairly, as it is set up."""

from importlib.metadata import version

from threeclocks.models.listed_names import SdkName, deprecations, listed_names
from threeclocks.spec.model import Model

# Only the makers' own services: the clouds and routers retire models on dates of their own.
_SDKS: dict[str, SdkName] = {"anthropic": "anthropic", "openai": "openai"}


def model_warnings(model: Model, *, own_agent: bool = True) -> list[str]:
    """The warnings for a model. Only its name is checked unless our own agent calls it."""
    warnings = [_stale_name(model)]
    if own_agent:
        warnings += [_small_cap(model), _no_tools(model)]
    return [warning for warning in warnings if warning]


def _stale_name(model: Model) -> str | None:
    if (sdk := _SDKS.get(model.provider.name)) is None:
        return None
    package = f"the {sdk} SDK ({version(sdk)})"
    if note := deprecations(sdk).get(model.id):
        return f"{model.name} is deprecated in {package}, which says: {note}. Use a newer model."
    names = listed_names(sdk)
    if not names or model.id in names or model.id.startswith("ft:"):
        return None
    if model.base_url != model.provider.base_url and model.family is None:
        return None  # a gateway's own name for something
    return (
        f"{model.name} is not listed in {package}, so it is retired, misspelt or newer than the "
        "SDK. Run `threeclocks doctor FILE` to ask the endpoint."
    )


def _small_cap(model: Model) -> str | None:
    advice = "Set 'max_tokens' to the most that the model takes."
    if model.output_cap is None and model.provider.cuts_by_default:
        return (
            f"{model.provider.name} may cut the replies of {model.name} at a few thousand tokens, "
            f"thinking included, when a request has no cap. {advice}"
        )
    cap_is_our_default = not (model.table.max_tokens or "max_tokens" in model.table.extra_body)
    cap_is_known = model.family or model.provider.default_cap or model.provider.name == "simulated"
    if model.api == "anthropic" and cap_is_our_default and not cap_is_known:
        return (
            f"The replies of {model.name} are cut at {model.output_cap:,} tokens: its dialect "
            f"demands a cap, and the model's own is unknown. {advice}"
        )
    return None


def _no_tools(model: Model) -> str | None:
    # OpenRouter translates the request.
    if not model.refuses_tools or model.provider.name == "openrouter":
        return None
    return (
        f"OpenAI refuses tools for {model.name} in openai-chat while it reasons. Unless the "
        'gateway translates the request, use api = "openai-responses".'
    )
