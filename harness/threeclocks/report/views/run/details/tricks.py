"""The tables of an arm's tricks, and of its calls of MCP tools, skills and sub-agents."""

from collections.abc import Callable

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import OnTheseTasks
from threeclocks.analysis.decide import wording
from threeclocks.analysis.results import Difference
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.tricks.results import Moved, NamedCalls, TrickUse
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.views.decision import ratio_cell
from threeclocks.report.views.run.arms import label_of

_PAID = {"swap": "yes", "keep": "no", "undecided": "undecided"}
_MOST_NAMES = 30  # in a terminal


def tricks_table(report: Report) -> Table[TrickUse]:
    def of_moved(cell: Callable[[Moved], str]) -> Callable[[TrickUse], str]:
        return lambda use: cell(use.moved) if use.moved else ""

    def ratio(figure: Callable[[OnTheseTasks], Difference]) -> Callable[[TrickUse], str]:
        return lambda use: (
            ratio_cell(figure(use.comparison.on_these_tasks)) if use.comparison else ""
        )

    columns: list[Column[TrickUse]] = [
        Column("arm", lambda use: label_of(use, report), is_text=True),
        Column("trick", lambda use: use.trick, is_text=True, wraps=False),
        Column("used", lambda use: units.percent(use.used_share)),
        Column("twin", lambda use: use.against or NOTHING, is_text=True),
        Column("moved most", of_moved(_phase), is_text=True),
        Column("all", of_moved(lambda moved: _tokens(moved.input_tokens)), "input tokens"),
        Column(
            "uncached", of_moved(lambda moved: _tokens(moved.uncached_input_tokens)), "input tokens"
        ),
        Column("time", ratio(lambda figures: figures.time_per_accepted_ratio), "per accepted"),
        Column("cost", ratio(lambda figures: figures.cost_per_accepted_ratio), "per accepted"),
        Column("paid", _paid, is_text=True, wraps=False),
    ]
    note = "against the twin; means for a trial"
    if decisions := [use.comparison.decision for use in report.tricks if use.comparison]:
        note += f"; paid in {decisions[0].goal}, on {wording.SCOPES[decisions[0].scope]}"
    sentences = (sentence for use in report.tricks for sentence in _sentences(use, report))
    return Table(columns, report.tricks, "Tricks", note, list(dict.fromkeys(sentences)))


def _sentences(use: TrickUse, report: Report) -> list[str]:
    """Its notes. A decision against the first arm is at the head of the report already."""
    if use.comparison and use.against != report.arms[0].arm:
        return [*use.notes, use.comparison.decision.sentence]
    return list(use.notes)


def _paid(use: TrickUse) -> str:
    if use.comparison:
        return _PAID[use.comparison.decision.verdict]
    return "hardly used" if use.against else "no twin"


def _phase(moved: Moved) -> str:
    if round(moved.phase_s, 2) == 0:
        return NOTHING
    sign = "−" if moved.phase_s < 0 else "+"
    return f"{moved.phase} {sign}{units.number(abs(moved.phase_s))} s"


def _tokens(change: float | None) -> str:
    if change is None:
        return units.UNKNOWN
    size = abs(change)
    if round(size) == 0:
        return "0"
    sign = "−" if change < 0 else "+"
    if size >= 999_500:
        return f"{sign}{units.number(size / 1e6, 1)}M"
    return f"{sign}{units.number(size / 1e3, 1)}k" if size >= 999.5 else f"{sign}{size:.0f}"


def named_calls_table(report: Report) -> Table[NamedCalls]:
    columns: list[Column[NamedCalls]] = [
        Column("arm", lambda named: label_of(named, report), is_text=True),
        Column("kind", lambda named: named.kind, is_text=True, wraps=False),
        Column("name", lambda named: named.name, is_text=True),
        Column("used in", lambda named: units.percent(named.used_share)),
        Column("calls", lambda named: f"{named.calls:,}"),
        Column("errors", lambda named: f"{named.errors:,}"),
        Column("for a call", lambda named: units.seconds(named.mean_s)),
    ]
    note = "of MCP tools, skills and an external agent's sub-agents"
    return Table(columns, report.named_calls, "Calls by name", note, most_terminal_rows=_MOST_NAMES)
