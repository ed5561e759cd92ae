"""The report of agents' own logs, as `logs` prints it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.logs.results import (
    CommandTime,
    GroupTime,
    HistoryLever,
    LogsReport,
    ModelClocks,
    SlowRequest,
)
from threeclocks.analysis.results import Estimate
from threeclocks.report.document import (
    NOTHING,
    Answer,
    Block,
    Column,
    CsvRows,
    Document,
    Heading,
    Line,
    NextCommand,
    Paragraph,
    Phrase,
    ShortForm,
    Table,
    Warnings,
)
from threeclocks.report.views.common import csv_of_arms, first_rows, next_command, spent, with_rows
from threeclocks.report.views.run.clocks import CLOCKS_TITLE

_TERMINAL_ROWS = 5
_LEVERS_ON_ONE_SCREEN = 10  # they are ranked by time, so the best on cost is often the last
_LEAST_SHARE = 0.005  # of a kind of tool that gets a row of its own
_LEAST_SHARE_ON_ONE_SCREEN = 0.03
_PART_LABELS = {
    "model.wait": "waiting (estimated)",
    "model.generation": "generating (estimated)",
    "model.unsplit": "unsplit",
    "agent": "the agent itself",
}


class _TimeLine(NamedTuple):
    label: str
    seconds: float


class _GroupLine(NamedTuple):
    by: str  # only on the first line of its kind
    group: GroupTime


def logs_view(report: LogsReport, db: Path) -> Document:
    """`db` is only for the commands that the report suggests."""
    blocks: list[Block] = [_heading(report), Answer(report.answer)]
    if report.trials:
        blocks += with_rows([_time_table(report.total), _levers_table(report.levers)])
        for number, lever in enumerate(report.levers, 1):
            label = [Phrase(f"{number} ", "quiet")]
            blocks.append(Paragraph(f"{lever.basis}{_arm(lever)}", "quiet", label=label))
            if not lever.arm:
                blocks.append(Line(f"  {lever.check}"))
        blocks += _detail_tables(report, _TERMINAL_ROWS)
    blocks.append(Warnings(report.warnings))
    if report.trials:
        blocks += _next_commands(report, db)
    return Document(
        blocks,
        json_value=report.to_dict,
        csv_rows=lambda: _csv_rows(report),
        short_form=_short_form(report) if report.trials else None,
    )


def _short_form(report: LogsReport) -> ShortForm:
    levers = first_rows(_levers_table(report.levers), _LEVERS_ON_ONE_SCREEN)
    blocks: list[Block] = [Answer(report.short_answer, is_compact=True)]
    blocks += with_rows([_time_table(report.total, _LEAST_SHARE_ON_ONE_SCREEN), levers])
    blocks.append(Warnings(report.warnings))
    return ShortForm(blocks, "each lever's basis, the clocks, weeks, projects, models and commands")


def _heading(report: LogsReport) -> Heading:
    if not report.trials:
        return Heading(["agents' logs"])
    facts = [
        f"{report.first_day} to {report.last_day}",
        ", ".join(group.name for group in report.by_agent),
        spent(report.cost_usd, report.unpriced_calls, at_list_prices=True),
    ]
    return Heading(["agents' logs"], " · ".join(facts))


def page_tables(report: LogsReport) -> list[Table[Any]]:
    """The tables for the HTML page, which has room for every row, and for sentences in cells."""
    levers = _levers_table(report.levers)
    sentences: list[Column[HistoryLever]] = [
        Column("basis", lambda lever: f"{lever.basis}{_arm(lever)}", is_text=True, is_quiet=True),
        Column("check", lambda lever: lever.check, is_text=True, is_quiet=True),
    ]
    levers = replace(levers, columns=[*levers.columns[1:], *sentences])
    return with_rows([_time_table(report.total), levers, *_detail_tables(report, None)])


def _detail_tables(report: LogsReport, most: int | None) -> list[Table[Any]]:
    tables: list[Table[Any]] = [
        _groups_table(report, most),
        _clocks_table(report, report.models[:most]),
        _commands_table(report.commands[:most]),
        _requests_table(report.slowest_requests[:most]),
    ]
    return with_rows(tables)


def _time_table(total: GroupTime, least_share: float = _LEAST_SHARE) -> Table[_TimeLine]:
    lines = []
    wholes = dict.fromkeys(part.split(".")[0] for part in total.parts)
    for whole in sorted(wholes, key=total.seconds_in, reverse=True):
        lines.append(_TimeLine(_PART_LABELS.get(whole, whole), total.seconds_in(whole)))
        for part, seconds in total.parts.items():
            if part.startswith(f"{whole}.") and seconds >= least_share * total.seconds:
                lines.append(_TimeLine(f"· {_PART_LABELS.get(part, part.split('.')[1])}", seconds))
    columns: list[Column[_TimeLine]] = [
        Column("", lambda line: line.label, is_text=True),
        Column("time", lambda line: units.duration(line.seconds)),
        Column("share", lambda line: _share(line.seconds, total.seconds)),
    ]
    footnotes = []
    if total.person_s:
        apart = units.duration(total.person_s)
        footnotes.append(f"Set apart: {apart} of waiting for the person, or of a sleeping machine.")
    return Table(columns, lines, "Where the time went", "on the critical path", footnotes)


def _levers_table(levers: Sequence[HistoryLever]) -> Table[HistoryLever]:
    columns: list[Column[HistoryLever]] = [
        Column("", lambda lever: str(levers.index(lever) + 1), is_text=True, is_quiet=True),
        Column("lever", lambda lever: lever.title, is_text=True),
        Column("saves", _saves),
        Column("cost", _extra_cost),
        Column("per hour saved", _per_hour),
    ]
    return Table(
        columns, levers, "Levers", "estimated on these requests; ≤ marks a ceiling; they overlap"
    )


def _saves(lever: HistoryLever) -> str:
    is_ceiling = lever.certainty == "ceiling" and lever.saves_s
    return f"{'≤ ' if is_ceiling else ''}{units.duration(lever.saves_s)}"


def _extra_cost(lever: HistoryLever) -> str:
    usd = lever.extra_cost_usd
    if not usd:
        return units.UNKNOWN if usd is None else "same"
    if usd > 0:
        return f"{units.usd(usd)} more"
    return f"{'≤ ' if lever.certainty == 'ceiling' else ''}{units.usd(-usd)} less"


def _per_hour(lever: HistoryLever) -> str:
    if lever.usd_per_hour_saved is None:
        return NOTHING
    return f"{'≥ ' if lever.certainty == 'ceiling' else ''}{units.usd(lever.usd_per_hour_saved)}"


def _arm(lever: HistoryLever) -> str:
    return f" The arm {lever.arm} checks it." if lever.arm else ""


def _groups_table(report: LogsReport, most: int | None) -> Table[_GroupLine]:
    def share_of(part: str) -> Column[_GroupLine]:
        return Column(part, lambda line: _share(line.group.seconds_in(part), line.group.seconds))

    lines, is_cut = [], False
    for by, groups in _groupings(report).items():
        shown = groups[-most:] if most and by == "week" else groups[:most]
        lines += [_GroupLine("" if index else by, group) for index, group in enumerate(shown)]
        is_cut |= len(shown) < len(groups)
    columns: list[Column[_GroupLine]] = [
        Column("", lambda line: line.by, is_text=True, is_quiet=True, wraps=False),
        Column("", lambda line: line.group.name, is_text=True),
        Column("requests", lambda line: f"{line.group.requests:,}"),
        Column("time", lambda line: units.duration(line.group.seconds)),
        *map(share_of, ("model", "tools", "sub-agents")),
        Column("person", lambda line: units.duration(line.group.person_s), is_quiet=True),
        Column("cost", lambda line: units.cost(line.group.cost_usd, line.group.unpriced_calls)),
    ]
    note = f"at most {most} of each; the page has them all" if is_cut else ""
    return Table(columns, lines, "By week, project, agent and model", note)


def _groupings(report: LogsReport) -> dict[str, Sequence[GroupTime]]:
    return {
        "week": report.by_week,
        "project": report.by_project,
        "agent": report.by_agent,
        "model": report.by_model,
    }


def _clocks_table(report: LogsReport, models: Sequence[ModelClocks]) -> Table[ModelClocks]:
    columns: list[Column[ModelClocks]] = [
        Column("", lambda model: model.model, is_text=True),
        Column("calls", lambda model: f"{model.calls:,}"),
        Column("median call", lambda model: units.seconds(model.call_s.p50)),
        Column("1 wait, s", lambda model: _estimate(model.wait_s)),
        Column("2 tokens/s", lambda model: _estimate(model.tokens_per_s)),
    ]
    clock = report.request_s
    footnote = (
        f"Clock 3 is measured: the median request took {units.duration(clock.p50)}, and the "
        f"longest {units.duration(clock.max)}."
    )
    note = "1 and 2 are estimated from the calls' times, with 95% intervals"
    return Table(columns, models, CLOCKS_TITLE, note, [footnote])


def _estimate(estimate: Estimate) -> str:
    if estimate.value is None:
        return units.UNKNOWN
    limits = f"{units.number(estimate.low, 1)} to {units.number(estimate.high, 1)}"
    return f"≈ {units.number(estimate.value, 1)} ({limits})"


def _commands_table(commands: Sequence[CommandTime]) -> Table[CommandTime]:
    columns: list[Column[CommandTime]] = [
        Column("", lambda command: command.command, is_text=True),
        Column("kind", lambda command: command.kind, is_text=True, is_quiet=True),
        Column("calls", lambda command: f"{command.calls:,}"),
        Column("time", lambda command: units.duration(command.seconds)),
    ]
    return Table(columns, commands, "The commands that took most")


def _requests_table(requests: Sequence[SlowRequest]) -> Table[SlowRequest]:
    columns: list[Column[SlowRequest]] = [
        Column("trial", lambda slow: slow.trial_id, is_text=True, wraps=False, is_trial_id=True),
        Column("day", lambda slow: str(slow.day), is_text=True, wraps=False),
        Column("project", lambda slow: slow.project, is_text=True),
        Column("time", lambda slow: units.duration(slow.seconds)),
        Column("calls", lambda slow: f"{slow.calls:,}"),
        Column("cost", lambda slow: units.cost(slow.cost_usd, slow.unpriced_calls)),
    ]
    return Table(columns, requests, "The slowest requests")


def _share(seconds: float, whole_s: float) -> str:
    return units.percent(seconds / whole_s) if whole_s else NOTHING


def _next_commands(report: LogsReport, db: Path) -> list[NextCommand]:
    mine = next_command(
        "tasks", "mine", ".", "--best", "30", why="in your repository, for tasks to try a lever on"
    )
    if report.experiment:
        dry_run = shlex.join(["threeclocks", "run", report.experiment, "--dry-run"])
        return [mine, NextCommand(dry_run, "once its `tasks` names their folder")]
    commands = [
        next_command("show", report.slowest_requests[0].trial_id, db=db, why="the slowest request"),
        next_command("report", report.run, "--open", db=db, why="the page"),
    ]
    if writes := next((lever.check for lever in report.levers if lever.arm), None):
        commands.append(NextCommand(writes, "writes the levers as arms"))
    return [*commands, mine]


def _csv_rows(report: LogsReport) -> CsvRows:
    """A row for each week, project, agent and model."""
    no_time = dict.fromkeys(report.total.parts, 0.0)
    rows = (
        {"by": by, **group.to_dict(), "parts": no_time | dict(group.parts)}
        for by, groups in _groupings(report).items()
        for group in groups
    )
    return csv_of_arms(before={}, arms=rows, after={"warnings": " ".join(report.warnings)})
