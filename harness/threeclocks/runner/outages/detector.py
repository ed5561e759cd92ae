"""Holding each trial that ended in a provider's error until it is known whose doing that was."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from threeclocks.models.conversation import GaveUp
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.outages.endpoint_checks import EndpointChecks
from threeclocks.runner.state import RunState, Stop, Stopped, stop_for
from threeclocks.spans.clock import now_ns
from threeclocks.spec.task import Task

_LONG_STREAK = 3  # failed trials in a row
_UNTRIED_CONTROLS = 4  # any of them may be a task that fails too
_TASKS_THAT_ALL_FAIL = 5

# Writes a trial that was held: as the arm's, or with a reason as interrupted.
WriteTrial = Callable[[str | None], None]


@dataclass(eq=False)
class Suspect:
    """A trial that ended in a provider's error."""

    error: GaveUp
    call: Call  # the last one that failed
    task: str
    is_opening: bool  # it is the first request of our own agent, which a control request is like
    stop: Stop | None = None  # what the error says of the whole run, if it is to be believed
    failed_ns: int = field(default_factory=now_ns)
    is_in_long_streak: bool = False
    is_lone: bool = True  # False: other trials failed with it, which may be a short outage

    @property
    def is_transient(self) -> bool:
        """Whether the error is of a kind that comes and goes, whatever the request."""
        failure = self.error.failure
        is_known = not (failure.unknown or self.stop)
        return is_known and (failure.retryable or failure.kind in ("server", "throttled"))


@dataclass
class _EndpointHistory:
    """What the run has seen of one endpoint."""

    finished_tasks: set[str] = field(default_factory=set)  # that it has seen through to the end
    interrupted_tasks: frozenset[str] = frozenset()  # before the run was resumed
    finished_ns: int = 0  # when the last request of the latest finished trial was sent
    streak: list[Suspect] = field(default_factory=list)  # with no sign of health between them
    held: dict[Suspect, WriteTrial] = field(default_factory=dict)
    deciding: asyncio.Lock = field(default_factory=asyncio.Lock)

    def release(self, suspects: list[Suspect], interruption: str | None = None) -> None:
        """Writes held trials: as the arm's doing, or with a reason as interrupted."""
        for suspect in suspects:
            write = self.held.pop(suspect)
            write(interruption)


