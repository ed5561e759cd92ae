"""How a terminal shows each kind of block."""

from collections.abc import Sequence
from typing import assert_never

from rich.cells import cell_len
from rich.text import Text

from threeclocks.analysis.results import SIMULATED
from threeclocks.report.document import (
    Answer,
    BlankLine,
    Block,
    Details,
    Document,
    Heading,
    Line,
    NextCommand,
    Paragraph,
    PhaseChart,
    Phrase,
    Scoreboard,
    Section,
    ShortForm,
    Table,
    Tone,
    Warnings,
    Waterfall,
)
from threeclocks.report.formats.terminal.bars import write_bars, write_waterfall
from threeclocks.report.formats.terminal.tables import write_table
from threeclocks.report.formats.terminal.writer import TerminalWriter
from threeclocks.report.strings import one_line
from threeclocks.text import WIDTH, printable

_STYLES: dict[Tone, str] = {
    "plain": "",
    "quiet": "dim",
    "good": "green",
    "bad": "red",
    "caution": "yellow",
    "info": "cyan",
    "thinking": "magenta",
}


def render(document: Document, *, colour: bool = False, width: int = WIDTH) -> str:
    writer = TerminalWriter(colour=colour, width=width)
    for block in document.shown_blocks():
        _write_block(writer, block)
    commands = [block for block in document.blocks if isinstance(block, NextCommand)]
    if commands or document.short_form:
        writer.line()
    if document.short_form:
        _write_where_the_rest_is(writer, document.short_form)
    for suggestion in commands:
        _write_command(writer, "Next", suggestion.command, suggestion.why)
    return str(writer)


def _write_block(writer: TerminalWriter, block: Block) -> None:
    match block:
        case Heading():
            _write_heading(writer, block)
        case Answer():
            _write_answer(writer, block)
        case Section():
            writer.section(block.title, block.note)
        case Paragraph():
            _write_paragraph(writer, block)
        case Line():
            writer.line(printable(block.text))
        case BlankLine():
            writer.line()
        case Table():
            if block.title:
                writer.section(block.title, block.note)
            write_table(writer, block)
        case PhaseChart():
            writer.section(block.table.title, block.table.note)
            write_bars(writer, block)
            if block.shows_table:
                writer.line()
                write_table(writer, block.table)
        case Waterfall():
            write_waterfall(writer, block)
        case Details():
            for table in block.tables:
                _write_block(writer, table)
        case Warnings():
            _write_warnings(writer, block)
        case NextCommand():
            pass  # They end the document.
        case Scoreboard():
            pass  # The tables have the same figures.
        case _:
            assert_never(block)


def _write_heading(writer: TerminalWriter, heading: Heading) -> None:
    title = Text(one_line(" · ".join(heading.title)), "bold")
    if heading.simulated:
        title.append(" · ").append(SIMULATED, "yellow")
    writer.paragraph(title)
    if heading.subtitle:
        writer.paragraph(one_line(heading.subtitle), "dim")


def _write_answer(writer: TerminalWriter, answer: Answer) -> None:
    for number, (claim, rest) in enumerate(answer.claims):
        text = Text.assemble((one_line(claim), "bold"))
        if rest:
            text.append(f" {one_line(rest)}")
        if number == 0 or not answer.is_compact:
            writer.line()
        writer.paragraph(text)
    if answer.notes:
        if not answer.is_compact:
            writer.line()
        writer.paragraph(one_line(" ".join(answer.notes)))


def _write_paragraph(writer: TerminalWriter, paragraph: Paragraph) -> None:
    phrases = paragraph.text
    if isinstance(phrases, str):
        phrases = [Phrase(phrases, paragraph.tone, paragraph.bold)]
    writer.paragraph(_styled(phrases), label=_styled(paragraph.label))


def _styled(phrases: Sequence[Phrase]) -> Text:
    text = Text()
    for phrase in phrases:
        style = _STYLES[phrase.tone]
        if phrase.bold:
            style = f"bold {style}".strip()
        text.append(printable(phrase.text), style)
    return text


def _write_warnings(writer: TerminalWriter, warnings: Warnings) -> None:
    if warnings.sentences:
        writer.line()
    for warning in warnings.sentences:
        writer.paragraph(warning, label=Text("! ", "yellow"))


def _write_where_the_rest_is(writer: TerminalWriter, short_form: ShortForm) -> None:
    if short_form.command:
        _write_command(writer, "More", short_form.command, short_form.the_rest)
    else:
        writer.line("More: add ", ("--full", "bold"), (f"  # {short_form.the_rest}", "dim"))


def _write_command(writer: TerminalWriter, label: str, command: str, why: str) -> None:
    """The command is never wrapped, so that it can be pasted. Its reason shows if it fits."""
    command, comment = one_line(command), f"  # {why}"
    if not why or cell_len(f"{label}: {command}{comment}") > writer.width:
        comment = ""
    writer.line(f"{label}: ", (command, "bold"), (comment, "dim"))
