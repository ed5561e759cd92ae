"""The comparison of two arms, as `compare` prints it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from threeclocks.analysis import units
from threeclocks.analysis.compare.detail import Compared, Means, Part, labels
from threeclocks.analysis.compare.pairs import OnTheseTasks
from threeclocks.analysis.decide import wording
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.places import DEFAULT_DB
from threeclocks.report.document import (
    NOTHING,
    Answer,
    Block,
    Column,
    CsvRows,
    Details,
    Document,
    Heading,
    NextCommand,
    ShortForm,
    Table,
    Warnings,
)
from threeclocks.report.views import decision
from threeclocks.report.views.common import csv_of_records, next_command, with_rows
from threeclocks.report.views.gate import gate_table
from threeclocks.spans.names import Phase
from threeclocks.text import count

_MOST_ROWS = 50  # of a table, since a pull request's comment holds 65,536 characters

# Each figure's field in the result, and its name in the table.
_FIGURES = {
    "time_per_accepted_ratio": "time per accepted task",
    "agent_per_accepted_ratio": "… less setup and checks",
    "cost_per_accepted_ratio": "cost per accepted task",
    "accepted_rate_diff": "accepted rate, in points",
    "task_ratio": "time where both passed",
    "agent_ratio": "… less setup and checks",
}
# Each figure that leaves out setup and checks, with the one that has them.
_LESS_CHECKS = (
    ("agent_per_accepted_ratio", "time_per_accepted_ratio"),
    ("agent_ratio", "task_ratio"),
)
# The order of the CSV's rows.
_CSV_FIGURES = (
    "task_ratio",
    "agent_ratio",
    "time_per_accepted_ratio",
    "cost_per_accepted_ratio",
    "accepted_rate_diff",
    "agent_per_accepted_ratio",
)


class _MeansRow(NamedTuple):
    name: str
    means: Means
    decimals: int


def compare_view(compared: Compared, db: Path = DEFAULT_DB) -> Document:
    answer = Answer(
        [*compared.unfinished, compared.decision.sentence, *compared.caveats],
        decision.notes_of(compared.allowance, compared.next_step),
    )
    leading: list[Block] = [
        answer,
        *with_rows([gate_table(compared.gate), _figures_table(compared)]),
    ]
    blocks: list[Block] = [_heading(compared), *leading]
    phases = _phases_table(compared)
    if details := with_rows(
        [
            phases,
            _work_table(compared),
            _levels_table(compared.levels),
            _worst_first_table("tag", compared.tags),
            _worst_first_table("task", compared.tasks),
        ]
    ):
        blocks.append(Details("Where the difference comes from", details))
    blocks += [Warnings(compared.warnings), *_next_commands(compared, db)]
    short_form = None
    if details:
        short_blocks = [*leading, *with_rows([phases]), Warnings(compared.warnings)]
        short_form = ShortForm(short_blocks, "the difference by task and by tag")
    return Document(
        blocks,
        json_value=compared.to_dict,
        csv_rows=lambda: _csv_rows(compared),
        short_form=short_form,
    )


def _csv_rows(compared: Compared) -> CsvRows:
    """One row for each figure."""
    records = [
        {
            "base_run": compared.base_run,
            "base": compared.base,
            "candidate_run": compared.candidate_run,
            "candidate": compared.candidate,
            "simulated": compared.simulated,
            "pairs": compared.pairs,
            "scope": compared.scope,
            "figure": field,
            **getattr(compared, field).to_dict(),
            "warnings": " ".join(compared.warnings),
            **{
                f"on_these_tasks.{key}": value
                for key, value in getattr(compared.on_these_tasks, field).to_dict().items()
            },
            "decision": compared.decision.verdict,
        }
        for field in _CSV_FIGURES
    ]
    return csv_of_records(records)


def _next_commands(compared: Compared, db: Path) -> list[NextCommand]:
    if command := decision.command_of(compared.next_step, db):
        return [command]
    run, verdict = compared.candidate_run, compared.decision.verdict
    if verdict == "undecided" or not compared.can_extend:
        why = decision.exclusion_reminder(compared.excluded)
        return [next_command("report", run, db=db, why=why)]
    chosen = compared.candidate if verdict == "swap" else compared.base
    new_arm = ["--model", "PROVIDER/MODEL", "--dry-run"]
    return [
        next_command("run", "--extend", run, *new_arm, db=db, why="a new model"),
        next_command("history", chosen, db=db, why="this arm over its runs"),
    ]


def _heading(compared: Compared) -> Heading:
    base, candidate = compared.base, compared.candidate
    if compared.base_run == compared.candidate_run:
        title = [f"{candidate} against {base}", f"run {compared.base_run}"]
    else:
        title = [f"{compared.candidate_run}:{candidate} against {compared.base_run}:{base}"]
    facts = [f"{count(compared.pairs, 'pair')} of {count(len(compared.tasks), 'task')}"]
    if compared.excluded:
        facts[0] += f", with {len(compared.excluded):,} excluded"
    if compared.pairs:
        facts.append(f"both accepted in {compared.accepted_pairs:,}")
        facts.append(f"concurrency {', '.join(level.name for level in compared.levels)}")
    return Heading(title, " · ".join(facts), compared.simulated)


def _figures_table(compared: Compared) -> Table[str] | None:
    """A row for each figure, with its interval and verdict in each scope that has them."""
    if not compared.pairs:
        return None

    def value(field: str) -> str:
        figure = getattr(compared, field)
        if field == "accepted_rate_diff":
            return wording.points(figure.value)
        is_unknown = figure.value is None and compared.tasks_both_passed
        return units.UNKNOWN if is_unknown else decision.ratio_cell(figure)

    def scope_columns(figures: Compared | OnTheseTasks, group: str) -> list[Column[str]]:
        def interval(field: str) -> str:
            is_rate = field == "accepted_rate_diff"
            as_text = wording.points_interval if is_rate else wording.interval_text
            return as_text(getattr(figures, field))

        def verdict(field: str) -> str:
            figure = getattr(figures, field)
            return figure.verdict if interval(field) or figure.verdict != "undecided" else ""

        return [
            Column("interval", interval, group, is_text=True, is_quiet=True, wraps=False),
            Column("verdict", verdict, group, is_text=True, wraps=False),
        ]

    columns: list[Column[str]] = [
        Column("", _FIGURES.__getitem__, is_text=True, wraps=False),
        Column("value", value),
    ]
    note = "too few for intervals"
    if compared.scope:
        note = f"{confidence_text(compared.confidence)} intervals"
        columns += scope_columns(compared.on_these_tasks, "on these tasks")
    if compared.scope == "tasks like these":
        columns += scope_columns(compared, "on tasks like these")
    fields = list(_FIGURES)
    if all(getattr(compared, less) == getattr(compared, whole) for less, whole in _LESS_CHECKS):
        fields = [field for field in fields if field not in dict(_LESS_CHECKS)]
    footnote = (
        "The time where both passed is the geometric mean of each task's ratio, for "
        f"{compared.tasks_both_passed:,} of the {count(compared.tasks_both_ran, 'task')}, so a "
        "short task counts as much as a long one. It ignores failures, so the decision does not "
        "rest on it."
    )
    return Table(columns, fields, "The difference", note, [footnote])


def _phases_table(compared: Compared) -> Table[_MeansRow] | None:
    # The same decimals all the way down, so that a column can be added up by eye.
    longest_s = max(compared.task_s.base or 0, compared.task_s.candidate or 0)
    decimals = 1 if longest_s >= 100 else 2
    rows = [
        _MeansRow(phase, means, decimals)
        for phase, means in compared.phases.items()
        if means.base or means.candidate
    ]
    if all(row.name == Phase.UNSPLIT for row in rows):
        return None
    rows.append(_MeansRow("total", compared.task_s, decimals))
    note = "mean seconds for a trial, where both were accepted"
    return Table(_means_columns(compared), rows, "By phase", note)


def _work_table(compared: Compared) -> Table[_MeansRow] | None:
    if compared.turns.base is None:  # nothing was accepted, or its calls are not known
        return None
    rows = [
        _MeansRow("agent's seconds", compared.agent_s, decimals=2),
        _MeansRow("turns", compared.turns, decimals=1),
        _MeansRow("input tokens", compared.input_tokens, decimals=0),
        _MeansRow("output tokens", compared.output_tokens, decimals=0),
    ]
    note = "means for the same trials; tokens are of all agents"
    return Table(_means_columns(compared), rows, "Work", note)


def _means_columns(compared: Compared) -> list[Column[_MeansRow]]:
    base, candidate = labels(compared.base, compared.candidate)
    return [
        Column("", lambda row: row.name, is_text=True),
        Column(base, lambda row: _fixed(row.means.base, row.decimals)),
        Column(candidate, lambda row: _fixed(row.means.candidate, row.decimals)),
        Column("difference", lambda row: _signed(row.means.diff, row.decimals)),
    ]


def _levels_table(levels: Sequence[Part]) -> Table[Part] | None:
    if len(levels) < 2:
        return None
    return _parts_table("concurrency", levels, "base → candidate")


def _worst_first_table(noun: str, parts: Sequence[Part]) -> Table[Part]:
    def most_lost_then_most_slowed(part: Part) -> tuple[int, float]:
        return part.candidate_accepted - part.base_accepted, -(part.task_ratio.value or 1)

    ordered = sorted(parts, key=most_lost_then_most_slowed)
    return _parts_table(noun, ordered, "base → candidate; the candidate's worst first")


def _parts_table(noun: str, parts: Sequence[Part], note: str) -> Table[Part]:
    """A row for each task, tag or level of concurrency. `noun` says which."""

    def accepted(part: Part) -> str:
        return f"{part.base_accepted:,} → {part.candidate_accepted:,} of {part.pairs:,}"

    def mean_seconds(part: Part) -> str:
        if part.task_ratio.value is None:
            return NOTHING
        return f"{units.number(part.task_s.base)} → {units.number(part.task_s.candidate)}"

    def interval(part: Part) -> str:
        return wording.interval_text(part.task_ratio)

    def if_both_accepted(heading: str, cell: Callable[[Part], str]) -> Column[Part]:
        return Column(heading, lambda part: "" if part.task_ratio.value is None else cell(part))

    shown = parts[:_MOST_ROWS]
    interval_heading = "interval" if any(map(interval, shown)) else ""
    columns: list[Column[Part]] = [
        Column(noun, lambda part: part.name, is_text=True),
        Column("accepted", accepted),
        Column("mean seconds", mean_seconds),
        if_both_accepted("difference", lambda part: _signed(part.task_s.diff, 2)),
        if_both_accepted("ratio", lambda part: f"{units.number(part.task_ratio.value)}×"),
        Column(interval_heading, interval, is_text=True, is_quiet=True, wraps=False),
        if_both_accepted("turns", lambda part: _signed(part.turns.diff, 1)),
        if_both_accepted("output tokens", lambda part: _signed(part.output_tokens.diff, 0)),
    ]
    footnotes = []
    if left_out := len(parts) - len(shown):
        footnotes.append(f"and {count(left_out, f'more {noun}')}: see --format json")
    return Table(columns, shown, f"By {noun}", note, footnotes)


def _fixed(value: float | None, decimals: int) -> str:
    """`value` with exactly that many decimals, unless they would round it to zero."""
    if value is None or round(value, decimals) == 0:
        return units.number(value, decimals)
    return f"{value:,.{decimals}f}"


def _signed(value: float | None, decimals: int) -> str:
    if value is None:
        return units.UNKNOWN
    if round(value, decimals) == 0:
        return f"{0:.{decimals}f}"
    return f"{value:+,.{decimals}f}"
