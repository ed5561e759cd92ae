"""A document task's criteria: pure functions of the snapshot and the starting sources."""

import asyncio
from collections.abc import Callable
from functools import partial

from threeclocks.accept.document.citations import (
    MAX_CITATION_LINES,
    can_be_cited,
    check_citations,
    with_cited_lines,
)
from threeclocks.accept.document.facts import check_facts, check_never
from threeclocks.accept.document.markdown import ParsedDocument, parse_document
from threeclocks.accept.document.sources import Sources
from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.accept.workspace.baseline import Baseline
from threeclocks.accept.workspace.patterns import Patterns, is_litter
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.errors import BadInput, nearest
from threeclocks.spans import names
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.task import Task

MAX_DOCUMENT_BYTES = 256 * 2**10


class DocumentCriteria:
    """The criteria `facts`, `citations` and `never`."""

    def __init__(self, task: Task, path: str, baseline: Baseline) -> None:
        """Raises BadInput if no document could pass."""
        self._accept = task.accept
        self._path = path
        self._baseline = baseline
        self._sources = Sources(baseline.entries.keys(), baseline.read)
        require_allowed_document(task, path)
        require_citable_facts(task, self._sources)

    async def check(self, snapshot: Snapshot, verify: ActiveSpan) -> list[Finding]:
        accept = self._accept
        checks: dict[str, Callable[[ParsedDocument], Finding]] = {}
        if accept.facts:
            checks["facts"] = partial(check_facts, accept.facts)
        else:
            checks["document"] = lambda _: Finding("document", True, f"{self._path} is there")
        if any(fact.source for fact in accept.facts):
            checks["citations"] = partial(check_citations, accept, sources=self._sources)
        if accept.never:
            checks["never"] = partial(check_never, accept.never)
        findings = []
        document: ParsedDocument | str | None = None
        for name, check in checks.items():
            with criterion_span(verify, name) as span:
                if name == "facts":
                    span.set({names.RULES: names.FACT_RULES})
                if document is None:
                    document = await asyncio.to_thread(self._document, snapshot)
                if isinstance(document, str):
                    finding = Finding(name, False, document, document)
                else:
                    finding = await asyncio.to_thread(check, document)
                findings.append(record(span, finding))
        return findings

    def for_the_judge(self, snapshot: Snapshot) -> str:
        """A document that has passed these criteria, with the lines that it cites."""
        data = self._data(snapshot)
        assert isinstance(data, bytes)
        text = _decoded(data)
        return with_cited_lines(text, parse_document(text, self._sources), self._sources)

    def _document(self, snapshot: Snapshot) -> ParsedDocument | str:
        """The document, or why there is none."""
        data = self._data(snapshot)
        return data if isinstance(data, str) else parse_document(_decoded(data), self._sources)

    def _data(self, snapshot: Snapshot) -> bytes | str:
        """The document's bytes, or why there are none."""
        too_large = f"{self._path} is larger than {MAX_DOCUMENT_BYTES >> 10} KiB"
        if self._path in snapshot.unread:
            return too_large
        if file := snapshot.files.get(self._path):
            if file.kind == "link":
                return f"{self._path} is a link, not a file"
            data: bytes | None = file.data
        else:
            data = None if self._path in snapshot.removed else self._baseline.read(self._path)
        if data is None:
            return f"{self._path} is missing"
        if len(data) > MAX_DOCUMENT_BYTES:
            return too_large
        return data


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def require_allowed_document(task: Task, path: str) -> None:
    """Raises BadInput if the task forbids writing its own document."""
    allowed = task.accept.may_change
    if is_litter(path) or (allowed is not None and not Patterns(allowed).match(path)):
        raise BadInput(f"{task.file}: accept.may_change: should allow '{path}'. Add it.")


def require_citable_facts(task: Task, sources: Sources) -> None:
    """Raises BadInput for a fact whose evidence no citation could hold."""
    for number, fact in enumerate(task.accept.facts, 1):
        key = f"{task.file}: accept.facts[{number}]"
        if not fact.source or not fact.evidence:
            continue
        if fact.source not in sources.paths:
            hint = nearest(fact.source, sources.paths)
            raise BadInput(f"{key}.source: is not in the starting workspace. {hint}")
        if not can_be_cited(fact.evidence, sources.lines(fact.source)):
            raise BadInput(
                f"{key}.evidence: no {MAX_CITATION_LINES} lines of {fact.source} hold it. "
                "Copy a few of the source's words, and escape signs such as ( and $ with \\."
            )
