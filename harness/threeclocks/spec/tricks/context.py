"""Which of an arm's `context` tricks a model's provider carries out itself."""

from dataclasses import replace

from threeclocks.errors import BadInput
from threeclocks.spec.arm import ContextTable
from threeclocks.spec.families import Claude, Gpt
from threeclocks.spec.model import Model


def with_context(model: Model, context: ContextTable, where: str) -> Model:
    """`model`, set up for its provider's own forms. Raises BadInput if it can take no form."""
    if "context_management" in model.body and (context.keep_results or context.compact_at):
        raise BadInput(
            f"{model.where}.extra_body.context_management: cannot stand beside 'context', which "
            "edits the same history. Keep one."
        )
    if context.keep_results:
        model = _keeping(model, context.keep_results, context.native, f"{where}.keep_results")
    if context.compact_at and context.native and not context.compact_by:
        model = replace(model, compacts=_has_own_compaction(model))
    return model


def _keeping(model: Model, results: int, native: bool, where: str) -> Model:
    claude = model.family
    if not isinstance(claude, Claude):
        return model
    if native and model.api == "anthropic" and claude.clears_results:
        count = {"type": "tool_uses", "value": results}
        edit = {"type": "clear_tool_uses_20250919", "trigger": count, "keep": count}
        body = {**model.body, "context_management": {"edits": [edit]}}
        return replace(model, body=body, clears_results=True)
    never_thinks = model.table.thinking == "off" and claude.thinking_off == "disabled"
    if claude.binds_thinking and not never_thinks:
        fix = "Remove native = false" if model.api == "anthropic" else 'Use api = "anthropic"'
        raise BadInput(
            f"{where}: {model.name} refuses a history that was edited, since its thinking is bound "
            f"to it. {fix}, so that the provider clears the results, or use 'compact_at'."
        )
    return model


def _has_own_compaction(model: Model) -> bool:
    family = model.family
    if isinstance(family, Claude):
        return model.api == "anthropic" and family.compacts
    # Gateways that speak Responses seldom pass the trigger on.
    is_direct = model.provider.name in ("openai", "simulated")
    is_gpt = isinstance(family, Gpt) and family.compacts
    return is_direct and is_gpt and model.api == "openai-responses"
