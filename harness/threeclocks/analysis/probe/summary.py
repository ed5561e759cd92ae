"""From the calls of one probe, or of many, to their report."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from threeclocks.analysis import units
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.overview import about_simulation, run_summary
from threeclocks.analysis.probe import warnings
from threeclocks.analysis.probe.results import ProbeReport, ProbeSummary
from threeclocks.analysis.stats.intervals import distribution
from threeclocks.analysis.warnings import why_incomplete
from threeclocks.spans.conditions import ArmConditions, Conditions
from threeclocks.spans.cost import known_cost
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.store.queries.records import RunRecord

ANSWER_TOKENS = 500
_HELD_SHARE = 0.01  # of the streams' time; a key's renewal takes less


def report(
    run: RunRecord, calls: Sequence[ProbeCall], *, live: bool, notes: Sequence[str] = ()
) -> ProbeReport:
    """The report of one probe. `live` is whether it is still going."""
    summary = run_summary(run, live=live)
    if summary.status == "running":
        notes = ("The probe is still going.", *notes)
    elif summary.status != "complete":
        notes = (f"The probe is incomplete: {why_incomplete(summary)}.", *notes)
    return replace(
        history([run], calls, None, notes=notes),
        run=run.run_id,
        name=run.name,
        status=summary.status,
        reason=run.reason,
    )


def history(
    runs: Sequence[RunRecord],
    calls: Sequence[ProbeCall],
    since_s: float | None,
    *,
    notes: Sequence[str] = (),
) -> ProbeReport:
    """The report of several probes together. `runs` has the newest first."""
    labels = _labels(runs, calls)
    renamed = sorted({label for (_, arm, _), label in labels.items() if label != arm})
    calls = [replace(call, arm=labels[call.run_id, call.arm, call.input]) for call in calls]
    groups = grouped(calls, lambda call: (call.arm, call.input, call.concurrency))
    names = list(dict.fromkeys(call.arm for call in calls))
    inputs = list(dict.fromkeys(call.input for call in calls))
    arms = [_summary(group) for group in groups.values()]
    arms.sort(key=lambda arm: (inputs.index(arm.input), names.index(arm.arm), arm.concurrency))
    simulated = any(run.simulated for run in runs)
    cost_usd, unpriced = _spent(calls)
    return ProbeReport(
        run=None,
        name=None,
        since_s=since_s,
        probes=len(runs),
        started_at=run_summary(runs[-1], live=False).started_at if runs else None,
        status=None,
        reason=None,
        simulated=simulated,
        cost_usd=cost_usd,
        unpriced_calls=unpriced,
        answer=tuple(_answer(arms)),
        warnings=(
            *about_simulation(simulated),
            *notes,
            *warnings.about_renamed(renamed),
            *warnings.about_calls(calls),
        ),
        arms=tuple(arms),
        conditions=runs[0].conditions.stored if runs else {},
    )


def _labels(
    runs: Sequence[RunRecord], calls: Sequence[ProbeCall]
) -> dict[tuple[str, str, str], str]:
    """The arm's label for each run, arm and input.

    One name may have stood for several set-ups over the days. The newest keeps the name, and the
    others become "NAME (earlier 1)" and so on.
    """
    labels = {}
    set_ups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    probed: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for call in calls:
        probed[call.run_id].add((call.arm, call.input))
    for run in runs:
        for name, size in probed[run.run_id]:
            set_up, known = _set_up(run.conditions, name, size), set_ups[name, size]
            if set_up not in known:
                known.append(set_up)
            age = known.index(set_up)
            labels[run.run_id, name, size] = f"{name} (earlier {age})" if age else name
    return labels


def _set_up(conditions: Conditions, name: str, size: str) -> str:
    """All that must be the same for two probes of an arm to be pooled."""
    model = (conditions.arm(name) or ArmConditions(name)).model
    cap = conditions.probe_output_tokens.get(size)
    parts = [cap, model.name, model.api, model.base_url, model.settings, model.deployment]
    return json.dumps(parts, sort_keys=True)


def _summary(calls: Sequence[ProbeCall]) -> ProbeSummary:
    succeeded = [call for call in calls if call.ok]
    probes = grouped(calls, lambda call: call.run_id)
    # Each row is the seconds between two tokens, and how often that gap came.
    gaps = np.array([gap for call in succeeded for gap in call.gaps or ()]).reshape(-1, 2)
    cost_usd, unpriced = _spent(calls)
    tokens = [call.output_tokens for call in succeeded]
    tokens_per_usd = None
    if succeeded and None not in tokens and cost_usd and not unpriced:
        tokens_per_usd = sum(call.output_tokens or 0 for call in succeeded) / cost_usd
    return ProbeSummary(
        arm=calls[0].arm,
        input=calls[0].input,
        concurrency=calls[0].concurrency,
        model=calls[0].model,
        simulated=any(call.simulated for call in calls),
        probes=len(probes),
        calls=len(calls),
        failures=sum(call.failed for call in calls),
        ttft_s=distribution([call.ttft_s for call in succeeded]),
        first_output_s=distribution([call.first_output_s for call in succeeded]),
        output_tokens_per_s=distribution([call.output_tokens_per_s for call in succeeded]),
        inter_token_s=distribution(np.repeat(gaps[:, 0], gaps[:, 1].astype(int))),
        peak_tokens_per_s=_median(map(_peak, probes.values())),
        aggregate_tokens_per_s=_median(map(aggregate, probes.values())),
        response_500_s=_median(
            call.first_output_s + ANSWER_TOKENS / call.output_tokens_per_s
            for call in succeeded
            if call.first_output_s is not None and call.output_tokens_per_s
        ),
        input_tokens=distribution([call.input_tokens for call in succeeded]),
        output_tokens=distribution(tokens),
        cost_usd=cost_usd,
        unpriced_calls=unpriced,
        output_tokens_per_usd=tokens_per_usd,
    )


def aggregate(calls: Sequence[ProbeCall]) -> float | None:
    """Output tokens a second from all the streams, for as long as all of them were at work.

    That is until the first call ends that nothing replaces. After it fewer streams are left, and
    dividing all the tokens by all the time would give too little.
    """
    streams = calls[0].concurrency
    if len(calls) < streams:
        return None
    start_ns = min(call.sent_ns for call in calls)
    end_ns = sorted(call.end_ns for call in calls)[len(calls) - streams]
    window_s, succeeded = (end_ns - start_ns) / 1e9, [call for call in calls if call.ok]
    if (
        not any(call.end_ns <= end_ns for call in succeeded)
        or any(call.output_tokens is None for call in succeeded)
        or any(not call.ok and not call.failed for call in calls)  # cut short by us
        or sum(call.held_s for call in calls) > _HELD_SHARE * window_s * streams
    ):
        return None
    return sum(_tokens_by(call, end_ns) for call in succeeded) / window_s


def _tokens_by(call: ProbeCall, at_ns: int) -> float:
    """How many of a call's tokens had been generated by `at_ns`."""
    total = call.output_tokens or 0
    if at_ns >= call.end_ns:
        return total
    at_s = (at_ns - call.sent_ns) / 1e9
    if not call.curve:
        return float(np.interp(at_s, (0, (call.end_ns - call.sent_ns) / 1e9), (0, total)))
    times, streamed = np.array(call.curve).T
    # What was never streamed is hidden thinking, which came before the first token that was.
    hidden = np.interp(at_s, (0, times[0]), (0, max(total - streamed[-1], 0)))
    return float(hidden + np.interp(at_s, times, streamed, left=0))


