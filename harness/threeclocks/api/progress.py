"""Live progress on stderr: a line for each trial, and on a terminal a status line below them."""

import asyncio
import shutil
import sys
import time
from contextlib import suppress

from threeclocks.analysis import units
from threeclocks.report.strings import one_line
from threeclocks.runner.state import Finished, RunState
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import Outcome
from threeclocks.text import wrapped


class Progress:
    """The `Listener` of a run.

    It writes from the event loop, since a thread that draws would stall the one that stamps tokens.
    """

    def __init__(self, shown: bool, *, costs: bool = True) -> None:
        self._shown, self._costs = shown, costs
        self._live = shown and sys.stderr.isatty()
        self._state: RunState | None = None
        self._began, self._done_before = 0.0, 0
        self._timer: asyncio.TimerHandle | None = None

    def notify(self, line: str) -> None:
        self._write(f"{wrapped(one_line(line))}\n")

    def started(self, state: RunState) -> None:
        self._state, self._began = state, time.monotonic()
        self._done_before = state.done
        if self._live:
            self._tick()

    def finished(self, trial: Finished) -> None:
        spec = trial.spec
        line = f"{trial.outcome:<8} {trial.task_s:5.1f} s  {spec.arm.name}  {spec.task.name}"
        if trial.outcome not in (Outcome.ACCEPTED, Outcome.REJECTED):
            line += f" ({trial.reason})"
        self.notify(line if self._live else f"[{self._status()}] {line}")

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._state = None
        self._write("")

    def _tick(self) -> None:
        self._write("")
        self._timer = asyncio.get_running_loop().call_later(1, self._tick)

    def _write(self, lines: str) -> None:
        if self._live:
            status = self._status()[: shutil.get_terminal_size().columns - 1]
            lines = f"\r\x1b[K{lines}{status}"
        if self._shown:
            with suppress(OSError, UnicodeError):  # a closed terminal must not end a paid run
                sys.stderr.write(lines)
                sys.stderr.flush()

    def _status(self) -> str:
        if not (state := self._state):
            return ""
        parts = [f"{state.done}/{state.planned} done"]
        if self._live:  # elsewhere the status shares its line with a trial's outcome
            parts.append(f"{state.accepted} accepted")
        if self._costs:
            parts.append(_spent(state))
        if self._done_before < state.done < state.planned:
            per_trial_s = (time.monotonic() - self._began) / (state.done - self._done_before)
            parts.append(_time_left(per_trial_s * (state.planned - state.done)))
        return ", ".join(parts)


def _spent(state: RunState) -> str:
    spent_usd = known_cost(state.spent_usd, state.unpriced_calls)
    if spent_usd is None:
        return "cost unknown"
    return f"{units.cost(spent_usd, state.unpriced_calls)} spent"


def _time_left(seconds: float) -> str:
    if seconds < 120:
        return f"~{seconds:.0f} s left"
    return f"~{seconds / 60:.0f} min left"
