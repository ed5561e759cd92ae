"""Harbor's jobs as a run with verdicts, from JOB/TRIAL/result.json and the agent's own log."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import Span, Value
from threeclocks.store import tables
from threeclocks.store.ingest.ids import derived_id, digest
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs import files
from threeclocks.store.ingest.logs.conversations import RequestWork, read_conversation
from threeclocks.store.ingest.logs.pace import CallHistory, FitPace
from threeclocks.store.ingest.logs.rows import ODD_ROW_ERRORS, name, stamp_ns
from threeclocks.store.ingest.logs.trials import SpanSettings, StepSpans
from threeclocks.store.ingest.otlp.merging import Merged
from threeclocks.store.ingest.otlp.parsing import with_known
from threeclocks.store.ingest.otlp.trials import Price
from threeclocks.store.ingest.results import TrialResult, run_spans
from threeclocks.store.queries import lookup

# A trial's folder, a job's, or one that holds jobs.
_RESULTS = ("result.json", "*/result.json", "*/*/result.json")
# The exceptions that are the agent's doing. Any other sets a trial without a reward aside.
_AGENTS_EXCEPTIONS = {
    "AgentTimeoutError": Outcome.LIMIT,
    "ContextLengthExceededError": Outcome.LIMIT,
    "OutputLengthExceededError": Outcome.LIMIT,
    "NonZeroAgentExitCodeError": Outcome.FAILED,
}
_ZONE_STEP_NS = 900 * 10**9  # time zones differ by whole quarters of an hour

_Times = tuple[int, int]


@dataclass(frozen=True, slots=True)
class HarborTrial:
    """What a trial's result.json says."""

    folder: Path
    key: str
    task: str
    task_checksum: str | None
    agent: str
    model: str | None
    settings: str  # the agent's, by which two arms of one agent and model differ
    outcome: Outcome
    reason: str | None
    cost_usd: float | None
    times: _Times
    agent_times: _Times | None
    verifier_times: _Times | None


def read_jobs(folders: Sequence[Path], issues: Counter[str]) -> list[HarborTrial]:
    """The trials in the folders, each once. A result that cannot be read is counted."""
    trials: dict[str, HarborTrial] = {}
    for folder in folders:
        in_folder = []
        for path in sorted(path for pattern in _RESULTS for path in folder.glob(pattern)):
            try:
                result = json.loads(path.read_bytes())
                if "trial_name" in result:  # the job's own result has another shape
                    in_folder.append(_trial(path.parent, result))
            except (OSError, RecursionError, *ODD_ROW_ERRORS):
                issues[IngestIssue.HARBOR_RESULT] += 1
        for trial in sorted(in_folder, key=lambda trial: trial.times):
            trials.setdefault(trial.key, trial)
    return list(trials.values())


def _trial(folder: Path, result: dict[str, Any]) -> HarborTrial:
    agent, configured = result["agent_info"], (result.get("config") or {}).get("agent") or {}
    cost_usd = (result.get("agent_result") or {}).get("cost_usd")
    outcome, reason = _outcome(result)
    if (times := _times(result)) is None:
        raise ValueError("The trial has not ended.")
    return HarborTrial(
        folder=folder,
        key=f"{result.get('id')} {result['trial_name']} {times}",
        task=name(result["task_name"]) or "task",
        task_checksum=name(result.get("task_checksum")),
        agent=name(agent["name"]) or "agent",
        model=name((agent.get("model_info") or {}).get("name")),
        settings=json.dumps(configured.get("kwargs") or {}, sort_keys=True),
        outcome=outcome,
        reason=reason,
        cost_usd=cost_usd if isinstance(cost_usd, int | float) and 0 <= cost_usd < 1e9 else None,
        times=times,
        agent_times=_times(result.get("agent_execution")),
        verifier_times=_times(result.get("verifier")),
    )


def _times(phase: dict[str, Any] | None) -> _Times | None:
    if not (phase and phase.get("started_at") and phase.get("finished_at")):
        return None
    start_ns = stamp_ns(phase["started_at"])
    return start_ns, max(stamp_ns(phase["finished_at"]), start_ns)


def _outcome(result: dict[str, Any]) -> tuple[Outcome, str | None]:
    """A trial is accepted if its `reward`, or else each of its rewards, is at least 1."""
    rewards = (result.get("verifier_result") or {}).get("rewards") or {}
    reward = rewards.get("reward", min(rewards.values(), default=None))
    exception = name((result.get("exception_info") or {}).get("exception_type"))
    if reward is not None and reward >= 1:
        return Outcome.ACCEPTED, None
    if exception in _AGENTS_EXCEPTIONS:
        return _AGENTS_EXCEPTIONS[exception], exception
    if reward is None:
        return Outcome.ERROR, exception or "Harbor gave it no reward"
    return Outcome.REJECTED, f"reward {reward:g}"


