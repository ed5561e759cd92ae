"""Harbor's tables of a task.toml: what we honour, what has no effect, and what we refuse."""

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from threeclocks.errors import BadInput
from threeclocks.spec.arm import Command, ServerName
from threeclocks.spec.files import (
    AnyCase,
    Count,
    NotNegative,
    Positive,
    Text,
    Texts,
    TomlTable,
    check_variable,
    key_error,
)

_TEMPLATE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--.*canary.*-->|#.*canary.*)[ \t]*(?:\n|\Z))+", re.I)
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([KMG])\s*", re.I)
_MB_IN = {"K": 1 / 1024, "M": 1, "G": 1024}
_COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
_LEAVE_OUT = "Leave this task out."


def _absolute(value: str) -> str:
    if not value.startswith("/") or not value.isprintable():
        raise ValueError("should be an absolute path, such as '/app'")
    return posixpath.normpath(f"/{value.lstrip('/')}")


def _image_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w.:/@-]*", value.strip(), re.ASCII) or "://" in value:
        raise ValueError("should be an image's name, such as 'registry.example/team/app:1.2'")
    return value.strip()


NetworkMode = Annotated[Literal["public", "no-network", "allowlist"], AnyCase]
ImageName = Annotated[str, AfterValidator(_image_name)]


