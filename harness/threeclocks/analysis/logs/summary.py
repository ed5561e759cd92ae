"""From the records of the run that holds agents' logs to its report."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import date, timedelta

import numpy as np

from threeclocks.analysis import units
from threeclocks.analysis.grouping import grouped, total_cost
from threeclocks.analysis.logs.levers import LeverInputs, levers
from threeclocks.analysis.logs.offers import Market
from threeclocks.analysis.logs.pace import fit_line
from threeclocks.analysis.logs.results import (
    CommandTime,
    GroupTime,
    HistoryLever,
    LogsReport,
    ModelClocks,
    SlowRequest,
)
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.stats.intervals import Floats, distribution
from threeclocks.spans import names
from threeclocks.spans.names import Phase
from threeclocks.store.ingest.logs.steps import pace_key
from threeclocks.store.queries.logs import CallColumns, LogsData, WeekTime
from threeclocks.store.queries.records import TrialRecord
from threeclocks.text import count

_MOST_COMMANDS, _MOST_REQUESTS = 20, 10
_MODEL_PHASES = (Phase.WAIT, Phase.GENERATION, Phase.UNSPLIT)
_PARTS_OF_AGENTS = {names.HOOKS_AGENT: "hooks", names.COMPACT_AGENT: "compaction"}

_GroupName = Callable[[str, str, date], str]  # from an arm, a project and a week


def logs_report(
    report: Report,
    trials: Sequence[TrialRecord],
    data: LogsData,
    market: Market,
    logs_command: Sequence[str],
    db_words: Sequence[str],
) -> LogsReport:
    """`logs_command` and `db_words` are only for the commands that the levers suggest."""
    mondays = {day: day - timedelta(days=day.weekday()) for day in set(data.days.values())}
    cells = grouped(
        trials, lambda trial: (trial.arm, trial.task, mondays[data.days[trial.trial_id]])
    )

    def groups(name_of: _GroupName) -> tuple[GroupTime, ...]:
        return tuple(sorted(_groups(cells, data.time, name_of), key=lambda group: -group.seconds))

    total = _group("all", trials, data.time)
    models = _models(data.calls)
    commands = [CommandTime(row.command, row.kind, row.calls, row.seconds) for row in data.commands]
    main_calls = [calls for calls in data.calls if calls.is_main]
    main_calls.sort(key=lambda calls: (calls.model is None, -calls.seconds.sum()))
    by_name = {model.model: model for model in models}
    ranked = levers(
        LeverInputs(total, main_calls, commands, by_name, market, logs_command, db_words)
    )
    slowest = sorted(trials, key=lambda trial: -trial.task_s)[:_MOST_REQUESTS]
    by_week = groups(lambda arm, project, week: week.isoformat())
    of_every_run = {field.name: getattr(report, field.name) for field in fields(Report)}
    of_every_run["answer"] = of_every_run["short_answer"] = tuple(_answer(total, ranked))
    return LogsReport(
        **of_every_run,
        first_day=min(data.days.values(), default=None),
        last_day=max(data.days.values(), default=None),
        total=total,
        request_s=distribution([trial.task_s for trial in trials]),
        by_week=tuple(sorted(by_week, key=lambda group: group.name)),
        by_project=groups(lambda arm, project, week: project),
        by_agent=groups(lambda arm, project, week: arm.partition("/")[0]),
        by_model=groups(lambda arm, project, week: arm.partition("/")[2] or units.UNKNOWN),
        models=models,
        commands=tuple(commands[:_MOST_COMMANDS]),
        slowest_requests=tuple(
            _slow_request(trial, data.days[trial.trial_id]) for trial in slowest
        ),
        levers=ranked,
    )


def _groups(
    cells: Mapping[tuple[str, str, date], Sequence[TrialRecord]],
    time: Sequence[WeekTime],
    name_of: _GroupName,
) -> list[GroupTime]:
    """`cells` has the trials of each arm, project and week."""
    trials: defaultdict[str, list[TrialRecord]] = defaultdict(list)
    for cell, of_cell in cells.items():
        trials[name_of(*cell)] += of_cell
    rows = grouped(time, lambda row: name_of(row.arm, row.task, row.week))
    return [_group(name, members, rows[name]) for name, members in trials.items()]


def _group(name: str, trials: Sequence[TrialRecord], time: Sequence[WeekTime]) -> GroupTime:
    parts: defaultdict[str, float] = defaultdict(float)
    for row in time:
        parts[_part(row)] += row.seconds
    cost_usd, unpriced_calls = total_cost(trials)
    return GroupTime(
        name=name,
        requests=len(trials),
        seconds=sum(trial.task_s for trial in trials),
        parts=dict(sorted(parts.items(), key=lambda part: -part[1])),
        person_s=sum(trial.person_s for trial in trials),
        cost_usd=cost_usd,
        unpriced_calls=unpriced_calls,
    )


def _part(row: WeekTime) -> str:
    if row.phase == Phase.RETRY:
        return "retries"
    if row.agent in _PARTS_OF_AGENTS:
        return _PARTS_OF_AGENTS[row.agent]
    if row.agent not in (None, names.MAIN_AGENT) or row.kind == "agent":
        return "sub-agents"
    if row.phase in _MODEL_PHASES:
        return f"model.{row.phase}"
    return f"tools.{row.kind}" if row.phase == Phase.TOOLS else "agent"


def _models(all_calls: Sequence[CallColumns]) -> tuple[ModelClocks, ...]:
    """Each model's calls, those of sub-agents too. The model with the most comes first."""
    by_model = grouped(
        all_calls, lambda calls: pace_key(calls.model, calls.speed, calls.service_tier)
    )
    models = []
    for model, groups in by_model.items():
        seconds = np.concatenate([calls.seconds for calls in groups])
        output_tokens = np.concatenate([calls.output_tokens for calls in groups])
        is_final = np.concatenate([calls.is_lower_bound == 0 for calls in groups])
        is_final &= ~np.isnan(output_tokens)
        line = fit_line(output_tokens[is_final], seconds[is_final])
        models.append(
            ModelClocks(
                model=model,
                calls=len(seconds),
                input_tokens=_sum(np.concatenate([calls.input_tokens for calls in groups])),
                output_tokens=_sum(output_tokens),
                call_s=distribution(seconds),
                wait_s=line.wait_s if line else Estimate(),
                tokens_per_s=line.tokens_per_s if line else Estimate(),
            )
        )
    return tuple(sorted(models, key=lambda model: -model.calls))


