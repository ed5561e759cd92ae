"""`[arms.NAME]`, as the user types it."""

import json
import math
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from threeclocks.spec.faults import TypedFault
from threeclocks.spec.files import (
    AnyCase,
    Count,
    NotNegative,
    OneOrMany,
    Positive,
    Text,
    Texts,
    TomlTable,
    key_error,
)
from threeclocks.spec.providers import Api

DEFAULT_SCRIPT = "careful"
# Parts of a request that the measurement depends on.
_RESERVED_FIELDS = ("model", "messages", "input", "system", "instructions", "tools", "stream", "n")


def _looks_like_a_key(text: str) -> bool:
    """Whether `text`, which has the form of a variable's name, is more likely a secret."""
    return any(len(part) >= 20 and re.search(r"\d|[a-z].*[A-Z]", part) for part in text.split("_"))


def _variable(value: str) -> str:
    name = value.strip().removeprefix("$").removeprefix("{").removesuffix("}")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or _looks_like_a_key(name):
        raise ValueError(
            "should be the name of an environment variable, such as MY_KEY, not its value. "
            "If this is a key, take it out of the file and export it"
        )
    return name


def _url(value: str) -> str:
    import httpx2  # slow to load, and stricter about hosts than urlsplit

    value = value.strip()
    try:
        parts = urlsplit(value)
        httpx2.URL(value)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, httpx2.InvalidURL):
        is_valid = False
    if not is_valid or re.search(r"\s", value):
        raise ValueError("should be a URL, such as 'http://127.0.0.1:8000/v1'")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("should hold no password or query. Use 'headers_env' and 'query'")
    return parts.geturl().rstrip("/")


