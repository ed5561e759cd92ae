"""Starting a command's shell, either when the command comes or while the model still writes it.

A shell that read its command and ran it with `eval` would differ from `bash -c COMMAND` in its
error messages, in what `ps` shows, and in not replacing itself with a lone program. So a shell
that is started ahead is a real `bash -c`, with a placeholder for its command. It waits in the
start-up file that BASH_ENV names, and has not yet looked at its arguments. The command is then
written over the placeholder, in the shell's memory.
"""

from __future__ import annotations

import os
import selectors
import signal
import sys

_SIGNALS_THAT_PYTHON_IGNORES = (signal.SIGPIPE, signal.SIGXFSZ)
_READY_SECONDS = 0.25
_ROOM_BYTES = 2048
# It still runs the command if an emulator keeps its own copy of the arguments.
_PLACEHOLDER = 'eval "$BASH_EXECUTION_STRING"'.ljust(_ROOM_BYTES)
_SCRIPT_FD, _COMMAND_FD, _READY_FD = 3, 4, 5
# Its last line gives `$_` the value that it has in a new shell.
_START_UP_FILE = f"""
unset BASH_ENV
printf . >&{_READY_FD}
IFS= read -r -d '' -u {_COMMAND_FD} BASH_EXECUTION_STRING
exec {_SCRIPT_FD}<&- {_COMMAND_FD}<&- {_READY_FD}>&-
SECONDS=0
: bash
""".encode()
# These change how bash starts, or what that file does. So does any name that begins with BASH.
_START_UP_VARIABLES = {
    *("SHELLOPTS", "POSIXLY_CORRECT", "POSIX_PEDANTIC", "SSH_CLIENT", "SSH2_CLIENT"),
    *("TMOUT", "SECONDS", "_"),
}
# Among the fields of /proc/PID/stat that follow the program's name.
_STATE, _ARGUMENTS_START = 0, 45


def find_shell() -> str:
    """The path of bash, or else of sh."""
    folders = ["/bin", *os.environ.get("PATH", "").split(":")]
    shells = (f"{folder}/bash" for folder in folders if folder.startswith("/"))
    return next((shell for shell in shells if os.access(shell, os.X_OK)), "/bin/sh")


def spawn(shell: str, command: str, env: dict[str, str], sources: dict[int, int]) -> int:
    """Starts `shell -c command` in a new process group. `sources` become its descriptors."""
    return os.posix_spawn(
        shell,
        [os.path.basename(shell), "-c", command],
        env,
        file_actions=[(os.POSIX_SPAWN_DUP2, source, fd) for fd, source in sources.items()],
        setpgroup=0,
        setsigdef=_SIGNALS_THAT_PYTHON_IGNORES,
    )


def can_wait(shell: str, env: dict[str, str]) -> bool:
    """Whether a `WaitingShell` would be like any other shell here."""
    if sys.platform != "linux" or os.path.basename(shell) != "bash":
        return False
    return not any(name.startswith("BASH") or name in _START_UP_VARIABLES for name in env)


class WaitingShell:
    """A bash in the current folder that has no command yet. `pipe` will have its output."""

    def __init__(self, shell: str, env: dict[str, str]) -> None:
        self._env = env
        self.has_ended = False  # once it has been reaped, its pid may be another process's
        self.is_forbidden = False  # whether the system refused us its memory
        self.pipe, output = os.pipe()
        script, script_writer = os.pipe()
        command, self._command = os.pipe()
        self._ready, ready = os.pipe()
        sources = {1: output, 2: output, _SCRIPT_FD: script, _COMMAND_FD: command, _READY_FD: ready}
        try:
            os.write(script_writer, _START_UP_FILE)
            with_script = {**env, "BASH_ENV": f"/proc/self/fd/{_SCRIPT_FD}"}
            self.pid = spawn(shell, _PLACEHOLDER, with_script, sources)
        except BaseException:
            _close(self.pipe, self._command, self._ready)
            raise
        finally:
            _close(script_writer, output, script, command, ready)

    def run(self, command: str, env: dict[str, str]) -> bool:
        """Hands it the command, if it would run that as a new shell would. If not, it is ended."""
        try:
            has_command = self._suits(command, env) and self._hand_over(os.fsencode(command))
        except (OSError, ValueError, IndexError) as error:
            has_command = False
            self.is_forbidden = isinstance(error, PermissionError)
        if has_command:
            _close(self._command, self._ready)
        else:
            self.end()
        return has_command

    def end(self) -> None:
        if not self.has_ended:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)  # so that the next command does not see it
        _close(self.pipe, self._command, self._ready)

    def _suits(self, command: str, env: dict[str, str]) -> bool:
        # A command that reads /proc could tell this shell from a new one, by its arguments' length
        # and by BASH_ENV.
        if self.has_ended or env != self._env or "/proc" in command or "\0" in command:
            return False
        return len(os.fsencode(command)) <= _ROOM_BYTES

    def _hand_over(self, command: bytes) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._ready, selectors.EVENT_READ)
            if not (selector.select(_READY_SECONDS) and os.read(self._ready, 1)):
                return False
        process = f"/proc/{self.pid}"
        with open(f"{process}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        # A process that the agent left may have stopped it, or have replaced the workspace.
        if fields[_STATE] not in (b"R", b"S") or os.readlink(f"{process}/cwd") != os.getcwd():
            return False
        before = b"bash\0-c\0"
        expected, start = before + _PLACEHOLDER.encode(), int(fields[_ARGUMENTS_START])
        with open(f"{process}/mem", "r+b", buffering=0) as memory:
            if os.pread(memory.fileno(), len(expected), start) != expected:
                return False
            os.pwrite(memory.fileno(), command.ljust(_ROOM_BYTES, b"\0"), start + len(before))
        os.write(self._command, command + b"\0")
        return True


def _close(*descriptors: int) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
