"""An external agent at work in a trial's sandbox, with the proxy as its only way out."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from threeclocks.agent.loop import CONTEXT_FULL, LimitReached, turn_limit_reason
from threeclocks.models.conversation import GaveUp
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner.arm_setup.file_watch import FileWatch
from threeclocks.runner.arm_setup.files import ArmFiles
from threeclocks.runner.arm_setup.mcp_servers import DidNotStart, run_index
from threeclocks.runner.external import claude_code
from threeclocks.runner.external.extensions import ServerSettings, offer_servers, offer_skills
from threeclocks.runner.schedule import TrialSpec
from threeclocks.runner.trial.agent import CalledNoModel, TrialSandbox
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.sandbox.protocol import (
    CommandResult,
    File,
    FileError,
    Launched,
    SandboxBroke,
    SandboxDied,
)
from threeclocks.servers.proxy.routes import Route
from threeclocks.servers.proxy.server import Proxy
from threeclocks.servers.proxy.timeline import AgentTimeline, Thread
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.messages import input_messages
from threeclocks.spans.names import Op
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.experiment import Experiment
from threeclocks.text import printable

PLACEHOLDER_KEY = "threeclocks-placeholder"
_OUTPUT_TAIL_CHARS = 600
_EXIT_TIMEOUT_S = 2


class ExternalAgent:
    """The `TrialAgent` that runs an arm's command. It is also the `CallRules` of its proxy."""

    has_standard_opening = False

    def __init__(
        self,
        spec: TrialSpec,
        experiment: Experiment,
        endpoints: Mapping[str, Endpoint],
        limits: TrialLimits,
        trial_sandbox: TrialSandbox,
        server_start_s: Mapping[str, float],
        secrets: Secrets,
    ) -> None:
        """`server_start_s` was measured before the run: the agent starts its servers unseen."""
        assert spec.arm.external_agent
        self._agent = spec.arm.external_agent
        self._instruction = spec.task.instruction
        self._task_variables = {*spec.task.workspace.env, *spec.task.harbor.environment.env}
        self._experiment = experiment
        self._endpoints = list(endpoints.values())
        self._limits = limits
        self._trial_sandbox, self._sandbox = trial_sandbox, trial_sandbox.current
        self._files = ArmFiles(trial_sandbox.current, spec.arm)
        self._watch = FileWatch(spec.arm.tricks.files)
        self._skills_dir = spec.task.harbor.environment.skills_dir
        self._servers = spec.arm.tricks.servers_at(spec.task)
        self._server_start_s = server_start_s
        self._server_settings = ServerSettings()
        self._secrets = secrets
        self._given_up: GaveUp | None = None
        # Of the latest attempt:
        self._result: CommandResult | None = None
        self._not_served: list[str] = []
        self._calls = 0
        self._failing: GaveUp | None = None  # if the main agent's last call failed

    async def start(self, setup: ActiveSpan) -> None:
        trial_sandbox, limits = self._trial_sandbox, self._experiment.limits
        if self._skills_dir:
            await offer_skills(trial_sandbox, self._skills_dir)
        if not self._servers:
            return
        setup.set({names.MCP_CHECKED_START_S: sum(self._server_start_s.values())})
        await self._files.lay()
        for server in self._servers:
            with suppress(DidNotStart):  # its span has the error, which the report counts
                await run_index(server, trial_sandbox, setup, limits.seconds)
        self._server_settings = await offer_servers(
            self._agent.name, self._servers, trial_sandbox, self._files.folder, limits.tool_seconds
        )

    async def work(self, message: str, attempt: ActiveSpan) -> None:
        """Runs the command once. It remembers nothing, so feedback comes with the whole task."""
        if message != self._instruction:
            message = f"{self._instruction.rstrip()}\n\n{message}\n"
        self._result, self._failing = None, None
        async with self._files.laid():
            instruction = File("instruction.md", "file", message.encode())
            try:
                await self._sandbox.place(self._files.folder, [instruction])
            except FileError as error:
                raise SandboxBroke(f"the instruction could not be written ({error})") from None
            try:
                result = await self._run(f"{self._files.folder}/instruction.md", message, attempt)
            finally:
                self._watch.record(attempt)
        if not self._calls:
            raise CalledNoModel(self._setup_mistake())
        if self._failing and (result.exit_code or not self._failing.endpoint.has_answered):
            if self._failing.failure.kind == "context":
                raise LimitReached(CONTEXT_FULL)
            raise self._failing

    def judged(self, accepted: bool) -> None:
        """It has no reviews to mark."""

    def explain(self, reason: str, *, keeps_content: bool) -> str:
        """`reason`, with what went wrong with the command if anything did."""
        result, notes = self._result, []
        if result and result.exit_code:
            notes.append(f"the agent exited with status {result.exit_code}")
        notes += self._not_served
        if result and (notes or result.exit_code is None or not self._calls):
            if not result.output.strip():
                notes.append("it printed nothing")
            elif keeps_content:
                # Scrubbed before it is cut, or a part of a secret could remain.
                output = " ".join(self._secrets.scrub(result.output).split())
                notes.append(f"its output ends: {output[-_OUTPUT_TAIL_CHARS:]}")
        return printable("; ".join([reason, *notes]))

    def unraised_failure(self) -> GaveUp | None:
        """The provider's error behind its last call. An agent may give up and still exit with 0."""
        error = self._failing
        if error is None or error.failure.kind == "context" or error.failure.by_policy:
            return None
        return error

    async def close(self, *, trial_counts: bool) -> None:
        """Its spans have ended with each attempt."""

    def _setup_mistake(self) -> str | None:
        """What to tell the user of an agent that called no model. None if it ever has."""
        if any(endpoint.has_answered for endpoint in self._endpoints):
            return None
        reason = self.explain("the agent called no model", keeps_content=True)
        return (
            f"{self._agent.where}: {reason}\nIt must send its requests to $OPENAI_BASE_URL or "
            "$ANTHROPIC_BASE_URL, and will find its task in $INSTRUCTION."
        )

    async def _run(self, instruction_path: str, message: str, attempt: ActiveSpan) -> CommandResult:
        attributes: Attributes = {
            names.OPERATION: Op.AGENT,
            names.AGENT: names.MAIN_AGENT,
            names.EXTERNAL: True,
            names.INPUT_MESSAGES: input_messages(message),
        }
        with attempt.child(f"{Op.AGENT} {names.MAIN_AGENT}", attributes) as span:
            async with self._behind_the_proxy(span) as (proxy, url):
                command = f"{self._agent.command} {self._server_settings.arguments}".rstrip()
                running = self._sandbox.launch(command, self._env(url, instruction_path))
                try:
                    either: list[asyncio.Future[Any]] = [running.ended, proxy.fatal_error]
                    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    await self._stop_command(running, span)
                if proxy.fatal_error.done():
                    raise proxy.fatal_error.result()
                return running.ended.result()

    @asynccontextmanager
    async def _behind_the_proxy(self, span: ActiveSpan) -> AsyncIterator[tuple[Proxy, str]]:
        timeline = AgentTimeline(span, self._endpoints[0].model.id, self._experiment.tool_kinds)
        # A local sandbox's loopback is the host's, where others must not be lent the key.
        token = os.urandom(12).hex()
        routes = {token: Route(self._endpoints, adds_keys=True)}
        proxy = Proxy(routes, timeline, self._limits, self, self._secrets)
        try:
            async with self._sandbox.forwarding(proxy.protocol) as port:
                yield proxy, f"http://127.0.0.1:{port}/{token}"
        finally:
            await proxy.close()
            killed = not self._result or self._result.exit_code is None
            timeline.close(now_ns(), cut_short=killed)
            self._calls, self._not_served = proxy.calls, proxy.not_served

    async def _stop_command(self, running: Launched, span: ActiveSpan) -> None:
        if not running.ended.done():
            running.kill()
        with suppress(TimeoutError, SandboxDied, SandboxBroke):
            self._result = result = await asyncio.wait_for(running.ended, _EXIT_TIMEOUT_S)
            span.set({names.AGENT_OUTPUT: result.output, names.EXIT_CODE: result.exit_code})

    def _env(self, url: str, instruction_path: str) -> dict[str, str]:
        model = self._endpoints[0].model
        # These undo an effect of our proxy, so they are no part of the arm or of its fingerprint.
        defaults = claude_code.default_variables(model.base_url)
        return {
            **{name: value for name, value in defaults.items() if name not in self._task_variables},
            **self._server_settings.env,
            **self._agent.env,
            "MODEL": model.id,
            "API": model.api,
            "INSTRUCTION": instruction_path,
            "AGENT_DIR": self._trial_sandbox.image.agent_folder,
            "TOOL_SECONDS": str(math.ceil(self._experiment.limits.tool_seconds)),
            "ANTHROPIC_BASE_URL": url,
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "OPENAI_API_KEY": PLACEHOLDER_KEY,
        }

    def before_call(self, thread: Thread) -> Exception | None:
        request = thread.request
        for text in (request.system, request.opening, request.told):
            self._watch.model_read(text)
        for result in request.results:
            self._watch.model_read(result.text)
        if thread.turns > (turns := self._experiment.limits.turns):
            return LimitReached(turn_limit_reason(turns))
        return self._given_up  # it may ask again before it has been ended

    def after_call(self, thread: Thread, endpoint: Endpoint, call: Call) -> Exception | None:
        for tool_call in call.stream.reply.tool_calls:
            self._watch.model_wrote(tool_call.arguments)
        if self._given_up is None:
            self._given_up = self._reason_to_give_up(thread, endpoint, call)
        return self._given_up

    def _reason_to_give_up(self, thread: Thread, endpoint: Endpoint, call: Call) -> GaveUp | None:
        """The error on which our own agent would have given up. Until then, this one retries."""
        if thread.agent not in (names.MAIN_AGENT, None) or call.cancelled:
            return None
        self._failing = GaveUp(endpoint, call.failure) if call.failure else None
        if not call.failure or call.failure.kind == "context":
            return None
        if call.failure.kind == "key" and endpoint.model.table.api_key_command:
            endpoint.credentials.expire(endpoint.credentials.key)
        elif call.failure.is_account_error and thread.agent:
            return self._failing
        return self._failing if thread.failures > self._experiment.limits.retries else None
