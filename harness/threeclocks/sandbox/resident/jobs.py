"""Commands and searches in flight: their processes, their time limits and their output."""

from __future__ import annotations

import errno
import os
import selectors
import signal
import time
from contextlib import suppress

from . import processes, shells

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .frames import Head

    Search = Callable[[Callable[[str], object]], int]

_KEPT_BYTES = 15_000  # of the head, and again of the tail
_PIPE_BYTES = 1 << 16  # of one read
_LARGEST_PIPE_BYTES = 1 << 20  # Linux's default limit


class _Job:
    """One running command or search, with the head and tail of its output."""

    def __init__(self, id: int, pipe: int, seconds: float | None, kills: int) -> None:
        self.id, self.pipe, self.kills_before = id, pipe, kills
        self.deadline = float("inf") if seconds is None else time.monotonic() + seconds
        self.killed = self.closed = self.answered = False
        self.head = self.tail = b""
        self.size = 0

    def keep(self, data: bytes) -> None:
        self.size += len(data)
        room = _KEPT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:][-_KEPT_BYTES:])[-_KEPT_BYTES:]

    def output(self) -> bytes:
        cut = self.size - len(self.head) - len(self.tail)
        notice = f"\n[… {cut:,} bytes cut …]\n".encode() if cut else b""
        return self.head + notice + self.tail


class Jobs:
    """Starts jobs, collects their output, and replies when each has ended."""

    def __init__(
        self,
        selector: selectors.BaseSelector,
        memory: processes.Memory,
        reply: Callable[[int, Head, bytes], None],
    ) -> None:
        self._selector, self._memory, self._reply = selector, memory, reply
        self._by_pid: dict[int, _Job] = {}
        self._shell = shells.find_shell()
        self._waiting: shells.WaitingShell | None = None
        self._may_start_ahead = True

    def start_shell_ahead(self, env: dict[str, str]) -> None:
        """Starts a shell for the next command, unless one waits already."""
        if self._waiting or not (self._may_start_ahead and shells.can_wait(self._shell, env)):
            return
        self._memory.set_oom_victim(True)
        try:
            self._waiting = shells.WaitingShell(self._shell, env)
        finally:
            self._memory.set_oom_victim(False)

    def drop_shell_ahead(self) -> None:
        if waiting := self._waiting:
            self._waiting = None
            waiting.end()

    def run(
        self,
        id: int,
        command: str,
        seconds: float | None,
        env: dict[str, str],
        stdio: int | None = None,
    ) -> None:
        """With `stdio` as its standard input and output, the job's output is its errors alone."""
        if stdio is not None:
            self.drop_shell_ahead()
        if waiting := self._waiting:
            self._waiting = None
            job = _Job(id, waiting.pipe, seconds, self._memory.kills())
            if waiting.run(command, env):
                self._watch(waiting.pid, job)
                return
            self._may_start_ahead = not waiting.is_forbidden

        def spawn(output: int, script: str = command) -> int:
            sources = {1: output, 2: output} if stdio is None else {0: stdio, 1: stdio, 2: output}
            return shells.spawn(self._shell, script, env, sources)

        def spawn_any_length(output: int) -> int:
            try:
                return spawn(output)
            except OSError as error:
                if error.errno != errno.E2BIG:
                    raise
            import shlex
            import tempfile

            fd, name = tempfile.mkstemp()
            with open(fd, "wb") as file:
                file.write(os.fsencode(f"rm -f {shlex.quote(name)}; {command}"))
            return spawn(output, f". {shlex.quote(name)}")

        self._start(id, seconds, spawn_any_length)

    def search(self, id: int, search: Search, seconds: float) -> None:
        def fork(output: int) -> int:
            if pid := os.fork():
                return pid
            status = 2
            try:
                os.setpgid(0, 0)
                signal.set_wakeup_fd(-1)
                os.dup2(output, 1)
                os.dup2(output, 2)
                with open(1, "w", encoding="utf-8", errors="replace", closefd=False) as file:
                    status = search(file.write)
            except BaseException as error:
                os.write(2, f"The search failed: {error!r}\n".encode())
            finally:
                os._exit(status)

        self._start(id, seconds, fork)

    def _start(self, id: int, seconds: float | None, make_process: Callable[[int], int]) -> None:
        pipe, output = os.pipe()
        job = _Job(id, pipe, seconds, self._memory.kills())
        self._memory.set_oom_victim(True)
        try:
            pid = make_process(output)
        except BaseException:
            os.close(pipe)
            raise
        finally:
            self._memory.set_oom_victim(False)
            os.close(output)
        self._watch(pid, job)

    def _watch(self, pid: int, job: _Job) -> None:
        self._by_pid[pid] = job
        os.set_blocking(job.pipe, False)
        self._selector.register(job.pipe, selectors.EVENT_READ, lambda: self._read(job))

    def _read(self, job: _Job) -> bool:
        """Reads some output, and returns whether there was any.

        This goes on after the reply, so that a server which writes neither blocks nor dies.
        """
        if job.closed:
            return False
        try:
            data = os.read(job.pipe, _PIPE_BYTES)
        except BlockingIOError:
            return False
        if not data:
            job.closed = True
            self._selector.unregister(job.pipe)
            os.close(job.pipe)
        elif not job.answered:
            job.keep(data)
        return bool(data)

    def reap(self) -> None:
        """Replies for the jobs that have ended. A container's first process reaps orphans too."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if job := self._by_pid.pop(ended[0], None):
                    self._answer(job, processes.exit_code(ended[1]))
                elif self._waiting and self._waiting.pid == ended[0]:
                    self._waiting.has_ended = True

    def _answer(self, job: _Job, exit_code: int) -> None:
        # A process left behind may write for ever, so this reads one full pipe and then its end.
        for _ in range(_LARGEST_PIPE_BYTES // _PIPE_BYTES + 1):
            if not self._read(job):
                break
        output = job.output()
        if self._memory.kills() > job.kills_before:
            output += b"\n[The sandbox ran out of memory, and a process was killed.]\n"
        job.answered, job.head, job.tail = True, b"", b""
        self._reply(job.id, {"exit_code": None if job.killed else exit_code}, output)

    def cancel(self, id: int) -> None:
        for job in self._by_pid.values():
            if job.id == id:
                job.deadline = 0

    def kill_overdue(self) -> float:
        """Kills the jobs that are past their limit. Returns the seconds until the next limit."""
        now, wait = time.monotonic(), 3600.0
        for pid, job in self._by_pid.items():
            if job.deadline > now:
                wait = min(wait, job.deadline - now)
            elif not job.killed:
                job.killed = True
                processes.kill_command(pid)
        return wait
