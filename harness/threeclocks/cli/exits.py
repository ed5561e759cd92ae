"""Ending a command with the exit status that its result calls for."""

import sys
from typing import TYPE_CHECKING

import typer

from threeclocks.text import printable, wrapped

if TYPE_CHECKING:
    from threeclocks.analysis.compare.gates import Gate

_GATE_STATUSES = {"passed": 0, "failed": 1, "undecided": 4}
_INCOMPLETE = 3


def exit_with_gate(gate: "Gate | None", *, already_shown: bool) -> None:
    """Exits with the gate's status. Unless its table was shown, stderr says what did not pass."""
    if gate is None:
        return
    if not already_shown:
        from threeclocks.report.views.gate import unmet_requirements

        for line in unmet_requirements(gate):
            print(wrapped(printable(line)), file=sys.stderr)
    raise typer.Exit(_GATE_STATUSES[gate.status])


def exit_if_incomplete(run_status: str | None) -> None:
    if run_status != "complete":
        raise typer.Exit(_INCOMPLETE)
