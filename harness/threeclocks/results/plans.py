"""The plans of an experiment and of a probe. The fields are those of their JSON."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import Any

from threeclocks.results.display import Displayed


@dataclass(frozen=True)
class PlannedArm(Displayed):
    """One arm of a plan."""

    arm: str
    model: str
    api: str
    base_url: str | None
    settings: dict[str, Any]
    priced: bool
    simulated: bool
    sub_agents: dict[str, str]  # their models
    agent: str | None = None  # an external agent's name, or "a command"
    tricks: dict[str, Any] = field(default_factory=dict)  # those that have no model


@dataclass(frozen=True)
class PlannedTask(Displayed):
    """One task of a plan."""

    task: str
    image_exists: bool
    recipe: str  # the fingerprint of how its image is made


@dataclass(frozen=True)
class Plan(Displayed):
    """What a run will do."""

    name: str
    trials: int
    repeats: int
    concurrency: tuple[int, ...]
    attempts: int
    seed: int
    sandbox: str
    interleaved: bool
    limits: dict[str, Any]
    budget: str | None  # how far it can be exceeded, in words
    arms: tuple[PlannedArm, ...]
    tasks: tuple[PlannedTask, ...]
    warnings: tuple[str, ...]
    _: KW_ONLY
    until_decided: bool = False  # then `trials` and `repeats` are the most that it will run
    looks: tuple[int, ...] = ()  # the repeats after which it looks for a decision
    run: str | None = None  # the run that it resumes or extends; `trials` are then the new ones
    extension: int = 0  # k, if this is that run's k-th extension
    stored_trials: int = 0  # of that run, which still count
    trials_by_arm: dict[str, dict[str, int]] = field(default_factory=dict)  # for each task
    changes: tuple[str, ...] = ()  # what it does to that run, in sentences

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class ProbedArm(Displayed):
    """One arm of a probe's plan."""

    name: str
    model: str
    api: str
    base_url: str | None
    settings: dict[str, Any]
    deployment: dict[str, Any]
    simulated: bool
    calls: int
    estimated_usd: float | None  # if every reply reaches its cap
    per_hour_usd: float | None


@dataclass(frozen=True)
class ProbePlan(Displayed):
    """What a probe will do. `output_tokens` has the cap on a reply for each input."""

    name: str
    output_tokens: dict[str, int]
    concurrency: tuple[int, ...]
    samples: int
    calls: int
    estimated_usd: float | None
    arms: tuple[ProbedArm, ...]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
