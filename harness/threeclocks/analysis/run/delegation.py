"""Whether an arm's sub-agents paid: their use, the reviewer's record, and the net effect."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeclocks.analysis.compare.pairs import Comparison, compare_in_run
from threeclocks.analysis.decide.wording import at_concurrency
from threeclocks.analysis.results import Result
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.spans.conditions import ArmConditions, ModelConditions
from threeclocks.spans.names import REVIEW_AGENT, SEARCH_AGENT
from threeclocks.store.queries.arm_sums import ArmSums
from threeclocks.store.queries.records import RunData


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
    net_effect: Comparison | None  # against the arm that has the same model and no sub-agent
    sentence: str


def delegations(data: RunData, arms: Sequence[ArmSummary]) -> Iterator[Delegation]:
    """One for each arm that has a sub-agent and a trial."""
    conditions, sums = data.run.conditions, data.sums
    is_sweep = len({arm.concurrency for arm in arms}) > 1
    for arm in arms:
        planned = conditions.arm(arm.arm)
        if not planned or not planned.sub_agents or not arm.trials:
            continue
        group = arm.arm, arm.concurrency
        if twin := _twin(planned, conditions.arms):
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


def _twin(arm: ArmConditions, arms: Sequence[ArmConditions]) -> str | None:
    """The name of the arm that is the built-in agent with the same main model and no sub-agent.

    Of several, it is the first that also has the same price, deployment and simulated script.
    """
    twins = [
        other
        for other in arms
        if not other.sub_agents
        and not other.external_agent
        and _model_identity(other.model) == _model_identity(arm.model)
    ]

    def differences(twin: ArmConditions) -> int:
        agrees = [
            twin.model.price == arm.model.price,
            twin.model.deployment == arm.model.deployment,
            twin.model.settings == arm.model.settings,
        ]
        return agrees.count(False)

    return min(twins, key=differences).name if twins else None


def _model_identity(model: ModelConditions) -> list[object]:
    """What makes two models the same. A simulated one needs another script to delegate."""
    settings = dict(model.settings)
    pace = {key: value for key, value in settings.pop("simulate", {}).items() if key != "script"}
    return [model.name, model.api, model.base_url, model.instructions_fingerprint, settings, pace]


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
