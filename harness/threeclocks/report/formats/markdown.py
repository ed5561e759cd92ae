"""Markdown that fits a pull request. Data stays text: it cannot become a tag, link or mention."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, assert_never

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
    Scoreboard,
    Section,
    Table,
    Warnings,
    Waterfall,
)
from threeclocks.report.strings import one_line

# What has a meaning anywhere in a line, and what would start a list.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$]|^[-+]|(?<=^\d)\.(?= )")
_MENTION_OR_LINK = re.compile(r"@|:(?=//)|\bwww(?=\.)")


def render(document: Document) -> str:
    if document.markdown_table is not None:
        return _table(document.markdown_table)
    # What is folded away comes last, so that nothing important is below it.
    shown = sorted(document.shown_blocks(), key=lambda block: isinstance(block, Details))
    paragraphs = [paragraph for block in shown for paragraph in _paragraphs(block)]
    if document.short_form:
        paragraphs += _folded(f"More: {document.short_form.the_rest}", document.folded_blocks())
    return "\n".join(paragraphs)


def _folded(summary: str, blocks: Iterable[Block]) -> list[str]:
    paragraphs = [paragraph for block in blocks for paragraph in _paragraphs(block)]
    if not paragraphs:
        return []
    return [f"<details><summary>{_escaped(summary)}</summary>\n", *paragraphs, "</details>\n"]


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            title = [*block.title, SIMULATED] if block.simulated else block.title
            yield f"## {_escaped(' · '.join(title))}\n"
            if block.subtitle:
                yield f"{_escaped(block.subtitle)}\n"
        case Answer():
            for claim, rest in block.claims:
                yield f"**{_escaped(claim)}** {_escaped(rest)}".rstrip() + "\n"
            if block.notes:
                yield f"{_escaped(' '.join(block.notes))}\n"
        case Section():
            yield _title(block.title, block.note)
        case Paragraph() | Line():
            yield f"{_escaped(_plain_text(block))}\n"
        case Table():
            if block.title:
                yield _title(block.title, block.note)
            yield _table(block)
            yield from (f"{_escaped(footnote)}\n" for footnote in block.footnotes)
        case PhaseChart():
            yield from _paragraphs(block.table)
        case Details():
            yield from _folded(block.summary, block.tables)
        case Warnings():
            if block.sentences:
                yield "**Warnings**\n"
                yield "".join(f"- {_escaped(warning)}\n" for warning in block.sentences)
        case BlankLine() | NextCommand() | Scoreboard() | Waterfall():
            pass  # These are for a terminal or the HTML page.
        case _:
            assert_never(block)


def _plain_text(block: Paragraph | Line) -> str:
    text = block.text
    if not isinstance(text, str):
        text = "".join(phrase.text for phrase in text)
    if isinstance(block, Paragraph):
        text = "".join(phrase.text for phrase in block.label) + text
    return text.strip()


def _title(title: str, note: str) -> str:
    if note:
        return f"**{_escaped(title)}** ({_escaped(note)})\n"
    return f"**{_escaped(title)}**\n"


def _table(table: Table[Any]) -> str:
    lines = [
        _table_line(map(_escaped, _headings(table))),
        _table_line("---" if column.is_text else "---:" for column in table.columns),
        *(_table_line(map(_escaped, row)) for row in table.rows),
    ]
    return "".join(lines)


def _headings(table: Table[Any]) -> Iterator[str]:
    """Markdown has one row of headings, so a group is named in its first column's."""
    previous_group = ""
    for column in table.columns:
        if not column.group or column.group == previous_group:
            yield column.heading
        elif column.heading:
            yield f"{column.group}: {column.heading}"
        else:
            yield column.group
        previous_group = column.group


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", one_line(text))
    # A backslash stops neither a mention nor a bare link, and a word joiner stops both.
    return _MENTION_OR_LINK.sub(r"\g<0>&#8288;", text)
