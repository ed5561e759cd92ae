"""A run's design, and the rules for how it may change when the run is resumed or extended."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from threeclocks.errors import BadInput
from threeclocks.results.progress import StoredVerdict
from threeclocks.spans.conditions import Conditions, arm_key, task_key
from threeclocks.spec.experiment import Experiment
from threeclocks.spec.providers import Json
from threeclocks.text import listed

_MOST_CHANGES_SHOWN = 5
_WHOLE_RUN_KEYS = ("seed", "attempts", "sandbox", "concurrency", "limits", "the agent's tools")


@dataclass(frozen=True)
class RunDesign:
    """All that decides which trials a run has, beside its experiment.

    An extension's experiment may leave out some of the run's arms and tasks. Those keep their
    trials, and get no new ones.
    """

    identity: Json  # `fingerprints.identity`, with the arms and tasks that were left out
    arms: Sequence[str]  # the base first
    tasks: Sequence[str]
    looks: tuple[int, ...] = ()  # the repeats after which it looks for a decision
    extension: int = 0
    drift_trials: int = 0  # of the base, which this extension repeats
    left_out: Sequence[str] = ()  # keys of `identity`
    earlier: Conditions = field(default_factory=lambda: Conditions.parse({}))

    @property
    def base(self) -> str:
        return self.arms[0]

    @property
    def changes_a_task(self) -> bool:
        """Whether a task that the run had before now stands in another version."""
        earlier = self.earlier.identity or {}
        keys = map(task_key, self.tasks)
        return any(key in earlier and earlier[key] != self.identity[key] for key in keys)

    @property
    def adds_only_repeats(self) -> bool:
        """Whether the run had each of these arms and tasks before, as it now stands."""
        is_known = self.identity.keys() <= (self.earlier.identity or {}).keys()
        return is_known and not self.changes_a_task

    def conditions(self, of_experiment: Json) -> Json:
        """The conditions to store, given those that `conditions.describe` makes."""
        described = [*self.earlier.stored.get("arms", ()), *of_experiment["arms"]]
        arms = {arm["name"]: arm for arm in described}
        optional = {
            "looks": self.looks,
            "extensions": self.extension,
            "drift_trials": self.drift_trials,
            "left_out": self.left_out,
            "rejudge_of": self.earlier.rejudge_of,
        }
        return {
            **of_experiment,
            "arms": [arms[name] for name in self.arms],
            "tasks": list(self.tasks),
            "identity": self.identity,
            **{key: value for key, value in optional.items() if value},
        }

    def task_fingerprint(self, task: str) -> str:
        """The fingerprint of one of its tasks, without the recipe."""
        return str(self.identity[task_key(task)][0])

    def supersedes(self, verdict: StoredVerdict) -> bool:
        """Whether the trial is of another version of its task than the run now has."""
        fingerprints = [verdict.task_fingerprint, verdict.recipe]
        return fingerprints != self.identity.get(task_key(verdict.task))


def first_design(experiment: Experiment, identity: Json) -> RunDesign:
    arms, tasks = [arm.name for arm in experiment.arms], [task.name for task in experiment.tasks]
    return RunDesign(identity, arms, tasks)


def resumed_design(run_id: str, origin: str, stored: Conditions, identity: Json) -> RunDesign:
    """The stored design. Raises BadInput if the experiment's `identity` is no longer that one."""
    earlier = stored.identity or {}
    expected = {key: value for key, value in earlier.items() if key not in stored.left_out}
    changed = [key for key in {**expected, **identity} if expected.get(key) != identity.get(key)]
    if changed:
        raise BadInput(
            f"{origin}: changed since run {run_id} began: {listed(changed, _MOST_CHANGES_SHOWN)}. "
            "Its trials could not be compared. Undo that, or start a new run. Only "
            "limits.budget_usd, keys and headers may change. To add repeats, tasks or arms, or to "
            "run a changed task again, give --extend in place of --resume."
        )
    return RunDesign(
        identity=dict(earlier),
        arms=stored.arm_names,
        tasks=stored.tasks,
        looks=stored.looks,
        extension=stored.extensions,
        drift_trials=stored.drift_trials,
        left_out=stored.left_out,
        earlier=stored,
    )


def extended_design(
    run_id: str,
    experiment: Experiment,
    stored: Conditions,
    identity: Json,
    verdicts: Sequence[StoredVerdict],
) -> RunDesign:
    """The stored design with what the experiment adds. Raises BadInput for any other change."""
    earlier = dict(stored.identity or {})
    # An arm or a task with no trial was never really part of the run, and may be put right.
    tried_arms = {verdict.arm for verdict in verdicts}
    tried_tasks = {verdict.task for verdict in verdicts}
    _require_comparable(run_id, experiment, earlier, identity, tried_arms)

    current = first_design(experiment, identity)
    arms = [name for name in stored.arm_names if name in tried_arms or name in current.arms]
    if current.base in arms:
        arms.remove(current.base)
        arms.insert(0, current.base)
    tasks = [name for name in stored.tasks if name in tried_tasks or name in current.tasks]
    left_out = [key for key in (*map(arm_key, arms), *map(task_key, tasks)) if key not in identity]
    return replace(
        current,
        identity={**{key: earlier[key] for key in left_out}, **identity},
        arms=list(dict.fromkeys([*arms, *current.arms])),
        tasks=list(dict.fromkeys([*tasks, *current.tasks])),
        extension=1 + max(verdict.extension for verdict in verdicts) if verdicts else 0,
        left_out=left_out,
        earlier=stored,
    )


def _require_comparable(
    run_id: str, experiment: Experiment, earlier: Json, identity: Json, tried_arms: Collection[str]
) -> None:
    origin = experiment.origin
    if changed := [key for key in _WHOLE_RUN_KEYS if earlier.get(key) != identity.get(key)]:
        raise BadInput(
            f"{origin}: changed since run {run_id} began: {listed(changed)}. New trials could not "
            "be compared with its own. Undo that, or start a new run."
        )
    if experiment.repeats < earlier["repeats"]:
        raise BadInput(
            f"{origin}: repeats: run {run_id} has {earlier['repeats']}, and an extension cannot "
            f"have fewer. Give {earlier['repeats']} or more."
        )
    for arm in experiment.arms:
        key = arm_key(arm.name)
        if arm.name in tried_arms and earlier[key] != identity[key]:
            raise BadInput(
                f"{origin}: {key}: its model or settings have changed since run {run_id} began. "
                "To add it as a new arm, give it a new name."
            )
