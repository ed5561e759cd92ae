"""A run's conditions: what it was planned with, and where it ran.

They are stored as JSON on the run's first span, and each kind of run writes its own keys:

    experiment  tasks, repeats, concurrency, attempts, seed, sandbox, limits, arms, host, versions,
                command, source, identity; and where they apply, decide, looks and extensions
    extended    an experiment's keys, and where they apply, drift_trials and left_out
    rejudge     an experiment's keys, and `rejudge_of`
    replay      an experiment's keys without `identity`, and with `replay_of` and `change`
    probe       its plan, which has `arms` and `output_tokens`, and the host's name
    record      tasks, concurrency, arms, command, host, versions
    ingest      tasks, concurrency, arms

An export without content also drops `source` and most of each arm's text. This module is the only
reader of those keys. What a run did not store is None or empty here.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from threeclocks.spans import names
from threeclocks.spans.names import MAIN_AGENT

JsonObject = Mapping[str, Any]
Goal = Literal["time", "cost"]
DecisionScope = Literal["these-tasks", "tasks-like-these"]

# Each of these is a trick of the same name, but for `compact`, which is a part of `context`.
SUB_AGENTS = (
    *(names.SEARCH_AGENT, names.REVIEW_AGENT, names.PLAN_AGENT),
    *(names.ADVISOR_AGENT, names.ESCALATE_AGENT, names.COMPACT_AGENT),
)
_TRICKS = ("files", "context", "mcp", *(name for name in SUB_AGENTS if name != names.COMPACT_AGENT))


def arm_key(name: str) -> str:
    """The key of an arm in an identity."""
    return f"arms.{name}"


def task_key(name: str) -> str:
    """The key of a task in an identity."""
    return f"task {name}"


def arms_run_alone(concurrency: Sequence[int], *, has_hourly_price: bool) -> bool:
    """Whether the arms take turns, in place of being interleaved.

    A sweep of concurrency and a price by the hour both measure an arm under load, so each arm must
    have the whole concurrency to itself.
    """
    return has_hourly_price or len(concurrency) > 1


@dataclass(frozen=True, slots=True)
class DecisionRule:
    """An experiment's `[decide]`, with the defaults for what it leaves out."""

    goal: Goal = "time"  # per accepted task
    rate_loss: float = 0.1  # the most accepted rate that is worth giving up for it
    scope: DecisionScope = "these-tasks"


@dataclass(frozen=True, slots=True)
class ModelConditions:
    """The model of one agent, and how it was served."""

    name: str | None = None
    api: str | None = None
    base_url: str | None = None
    settings: JsonObject = field(default_factory=dict)
    price: JsonObject = field(default_factory=dict)  # only one that the experiment gave
    deployment: JsonObject = field(default_factory=dict)
    instructions_fingerprint: str | None = None

    @classmethod
    def parse(cls, stored: JsonObject) -> Self:
        return cls(
            name=stored.get("model"),
            api=stored.get("api"),
            base_url=stored.get("base_url"),
            settings=stored.get("settings") or {},
            price=stored.get("price") or {},
            deployment=stored.get("deployment") or {},
            instructions_fingerprint=stored.get("instructions_fingerprint"),
        )

    @property
    def is_hourly(self) -> bool:
        """Whether its hardware is paid by the hour."""
        return "per_hour" in self.price

    @property
    def cache_mode(self) -> str:
        return str(self.settings.get("cache", "cold"))


@dataclass(frozen=True, slots=True)
class ExternalAgentConditions:
    """An agent that is not threeclocks' own."""

    name: str | None
    command: str | None
    fingerprint: str | None = None


