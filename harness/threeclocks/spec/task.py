"""A task folder: its instruction, its workspace and its acceptance criteria."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from threeclocks import places
from threeclocks.errors import BadInput, nearest
from threeclocks.spec.files import (
    Count,
    Number,
    OneOrMany,
    Positive,
    Text,
    Texts,
    TomlTable,
    key_error,
    not_blank,
    read_text,
    read_toml,
    validate,
)
from threeclocks.spec.harbor import Harbor, refuse_other_layouts, without_canary
from threeclocks.spec.model import Model


def _pattern(value: str) -> str:
    try:
        compiled = re.compile(value)
    except (re.error, OverflowError) as error:
        raise ValueError(f"is not a regular expression ({error}). Escape with \\.") from None
    except RecursionError:
        raise ValueError("is nested too deeply. Use fewer groups.") from None
    if compiled.search(""):
        raise ValueError("matches any text, even none. Make it demand something.")
    return value


def _inside(value: str) -> str:
    path = PurePosixPath(value.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("should be a path inside the workspace, such as 'docs/answer.md'")
    return str(path)


def _path_pattern(value: str) -> str:
    pattern = re.sub(r"^(!?)\./", r"\1/", value.strip().replace("\\", "/"))
    if not pattern.strip("!/.") or ".." in pattern.split("/"):
        raise ValueError("should be a pattern of paths inside the workspace, such as 'src/**'")
    return pattern


def _no_pasted_space(command: str) -> str:
    if "\u00a0" in re.sub(r"""'[^']*'|"[^"]*\"""", "", command):
        raise ValueError("holds a non-breaking space, as text from a page may. Type a space there")
    return command


Command = Annotated[str, Field(min_length=1), AfterValidator(_no_pasted_space)]
Pattern = Annotated[Text, Field(min_length=1), AfterValidator(_pattern)]
WorkspacePath = Annotated[str, AfterValidator(_inside)]
PathPatterns = Annotated[tuple[Annotated[Text, AfterValidator(_path_pattern)], ...], OneOrMany]


class Workspace(TomlTable):
    """`[workspace]`: the starting files and the sandbox around them."""

    sandbox: str = "python"
    dockerfile: WorkspacePath | None = None
    git: str | None = None
    commit: str | None = None
    pypi: str | None = None
    sha256: str | None = None
    install: Command | None = None
    install_files: Annotated[tuple[WorkspacePath, ...], OneOrMany] = ()
    setup: Command | None = None
    start: Command | None = None
    ready: Command | None = None
    user: Text | None = None
    env: dict[str, Text] = Field(default_factory=dict)
    cpus: Positive = 2
    memory_mb: Count = 2048
    network: bool = False

    @model_validator(mode="after")
    def _one_pinned_source(self) -> Self:
        if self.git and self.pypi:
            raise key_error("pypi", "cannot stand beside 'git'. Keep one of them.")
        if bool(self.git) != bool(self.commit):
            raise key_error("commit" if self.git else "git", "is missing: git needs both keys.")
        if bool(self.pypi) != bool(self.sha256):
            raise key_error("sha256" if self.pypi else "pypi", "is missing: pypi needs both keys.")
        if self.pypi and not re.fullmatch(r"[\w.-]+==[\w.!+-]+", self.pypi):
            raise key_error("pypi", "should pin one version, as 'name==1.2.3'.")
        if self.sha256 and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256):
            raise key_error("sha256", "should be the source package's 64 hex digits.")
        if self.install_files and not self.install:
            raise key_error("install", "is missing: 'install_files' are what that command reads.")
        return self


class Fact(TomlTable):
    """`[[accept.facts]]`: something that the document must state, and where it is written."""

    name: Text
    says: Pattern
    source: WorkspacePath | None = None
    evidence: Pattern | None = None
    rivals: Annotated[tuple[Pattern, ...], OneOrMany] = ()
    max_rivals: Annotated[int, Field(ge=0), Number] = 1

    @model_validator(mode="after")
    def _source_has_evidence(self) -> Self:
        if bool(self.source) != bool(self.evidence):
            key = "evidence" if self.source else "source"
            raise key_error(key, "is missing: a citation needs both 'source' and 'evidence'.")
        return self


