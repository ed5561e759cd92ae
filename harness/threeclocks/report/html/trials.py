"""Trials as the page's scripts read them.

Records are lists, since their keys would take most of the room. scripts/tasks.js and
scripts/steps.js give the entries their names again, so the order here must match theirs.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from threeclocks.analysis import units
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.trial.timeline import TimelineStep, TrialTimeline, criterion_of
from threeclocks.analysis.trial.transcript import Said, messages_of
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.html.charts import arm_indexes
from threeclocks.report.phases import PHASE_STYLES
from threeclocks.report.views.run import tasks
from threeclocks.report.views.trial import readable_arguments
from threeclocks.spans import names
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span
from threeclocks.store.queries.records import TrialRecord
from threeclocks.store.queries.unfinished import UnfinishedTrial
from threeclocks.text import printable

_printable_name = functools.lru_cache(4096)(printable)  # a few names come up in every trial
_readable = functools.lru_cache(16)(readable_arguments)  # a reply and its tool both have them

# What the page shows of a model call when it is opened, in the order of `_call_facts`.
_CALL_FACTS = (
    "first token",
    "first output",
    "generation",
    "tokens/s",
    "input tokens",
    "from the cache",
    "output tokens",
    "cost",
)
_NUMBERS = (int, float)
_CHAT = Op.CHAT  # Python 3.11 is slow to look up an enum's member


def index(
    report: Report,
    trials: Sequence[TrialRecord],
    unfinished: Sequence[UnfinishedTrial],
    *,
    reasons: bool,
) -> dict[str, Any]:
    """The table of tasks, and a summary of each trial, in the order in which they are embedded."""
    arm_index = arm_indexes(report)
    labels = units.arm_labels(report.arms)
    task_names = list(dict.fromkeys([*tasks.task_names(report), *(trial.task for trial in trials)]))
    task_index = {name: number for number, name in enumerate(task_names)}
    summaries: list[list[object]] = [
        [
            trial.trial_id,
            task_index[trial.task],
            arm_index[trial.arm, trial.concurrency],
            trial.repeat,
            trial.outcome,
            trial.counts,
            units.seconds(None if trial.untimed else trial.task_s),
            units.cost(trial.cost_usd, trial.unpriced_calls),
            trial.attempts,
            trial.reason if reasons else None,
        ]
        for trial in trials
    ]
    for trial in unfinished:
        # It may lack its task or its level. Then it is in no cell of the table.
        if (label := _arm_label(report, trial)) not in labels:
            labels.append(label)
        if trial.task is not None and trial.task not in task_index:
            task_index[trial.task] = len(task_index)
        summaries.append(
            [
                trial.trial_id,
                None if trial.task is None else task_index[trial.task],
                labels.index(label),
                trial.repeat,
                _state(trial),
                False,
                f"≥ {units.seconds(trial.so_far_s)}",
                _cost_so_far(trial),
                None,
                None,
            ]
        )
    return {
        "arms": labels,
        "tasks": list(task_index),
        "cells": [
            [
                task_index[task.task],
                arm_index[task.arm, task.concurrency],
                task.accepted,
                task.trials,
                tasks.median_s(task),
                tasks.tally(task),
                tasks.median_time(task),
            ]
            for task in report.tasks
        ],
        "trials": summaries,
        "first_trial": report.look_at.trial_id if report.look_at else None,
        "call_facts": _CALL_FACTS,
    }


def unfinished_table(report: Report, trials: Sequence[UnfinishedTrial]) -> Table[UnfinishedTrial]:
    columns: list[Column[UnfinishedTrial]] = [
        Column("trial", lambda trial: trial.trial_id, is_text=True, is_trial_id=True),
        Column("task", lambda trial: trial.task or units.UNKNOWN, is_text=True),
        Column("arm", lambda trial: _arm_label(report, trial), is_text=True),
        Column("state", _state, is_text=True),
        Column("started (UTC)", lambda trial: f"{trial.started_at:%H:%M:%S}"),
        Column("calls", lambda trial: f"{trial.calls:,}"),
        Column("cost so far", _cost_so_far),
    ]
    running_first = sorted(trials, key=lambda trial: not trial.is_running)
    return Table(columns, running_first, "Unfinished", "in no figure but the run's total cost")


def _arm_label(report: Report, trial: UnfinishedTrial) -> str:
    if trial.concurrency is None:
        return trial.arm
    return units.arm_label(trial.arm, trial.concurrency, (arm.concurrency for arm in report.arms))


def _state(trial: UnfinishedTrial) -> str:
    return "running" if trial.is_running else "killed"


def _cost_so_far(trial: UnfinishedTrial) -> str:
    return units.cost(known_cost(trial.priced_usd, trial.unpriced_calls), trial.unpriced_calls)


def waterfall(timeline: TrialTimeline, *, reasons: bool) -> dict[str, Any]:
    """A trial's steps, with no prompt or output. Without `reasons`, no criterion's text either."""
    criteria = []
    for step_index, step in enumerate(timeline.steps):
        if criterion := criterion_of(step.span):
            name = printable(criterion.name)
            detail = printable(criterion.detail or "") if reasons else ""
            criteria.append((step_index, criterion.attempt, name, criterion.passed, detail))
    return {
        "length": _ticks(timeline.length_s),
        "steps": [_step(step) for step in timeline.steps],
        # The segments follow each other from 0, so each needs only its end.
        "path": [(step, phase, _ticks(to_s)) for step, phase, _, to_s in timeline.path],
        "phases": [
            (phase, units.seconds(timeline.phases[phase]))
            for phase in PHASE_STYLES
            if phase in timeline.phases
        ],
        "criteria": criteria,
    }


def transcript(timeline: TrialTimeline) -> dict[str, Any]:
    """The messages of each step, and the diff."""
    return {
        "messages": [_messages(step.span) for step in timeline.steps],
        "diff": None if timeline.diff is None else printable(timeline.diff),
    }


def _messages(span: Span) -> list[Said]:
    messages = []
    if isinstance(arguments := span.attributes.get(names.TOOL_ARGUMENTS), str):
        messages.append(_message("tool_call", str(span.attributes.get(names.TOOL, "")), arguments))
    messages += [_message(*said) for said in messages_of(span)]
    if (criterion := criterion_of(span)) and criterion.output:
        messages.append(_message("output", None, criterion.output))
    return messages


def _message(kind: str, tool: str | None, text: str) -> Said:
    if kind == "tool_call":
        text = _readable(text)
    return _printable_name(kind), _printable_name(tool) if tool else None, printable(text)


def _step(step: TimelineStep) -> list[object]:
    """A model call adds its facts, and a turn of the main agent its point in two charts."""
    span = step.span
    has_ended = span.attributes.get(names.ERROR_TYPE) != names.UNFINISHED
    record: list[object] = [
        _printable_name(step.name),
        step.depth,
        _ticks(step.start_s),
        _ticks(step.seconds),
        units.seconds(step.seconds) if has_ended else NOTHING,
        _printable_name(step.note or ""),
    ]
    if span.operation == _CHAT:
        record.append(_call_facts(span))
        if span.attributes.get(names.OK) and span.attributes.get(names.AGENT) == names.MAIN_AGENT:
            ttft_s = _number(span, names.TTFT_S)
            rounded_ttft_s = None if ttft_s is None else round(ttft_s, 4)
            record.append([_number(span, names.INPUT_TOKENS), rounded_ttft_s])
    return record


def _call_facts(call: Span) -> tuple[str, ...]:
    return (
        units.seconds(_number(call, names.TTFT_S)),
        units.seconds(_number(call, names.FIRST_OUTPUT_S)),
        units.seconds(_number(call, names.GENERATION_S)),
        units.number(_number(call, names.OUTPUT_TOKENS_PER_S)),
        _tokens(call, names.INPUT_TOKENS),
        _tokens(call, names.CACHE_READ_TOKENS),
        _tokens(call, names.OUTPUT_TOKENS),
        _cost(call),
    )


def _cost(call: Span) -> str:
    cost_usd = _number(call, names.COST_USD)
    if not call.attributes.get(names.COST_IS_PARTIAL):
        return units.usd(cost_usd)
    return units.cost(cost_usd, unpriced_calls=1) if cost_usd else units.UNKNOWN


def _number(span: Span, key: str) -> float | None:
    value = span.attributes.get(key)
    return value if isinstance(value, _NUMBERS) and math.isfinite(value) else None


def _tokens(call: Span, key: str) -> str:
    tokens = _number(call, key)
    return units.UNKNOWN if tokens is None else f"{round(tokens):,}"


def _ticks(seconds: float) -> int:
    """Tenths of a millisecond, which is fine enough to place a bar."""
    return round(seconds * 10_000)
