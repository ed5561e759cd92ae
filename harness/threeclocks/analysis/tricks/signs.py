"""For each trick, what its arm's trials show of it: its use, and figures of its own."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from threeclocks.analysis import units
from threeclocks.spans.conditions import ArmConditions
from threeclocks.spans.names import ESCALATE_AGENT, Escalation
from threeclocks.store.queries.run.tricks import NamedCallRow, TrickSigns
from threeclocks.text import count

ASSUMES_A_CHECK = (
    "assumes a check as good as the acceptance criteria, hidden tests included, to tell when the "
    "first model has failed. With a weaker check, wrong work would pass unnoticed."
)
_WHY = {
    Escalation.TURNS: "after its turns",
    Escalation.REJECTION: "after a rejection",
    Escalation.LIMIT: "after a limit",
}


@dataclass(frozen=True, slots=True)
class ArmTrials:
    """An arm at one level of concurrency, with at least one trial."""

    label: str
    planned: ArmConditions
    trials: Sequence[TrickSigns]
    named_calls: Sequence[NamedCallRow]


@dataclass(slots=True)
class Evidence:
    """What was seen of one trick."""

    used_trials: int | None
    figures: dict[str, float | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def evidence_of(trick: str, arm: ArmTrials) -> Evidence:
    if read := _READERS.get(trick):
        return read(arm)
    return _sub_agent(trick, arm)


def _sub_agent(agent: str, arm: ArmTrials) -> Evidence:
    """One that reaches a limit gives no plan, advice, findings or verdict, so that is no use."""
    used = sum(
        agent in trial.agents
        and (agent in trial.agents_done or agent not in trial.agents_at_a_limit)
        for trial in arm.trials
    )
    evidence = Evidence(used)
    if times := sum(trial.agents_at_a_limit.count(agent) for trial in arm.trials):
        evidence.warnings.append(
            f"The `{agent}` model of {arm.label} reached a limit of turns, context or output "
            f"{count(times, 'time')}. It gave no answer then, and the work went on without one."
        )
    return evidence


def _files(arm: ArmTrials) -> Evidence:
    seen = [trial.files_used for trial in arm.trials]
    if None in seen and False not in seen:
        note = (
            f"The model of {arm.label} met its files in {seen.count(True):,} of "
            f"{count(len(seen), 'trial')}. Some are not Markdown, and may act unseen."
        )
        return Evidence(None, notes=[note])
    return Evidence(seen.count(True))


def _context(arm: ArmTrials) -> Evidence:
    trials, keys = arm.trials, arm.planned.tricks["context"]
    used = sum(
        any((trial.cleared_results, trial.cut_results, trial.compactions)) for trial in trials
    )
    evidence, parts = Evidence(used), []
    for key, figure, words in (
        ("keep_results", "cleared_results", "results cleared"),
        ("result_chars", "cut_results", "results cut"),
        ("compact_at", "compactions", "compactions"),
    ):
        if key in keys:
            evidence.figures[figure] = mean = fmean(getattr(trial, figure) for trial in trials)
            parts.append(f"{units.number(mean, 1)} {words}")
    evidence.notes.append(f"The mean trial of {arm.label} had {', '.join(parts)}.")
    if failed := sum(trial.failed_compactions for trial in trials):
        evidence.warnings.append(
            f"{count(failed, 'compaction')} of {arm.label} gave no summary, so the work went on "
            "with the whole history. Lower 'compact_at', or give 'compact_by' another model."
        )
    return evidence


def _mcp(arm: ArmTrials) -> Evidence:
    # A task's own servers are no trick of the arm's. Codex writes a name's hyphens as underscores.
    own = {server.replace("-", "_") for server in arm.planned.tricks["mcp"]}
    calls = [
        row
        for row in arm.named_calls
        if row.kind == "mcp" and row.name.partition(".")[0].replace("-", "_") in own
    ]
    evidence = Evidence(len({row.trial_id for row in calls}))
    start_s = _mean_known(trial.mcp_start_s for trial in arm.trials)
    checked_s = _mean_known(trial.mcp_checked_start_s for trial in arm.trials)
    index_s = _mean_known(trial.mcp_index_s for trial in arm.trials)
    evidence.figures = {
        "start_s": checked_s if start_s is None else start_s,
        "index_s": index_s,
        "calls": sum(row.calls for row in calls) / len(arm.trials),
        "unanswered_calls": sum(row.unanswered for row in calls),
        "failed_starts": sum(trial.mcp_failed_starts for trial in arm.trials),
    }
    times = []
    if index_s is not None:
        times.append(f"{units.seconds(index_s)} to index, in setup")
    if start_s is not None:
        times.append(f"{units.seconds(start_s)} to start, in setup")
    elif checked_s is not None:
        times.append(
            f"about {units.seconds(checked_s)} to start, in the agent's own time (as timed before "
            "the run)"
        )
    if times:
        evidence.notes.append(f"In a trial of {arm.label}, MCP took {', and '.join(times)}.")
    return evidence


def _escalate(arm: ArmTrials) -> Evidence:
    reasons = Counter(trial.escalation for trial in arm.trials if trial.escalation)
    evidence = Evidence(reasons.total(), {f"after_{why}": reasons[why] for why in Escalation})
    if reasons:
        parts = [f"in {count(reasons[why], 'trial')} {_WHY[why]}" for why in _WHY if reasons[why]]
        evidence.notes.append(f"{arm.label} escalated {', and '.join(parts)}.")
    if reasons[Escalation.REJECTION]:
        evidence.warnings.append(f"Escalation after a rejection, in {arm.label}, {ASSUMES_A_CHECK}")
    return evidence


def _mean_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


# Any other trick is a sub-agent of its name.
_READERS: dict[str, Callable[[ArmTrials], Evidence]] = {
    "files": _files,
    "context": _context,
    "mcp": _mcp,
    ESCALATE_AGENT: _escalate,
}
