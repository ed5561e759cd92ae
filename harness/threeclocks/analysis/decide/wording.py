"""A decision in words. The claim before the colon must not mislead someone who reads no further."""

from collections.abc import Mapping
from typing import NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.decide.results import Decision
from threeclocks.analysis.decide.rule import OTHER_GOAL, OTHER_SCOPE, DecisionVerdict
from threeclocks.analysis.results import Difference, Estimate
from threeclocks.analysis.stats.intervals import ENOUGH_TASKS
from threeclocks.analysis.stats.matchup import Matchup
from threeclocks.spans.conditions import DecisionScope
from threeclocks.text import count

SCOPES: Mapping[DecisionScope, str] = {
    "these-tasks": "these tasks",
    "tasks-like-these": "tasks like these",
}

# For a decision in one scope, how a sentence about the other begins.
ON_THE_OTHER_SCOPE: Mapping[DecisionScope, str] = {
    "these-tasks": "On other tasks like them",
    "tasks-like-these": "On these tasks alone",
}

_BETTER = {"time": "faster", "cost": "cheaper"}
_WORSE = {"time": "slower", "cost": "more expensive"}
_TIMES_AS_MUCH = {"time": "{} {} as long", "cost": "{} {} as much"}
_VERBS = {"time": ("takes", "may take"), "cost": ("costs", "may cost")}
_NONE = "got nothing accepted"
# An undecided ratio of the other goal above this is worth a word in the claim.
_NOTABLE_RATIO = 1.1


class Names(NamedTuple):
    """The two arms, each with its model."""

    base: str
    candidate: str


def named(arm: str, runs_on: str | None) -> str:
    """An arm with its model, unless it is named after it."""
    if runs_on is None or runs_on == arm or arm.endswith(f"/{runs_on}"):
        return arm
    if arm.endswith(")"):
        return f"{arm.removesuffix(')')}, {runs_on})"
    return f"{arm} ({runs_on})"


def at_concurrency(level: int, sentence: str) -> str:
    """A sentence of a decision or a choice, for one level of a sweep."""
    return f"At concurrency {level}, {sentence[0].lower()}{sentence[1:]}"


def sentence(decision: Decision, matchup: Matchup, checks_share: float) -> str:
    """The claim, a colon, and the figures. Only the claim has names, which may hold a colon."""
    if decision.reason in ("no-common-task", "nothing-accepted"):
        return decision.claim
    parts = [f"{decision.claim.removesuffix('.')}: {_figures(decision, matchup)}."]
    if decision.ratio_without_checks and (without := ratio_text(decision.ratio_without_checks)):
        parts.append(
            f"Without set-up and acceptance tests, which are up to {units.percent(checks_share)} "
            f"of the time, it is {without}."
        )
    if decision.reason != "too-few":
        parts.append(_about_other_scope(decision, matchup))
    if decision.missing_trials and decision.verdict != "undecided":
        parts.append(f"The {count(decision.missing_trials, 'missing trial')} cannot overturn this.")
    return " ".join(parts)


def ratio_text(ratio: Estimate, of: str = "") -> str:
    """Such as "0.77× the time (0.57 to 1.04)" or "at most 0.13×". Empty if nothing is known."""
    if ratio.value is None:
        bounds = interval_text(ratio, unit="×")
        return f"{bounds} {of}".strip() if bounds else ""
    text = f"{units.number(ratio.value)}× {of}".strip()
    return f"{text} ({interval})" if (interval := interval_text(ratio)) else text


def interval_text(ratio: Estimate, unit: str = "") -> str:
    """The ends of a ratio's interval, of which it may have two, one or none."""
    low, high = units.number(ratio.low), units.number(ratio.high)
    if ratio.low is not None and ratio.high is not None:
        return f"{low} to {high}{unit}"
    if ratio.low is not None:
        return f"at least {low}{unit}"
    return "" if ratio.high is None else f"at most {high}{unit}"


def points(difference: float) -> str:
    """A difference of two shares, in percentage points. Only none at all is written as 0."""
    digits = 0 if abs(difference) >= 0.0095 else 1
    return f"{100 * difference:+.{digits}f}" if round(difference, 12) else "0"


def points_interval(difference: Estimate) -> str:
    if difference.low is None or difference.high is None:
        return ""
    return f"{points(difference.low)} to {points(difference.high)}"


def verdict_text(verdict: DecisionVerdict) -> str:
    """What follows "the answer is"."""
    return "undecided" if verdict == "undecided" else f"to {verdict}"


