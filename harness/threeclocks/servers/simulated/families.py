"""What the real services refuse, for each family of models.

These rules are deliberately separate from the client's own mapping of settings, so that a mistake
there fails against the simulated model.
"""

import re
from dataclasses import dataclass

from threeclocks.servers.simulated.wire import RequestRefused, SimulatedAnswer
from threeclocks.spec.providers import Json

# A minor version has one digit, so that the date in claude-opus-4-20250514 is not taken for one.
_CLAUDE = re.compile(r"claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?")
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")


@dataclass(frozen=True)
class SimulatedFamily:
    """What a model's name says of it. A name of no known family gets no rule of its own."""

    maker: str = ""  # claude, gpt, gpt-oss or gemini
    size: str = ""  # of Claude: haiku, sonnet, opus…
    version: tuple[int, int] = (0, 0)

    def is_from(self, maker: str, major: int, minor: int = 0) -> bool:
        """Whether it is this maker's model, of this version or a later one."""
        return self.maker == maker and self.version >= (major, minor)

    @property
    def binds_thinking(self) -> bool:
        """Whether thinking is accepted back only after the same prompt that it followed."""
        return self.is_from("claude", 5, 5)

    @property
    def charges_cache_writes(self) -> bool:
        return self.is_from("gpt", 5, 6)


def simulated_family(model: str) -> SimulatedFamily:
    name = model.lower()
    if claude := _CLAUDE.search(name):
        return SimulatedFamily("claude", claude[1], (int(claude[2]), int(claude[3] or 0)))
    if gpt := _GPT.search(name):
        return SimulatedFamily("gpt", version=(int(gpt[1]), int(gpt[2] or 0)))
    return SimulatedFamily(next((maker for maker in ("gpt-oss", "gemini") if maker in name), ""))


def check_claude_settings(family: SimulatedFamily, body: Json) -> None:
    """Raises RequestRefused for a setting that this Claude model does not take."""
    if family.maker != "claude":
        return
    thinking = (body.get("thinking") or {}).get("type")
    if thinking and thinking not in _thinking_types(family):
        raise RequestRefused(f"thinking.type: '{thinking}' is not supported for this model.")
    fixed_sampling = family.is_from("claude", 4, 7) or thinking in ("enabled", "adaptive")
    if fixed_sampling and body.get("temperature", 1) != 1:
        raise RequestRefused("temperature: is not supported for this model, or while it thinks.")
    is_old_haiku = family.size == "haiku" and family.version < (5, 0)
    if is_old_haiku and "effort" in body.get("output_config", {}):
        raise RequestRefused("output_config.effort: is not supported for this model.")
    max_tokens = 128_000 if family.is_from("claude", 4, 6) else 64_000
    if body["max_tokens"] > max_tokens:
        raise RequestRefused(f"max_tokens: is more than {max_tokens}, the most for this model.")


def _thinking_types(family: SimulatedFamily) -> set[str]:
    types = {"enabled", "adaptive", "disabled"}
    if not family.is_from("claude", 4, 6):
        types.remove("adaptive")
    if family.is_from("claude", 4, 7):
        types.remove("enabled")
    always_thinks = family.is_from("claude", 5, 5) and family.size in ("sonnet", "opus")
    if always_thinks or family.size in ("fable", "mythos"):
        types.remove("disabled")
    if family.is_from("claude", 5, 5) and family.size == "sonnet":
        types.add("between_tools")
    return types


def cache_details(answer: SimulatedAnswer) -> Json:
    """The details of OpenAI's count of input tokens."""
    details = {"cached_tokens": answer.cache_read_tokens}
    if simulated_family(answer.model).charges_cache_writes:
        details["cache_write_tokens"] = answer.cache_write_tokens
    return details


def check_gpt_settings(family: SimulatedFamily, body: Json) -> None:
    """Raises RequestRefused by the rules that Chat Completions and Responses share."""
    if family.maker == "gpt" and "prompt_cache_options" in body and not family.charges_cache_writes:
        raise RequestRefused("prompt_cache_options is not supported for this model.")
    if _reasons(family, body) and body.get("temperature", 1) != 1:
        raise RequestRefused("temperature is not supported while this model reasons.")


def _reasons(family: SimulatedFamily, body: Json) -> bool:
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort")
    if effort is None:
        return family.is_from("gpt", 5, 6)  # those just before it reason only when asked to
    return family.maker == "gpt" and effort != "none"


def check_gpt_chat_settings(family: SimulatedFamily, body: Json) -> None:
    check_gpt_settings(family, body)
    if family.is_from("gpt", 5) and "max_tokens" in body:
        raise RequestRefused(
            "'max_tokens' is not supported for this model. Use 'max_completion_tokens'."
        )
    if family.is_from("gpt", 5, 4) and body.get("tools") and _reasons(family, body):
        raise RequestRefused("Function tools with reasoning need /v1/responses for this model.")
