"""All that is known of one trial: its waterfall, transcript, diff and criteria."""

from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.overview import about_simulation
from threeclocks.analysis.trial.results import TrialDetail, WaterfallStep
from threeclocks.analysis.trial.timeline import TrialTimeline, criterion_of, timeline
from threeclocks.analysis.trial.transcript import transcript
from threeclocks.analysis.warnings import about_unseen
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import ESTIMATED_WAIT_S, LOGS, Phase
from threeclocks.store.ingest import issues
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.queries.records import TrialData
from threeclocks.store.queries.unfinished import UnfinishedTrial


def trial_detail(
    data: TrialData, unfinished: UnfinishedTrial | None, *, notes: Sequence[str] = ()
) -> TrialDetail:
    """`unfinished` is for a trial that has not ended. `notes` are warnings about the database."""
    record = data.record  # None for a trial that has not ended
    started = record or unfinished
    is_running = unfinished is not None and unfinished.is_running
    trial = timeline(data.spans)
    return TrialDetail(
        trial_id=data.trial_id,
        run=data.run.run_id,
        arm=data.arm,
        simulated=data.simulated,
        keeps_content=data.run.keeps_content is not False,
        cost_usd=known_cost(data.priced_usd, data.unpriced_calls),
        unpriced_calls=data.unpriced_calls,
        warnings=tuple(_warnings(data, is_running, notes)),
        phases={str(phase): trial.phases.get(phase, 0.0) if record else None for phase in Phase},
        waterfall=_waterfall(trial),
        transcript=transcript(trial.spans),
        diff=trial.diff,
        criteria=tuple(criterion for span in trial.spans if (criterion := criterion_of(span))),
        task=started.task if started else None,
        repeat=started.repeat if started else None,
        concurrency=started.concurrency if started else None,
        outcome=record.outcome if record else None,
        reason=record.reason if record else None,
        attempts=record.attempts if record else None,
        task_s=record.task_s if record and not record.untimed else None,
        agent_s=record.agent_s if record and not record.untimed else None,
        held_s=record.held_s if record else None,
        person_s=record.person_s if record else None,
        submit_to_output_s=record.submit_to_output_s if record else None,
        first_output_sum_s=record.first_output_sum_s if record else None,
        generation_sum_s=record.generation_sum_s if record else None,
    )


def _warnings(data: TrialData, is_running: bool, notes: Sequence[str]) -> list[str]:
    warnings = [*about_simulation(data.simulated), *notes]
    if not data.record:
        state = "is still running" if is_running else "was killed before its end"
        warnings.append(f"The trial {state}. These are the steps that had ended.")
    if data.run.keeps_content is False and data.run.kind == LOGS:
        warnings.append("No content was stored. `threeclocks logs --content` adds the transcript.")
    elif data.run.keeps_content is False:
        warnings.append(
            "The run kept no content (--no-content), so there is no transcript, diff or output."
        )
    if data.unpriced_calls:
        warnings.append(
            f"{units.unpriced(data.unpriced_calls)}, so the trial's cost is a lower bound (≥) or "
            "unknown."
        )
    estimated = sum(ESTIMATED_WAIT_S in span.attributes for span in data.spans)
    warnings += issues.sentences({IngestIssue.ESTIMATED_WAIT: estimated})
    warnings += about_unseen(data.run.kind, [data.record] if data.record else [])
    return warnings


def _waterfall(trial: TrialTimeline) -> tuple[WaterfallStep, ...]:
    """The timeline's steps, each with the segments of the critical path that lie within it."""
    segments: list[list[tuple[str | None, float, float]]] = [[] for _ in trial.steps]
    for segment in trial.path:
        index = segment.step
        while index is not None:
            segments[index].append((segment.phase, segment.from_s, segment.to_s))
            index = trial.steps[index].parent
    return tuple(
        WaterfallStep(step.name, step.depth, step.start_s, step.seconds, step.note, tuple(within))
        for step, within in zip(trial.steps, segments, strict=True)
    )
