"""A report's warnings. Each says what happened, what that does to the figures, and what to do."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set

from threeclocks.analysis import rejudged, units
from threeclocks.analysis.overview import RunSummary
from threeclocks.spans.names import INGEST, LOGS, Outcome
from threeclocks.store.ingest import issues
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.run.calls import CallCounts
from threeclocks.text import count, listed

LAG_S = 0.05  # a longer stall of the event loop is worth a warning
BUSY_SHARE = 0.9  # and so is a host whose CPUs are busier than this

_MOST_NAMED_TASKS = 20
_SNAPSHOT = re.compile(r"[-@_](20\d\d-?\d\d-?\d\d|\d\d-\d\d|\d{4}|00\d)$")
_ALIAS = re.compile(r"([-:@]latest|-0)$")

# For a field of CallCounts, its warning. {calls} is such as "3 calls", and {arms} says whose.
_ABOUT_CALL_COUNTS = {
    "without_usage": (
        "{calls} reported no usage{arms}. The provider sent no token counts, so tokens and speed "
        "are unknown there."
    ),
    "failed": (
        "{calls} failed{arms}. That time is counted under retry, and is left out of the times to "
        "first output and of generation."
    ),
    "bursts": (
        "{calls} arrived in one burst{arms}, so the speed is unknown there, and the time to first "
        "output includes the generation. Check whether a gateway buffers the replies."
    ),
    "holding_decoding": (
        "In {calls}{arms} the provider sent nothing while it generated, because of hidden "
        "thinking or buffering, so some generation time is counted as waiting."
    ),
    "cut_at_cap": (
        "{calls} ended at the cap on output tokens{arms}. A reply that is cut off wastes time, "
        "and may get the work rejected. If you set max_tokens, raise it."
    ),
    "refused": (
        "{calls} ended in a refusal{arms}, by the model or by the provider's filter. "
        "`threeclocks show TRIAL` shows what was asked."
    ),
    "unknown_ending": (
        "{calls} ended for a reason that threeclocks does not know{arms}. That is never taken for "
        "the end of the agent's work. See stop_reason in the view `calls`."
    ),
    "unknown_error": (
        "{calls} failed with an error that threeclocks does not know{arms}. It counts against "
        "the arm only if the endpoint answered other tasks."
    ),
    "unfinished": (
        "{calls} had been sent and had not ended when this was stored{arms}. The provider may "
        "charge for such a call, so your bill may be higher than the cost shown."
    ),
}
_ABOUT_TIMING_ALONE = ("bursts", "holding_decoding")


def about_run(run: RunSummary, data: RunData, solved: Set[str] = frozenset()) -> Iterator[str]:
    """A run's warnings. `solved` has the tasks that were passed by trials not in `data`."""
    counted = [trial for trial in data.trials if trial.counts]
    yield from _about_progress(run, data)
    yield from issues.sentences(data.ingest_issues)
    yield from _about_results(data, counted)
    yield from rejudged.warnings(data)
    yield from _about_prices(data)
    if run.kind != LOGS:
        yield from _about_calls(data.call_counts)
    yield from about_unseen(run.kind, data.trials)
    yield from _about_limits(counted)
    yield from _about_unsolved_tasks(counted, solved)
    yield from _about_the_host(counted)
    if data.run.conditions.used_local_sandbox:
        yield (
            "The local sandbox isolates nothing, and its setup times are not a container's. Use "
            "Docker for figures that you will decide on."
        )


def about_unseen(kind: str, trials: Sequence[TrialRecord]) -> Iterator[str]:
    """What could not be timed from within, in an external agent or an ingested trace."""
    if unstreamed := _by_arm((trial.arm, trial.unstreamed_calls) for trial in trials):
        what = "had no first token in the trace" if kind == INGEST else "did not stream"
        yield (
            f"{count(unstreamed.total(), 'call')} {what}{_whose(unstreamed)}. The times to first "
            "output and of generation are unknown there, and the whole call is counted as waiting."
        )
    if inferred := _by_arm((trial.arm, trial.inferred_tools) for trial in trials):
        yield (
            f"The time of {count(inferred.total(), 'tool call')} is inferred{_whose(inferred)}. "
            "It runs from the reply that asked for the tool to the request that carried its "
            "result, so it includes the agent's own work in between."
        )


def about_other_model(arm: str, asked: str | None, answered: str | None, calls: int) -> list[str]:
    """A warning, if the model that answered is not the one that the arm asked for."""
    if not asked or not answered or is_same_model(asked, answered):
        return []
    return [
        f"{arm} asked for {asked}, but {answered} answered {count(calls, 'call')}. Check the "
        "model's name, and whether a gateway routes it elsewhere."
    ]


