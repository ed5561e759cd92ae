"""Ways to wait on the event loop: for a blocking call, several tasks, a lock or a clean-up."""

import _thread
import asyncio
import fcntl
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from threeclocks import places

T = TypeVar("T")


async def in_thread(call: Callable[[], T]) -> T:
    """Runs `call` in a new thread. A pool would queue trials, and delay Ctrl-C during a build."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    # `Thread.start` would hold the loop until the thread had run, which is long on a busy host.
    _thread.start_new_thread(work, ())
    return await asyncio.wrap_future(future)


async def run_together(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Their results, in order. The first error cancels the rest, and is raised by itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


@asynccontextmanager
async def build_lock(name: str) -> AsyncIterator[None]:
    """Holds a lock across asyncio tasks and processes. The kernel frees it if its holder dies."""
    with (places.cache("locks") / name).open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.05)
        yield


async def uncancellable(work: Awaitable[T]) -> T:
    """Lets `work` finish before a cancellation takes effect."""
    future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        if not future.cancelled():
            future.exception()
        raise
