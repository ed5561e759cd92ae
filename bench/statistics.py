"""Whether the printed intervals hold, in worlds that are kinder or harsher than the real trials.

Name parts to run only those: `python -m bench.statistics coverage scarcity`.
"""

import math
import sys
from collections import defaultdict
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from bench.targets import Targets
from bench.trial_sources import World
from threeclocks.analysis.decide import detectable
from threeclocks.analysis.decide.decision import decide
from threeclocks.analysis.decide.rule import judged
from threeclocks.analysis.decide.terms import Terms
from threeclocks.analysis.stats import intervals
from threeclocks.analysis.stats.intervals import ALPHA
from threeclocks.analysis.stats.matchup import Matchup
from threeclocks.analysis.stats.sample import Sample, accepted_rate, per_accepted
from threeclocks.spans.conditions import DecisionRule

EXPERIMENTS = 1500
SIZES = ((3, 3), (5, 3), (12, 3), (30, 3), (20, 1), (8, 10))  # tasks, repeats
SCOPES = ("these-tasks", "tasks-like-these")
ARMS = ((1, 0.5), (0.8, 0))  # the candidate is faster, and is accepted a little less often

QUIET = World(0.5, 0.1, 0.05, ease=6, difficulty=1.3, aptitude=0.4)  # noise hides nothing here
WORLDS = {
    "fitted": World(),
    "mostly accepted": World(tasks=1, ease=2, difficulty=1.3, aptitude=0.4),
    "seldom accepted": World(ease=-5),
}
# In these a small sample usually lacks what matters most, and no interval here allows for that.
HARSH_WORLDS = {
    "heavy tails": World(tasks=1.5, stragglers=0.05),
    "Pareto sizes": World(pareto=1.5, ease=3),
    "a tenth lost": replace(QUIET, lost=0.1),
    "a tenth 3× slower": replace(QUIET, slow=0.1),
}


def experiment(source, random, tasks, repeats, arms=(0, 1)):
    drawn = random.integers(source.rate.shape[1], size=tasks)
    return drawn, [source.trials(random, arm, drawn, repeats) for arm in arms]


def true_task_ratio(source, tasks, weights):
    logs = np.log(source.median_s[1, tasks] / source.median_s[0, tasks])
    return math.exp(np.average(logs, weights=weights)) if weights.any() else math.nan


def truth_of(source, tasks, both_pass):
    """`both_pass` weighs each task by whether, or how likely, both arms passed it."""
    return {
        "task_ratio": true_task_ratio(source, tasks, both_pass),
        "time_per_accepted_ratio": source.ratio(0, 1, tasks),
        "accepted_rate_diff": source.rate_diff(0, 1, tasks),
        "accepted_rate": source.rate[1, tasks].mean(),
        "time_per_accepted_s": source.time_per_accepted(1, tasks),
    }


def population_of(source, repeats):
    return truth_of(source, slice(None), (1 - (1 - source.rate) ** repeats).prod(axis=0))


def covered(source, population, random, tasks, repeats):
    """Whether each printed interval holds the truth that it says it is about."""
    drawn, trials = experiment(source, random, tasks, repeats)
    passed = [{trial.task for trial in arm if trial.accepted} for arm in trials]
    both_pass = np.array([str(task) in passed[0] & passed[1] for task in range(tasks)])
    truths = {"these-tasks": truth_of(source, drawn, both_pass), "tasks-like-these": population}
    matchup, held = Matchup(*trials), {}
    for scope, truth in truths.items():
        for name in ("task_ratio", "time_per_accepted_ratio", "accepted_rate_diff"):
            low, high = matchup.contrast(name, scope).limits(ALPHA)
            if math.isfinite(truth[name]) and (math.isfinite(low) or math.isfinite(high)):
                held[f"{scope}, {name}"] = low <= truth[name] <= high
    sample = Sample(trials[1])
    truth = population if sample.scope == "tasks like these" else truths["these-tasks"]
    time = per_accepted(sample, lambda trial: trial.task_s)
    for name, estimate in (("accepted_rate", accepted_rate(sample)), ("time_per_accepted_s", time)):
        if estimate.low is not None:
            held[f"one arm, {name}"] = estimate.low <= truth[name] <= estimate.high
    return held, sample, time


