"""What the `tasks` commands print. JSON and CSV have every field, and the tables have a few."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from threeclocks.analysis import units
from threeclocks.report.document import (
    NOTHING,
    BlankLine,
    Block,
    Column,
    Document,
    Line,
    NextCommand,
    Paragraph,
    Phrase,
    Table,
    Warnings,
)
from threeclocks.report.views.common import csv_of_records, next_command
from threeclocks.results.tasks import (
    CleanedImages,
    ImportedTask,
    ListedTask,
    MinedCommit,
    Mining,
    TaskCheck,
    skipped_by_reason,
)
from threeclocks.text import count


def listed_tasks_view(tasks: Sequence[ListedTask]) -> Document:
    columns: list[Column[ListedTask]] = [
        Column("task", lambda task: task.task, is_text=True),
        Column("kind", lambda task: task.kind, is_text=True),
        Column("tags", lambda task: ", ".join(task.tags), is_text=True),
        Column("source", lambda task: task.source, is_text=True),
    ]
    table = Table(columns, tasks)
    unusable = [task for task in tasks if task.reason]
    if not unusable:
        return _document(table, below=[])
    below: list[Block] = [
        BlankLine(),
        Paragraph(f"{len(unusable):,} of {count(len(tasks), 'task')} cannot run:", bold=True),
        *(Paragraph(f"{task.task}: {task.reason}", label=[Phrase("  ")]) for task in unusable),
    ]
    reasons: Column[ListedTask] = Column(
        "why it cannot run", lambda task: task.reason or "", is_text=True
    )
    return _document(table, below, markdown_columns=[reasons])


def task_checks_view(
    checks: Sequence[TaskCheck], patterns: Sequence[str] = (), experiment: Path | None = None
) -> Document:
    """`patterns` and `experiment`, as they were typed, are only for the command that is next."""
    columns: list[Column[TaskCheck]] = [
        Column("task", lambda check: check.task, is_text=True),
        Column("result", lambda check: "ok" if check.passed else "FAILED", is_text=True),
        Column("image (s)", lambda check: _seconds(check.prepare_s)),
        Column("check (s)", lambda check: _seconds(check.check_s)),
    ]
    if any(check.judge_verdicts for check in checks):
        columns.append(Column("judge's verdicts", lambda check: f"{check.judge_verdicts:,}"))
    warnings = [f"{check.task}: {warning}" for check in checks for warning in check.warnings]
    below: list[Block] = [Warnings(warnings)]
    failures = [check for check in checks if not check.passed]
    for failure in failures:
        below += [BlankLine(), Paragraph(f"{failure.task}: {failure.reason}", bold=True)]
        for line in (failure.output or "").splitlines():
            below.append(Paragraph(line, label=[Phrase("    ")]))
    passed = len(checks) - len(failures)
    below += [BlankLine(), Paragraph(f"{passed:,} of {count(len(checks), 'task')} passed.")]
    if not failures and (patterns or experiment):
        below.append(_run_command(patterns, experiment))
    notes = Column("notes", _notes, is_text=True)
    return _document(Table(columns, checks), below, markdown_columns=[notes])


def _run_command(patterns: Sequence[str], experiment: Path | None) -> NextCommand:
    words = [str(experiment)] if experiment else ["--model", "A", "--model", "B", "--repeats", "5"]
    for pattern in patterns:
        words += ["--tasks", pattern]
    words += ["--until-decided", "--dry-run"]
    return next_command("run", *words, why="the plan and its cost")


def mining_view(mining: Mining) -> Document:
    columns: list[Column[MinedCommit]] = [
        Column("commit", lambda commit: commit.commit[:8], is_text=True),
        Column("subject", lambda commit: commit.subject, is_text=True),
        Column("outcome", lambda commit: commit.outcome, is_text=True),
        Column("task, or why not", _task_or_reason, is_text=True),
        Column("notes", lambda commit: "; ".join(commit.warnings), is_text=True),
    ]
    tasks = [commit for commit in mining.commits if commit.folder]
    ready = [task for task in tasks if not task.flags]
    flagged = [task for task in tasks if task.flags]
    blocks: list[Block] = [
        Paragraph(
            f"{count(mining.kept, 'task')} from {count(mining.seen, 'commit')}, in "
            f"{mining.seconds / 60:.1f} minutes: {len(ready):,} ready, "
            f"{len(flagged):,} to look at.",
            bold=True,
        ),
        *map(Paragraph, _mining_notes(mining)),
        *_task_list("Ready", ready),
        *_task_list("Needs a look", flagged),
    ]
    if skipped := skipped_by_reason(mining.commits):
        blocks += [BlankLine(), Paragraph("Skipped", bold=True)]
        blocks += [Paragraph(why, label=[Phrase(f"{number:>7,}  ")]) for why, number in skipped]
    advice = "Mend or delete those that need a look, then:" if flagged else "Prove them again:"
    blocks += [Warnings(mining.warnings), BlankLine(), Paragraph(advice)]
    table = Table(columns, mining.commits)
    document = _document(table, below=[])
    return replace(
        document,
        blocks=[*blocks, _check_command(Path(mining.folder))],
        json_value=lambda: asdict(mining),
    )


def _mining_notes(mining: Mining) -> list[str]:
    notes = []
    if flaky := {test for commit in mining.commits for test in commit.flaky_tests}:
        notes.append(f"Left out {count(len(flaky), 'test')} whose id or outcome did not hold.")
    if mining.model_calls:
        cost = "an unknown amount" if mining.cost_usd is None else units.usd(mining.cost_usd)
        notes.append(f"{count(mining.model_calls, 'call')} to models cost {cost}.")
    elif mining.estimated_usd:
        notes.append(
            f"No model was called. They would cost an estimated {units.usd(mining.estimated_usd)}."
        )
    return notes


def _task_list(title: str, tasks: Sequence[MinedCommit]) -> list[Block]:
    if not tasks:
        return []
    blocks: list[Block] = [BlankLine(), Paragraph(title, bold=True)]
    for task in tasks:
        marks = []
        if task.instruction_by:
            marks.append("model-written instruction")
        if task.solved:
            marks.append("solved by a model")
        note = f"  ({', '.join(marks)})" if marks else ""
        blocks.append(Paragraph(Path(task.folder or "").name + note, label=[Phrase("  ")]))
        blocks += [Paragraph(warning, label=[Phrase("    - ")]) for warning in task.warnings]
    return blocks


def cleaned_images_view(containers: Sequence[str], cleaned: CleanedImages) -> Document:
    images, size = count(len(cleaned.images), "image"), f"{cleaned.freed_bytes / 1e6:,.0f} MB"
    if cleaned.dry_run:
        lines = [f"Would remove {images} that nothing uses, and free {size}."]
    else:
        removed = f"{count(len(containers), 'container')} and {images}"
        lines = [f"Removed {removed} that nothing uses, which freed {size}."]
    if cleaned.dry_run and cleaned.images:
        lines.append("  threeclocks clean --images")
    return Document(
        [Line(line) for line in lines],
        json_value=lambda: {"removed": containers, **asdict(cleaned)},
    )


def imported_tasks_view(tasks: Sequence[ImportedTask]) -> Document:
    columns: list[Column[ImportedTask]] = [
        Column("task", lambda task: task.task, is_text=True),
        Column("outcome", lambda task: task.outcome, is_text=True),
        Column("behaviour tests", lambda task: str(task.behaviour_tests), is_text=True),
        Column("regression tests", lambda task: str(task.regression_tests), is_text=True),
    ]
    folder = Path(tasks[0].folder).parent
    below: list[Block] = [BlankLine(), Line("Prove them:"), _check_command(folder)]
    return _document(Table(columns, tasks), below)


def new_task_view(folder: Path) -> Document:
    done = Line(f"Wrote {_as_pattern(folder)}. Edit it, then prove it:")
    return Document([done, _check_command(folder)])


def _document(
    table: Table[Any], below: Sequence[Block], markdown_columns: Sequence[Column[Any]] = ()
) -> Document:
    """Markdown is the table alone, so `markdown_columns` say there what `below` says."""

    def records() -> list[dict[str, Any]]:
        return [asdict(item) for item in table.items]

    return Document(
        [table, *below],
        json_value=records,
        csv_rows=lambda: csv_of_records(records()),
        markdown_table=replace(table, columns=[*table.columns, *markdown_columns]),
    )


def _check_command(folder: Path) -> Line:
    return Line(f"  threeclocks tasks check {_as_pattern(folder)}")


def _as_pattern(folder: Path) -> str:
    """A folder as a shell word. It starts with ./ or /, so it is not taken for a bundled name."""
    path = Path(os.path.abspath(folder))
    if path.is_relative_to(Path.cwd()):
        return shlex.quote(f"./{path.relative_to(Path.cwd())}")
    return shlex.quote(str(path))


def _seconds(seconds: float | None) -> str:
    return NOTHING if seconds is None else f"{seconds:.1f}"


def _notes(check: TaskCheck) -> str:
    return "; ".join(note for note in (check.reason, *check.warnings) if note)


def _task_or_reason(commit: MinedCommit) -> str:
    if commit.reason:
        return commit.reason
    return Path(commit.folder or "").name
