"""A comparison in full: where the difference comes from, and what speaks against trusting it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from threeclocks.analysis import warnings
from threeclocks.analysis.compare import fairness, gates, standing
from threeclocks.analysis.compare.gates import Gate
from threeclocks.analysis.compare.pairs import Comparison, Pair, compare, paired
from threeclocks.analysis.compare.requirements import Requirement
from threeclocks.analysis.decide.results import NextStep
from threeclocks.analysis.overview import about_simulation, run_summary
from threeclocks.analysis.results import Estimate, Result
from threeclocks.analysis.stats.intervals import widest_scope
from threeclocks.analysis.stats.matchup import Matchup
from threeclocks.spans.names import Phase
from threeclocks.store.queries.compare import Side, Work
from threeclocks.store.queries.records import TrialRecord


@dataclass(frozen=True, slots=True)
class Means(Result):
    """Each arm's mean for a trial, over the pairs in which both arms were accepted."""

    base: float | None = None
    candidate: float | None = None
    diff: float | None = None


@dataclass(frozen=True, slots=True)
class Part(Result):
    """The pairs of one task, tag or level of concurrency."""

    name: str
    pairs: int
    base_accepted: int
    candidate_accepted: int
    task_ratio: Estimate
    task_s: Means
    turns: Means
    output_tokens: Means


@dataclass(frozen=True, slots=True)
class Compared(Comparison):
    """What `threeclocks compare` shows. The names of the fields are the JSON's, and are public."""

    base_run: str
    candidate_run: str
    simulated: bool
    answer: str  # `unfinished`, and then the decision's sentence
    unfinished: tuple[str, ...]  # a sentence for each run that is not complete
    allowance: str | None  # what the decision's intervals allow for, or do not
    next_step: NextStep | None
    can_extend: bool  # both arms are of one experiment's run, to which an arm can be added
    excluded: tuple[str, ...]  # the tasks of `--exclude`
    caveats: tuple[str, ...]  # of a hardly used trick, or an arm added later or judged again
    gate: Gate | None
    task_s: Means
    phases: Mapping[str, Means]  # they add up to task_s
    agent_s: Means
    turns: Means
    input_tokens: Means
    output_tokens: Means
    tasks: tuple[Part, ...]
    tags: tuple[Part, ...]
    levels: tuple[Part, ...]
    left_out: Mapping[str, str]  # for each such task, why


def labels(base: str, candidate: str) -> tuple[str, str]:
    """Labels that tell the two arms apart. Across runs they may have one name."""
    return (base, candidate) if base != candidate else (f"{base} (base)", f"{base} (candidate)")


def compared(
    base: Side,
    candidate: Side,
    requirements: Sequence[Requirement],
    notes: Sequence[str] = (),
    rule_keys: Mapping[str, Any] | None = None,
    trick_caveats: Sequence[str] = (),
) -> Compared:
    """Compares two arms, of one run or of two. `notes` join the warnings.

    `rule_keys` replace those of the run's `[decide]`. A scope among them is the gate's too.
    """
    rule_keys = rule_keys or {}
    dropped = fairness.left_out(base, candidate)
    base_trials = [trial for trial in base.trials if trial.task not in dropped]
    candidate_trials = [trial for trial in candidate.trials if trial.task not in dropped]
    if base.run != candidate.run:  # the arms never ran together, so no stop came between them
        base_trials = [replace(trial, split_block=False) for trial in base_trials]
        candidate_trials = [replace(trial, split_block=False) for trial in candidate_trials]
    terms = standing.terms_of(base, candidate, dropped)
    terms = replace(terms, rule=replace(terms.rule, **rule_keys))
    base_label, candidate_label = labels(base.arm, candidate.arm)
    comparison = compare(base_label, base_trials, candidate_label, candidate_trials, terms)
    matchup = Matchup(*terms.at_last_look(base_trials, candidate_trials))
    pairs = paired(matchup)
    work = {**base.work, **candidate.work}

    def parts(names_of: Callable[[TrialRecord], Iterable[str]]) -> list[Part]:
        return _parts(pairs, work, names_of, terms.alpha)

    levels = sorted(parts(lambda trial: [str(trial.concurrency)]), key=lambda part: int(part.name))
    simulated = base.data.run.simulated or candidate.data.run.simulated
    all_warnings = (
        *about_simulation(simulated),
        *notes,
        *fairness.about_sides(base, candidate, dropped),
        *_about_levels(levels),
        *comparison.warnings,
        *_about_runs(base, candidate),
    )
    decision = comparison.decision
    if why_not := _why_not_comparable(base_trials, candidate_trials, any_dropped=bool(dropped)):
        sentence = f"Undecided, since {candidate_label} and {base_label} cannot be compared"
        decision = replace(decision, sentence=f"{sentence}: {why_not}.")
    inherited = replace(
        comparison,
        base=base.arm,
        candidate=candidate.arm,
        decision=decision,
        concurrency=int(levels[0].name) if len(levels) == 1 else None,
        warnings=tuple(dict.fromkeys(all_warnings)),
    )
    unfinished = tuple(standing.unfinished(base, candidate))
    caveats = (*trick_caveats, *fairness.caveats(base, candidate))
    gate_scope = rule_keys.get("scope", widest_scope(matchup.scope))
    return Compared(
        **{field.name: getattr(inherited, field.name) for field in fields(inherited)},
        base_run=base.run,
        candidate_run=candidate.run,
        simulated=simulated,
        answer=" ".join([*unfinished, decision.sentence, *caveats]),
        caveats=caveats,
        unfinished=unfinished,
        allowance=standing.allowance(base, candidate, decision, matchup),
        next_step=standing.next_step(base, candidate, decision),
        can_extend=base.run == candidate.run and base.data.run.conditions.is_experiment,
        excluded=base.data.excluded,
        gate=gates.of_comparison(
            requirements, comparison, matchup, gate_scope, complete=not unfinished
        ),
        task_s=_means(pairs, lambda trial: trial.task_s),
        phases={str(phase): _phase_means(pairs, work, phase) for phase in Phase},
        agent_s=_means(pairs, lambda trial: trial.agent_s),
        turns=_means(pairs, lambda trial: _turns(trial, work)),
        input_tokens=_means(pairs, lambda trial: work[trial.trial_id].input_tokens),
        output_tokens=_means(pairs, lambda trial: work[trial.trial_id].output_tokens),
        tasks=tuple(parts(lambda trial: [trial.task])),
        tags=tuple(parts(lambda trial: set(work[trial.trial_id].tags))),
        levels=tuple(levels),
        left_out=dropped,
    )