def add_trials(
    connection: DuckDBPyConnection,
    trials: Sequence[HarborTrial],
    issues: Counter[str],
    run_name: str,
    fit: FitPace,
    price: Price,
    say: Callable[[str], None],
) -> Merged:
    """Stores the trials as one run, whose base is the first arm, unless they are there already."""
    run_id = f"harbor-{digest(' '.join(sorted(trial.key for trial in trials)))[:8]}"
    if lookup.span_count(connection, run_id):
        return Merged(known_runs=[run_id], known_spans=len(trials))
    work, history = [], CallHistory(fit)
    for trial in trials:
        work.append(_logged_work(trial, issues))
        history.add(call for request in work[-1] for call in request.calls())
        say(f"read {len(work):,} of {len(trials):,} trials")
    settings = SpanSettings(history.paces(), price, content=False)
    results = list(_results(trials))
    spans = (
        _spans(*parts, run_id, settings, issues)
        for parts in zip(trials, results, work, strict=True)
    )
    tables.add_trials(connection, spans)
    start, end = run_spans(run_id, run_name, results, now_ns())
    start = with_known(
        start, {names.INGEST_ISSUES: json.dumps(+issues), names.KEEPS_CONTENT: False}
    )
    tables.add_spans(connection, run_id, [start, end])
    return Merged(runs=[run_id], spans=len(trials), trials=len(trials), issues=issues)


def _results(trials: Sequence[HarborTrial]) -> Iterator[TrialResult]:
    variants: defaultdict[str, list[str]] = defaultdict(list)
    repeats: Counter[tuple[str, str]] = Counter()
    for trial in trials:
        arm = f"{trial.agent}/{trial.model}" if trial.model else trial.agent
        if trial.settings not in variants[arm]:
            variants[arm].append(trial.settings)
        if variant := variants[arm].index(trial.settings):
            arm += f"-{variant + 1}"
        repeats[arm, trial.task] += 1
        accepted, repeat = trial.outcome == Outcome.ACCEPTED, repeats[arm, trial.task]
        yield TrialResult(trial.task, arm, repeat, accepted, None, trial.cost_usd, trial.model)


def _logged_work(trial: HarborTrial, issues: Counter[str]) -> list[RequestWork]:
    """What the agent's own log holds, if one lies beside the result."""
    logs = []
    for path in files.candidates([trial.folder / "agent"]):
        try:
            if log := files.identified(path):
                logs.append(log)
        except OSError:
            issues[IngestIssue.UNREADABLE_LOG] += 1
    by_request: dict[str, RequestWork] = {}
    for work in read_conversation(logs, dict.fromkeys(logs, issues), content=False):
        by_request.setdefault(work.request.key, work)
    return list(by_request.values())


def _spans(
    trial: HarborTrial,
    result: TrialResult,
    work: Sequence[RequestWork],
    run_id: str,
    settings: SpanSettings,
    issues: Counter[str],
) -> list[Span]:
    trial_id = derived_id(run_id, trial.key)
    spans: list[Span] = []
    inherited: dict[str, Value] = {
        names.RUN_ID: run_id,
        names.TRIAL_ID: trial_id,
        names.ARM: result.arm,
    }
    # Older releases of Harbor give local times with no zone, and the agents' logs are in UTC.
    zone_ns = 0
    if work and trial.agent_times:
        apart_ns = work[0].request.start_ns - trial.agent_times[0]
        zone_ns = round(apart_ns / _ZONE_STEP_NS) * _ZONE_STEP_NS

    def add(span_name: str, parent: Span | None, times: _Times, more: dict[str, Value]) -> Span:
        span_id, parent_id = derived_id(trial_id, span_name), parent.span_id if parent else None
        start_ns, end_ns = (at_ns + zone_ns for at_ns in times)
        span = Span(trial_id * 2, span_id, parent_id, span_name, start_ns, end_ns, inherited | more)
        spans.append(span)
        return span

    # Clock 3 stops at the verdict, before the environment is removed.
    start_ns, end_ns = trial.times[0], (trial.verifier_times or trial.agent_times or trial.times)[1]
    root = add(
        Op.TRIAL, None, (start_ns, max(end_ns, start_ns)), _of_root(trial, result, bool(work))
    )
    if trial.agent_times is None:
        return spans
    add(Op.SETUP, root, (start_ns, max(trial.agent_times[0], start_ns)), {})
    inherited[names.ATTEMPT] = 1
    attempt = add(Op.ATTEMPT, root, (trial.agent_times[0], end_ns), {})
    of_agent: dict[str, Value] = {names.AGENT: names.MAIN_AGENT, names.EXTERNAL: True}
    if not work:
        of_agent[names.UNSPLIT] = True
    agent = add(f"{Op.AGENT} {names.MAIN_AGENT}", attempt, trial.agent_times, of_agent)
    if trial.verifier_times:
        verify = add(Op.VERIFY, attempt, trial.verifier_times, {})
        verdict: dict[str, Value] = {names.CRITERION: "reward", names.PASSED: result.accepted}
        add(f"{Op.CRITERION} reward", verify, trial.verifier_times, verdict)
    steps = StepSpans(agent, inherited, settings)
    for request in work:
        steps.add(request)
    issues.update(steps.issues)
    return [*spans, *steps.spans]


def _of_root(trial: HarborTrial, result: TrialResult, has_log: bool) -> dict[str, Value]:
    attributes: dict[str, Value | None] = {
        names.TASK: trial.task,
        names.REPEAT: result.repeat,
        names.CONCURRENCY: 1,
        names.OUTCOME: str(trial.outcome),
        names.REASON: trial.reason,
        names.ATTEMPTS: 1,
        names.FINGERPRINTS: trial.task_checksum and json.dumps({"task": trial.task_checksum}),
        names.UNSPLIT: True,  # the moments between Harbor's phases
        names.COST_USD: trial.cost_usd,  # which counts unless the log's calls have prices
        names.COST_IS_PARTIAL: True if trial.cost_usd is None and not has_log else None,
    }
    return {key: value for key, value in attributes.items() if value is not None}
