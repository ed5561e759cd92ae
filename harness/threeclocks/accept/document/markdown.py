"""A Markdown document as a reader sees it: passages of plain text, each with its citations."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

from threeclocks.accept.document.sources import Citation, Sources

# Citations are set aside under these marks first, so that Markdown cannot take them for links or
# `__init__.py` for bold type, and a line number cannot pass for a fact.
_OPEN, _CLOSE = "\ue000", "\ue001"
_MARK = re.compile(f"{_OPEN}(\\d{{1,9}}){_CLOSE}")
_BRACKETS = re.compile(r"\\?\[([^\[\]]{1,1000}?)\\?\](?:\([^()\s]{1,500}\))?")
_FOOTNOTE = re.compile(r"^ {0,3}\[\^([\w-]{1,40})\]:(.*)$", re.MULTILINE)
_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style|del|s)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE
)
_STRIKES = re.compile(r"<(/?)(?:del|s|strike)[\s>]", re.IGNORECASE)
_LABEL = re.compile(r"\W*(?:(?:see|per|from|source|citation|cited|evidence|ref)\w*\b|$)", re.I)
_MOST_SHARING_BLOCKS = 50  # that take one block's citations, which bounds the work
_PLAIN = str.maketrans("‘’“”\u2010\u2011\u00a0\u202f", "''\"\"--  ")


@dataclass(frozen=True)
class Passage:
    """A paragraph, heading, table row or code block, with the citations that speak for it."""

    text: str
    citations: frozenset[Citation]


@dataclass(frozen=True)
class ParsedDocument:
    """A document's passages, and all of its citations."""

    passages: tuple[Passage, ...]
    citations: tuple[Citation, ...]  # each once, in order


@dataclass
class _MarkdownBlock:
    """A paragraph, heading, table row or code block."""

    kind: str
    within: tuple[Token, ...]  # the lists, items, quotes and tables around it
    text: str = ""
    own: list[Citation] = field(default_factory=list)
    borrowed: set[Citation] = field(default_factory=set)


def plain(text: str) -> str:
    """`text` without the typography that a pattern should not have to foresee."""
    return text.translate(_PLAIN)


def parse_document(text: str, sources: Sources) -> ParsedDocument:
    """Parses Markdown. Only brackets that name one of `sources` count as citations."""
    groups: list[list[Citation]] = []

    def set_aside(match: re.Match[str]) -> str:
        if not (citations := sources.parse(match[1])):
            return match[0]
        groups.append(citations)
        return f"{_OPEN}{len(groups) - 1}{_CLOSE}"

    marked = _BRACKETS.sub(set_aside, re.sub(f"[{_OPEN}{_CLOSE}\r]", "", text))
    notes = {
        name: "".join(mark[0] for mark in _MARK.finditer(note))
        for name, note in _FOOTNOTE.findall(marked)
    }
    marked = re.sub(r"\[\^([\w-]+)\](?!:)", lambda use: notes.get(use[1], "")[:200], marked)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable("reference")
    blocks = _blocks(parser.parse(marked))
    for block in blocks:
        marks = (int(number) for number in _MARK.findall(block.text))
        block.own = [citation for mark in marks if mark < len(groups) for citation in groups[mark]]
        block.text = " ".join(plain(_MARK.sub(" ", block.text)).split())
    _share_citations(blocks)
    return ParsedDocument(
        tuple(Passage(block.text, frozenset({*block.own, *block.borrowed})) for block in blocks),
        tuple(dict.fromkeys(citation for block in blocks for citation in block.own)),
    )


def _blocks(tokens: Sequence[Token]) -> list[_MarkdownBlock]:
    blocks: list[_MarkdownBlock] = []
    around: list[Token] = []
    for token in tokens:
        if token.type in ("paragraph_open", "heading_open", "tr_open"):
            blocks.append(_MarkdownBlock(token.type.removesuffix("_open"), tuple(around)))
        elif token.type == "inline":
            cell = " | " if blocks[-1].text else ""
            blocks[-1].text += cell + _visible_text(token.children or ())
        elif token.type in ("fence", "code_block"):
            blocks.append(_MarkdownBlock("code", tuple(around), token.content))
        elif token.type == "html_block":
            seen = _UNSEEN.sub(" ", token.content)
            blocks.append(_MarkdownBlock("paragraph", tuple(around), html.unescape(seen)))
        if token.nesting == 1:
            around.append(token)
        elif token.nesting == -1:
            around.pop()
    return blocks


def _visible_text(tokens: Sequence[Token]) -> str:
    """The text that a reader sees: without markup, and without what is struck out."""
    parts = []
    struck = 0
    for token in tokens:
        if token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif token.type == "html_inline" and (tag := _STRIKES.match(token.content)):
            struck = max(struck + (-1 if tag[1] else 1), 0)
        elif token.type in ("text", "code_inline") and not struck:
            parts.append(token.content)
        elif token.type.endswith("break") or token.content.lower().startswith("<br"):
            parts.append(" ")
    return "".join(parts)


def _share_citations(blocks: Sequence[_MarkdownBlock]) -> None:
    """Lends citations between blocks that a reader takes as one paragraph."""
    for at, block in enumerate(blocks):
        # What a list item holds: further paragraphs, and lists of its own.
        if block.within and block.within[-1].type == "list_item_open":
            for other in _blocks_inside(blocks, at + 1, 1, block.within):
                _exchange_citations(block, other)
        if at + 1 < len(blocks) and (block.kind == "heading" or block.text.endswith(":")):
            for other in _neighbour(blocks, at, 1):
                _exchange_citations(block, other)
        quoted = _is_quotation(block)
        if at and (quoted or (block.own and _LABEL.match(block.text))):
            for other in _neighbour(blocks, at, -1):
                _exchange_citations(block, other)
            # "Source: …" under a quotation also speaks for what the quotation supports.
            if at > 1 and not quoted and _is_quotation(blocks[at - 1]):
                _exchange_citations(block, blocks[at - 2])


def _is_quotation(block: _MarkdownBlock) -> bool:
    return block.kind == "code" or any(token.type == "blockquote_open" for token in block.within)


def _neighbour(blocks: Sequence[_MarkdownBlock], at: int, step: int) -> list[_MarkdownBlock]:
    """The next block in one direction, or all of the list, table or quotation that lies there."""
    here, there = blocks[at].within, blocks[at + step].within
    shared = 0
    while shared < min(len(here), len(there)) and here[shared] is there[shared]:
        shared += 1
    if shared == len(there):
        return [blocks[at + step]]
    return _blocks_inside(blocks, at + step, step, there[: shared + 1])


def _blocks_inside(
    blocks: Sequence[_MarkdownBlock], at: int, step: int, within: tuple[Token, ...]
) -> list[_MarkdownBlock]:
    """Blocks from `at` on, while they lie inside the last of `within`."""
    depth = len(within) - 1
    run: list[_MarkdownBlock] = []
    while 0 <= at < len(blocks) and len(run) < _MOST_SHARING_BLOCKS:
        if len(blocks[at].within) <= depth or blocks[at].within[depth] is not within[depth]:
            break
        run.append(blocks[at])
        at += step
    return run


def _exchange_citations(one: _MarkdownBlock, other: _MarkdownBlock) -> None:
    one.borrowed.update(other.own)
    other.borrowed.update(one.own)
