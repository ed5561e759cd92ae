"""The arms' own servers: what each says of itself before a run, and its load during one."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace

import httpx2

from threeclocks.models.endpoint import Endpoint
from threeclocks.models.http.transport import NETWORK_ERRORS, Transport
from threeclocks.models.server_info import deployment, gauges
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.names import Op
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.experiment import Arm

SAMPLE_EVERY_S = 1.0
_FIRST_TIMEOUT_S = 10
_TIMEOUT_S = 120  # llama.cpp answers between batches, and on a CPU one of those can be long


class Servers:
    """The server behind each agent of each arm."""

    def __init__(self, arms: Sequence[Arm], endpoints: Mapping[str, Sequence[Endpoint]]) -> None:
        self._servers = [
            _Server(arm.name, agent, endpoint)
            for arm in arms
            for agent, endpoint in zip(arm.agents, endpoints[arm.name], strict=True)
        ]

    async def ask(self) -> list[str]:
        """Asks each server what it is, before any clock starts. Returns warnings."""
        of_each_server = await asyncio.gather(*(server.ask() for server in self._servers))
        return [warning for warnings in of_each_server for warning in warnings]

    @asynccontextmanager
    async def watched(self, run: ActiveSpan) -> AsyncIterator[None]:
        """Stores the answers under `run`, and samples each server while its arm is `in_use`."""
        for server in self._servers:
            server.record(run)
        sampled = (server for server in self._servers if server.urls)
        sampling = [asyncio.create_task(server.keep_sampling(run)) for server in sampled]
        try:
            yield
        finally:
            for task in sampling:
                task.cancel()
            for task in sampling:
                with suppress(asyncio.CancelledError):
                    await task

    @contextmanager
    def in_use(self, arm: str, concurrency: int) -> Iterator[None]:
        """Marks a running trial. Sampled between its arm's turns, a server would seem idle."""
        servers = [server for server in self._servers if server.arm == arm]
        for server in servers:
            server.count_trial(concurrency, +1)
        try:
            yield
        finally:
            for server in servers:
                server.count_trial(concurrency, -1)


class _Server:
    """One agent's server: the facts that it reports, and samples of its metrics pages."""

    def __init__(self, arm: str, agent: str, endpoint: Endpoint) -> None:
        self.arm, self.urls = arm, tuple(dict.fromkeys(endpoint.model.table.metrics_url))
        self._endpoint, self._model = endpoint, endpoint.model
        self._owner: Attributes = {names.ARM: arm, names.AGENT: agent}
        self._facts: deployment.Facts = {}
        self._trials_by_level: Counter[int] = Counter()
        self._busy = asyncio.Event()

    async def ask(self) -> list[str]:
        self._facts = await deployment.reported(self._endpoint)
        where = self._model.where
        warnings = [
            f"{where}.deployment.{key}: the server says {self._facts[key]!r}. "
            "Your value is kept. Correct it, or remove it."
            for key in self._disputed()
        ]
        if self.urls:
            async with self._clients() as clients:
                error = (await self._sample(clients, _FIRST_TIMEOUT_S)).get(names.ERROR_TYPE)
            if error:
                warnings.append(
                    f"{where}.metrics_url: gives no figures ({error}). Check it: llama.cpp "
                    "needs --metrics, and SGLang --enable-metrics. The run goes on."
                )
        return warnings

    def _disputed(self) -> list[str]:
        return deployment.disputed(self._model.table.deployment, self._facts)

    def record(self, run: ActiveSpan) -> None:
        if self._facts:
            attributes = {
                names.REPORTED: json.dumps(self._facts, ensure_ascii=False),
                names.DISPUTED: json.dumps(self._disputed()),
            }
            run.child(Op.DEPLOYMENT, {**self._owner, **attributes}).end()

    def count_trial(self, concurrency: int, change: int) -> None:
        self._trials_by_level += Counter({concurrency: change})  # `+=` drops a count of 0
        if self._trials_by_level:
            self._busy.set()
        else:
            self._busy.clear()

    async def keep_sampling(self, run: ActiveSpan) -> None:
        async with self._clients() as clients:
            while await self._busy.wait():
                start_ns = now_ns()
                figures = await self._sample(clients, _TIMEOUT_S)
                if self._trials_by_level:
                    level = {names.CONCURRENCY: max(self._trials_by_level)}
                    run.child(Op.SERVER_SAMPLE, {**self._owner, **level, **figures}, start_ns).end()
                await asyncio.sleep(SAMPLE_EVERY_S - seconds(now_ns() - start_ns))

    @asynccontextmanager
    async def _clients(self) -> AsyncIterator[dict[str, httpx2.AsyncClient]]:
        """A new client for each page: taking a call's warm connection would lengthen its wait."""
        async with AsyncExitStack() as stack:
            yield {
                url: await stack.enter_async_context(
                    httpx2.AsyncClient(
                        transport=Transport(replace(self._model, base_url=url)),
                        timeout=None,
                        trust_env=False,
                    )
                )
                for url in self.urls
            }

    async def _sample(
        self, clients: Mapping[str, httpx2.AsyncClient], timeout_s: float
    ) -> Attributes:
        """The server's load now. If one page fails it is an error, since a sum would be too low."""
        pages = []
        try:
            async with asyncio.timeout(timeout_s):
                for url, client in clients.items():
                    response = await self._endpoint.look_up(url, client)
                    if not response.is_success:
                        return {names.ERROR_TYPE: f"HTTP {response.status_code}"}
                    pages.append(response.content)
        except (TimeoutError, *NETWORK_ERRORS):
            return {names.ERROR_TYPE: "no answer"}
        return gauges.load(pages) or {names.ERROR_TYPE: "no known gauge"}
