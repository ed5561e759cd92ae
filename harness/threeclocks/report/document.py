"""A document: all that a command says of its result, in no particular format.

Every string in a document is plain text, and may come from a user or a model. Each renderer
escapes it for its own format.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

if TYPE_CHECKING:
    from threeclocks.analysis.trial.results import WaterfallStep

NOTHING = "–"  # in a cell: there is nothing to measure, which is not the same as "unknown"

Item = TypeVar("Item")
Tone = Literal["plain", "quiet", "good", "bad", "caution", "info", "thinking"]
CsvRows = Iterable[Sequence[object]]  # the first row holds the names of the columns


@dataclass(frozen=True)
class Heading:
    """The first lines of a document. The parts of `title` are joined with dots."""

    title: Sequence[str]
    subtitle: str = ""
    simulated: bool = False


@dataclass(frozen=True)
class Answer:
    """The sentences that a report leads with. In each, the claim before the colon stands out."""

    sentences: Sequence[str]
    notes: Sequence[str] = ()  # plain sentences that follow them
    is_compact: bool = False  # a terminal leaves no blank line between them

    @property
    def claims(self) -> list[tuple[str, str]]:
        """Each sentence as its claim and the rest. A claim may hold a name with a colon in it."""
        claims = []
        for sentence in self.sentences:
            claim, colon, rest = sentence.rpartition(": ")
            claims.append((f"{claim}:", rest) if colon else (sentence, ""))
        return claims


@dataclass(frozen=True)
class Section:
    """A heading for the blocks that follow it."""

    title: str
    note: str = ""


@dataclass(frozen=True)
class Phrase:
    """Some words of a paragraph, in a tone of their own."""

    text: str
    tone: Tone = "plain"
    bold: bool = False


@dataclass(frozen=True)
class Paragraph:
    """Text that wraps. A `label` stands to its left, and the text is indented to clear it."""

    text: str | Sequence[Phrase]
    tone: Tone = "plain"
    bold: bool = False
    label: Sequence[Phrase] = ()


@dataclass(frozen=True)
class Line:
    """Text that never wraps, such as a path or a command, so that it can be pasted."""

    text: str


@dataclass(frozen=True)
class BlankLine:
    """Space between blocks, in a format that does not set them apart by itself."""


@dataclass(frozen=True)
class Column(Generic[Item]):
    """A column of a table: its heading, and the function that gives each item's cell."""

    heading: str
    cell: Callable[[Item], str]
    group: str = ""  # a heading above this column and its neighbours of the same group
    is_text: bool = False  # text is aligned left, and figures right
    is_quiet: bool = False
    wraps: bool = True  # whether text may wrap when the table is too wide
    is_trial_id: bool = False  # the HTML page links such a cell to its trial


@dataclass(frozen=True)
class Table(Generic[Item]):
    """A table with a row for each of `items`."""

    columns: Sequence[Column[Item]]
    items: Sequence[Item]
    title: str = ""
    note: str = ""  # beside the title
    footnotes: Sequence[str] = ()  # sentences below the table
    key: str = ""  # by which the HTML page finds a table that has a place of its own
    most_terminal_rows: int | None = None
    transposes_if_wide: bool = False  # a terminal may show each row as a list of names and values

    @cached_property
    def rows(self) -> list[list[str]]:
        return [[column.cell(item) for column in self.columns] for item in self.items]


@dataclass(frozen=True)
class BarPart:
    """One phase of a bar. `text` is its time in words, with any mark that the figure needs."""

    phase: str
    seconds: float
    text: str


@dataclass(frozen=True)
class Bar:
    """An arm's mean trial, split into phases."""

    arm_index: int  # in the report's `arms`
    label: str
    parts: Sequence[BarPart]
    total_s: float
    total_text: str


@dataclass(frozen=True)
class PhaseChart:
    """Bars on one scale, and the table that has their figures and their title."""

    bars: Sequence[Bar]
    phases: Sequence[str]
    table: Table[Any]
    shows_table: bool = True  # in a terminal, below the bars


@dataclass(frozen=True)
class Score:
    """One large figure of a scoreboard, with the small print below it."""

    text: str
    small_print: Sequence[str] = ()
    whisker: tuple[float, float, float] | None = None  # low, value and high, each from 0 to 1


@dataclass(frozen=True)
class ScoreColumn:
    """One figure for every arm. An arm with no finished trial has None."""

    heading: str
    note: str
    json_field: str
    scores: Sequence[Score | None]


@dataclass(frozen=True)
class Scoreboard:
    """The leading figures of the tables, in large type. Only the HTML page has room for it."""

    labels: Sequence[str]
    models: Sequence[str]
    columns: Sequence[ScoreColumn]
    footnotes: Sequence[str]


@dataclass(frozen=True)
class Waterfall:
    """A trial's steps on one time axis. `legend` has each phase's total time, as text."""

    steps: Sequence["WaterfallStep"]
    legend: Mapping[str, str]


@dataclass(frozen=True)
class Details:
    """Tables that a format may fold away behind `summary`."""

    summary: str
    tables: Sequence[Table[Any]]


@dataclass(frozen=True)
class Warnings:
    """What the reader should know before trusting the figures."""

    sentences: Sequence[str]


@dataclass(frozen=True)
class NextCommand:
    """The command that is most useful next. Only a terminal shows it."""

    command: str
    why: str = ""


Block = (
    Heading
    | Answer
    | Section
    | Paragraph
    | Line
    | BlankLine
    | Table[Any]
    | PhaseChart
    | Scoreboard
    | Waterfall
    | Details
    | Warnings
    | NextCommand
)


@dataclass(frozen=True)
class ShortForm:
    """What stands between a long document's heading and its next commands, on one screen."""

    blocks: Sequence[Block]
    the_rest: str  # what only the whole document has, such as "each task, levers, tools"
    command: str = ""  # that prints the whole, if that is not the same command with --full


@dataclass(frozen=True)
class Document:
    """A result, ready for any format.

    People read `blocks`, whose figures are rounded. Programs get every field, unrounded, from
    `json_value` and `csv_rows`. Those are functions, so that a large result is converted only for
    the format that was asked for. A document that lacks one cannot be written in that format.
    """

    blocks: Sequence[Block]
    json_value: Callable[[], object] | None = None
    csv_rows: Callable[[], CsvRows] | None = None
    # For a result that is a list: Markdown is this table alone, to be pasted into other text.
    markdown_table: Table[Any] | None = None
    # A terminal shows this in place of `blocks`. Markdown and a notebook fold the rest below it.
    short_form: ShortForm | None = None

    def shown_blocks(self) -> list[Block]:
        """What a reader sees at once: the short form under the heading, or else everything."""
        if self.short_form is None:
            return list(self.blocks)
        headings = [block for block in self.blocks if isinstance(block, Heading)]
        return [*headings, *self.short_form.blocks]

    def folded_blocks(self) -> list[Block]:
        """What the short form leaves out, or says in less detail."""
        if self.short_form is None:
            return []
        shown = [_content(block) for block in self.shown_blocks()]
        folded: list[Block] = []
        for block in self.blocks:
            parts = block.tables if isinstance(block, Details) else [block]
            folded += [part for part in parts if _content(part) not in shown]
        return folded


def _content(block: Block) -> object:
    """What is equal for two blocks that say the same. A table's functions never are."""
    match block:
        case Table():
            return block.title, block.rows, list(block.footnotes)
        case PhaseChart():
            return _content(block.table)
        case Answer():
            return list(block.sentences), list(block.notes)
    return block