class OutageDetector:
    """Applies the rule in this package's docstring to each endpoint of a run."""

    def __init__(self, state: RunState, tasks: Sequence[Task], checks: EndpointChecks) -> None:
        self._state = state
        self._tasks = tasks
        self._checks = checks
        self._histories: defaultdict[Endpoint, _EndpointHistory] = defaultdict(_EndpointHistory)

    def remember(self, arm: str, endpoints: Mapping[str, Endpoint], resumed: ResumeState) -> None:
        """Takes up what was learnt of an arm's endpoints before the run was resumed."""
        for agent, endpoint in endpoints.items():
            history = self._histories[endpoint]
            history.interrupted_tasks = frozenset(resumed.interrupted_tasks.get(arm, ()))
            if (arm, agent) in resumed.answered:
                endpoint.has_answered = True
                history.finished_tasks.update(resumed.judged_tasks.get(arm, ()))

    def suspect(self, error: GaveUp, call: Call, task: str, *, is_opening: bool) -> Suspect:
        """Notes a failed trial. Call it before the teardown, by whose end an outage may be over."""
        suspect = Suspect(error, call, task, is_opening, stop_for(error))
        streak = self._histories[error.endpoint].streak
        if streak and self._has_worked_since(streak[-1]):
            streak.clear()
        streak.append(suspect)
        is_long = len(streak) >= _LONG_STREAK
        if is_long or len({member.task for member in streak}) > 1:
            for member in streak:
                member.is_in_long_streak = is_long
                member.is_lone = False
        return suspect

    def hold(self, suspect: Suspect, write: WriteTrial) -> None:
        """Keeps a suspect's trial, and calls `write` once it has been decided."""
        self._histories[suspect.error.endpoint].held[suspect] = write

    def finished(self, task: str, answered_ns: Mapping[Endpoint, int]) -> None:
        """Notes a trial that ran to its end, with when each endpoint last answered it."""
        for endpoint, sent_ns in answered_ns.items():
            history = self._histories[endpoint]
            history.finished_tasks.add(task)
            history.finished_ns = max(history.finished_ns, sent_ns)

    async def decide(self, endpoints: Sequence[Endpoint], *, is_last: bool = False) -> None:
        """Releases what can be decided, or stops the run. `is_last`: no more trials will come."""
        for endpoint in endpoints:
            history = self._histories[endpoint]
            if history.held:
                with suppress(Stopped):
                    async with history.deciding:
                        await self._decide(endpoint, history, is_last)

    def close(self) -> None:
        """Writes the trials that are still undecided as interrupted, so that they run again."""
        reason = self._state.interruption
        for history in self._histories.values():
            self._release_lone_failures(history)
            history.release(list(history.held), reason)

    async def _decide(self, endpoint: Endpoint, history: _EndpointHistory, is_last: bool) -> None:
        # First, those after which other trials have shown that the endpoint works.
        self._release_lone_failures(history)
        await self._send_again(history, list(filter(self._has_worked_since, history.held)))

        suspects = list(history.held)
        if not suspects or self._state.stop:
            return
        is_urgent = any(suspect.is_in_long_streak or suspect.stop for suspect in suspects)
        if not (is_last or is_urgent):
            return
        if self._has_no_control(history, suspects):
            history.release(suspects)
            return

        failing_tasks = {suspect.task for suspect in (*history.streak, *suspects)}
        at_later_turn = not all(suspect.is_transient or suspect.is_opening for suspect in suspects)
        if at_later_turn and not history.finished_tasks:
            # The endpoint may refuse every task at a later turn, which no short control would show.
            is_everywhere = len(failing_tasks) == len(self._tasks)
            is_widespread = len(failing_tasks - history.interrupted_tasks) >= _TASKS_THAT_ALL_FAIL
            if is_last or is_everywhere or is_widespread:
                self._halt(suspects)
            return

        for task in self._control_tasks(history, failing_tasks):
            sent_ns = now_ns()
            if await self._checks.answers(endpoint, task, turns=2 if at_later_turn else 1):
                history.finished_ns = sent_ns
                self._release_lone_failures(history)
                still_held = [suspect for suspect in suspects if suspect in history.held]
                await self._send_again(history, still_held)
                return
        self._halt(suspects)

    def _has_worked_since(self, suspect: Suspect) -> bool:
        """Whether the endpoint has shown health since the suspect failed.

        One answer is enough after a transient error. Any other error may await every trial at a
        later turn, so it takes a trial that has finished.
        """
        endpoint = suspect.error.endpoint
        if suspect.is_transient:
            return endpoint.answered_ns > suspect.failed_ns
        return self._histories[endpoint].finished_ns > suspect.failed_ns

    def _release_lone_failures(self, history: _EndpointHistory) -> None:
        """Counts against the arm each transient error that hit one task and then cleared."""
        lone = [suspect for suspect in history.held if suspect.is_transient and suspect.is_lone]
        history.release([suspect for suspect in lone if self._has_worked_since(suspect)])

    def _has_no_control(self, history: _EndpointHistory, suspects: list[Suspect]) -> bool:
        """Whether these are lone errors in the run's only task, which has never finished."""
        are_lone = all(suspect.is_transient and suspect.is_lone for suspect in suspects)
        return are_lone and len(self._tasks) == 1 and not history.finished_tasks

    async def _send_again(self, history: _EndpointHistory, suspects: list[Suspect]) -> None:
        """Repeats each failed request, now that the endpoint works.

        One that fails again is the arm's. Once one does not, there was an outage, and the rest are
        taken to have been caught in it too.
        """
        for index, suspect in enumerate(suspects):
            endpoint = suspect.error.endpoint
            if not await self._checks.fails_again(endpoint, suspect.call):
                history.release(suspects[index:], f"{endpoint.model.name} was failing for a time")
                return
            history.release([suspect])

    def _control_tasks(self, history: _EndpointHistory, failing_tasks: set[str]) -> list[Task]:
        """Other tasks to try. At random, so that a resumed run is not stopped by the same ones."""
        others = [task for task in self._tasks if task.name not in failing_tasks]
        if known_good := [task for task in others if task.name in history.finished_tasks]:
            return [random.choice(known_good)]
        return random.sample(others, min(len(others), _UNTRIED_CONTROLS))

    def _halt(self, suspects: list[Suspect]) -> None:
        stop = next((suspect.stop for suspect in suspects if suspect.stop), None)
        if stop is None:
            error = suspects[-1].error
            what = "stays down" if error.failure.retryable else "refuses requests"
            stop = Stop(f"{error.endpoint.model.name} {what}", str(error.failure))
        self._state.halt(stop, now=stop.bad_input)
