"""An experiment file: tasks × arms × repeats × concurrency levels."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from threeclocks.errors import BadInput
from threeclocks.spec.arm import ArmTable, ModelTable
from threeclocks.spec.catalog import find_tasks
from threeclocks.spec.external_agent import ExternalAgentSpec, behind_the_proxy, read_external_agent
from threeclocks.spec.files import (
    AnyCase,
    Count,
    Number,
    OneOrMany,
    Positive,
    Text,
    Texts,
    TomlTable,
    key_error,
    read_toml,
    validate,
)
from threeclocks.spec.model import Model, resolve
from threeclocks.spec.providers import merged
from threeclocks.spec.task import Task
from threeclocks.spec.tricks import arm_tricks
from threeclocks.spec.tricks.arm_tricks import ArmTricks
from threeclocks.spec.tricks.like import with_copied_keys
from threeclocks.text import listed

SandboxKind = Literal["docker", "local"]


class Limits(TomlTable):
    """`[limits]`: what ends a request, an attempt, a trial or the run."""

    turns: Count = 50  # for each attempt
    seconds: Positive = 1800  # for each trial
    tool_seconds: Positive = 600
    budget_usd: Positive | None = None  # for the run
    retries: Annotated[int, Field(ge=0), Number] = 5  # of one request
    stall_seconds: Positive = 300  # of silence from a model


class ToolKinds(TomlTable):
    """The user's own commands, by how they start."""

    test: Texts = ()
    build: Texts = ()
    install: Texts = ()
    lint: Texts = ()
    agent: Texts = ()
    mcp: Texts = ()
    sleep: Texts = ()
    network: Texts = ()
    vcs: Texts = ()
    search: Texts = ()
    read: Texts = ()
    edit: Texts = ()
    other: Texts = ()


def _as_share(value: Any) -> Any:
    """A share from 0 to 1, which may be typed as "10%"."""
    with suppress(TypeError, ValueError):
        is_percent = isinstance(value, str) and value.rstrip().endswith("%")
        share = float(value.rstrip("% ")) / 100 if is_percent else float(value)
        if 0 <= share < 1 and not isinstance(value, bool):
            return share
    raise ValueError('should be a share from 0 to below 1, such as 0.1 or "10%" for 10 points')


def _hyphenated(value: Any) -> Any:
    return "-".join(value.lower().replace("_", " ").split()) if isinstance(value, str) else value


class Decide(TomlTable):
    """`[decide]`: what makes a candidate worth a swap. A key that is left out has its default."""

    goal: Annotated[Literal["time", "cost"], AnyCase] | None = None
    rate_loss: Annotated[float, BeforeValidator(_as_share)] | None = None
    scope: (
        Annotated[Literal["these-tasks", "tasks-like-these"], BeforeValidator(_hyphenated)] | None
    ) = None


def _named(arms: dict[str, ArmTable]) -> dict[str, ArmTable]:
    for name in arms:
        if not name.strip() or not name.isprintable():
            raise key_error(name, "cannot be the name of an arm. Use printable characters.")
    return arms


class ExperimentFile(TomlTable):
    """An experiment file, as the user types it."""

    name: Text | None = None
    tasks: Annotated[Texts, Field(min_length=1)]
    repeats: Count = 1
    concurrency: Annotated[tuple[Count, ...], OneOrMany, Field(min_length=1)] = (1,)
    attempts: Count = 1
    seed: Annotated[int, Number] = 1
    sandbox: Annotated[SandboxKind, AnyCase] = "docker"
    limits: Limits = Field(default_factory=Limits)
    decide: Decide = Field(default_factory=Decide)
    judge: ModelTable | None = None
    tool_kinds: ToolKinds = Field(default_factory=ToolKinds)
    arms: Annotated[
        dict[str, ArmTable],
        BeforeValidator(with_copied_keys),
        Field(min_length=1),
        AfterValidator(_named),
    ]


@dataclass(frozen=True)
class Arm:
    """One thing under test, with each of its models resolved."""

    name: str
    agents: Mapping[str, Model]  # "main" first, then those of its tricks, or "side-1"…
    tricks: ArmTricks
    external_agent: ExternalAgentSpec | None = None  # in place of our own agent
    like: str | None = None  # the arm whose keys it copied

    @property
    def model(self) -> Model:
        return self.agents["main"]

    @property
    def models(self) -> tuple[Model, ...]:
        return tuple(self.agents.values())


@dataclass(frozen=True)
class Experiment:
    """An experiment with its tasks found and its arms resolved. `origin` begins its messages."""

    origin: str
    name: str
    tasks: tuple[Task, ...]
    arms: tuple[Arm, ...]
    repeats: int
    concurrency: tuple[int, ...]
    attempts: int
    seed: int
    sandbox: SandboxKind
    limits: Limits
    tool_kinds: Mapping[str, tuple[str, ...]]
    source: Mapping[str, Any] | None = None  # for `reload`: never a key or a header
    decide: Mapping[str, Any] = field(default_factory=dict)  # the keys that `[decide]` gave
    named_judge: Model | None = None  # that of `[judge]`, whether or not a task needs it

    @property
    def judge(self) -> Model | None:
        """The one judge of all the rubrics. None if no task has a rubric."""
        return next((task.judge for task in self.tasks if task.judge), None)

    def attempts_at(self, task: Task) -> int:
        """How many attempts a task gets.

        A Harbor task gets one, since its verdict leaves its tests in the agent's sandbox.
        """
        return 1 if task.by_reward else self.attempts


