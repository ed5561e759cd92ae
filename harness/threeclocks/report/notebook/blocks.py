"""A document as HTML for a cell. Every string from the document is escaped here."""

import html
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, assert_never

from threeclocks.analysis.results import SIMULATED
from threeclocks.report.document import (
    Answer,
    BlankLine,
    Block,
    Column,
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
    Table,
    Warnings,
    Waterfall,
)
from threeclocks.report.notebook.bars import phase_bars, waterfall
from threeclocks.report.notebook.plots import Plot, draw
from threeclocks.report.views.common import first_rows
from threeclocks.text import printable

# A cell's output is saved in the notebook, so it has to stay small.
MOST_ROWS = 50
_LONGEST_CELL = 300


def render(document: Document, plots: Sequence[Plot] = ()) -> str:
    """The short form, then `plots`, and then the rest folded away."""
    parts = [*map(_block, document.shown_blocks())]
    parts += [_title(plot.title, plot.note) + draw(plot) for plot in plots]
    if document.short_form:
        parts.append(_folded(f"More: {document.short_form.the_rest}", document.folded_blocks()))
    # The classes are MathJax's own, for text that holds no formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _block(block: Block) -> str:
    match block:
        case Heading():
            title = [*block.title, SIMULATED] if block.simulated else block.title
            return f"<h3>{_text(' · '.join(title))}</h3><p>{_text(block.subtitle)}</p>"
        case Answer():
            lines = [f"<b>{_text(claim)}</b> {_text(rest)}" for claim, rest in block.claims]
            return "".join(f"<p>{line}</p>" for line in [*lines, _text(" ".join(block.notes))])
        case Section():
            return _title(block.title, block.note)
        case Paragraph():
            return _paragraph(block)
        case Line():
            return f"<pre>{_text(block.text)}</pre>"
        case Table():
            return _title(block.title, block.note) + _table(block)
        case PhaseChart():
            table = block.table
            return _title(table.title, table.note) + phase_bars(block) + _table(table)
        case Waterfall():
            return waterfall(block)
        case Details():
            return _folded(block.summary, block.tables)
        case Warnings():
            items = "".join(f"<li>{_text(warning)}</li>" for warning in block.sentences)
            return f"{_title('Warnings', '')}<ul>{items}</ul>" if items else ""
        case BlankLine() | NextCommand() | Scoreboard():
            return ""  # These are for a terminal or the HTML page.
        case _:
            assert_never(block)


def _folded(summary: str, blocks: Iterable[Block]) -> str:
    content = "".join(map(_block, blocks))
    return f"<details><summary>{_text(summary)}</summary>{content}</details>" if content else ""


def _title(title: str, note: str) -> str:
    if not title:
        return ""
    return f'<p style="margin:1.2em 0 .3em"><b>{_text(title)}</b> <small>{_text(note)}</small></p>'


def _paragraph(paragraph: Paragraph) -> str:
    phrases = paragraph.text
    if isinstance(phrases, str):
        phrases = [Phrase(phrases, bold=paragraph.bold)]
    label = "".join(phrase.text for phrase in paragraph.label)
    text = "".join(
        f"<b>{_text(phrase.text)}</b>" if phrase.bold else _text(phrase.text) for phrase in phrases
    )
    if label:
        text = f'<b style="flex:none;min-width:6em">{_text(label)}</b><span>{text}</span>'
    layout = "display:flex;" if label else ""
    return f'<p style="{layout}margin:.2em 0;white-space:pre-wrap">{text}</p>'


def _table(table: Table[Any]) -> str:
    table = first_rows(table, MOST_ROWS)
    head = ""
    if any(column.group for column in table.columns):
        groups = groupby(table.columns, lambda column: column.group)
        cells = (
            f'<th colspan="{len(list(columns))}" style="text-align:center">{_text(group)}</th>'
            for group, columns in groups
        )
        head = f"<tr>{''.join(cells)}</tr>"
    if any(headings := [column.heading for column in table.columns]):
        head += _row("th", table.columns, headings)
    body = "".join(_row("td", table.columns, row) for row in table.rows)
    footnotes = "".join(f"<p><small>{_text(note)}</small></p>" for note in table.footnotes)
    opening = '<table style="margin-left:0">'
    return f"{opening}<thead>{head}</thead><tbody>{body}</tbody></table>{footnotes}"


def _row(tag: str, columns: Sequence[Column[Any]], texts: Sequence[str]) -> str:
    cells = []
    for column, text in zip(columns, texts, strict=True):
        if len(text) > _LONGEST_CELL:
            text = f"{text[:_LONGEST_CELL]}…"
        side = "left" if column.is_text else "right"
        cells.append(f'<{tag} style="text-align:{side}">{_text(text)}</{tag}>')
    return f"<tr>{''.join(cells)}</tr>"


def _text(text: str) -> str:
    # A viewer may drop our classes. MathJax never pairs two dollar signs across elements.
    return html.escape(printable(text)).replace("$", "<span>$</span>")