def _parts(
    pairs: Sequence[Pair],
    work: Mapping[str, Work],
    names_of: Callable[[TrialRecord], Iterable[str]],
    alpha: float,
) -> list[Part]:
    """A part for each name that `names_of` gives. A pair may be in several, as with tags."""
    groups: defaultdict[str, list[Pair]] = defaultdict(list)
    for pair in pairs:
        for name in names_of(pair.candidate):
            groups[name].append(pair)
    return [
        Part(
            name=name,
            pairs=len(group),
            base_accepted=sum(pair.base.accepted for pair in group),
            candidate_accepted=sum(pair.candidate.accepted for pair in group),
            task_ratio=_task_ratio(group, alpha),
            task_s=_means(group, lambda trial: trial.task_s),
            turns=_means(group, lambda trial: _turns(trial, work)),
            output_tokens=_means(group, lambda trial: work[trial.trial_id].output_tokens),
        )
        for name, group in sorted(groups.items())
    ]


def _task_ratio(pairs: Sequence[Pair], alpha: float) -> Estimate:
    matchup = Matchup((pair.base for pair in pairs), (pair.candidate for pair in pairs))
    ratio = matchup.contrast("task_ratio", widest_scope(matchup.scope)).difference(alpha)
    return Estimate(ratio.value, ratio.low, ratio.high)


def _turns(trial: TrialRecord, work: Mapping[str, Work]) -> int | None:
    """Unknown for another harness's result, which has no calls."""
    return work[trial.trial_id].turns if trial.calls else None


def _phase_means(pairs: Sequence[Pair], work: Mapping[str, Work], phase: Phase) -> Means:
    return _means(pairs, lambda trial: work[trial.trial_id].phases_ns.get(phase, 0) / 1e9)


def _means(pairs: Sequence[Pair], figure: Callable[[TrialRecord], float | None]) -> Means:
    def mean(trials: Iterable[TrialRecord]) -> float | None:
        """None if the figure is unknown for any of the trials."""
        values = [figure(trial) for trial in trials]
        known = [value for value in values if value is not None]
        if not known or len(known) < len(values):
            return None
        return math.fsum(known) / len(known)

    timed = [pair for pair in pairs if not (pair.base.untimed or pair.candidate.untimed)]
    base = mean(pair.base for pair in timed if pair.accepted)
    candidate = mean(pair.candidate for pair in timed if pair.accepted)
    if base is None or candidate is None:
        return Means(base, candidate)
    return Means(base, candidate, diff=candidate - base)


def _why_not_comparable(
    base_trials: Sequence[TrialRecord],
    candidate_trials: Sequence[TrialRecord],
    *,
    any_dropped: bool,
) -> str | None:
    if any_dropped and not base_trials:
        return "no task is the same in both runs"
    base_levels = {trial.concurrency for trial in base_trials}
    candidate_levels = {trial.concurrency for trial in candidate_trials}
    if base_levels and candidate_levels and base_levels.isdisjoint(candidate_levels):
        return (
            f"they bore different loads, at concurrency {_listed(candidate_levels)} "
            f"against {_listed(base_levels)}"
        )
    return None


def _listed(levels: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(levels)))


def _about_levels(levels: Sequence[Part]) -> Iterator[str]:
    if len(levels) > 1:
        yield (
            f"This pools concurrency {', '.join(level.name for level in levels)}, and pairs only "
            "trials of the same level. To compare or gate one level alone, give --concurrency N."
        )


def _about_runs(base: Side, candidate: Side) -> Iterator[str]:
    """A report's warnings, as far as they concern these arms."""
    all_trials = [*base.data.trials, *candidate.data.trials]
    solved = {trial.task for trial in all_trials if trial.accepted}
    for run in dict.fromkeys((base.run, candidate.run)):
        sides = [side for side in (base, candidate) if side.run == run]
        data, arms = sides[0].data, {side.arm for side in sides}
        trials = [trial for side in sides for trial in side.trials]
        narrowed = replace(
            data,
            run=replace(data.run, unpriced_calls=sum(trial.unpriced_calls for trial in trials)),
            unfinished=[],
            trials=trials,
            call_counts=[row for row in data.call_counts if row.arm in arms],
        )
        prefix = "" if base.run == candidate.run else f"Run {run}: "
        overview = run_summary(data.run, live=sides[0].live)
        for warning in warnings.about_run(overview, narrowed, solved):
            yield f"{prefix}{warning}"
