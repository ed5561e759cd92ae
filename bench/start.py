"""Starting a sandbox that holds a real project, against a bare container of the same image.

Each is timed until a first command has answered. The bare one is created, attached to and
started through the same API, with no limits and no network, and runs `bash -c 'echo up'`.
"""

import asyncio
import sys
import time
from pathlib import Path
from statistics import median

from bench.targets import Targets
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.docker.engine import connect, locate
from threeclocks.spec.catalog import find_tasks
from threeclocks.spec.task import load_task

TASK = "code/networkx-transit-times"
PAIRS = 20


def image_of(task_folder):
    """The task's image, which is built if the engine lacks it."""

    async def prepare():
        async with open_backend("docker", new_run_id()) as backend:
            return await backend.prepare(load_task(task_folder, task_folder.name))

    return asyncio.run(prepare())


async def sandbox_s(image):
    began = time.perf_counter()
    async with image.start() as sandbox:
        assert (await sandbox.run("echo up", 60)).output == "up\n"
        return time.perf_counter() - began


def bare_s(api, image):
    config = {
        "Image": image.id,
        "Entrypoint": ["bash", "-c", "echo up"],
        "Cmd": [],
        "HostConfig": {"NetworkMode": "none", "LogConfig": {"Type": "none"}},
    }
    began = time.perf_counter()
    container = api.create_container_from_config(config)["Id"]
    try:
        output = api.attach(container, stream=True)
        api.start(container)
        assert next(output) == b"up\n"
        return time.perf_counter() - began
    finally:
        api.remove_container(container, v=True, force=True)


async def pairs(name):
    [task] = find_tasks([name], Path.cwd(), "the benchmark")
    api = connect(locate()).api
    async with open_backend("docker", new_run_id()) as backend:
        image = await backend.prepare(task)
        timings = [(await sandbox_s(image), bare_s(api, image)) for _ in range(1 + PAIRS)]
    return timings[1:]  # the first pair warms the caches


def main():
    targets = Targets()
    name = sys.argv[1] if len(sys.argv) > 1 else TASK
    ours, bare = map(median, zip(*asyncio.run(pairs(name)), strict=True))
    targets.note(f"a sandbox of {name}, median of {PAIRS}", 1e3 * ours, "ms")
    targets.note(f"a bare container, median of {PAIRS}", 1e3 * bare, "ms")
    targets.at_most("the sandbox against the bare container", ours / bare, 1.3, "×")
    targets.exit()


if __name__ == "__main__":
    main()
