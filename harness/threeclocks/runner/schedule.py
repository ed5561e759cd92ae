"""The order of a run's trials."""

import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from threeclocks.spans.conditions import arms_run_alone
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.task import Task

# The load falls as a round runs out of trials, so a round must be long beside the concurrency.
_LEAST_TRIALS_PER_STREAM = 4


class TrialBlock(NamedTuple):
    """What the trials of different arms share when they are compared as a pair."""

    task: str
    repeat: int
    concurrency: int


@dataclass(frozen=True)
class TrialSpec:
    """A trial that is still to run."""

    task: Task
    arm: Arm
    repeat: int
    concurrency: int

    @property
    def block(self) -> TrialBlock:
        return TrialBlock(self.task.name, self.repeat, self.concurrency)


@dataclass(frozen=True)
class Round:
    """Trials that start in this order, so many at once. A round ends before the next begins."""

    concurrency: int
    trials: tuple[TrialSpec, ...]


def trials_of(rounds: Iterable[Round]) -> list[TrialSpec]:
    return [spec for round_ in rounds for spec in round_.trials]


def only(rounds: Iterable[Round], is_wanted: Callable[[TrialSpec], bool]) -> list[Round]:
    """The rounds with just the wanted trials. One that has none is left out."""
    narrowed = (
        replace(round_, trials=tuple(filter(is_wanted, round_.trials))) for round_ in rounds
    )
    return [round_ for round_ in narrowed if round_.trials]


def interleaves_arms(experiment: Experiment) -> bool:
    """Whether the arms share the concurrency. Otherwise they take turns, each with all of it."""
    models = [model for arm in experiment.arms for model in arm.models]
    hourly = any(model.per_hour_usd is not None for model in models)
    return not arms_run_alone(experiment.concurrency, has_hourly_price=hourly)


def schedule(experiment: Experiment) -> list[Round]:
    """All of an experiment's trials, in an order that its seed decides."""
    rng = random.Random(experiment.seed)
    rounds: list[Round] = []
    for level in experiment.concurrency:
        # Repeat by repeat, so that a run which is stopped early has still seen every task.
        blocks = [
            (task, repeat)
            for repeat in range(1, experiment.repeats + 1)
            for task in rng.sample(experiment.tasks, len(experiment.tasks))
        ]
        arms = rng.sample(experiment.arms, len(experiment.arms))
        if interleaves_arms(experiment):
            rounds.append(_interleaved(blocks, arms, level, rng))
        else:
            rounds += _taking_turns(blocks, arms, level)
    return rounds


def _interleaved(
    blocks: list[tuple[Task, int]], arms: list[Arm], level: int, rng: random.Random
) -> Round:
    """One round, in which each block has its arms in a new random order."""
    trials = (
        TrialSpec(task, arm, repeat, level)
        for task, repeat in blocks
        for arm in rng.sample(arms, len(arms))
    )
    return Round(level, tuple(trials))


def _taking_turns(blocks: list[tuple[Task, int]], arms: list[Arm], level: int) -> list[Round]:
    """A round for each arm and batch of blocks. The order A B, B A cancels a steady drift."""
    batches = max(len(blocks) // (_LEAST_TRIALS_PER_STREAM * level), 1)
    batch_size = math.ceil(len(blocks) / batches)
    rounds = []
    for start in range(0, len(blocks), batch_size):
        batch = blocks[start : start + batch_size]
        for arm in arms:
            trials = (TrialSpec(task, arm, repeat, level) for task, repeat in batch)
            rounds.append(Round(level, tuple(trials)))
        arms = arms[::-1]
    return rounds
