"""Whether threeclocks' own work in a verdict took longer for one arm, as in an older release.

Arms that were interleaved had the same release, so this concerns only those that ran apart.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean

from threeclocks.analysis import units
from threeclocks.analysis.compare.extension import NotInterleaved
from threeclocks.spans.names import Phase
from threeclocks.store.queries.compare import Side
from threeclocks.store.queries.records import RunData, TrialRecord

# A difference is mentioned if it is at least all of these.
_LEAST_S, _LEAST_FOLD, _LEAST_SHARE_OF_TASK = 0.1, 2, 0.01


def caveats_in_run(
    trials: Sequence[TrialRecord], late: Sequence[NotInterleaved], data: RunData
) -> Iterator[str]:
    """The sentence for each arm that an extension added later than its base, if it needs one."""
    for entry in late:
        base, candidate = (
            [trial for trial in trials if trial.counts and trial.arm == arm]
            for arm in (entry.base, entry.arm)
        )
        yield from _caveat(entry.base, base, entry.arm, candidate, data.verification_s)


def caveat_across_runs(base: Side, candidate: Side, left_out: Collection[str]) -> Iterator[str]:
    """The sentence for arms of two runs, if they need one. `left_out` are tasks not compared."""
    verification_s = {
        trial_id: work.phases_ns.get(Phase.VERIFICATION, 0) / 1e9
        for trial_id, work in {**base.work, **candidate.work}.items()
    }
    base_trials = [trial for trial in base.trials if trial.task not in left_out]
    return _caveat("the base", base_trials, "the candidate", candidate.trials, verification_s)


def _caveat(
    base: str,
    base_trials: Sequence[TrialRecord],
    candidate: str,
    candidate_trials: Sequence[TrialRecord],
    verification_s: Mapping[str, float],
) -> Iterator[str]:
    tasks = {trial.task for trial in base_trials} & {trial.task for trial in candidate_trials}

    def mean_for_an_attempt_s(trials: Sequence[TrialRecord]) -> float | None:
        times_s = [
            seconds / (trial.attempts or 1)
            for trial in trials
            if trial.task in tasks and (seconds := verification_s.get(trial.trial_id))
        ]
        return fmean(times_s) if times_s else None

    base_s, candidate_s = map(mean_for_an_attempt_s, (base_trials, candidate_trials))
    if base_s is None or candidate_s is None:
        return
    less_s, more_s = sorted((base_s, candidate_s))
    task_s = fmean(trial.task_s for trial in base_trials if trial.task in tasks)
    least_s = max(_LEAST_S, _LEAST_SHARE_OF_TASK * task_s)
    if more_s - less_s >= least_s and more_s >= _LEAST_FOLD * less_s:
        favoured = base if base_s < candidate_s else candidate
        yield (
            f"The times favour {favoured} by {units.seconds(more_s - less_s)} an attempt that is "
            f"not its doing: threeclocks' own work in a verdict took {units.seconds(base_s)} for "
            f"{base} and {units.seconds(candidate_s)} for {candidate}."
        )