def _peak(calls: Sequence[ProbeCall]) -> float | None:
    return distribution([call.peak_tokens_per_s for call in calls]).max


def _median(values: Iterable[float | None]) -> float | None:
    return distribution(list(values)).p50


def _spent(calls: Sequence[ProbeCall]) -> tuple[float | None, int]:
    """The known cost of the calls in USD, and how many of them had no price."""
    unpriced = sum(call.unpriced for call in calls)
    priced_usd = math.fsum(call.cost_usd or 0 for call in calls)
    return known_cost(priced_usd, unpriced), unpriced


def _answer(arms: Sequence[ProbeSummary]) -> Iterator[str]:
    """A sentence for each arm, on its first input."""
    for name in dict.fromkeys(arm.arm for arm in arms):
        of_arm = [arm for arm in arms if arm.arm == name]
        levels = [arm for arm in of_arm if arm.input == of_arm[0].input]
        fewest, most = levels[0], levels[-1]
        subject = f"{name}, {fewest.input} input"
        if fewest.concurrency > 1:
            subject += f", {fewest.concurrency:,} streams"
        sentence = f"{subject}: {_one_stream(fewest)}."
        if most.concurrency > 1 and most.aggregate_tokens_per_s is not None:
            sentence += f" {_all_streams(most)}."
        yield sentence


def _all_streams(summary: ProbeSummary) -> str:
    together = units.number(summary.aggregate_tokens_per_s)
    phrase = f"{summary.concurrency:,} streams give {together} tokens/s together, waits included"
    if speed := summary.output_tokens_per_s.p50:
        phrase += f", and each runs at {units.number(speed)}"
    return phrase


def _one_stream(summary: ProbeSummary) -> str:
    if not summary.output_tokens.n and not summary.ttft_s.n:
        return "no call succeeded"
    first_s, speed = summary.first_output_s.p50, summary.output_tokens_per_s.p50
    first = (
        "no usable output" if first_s is None else f"first output after {units.seconds(first_s)}"
    )
    if speed is None:
        return f"{first}, at an unknown speed"
    peak = summary.peak_tokens_per_s
    best = f" ({units.number(peak)} in the best second)" if peak else ""
    return f"{first}, then {units.number(speed)} tokens/s sustained{best}"
