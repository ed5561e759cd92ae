"""Sources of trials whose truth is known: simulated worlds, and a file of real results."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from tests.analysis.records import trial
from threeclocks.api.ingest_results import results_in


@dataclass(frozen=True)
class World:
    """Times are log-normal, and long tasks are harder. The defaults are fitted to real trials."""

    tasks: float = 0.5  # the standard deviations of log time: between tasks,
    repeats: float = 0.27  # between repeats,
    effect: float = 0.44  # and of the difference between two arms, from task to task
    failing: float = 1.2  # how many times as long a trial takes when it fails
    stragglers: float = 0  # the share of trials that take ten times as long
    pareto: float = 0  # the index of the tasks' sizes, in place of `tasks`
    ease: float = -0.7  # the log odds of acceptance, for a middling task and arm
    difficulty: float = 4.6  # their spread between tasks
    aptitude: float = 3.2  # and the spread of each arm's own, from task to task
    lost: float = 0  # the share of tasks that each arm but the first never passes
    slow: float = 0  # the share of tasks on which such an arm takes three times as long

    def source(self, random, arms, tasks=20_000):
        """`arms` has for each arm a factor on its times, and a number to add to its log odds."""
        length = random.normal(size=tasks)
        size = 1 + random.pareto(self.pareto, tasks) if self.pareto else np.exp(self.tasks * length)
        odds = self.ease + self.difficulty * (random.normal(size=tasks) - length / 2)
        medians, chances = [], []
        for arm, (factor, skill) in enumerate(arms):
            is_slow, is_lost = (random.random(tasks) < share for share in (self.slow, self.lost))
            median = factor * size * random.lognormal(0, self.effect / math.sqrt(2), tasks)
            chance = expit(odds + skill + self.aptitude * random.normal(size=tasks))
            medians.append(np.where(is_slow, 3 * median, median) if arm else median)
            chances.append(np.where(is_lost, 0, chance) if arm else chance)
        return SimulatedTrials(self, np.array(medians), np.array(chances))


class Source:
    """`mean_s` and `rate` are the truth, for each arm and task."""

    def trials(self, random, arm, tasks, repeats, *, name="arm", **how):
        seconds, accepted = self.draw(random, arm, tasks, repeats, **how)
        outcomes = np.where(accepted, "accepted", "rejected").tolist()
        return [
            trial(task, repeat + 1, task_s, outcomes[task][repeat], arm=name)
            for task, times in enumerate(seconds.tolist())
            for repeat, task_s in enumerate(times)
        ]

    def time_per_accepted(self, arm, tasks=slice(None)):
        rate = self.rate[arm, tasks].sum()
        return self.mean_s[arm, tasks].sum() / rate if rate else math.inf

    def ratio(self, base, candidate, tasks=slice(None)):
        """The true ratio of time per accepted task. It is not finite if an arm never passes."""
        return self.time_per_accepted(candidate, tasks) / self.time_per_accepted(base, tasks)

    def rate_diff(self, base, candidate, tasks=slice(None)):
        return (self.rate[candidate, tasks] - self.rate[base, tasks]).mean()


class SimulatedTrials(Source):
    def __init__(self, world, median_s, rate):
        self.world, self.median_s, self.rate = world, median_s, rate
        noise = math.exp(world.repeats**2 / 2) * (1 + 9 * world.stragglers)
        self.mean_s = median_s * noise * (rate + world.failing * (1 - rate))

    def draw(self, random, arm, tasks, repeats, *, distinct=False):
        shape = (len(tasks), repeats)
        accepted = random.random(shape) < self.rate[arm, tasks, None]
        seconds = self.median_s[arm, tasks, None] * random.lognormal(0, self.world.repeats, shape)
        seconds *= np.where(random.random(shape) < self.world.stragglers, 10, 1)
        return np.where(accepted, seconds, self.world.failing * seconds), accepted


class RealTrials(Source):
    """The rows of a CSV file that have a time, on the tasks that every arm has such a row for."""

    def __init__(self, path):
        cells = {}
        for result in results_in([Path(path)]).results:
            if result.seconds:
                cells.setdefault(result.arm, {}).setdefault(result.task, []).append(result)
        tasks = sorted(set.intersection(*(set(of_arm) for of_arm in cells.values())))
        self._cells = [
            [np.array([(row.seconds, row.accepted) for row in of_arm[task]]) for task in tasks]
            for of_arm in cells.values()
        ]
        means = np.array([[cell.mean(axis=0) for cell in of_arm] for of_arm in self._cells])
        self.mean_s, self.rate = means[..., 0], means[..., 1]

    def draw(self, random, arm, tasks, repeats, *, distinct=False):
        """Draws with replacement, unless the trials are to be `distinct` and there are enough."""
        rows = []
        for task in tasks:
            cell = self._cells[arm][task]
            if distinct and len(cell) >= repeats:
                rows.append(cell[random.permutation(len(cell))[:repeats]])
            else:
                rows.append(cell[random.integers(len(cell), size=repeats)])
        rows = np.array(rows)
        return rows[..., 0], rows[..., 1] > 0


# Ten arms that differ about as much as those of a public leaderboard do.
LEADERBOARD = tuple(
    zip(
        (1.0, 1.05, 0.85, 0.85, 0.7, 0.95, 0.9, 1.15, 1.0, 1.3),
        (0.7, -3.0, 2.2, 0.9, 1.2, 0.2, -0.4, 1.8, -0.4, -5.5),
        strict=True,
    )
)


def describe(source, random, repeats=5):
    """The figures by which a world is fitted, from one experiment on up to 500 of the tasks."""
    arms, tasks = len(source.rate), np.arange(min(source.rate.shape[1], 500))
    draws = [source.draw(random, arm, tasks, repeats, distinct=True) for arm in range(arms)]
    seconds, accepted = (np.array(part) for part in zip(*draws, strict=True))
    logs, rates = np.log(seconds), accepted.mean(axis=2)
    pairs = [(base, candidate) for candidate in range(arms) for base in range(candidate)]
    flips = accepted.var(axis=2, ddof=1).mean()

    # Times are described by the accepted trials, since a failure has a length of its own.
    passed = np.ma.masked_array(logs, ~accepted)
    counts, means = accepted.sum(axis=2), passed.mean(axis=2)
    repeat_variance = ((passed - means[..., None]) ** 2).sum() / np.maximum(counts - 1, 0).sum()
    noise = repeat_variance / np.ma.masked_array(np.maximum(counts, 1), counts == 0)
    effects = [(means[a] - means[b]).var(ddof=1) - (noise[a] + noise[b]).mean() for a, b in pairs]
    rate_effects = [(rates[a] - rates[b]).var(ddof=1) - 2 * flips / repeats for a, b in pairs]
    failing = [
        seconds[arm][~accepted[arm]].mean() / seconds[arm][accepted[arm]].mean()
        for arm in range(arms)
    ]
    return {
        "accepted rate": accepted.mean(),
        "blocks in which both arms were accepted": np.mean(
            [(accepted[a] & accepted[b]).mean() for a, b in pairs]
        ),
        "variance of a task's verdict between repeats": flips,
        "SD of two arms' rate difference between tasks": math.sqrt(np.mean(rate_effects)),
        "SD of log time between tasks": np.log(seconds.mean(axis=2)).std(axis=1).mean(),
        "SD of log time between repeats": math.sqrt(repeat_variance),
        "SD of two arms' log time ratio between tasks": math.sqrt(np.mean(effects)),
        "a failed trial's time ÷ an accepted one's, median arm": np.median(failing),
    }