def why_cost_is_unknown(trials: Iterable[TrialRecord]) -> str | None:
    """A clause on what these trials' cost lacks. None if all of it is known."""
    unpriced = [trial for trial in trials if trial.unpriced_calls]
    if not unpriced:
        return None
    if not any(trial.calls for trial in unpriced):  # another harness's results
        return f"{count(len(unpriced), 'trial')} had no cost"
    return units.unpriced(sum(trial.unpriced_calls for trial in unpriced))


def why_incomplete(run: RunSummary) -> str:
    """Why an incomplete run stopped, as a clause with no full stop."""
    return (run.reason or "it stopped, and no reason was recorded").rstrip(".")


def is_same_model(asked: str, answered: str) -> bool:
    """Whether two names mean one model. A dated snapshot is the model of its undated name."""
    asked, answered = _bare_name(asked), _bare_name(answered)
    return asked in (answered, _SNAPSHOT.sub("", answered)) or answered == _SNAPSHOT.sub("", asked)


def _bare_name(model: str) -> str:
    """A model's name without its provider, or a suffix such as "-latest"."""
    return _ALIAS.sub("", model.lower().rpartition("/")[2])


def unfinished(run: RunSummary, subject: str = "This run") -> str | None:
    """The sentence that leads the answer of a run that is not complete."""
    if run.status == "complete":
        return None
    state = "is still going" if run.status == "running" else "is unfinished"
    return f"{subject} {state}, with {_done(run)} done."


def _done(run: RunSummary) -> str:
    if run.planned_trials is None:
        return count(run.trials, "trial")
    return f"{run.trials:,} of {count(run.planned_trials, 'trial')}"


def _about_results(data: RunData, counted: Sequence[TrialRecord]) -> Iterator[str]:
    """What is not known of another harness's results."""
    if data.run.kind != INGEST or data.run.accepted is None:
        return
    yield (
        "These are another harness's results. If its arms ran on different hosts or days, that "
        "looks like a difference between them, and the intervals do not allow for it."
    )
    if untimed := _by_arm((trial.arm, trial.untimed) for trial in counted):
        yield (
            f"{count(untimed.total(), 'trial')} had no time{_whose(untimed)}. Such a trial counts "
            "in the accepted rate, and makes its arm's time per accepted task a lower bound (≥). "
            "That arm can be shown to be slower, but never to be faster."
        )


def _about_progress(run: RunSummary, data: RunData) -> Iterator[str]:
    done = _done(run)
    if data.excluded:
        yield (
            f"--exclude leaves out {_named_tasks(set(data.excluded))}. Excluding a task because "
            "of its results biases the comparison."
        )
    if run.status == "running":
        yield (
            f"The run is still going, with {done} done. Quick trials end first, so wait for the "
            "rest before you decide."
        )
    elif run.status != "complete":
        warning = f"The run is incomplete, with {done} done: {why_incomplete(run)}."
        if data.run.conditions.is_experiment:
            warning += " `threeclocks run --resume RUN` runs the rest."
        yield warning
    if data.damaged_lines:
        yield (
            f"{count(data.damaged_lines, 'damaged line')} of the run's journal had to be skipped, "
            "so some time or cost may be missing."
        )


def _about_prices(data: RunData) -> Iterator[str]:
    if data.run.unpriced_calls and not data.call_counts:  # another harness's results
        unknown = _by_arm((trial.arm, trial.unpriced_calls) for trial in data.trials)
        if data.run.cost_usd is not None:
            yield (
                f"{count(unknown.total(), 'trial')} had no cost{_whose(unknown)}, so a cost that "
                "includes such a trial is a lower bound (≥) or unknown."
            )
    elif data.run.kind == LOGS:
        calls = sum(row.calls for row in data.call_counts)
        if unlisted := calls - data.ingest_issues.get(IngestIssue.LIST_PRICE, 0):
            yield (
                f"{count(unlisted, 'call')} had no list price or no count of tokens, so a cost "
                "that includes such a call is a lower bound (≥) or unknown."
            )
    elif data.run.unpriced_calls:
        unpriced = _by_arm((trial.arm, trial.unpriced_calls) for trial in data.trials)
        unpriced += _by_arm((row.arm, row.unpriced_calls) for row in data.unfinished)
        sentence = (
            f"{units.unpriced(data.run.unpriced_calls)}{_whose(unpriced)}, so a cost that includes "
            "such a call is a lower bound (≥) or unknown."
        )
        # A call that has not ended has no price, whatever its arm says.
        if data.run.unpriced_calls > sum(row.unfinished for row in data.call_counts):
            sentence += " For a model with no listed price, give its arm a `price`."
        yield sentence


