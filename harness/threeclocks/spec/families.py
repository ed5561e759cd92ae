"""What Claude's and OpenAI's models take, told from their names under any provider.

The rules follow each maker's documentation. A model that is newer than any named here is taken to
be like the latest of its line.
"""

import functools
import re
from dataclasses import dataclass
from typing import Literal

Version = tuple[int, int]

_LINES = "opus|sonnet|haiku|fable|mythos"
_VERSION = r"(?P<major>\d)(?:[-.](?P<minor>\d{1,2}))?(?!\d)"  # a date is no minor version
_CLAUDE = re.compile(rf"claude-(?P<line>{_LINES})-{_VERSION}")
_CLAUDE_VERSION_FIRST = re.compile(rf"claude-{_VERSION}-(?P<line>{_LINES})")
_GPT = re.compile(r"(?:^|[/.:])gpt-(?P<major>[5-9])(?:\.(?P<minor>\d+))?(?P<line>[-:].*)?$")
_O_SERIES = re.compile(r"(?:^|/)o[134](?:-|$)")
# Open models are often named after the one whose replies they were trained on.
_IMITATION = re.compile(r"distil|gguf|\b\d+b\b")
_ALL_EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Claude:
    """One of Anthropic's models."""

    line: str
    version: Version

    @property
    def max_output_tokens(self) -> int:
        if self.version >= (4, 6):
            return 128_000
        if self.version < (3, 7):
            return 8192 if self.version == (3, 5) else 4096
        return 32_000 if self.line == "opus" and self.version < (4, 5) else 64_000

    @property
    def thinking_off(self) -> Literal["disabled", "between_tools"] | None:
        """The `thinking.type` that turns thinking off. None: it always thinks."""
        if self.line in ("fable", "mythos") or (self.line == "opus" and self.version >= (5, 5)):
            return None
        return "between_tools" if self.line == "sonnet" and self.version >= (5, 5) else "disabled"

    @property
    def binds_thinking(self) -> bool:
        """Whether it refuses its own thinking back once anything before that has been edited."""
        return self.version >= ((5, 1) if self.line in ("fable", "mythos") else (5, 5))

    @property
    def clears_results(self) -> bool:
        """Whether it takes the edit `clear_tool_uses_20250919`."""
        return self.version >= (4, 0)

    @property
    def compacts(self) -> bool:
        """Whether it takes the request's field `compaction`."""
        return self.version >= (4, 6)

    @property
    def efforts(self) -> tuple[str, ...] | None:
        """The efforts that it takes. None for a retired model, which is left unchecked."""
        if self.version >= (4, 7):
            return _ALL_EFFORTS
        if self.version == (4, 6):
            return ("low", "medium", "high", "max")
        if self.version == (4, 5):
            return {"opus": ("low", "medium", "high"), "haiku": ()}.get(self.line)
        return None


@dataclass(frozen=True)
class Gpt:
    """One of OpenAI's reasoning models. The o-series has the version (0, 0)."""

    line: str  # what follows the version, such as "-sol"
    version: Version

    @property
    def always_reasons(self) -> bool:
        if self.version < (5, 1) or any(word in self.line for word in ("-pro", "-chat", "-astra")):
            return True
        if "-codex" in self.line:
            return self.version < (5, 3)
        return "-sol" in self.line and self.version >= (6, 1)

    def reasons_at(self, effort: str | None) -> bool:
        if effort is None:
            return self.always_reasons or self.version >= (5, 5)
        return effort != "none"

    @property
    def has_cache_breakpoints(self) -> bool:
        return self.version >= (5, 6)

    @property
    def compacts(self) -> bool:
        """Whether it is sent the item `compaction_trigger`. The SDK names no first model."""
        return self.version >= (5, 4)


Family = Claude | Gpt


@functools.lru_cache(maxsize=256)
def family_of(model_id: str) -> Family | None:
    """The family that a model's name shows, if it is Claude's or one of OpenAI's that reason."""
    name = model_id.lower()
    if _IMITATION.search(name):
        return None
    if match := _CLAUDE.search(name) or _CLAUDE_VERSION_FIRST.search(name):
        return Claude(match["line"], _version(match))
    if (match := _GPT.search(name)) and "gpt-5-chat" not in name:  # that one does not reason
        return Gpt(match["line"] or "", _version(match))
    return Gpt("", (0, 0)) if _O_SERIES.search(name) else None


def is_claude(model_id: str) -> bool:
    """Whether a model is Claude, also where a gateway's name for it gives no version."""
    name = model_id.lower()
    return ("claude" in name or "anthropic" in name) and not _IMITATION.search(name)


def _version(match: re.Match[str]) -> Version:
    return int(match["major"]), int(match["minor"] or 0)