def lowest_coverage(world, random):
    """For each figure, the lowest share of its intervals that held, and at which size."""
    source, shares = world.source(random, ARMS, tasks=400_000), defaultdict(dict)
    for size in SIZES:
        population, held = population_of(source, size[1]), defaultdict(list)
        for _ in range(EXPERIMENTS):
            for figure, holds in covered(source, population, random, *size)[0].items():
                held[figure].append(holds)
        for figure, outcomes in held.items():
            if len(outcomes) >= EXPERIMENTS / 2:  # the rest are too few: see `scarcity`
                shares[figure][size] = 100 * np.mean(outcomes)
    for figure, by_size in sorted(shares.items()):
        tasks, repeats = worst = min(by_size, key=by_size.get)
        yield f"{figure}, {tasks}×{repeats}", by_size[worst]


def coverage(targets, random):
    for name, world in WORLDS.items():
        for what, share in lowest_coverage(world, random):
            targets.at_least(f"{name}, {what}", share, 93, "%")


def harsh(targets, random):
    for name, world in HARSH_WORLDS.items():
        for what, share in lowest_coverage(world, random):
            targets.note(f"{name}, {what}", share, "%")


def false_alarms(targets, random):
    """How often an arm is swapped for itself, or called slower than itself."""
    for name, world in (("fitted", WORLDS["fitted"]), ("heavy tails", HARSH_WORLDS["heavy tails"])):
        source = world.source(random, ARMS)
        for tasks in (3, 5, 12, 30):
            alarms = 0
            for _ in range(EXPERIMENTS):
                matchup = Matchup(*experiment(source, random, tasks, 3, arms=(0, 0))[1])
                ratio = matchup.contrast("time_per_accepted_ratio", "these-tasks").difference(ALPHA)
                alarms += ratio.verdict in ("better", "worse")
            targets.at_most(f"false alarms, {name}, {tasks}×3", 100 * alarms / EXPERIMENTS, 6, "%")


def scarcity(targets, random):
    """One arm's time, by the number of tasks with an acceptance, with our floor lowered to two."""
    floor, held, spans = intervals.ENOUGH_UNITS, defaultdict(list), defaultdict(list)
    with patch.object(intervals, "ENOUGH_UNITS", 2):
        for ease in (-8, -5, -2):
            source = World(ease=ease).source(random, ARMS, tasks=400_000)
            population = population_of(source, 1)
            for size in ((5, 1), (5, 3), (12, 1), (12, 3), (30, 1)) * (EXPERIMENTS // 3):
                holds, sample, time = covered(source, population, random, *size)
                if time.low:
                    passed = np.count_nonzero(sample.sums(lambda trial: trial.accepted))
                    held[passed].append(holds["one arm, time_per_accepted_s"])
                    spans[passed].append(time.high / time.low)
    for passed in range(2, 7):
        what, share = f"covers, {passed} tasks with an acceptance", 100 * np.mean(held[passed])
        if passed < floor:
            targets.note(f"{what} (not printed)", share, "%")
        else:
            targets.at_least(what, share, 93, "%")
        targets.note("  its high end ÷ its low end, median", np.median(spans[passed]), "×")


def advice(targets, random, experiments=500):
    """Whether the dry run's smallest difference is found, and whether the next step decides."""
    for scope in SCOPES:
        for tasks in (12, 30):
            size = detectable.Size(tasks, 3)
            factor = detectable.least_ratio(size, detectable.Spread(), scope, ALPHA)
            # On these tasks the truth must be that factor, so the candidate is the base sped up.
            arms = (0, 0) if scope == "these-tasks" else (0, 1)
            source, finds = World().source(random, ((1, 0), (1, 0))), 0
            for _ in range(experiments):
                base, candidate = experiment(source, random, tasks, 3, arms)[1]
                faster = [replace(trial, task_s=factor * trial.task_s) for trial in candidate]
                ratio = Matchup(base, faster).contrast("time_per_accepted_ratio", scope)
                finds += ratio.difference(ALPHA).verdict == "better"
            what = f"finds the dry run's {1 - factor:.0%} less time, {scope}, {tasks}×3"
            targets.at_least(what, 100 * finds / experiments, 75, "%")

    source, decided = World().source(random, ARMS), []
    for _ in range(experiments):
        drawn, (base, candidate) = experiment(source, random, 12, 3)
        if more := decide("base", base, "candidate", candidate, Terms()).more_repeats:
            for arm, trials in enumerate((base, candidate)):
                added = source.trials(random, arm, drawn, more)
                trials += [replace(trial, repeat=3 + trial.repeat) for trial in added]
            verdict = judged(Matchup(base, candidate), DecisionRule(), Terms().next_alpha)
            decided.append(verdict != "undecided")
    targets.note("decided once extended by the advised repeats", 100 * np.mean(decided), "%")


def main():
    targets = Targets()
    for seed, part in enumerate((false_alarms, coverage, harsh, scarcity, advice)):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(targets, np.random.default_rng(seed))
    targets.exit()


if __name__ == "__main__":
    main()