def _sum(tokens: Floats) -> int | None:
    return None if np.isnan(tokens).all() else int(np.nansum(tokens))


def _slow_request(trial: TrialRecord, day: date) -> SlowRequest:
    return SlowRequest(
        trial_id=trial.trial_id,
        day=day,
        project=trial.task,
        arm=trial.arm,
        seconds=trial.task_s,
        calls=trial.calls,
        cost_usd=trial.cost_usd,
        unpriced_calls=trial.unpriced_calls,
    )


def _answer(total: GroupTime, ranked: Sequence[HistoryLever]) -> Iterator[str]:
    if not total.requests:
        yield "No request was selected."
        return
    wholes = {part.split(".")[0] for part in total.parts}
    largest = sorted(((total.seconds_in(whole), whole) for whole in wholes), reverse=True)[:3]
    shares = ", ".join(
        f"{units.percent(seconds / total.seconds)} {whole}" for seconds, whole in largest if seconds
    )
    worked = (
        f"Agents worked for {units.duration(total.seconds)} on {count(total.requests, 'request')}"
    )
    yield f"{worked}: {shares}." if shares else f"{worked}."
    # The ceilings for another model and for a sub-agent are the highest, and say the least.
    safe = [lever for lever in ranked if lever.name not in ("other-provider", "search")]
    if safe and safe[0].saves_s:
        quickest = safe[0]
        yield f"With these models the best lever on time is {quickest.title}: {_effect(quickest)}."
    if total.seconds_in(f"model.{Phase.UNSPLIT}") > total.seconds_in("model") / 2:
        yield (
            "A faster model may save more, but these logs cannot say how much: they do not show "
            "how fast the model wrote."
        )
    cheapest = min(safe, key=lambda lever: lever.extra_cost_usd or 0, default=None)
    if cheapest and (usd := cheapest.extra_cost_usd or 0) < 0:
        saving = f"it would have saved at most {units.usd(-usd)} at list prices"
        yield f"The best lever on cost is {cheapest.title}: {saving}."


def _effect(lever: HistoryLever) -> str:
    is_ceiling = lever.certainty == "ceiling"
    effect = f"it would have saved {'at most' if is_ceiling else 'about'} "
    effect += units.duration(lever.saves_s)
    if lever.usd_per_hour_saved is None:
        return effect
    more, per_hour = units.usd(lever.extra_cost_usd), units.usd(lever.usd_per_hour_saved)
    at_least = "at least " if is_ceiling else ""
    return f"{effect} for {more} more, so each hour saved costs {at_least}{per_hour}"
