"""Whether decisions are right, and how soon they come, on the fitted world or on real trials.

    python -m bench.decisions [--trials FILE.csv] [--draws 25]

Each pair of arms gets `--draws` experiments of each size, through the real analysis. The truth on
these tasks is that of all the source's trials of them, and on tasks like these that of all its
tasks. The figure is time per accepted task.
"""

import argparse
import math
from collections import defaultdict
from itertools import combinations

import numpy as np

from bench.targets import Targets
from bench.trial_sources import LEADERBOARD, RealTrials, World, describe
from threeclocks.analysis.decide.looks import planned_looks
from threeclocks.analysis.decide.stopping import decided_arms
from threeclocks.analysis.stats.intervals import ALPHA
from threeclocks.analysis.stats.matchup import Matchup
from threeclocks.spans.conditions import Conditions, DecisionRule

LARGE = 1.5  # a true ratio that a user would want found


def pairs_of(source, random, draws):
    """Each pair of arms so many times, with either as the base."""
    for pair in combinations(range(len(source.rate)), 2):
        for _ in range(draws):
            yield random.permutation(pair)


def some_tasks(source, random, tasks, *, replace=False):
    return random.choice(source.rate.shape[1], tasks, replace=replace)


def is_large(ratio):
    return abs(math.log(ratio)) >= math.log(LARGE)


def percent(outcomes):
    return 100 * np.mean(outcomes)


def intervals(source, random, draws, scope, size):
    """How often each interval covers the truth, and how often a large difference is found."""
    outcomes = defaultdict(list)
    like_these = scope == "tasks-like-these"
    for base, candidate in pairs_of(source, random, draws):
        tasks = some_tasks(source, random, size[0], replace=like_these)
        about = slice(None) if like_these else tasks
        matchup = Matchup(
            *(
                source.trials(random, arm, tasks, size[1], distinct=like_these)
                for arm in (base, candidate)
            )
        )
        low, high = matchup.contrast("accepted_rate_diff", scope).limits(ALPHA)
        outcomes["rate"].append(low <= source.rate_diff(base, candidate, about) <= high)
        if not 0 < (truth := source.ratio(base, candidate, about)) < math.inf:
            continue
        low, high = matchup.contrast("time_per_accepted_ratio", scope).limits(ALPHA)
        if math.isfinite(low) or math.isfinite(high):
            outcomes["covers"].append(low <= truth <= high)
        # The arms are far apart on all the source's tasks. These tasks may show less of that.
        if is_large(source.ratio(base, candidate)):
            outcomes["finds"].append(high < 1 if truth < 1 else low > 1)
    return {name: percent(values) for name, values in outcomes.items()}


def until_decided(source, random, base, candidate, tasks, repeats):
    """The verdict, and the share of the plan that was run."""
    arms = {"base": base, "candidate": candidate}
    conditions = Conditions.parse(
        {
            "arms": [{"name": name} for name in arms],
            "tasks": [str(task) for task in range(len(tasks))],
            "repeats": repeats,
            "concurrency": [1],
            "looks": planned_looks(repeats),
        }
    )
    trials = []
    for name, arm in arms.items():
        trials += source.trials(random, arm, tasks, repeats, name=name)
    for look in conditions.looks:
        if decision := decided_arms(conditions, trials, look).get("candidate"):
            return decision.verdict, look / repeats
    return "undecided", 1


def stopping(targets, source, random, draws, tasks=30, repeats=5):
    shares, verdicts = [], []
    for base, candidate in pairs_of(source, random, draws):
        if not is_large(source.ratio(base, candidate)):
            continue
        drawn = some_tasks(source, random, tasks)
        verdict, share = until_decided(source, random, base, candidate, drawn, repeats)
        is_worth_it = source.ratio(base, candidate, drawn) < 1 and (
            source.rate_diff(base, candidate, drawn) >= -DecisionRule().rate_loss
        )
        right, wrong = ("swap", "keep") if is_worth_it else ("keep", "swap")
        shares.append(share)
        verdicts.append({right: "right", wrong: "wrong"}.get(verdict))
    what = f"until decided, {tasks}×{repeats}, {len(shares)} runs"
    targets.at_most(f"{what}: share of the plan that is run", percent(shares), 40, "%")
    targets.at_least(f"{what}: right", 100 * verdicts.count("right") / len(verdicts), 95, "%")
    targets.at_most(f"{what}: wrong", 100 * verdicts.count("wrong") / len(verdicts), 1, "%")

    decided = []
    for arm in range(len(source.rate)):
        for _ in range(4 * draws):
            drawn = some_tasks(source, random, tasks)
            decided.append(
                until_decided(source, random, arm, arm, drawn, repeats)[0] != "undecided"
            )
    targets.at_most(
        f"an arm against itself, {len(decided)} runs: decided", percent(decided), 6, "%"
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", metavar="FILE", help="A CSV file of real results.")
    parser.add_argument("--draws", type=int, default=25)
    options = parser.parse_args()
    targets, random = Targets(), np.random.default_rng(0)
    source = RealTrials(options.trials) if options.trials else World().source(random, LEADERBOARD)
    print(f"Real trials from {options.trials}" if options.trials else "A simulated world")
    for what, value in describe(source, random).items():
        targets.note(what, value, "")
    for scope, size, least_found in (
        ("these-tasks", (12, 3), 65),
        ("these-tasks", (30, 3), 90),
        ("tasks-like-these", (12, 3), None),
        ("tasks-like-these", (30, 3), 65),
    ):
        shares = intervals(source, random, options.draws, scope, size)
        what = f"{scope}, {size[0]}×{size[1]}"
        targets.at_least(f"{what}: covers", shares["covers"], 93, "%")
        targets.at_least(f"{what}: covers the difference in rate", shares["rate"], 93, "%")
        finds = f"{what}: finds a {LARGE}-fold difference"
        if least_found:
            targets.at_least(finds, shares["finds"], least_found, "%")
        else:
            targets.note(finds, shares["finds"], "%")
    stopping(targets, source, random, options.draws)
    targets.exit()


if __name__ == "__main__":
    main()
