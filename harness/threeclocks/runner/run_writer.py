"""The one writer of a run's spans: for an experiment, a replay, a probe, a record or a node."""

import asyncio
import json
import os
import time
from collections.abc import Callable

from threeclocks import disk
from threeclocks.runner.state import RunState, Stop, Stopped
from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span, SpanLog, Value
from threeclocks.spans.tracer import Attributes, Tracer


def new_run_id() -> str:
    """An id that sorts by the time at which the run began."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


class RunWriter:
    """Writes the `run` span, then every span that its `tracer` makes, and then `run_end`.

    If the log cannot be written, the run stops at once, since nothing should be paid for that
    cannot be kept. An `attended` run is a person's own work: it is marked incomplete and goes on.
    """

    def __init__(
        self,
        run_id: str,
        log: SpanLog,
        state: RunState,
        *,
        content: bool,
        scrub: Callable[[str], str],
        notify: Callable[[str], None] = lambda line: None,
        attended: bool = False,
    ) -> None:
        self._log = log
        self._state = state
        self._notify = notify
        self._attended = attended
        self._unknown_usage_keys: set[str] = set()
        self.tracer = Tracer(self.keep, content=content, scrub=scrub, note=self._write_ahead)
        self._start: dict[str, Value | None] = {names.RUN_ID: run_id}
        self.run_span = self.tracer.root(Op.RUN, self._start)

    def write_start(self, name: str, attributes: Attributes) -> None:
        """Writes the `run` span now, so that a run which is killed is still described."""
        self._start |= {names.RUN_NAME: name, names.KEEPS_CONTENT: self.tracer.keeps_content}
        self._start |= attributes
        self.run_span.set(self._start)
        self.run_span.end(self.run_span.start_ns)

    def amend_start(self, attributes: Attributes) -> None:
        """Writes another `run` span, with these attributes changed. Readers take the latest."""
        self._start |= attributes
        amended = self.tracer.root(Op.RUN, self._start)
        amended.end(amended.start_ns)

    def write_end(self) -> None:
        """Writes `run_end`. The run is incomplete if its state has a reason to stop."""
        stop = self._state.stop
        attributes = {names.STATUS: "complete"}
        if stop:
            attributes = {names.STATUS: "incomplete", names.REASON: stop.reason}
        self.run_span.child(Op.RUN_END, attributes).end()

    def keep(self, span: Span) -> None:
        """Adds a span to the log. One that records paid work is flushed at once."""
        self._log.add(span)
        if self._attended or span.operation == Op.CHAT or span.parent_span_id is None:
            try:
                self._log.flush()
            except OSError as error:
                self._cannot_write(error)
        if keys := span.attributes.get(names.UNKNOWN_USAGE):
            self._warn_of_usage(str(span.attributes[names.MODEL]), json.loads(str(keys)))

    async def sync(self) -> None:
        """Waits until the disk has every span so far."""
        try:
            await asyncio.to_thread(self._log.sync)
        except OSError as error:
            self._cannot_write(error)

    async def _write_ahead(self, request: Span) -> None:
        """Records a request before it is sent. Raises Stopped if it must not be sent."""
        self.keep(request)
        if self._state.driver:
            await self._state.driver.spans_are_written()
        if self._state.stop and not self._attended:
            raise Stopped

    def _warn_of_usage(self, model: str, keys: list[str]) -> None:
        if new_keys := [key for key in keys if key not in self._unknown_usage_keys]:
            self._unknown_usage_keys.update(new_keys)
            self._notify(
                f"warning: {model} reports usage that threeclocks cannot price "
                f"({', '.join(new_keys)}). Its cost is from the other counts, and may be too low."
            )

    def _cannot_write(self, error: OSError) -> None:
        if self._attended:
            self._state.halt(Stop(f"its spans could not be written for a time ({error.strerror})"))
            return
        hint = "Make room on the disk." if disk.is_full(error) else ""
        self._state.halt(Stop(f"its spans cannot be written ({error.strerror})", hint), now=True)
