"""The best of several candidates."""

import math
from collections.abc import Callable, Mapping

from threeclocks.analysis.decide.results import Choice, Decision
from threeclocks.analysis.decide.terms import runs_on
from threeclocks.analysis.decide.wording import SCOPES, named
from threeclocks.spans.conditions import Conditions

_ORDER = ("swap", "undecided", "keep")


def best_first(decisions: Mapping[str, Decision]) -> list[str]:
    """The candidates by verdict, and then by the goal's figure, or else its upper bound."""

    def rank(arm: str) -> tuple[int, float]:
        decision = decisions[arm]
        known = [
            ratio for ratio in (decision.ratio.value, decision.ratio.high) if ratio is not None
        ]
        return _ORDER.index(decision.verdict), known[0] if known else math.inf

    return sorted(decisions, key=rank)


def choose(
    conditions: Conditions,
    concurrency: int,
    base: str,
    decisions: Mapping[str, Decision],
    is_ahead: Callable[[str, str], bool],
) -> Choice:
    """`is_ahead` says whether one candidate is clearly better than another on the goal."""

    def name(arm: str) -> str:
        return named(arm, runs_on(conditions, arm))

    best, *others = best_first(decisions)
    decision = decisions[best]
    arm = base if decision.verdict == "keep" else best
    candidates = f"{len(decisions)} candidates"
    none = "neither candidate" if len(others) == 1 else f"none of the {candidates}"
    if not others:
        sentence = decision.sentence
    elif decision.verdict == "swap":
        sentence = (
            f"The best of the {candidates}, by {decision.goal} per accepted task on "
            f"{SCOPES[decision.scope]}, is {name(best)}"
        )
        in_the_race = (other for other in others if decisions[other].verdict != "keep")
        if rivals := [other for other in in_the_race if not is_ahead(best, other)]:
            sentence += f", though it is not clearly ahead of {' or '.join(map(name, rivals))}"
        sentence += "."
    elif decision.verdict == "keep":
        sentence = f"Keep {name(base)}, since {none} is worth a swap."
    else:
        sentence = f"Undecided, since {none} is yet shown to be worth a swap."
    return Choice(concurrency, decision.verdict, arm, runs_on(conditions, arm), sentence)
