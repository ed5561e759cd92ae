"""The user's own agent, in their own folder and terminal, as one trial with no verdict."""

import asyncio
import json
import os
import shlex
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from threeclocks.errors import BadInput
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner import conditions
from threeclocks.runner.external import claude_code
from threeclocks.runner.external.codex import read_codex_command
from threeclocks.runner.external.record_routes import open_routes
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.state import RunState, Stop
from threeclocks.servers.proxy.routes import Route
from threeclocks.servers.proxy.server import Proxy
from threeclocks.servers.proxy.timeline import AgentTimeline, Thread, held_for_person
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import Op
from threeclocks.spans.span import SpanLog, trial_id_of
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.providers import Json

_IDLE_AT_AN_END_NS = 2 * 10**9  # any less may be a program starting or ending


@dataclass(frozen=True)
class RecordedCommand:
    """How the agent's command ended, and how many calls it made through the proxy."""

    exit_code: int
    calls: int


@dataclass(frozen=True)
class _FirstRequest:
    """The main agent's first request. Until then it started up, or waited for its prompt."""

    thread: Thread
    at_ns: int
    cpu_ns: int  # that the command had used by then


class RecordSession:
    """One `threeclocks record`. It is also its proxy's `CallHooks` and `CallRules`."""

    retries = 0

    def __init__(
        self, run_id: str, command: Sequence[str], log: SpanLog, *, name: str | None, content: bool
    ) -> None:
        self._run_id = run_id
        self._command = command
        self._arm = Path(command[0]).name
        self._task = Path.cwd().name
        self._name = name or self._arm
        self._codex = read_codex_command(command)
        self._secrets = Secrets()
        self._conditions = self._describe(content)
        self._state = RunState(planned=1, budget_usd=None)
        self._writer = RunWriter(
            run_id, log, self._state, content=content, scrub=self._secrets.scrub, attended=True
        )
        self._calls = 0
        self._process: asyncio.subprocess.Process | None = None
        self._first_request: _FirstRequest | None = None

    async def run(self) -> RecordedCommand:
        """Runs the command to its end. If it calls no model, nothing is written."""
        async with open_routes(self._secrets, self._codex) as routes:
            trial, attempt, agent = self._open_spans()
            exit_code = await self._run_behind_proxy(agent, routes)
            end_ns = now_ns()
        if self._calls:
            agent.set({names.EXIT_CODE: exit_code})
            if exit_code:
                trial.set({names.REASON: f"the command exited with status {exit_code}"})
            for span in (agent, attempt, trial):
                span.end(end_ns)
            self._writer.write_end()
        return RecordedCommand(exit_code, self._calls)

    def _open_spans(self) -> tuple[ActiveSpan, ActiveSpan, ActiveSpan]:
        """The spans of the trial, its one attempt and its agent."""
        of_trial: Attributes = {
            names.RUN_ID: self._run_id,
            names.ARM: self._arm,
            names.TASK: self._task,
            names.ATTEMPTS: 1,
            names.REPEAT: 1,
            names.CONCURRENCY: 1,
        }
        of_agent: Attributes = {
            names.OPERATION: Op.AGENT,
            names.AGENT: names.MAIN_AGENT,
            names.EXTERNAL: True,
        }
        trial = self._writer.tracer.root(Op.TRIAL, of_trial)
        trial.set({names.TRIAL_ID: trial_id_of(trial.trace_id)})
        attempt = trial.child(Op.ATTEMPT, {names.ATTEMPT: 1}, trial.start_ns)
        return trial, attempt, attempt.child(f"{Op.AGENT} {names.MAIN_AGENT}", of_agent)

    async def _run_behind_proxy(self, agent: ActiveSpan, routes: dict[str, Route]) -> int:
        timeline = AgentTimeline(agent, None, {}, attended=True)
        proxy = Proxy(routes, timeline, self, self, self._secrets)
        server = await asyncio.get_running_loop().create_server(proxy.protocol, "127.0.0.1", 0)
        proxy_url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        env = _environment(proxy_url, routes["anthropic"].endpoints[0].model.base_url)
        command = self._codex.through(f"{proxy_url}/codex/v1") if self._codex else self._command
        try:
            with _ignoring_terminal_signals():
                exit_code = await self._run_command(command, env)
        finally:
            server.close()
            await proxy.close()
        if proxy.fatal_error.done():
            error_type = type(proxy.fatal_error.result()).__name__
            self._state.stop = Stop(f"the proxy broke on a request ({error_type})")
        if os.isatty(0) and (first := self._first_request):
            started_ns = agent.start_ns + first.cpu_ns
            held_for_person(agent, started_ns, first.at_ns, least_ns=_IDLE_AT_AN_END_NS)
            timeline.wait_for_person(now_ns(), least_ns=_IDLE_AT_AN_END_NS)
        timeline.close(now_ns(), cut_short=False)
        return exit_code

    async def _run_command(self, command: Sequence[str], env: dict[str, str]) -> int:
        try:
            self._process = process = await asyncio.create_subprocess_exec(*command, env=env)
        except OSError as error:
            raise BadInput(
                f"{self._command[0]}: cannot be run ({error.strerror}). Check its name, and $PATH."
            ) from None
        while True:
            try:
                return await process.wait()
            except asyncio.CancelledError:  # we were told to end, and what was recorded is kept
                with suppress(ProcessLookupError):
                    process.terminate()

    def _describe(self, content: bool) -> Json:
        """The run's conditions."""
        words = list(self._command)
        if not content and len(words) > 1:  # its arguments may hold the prompt
            words = [words[0], "…"]
        return {
            "tasks": [self._task],
            "concurrency": [1],
            "arms": [{"name": self._arm, "model": None}],
            "command": shlex.join(["threeclocks", "record", "--", *words]),
            **conditions.describe_host({}),
        }

    def _cpu_ns(self) -> int:
        """The command's CPU time. Starting up keeps a CPU busy, and waiting for typing does not."""
        spent_s = 0.0
        with suppress(psutil.Error):
            top = psutil.Process(self._process.pid if self._process else None)
            for process in (top, *top.children(recursive=True)):
                times = process.cpu_times()
                spent_s += times.user + times.system + times.children_user + times.children_system
        return round(spent_s * 1e9)

    # As the proxy's rules and hooks, it forbids nothing and charges nothing.

    def before_call(self, thread: Thread) -> None:
        first = self._first_request
        # A side call, such as a check of the quota, may come before the main agent's first.
        if first is None or (
            thread.agent == names.MAIN_AGENT and first.thread.agent != names.MAIN_AGENT
        ):
            self._first_request = _FirstRequest(thread, now_ns(), self._cpu_ns())

    def after_call(self, thread: Thread, endpoint: Endpoint, call: Call) -> None:
        return None

    async def next_call(self) -> int:
        # The run is written at its first call. So a command that calls no model leaves none, and
        # the key is known by then, and can be scrubbed from the command's arguments.
        if not self._calls:
            described = json.dumps(self._conditions)
            self._writer.write_start(
                self._name, {names.RUN_KIND: names.RECORD, names.CONDITIONS: described}
            )
        self._calls += 1
        return self._calls

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        return None

    def outside_the_clocks(self) -> AbstractContextManager[None]:
        return nullcontext()


def _environment(proxy_url: str, anthropic_url: str | None) -> dict[str, str]:
    """The user's environment, with the SDKs pointed at the proxy."""
    env = {
        **claude_code.default_variables(anthropic_url),
        **os.environ,
        "ANTHROPIC_BASE_URL": f"{proxy_url}/anthropic",
        "OPENAI_BASE_URL": f"{proxy_url}/openai/v1",
    }
    # A company's proxy could not reach ours.
    exempt = env.get("no_proxy") or env.get("NO_PROXY")
    if exempt != "*":
        env["no_proxy"] = env["NO_PROXY"] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
    return env


@contextmanager
def _ignoring_terminal_signals() -> Iterator[None]:
    """Leaves Ctrl-C to the agent. The terminal sends it to both, and it may not mean "exit"."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGQUIT):
                if signal.getsignal(number) is not None:
                    previous = signal.signal(number, lambda *_: None)
                    stack.callback(signal.signal, number, previous)
        yield
