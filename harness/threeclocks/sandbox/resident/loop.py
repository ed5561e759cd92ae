"""The resident's main loop: it takes requests from standard input until that closes."""

from __future__ import annotations

import os
import selectors
import signal

from . import files, frames, processes, search
from .jobs import Jobs
from .overlay import Overlay
from .scanning import Scanner
from .tunnel import Tunnel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .frames import Head


def _reason(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "the sandbox is out of memory"
    return getattr(error, "strerror", None) or str(error)


class _Resident:
    def __init__(self, workspace: str, env: dict[str, str], contained: bool) -> None:
        self._workspace = workspace
        self._env = {**os.environ, "PWD": workspace, **env}
        # Only a container's first process knows that nothing ran before it.
        is_first = contained and os.getpid() == 1
        self._scanner = Scanner(workspace, Overlay.holding(workspace) if is_first else None)
        self._memory = processes.Memory(contained)
        # Keeps commands out of /proc/PID/fd and /proc/PID/mem, where they could forge replies.
        processes.prctl(processes.PR_SET_DUMPABLE, 0)

        # The copies are not inherited, and commands get an empty standard input.
        self._requests, self._replies = os.dup(0), open(os.dup(1), "wb")  # noqa: SIM115
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        self._decoder = frames.Decoder()

        self._selector = selectors.DefaultSelector()
        self._jobs = Jobs(self._selector, self._memory, self._reply)
        self._tunnels: dict[int, Tunnel] = {}
        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._selector.register(self._woken, selectors.EVENT_READ, self._on_child)
        self._selector.register(self._requests, selectors.EVENT_READ, self._on_requests)

    def serve(self) -> None:
        self._reply(0, {})
        while True:
            for key, _ in self._selector.select(self._jobs.kill_overdue()):
                key.data()

    def _reply(self, id: int, head: Head, body: bytes = b"") -> None:
        frame = frames.encode(id, head, body)
        try:
            self._replies.write(frame)
            self._replies.flush()
        except OSError:
            os._exit(0)

    def _on_child(self) -> None:
        os.read(self._woken, 4096)
        self._jobs.reap()

    def _on_requests(self) -> None:
        data = os.read(self._requests, 1 << 16)
        if not data:
            os._exit(0)
        for id, head, body in self._decoder.feed(data):
            try:
                self._handle(id, head, body)
            except (OSError, ValueError, MemoryError, RecursionError, files.Refused) as error:
                self._reply(id, {"refused": _reason(error)})
            except Exception as error:
                self._reply(id, {"broke": repr(error)})

    def _handle(self, id: int, head: Head, body: bytes) -> None:
        op = head["op"]
        if op in ("run", "start_shell", "grep", "glob"):
            # Each time, since a command may have replaced the folder.
            os.chdir(self._workspace)
        if op == "run":
            self._run(id, head)
        elif op == "start_shell":
            self._jobs.start_shell_ahead(self._env)
        elif op == "drop_shell":
            self._jobs.drop_shell_ahead()
        elif op == "grep":
            pattern, path = head["pattern"], head["path"]
            self._jobs.search(id, lambda show: search.grep(pattern, path, show), head["seconds"])
        elif op == "glob":
            self._jobs.search(id, lambda show: search.glob(head["pattern"], show), head["seconds"])
        elif op == "cancel":
            self._jobs.cancel(id)
        elif op == "listen":
            stream = head["stream"]
            tunnel = Tunnel(self._selector, lambda *frame: self._reply(stream, *frame))
            self._tunnels[stream] = tunnel
            self._reply(id, {"port": tunnel.port})
        elif op == "send":
            self._tunnels[id].send(head["connection"], body)
        elif op == "unlisten":
            self._tunnels.pop(id).close()
        elif op == "read":
            self._reply(id, {}, files.read(self._path(head["path"]), head["max_bytes"]))
        elif op == "write":
            files.write(self._path(head["path"]), body)
            self._reply(id, {})
        elif op == "scan":
            names, paths = set(head["names"]), set(head["paths"])
            entries = self._scanner.scan(names, paths, head["everything"], head["fold"])
            self._reply(id, {"entries": entries})
        elif op == "fetch":
            done, fetched, data = files.fetch(self._workspace, head["paths"])
            self._reply(id, {"done": done, "files": fetched}, data)
        elif op == "place":
            files.place(self._path(head["top"]), head["remove"], head["files"], body)
            self._reply(id, {})
        elif op == "peak":
            self._reply(id, {"bytes": self._memory.peak_bytes()})
        else:
            raise LookupError(op)

    def _run(self, id: int, head: Head) -> None:
        command, seconds, env = head["command"], head["seconds"], {**self._env, **head["env"]}
        if "tunnel" not in head:
            self._jobs.run(id, command, seconds, env)
            return
        by_port = {tunnel.port: tunnel for tunnel in self._tunnels.values()}
        with by_port[head["tunnel"]].new_connection() as stdio:
            self._jobs.run(id, command, seconds, env, stdio.fileno())

    def _path(self, path: str) -> str:
        return os.path.join(self._workspace, path)


def main(workspace: str, env: dict[str, str], own_folder: str | None) -> None:
    """Runs the resident. `own_folder` is that of a local sandbox, and is removed at the end."""
    os.umask(0o022)
    # The kernel drops a signal to a container's first process unless that has a handler for it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if own_folder:
        processes.fork_supervisor(own_folder)
    _Resident(workspace, env, contained=not own_folder).serve()
