"""A stored trial as it would have gone under its new verdicts, and its copy in the new run."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from threeclocks.runner.rejudge.checking import Recheck
from threeclocks.runner.rejudge.recorded import RecordedAttempt, RecordedTrial
from threeclocks.runner.trial.limits import time_limit_reason
from threeclocks.spans import names
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import Span, Value, trial_id_of
from threeclocks.spans.tracer import Attributes, new_span_id

_Rechecked = Sequence[tuple[RecordedAttempt, Recheck]]


def with_verdicts(
    trial: RecordedTrial, rechecks: Sequence[Recheck], *, most_attempts: int, time_limit_s: float
) -> RecordedTrial:
    """The trial with the new checks in place of the old, and ending where they would end it.

    What came after a check moves by the change in its length. Attempts after one that is now
    accepted are left out, with their time and their cost.
    """
    if not rechecks:
        return trial
    rechecked = list(zip(trial.attempts, rechecks, strict=False))
    last, recheck = rechecked[-1]
    ending = _ending(trial, last, recheck, time_limit_s)
    attempts = last.number if ending else trial.attempts_made
    end_ns = trial.root.end_ns if attempts == trial.attempts_made else last.span.end_ns

    root = replace(trial.root, end_ns=_moved_ns(end_ns, rechecked))
    root = _with(root, {names.ATTEMPTS: attempts})
    if ending:
        outcome, reason = ending
        lacks_attempt = outcome is Outcome.REJECTED and attempts < most_attempts
        root = _with(root, {names.OUTCOME: str(outcome), names.REASON: reason})
        root = _with(root, {names.LACKS_ATTEMPT: lacks_attempt or None})
    if hardware_usd := root.attributes.get(names.HARDWARE_USD):
        share = (root.end_ns - root.start_ns) / (trial.root.end_ns - trial.root.start_ns)
        root = _with(root, {names.HARDWARE_USD: float(hardware_usd) * share})
    spans = [root, *_kept_spans(trial, rechecked, attempts), *_new_checks(rechecked)]
    return RecordedTrial(root, spans)


def with_attributes(trial: RecordedTrial, attributes: Attributes) -> RecordedTrial:
    """The trial with these attributes on its own span. None removes one."""
    root = _with(trial.root, attributes)
    return RecordedTrial(root, [root, *(span for span in trial.spans if span is not trial.root)])


def with_task_fingerprint(trial: RecordedTrial, fingerprint: str) -> RecordedTrial:
    fingerprints = trial.fingerprints | {"task": fingerprint}
    return with_attributes(trial, {names.FINGERPRINTS: json.dumps(fingerprints)})


def copy_into(run_id: str, trial: RecordedTrial) -> Iterator[Span]:
    """The trial's spans under new ids, marked as paid for elsewhere. The trial's own comes last."""
    trace_id = os.urandom(16).hex()
    ids: Mapping[str | None, str] = {span.span_id: f"{new_span_id():016x}" for span in trial.spans}
    marks: dict[str, Value] = {
        names.RUN_ID: run_id,
        names.TRIAL_ID: trial_id_of(trace_id),
        names.ARM: trial.arm,
        names.COPIED: True,
    }
    for span in sorted(trial.spans, key=lambda span: span.operation == Op.TRIAL):
        yield replace(
            _with(span, marks),
            trace_id=trace_id,
            span_id=ids[span.span_id],
            parent_span_id=ids.get(span.parent_span_id),
        )


def _ending(
    trial: RecordedTrial, last: RecordedAttempt, recheck: Recheck, time_limit_s: float
) -> tuple[Outcome, str] | None:
    """The new outcome and its reason. None if the trial goes on to end as it did."""
    verdict = recheck.verdict
    if verdict is None:
        return Outcome.LIMIT, time_limit_reason(time_limit_s)
    if recheck.unjudged:
        return Outcome.ERROR, recheck.unjudged
    if verdict.accepted:
        return Outcome.ACCEPTED, verdict.reason
    ended_by_its_checks = trial.outcome in (Outcome.ACCEPTED, Outcome.REJECTED)
    if last.number == trial.attempts_made and (ended_by_its_checks or last.had_no_verdict):
        return Outcome.REJECTED, verdict.reason
    return None


def _kept_spans(trial: RecordedTrial, rechecked: _Rechecked, attempts: int) -> Iterator[Span]:
    """The spans of the first `attempts`, without the old checks and what rested on them."""
    old_checks = {span.span_id for attempt, _ in rechecked for span in attempt.checks}
    now_finished = {
        span.span_id for attempt, _ in rechecked for span in (attempt.span, attempt.verify)
    }
    for span in trial.spans:
        is_later = int(span.attributes.get(names.ATTEMPT, 0)) > attempts
        if span is trial.root or is_later or span.span_id in old_checks:
            continue
        outdated: dict[str, None] = {names.REVIEWED_WORK_PASSED: None}
        if span.span_id in now_finished:
            outdated[names.ERROR_TYPE] = None
        start_ns, end_ns = _moved_ns(span.start_ns, rechecked), _moved_ns(span.end_ns, rechecked)
        yield replace(_with(span, outdated), start_ns=start_ns, end_ns=end_ns)


def _new_checks(rechecked: _Rechecked) -> Iterator[Span]:
    """The spans of the new checks, each under its attempt's own `verify`."""
    for attempt, recheck in rechecked:
        offset_ns = _moved_ns(attempt.verify.end_ns, rechecked) - recheck.verify.end_ns
        for span in recheck.spans:
            parent_id = span.parent_span_id
            if parent_id == recheck.verify.span_id:
                parent_id = attempt.verify.span_id
            yield replace(
                _with(span, {names.ATTEMPT: attempt.number}),
                parent_span_id=parent_id,
                start_ns=span.start_ns + offset_ns,
                end_ns=span.end_ns + offset_ns,
            )


def _moved_ns(at_ns: int, rechecked: _Rechecked) -> int:
    """Where a moment of the stored trial lies once its checks have their new lengths."""
    shift_ns = 0
    for attempt, recheck in rechecked:
        if at_ns < attempt.verify.end_ns:
            return min(at_ns, attempt.captured_ns + recheck.duration_ns) + shift_ns
        shift_ns += recheck.added_ns(attempt)
    return at_ns + shift_ns


def _with(span: Span, attributes: Attributes) -> Span:
    """The span with these attributes. None removes one."""
    merged = {**span.attributes, **attributes}
    known = {key: value for key, value in merged.items() if value is not None}
    return replace(span, attributes=known)
