"""The decision on one candidate against its base."""

from collections.abc import Sequence
from dataclasses import replace

from threeclocks.analysis.decide import wording
from threeclocks.analysis.decide.results import Decision, Reason
from threeclocks.analysis.decide.rule import (
    GOAL_FIGURES,
    OTHER_GOAL,
    OTHER_SCOPE,
    DecisionVerdict,
    judged,
    loses_too_many,
    verdict_of,
)
from threeclocks.analysis.decide.terms import Terms
from threeclocks.analysis.results import Difference
from threeclocks.analysis.stats import intervals, power
from threeclocks.analysis.stats.matchup import FigureName, Matchup
from threeclocks.spans.conditions import DecisionRule, DecisionScope
from threeclocks.store.queries.records import TrialRecord

# From this share of an arm's time, the decision also gives the time without set-up and checks.
_LARGE_SHARE = 0.2
_SENSIBLE_TRIALS = 200  # for each arm: so many more may be advised, however few the tasks are
_WANTS_MORE: tuple[Reason, ...] = ("too-few", "rate-in-doubt", "too-close")


def decide(
    base: str,
    base_trials: Sequence[TrialRecord],
    candidate: str,
    candidate_trials: Sequence[TrialRecord],
    terms: Terms,
    matchup: Matchup | None = None,
) -> Decision:
    """Decides on trials that `terms.at_last_look` gave. `matchup` is theirs, if it is at hand."""
    matchup = matchup or Matchup(base_trials, candidate_trials)
    rule, alpha = terms.rule, terms.decision_alpha
    other_rule = replace(rule, scope=OTHER_SCOPE[rule.scope])
    missing = terms.missing(base_trials, candidate_trials)
    missing_trials = sum(len(arm.blocks) for arm in missing)
    with_missing = Matchup(base_trials, candidate_trials, missing) if missing_trials else matchup

    def verdict_by(rule: DecisionRule) -> DecisionVerdict:
        """The verdict so far, if it would also stand whatever the missing trials turn out to be."""
        so_far = judged(matchup, rule, alpha)
        return so_far if so_far == judged(with_missing, rule, alpha) else "undecided"

    def figure(name: FigureName, scope: DecisionScope = rule.scope) -> Difference:
        return matchup.contrast(name, scope).difference(alpha)

    goal = GOAL_FIGURES[rule.goal]
    verdict, ratio, rate_diff = verdict_by(rule), figure(goal), figure("accepted_rate_diff")
    reason = _reason(matchup, rule, verdict, ratio, rate_diff)
    checks_share = _checks_share(matchup)
    gives_agent_time = rule.goal == "time" and checks_share >= _LARGE_SHARE
    more = _to_decide(matchup, rule, terms.next_alpha) if reason in _WANTS_MORE else None
    decision = Decision(
        verdict=verdict,
        goal=rule.goal,
        scope=rule.scope,
        sentence="",
        claim="",
        reason=reason,
        rate_loss=rule.rate_loss,
        confidence=1 - alpha,
        ratio=ratio,
        rate_diff=rate_diff,
        other_goal_ratio=figure(GOAL_FIGURES[OTHER_GOAL[rule.goal]]),
        other_scope_verdict=verdict_by(other_rule),
        other_scope_ratio=figure(goal, other_rule.scope),
        ratio_without_checks=figure("agent_per_accepted_ratio") if gives_agent_time else None,
        missing_trials=missing_trials,
        more_repeats=more if rule.scope == "these-tasks" else None,
        more_tasks=more if rule.scope == "tasks-like-these" else None,
    )
    names = wording.Names(
        wording.named(base, terms.base.runs_on), wording.named(candidate, terms.candidate.runs_on)
    )
    decision = replace(decision, claim=f"{wording.claim_of(decision, names, matchup)}.")
    return replace(decision, sentence=wording.sentence(decision, matchup, checks_share))


def _reason(
    matchup: Matchup,
    rule: DecisionRule,
    verdict: DecisionVerdict,
    ratio: Difference,
    rate_diff: Difference,
) -> Reason:
    if verdict == "swap":
        return "better"
    if verdict == "keep":
        if ratio.verdict == "worse":
            return "worse"
        return "fails-more" if loses_too_many(rate_diff, rule.rate_loss) else "same"
    if not matchup.cells:
        return "no-common-task"
    if not any(matchup.accepted_rates):
        return "nothing-accepted"
    if verdict_of(ratio, rate_diff, rule.rate_loss) != "undecided":
        return "missing-trials"
    if rate_diff.low is None:
        return "too-few"
    if ratio.verdict == "better":
        return "rate-in-doubt"
    trials = [*matchup.base, *matchup.candidate]
    if rule.goal == "cost":
        is_unbounded = any(trial.unpriced_calls and not trial.has_cost_bound for trial in trials)
    else:
        is_unbounded = any(trial.untimed for trial in trials)
    return "unknown-figure" if is_unbounded else "too-close"


def _checks_share(matchup: Matchup) -> float:
    """The larger of the arms' shares of time that went to set-up and acceptance checks."""
    shares = [0.0]
    for trials in (matchup.base, matchup.candidate):
        if task_s := sum(trial.task_s for trial in trials):
            shares.append(1 - sum(trial.agent_s for trial in trials) / task_s)
    return max(shares)


def _to_decide(matchup: Matchup, rule: DecisionRule, alpha: float) -> int | None:
    """How many more repeats, or for tasks like these more tasks, would probably decide it."""
    if rule.scope == "these-tasks":
        size = matchup.repeats
        most = max(power.MOST_REPEATS, _SENSIBLE_TRIALS // len(matchup.cells))
        draws, least_size = matchup.trials_each, 2
    else:
        size, most = matchup.tasks, power.MOST_TASKS
        draws, least_size = matchup.tasks, intervals.ENOUGH_TASKS
    ratio = matchup.contrast(GOAL_FIGURES[rule.goal], rule.scope)
    rate_diff = matchup.contrast("accepted_rate_diff", rule.scope)

    def is_enough(more: int) -> bool:
        factor = 1 + more / size
        if rate_diff.least is None:
            # Nothing shows the spread yet. This is the least that could rule out the loss.
            unseen = intervals.rule_of_three(draws * factor, alpha)
            return size + more >= least_size and (unseen <= rule.rate_loss or not rule.rate_loss)
        grown_ratio = ratio.grown(factor).difference(alpha, with_power=True)
        grown_rate_diff = rate_diff.grown(factor).difference(alpha, with_power=True)
        return verdict_of(grown_ratio, grown_rate_diff, rule.rate_loss) != "undecided"

    return power.least(is_enough, most)