Source = str | os.PathLike[str] | Mapping[str, Any] | Experiment


def load(experiment: Source) -> Experiment:
    """An experiment from its file, or from a dict of its keys."""
    if isinstance(experiment, Experiment):
        return experiment
    if isinstance(experiment, Mapping):
        return build_experiment(experiment, Path.cwd(), "the experiment")
    return load_experiment(Path(experiment))


def load_experiment(
    file: Path | None, options: Mapping[str, Any] | None = None, folder: Path | None = None
) -> Experiment:
    """An experiment from a file, command-line `options` or both.

    Paths in the options are relative to `folder`.
    """
    options, folder = options or {}, folder or Path.cwd()
    if file is None:
        experiment = build_experiment(options, folder, "the command line")
    else:
        data = merged({"name": file.stem, **read_toml(file)}, dict(options))
        tasks_base = folder if "tasks" in options else None
        experiment = build_experiment(data, file.absolute().parent, str(file), tasks_base)
    path = str(file.absolute()) if file else None
    source = {"file": path, "options": options, "folder": str(folder)}
    return replace(experiment, source=source)


def reload(source: Mapping[str, Any], file: Path | None, options: Mapping[str, Any]) -> Experiment:
    """The experiment of an earlier run as it stands now, with what was typed this time."""
    if file is None and source["file"]:
        file = Path(source["file"])
    folder = None if "tasks" in options else Path(source["folder"])
    return load_experiment(file, {**source["options"], **options}, folder)


def build_experiment(
    data: Mapping[str, Any], base: Path, origin: str, tasks_base: Path | None = None
) -> Experiment:
    """An experiment from the keys of its file. Paths in them are relative to `base`."""
    typed = validate(ExperimentFile, data, origin)
    arms = tuple(_arm(name, table, base, origin) for name, table in typed.arms.items())
    tasks = find_tasks(typed.tasks, tasks_base or base, f"{origin}: tasks")
    judge = _judge(typed.judge, base, origin) if typed.judge else None
    experiment = Experiment(
        origin=origin,
        name=typed.name or "experiment",
        tasks=with_judge(tasks, judge, origin),
        arms=arms,
        repeats=typed.repeats,
        concurrency=tuple(sorted(set(typed.concurrency))),
        attempts=typed.attempts,
        seed=typed.seed,
        sandbox=typed.sandbox,
        limits=typed.limits,
        tool_kinds=typed.tool_kinds.model_dump(exclude_defaults=True),
        decide=typed.decide.model_dump(exclude_none=True),
        named_judge=judge,
    )
    _check_tricks(experiment)
    return experiment


def with_judge(tasks: Sequence[Task], judge: Model | None, origin: str) -> tuple[Task, ...]:
    """The tasks, with the judge in each that has a rubric. Raises BadInput if it is missing."""
    if judge is None and (names := [task.name for task in tasks if task.accept.rubric]):
        raise BadInput(
            f"{origin}: judge: is missing, and {listed(names, 3)} cannot be judged without one. "
            'Add a table [judge] with model = "PROVIDER/MODEL".'
        )
    return tuple(replace(task, judge=judge) if task.accept.rubric else task for task in tasks)


def _judge(table: ModelTable, base: Path, origin: str) -> Model:
    judge = resolve(table, base, f"{origin}: judge")
    if judge.per_hour_usd is not None:
        raise BadInput(
            f"{origin}: judge.price: cannot be by the hour, since no trial's share could pay for "
            "it. Give a price for its tokens, or none."
        )
    return judge


def _check_tricks(experiment: Experiment) -> None:
    attempts = max(map(experiment.attempts_at, experiment.tasks))
    for arm in experiment.arms:
        where = arm.model.where
        if escalation := arm.tricks.escalation:
            arm_tricks.check_escalation(escalation, attempts, experiment.limits.turns, where)
        arm_tricks.check_servers(arm.tricks, arm.external_agent, experiment.tasks, where)


def _arm(name: str, table: ArmTable, base: Path, origin: str) -> Arm:
    where = f"{origin}: arms.{name}"
    tricks = arm_tricks.read_tricks(table, base, where)
    if agent_table := table.agent:
        external = read_external_agent(agent_table, base, f"{where}.agent")
        agents = {"main": behind_the_proxy(table, external.name, base, where)}
        for number, side in enumerate(agent_table.side_models, 1):
            place = f"{where}.agent.side_models[{number}]"
            agents[f"side-{number}"] = behind_the_proxy(side, external.name, base, place)
        return Arm(name, agents, tricks, external, table.like)
    agents = arm_tricks.builtin_agents(table, base, where)
    for model in agents.values():
        # A gateway may pass the request on in the other dialect.
        direct = model.provider.cloud or (
            model.provider.name == "openai" and not model.table.base_url
        )
        if direct and model.refuses_tools:
            raise BadInput(
                f"{model.where}.api: {model.name} takes no tools in openai-chat while it reasons. "
                "Remove it, to use openai-responses."
            )
    return Arm(name, agents, tricks, like=table.like)
