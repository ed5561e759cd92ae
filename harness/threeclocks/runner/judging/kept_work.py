"""Judging the work that a run kept when its judge failed. No agent runs again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from threeclocks.accept.rubric.model_judge import JudgeFailed, ModelJudge, RubricOpinion
from threeclocks.models.keys import Secrets
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.judging.opening import open_judge
from threeclocks.runner.rejudge import copying
from threeclocks.runner.rejudge.recorded import RecordedTrial
from threeclocks.runner.run_calls import RunCalls
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.state import RunState, Stopped
from threeclocks.spans import names
from threeclocks.spans.names import RUBRIC, Op, Outcome
from threeclocks.spans.span import Span, SpanLog, Value
from threeclocks.spec.experiment import Experiment


async def judge_kept_work(
    run_id: str,
    experiment: Experiment,
    trials: Iterable[RecordedTrial],
    so_far: ResumeState,
    log: SpanLog,
    notify: Callable[[str], None],
) -> None:
    """Stores a copy of each trial with the judge's verdict. One that gets none is left as it is."""
    state, secrets = RunState(0, experiment.limits.budget_usd), Secrets()
    so_far.restore(state)
    tasks = {task.name: task for task in experiment.tasks}
    async with open_judge(experiment, secrets) as endpoint:
        assert endpoint
        writer = RunWriter(run_id, log, state, content=True, scrub=secrets.scrub, notify=notify)
        hooks = RunCalls(state, experiment.limits.retries)
        judge = ModelJudge(endpoint, hooks, writer.tracer, run_id)
        for trial in trials:
            criterion = _unfinished_rubric(trial)
            work = str(criterion.attributes[names.RUBRIC_WORK])
            try:
                opinion = await judge.opinion(tasks[trial.task], work)
            except Stopped:
                break
            except JudgeFailed as error:
                notify(secrets.scrub(f"unjudged  {trial.arm}  {trial.task}: {error}"))
                if error.cause:
                    state.halt_for(error.cause)
                continue
            found_by_judge = writer.tracer.keep(opinion.attributes)
            judged = _with_opinion(trial, criterion, opinion, found_by_judge, experiment.attempts)
            for span in copying.copy_into(run_id, judged):
                writer.keep(span)
            notify(f"{judged.outcome:<8}  {trial.arm}  {trial.task} (its kept work)")
        await writer.sync()


def _unfinished_rubric(trial: RecordedTrial) -> Span:
    return next(
        span
        for span in trial.spans
        if names.RUBRIC_WORK in span.attributes and names.PASSED not in span.attributes
    )


def _with_opinion(
    trial: RecordedTrial,
    criterion: Span,
    opinion: RubricOpinion,
    found_by_judge: Mapping[str, Value],
    most_attempts: int,
) -> RecordedTrial:
    """The trial as it would have ended. The judge's time is outside the clocks, so they stand."""
    finding = opinion.finding
    by_id = {span.span_id: span for span in trial.spans}
    step: Span | None = criterion
    while step and step.operation != Op.TRIAL:  # the judge's error passed through all of these
        attributes = {
            key: value for key, value in step.attributes.items() if key != names.ERROR_TYPE
        }
        if step is criterion:
            attributes |= {names.PASSED: finding.passed, names.DETAIL: finding.detail}
            attributes |= found_by_judge
        by_id[step.span_id] = replace(step, attributes=attributes)
        step = by_id.get(step.parent_span_id or "")
    lacks_attempt = not finding.passed and trial.attempts_made < most_attempts
    return copying.with_attributes(
        RecordedTrial(by_id[trial.root.span_id], list(by_id.values())),
        {
            names.OUTCOME: str(Outcome.ACCEPTED if finding.passed else Outcome.REJECTED),
            names.REASON: f"{RUBRIC} {'passed' if finding.passed else 'failed'}, on resuming",
            names.LACKS_ATTEMPT: lacks_attempt or None,
            names.COPY_OF: trial.root.attributes.get(names.COPY_OF, trial.trial_id),
            names.JUDGED_LATER: trial.trial_id,
            names.EARLIER_OUTCOME: str(trial.outcome),
            names.EARLIER_ATTEMPTS: trial.attempts_made,
        },
    )
