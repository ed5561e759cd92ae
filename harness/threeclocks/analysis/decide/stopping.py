"""Which candidates `--until-decided` may drop at a look."""

from collections.abc import Sequence

from threeclocks.analysis.decide.decision import decide
from threeclocks.analysis.decide.results import Decision
from threeclocks.analysis.decide.terms import terms_in_run, trials_of_arms
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.records import TrialRecord


def decided_arms(
    conditions: Conditions, trials: Sequence[TrialRecord], after_repeat: int
) -> dict[str, Decision]:
    """The candidates that the trials up to that repeat decide, as the run's report would.

    In a sweep a candidate must be decided at every level, and its decision is that of the last.
    """
    base, *candidates = conditions.arm_names
    so_far = [trial for trial in trials if trial.counts and trial.repeat <= after_repeat]

    def decision_at(candidate: str, level: int) -> Decision:
        terms = terms_in_run(
            conditions, base, candidate, complete=False, levels=[level], candidates=len(candidates)
        )
        base_trials, candidate_trials = terms.at_last_look(
            *trials_of_arms(so_far, base, candidate, level)
        )
        return decide(base, base_trials, candidate, candidate_trials, terms)

    decided = {}
    for candidate in candidates:
        decisions = [decision_at(candidate, level) for level in conditions.concurrency]
        if all(decision.verdict != "undecided" for decision in decisions):
            decided[candidate] = decisions[-1]
    return decided
