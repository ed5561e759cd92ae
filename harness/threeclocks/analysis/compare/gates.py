"""Gates. A requirement passes when its whole interval does, and fails when all of it fails."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.compare.requirements import Requirement
from threeclocks.analysis.decide.wording import interval_text
from threeclocks.analysis.results import Estimate, Result
from threeclocks.analysis.stats import power
from threeclocks.analysis.stats.matchup import FigureName, Matchup
from threeclocks.analysis.stats.power import Needed
from threeclocks.analysis.warnings import why_cost_is_unknown
from threeclocks.spans.conditions import DecisionScope
from threeclocks.text import count

Status = Literal["passed", "failed", "undecided"]

_WORST_FIRST: tuple[Status, ...] = ("failed", "undecided", "passed")
_FORMATS: Mapping[str, Callable[[float], str]] = {
    "ratio": lambda value: units.number(value, 3),
    "difference": lambda value: f"{value:+.3f}" if value else "0",
    "share": units.percent,
    "seconds": units.seconds,
    "usd": units.usd,
}


@dataclass(frozen=True, slots=True)
class GateCheck(Result):
    """One requirement, for a comparison or for one arm. An objective's figure is a share."""

    requirement: str
    arm: str | None
    concurrency: int | None
    status: Status
    figure: Estimate
    why: str
    more_tasks: int | None
    more_repeats: int | None


@dataclass(frozen=True, slots=True)
class Gate(Result):
    """The outcome of all the requirements of `--require`."""

    status: Status
    checks: tuple[GateCheck, ...]


def of_comparison(
    requirements: Sequence[Requirement],
    comparison: Comparison,
    matchup: Matchup,
    scope: DecisionScope,
    *,
    complete: bool,
) -> Gate | None:
    """The gate of `compare --require`. `complete` is whether the runs of both arms are."""
    checks = [
        _check_comparison(requirement, comparison, matchup, scope) for requirement in requirements
    ]
    return gate_of(checks, complete)


def gate_of(checks: Sequence[GateCheck], complete: bool) -> Gate | None:
    """The gate, whose status is that of its worst check. None if nothing was required."""
    if not checks:
        return None
    if not complete:
        checks = [_of_incomplete_run(check) for check in checks]
    status = min((check.status for check in checks), key=_WORST_FIRST.index)
    return Gate(status, tuple(checks))


def check_estimate(
    requirement: Requirement,
    estimate: Estimate,
    holds: Callable[[float], bool],
    description: str,
    needed: Needed,
) -> GateCheck:
    """Tests both limits of the interval with `holds`. `description` opens the explanation."""
    status: Status = "undecided"
    more = _more(needed)
    if estimate.low is None or estimate.high is None:
        why = f"{description}. An interval takes {more or 'more acceptances'}."
    elif holds(estimate.low) == holds(estimate.high):
        status = "passed" if holds(estimate.low) else "failed"
        why, needed = f"{description}.", Needed()
    elif more:
        why = f"{description}. About {more} would decide."
    else:
        why = f"{description}. It is too near the line to decide."
    return _check(requirement, status, estimate, why, needed)


def check_unknown(requirement: Requirement, reason: str) -> GateCheck:
    """The check of a figure that is unknown, which fails."""
    return _check(requirement, "failed", Estimate(), f"unknown: {reason}.", Needed())


def format_estimate(estimate: Estimate, kind: str) -> str:
    """A known value, and its interval if it has one: "0.85 (0.78 to 0.93)"."""
    assert estimate.value is not None
    formatted = _FORMATS[kind]
    if estimate.low is None or estimate.high is None:
        return formatted(estimate.value)
    return f"{formatted(estimate.value)} ({formatted(estimate.low)} to {formatted(estimate.high)})"


def _check(
    requirement: Requirement, status: Status, figure: Estimate, why: str, needed: Needed
) -> GateCheck:
    return GateCheck(
        requirement=requirement.text,
        arm=None,
        concurrency=None,
        status=status,
        figure=figure,
        why=why,
        more_tasks=needed.tasks,
        more_repeats=needed.repeats,
    )


def _check_comparison(
    requirement: Requirement, comparison: Comparison, matchup: Matchup, scope: DecisionScope
) -> GateCheck:
    name, alpha = cast(FigureName, requirement.figure), 1 - comparison.confidence
    contrast = matchup.contrast(name, scope)
    figure = contrast.difference(alpha)
    estimate = Estimate(figure.value, figure.low, figure.high)  # without its verdict
    if figure.value is not None:
        needed = power.for_comparison(matchup, name, scope, alpha, requirement.threshold)
        description = format_estimate(estimate, requirement.kind)
        return check_estimate(requirement, estimate, requirement.holds, description, needed)
    low, high = contrast.limits(alpha)
    if requirement.holds(low) and requirement.holds(high):  # a bound settles it
        return _check(requirement, "passed", estimate, f"{interval_text(figure)}.", Needed())
    return check_unknown(requirement, _why_unknown(requirement.figure, comparison, matchup))


def _why_unknown(figure: str, comparison: Comparison, matchup: Matchup) -> str:
    if not comparison.pairs:
        return "the arms have no task in common"
    if not comparison.candidate_accepted_rate:
        return f"{comparison.candidate} got nothing accepted"
    if not comparison.base_accepted_rate:
        return f"{comparison.base} got nothing accepted"
    if figure == "cost_per_accepted_ratio":
        unknown = why_cost_is_unknown([*matchup.base, *matchup.candidate])
        return unknown or f"{comparison.base} cost nothing"
    if figure.endswith("per_accepted_ratio"):
        return "a trial had no time"
    return "there is no task that both arms passed"


def _more(needed: Needed) -> str:
    """Such as "12 more tasks or 3 more repeats". It is empty when neither would do."""
    choices = []
    if needed.tasks:
        choices.append(count(needed.tasks, "more task"))
    if needed.repeats:
        choices.append(count(needed.repeats, "more repeat"))
    return " or ".join(choices)


def _of_incomplete_run(check: GateCheck) -> GateCheck:
    """No check passes, since quick trials end first: what is missing is not like what is there."""
    if check.status != "passed":
        return check
    return replace(check, status="undecided", why=f"{check.why} An incomplete run cannot pass.")
