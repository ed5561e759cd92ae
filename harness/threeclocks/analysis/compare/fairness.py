"""Whether two arms ran under the same conditions, and what to say where they did not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from threeclocks.analysis import judging, rejudged
from threeclocks.analysis.compare import extension, own_time
from threeclocks.analysis.compare.extension import Drift, NotInterleaved
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.compare import Side
from threeclocks.text import listed

# Two runs' trials of a task can be compared only if these fingerprints agree.
_MUST_AGREE = {
    "task": "the task",
    "recipe": "the image's recipe",
    "tools": "the agent's tools",
    "limits": "the limits, attempts or sandbox",
}


def about_cache_modes(conditions: Conditions, arms: Sequence[str]) -> Iterator[str]:
    """One warning for all the arms of a run whose cache mode is not the first arm's."""
    return _about_cache_modes([(arm, _cache_mode(conditions, arm)) for arm in arms])


def left_out(base: Side, candidate: Side) -> dict[str, str]:
    """The tasks that cannot be compared across two runs, each with the reason."""
    if base.run == candidate.run:
        return {}
    of_base, of_candidate = _fingerprints(base), _fingerprints(candidate)
    reasons = {}
    for task in sorted(of_base.keys() | of_candidate.keys()):
        if task not in of_candidate:
            reasons[task] = f"only run {base.run} has trials"
        elif task not in of_base:
            reasons[task] = f"only run {candidate.run} has trials"
        else:
            changed = [
                description
                for key, description in _MUST_AGREE.items()
                if of_base[task][key] != of_candidate[task][key]
            ]
            if changed:
                reasons[task] = f"{' and '.join(changed)} changed"
    return reasons


def about_sides(base: Side, candidate: Side, dropped: Mapping[str, str]) -> Iterator[str]:
    """The warnings on a comparison's fairness. `dropped` is what `left_out` gave."""
    tasks_by_reason: defaultdict[str, list[str]] = defaultdict(list)
    for task, reason in dropped.items():
        tasks_by_reason[reason].append(task)
    for reason, tasks in tasks_by_reason.items():
        sentence = f"Left out, since {reason}: {listed(tasks)}."
        if reason == f"{_MUST_AGREE['task']} changed":
            sentence += (
                " If only the criteria or the judge differ, `threeclocks rejudge RUN` brings the "
                "older run's verdicts up to date."
            )
        yield sentence
    for run in dict.fromkeys((base.run, candidate.run)):
        sides = [side for side in (base, candidate) if side.run == run]
        yield from judging.warnings(sides[0].data, [side.arm for side in sides])
    yield from _about_cache_modes(
        [(side.arm, _cache_mode(side.data.run.conditions, side.arm)) for side in (base, candidate)]
    )
    if base.run != candidate.run:
        yield from _about_two_runs(base, candidate, dropped)
        return
    late, drift = _across_extensions(base, candidate)
    yield from extension.warnings(base.data.trials, late, drift)
    if base.data.run.conditions.arms_ran_alone:
        yield (
            "The arms were not interleaved: they took turns, because a sweep of concurrency or a "
            "price by the hour needs each arm to run alone. If a provider's speed changed between "
            "the turns, that looks like a difference between the arms."
        )


def caveats(base: Side, candidate: Side) -> Iterator[str]:
    """What the answer must add, if the arms ran at different times or work was judged again."""
    if base.run == candidate.run:
        late, drift = _across_extensions(base, candidate)
        yield from extension.caveat(late, drift)
        yield from own_time.caveats_in_run([*base.trials, *candidate.trials], late, base.data)
        yield from rejudged.caveat(base.data, [base.arm, candidate.arm])
        return
    for side in (base, candidate):
        yield from rejudged.caveat(side.data, [side.arm])
    yield from own_time.caveat_across_runs(base, candidate, left_out(base, candidate).keys())


def _across_extensions(base: Side, candidate: Side) -> tuple[list[NotInterleaved], list[Drift]]:
    trials = [*base.trials, *candidate.trials]
    late = extension.not_interleaved(trials, base.arm, [candidate.arm])
    return list(late), list(extension.drifts(base.data.trials))


def _about_two_runs(base: Side, candidate: Side, dropped: Mapping[str, str]) -> Iterator[str]:
    yield (
        "The arms are from two runs, so they were not interleaved. If a provider's speed changed "
        "between the runs, that looks like a difference, and the intervals do not allow for it. "
        "To be sure, put both arms in one experiment."
    )
    rules = {
        side.run: judging.rules_of(
            (trial for trial in side.trials if trial.task not in dropped), side.data.judging.rules
        )
        for side in (base, candidate)
    }
    if all(rules.values()) and rules[base.run] != rules[candidate.run]:
        yield judging.about_rules(min(rules, key=lambda run: sum(rules[run])))
    base_host, candidate_host = base.data.run.conditions.host, candidate.data.run.conditions.host
    host_keys = dict.fromkeys([*base_host, *candidate_host])
    if differing := [key for key in host_keys if base_host.get(key) != candidate_host.get(key)]:
        yield (
            f"The hosts differ ({', '.join(differing)}), which changes how long setup, tools and "
            "tests take."
        )
    of_base, of_candidate = _fingerprints(base), _fingerprints(candidate)
    kept = sorted(of_base.keys() - dropped.keys())
    if rebuilt := [task for task in kept if of_base[task]["image"] != of_candidate[task]["image"]]:
        yield f"The image was made again from the same recipe, and may differ: {listed(rebuilt)}."
    if unchecked := [task for task in kept if not of_base[task]["task"]]:
        yield (
            "These tasks have no fingerprints, so nothing shows that they were the same in both "
            f"runs: {listed(unchecked)}."
        )
    base_arm = {value for task in of_base.values() for value in task["arm"]}
    candidate_arm = {value for task in of_candidate.values() for value in task["arm"]}
    if base_arm and base_arm == candidate_arm:
        yield "Both are the same set-up, so a difference is a change at the provider, or chance."
    elif base.arm == candidate.arm and base_arm and candidate_arm:
        yield f"The model or settings of {base.arm} changed between the runs."


def _about_cache_modes(modes: Sequence[tuple[str, str | None]]) -> Iterator[str]:
    """`modes` has each arm's name and cache mode, the base's first."""
    if not modes:
        return
    (base, base_mode), *others = modes
    differing = [f"{arm}: {mode}" for arm, mode in others if mode not in (None, base_mode)]
    if base_mode is not None and differing:
        yield (
            f"The cache modes differ ({base}: {base_mode}, {', '.join(differing)}), so part of "
            "the difference in time and cost comes from the prompt cache. Unless the cache is "
            "what you compare, give the arms the same `cache`."
        )


def _cache_mode(conditions: Conditions, name: str) -> str | None:
    arm = conditions.arm(name)
    return arm.model.cache_mode if arm else None


def _fingerprints(side: Side) -> dict[str, defaultdict[str, set[str]]]:
    """For each task and kind of fingerprint, its values. A resumed run may have several images."""
    by_task: dict[str, defaultdict[str, set[str]]] = {}
    for trial in side.trials:
        fingerprints = by_task.setdefault(trial.task, defaultdict(set))
        for key, value in side.work[trial.trial_id].fingerprints.items():
            fingerprints[key].add(value)
    return by_task
