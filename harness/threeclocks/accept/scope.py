"""The criterion `scope`: nothing is added, changed or deleted but what the task allows."""

import asyncio
from collections.abc import Sequence

from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.accept.workspace.baseline import Baseline
from threeclocks.accept.workspace.patterns import Patterns
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.text import count, listed

_NAME = "scope"


class ScopeCriterion:
    """Checks the changed paths against `may_change`. It also fails work that cannot be read."""

    def __init__(self, may_change: Sequence[str] | None, baseline: Baseline) -> None:
        self._allowed = None if may_change is None else Patterns(may_change)
        self._baseline = baseline

    async def check(self, snapshot: Snapshot, verify: ActiveSpan) -> list[Finding]:
        if not (self._allowed or snapshot.error):
            return []
        with criterion_span(verify, _NAME) as span:
            return [record(span, await asyncio.to_thread(self._finding, snapshot))]

    def _finding(self, snapshot: Snapshot) -> Finding:
        baseline, allowed = self._baseline, self._allowed
        # A file that is ignored, and carried because the task frees it, is not held against it.
        written = sorted(filter(baseline.tracks, [*snapshot.files, *snapshot.unread]))
        changes = [(path, "changed" if path in baseline.entries else "added") for path in written]
        changes += [(path, "deleted") for path in snapshot.removed]
        outside = [
            f"{path} ({how})" for path, how in changes if allowed and not allowed.match(path)
        ]
        faults = [snapshot.error] if snapshot.error else []
        if outside:
            files = count(len(outside), "file")
            faults.append(f"{files} outside what may change: {listed(outside)}")
        if faults:
            return Finding(_NAME, False, detail="; ".join(faults), hint="; ".join(faults))
        return Finding(_NAME, True, f"{count(len(changes), 'file')} changed, none out of scope")
