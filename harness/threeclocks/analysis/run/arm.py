"""The figures of one arm.

To add one, give `ArmSummary` a field and compute it in `arm_summary`. The JSON then has it. A sum
that the trials' records lack comes from `store/queries/run/arm_sums.py`, as `data.sums[group]`.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from threeclocks.analysis.decide.looks import alpha_of
from threeclocks.analysis.grouping import total_cost
from threeclocks.analysis.results import Distribution, Estimate, Result, Scope
from threeclocks.analysis.run.waits import Waits, waits
from threeclocks.analysis.stats.intervals import distribution
from threeclocks.analysis.stats.sample import Sample, accepted_rate, per_accepted
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import Outcome, Phase
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.run.calls import CallSamples
from threeclocks.store.queries.run.counted import Group
from threeclocks.store.queries.run.waits import WaitSums


@dataclass(frozen=True, slots=True)
class ArmSummary(Result):
    """One arm at one level of concurrency, over the trials that count in its rate."""

    arm: str
    concurrency: int
    model: str | None
    trials: int
    accepted: int | None  # None: its trials have no verdicts
    outcomes: Mapping[str, int]
    scope: Scope | None  # what the intervals are about
    accepted_rate: Estimate
    cost_per_accepted_usd: Estimate
    time_per_accepted_s: Estimate
    cost_usd: float | None
    unpriced_calls: int
    untimed_trials: int  # with no time, which makes `time_per_accepted_s` a lower bound
    first_output_s: Distribution  # clock 1, for a call
    generation_s: Distribution  # clock 2, for a call
    task_s: Distribution  # clock 3, of the accepted trials
    all_task_s: Distribution  # clock 3, of all the trials
    agent_s: Distribution
    first_output_sum_s: Distribution
    generation_sum_s: Distribution
    ttft_s: Distribution
    output_tokens_per_s: Distribution
    mean_task_s: float | None
    mean_calls: float | None
    unstreamed_calls: int  # with no clocks: all of each is under `wait`
    mean_person_s: float | None  # waiting for the person, which is outside the clocks
    phases: Mapping[str, float | None]  # mean seconds for a trial
    waits: Waits
    unbeaten: bool | None = field(default=None, kw_only=True)  # on time, cost and rate together


def arm_summary(data: RunData, group: Group, trials: list[TrialRecord]) -> ArmSummary:
    """The figures of one arm at one level of concurrency. `trials` are those that count for it."""

    def mean(total: float) -> float | None:
        return total / len(timed) if timed else None

    name, concurrency = group
    planned = data.run.conditions.arm(name)
    timed = [trial for trial in trials if not trial.untimed]
    accepted = [trial for trial in timed if trial.accepted]
    calls = data.samples.get(group) or CallSamples.empty()
    phases_s = data.phases_s.get(group, {})
    cost_usd, unpriced_calls = total_cost(trials)
    sample = Sample(trials, alpha_of(data.run.conditions))
    untimed = len(trials) - len(timed)
    judged = data.run.accepted is not None
    return ArmSummary(
        arm=name,
        concurrency=concurrency,
        model=planned.model.name if planned else None,
        trials=len(trials),
        accepted=sum(trial.accepted for trial in trials) if judged else None,
        outcomes=_outcome_counts(trials) if judged else {},
        scope=sample.scope if judged else None,
        accepted_rate=accepted_rate(sample) if judged else Estimate(),
        cost_per_accepted_usd=cost_per_accepted(sample, unpriced_calls) if judged else Estimate(),
        time_per_accepted_s=time_per_accepted(sample, untimed) if judged else Estimate(),
        cost_usd=cost_usd,
        unpriced_calls=unpriced_calls,
        untimed_trials=untimed,
        first_output_s=distribution(calls.first_output_s),
        generation_s=distribution(calls.generation_s),
        task_s=distribution([trial.task_s for trial in accepted]),
        all_task_s=distribution([trial.task_s for trial in timed]),
        agent_s=distribution([trial.agent_s for trial in accepted]),
        first_output_sum_s=distribution([trial.first_output_sum_s for trial in trials]),
        generation_sum_s=distribution([trial.generation_sum_s for trial in trials]),
        ttft_s=distribution(calls.ttft_s),
        output_tokens_per_s=distribution(calls.output_tokens_per_s),
        mean_task_s=mean(math.fsum(trial.task_s for trial in trials)),
        mean_calls=mean(sum(trial.calls for trial in trials)),
        unstreamed_calls=sum(trial.unstreamed_calls for trial in trials),
        mean_person_s=mean(math.fsum(trial.person_s for trial in trials)),
        phases={str(phase): mean(phases_s.get(phase, 0.0)) for phase in Phase},
        waits=waits(data.waits.get(group, WaitSums()), trials, sample.alpha),
    )


def _outcome_counts(trials: list[TrialRecord]) -> dict[str, int]:
    counts = Counter(trial.outcome for trial in trials)
    return {str(outcome): counts[outcome] for outcome in Outcome if outcome.counts}


def time_per_accepted(sample: Sample[TrialRecord], untimed_trials: int) -> Estimate:
    time = per_accepted(sample, lambda trial: trial.task_s)
    if untimed_trials:  # a lower bound has no interval, and one of 0 says nothing
        return Estimate(time.value or None)
    return time


def cost_per_accepted(sample: Sample[TrialRecord], unpriced_calls: int) -> Estimate:
    cost = per_accepted(sample, lambda trial: trial.cost_usd or 0.0)
    if unpriced_calls and cost.value is not None:  # a lower bound has no interval
        return Estimate(known_cost(cost.value, unpriced_calls))
    return cost
