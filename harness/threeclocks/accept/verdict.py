"""From what each criterion found to the verdict on an attempt."""

from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.accept.commands.held_back import HeldBack
from threeclocks.accept.finding import Finding
from threeclocks.text import listed


@dataclass(frozen=True)
class Verdict:
    """Whether an attempt is accepted, and what the user and the agent are told."""

    accepted: bool
    reason: str  # one line, with paths but nothing from inside any file
    feedback: str  # the next attempt's message
    held_back: str = ""  # the part of `reason` about changes that did not reach the commands
    findings: Sequence[Finding] = ()  # of an accepted attempt
    for_rubric: str | None = None  # the work, if it is accepted only once a judge has passed this


def verdict_from(findings: Sequence[Finding], held_back: HeldBack | None = None) -> Verdict:
    """An attempt is accepted when every criterion passed."""
    passed = ", ".join(finding.name for finding in findings if finding.passed)
    failures = [finding for finding in findings if not finding.passed]
    if not failures:
        return Verdict(accepted=True, reason=f"{passed} passed", feedback="", findings=findings)

    lines = ["Your work was checked and not accepted.", ""]
    lines += [f"- {failure.name}: {failure.hint}" for failure in failures]
    if passed:
        lines += ["", f"Passed: {passed}."]
    if held_back and held_back.paths:
        lines += ["", f"The checks ran without your changes to: {listed(held_back.paths)}."]
    lines += ["", "Your files are as you left them. Read the task again, mend this, and finish."]

    reason = f"{', '.join(failure.name for failure in failures)} failed"
    note = held_back.for_the_user() if held_back else ""
    if note:
        reason += f"; {note}"
    return Verdict(accepted=False, reason=reason, feedback="\n".join(lines), held_back=note)