class HarborTable(TomlTable):
    """A table of Harbor's, with keys that are refused and keys that are passed over."""

    REFUSED: ClassVar[Mapping[str, str]] = {}  # key: what it asks for
    WITHOUT_EFFECT: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def only_known(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key, what in cls.REFUSED.items():
            if data.get(key) and data[key] != "0":
                raise key_error(key, f"{what} are not supported. {_LEAVE_OUT}")
        passed_over = {*cls.REFUSED, *cls.WITHOUT_EFFECT}
        kept = {key: value for key, value in data.items() if key not in passed_over}
        return super().only_known(kept)


class Healthcheck(HarborTable):
    """`[environment.healthcheck]`: the command that says when a task's services are ready."""

    WITHOUT_EFFECT = ("start_interval_sec",)

    command: Annotated[str, Field(min_length=1)]
    interval_sec: NotNegative = 5
    timeout_sec: Positive = 30
    start_period_sec: NotNegative = 0
    retries: Count = 3

    @property
    def seconds(self) -> float:
        """The longest that Harbor would wait for it."""
        return self.start_period_sec + self.retries * (self.interval_sec + self.timeout_sec)


class HarborMcpServer(HarborTable):
    """`[[environment.mcp_servers]]`: a server in the task's own image."""

    WITHOUT_EFFECT = ("transport", "url")

    name: ServerName
    command: Command
    args: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _on_standard_input(cls, data: Any) -> Any:
        # Harbor's default is "sse", which needs a second container.
        if isinstance(data, dict) and str(data.get("transport")).strip().lower() != "stdio":
            raise key_error(
                "transport", f"MCP servers other than 'stdio' are not supported. {_LEAVE_OUT}"
            )
        return data


class Environment(HarborTable):
    """`[environment]`: the image and its resources."""

    REFUSED: ClassVar[Mapping[str, str]] = {
        "gpus": "GPUs",
        "tpu": "TPUs",
        "allowed_hosts": "lists of allowed hosts",
    }
    WITHOUT_EFFECT = ("build_timeout_sec", "storage", "storage_mb", "gpu_types")

    docker_image: ImageName | None = None
    workdir: Annotated[str, AfterValidator(_absolute)] | None = None
    os: Annotated[str, AnyCase] = "linux"
    cpus: Positive | None = None
    memory_mb: Count | None = None
    memory: str | None = None
    env: dict[str, Text] = Field(default_factory=dict)
    healthcheck: Healthcheck | None = None
    network_mode: NetworkMode | None = None
    allow_internet: bool | None = None
    mcp_servers: tuple[HarborMcpServer, ...] = ()
    skills_dir: str = ""  # in the sandbox: a folder for each skill, with its SKILL.md

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if self.os != "linux":
            raise key_error("os", f"containers other than Linux's are not supported. {_LEAVE_OUT}")
        if self.network_mode == "allowlist":
            raise key_error("network_mode", f"'allowlist' is not supported. {_LEAVE_OUT}")
        if self.memory is not None and not (_SIZE.fullmatch(self.memory) and self.megabytes):
            raise key_error("memory", "should be a size such as '2G' or '512M'.")
        return self

    @property
    def megabytes(self) -> int | None:
        size = _SIZE.fullmatch(self.memory or "")
        if self.memory_mb or not size:
            return self.memory_mb
        return int(float(size[1]) * _MB_IN[size[2].upper()])

    @property
    def network(self) -> bool | None:
        """Whether the task wants the network. None if it does not say, which to Harbor is yes."""
        return self.network_mode == "public" if self.network_mode else self.allow_internet


class HarborAgent(HarborTable):
    """`[agent]`: the agent's time limit and user."""

    REFUSED: ClassVar[Mapping[str, str]] = {"allowed_hosts": "lists of allowed hosts"}

    timeout_sec: Positive | None = None
    user: Text | None = None
    network_mode: NetworkMode | None = None


class Verifier(HarborTable):
    """`[verifier]`: how tests/test.sh is run."""

    REFUSED: ClassVar[Mapping[str, str]] = {
        "allowed_hosts": "lists of allowed hosts",
        "collect": "commands that collect artifacts",
        "environment": "tests in a container of their own",
    }

    timeout_sec: Positive = 600
    user: Text | None = None
    env: dict[str, Text] = Field(default_factory=dict)
    network_mode: NetworkMode | None = None
    environment_mode: Annotated[str, AnyCase] = "shared"

    @model_validator(mode="after")
    def _is_shared(self) -> Self:
        if self.environment_mode != "shared":
            what = self.REFUSED["environment"]
            raise key_error("environment_mode", f"{what} are not supported. {_LEAVE_OUT}")
        return self


class Solution(HarborTable):
    """`[solution]`: the variables of the reference solution."""

    env: dict[str, Text] = Field(default_factory=dict)


class Harbor(HarborTable):
    """All of Harbor's tables."""

    REFUSED: ClassVar[Mapping[str, str]] = {"steps": "tasks with several steps"}
    WITHOUT_EFFECT = (
        "version",
        "schema_version",
        "task",
        "source",
        "artifacts",
        "multi_step_reward_strategy",
    )

    environment: Environment = Field(default_factory=Environment)
    agent: HarborAgent = Field(default_factory=HarborAgent)
    verifier: Verifier = Field(default_factory=Verifier)
    solution: Solution = Field(default_factory=Solution)

    @model_validator(mode="after")
    def _one_network(self) -> Self:
        usual = "no-network" if self.environment.network is False else "public"
        for name, table in (("agent", self.agent), ("verifier", self.verifier)):
            if table.network_mode not in (None, usual):
                raise key_error(
                    f"{name}.network_mode",
                    f"a network that changes during a trial is not supported. {_LEAVE_OUT}",
                )
        return self


def refuse_other_layouts(folder: Path) -> None:
    """Raises BadInput for a task in a layout that is not supported."""
    if (folder / "task.yaml").exists() and not (folder / "task.toml").exists():
        raise BadInput(
            f"{folder / 'task.yaml'}: Terminal-Bench's older layout is not supported. "
            "Convert it with 'harbor task migrate -i OLD -o NEW'."
        )
    for path in (folder / "environment" / name for name in _COMPOSE_FILES):
        if path.exists():
            raise BadInput(f"{path}: Docker Compose is not supported. {_LEAVE_OUT}")


def without_canary(instruction: str) -> str:
    """The instruction without the lines that mark a benchmark's files, as Harbor shows it."""
    return _CANARY.sub("", instruction).strip()


def expanded(env: Mapping[str, str], allowed: Mapping[str, str], where: str) -> dict[str, str]:
    """`env` with Harbor's ${NAME} and ${NAME:-default} filled in from the `allowed` variables."""
    variables = dict(env)
    for key, value in env.items():
        check_variable(key, value, where)
        if template := _TEMPLATE.fullmatch(value):
            name, default = template.groups()
            if name not in allowed and default is None:
                raise BadInput(
                    f"{where}.{key}: this task wants your variable {name}. "
                    f"If you trust it, add --allow-env {name}."
                )
            variables[key] = allowed.get(name, default)
    return variables
