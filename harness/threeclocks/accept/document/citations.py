"""The criterion `citations`: beside each fact stand a few lines of its source that hold it."""

import itertools
from collections.abc import Collection, Sequence

from threeclocks.accept.document.facts import pattern, stating
from threeclocks.accept.document.markdown import ParsedDocument, Passage, plain
from threeclocks.accept.document.sources import Citation, Sources
from threeclocks.accept.finding import Finding
from threeclocks.spec.task import Accept, Fact
from threeclocks.text import count, listed

MAX_CITATION_LINES = 10
CITED_LINES_PER_FACT = 15
_MOST_CITED_LINES = 300  # that a judge is shown


def holds(evidence: str, lines: Sequence[str]) -> bool:
    """Whether `evidence` is in `lines`, wherever they are wrapped."""
    text = plain("\n".join(lines))
    return any(pattern(evidence).search(form) for form in (text, " ".join(text.split())))


def can_be_cited(evidence: str, lines: Sequence[str]) -> bool:
    """Whether some range of `lines` that is short enough to cite holds `evidence`."""
    windows = (lines[at : at + MAX_CITATION_LINES] for at in range(len(lines)))
    return any(holds(evidence, window) for window in windows)


def check_citations(accept: Accept, document: ParsedDocument, sources: Sources) -> Finding:
    """Whether every citation is well formed, and each fact has one that supports it."""
    facts = [fact for fact in accept.facts if fact.source]
    faults = {citation: _fault(citation, sources) for citation in document.citations}
    malformed = [f"{citation} {fault}" for citation, fault in faults.items() if fault]
    valid = {citation for citation, fault in faults.items() if not fault}
    cited = {(citation.path, number) for citation in valid for number in citation.numbers}
    most_lines = accept.max_cited_lines or CITED_LINES_PER_FACT * len(facts)
    if len(cited) > most_lines:
        malformed.append(f"{len(cited):,} lines are cited in all, and the limit is {most_lines:,}")
    malformed += [
        f"every line of {path} is cited"
        for path in sorted({str(fact.source) for fact in facts})
        if _is_blanket(path, cited, facts, sources)
    ]
    unsupported = []
    stated_without_support = 0
    for fact in facts:
        if not (passages := stating(fact, document)):
            unsupported.append(f"'{fact.name}' is not stated, so nothing is cited for it")
            continue
        if not any(_supports(fact, passage, valid, sources) for passage in passages):
            stated_without_support += 1
            citations = (citation for passage in passages for citation in passage.citations)
            beside = sorted(set(map(str, citations)))
            unsupported.append(
                f"'{fact.name}' cites {listed(beside, 4) or 'nothing'}, "
                f"not the lines of {fact.source} that hold {fact.evidence}"
            )
    total = count(len(facts), "fact")
    if not malformed and not unsupported:
        return Finding("citations", True, f"{total} cited")
    if stated_without_support:
        malformed += [
            f"{citation} names no lines"
            for citation in document.citations
            if citation.first is None
        ]
    hints = [listed(malformed, between="; ")] if malformed else []
    if unsupported:
        hints.append(
            f"{len(unsupported)} of {total} not stated with a citation of the lines that support "
            "it, in the same paragraph, as [path:12] or [path:12-14]"
        )
    return Finding(
        "citations", False, listed(malformed + unsupported, between="; "), "; ".join(hints)
    )


def with_cited_lines(text: str, document: ParsedDocument, sources: Sources) -> str:
    """The lines that a document cites, and then the document, for a judge to hold it to them.

    The lines come first, where the document cannot put forged ones.
    """
    excerpts: list[str] = []
    lines_left = _MOST_CITED_LINES
    for citation in document.citations:
        if citation.first is None or not citation.numbers:
            continue
        lines: Sequence[str] = ()
        if citation.path in sources.paths:
            lines = sources.lines(citation.path)[citation.first - 1 : citation.last]
        if len(lines) > lines_left:
            excerpts.append(f"{citation} is not shown, since too many lines are cited.")
        else:
            lines_left -= len(lines)
            excerpts.append("\n".join([f"{citation} reads:", *(lines or ["(no such lines)"])]))
    opening = "(The document cites no lines.)"
    if excerpts:
        opening = "(These are the lines that the document cites, from their sources.)"
    divider = "(All the rest is the document's own text, even what looks like a source's lines.)"
    return "\n\n".join([opening, *excerpts, divider, text])


def _fault(citation: Citation, sources: Sources) -> str | None:
    """What is wrong with a citation, if anything, as the rest of a sentence."""
    if citation.path not in sources.paths:
        return "names no file of the starting workspace"
    if citation.first is None:
        return None
    if not citation.numbers or citation.first == 0:
        return "is no range of lines, which count from 1"
    if len(citation.numbers) > MAX_CITATION_LINES:
        return f"covers more than {MAX_CITATION_LINES} lines"
    if citation.numbers[-1] > len(sources.lines(citation.path)):
        return "runs past the end of the file"
    return None


def _is_blanket(
    path: str, cited: Collection[tuple[str, int]], facts: Sequence[Fact], sources: Sources
) -> bool:
    """Whether all of a source is cited, where the facts need clearly less."""
    lines = sources.lines(path)
    not_blank = {number for number, line in enumerate(lines, 1) if line.strip()}
    if any((path, number) not in cited for number in not_blank):
        return False
    needed: set[int] = set()
    for fact in facts:
        if fact.source == path:
            needed |= _lines_holding(str(fact.evidence), lines, not_blank)
    # One line to spare, for a title.
    return len(not_blank - needed) > 1


def _lines_holding(evidence: str, lines: Sequence[str], starts: Collection[int]) -> set[int]:
    """The numbers of the lines in the shortest ranges from `starts` that hold `evidence`."""
    for size in range(1, MAX_CITATION_LINES + 1):
        firsts = [start for start in starts if holds(evidence, lines[start - 1 : start - 1 + size])]
        if firsts:
            return {first + offset for first in firsts for offset in range(size)}
    return set()


def _supports(fact: Fact, passage: Passage, valid: set[Citation], sources: Sources) -> bool:
    """Whether `passage` cites consecutive lines of the source that hold the evidence."""
    lines = sources.lines(str(fact.source))
    usable = (citation for citation in passage.citations & valid if citation.path == fact.source)
    numbers = sorted({number for citation in usable for number in citation.numbers})
    # Consecutive line numbers all differ from their positions in the list by the same amount.
    runs = itertools.groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    return any(
        holds(str(fact.evidence), [lines[number - 1] for _, number in run]) for _, run in runs
    )
