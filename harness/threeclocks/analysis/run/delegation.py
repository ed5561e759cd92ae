"""Whether an arm's searcher and reviewer paid: their use, the reviews, and the net effect."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeclocks.analysis.compare.pairs import Comparison, compare_in_run
from threeclocks.analysis.decide.wording import at_concurrency
from threeclocks.analysis.results import Result
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.tricks.twins import twin_of
from threeclocks.spans.names import REVIEW_AGENT, SEARCH_AGENT
from threeclocks.store.queries.records import RunData
from threeclocks.store.queries.run.arm_sums import ArmSums

_DELEGATES = (SEARCH_AGENT, REVIEW_AGENT)


@dataclass(frozen=True, slots=True)
class Reviews(Result):
    """The reviewer's verdicts against what the criteria made of the same work."""

    approved_passed: int
    approved_failed: int
    sent_back_failed: int
    sent_back_passed: int
    unknown: int  # no verdict was given, or the work could not be judged
    agreement: float | None
    mean_mending_s: float  # the main agent's time on work that was sent back, for a trial


@dataclass(frozen=True, slots=True)
class Delegation(Result):
    """What an arm's sub-agents did, and what they changed."""

    arm: str
    concurrency: int
    searches_per_trial: float | None
    reviews: Reviews | None
    net_effect: Comparison | None  # against the arm that is the same but for both of them
    sentence: str


def delegations(data: RunData, arms: Sequence[ArmSummary]) -> Iterator[Delegation]:
    """One for each arm that has a sub-agent and a trial."""
    conditions, sums = data.run.conditions, data.sums
    is_sweep = len({arm.concurrency for arm in arms}) > 1
    for arm in arms:
        planned = conditions.arm(arm.arm)
        if not planned or planned.sub_agents.keys().isdisjoint(_DELEGATES) or not arm.trials:
            continue
        group = arm.arm, arm.concurrency
        if twin := twin_of(planned, _DELEGATES, conditions.arms):
            net_effect = compare_in_run(data, twin, arm.arm, arm.concurrency)
            sentence = net_effect.decision.sentence
            if is_sweep:
                sentence = at_concurrency(arm.concurrency, sentence)
        else:
            net_effect = None
            sentence = f"{arm.arm} has no twin without sub-agents, so their net effect is unknown."
        searches_per_trial, reviews = None, None
        if SEARCH_AGENT in planned.sub_agents:
            searches_per_trial = sums[group].searches / arm.trials
        if REVIEW_AGENT in planned.sub_agents:
            reviews = _reviews(sums[group], arm.trials)
        yield Delegation(
            arm.arm, arm.concurrency, searches_per_trial, reviews, net_effect, sentence
        )


def _reviews(sums: ArmSums, trials: int) -> Reviews:
    counts = Counter({(row.verdict, row.work_passed): row.reviews for row in sums.reviews})
    agreed = counts["approve", True] + counts["revise", False]
    disagreed = counts["approve", False] + counts["revise", True]
    known = agreed + disagreed
    return Reviews(
        approved_passed=counts["approve", True],
        approved_failed=counts["approve", False],
        sent_back_failed=counts["revise", False],
        sent_back_passed=counts["revise", True],
        unknown=counts.total() - known,
        agreement=agreed / known if known else None,
        mean_mending_s=sums.revision_s / trials,
    )