def _about_calls(rows: Sequence[CallCounts]) -> Iterator[str]:
    for field_name, warning in _ABOUT_CALL_COUNTS.items():
        # The run's own calls, such as a judge's, are on no clock.
        relevant = (row for row in rows if row.arm or field_name not in _ABOUT_TIMING_ALONE)
        if calls := _by_arm((row.arm, getattr(row, field_name)) for row in relevant):
            yield warning.format(calls=count(calls.total(), "call"), arms=_whose(calls))
    if keys := sorted({key for row in rows for key in row.unknown_usage_keys}):
        calls = _by_arm((row.arm, row.unknown_usage) for row in rows)
        yield (
            f"{count(calls.total(), 'call')} reported usage that threeclocks does not "
            f"know{_whose(calls)}: {', '.join(keys[:5])}. The cost leaves that out, so check it "
            "against your bill."
        )
    for row in rows:
        yield from about_other_model(row.arm, row.model, row.response_model, row.calls)


def _about_limits(trials: Sequence[TrialRecord]) -> Iterator[str]:
    if cut := _by_arm((trial.arm, 1) for trial in trials if trial.outcome == Outcome.LIMIT):
        yield (
            f"Limits cut {count(cut.total(), 'trial')} short{_whose(cut)}. That lowers the "
            "accepted rate, and hides how long finishing would have taken. If the limits are "
            "tighter than in real use, raise them."
        )


def _about_unsolved_tasks(trials: Sequence[TrialRecord], solved: Set[str]) -> Iterator[str]:
    """Tasks that no arm passed. Only a rejection can be the fault of the task's instruction."""

    def tasks_with(outcome: Outcome) -> set[str]:
        return {trial.task for trial in trials if trial.outcome == outcome}

    passed = tasks_with(Outcome.ACCEPTED).union(solved)
    rejected = tasks_with(Outcome.REJECTED) - passed
    only_cut_short = tasks_with(Outcome.LIMIT) - passed - rejected
    if rejected:
        yield (
            f"No arm passed {_named_tasks(rejected)}. See whether the instruction states all "
            "that the checks demand."
        )
    if only_cut_short:
        yield (
            f"No arm passed {_named_tasks(only_cut_short)}. No trial there ended in a rejection, "
            "and some ran into a limit, so see whether the limits leave room for the work."
        )


def _named_tasks(tasks: Set[str]) -> str:
    return f"{count(len(tasks), 'task')}: {listed(sorted(tasks), _MOST_NAMED_TASKS)}"


def _about_the_host(trials: Sequence[TrialRecord]) -> Iterator[str]:
    for emulation in sorted({trial.emulated for trial in trials if trial.emulated}):
        tasks = sorted({trial.task for trial in trials if trial.emulated == emulation})
        yield (
            f"Docker emulated {emulation} for {count(len(tasks), 'task')}, such as {tasks[0]}. "
            "Their setup, tools and tests took longer than they would on the image's own processor."
        )
    if lags := above(LAG_S, (trial.loop_lag_s for trial in trials)):
        yield (
            f"threeclocks itself stalled for up to {units.seconds(max(lags))} in "
            f"{count(len(lags), 'trial')}, and a call's times may be off by that much. "
            "Lower the concurrency."
        )
    if busy := above(BUSY_SHARE, (trial.host_busy_share for trial in trials)):
        yield (
            f"The host's CPUs were up to {units.percent(max(busy))} busy in "
            f"{count(len(busy), 'trial')}, which slows setup, tools and tests. "
            "Lower the concurrency, or stop other work."
        )


def above(threshold: float, values: Iterable[float | None]) -> list[float]:
    """The known values that exceed the threshold."""
    return [value for value in values if value is not None and value > threshold]


def _by_arm(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    """The total for each arm that has any."""
    totals: Counter[str] = Counter()
    for arm, number in counts:
        if number:
            totals[arm or "the run's own checks"] += number
    return totals


def _whose(totals: Counter[str]) -> str:
    """The arms in brackets, after a space: " (fast)", or " (fast 3, base 1)" for several."""
    if not totals:
        return ""
    if len(totals) == 1:
        [arm] = totals
        return f" ({arm})"
    arms = ", ".join(f"{arm} {number:,}" for arm, number in totals.most_common())
    return f" ({arms})"