def _header_name(value: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", value, re.ASCII):
        raise ValueError("is not a header's name. Use letters, digits and hyphens")
    if value.lower() in ("content-length", "transfer-encoding"):
        raise ValueError("is set by threeclocks itself. Remove it")
    return value


def _header_value(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("should be one line of ASCII")
    return value.strip()


def _thinking(value: Any) -> Any:
    word = str(value).strip().lower()
    if word in ("true", "on", "adaptive", "false", "off"):
        return "off" if word in ("false", "off") else "on"
    if word.isdecimal() and int(word) > 0:
        return int(word)
    raise ValueError("should be true, false, or a budget in tokens such as 4096")


def _extra_body(value: dict[str, Any]) -> dict[str, Any]:
    if taken := [key for key in value if key in _RESERVED_FIELDS]:
        raise key_error(taken[0], "is set by threeclocks itself. Remove it.")
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("should hold only what JSON can. Put dates in quotes") from None
    return value


Variable = Annotated[str, AfterValidator(_variable)]
Url = Annotated[str, AfterValidator(_url)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Word = Annotated[str, AnyCase, Field(min_length=1)]
Usd = Annotated[NotNegative, Field(le=1_000_000)]  # far more would overflow the database's sums
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Price(TomlTable):
    """USD for a million tokens, or for an hour of one's own hardware."""

    input: Usd | None = None
    output: Usd | None = None
    cache_read: Usd | None = None
    cache_write: Usd | None = None
    cache_write_1h: Usd | None = None
    per_hour: Usd | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.per_hour is None:
            for key in ("input", "output"):
                if getattr(self, key) is None:
                    raise key_error(key, "is missing. Give it in USD for a million tokens.")
        elif len(self.model_fields_set) > 1:
            raise key_error("per_hour", "cannot stand beside prices for tokens. Keep one kind.")
        return self


class DeploymentTable(TomlTable):
    """`deployment`: how a model is served, as far as the user knows."""

    weights: Text | None = None
    precision: Text | None = None
    hardware: Text | None = None
    interconnect: Text | None = None
    runtime: Text | None = None
    context: Count | None = None
    parameters_b: Positive | None = None  # billions
    active_parameters_b: Positive | None = None
    bits: Positive | None = None  # for each weight, where `precision` does not say
    memory_gb: Positive | None = None
    bandwidth_gb_per_s: Positive | None = None

    @model_validator(mode="after")
    def _active_within_total(self) -> Self:
        if (self.active_parameters_b or 0) > (self.parameters_b or math.inf):
            raise key_error(
                "active_parameters_b", "is more than 'parameters_b'. Both are billions."
            )
        return self


class Simulation(TomlTable):
    """How a `simulated/NAME` model behaves."""

    ttft: NotNegative = 0.5
    tokens_per_s: Positive = 100
    input_tokens_per_s: Positive | None = None  # input that is not cached adds to `ttft`
    context: Count | None = None  # a prompt of more tokens is refused
    script: str = DEFAULT_SCRIPT
    slots: Count | None = None  # replies at once; further requests queue
    faults: Annotated[tuple[TypedFault, ...], OneOrMany] = ()


class ModelTable(TomlTable):
    """A model: where it is served, and its settings."""

    model: Annotated[Text, AfterValidator(str.strip), Field(min_length=1)]
    api: Annotated[Api, AnyCase] | None = None
    base_url: Url | None = None
    api_key_env: Variable | None = None
    api_key_command: Annotated[str, Field(min_length=1)] | None = None
    headers: dict[HeaderName, Annotated[Text, AfterValidator(_header_value)]] = Field({})
    headers_env: dict[HeaderName, Variable] = Field({})
    query: dict[str, Text] = Field({})
    ca_bundle: str | None = None
    requests_per_minute: Positive | None = None
    region: Word | None = None
    project: Text | None = None
    price: Price | None = None
    deployment: DeploymentTable | None = None
    metrics_url: Annotated[tuple[Url, ...], OneOrMany] = ()
    simulate: Simulation | None = None

    effort: Annotated[Effort, AnyCase] | None = None
    thinking: Annotated[Literal["on", "off"] | int, BeforeValidator(_thinking)] | None = None
    speed: Annotated[Literal["standard", "fast"], AnyCase] | None = None
    service_tier: Word | None = None
    max_tokens: Count | None = None
    temperature: NotNegative | None = None
    cache: Annotated[Literal["cold", "shared", "off"], AnyCase] = "cold"
    cache_ttl: Annotated[Literal["5m", "1h"], AnyCase] | None = None
    instructions: str | None = None
    extra_body: Annotated[dict[str, Any], AfterValidator(_extra_body)] = Field({})

    @model_validator(mode="before")
    @classmethod
    def _no_key_in_the_file(cls, data: Any) -> Any:
        if isinstance(data, dict) and "api_key" in data:
            raise key_error("api_key", "keys stay out of files. Name a variable in 'api_key_env'.")
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.api_key_env and self.api_key_command:
            raise key_error("api_key_command", "cannot stand beside 'api_key_env'. Keep one.")
        if self.cache_ttl and self.cache == "off":
            raise key_error("cache_ttl", 'has no effect with cache = "off". Remove one of them.')
        return self


class SearchTable(ModelTable):
    """`[arms.NAME.search]`: a sub-agent that searches the workspace.

    With the mode `explicit` the main agent is told to use it. With `implicit` it is only offered.
    """

    mode: Annotated[Literal["explicit", "implicit"], AnyCase] = "explicit"


class ReviewTable(ModelTable):
    """`[arms.NAME.review]`: a sub-agent that reads the work, and may send it back."""

    rounds: Count = 1  # reviews in each attempt, at most


class EscalateTable(ModelTable):
    """`[arms.NAME.escalate]`: a model that takes over from the main one."""

    after_turns: Count | None = None  # and always after a rejected attempt
    fresh: bool = False  # a clean workspace and conversation


class InlineFile(TomlTable):
    """A file that is given by its text."""

    text: str


def _table_of(key: str) -> BeforeValidator:
    """Lets one word stand for a table with that one key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _source(value: Any) -> Any:
    return value if isinstance(value, str) else InlineFile.model_validate(value)


def _server_name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]+([-_][A-Za-z0-9]+)*", value) or len(value) > 32:
        raise ValueError(
            "cannot name a server. Use up to 32 letters and digits, with single - or _ between them"
        )
    return value


Files = dict[str, Annotated[str | InlineFile, BeforeValidator(_source)]]
Command = Annotated[str, AfterValidator(str.strip), Field(min_length=1)]
ServerName = Annotated[str, AfterValidator(_server_name)]


class ContextTable(TomlTable):
    """`context`: how the conversation is kept short."""

    keep_results: Count | None = None  # older tool results are cleared
    result_chars: Annotated[Count, Field(ge=100)] | None = None
    compact_at: Annotated[Count, Field(ge=1000)] | None = None  # tokens
    compact_by: Annotated[ModelTable, _table_of("model")] | None = None  # None: the model itself
    native: bool = True  # whether a provider's own way of clearing and compacting is used

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.compact_by and not self.compact_at:
            raise key_error("compact_at", "is missing. Give the size in tokens, for 'compact_by'.")
        if not (self.keep_results or self.result_chars or self.compact_at):
            raise ValueError("does nothing. Give 'keep_results', 'result_chars' or 'compact_at'.")
        return self


class McpTable(TomlTable):
    """`[arms.NAME.mcp.SERVER]`: an MCP server that runs inside the sandbox."""

    install: str = ""
    command: Command
    args: Texts = ()  # each is quoted, and added to `command`
    env: dict[str, Text] = Field({})
    index: Command | None = None  # run in each trial, before the server starts
    leaves: Texts = ()  # its own files and folders in the workspace, which are not judged
    start_seconds: Positive = 30

    @classmethod
    def only_known(cls, data: Any) -> Any:
        if isinstance(data, dict) and "url" in data:
            raise key_error(
                "url", "a server runs in the sandbox, on standard input and output. Give 'command'."
            )
        return super().only_known(data)


class AgentTable(TomlTable):
    """An external agent: a ready-made one by its `name`, or any `command`."""

    name: Word | None = None
    version: Annotated[Text, Field(pattern=r"^[\w.+!-]+$")] | None = None
    install: str | None = None
    command: Command | None = None
    args: str = ""
    env: dict[str, Text] = Field({})
    files: Files = Field({})
    side_models: Annotated[tuple[Annotated[ModelTable, _table_of("model")], ...], OneOrMany] = ()

    @model_validator(mode="after")
    def _names_an_agent(self) -> Self:
        if not (self.name or self.command):
            raise key_error("command", "is missing. Add it, or the 'name' of a ready-made agent.")
        if self.version and not self.name:
            raise key_error("version", "is for a ready-made agent. Remove it.")
        return self


class ArmTable(ModelTable):
    """An arm: the main agent's model and its tricks, for our agent or an external one."""

    like: Text | None = None  # `tricks/like.py` has already copied that arm's keys
    files: Files = Field({})
    context: ContextTable | None = None
    mcp: dict[ServerName, McpTable] = Field({})
    search: SearchTable | None = None
    review: ReviewTable | None = None
    plan: ModelTable | None = None
    advisor: ModelTable | None = None
    escalate: EscalateTable | None = None
    agent: Annotated[AgentTable, _table_of("name")] | None = None

    @classmethod
    def only_known(cls, data: Any) -> Any:
        has_external_agent = isinstance(data, dict) and "agent" in data
        if not has_external_agent:
            return super().only_known(data)
        for key in data:
            if key in ("search", "review", "plan", "advisor", "escalate", "context"):
                raise key_error(key, "is a part of our agent, not of the arm's 'agent'. Keep one.")
            if key in AgentTable.model_fields and key not in cls.model_fields:
                raise key_error(key, f'belongs inside: agent = {{ name = "…", {key} = … }}.')
        return super().only_known(data)