def claim_of(decision: Decision, names: Names, matchup: Matchup) -> str:
    """The verdict with its reason and any drawback, as a clause with no full stop."""
    base, candidate = names
    better, worse = _BETTER[decision.goal], _WORSE[decision.goal]
    where = _where(decision, matchup)
    if decision.verdict == "swap" and not matchup.accepted_rates[0]:
        return f"Swap {base} for {candidate}, since {base} {_NONE} {where}"
    if decision.verdict == "keep" and not matchup.accepted_rates[1]:
        return f"Keep {base}, since {candidate} {_NONE} {where}"
    match decision.reason:
        case "better":
            claim = f"Swap {base} for {candidate}, which is {better} per accepted task {where}"
            return claim + _joined(", but it", _drawbacks(decision))
        case "worse":
            claim = f"Keep {base}, since {candidate} is {worse} per accepted task {where}"
            return claim + _joined(", though it", _merits(decision))
        case "same":
            claim = f"Keep {base}, since {candidate} is no {better} per accepted task {where}"
            return claim + _joined(", though it", _merits(decision))
        case "fails-more":
            claim = f"Keep {base}, since {candidate} {_fails_more(decision)} {where}"
            return claim + _joined(", though it", _merits(decision))
        case "rate-in-doubt":
            doubt = f"{candidate} {_may_fail_more(decision.rate_diff)} than {base} {where}"
            merit = f"though it is {better} per accepted task"
            drawback = _joined(" and", _other_goal_drawback(decision))
            return f"Undecided, since {doubt}{drawback}, {merit}"
        case "too-close" if not all(matchup.accepted_rates):
            failing = candidate if matchup.accepted_rates[0] else base
            return f"Undecided on {candidate} against {base}, though {failing} {_NONE} {where}"
        case "too-close":
            claim = f"{candidate} is not clearly {better} or {worse} per accepted task than {base}"
            return f"Undecided, since {claim} {where}{_joined(', and it', _drawbacks(decision))}"
        case "unknown-figure":
            doubt = f"some of the {decision.goal} is unknown"
        case "missing-trials":
            doubt = (
                f"{count(decision.missing_trials, 'missing trial')} could overturn these figures"
            )
        case "too-few" if matchup.scope is None:
            doubt = "there are too few trials to tell"
        case "too-few":
            doubt = f"it takes {ENOUGH_TASKS} tasks to speak for others like them"
        case "nothing-accepted":
            doubt = "neither got anything accepted"
        case "no-common-task":
            doubt = "they finished no task in common and cannot be compared"
    return f"Undecided on {candidate} against {base}, since {doubt}"


def _where(decision: Decision, matchup: Matchup) -> str:
    """The scope. It is not all of "these tasks" if one arm has tasks that the other lacks."""
    if not matchup.left_out_trials:
        return f"on {SCOPES[decision.scope]}"
    shared = f"the {count(matchup.tasks, 'task')} that both ran"
    return f"on {shared}" if decision.scope == "these-tasks" else f"on tasks like {shared}"


def _joined(opening: str, phrases: list[str]) -> str:
    return f"{opening} {' and '.join(phrases)}" if phrases else ""


def _size_in_points(difference: float | None) -> str:
    size = points(abs(difference or 0)).removeprefix("+")
    return "1 point" if size == "1" else f"{size} points"


def _fails_more(decision: Decision) -> str:
    return f"fails {_size_in_points(decision.rate_diff.value)} more often"


def _may_fail_more(rate_diff: Difference) -> str:
    return f"may fail up to {_size_in_points(rate_diff.low)} more often"


def _drawbacks(decision: Decision) -> list[str]:
    drawbacks = _other_goal_drawback(decision)
    if decision.rate_diff.verdict == "worse":
        drawbacks.append(_fails_more(decision))
    return drawbacks


def _other_goal_drawback(decision: Decision) -> list[str]:
    goal, ratio = OTHER_GOAL[decision.goal], decision.other_goal_ratio
    surely, perhaps = _VERBS[goal]
    if ratio.value is None:
        return [f"is {_WORSE[goal]}"] if ratio.verdict == "worse" else []
    if ratio.verdict != "worse" and ratio.value <= _NOTABLE_RATIO:
        return []
    verb = surely if ratio.verdict == "worse" else perhaps
    return [_TIMES_AS_MUCH[goal].format(verb, f"{units.number(ratio.value)}×")]


def _merits(decision: Decision) -> list[str]:
    merits = []
    if decision.ratio.verdict == "better":
        merits.append(f"is {_BETTER[decision.goal]}")
    if decision.other_goal_ratio.verdict == "better":
        merits.append(f"is {_BETTER[OTHER_GOAL[decision.goal]]}")
    if decision.rate_diff.verdict == "better":
        merits.append("is accepted more often")
    return merits


def _figures(decision: Decision, matchup: Matchup) -> str:
    base_rate, candidate_rate = matchup.accepted_rates
    phrases = []
    other_goal = OTHER_GOAL[decision.goal]
    for goal, ratio, of in (
        (decision.goal, decision.ratio, f"the {decision.goal} per accepted task"),
        (other_goal, decision.other_goal_ratio, f"the {other_goal}"),
    ):
        # An arm with nothing accepted has a bound, but "at least 0.2×" would read as a gain.
        if candidate_rate and (text := ratio_text(ratio, of)):
            phrases.append(text)
        elif base_rate and candidate_rate and ratio.verdict == "undecided":
            phrases.append(f"{goal} unknown")
    rates = f"{units.percent(candidate_rate)} accepted against {units.percent(base_rate)}"
    if interval := points_interval(decision.rate_diff):
        rates += f" ({interval} points)"
    return ", ".join([*phrases, rates])


def _about_other_scope(decision: Decision, matchup: Matchup) -> str:
    if matchup.scope != "tasks like these":
        return f"It takes {ENOUGH_TASKS} tasks to speak for others like them."
    where, verdict = ON_THE_OTHER_SCOPE[decision.scope], decision.other_scope_verdict
    answer = f"is {verdict_text(verdict)}"
    if verdict == decision.verdict:
        answer += " too"
    ratio = ratio_text(decision.other_scope_ratio, f"the {decision.goal}")
    if not ratio or not matchup.accepted_rates[1]:
        return f"{where} the answer {answer}."
    # Beside a ratio that is clearly better, a reader needs the reason for not swapping.
    why = ""
    if decision.other_scope_ratio.verdict == "better" and verdict != decision.verdict:
        contrast = matchup.contrast("accepted_rate_diff", OTHER_SCOPE[decision.scope])
        rate_diff = contrast.difference(1 - decision.confidence)
        if rate_diff.low is not None and rate_diff.low < -decision.rate_loss:
            why = f", since it {_may_fail_more(rate_diff)}"
    return f"{where} the answer {answer}, with {ratio}{why}."
