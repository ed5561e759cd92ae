"""Each trial's waterfall and transcript, compressed, for as many as the page has room for."""

import base64
import heapq
import zlib
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from enum import IntEnum
from typing import NamedTuple

import orjson

from threeclocks.analysis.trial.timeline import TrialTimeline
from threeclocks.report.html import page, trials

MOST_BYTES = 25_000_000  # of the whole page: what a pull request takes as an attachment
TRANSCRIPT, WATERFALL = "transcript", "waterfall"
_LARGEST_SHARE = 0.25  # of the page, so that one trial cannot push out all the others
# Compressing uses another core. One thread would mostly be waiting for the interpreter's lock.
_PACKERS = 4
_MOST_WAITING = 32  # parts


class _Priority(IntEnum):
    """When the page is full, the lowest goes first."""

    ACCEPTED_TRANSCRIPT = 1
    OTHER_TRANSCRIPT = 2
    ACCEPTED_WATERFALL = 3
    OTHER_WATERFALL = 4


class _PackedPart(NamedTuple):
    """A waterfall or a transcript. Parts sort in the order in which they are left out."""

    priority: _Priority
    negated_index: int  # so that the end of the run goes first
    kind: str
    html: str


class EmbeddedTrials:
    """Collects the trials in order, and drops parts of them whenever the page would be too large.

    `content` says whether to embed transcripts, and `reasons` whether to say why a trial failed.
    """

    def __init__(self, *, content: bool, reasons: bool) -> None:
        self.content = content
        self.reasons = reasons
        self._heap: list[_PackedPart] = []
        self._packers = ThreadPoolExecutor(_PACKERS)
        self._packing: deque[Future[_PackedPart]] = deque()
        self._trial_count = 0
        self._bytes = 0
        self._highest_dropped = 0  # a priority

    def add(self, timeline: TrialTimeline, *, accepted: bool) -> None:
        priority = _Priority.ACCEPTED_WATERFALL if accepted else _Priority.OTHER_WATERFALL
        self._pack(WATERFALL, priority, trials.waterfall(timeline, reasons=self.reasons))
        priority = _Priority.ACCEPTED_TRANSCRIPT if accepted else _Priority.OTHER_TRANSCRIPT
        # Once a part of this priority has been dropped, a later one would be dropped too.
        if self.content and priority > self._highest_dropped:
            self._pack(TRANSCRIPT, priority, trials.transcript(timeline))
        self._trial_count += 1
        self._keep_packed(_MOST_WAITING)
        self._drop_until_fitting(len(page.plotly_script()))

    def make_room_for(self, other_bytes: int) -> None:
        """Drops parts until they fit beside `other_bytes`. Call it after the last `add`."""
        self._keep_packed(0)
        self._drop_until_fitting(other_bytes)

    def left_out(self, kind: str) -> int:
        """How many trials lack their part of this kind for want of room."""
        if kind == TRANSCRIPT and not self.content:
            return 0
        kept = [part for part in self._heap if part.kind == kind]
        return self._trial_count - len(kept)

    def elements(self, first: int) -> tuple[list[str], list[str]]:
        """The HTML of the parts that are kept: of the trial at index `first`, and the rest."""
        of_first = [part.html for part in self._heap if part.negated_index == -first]
        return of_first, [part.html for part in self._heap if part.negated_index != -first]

    def _pack(self, kind: str, priority: _Priority, value: object) -> None:
        text = orjson.dumps(value)
        self._packing.append(self._packers.submit(_packed, kind, priority, self._trial_count, text))

    def _keep_packed(self, most_waiting: int) -> None:
        """Takes the parts that were begun first, until only so many are still being packed."""
        while len(self._packing) > most_waiting:
            part = self._packing.popleft().result()
            if len(part.html) <= _LARGEST_SHARE * MOST_BYTES:
                heapq.heappush(self._heap, part)
                self._bytes += len(part.html)

    def _drop_until_fitting(self, other_bytes: int) -> None:
        while self._heap and self._bytes + other_bytes > MOST_BYTES:
            part = heapq.heappop(self._heap)
            self._bytes -= len(part.html)
            self._highest_dropped = max(self._highest_dropped, part.priority)


def _packed(kind: str, priority: _Priority, index: int, text: bytes) -> _PackedPart:
    packed = base64.b64encode(zlib.compress(text, 4)).decode()
    html = f'<script type="text/plain" id="{kind}-{index}">{packed}</script>\n'
    return _PackedPart(priority, -index, kind, html)
