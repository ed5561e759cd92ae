"""A report with nothing in it that a model, a tool or a prompt said."""

from dataclasses import replace

from threeclocks.analysis.probe.results import ProbeReport
from threeclocks.analysis.run.breakdown import Breakdown
from threeclocks.analysis.run.summary import Report
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.store.redact import conditions_without_content


def without_content(report: Report) -> Report:
    return replace(
        report,
        breakdowns=tuple(map(_without_commands, report.breakdowns)),
        set_aside=tuple(replace(entry, reason=None) for entry in report.set_aside),
        named_calls=tuple(named for named in report.named_calls if named.kind == "mcp"),
        conditions=conditions_without_content(report.conditions),
    )


def probe_without_content(report: ProbeReport) -> ProbeReport:
    return replace(report, conditions=conditions_without_content(report.conditions))


def call_without_content(call: ProbeCall) -> ProbeCall:
    """The call without its error's text, which may quote the request."""
    return replace(call, error=call.error_type)


def _without_commands(breakdown: Breakdown) -> Breakdown:
    """The breakdown without the names of commands and tools, which a model chose."""
    model_calls = {f"{share.agent} call" for share in breakdown.agents}
    slowest = tuple(
        call if call.what in model_calls else replace(call, what="a tool")
        for call in breakdown.slowest
    )
    return replace(breakdown, commands=(), slowest=slowest)
