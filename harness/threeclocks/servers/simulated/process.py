"""Runs simulated models in another process, so that their work does not distort the timings."""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from threeclocks.servers.simulated.model import SimulatedModel


@contextmanager
def in_background(
    models: Sequence[SimulatedModel], meanwhile: Callable[[], None] = lambda: None
) -> Iterator[list[str]]:
    """Yields each model's URL. `meanwhile` is called while the process starts.

    The process ends when its input closes, so it dies with ours.
    """
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        assert process.stdin and process.stdout
        meanwhile()
        pickle.dump(models, process.stdin)
        process.stdin.flush()
        if not (url := process.stdout.readline().decode().strip()):
            raise RuntimeError("the simulated model did not start")
        yield [f"{url}/{index}" for index in range(len(models))]


async def _main() -> None:
    from threeclocks.servers.simulated.server import serve

    models = pickle.load(sys.stdin.buffer)
    async with serve({f"/{index}": model for index, model in enumerate(models)}) as url:
        print(url, flush=True)
        await asyncio.to_thread(os.read, 0, 1)


if __name__ == "__main__":
    asyncio.run(_main())
