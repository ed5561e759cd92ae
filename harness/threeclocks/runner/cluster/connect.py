"""Reaching a Ray cluster, and putting one actor on each of its nodes."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from threeclocks.errors import BadInput
from threeclocks.runner.cluster.bundle import pack
from threeclocks.runner.cluster.driver import ClusterDriver
from threeclocks.runner.cluster.node import ClusterNode
from threeclocks.runner.cluster.remote import RemoteNode
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.experiment import Experiment

_TIMEOUT_S = 10


@asynccontextmanager
async def open_cluster(
    address: str,
    experiment: Experiment,
    run_id: str,
    permissions: Permissions,
    notify: Callable[[str], None],
) -> AsyncIterator[ClusterDriver]:
    """The driver of the cluster at `address`, once every node has checked the experiment."""
    async with AsyncExitStack() as stack:
        if not ray.is_initialized():
            await asyncio.to_thread(_connect, address)
            stack.callback(ray.shutdown)
        hosts = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [_start(host) for host in hosts if host["Alive"] and host["Resources"].get("CPU")]
        for node in nodes:
            stack.push_async_callback(_close, node)
        if not nodes:
            raise BadInput(f"--ray: the cluster at {address} has no node with a CPU. Add one.")
        our_version = version("threeclocks")
        for node in nodes:
            if (its_version := await node.ask("release")) != our_version:
                raise BadInput(
                    f"--ray: node {node.name} has threeclocks {its_version}. Install "
                    f"{our_version} there, as on this machine."
                )
        bundle = ray.put(pack(experiment, len(nodes)))
        opened = await asyncio.gather(
            *(node.ask("open", bundle, run_id, permissions, node is nodes[0]) for node in nodes)
        )
        plan, facts = opened[0]
        yield ClusterDriver(experiment, plan, facts, nodes, notify)


def _connect(address: str) -> None:
    try:
        if address != "auto":  # Ray itself would try for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _TIMEOUT_S).close()
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInput(
            f"--ray: no cluster answers at {address} ({error}). Give the head's HOST:PORT, or "
            "'auto', on a machine of the cluster."
        ) from None


def _start(node: dict[str, Any]) -> RemoteNode:
    name = f"{node['NodeManagerHostname']}-{node['NodeID'][:6]}"
    here = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    actor = ray.remote(ClusterNode).options(
        num_cpus=0, max_concurrency=10_000, scheduling_strategy=here
    )
    return RemoteNode(name, actor.remote(name), node["Resources"]["CPU"])


async def _close(node: RemoteNode) -> None:
    with suppress(RayError, TimeoutError):
        async with asyncio.timeout(0 if node.lost else _TIMEOUT_S):
            await node.actor.close.remote()
    ray.kill(node.actor)