@dataclass(frozen=True, slots=True)
class ArmConditions:
    """One arm: its main model, the models of its sub-agents, its tricks and any external agent."""

    name: str
    model: ModelConditions = field(default_factory=ModelConditions)
    sub_agents: Mapping[str, ModelConditions] = field(default_factory=dict)
    external_agent: ExternalAgentConditions | None = None
    tricks: Mapping[str, JsonObject] = field(default_factory=dict)  # by the arm's key for each

    @classmethod
    def parse(cls, stored: JsonObject) -> Self:
        external_agent = None
        if "agent" in stored:
            agent = stored["agent"]
            external_agent = ExternalAgentConditions(
                agent.get("name"), agent.get("command"), agent.get("fingerprint")
            )
        return cls(
            name=stored["name"],
            model=ModelConditions.parse(stored),
            sub_agents={
                key: ModelConditions.parse(stored[key]) for key in stored if key in SUB_AGENTS
            },
            external_agent=external_agent,
            tricks={key: stored[key] for key in _TRICKS if key in stored},
        )

    @property
    def models(self) -> dict[str, ModelConditions]:
        """The model of each agent, the main agent's first."""
        return {MAIN_AGENT: self.model, **self.sub_agents}


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of a run of any kind."""

    stored: JsonObject  # the JSON as it was written, which results show as `conditions`
    arms: tuple[ArmConditions, ...]  # in the order of the experiment's file
    tasks: tuple[str, ...]
    concurrency: tuple[int, ...]
    repeats: int | None
    attempts: int | None
    seed: int | None
    sandbox: str | None
    limits: JsonObject  # the keys of an experiment's [limits]
    host: JsonObject
    versions: JsonObject
    command: str | None
    source: JsonObject | None  # from which the experiment's file can be loaded again
    identity: JsonObject | None  # the fingerprints that must not change when the run is resumed
    replay_of: str | None  # the id of the run that a replay played back
    probe_output_tokens: Mapping[str, int]  # a probe's cap on output, for each size of input
    decide: DecisionRule
    looks: tuple[int, ...]  # the repeats after which --until-decided looks. A fixed plan has none.
    extensions: int  # how often the run has been extended
    drift_trials: int  # fresh trials of the base, that an extension asked for
    left_out: tuple[str, ...]  # the identity's keys of the arms and tasks that it did not extend
    judge: ModelConditions | None  # of the tasks that have a rubric
    rejudge_of: str | None  # the id of the run whose work was judged again

    @classmethod
    def parse(cls, stored: JsonObject) -> Self:
        return cls(
            stored=stored,
            arms=tuple(ArmConditions.parse(arm) for arm in stored.get("arms", ())),
            tasks=tuple(stored.get("tasks", ())),
            concurrency=tuple(stored.get("concurrency", ())),
            repeats=stored.get("repeats"),
            attempts=stored.get("attempts"),
            seed=stored.get("seed"),
            sandbox=stored.get("sandbox"),
            limits=stored.get("limits") or {},
            host=stored.get("host") or {},
            versions=stored.get("versions") or {},
            command=stored.get("command"),
            source=stored.get("source"),
            identity=stored.get("identity"),
            replay_of=stored.get("replay_of"),
            probe_output_tokens=stored.get("output_tokens") or {},
            decide=DecisionRule(**stored.get("decide", {})),
            looks=tuple(stored.get("looks", ())),
            extensions=stored.get("extensions", 0),
            drift_trials=stored.get("drift_trials", 0),
            left_out=tuple(stored.get("left_out", ())),
            judge=ModelConditions.parse(stored["judge"]) if "judge" in stored else None,
            rejudge_of=stored.get("rejudge_of"),
        )

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        """A run whose first span is missing has no text, and gets empty conditions."""
        return cls.parse(json.loads(text or "{}"))

    def arm(self, name: str) -> ArmConditions | None:
        """The planned arm of that name."""
        return next((arm for arm in self.arms if arm.name == name), None)

    def stored_arm(self, name: str) -> JsonObject:
        """Every key that was stored of that arm, whichever release wrote it."""
        return next((arm for arm in self.stored.get("arms", ()) if arm["name"] == name), {})

    @property
    def arm_names(self) -> list[str]:
        return [arm.name for arm in self.arms]

    @property
    def is_experiment(self) -> bool:
        """Whether the run has tasks and fingerprints from which it could be run again.

        A replay stores no identity, so that nobody resumes it against the simulated model.
        """
        return self.identity is not None

    @property
    def arms_ran_alone(self) -> bool:
        hourly = any(model.is_hourly for arm in self.arms for model in arm.models.values())
        return arms_run_alone(self.concurrency, has_hourly_price=hourly)

    @property
    def used_local_sandbox(self) -> bool:
        return self.sandbox == "local"

    @property
    def host_name(self) -> str | None:
        return self.host.get("name")

    @property
    def time_limit_s(self) -> float | None:
        return self.limits.get("seconds")

    @property
    def budget_usd(self) -> float | None:
        return self.limits.get("budget_usd")


def flattened(keys: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Stored keys that have a value, under dotted names as they stand in an experiment file."""
    values: dict[str, Any] = {}
    for key, value in keys.items():
        if isinstance(value, Mapping):
            values |= flattened(value, prefix if key == "settings" else f"{prefix}{key}.")
        elif value is not None:
            values[prefix + key] = value
    return values
