"""From a run's records to its report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from threeclocks.analysis import judging, rejudged, warnings
from threeclocks.analysis.compare import extension, fairness, own_time
from threeclocks.analysis.compare.candidates import contest
from threeclocks.analysis.compare.extension import Drift, NotInterleaved
from threeclocks.analysis.compare.gates import Gate
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.decide.looks import alpha_of
from threeclocks.analysis.decide.results import Choice, NextStep
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.judging import JudgeSummary, PeopleSummary
from threeclocks.analysis.overview import RunSummary, run_summary
from threeclocks.analysis.rejudged import Rejudged
from threeclocks.analysis.run import answer, frontier
from threeclocks.analysis.run.arm import ArmSummary, arm_summary
from threeclocks.analysis.run.breakdown import Breakdown, breakdown
from threeclocks.analysis.run.delegation import Delegation, delegations
from threeclocks.analysis.run.serving import deployment
from threeclocks.analysis.run.serving.deployment import Deployment, ServerLoad
from threeclocks.analysis.run.serving.hardware import HardwareLimit, hardware_limits
from threeclocks.analysis.run.serving.sweep import Sweep, sweeps
from threeclocks.analysis.run.set_aside import SetAside, Suggestion, set_aside, worth_a_look
from threeclocks.analysis.run.tasks import TaskSummary, task_summary
from threeclocks.analysis.run.unusual_calls import UnusualCalls, unusual_calls
from threeclocks.analysis.tricks import uses
from threeclocks.analysis.tricks.results import NamedCalls, TrickUse
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.run.arm_sums import ArmSums
from threeclocks.store.queries.run.counted import Group


@dataclass(frozen=True, slots=True)
class Report(RunSummary):
    """What `threeclocks report` shows. The names of the fields are the JSON's, and are public."""

    answer: tuple[str, ...]
    short_answer: tuple[str, ...]  # the same, without the decisions' figures
    choices: tuple[Choice, ...]  # one for each level of concurrency, if there is a candidate
    allowance: str | None  # why the decisions' intervals are wider than 95%
    next_step: NextStep | None
    confidence: float  # of every interval but the decisions'
    excluded: tuple[str, ...]  # the tasks of `--exclude`
    gate: Gate | None = field(default=None, kw_only=True)
    comparisons: tuple[Comparison, ...]
    arms: tuple[ArmSummary, ...]
    tasks: tuple[TaskSummary, ...]
    deployments: tuple[Deployment, ...]
    server_load: tuple[ServerLoad, ...]
    set_aside: tuple[SetAside, ...]
    breakdowns: tuple[Breakdown, ...]  # one for each of `arms`
    delegations: tuple[Delegation, ...]
    tricks: tuple[TrickUse, ...]
    named_calls: tuple[NamedCalls, ...]
    sweeps: tuple[Sweep, ...]
    hardware_limits: tuple[HardwareLimit, ...]
    unusual_calls: tuple[UnusualCalls, ...]  # one for each arm
    not_interleaved: tuple[NotInterleaved, ...]  # with the base, since an extension came between
    drift: tuple[Drift, ...]
    rejudged: Rejudged | None
    judge: JudgeSummary | None
    people: PeopleSummary | None
    look_at: Suggestion | None
    conditions: Mapping[str, Any]


def report(data: RunData, *, live: bool, notes: Sequence[str] = ()) -> Report:
    """The report of a run. `live` is whether it is still going, and `notes` join its warnings."""
    conditions = data.run.conditions
    # What was planned comes first, in the order of the file: the first arm is the base.
    names = list(dict.fromkeys([*conditions.arm_names, *(trial.arm for trial in data.trials)]))
    levels = sorted({*conditions.concurrency, *(trial.concurrency for trial in data.trials)})
    groups = [(name, level) for level in levels for name in names]
    counted = [trial for trial in data.trials if trial.counts]
    trials_of = grouped(counted, lambda trial: (trial.arm, trial.concurrency))

    arms = frontier.marked(
        [arm_summary(data, group, trials_of[group]) for group in groups], trials_of
    )
    late = tuple(extension.not_interleaved(data.trials, names[0], names[1:])) if names else ()
    drift = tuple(extension.drifts(data.trials))
    overview = run_summary(data.run, live=live, notes=notes)
    comparisons, choices, allowance, next_step = contest(data, overview, names, levels)
    tricks = tuple(uses.trick_uses(data, groups))
    named_calls = tuple(uses.named_calls(data, groups))
    caveats = list(uses.caveats(tricks, conditions.arms)) if comparisons else []
    caveats += extension.caveat(late, drift)
    caveats += own_time.caveats_in_run(data.trials, late, data)
    caveats += rejudged.caveat(data, names)

    def sentences(*, short: bool) -> tuple[str, ...]:
        leading = answer.of_run(
            data.run, arms, comparisons, choices, is_sweep=len(levels) > 1, short=short
        )
        if unfinished := warnings.unfinished(overview):
            leading.insert(0, unfinished)
        return (*leading, *caveats)

    all_warnings = (
        *overview.warnings,
        *warnings.about_run(overview, data),
        *extension.warnings(data.trials, late, drift),
        *judging.warnings(data, names),
        *deployment.warnings(data),
        *uses.warnings(tricks, named_calls),
        *fairness.about_cache_modes(conditions, names),
        *dict.fromkeys(warning for comparison in comparisons for warning in comparison.warnings),
    )
    return Report(
        **asdict(replace(overview, warnings=all_warnings)),
        answer=sentences(short=False),
        short_answer=sentences(short=True),
        choices=choices,
        allowance=allowance,
        next_step=next_step,
        confidence=1 - alpha_of(conditions),
        excluded=data.excluded,
        comparisons=comparisons,
        arms=arms,
        tasks=_task_summaries(data, counted, groups),
        deployments=tuple(deployment.deployments(data)),
        server_load=tuple(deployment.server_load(data)),
        set_aside=tuple(set_aside(data)),
        breakdowns=tuple(
            breakdown(arm, data.sums.get((arm.arm, arm.concurrency), ArmSums())) for arm in arms
        ),
        delegations=tuple(delegations(data, arms)),
        tricks=tricks,
        named_calls=named_calls,
        sweeps=tuple(sweeps(arms, data.sums)),
        hardware_limits=tuple(hardware_limits(conditions, arms)),
        unusual_calls=tuple(unusual_calls(name, data.call_counts) for name in names),
        not_interleaved=late,
        drift=drift,
        rejudged=rejudged.summary(data),
        judge=judging.judge_summary(data),
        people=judging.people_summary(data),
        look_at=worth_a_look(data.trials),
        conditions=conditions.stored,
    )


def _task_summaries(
    data: RunData, counted: Sequence[TrialRecord], groups: Sequence[Group]
) -> tuple[TaskSummary, ...]:
    """The planned tasks in their order, then any others, each with the arms that have a trial."""
    seen = sorted({trial.task for trial in data.trials})
    trials_of = grouped(counted, lambda trial: (trial.task, trial.arm, trial.concurrency))
    summaries = []
    for task in dict.fromkeys([*data.run.conditions.tasks, *seen]):
        for arm, level in groups:
            if trials := trials_of[task, arm, level]:
                summaries.append(task_summary(trials))
    return tuple(summaries)
