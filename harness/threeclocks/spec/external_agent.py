"""An external agent: the `agent` of an arm, with a ready-made one's defaults filled in."""

import functools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from threeclocks.errors import BadInput, nearest
from threeclocks.spec.arm import AgentTable, ModelTable
from threeclocks.spec.files import check_variable
from threeclocks.spec.given_files import GivenFile, read_files
from threeclocks.spec.model import Model, resolve
from threeclocks.spec.providers import CUSTOM, Api, Json

# The trial sets these for the agent's command.
_RESERVED_VARIABLES = re.compile(
    r"MODEL|API|INSTRUCTION|AGENT_DIR|TOOL_SECONDS|(OPENAI|ANTHROPIC)_(BASE_URL|API_KEY)"
)
_IN_THE_REQUEST = """effort thinking speed service_tier max_tokens temperature cache_ttl
    instructions extra_body""".split()  # noqa: SIM905


@dataclass(frozen=True)
class ExternalAgentSpec:
    """How an external agent is installed and started. `where` begins its messages."""

    where: str
    name: str | None  # of a ready-made one
    version: str | None
    install: str
    command: str
    env: Mapping[str, str]
    files: tuple[GivenFile, ...]

    @property
    def takes_mcp_servers(self) -> bool:
        """Whether it is ready-made with a client for them, or its command reads $MCP_CONFIG."""
        return self.name in ("claude-code", "codex") or "MCP_CONFIG" in self.command


@functools.cache
def _data() -> Json:
    return tomllib.loads(Path(__file__).with_name("agents.toml").read_text(encoding="utf-8"))


def _preset(name: str, version: str | None) -> Json:
    """A ready-made agent's defaults, with those of an older release where `version` is one."""
    preset: Json = _data()["agents"][name]
    numbers = [int(number) for number in re.findall(r"\d+", version or preset["version"])]
    if "older" in preset and numbers < preset["older"]["before"]:
        return {**preset, **preset["older"]}
    return preset


def read_external_agent(table: AgentTable, base: Path, where: str) -> ExternalAgentSpec:
    """An arm's `agent`, over the defaults of the ready-made agent that it names."""
    known = _data()["agents"]
    if table.name and table.name not in known:
        raise BadInput(
            f"{where}: there is no such ready-made agent. {nearest(table.name, known)} "
            'For your own, write agent = { install = "…", command = "…" }.'
        )
    preset = _preset(table.name, table.version) if table.name else {}
    version, install = table.version or preset.get("version"), table.install or ""
    if preset:
        # The user's commands run without the prelude's `set -e`, as they would alone.
        own_install = f"\nset +e\n{install}" if install else ""
        install = f"export VERSION={version}\n{_data()['prelude']}{preset['install']}{own_install}"
    command = table.command or f"{preset['command']} {preset.get('args', '')}"
    for name, value in table.env.items():
        if _RESERVED_VARIABLES.fullmatch(name):
            raise BadInput(f"{where}.env.{name}: is set by threeclocks itself. Remove it.")
        check_variable(name, value, f"{where}.env")
    return ExternalAgentSpec(
        where=where,
        name=table.name,
        version=version,
        install=install,
        command=f"{command.rstrip()} {table.args}".rstrip(),
        env={**preset.get("env", {}), **table.env},
        files=read_files(table.files, base, f"{where}.files"),
    )


def behind_the_proxy(table: ModelTable, agent: str | None, base: Path, where: str) -> Model:
    """Resolves a model whose requests an external agent writes, so it can take no settings."""
    for key in sorted(table.model_fields_set):
        if key in _IN_THE_REQUEST or (key == "cache" and table.cache != "shared"):
            raise BadInput(
                f"{where}.{key}: the agent writes its own requests, and they pass unchanged. "
                "Remove it, and set it in the agent's 'args', 'env' or 'files'."
            )
    table = table.model_copy(update={"cache": "shared"})
    model = resolve(table, base, where)
    if model.provider.cloud:
        raise BadInput(
            f"{where}.model: the proxy cannot sign an agent's requests for {model.provider.name}. "
            "Use the model maker's own service, or a gateway with 'base_url'."
        )
    apis: list[Api] = _data()["agents"][agent]["apis"] if agent else [model.api]
    if model.api in apis:
        return model
    may_speak_any_api = model.provider is CUSTOM or model.provider.name == "simulated"
    both_are_openais = "anthropic" not in (model.api, apis[0])
    if table.api or not (may_speak_any_api or both_are_openais):
        raise BadInput(
            f"{where}.model: {agent} speaks {' or '.join(apis)}, and {model.name} is served "
            f"in {model.api}. Choose another model, or give the 'base_url' and 'api' of a server "
            "that speaks it."
        )
    return resolve(table.model_copy(update={"api": apis[0]}), base, where)