class RubricItem(TomlTable):
    """`[[accept.rubric]]`: a plain sentence that the experiment's judge checks."""

    name: Annotated[Text, AfterValidator(not_blank)]
    must: Annotated[Text, AfterValidator(not_blank)]


class Accept(TomlTable):
    """`[accept]`: the criteria."""

    behaviour: Command | None = None
    regression: Command | None = None
    may_change: PathPatterns | None = None
    protect: PathPatterns = ()
    may_skip: bool = False
    document: WorkspacePath | None = None
    facts: Annotated[tuple[Fact, ...], OneOrMany] = ()
    never: Annotated[tuple[Pattern, ...], OneOrMany] = ()
    rubric: Annotated[tuple[RubricItem, ...], OneOrMany] = ()
    max_cited_lines: Count | None = None
    seconds: Positive = 600

    @model_validator(mode="after")
    def _can_reject(self) -> Self:
        if self.facts and not self.document:
            raise key_error("document", "is missing. Name the file that must state the facts.")
        if self.never and not self.document:
            raise key_error("document", "is missing. Name the file that must never state these.")
        if self.document and not (self.facts or self.rubric):
            raise key_error(
                "facts", "is missing. Add an [[accept.facts]] or [[accept.rubric]] table."
            )
        if len({item.name for item in self.rubric}) < len(self.rubric):
            raise key_error("rubric", "has two items of one name. Give each its own.")
        if not (self.behaviour or self.regression or self.document or self.rubric):
            raise key_error("behaviour", "is missing. Give a command, or 'document' and its facts.")
        for key, command in (("behaviour", self.behaviour), ("regression", self.regression)):
            if command is not None and not command.strip():
                raise key_error(key, "is empty. Give it a value.")
            if command and re.search("--junit-?xml", command) and "RESULTS" not in command:
                raise key_error(key, "sends pytest's report elsewhere. Remove --junitxml.")
        return self


class Metadata(BaseModel):
    """`[metadata]`: free-form, as in Harbor. Only these keys are read."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    tags: Texts = ()
    # Of any type, since other people's tasks may use these keys for something else.
    mined: object = False
    reviewed: object = False
    unstated_names: Texts = ()


class TaskFile(Harbor):
    """A task.toml, as the user types it: our tables beside Harbor's."""

    metadata: Metadata = Metadata()
    workspace: Workspace = Workspace()
    accept: Accept | None = None


@dataclass(frozen=True)
class Task:
    """A task that has been read and checked."""

    name: str
    folder: Path
    instruction: str
    tags: tuple[str, ...]
    workspace: Workspace
    accept: Accept
    unreviewed: bool = False  # mined, and nobody has said that it is fair
    unstated_names: tuple[str, ...] = ()
    harbor: Harbor = field(default_factory=Harbor)
    by_reward: bool = False  # judged by tests/test.sh, and `accept` is empty
    has_dockerfile: bool = False  # in environment/
    judge: Model | None = None  # the experiment's, if the task has a rubric

    @property
    def has_own_image(self) -> bool:
        named = self.harbor.environment.docker_image or self.workspace.dockerfile
        return bool(named or self.has_dockerfile)

    @property
    def may_want_network(self) -> bool:
        """Whether Harbor would give it the network only because it does not say."""
        is_stated = (
            self.harbor.environment.network is not None
            or "network" in self.workspace.model_fields_set
        )
        return self.by_reward and self.has_own_image and not is_stated

    @property
    def file(self) -> Path:
        return self.folder / "task.toml"


