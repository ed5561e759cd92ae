"""Spans gathered by trace, since a trace may be spread over all the files. Most wait on disk."""

import pickle
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.store.ingest.otlp.parsing import RawSpan

_SPANS_IN_MEMORY = 5000


@dataclass(slots=True)
class SpooledTrace:
    start_ns: int
    is_ours: bool = False  # threeclocks itself exported it
    ends_a_run: bool = False
    offsets: list[int] = field(default_factory=list)  # of its spans in the file


class TraceSpool:
    """Its file has no name, so nobody else can open it, and it goes with the process."""

    def __init__(self) -> None:
        self.traces: dict[str, SpooledTrace] = {}
        self.spans_added = 0
        self._in_memory: defaultdict[str, list[RawSpan]] = defaultdict(list)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(self, span: RawSpan) -> None:
        if (trace := self.traces.get(span.trace_id)) is None:
            trace = self.traces[span.trace_id] = SpooledTrace(span.start_ns)
        elif span.start_ns < trace.start_ns:
            trace.start_ns = span.start_ns
        if names.RUN_ID in span.attributes:
            trace.is_ours = True
            trace.ends_a_run |= span.name == Op.RUN_END
        self._in_memory[span.trace_id].append(span)
        self.spans_added += 1
        if self.spans_added % _SPANS_IN_MEMORY == 0:
            for trace_id, spans in self._in_memory.items():
                self.traces[trace_id].offsets.append(self._file.tell())
                pickle.dump(list(map(tuple, spans)), self._file, pickle.HIGHEST_PROTOCOL)
            self._in_memory.clear()

    def take(self, trace_id: str) -> list[RawSpan]:
        """A trace's spans, each once. Nothing may be added after the first is taken."""
        spans: list[RawSpan] = []
        for offset in self.traces[trace_id].offsets:
            self._file.seek(offset)
            spans += map(RawSpan._make, pickle.load(self._file))
        by_id: dict[str, RawSpan] = {}
        for span in [*spans, *self._in_memory.pop(trace_id, ())]:
            if (first_copy := by_id.setdefault(span.span_id, span)) is not span:
                by_id[span.span_id] = max(first_copy, span, key=_fullness)
        return list(by_id.values())


def _fullness(span: RawSpan) -> tuple[bool, int]:
    """Which of two copies of a span to keep: of two exports of a run, one may have the content."""
    return span.attributes.get(names.KEEPS_CONTENT) is True, len(span.attributes)
