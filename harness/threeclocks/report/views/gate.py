"""The table of a gate (`--require`), for a run's report and for a comparison."""

from threeclocks.analysis import units
from threeclocks.analysis.compare.gates import Gate, GateCheck
from threeclocks.report.document import Column, Table


def gate_table(gate: Gate | None) -> Table[GateCheck] | None:
    if gate is None:
        return None
    levels = {check.concurrency for check in gate.checks}

    def label(check: GateCheck) -> str:
        return units.arm_label(check.arm or "", check.concurrency, levels)

    columns: list[Column[GateCheck]] = [
        Column("requirement", lambda check: check.requirement, is_text=True, wraps=False),
        Column("result", lambda check: check.status, is_text=True, wraps=False),
        Column("found", lambda check: check.why, is_text=True),
    ]
    if any(check.arm for check in gate.checks):
        columns.insert(0, Column("arm", label, is_text=True))
    note = "the whole interval must pass"
    return Table(columns, gate.checks, f"Gate {gate.status}", note, key="gate")


def unmet_requirements(gate: Gate) -> list[str]:
    """A line for each requirement that did not pass, for a log that lacks the table."""
    lines = []
    for check in gate.checks:
        if check.status != "passed":
            for_arm = f" for {check.arm}" if check.arm else ""
            lines.append(f"{check.status}: '{check.requirement}'{for_arm}: {check.why}")
    return lines