def load_task(folder: Path, name: str) -> Task:
    """Reads the task in `folder`. Raises BadInput for a mistake, or what is not supported."""
    file = folder / "task.toml"
    refuse_other_layouts(folder)
    parsed = validate(TaskFile, read_toml(file), file)
    instruction = read_text(folder / "instruction.md").strip()
    if not parsed.accept:
        instruction = without_canary(instruction)
    if not instruction:
        raise BadInput(f"{folder / 'instruction.md'}: is empty. Write what the agent should do.")
    metadata = parsed.metadata
    task = Task(
        name,
        folder,
        instruction,
        metadata.tags,
        _workspace(parsed, file),
        parsed.accept or Accept.model_construct(),
        unreviewed=metadata.mined is True and str(metadata.reviewed).lower() != "true",
        unstated_names=metadata.unstated_names,
        harbor=Harbor(**{key: getattr(parsed, key) for key in Harbor.model_fields}),
        by_reward=not parsed.accept,
        has_dockerfile=(folder / "environment/Dockerfile").exists(),
    )
    _require_one_image(task)
    _require_one_judge(task)
    return task


def read_tags(folder: Path) -> tuple[str, ...] | None:
    """A task's tags, whether or not the rest of it is supported. None if they cannot be read."""
    file = folder / "task.toml"
    try:
        return validate(Metadata, read_toml(file).get("metadata", {}), file).tags
    except BadInput:
        return None


def _workspace(parsed: TaskFile, file: Path) -> Workspace:
    """The task's `[workspace]`, with what Harbor's tables say of the same things."""
    environment, check = parsed.environment, parsed.environment.healthcheck
    from_harbor = {
        "cpus": ("environment.cpus", environment.cpus),
        "memory_mb": ("environment.memory_mb", environment.megabytes),
        "network": ("environment.network_mode", environment.network),
        "ready": ("environment.healthcheck", check.command if check else None),
        "user": ("agent.user", parsed.agent.user),
    }
    given = {}
    for key, (harbors_key, value) in from_harbor.items():
        if value is None:
            continue
        if key in parsed.workspace.model_fields_set:
            raise BadInput(f"{file}: workspace.{key}: cannot stand beside {harbors_key}. Keep one.")
        given[key] = value
    return parsed.workspace.model_copy(update=given)


def _require_one_image(task: Task) -> None:
    spec, environment = task.workspace, task.harbor.environment
    sandboxes = [folder.name for folder in places.SANDBOXES.iterdir() if folder.is_dir()]
    if spec.sandbox not in sandboxes:
        raise BadInput(
            f"{task.file}: workspace.sandbox: unknown. {nearest(spec.sandbox, sandboxes)}"
        )
    ways = {
        "workspace.sandbox": "sandbox" in spec.model_fields_set,
        "workspace.dockerfile": spec.dockerfile,
        "environment.docker_image": environment.docker_image,
        "environment/Dockerfile": task.has_dockerfile and not environment.docker_image,
    }
    if len(given := [key for key, value in ways.items() if value]) > 1:
        raise BadInput(f"{task.file}: {given[0]}: cannot stand beside {given[1]}. Keep one.")
    if not given and task.by_reward and (task.folder / "environment").exists():
        raise BadInput(
            f"{task.folder / 'environment/Dockerfile'}: is missing. "
            "Write it, or name an image in environment.docker_image."
        )
    if environment.workdir == "/" and not (task.by_reward and task.has_own_image):
        raise BadInput(f"{task.file}: environment.workdir: cannot be '/'. Name a folder.")


def _require_one_judge(task: Task) -> None:
    if task.by_reward and not (task.folder / "tests/test.sh").is_file():
        raise BadInput(
            f"{task.file}: accept: is missing. Add it, or a tests/test.sh that writes a reward."
        )
    if not task.by_reward and (keys := task.harbor.verifier.model_dump(exclude_defaults=True)):
        raise BadInput(
            f"{task.file}: verifier.{next(iter(keys))}: has no effect beside [accept]. Keep one."
        )
