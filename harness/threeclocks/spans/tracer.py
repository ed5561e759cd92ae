"""Spans through a private OpenTelemetry provider that no setting of the host can trim."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from types import TracebackType
from typing import Self, cast

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from threeclocks.environment import hidden
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.span import Span, Value
from threeclocks.text import well_formed

Attributes = Mapping[str, Value | None]
Sink = Callable[[Span], None]
# Returns once the span would outlive this process. It raises if the work must not begin.
Note = Callable[[Span], Awaitable[None]]


class Tracer:
    """Hands each span to `sink` as it ends. `scrub` is applied to every text that is kept.

    `note` is given the spans that are written ahead of their work: see `ActiveSpan.note`.
    """

    def __init__(
        self,
        sink: Sink,
        *,
        content: bool = True,
        scrub: Callable[[str], str] = str,
        note: Note | None = None,
    ) -> None:
        self.note, self.ids = note, _RandomIds()
        self.keeps_content = content
        self._dropped = frozenset() if content else names.CONTENT | names.CHOSEN_NAMES
        self.scrub = scrub
        # The SDK reads its off switch and its limits from the environment, and only there.
        with hidden("OTEL_"):
            provider = TracerProvider(
                sampler=ALWAYS_ON,
                resource=Resource({"service.name": "threeclocks"}),
                id_generator=self.ids,
                span_limits=SpanLimits(max_span_attributes=SpanLimits.UNSET),
                shutdown_on_exit=False,
            )
            provider.add_span_processor(_Deliver(sink))
            self.otel = provider.get_tracer("threeclocks")

    def root(self, name: str, attributes: Attributes | None = None) -> "ActiveSpan":
        """Starts a new trace."""
        return ActiveSpan(self, Context(), name, attributes or {}, None)

    def keep(self, attributes: Attributes) -> dict[str, Value]:
        """The attributes to store: those that are known and allowed, with their text scrubbed."""
        return {
            key: self.scrub(well_formed(str(value))) if isinstance(value, str) else value
            for key, value in attributes.items()
            if value is not None and key not in self._dropped
        }


class ActiveSpan:
    """A span that is still open. As a context manager it ends itself, and notes an error."""

    def __init__(
        self,
        tracer: Tracer,
        parent: Context,
        name: str,
        attributes: Attributes,
        start_ns: int | None,
    ) -> None:
        self.tracer = tracer
        self._inherited: dict[str, Value] = {}
        self.start_ns = now_ns() if start_ns is None else start_ns
        self._span = tracer.otel.start_span(
            well_formed(str(name)), parent, start_time=self.start_ns
        )
        if not self._span.is_recording():
            raise RuntimeError("OpenTelemetry is not recording spans")
        self.set(attributes)

    @property
    def trace_id(self) -> str:
        return f"{self._span.get_span_context().trace_id:032x}"

    def set(self, attributes: Attributes) -> None:
        """Sets the attributes that have a value: None means unknown."""
        kept = self.tracer.keep(attributes)
        self._span.set_attributes(kept)
        self._inherited.update((key, kept[key]) for key in names.INHERITED & kept.keys())

    async def note(self, name: str, attributes: Attributes, start_ns: int, span_id: int) -> None:
        """Stores a child as unfinished. A later child with the same id and start replaces it."""
        if self.tracer.note is None:
            return
        unfinished = {**self._inherited, **attributes, names.ERROR_TYPE: names.UNFINISHED}
        span = Span(
            trace_id=self.trace_id,
            span_id=f"{span_id:016x}",
            parent_span_id=f"{self._span.get_span_context().span_id:016x}",
            name=well_formed(name),
            start_ns=start_ns,
            end_ns=start_ns,
            attributes=self.tracer.keep(unfinished),
        )
        await self.tracer.note(span)

    def child(
        self,
        name: str,
        attributes: Attributes | None = None,
        start_ns: int | None = None,
        span_id: int | None = None,
    ) -> "ActiveSpan":
        """Starts a span under this one. It inherits the attributes in `names.INHERITED`."""
        parent = trace.set_span_in_context(self._span, Context())
        self.tracer.ids.next_span_id = span_id
        return ActiveSpan(
            self.tracer, parent, name, {**self._inherited, **(attributes or {})}, start_ns
        )

    def end(self, end_ns: int | None = None) -> None:
        if self._span.is_recording():
            self._span.end(now_ns() if end_ns is None else end_ns)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind and self._span.is_recording():
            cancelled = issubclass(kind, asyncio.CancelledError)
            self.set({names.ERROR_TYPE: names.CANCELLED if cancelled else kind.__name__})
        self.end()


class _Deliver(SpanProcessor):
    """Hands each span on at once. The SDK's batch processor drops spans when its queue is full."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def on_end(self, span: ReadableSpan) -> None:
        assert span.context and span.start_time is not None and span.end_time is not None
        self._sink(
            Span(
                trace_id=f"{span.context.trace_id:032x}",
                span_id=f"{span.context.span_id:016x}",
                parent_span_id=f"{span.parent.span_id:016x}" if span.parent else None,
                name=span.name,
                start_ns=span.start_time,
                end_ns=span.end_time,
                attributes=cast(dict[str, Value], dict(span.attributes or {})),
            )
        )


def new_span_id() -> int:
    return int.from_bytes(os.urandom(8)) or 1


class _RandomIds(IdGenerator):
    """Ids from the OS, since the SDK's own repeat after anyone calls `random.seed()`."""

    next_span_id: int | None = None  # the SDK has no other way to be given one

    def generate_span_id(self) -> int:
        chosen, self.next_span_id = self.next_span_id, None
        return chosen or new_span_id()

    def generate_trace_id(self) -> int:
        return int.from_bytes(os.urandom(16)) or 1
