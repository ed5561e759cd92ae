"""Warns of a server's context that is too small for an agent, which looks like a weak model."""

import asyncio
from collections.abc import Iterable

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.server_info import deployment
from threeclocks.spec.model import Model

# One long result of a tool takes about 8,000 tokens, and a task has several.
_ENOUGH_TOKENS = 32_000
_ADVICE = {
    "ollama": "Start Ollama with OLLAMA_CONTEXT_LENGTH=64000, or give the model a num_ctx.",
    "llama.cpp": "Raise its --ctx-size, which its slots may share.",
    "vllm": "Raise its --max-model-len.",
    "sglang": "Raise its --context-length.",
    "tgi": "Raise its --max-total-tokens.",
}


async def context_warnings(endpoints: Iterable[Endpoint]) -> list[str]:
    """The warnings for these endpoints. Asking their servers costs nothing."""
    warnings = await asyncio.gather(*map(context_warning, endpoints))
    return [warning for warning in warnings if warning]


async def context_warning(endpoint: Endpoint, listed_tokens: int | None = None) -> str | None:
    """The warning for one endpoint. `listed_tokens` is from its model list, if that was read."""
    model = endpoint.model
    reported = (await deployment.reported(endpoint)).get("context")
    declared = model.table.deployment.context if model.table.deployment else None
    if reported:
        return _warning(model, int(reported))
    return _warning(model, listed_tokens or declared)


def _warning(model: Model, tokens: int | None) -> str | None:
    kind = deployment.kind_of(model)
    advice = _ADVICE.get(kind, "Give it a larger one.")
    # A model in Ollama's cloud has its whole context.
    if tokens is None and kind == "ollama" and not deployment.is_in_ollamas_cloud(model):
        return (
            f"Ollama does not say what context {model.name} will get. With under 24 GiB of GPU "
            "memory its default is 4,096 tokens, and it drops the rest of a conversation with no "
            f"error, which looks like a weak model. {advice} If you have, say so with "
            "deployment = { context = 64000 }."
        )
    if tokens is None or tokens >= _ENOUGH_TOKENS:
        return None
    effect = "Trials that outgrow it end as 'limit'"
    if kind == "ollama":
        effect = "Ollama drops the rest of a conversation with no error"
    return (
        f"{model.name} has a context of only {tokens:,} tokens. {effect}, which looks like a weak "
        f"model. {advice}"
    )
