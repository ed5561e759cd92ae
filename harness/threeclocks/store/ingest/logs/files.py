"""Finding the agents' logs, and telling whose each one is."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from threeclocks.places import resolved
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.logs import claude_code, codex, gemini_cli
from threeclocks.store.ingest.logs.rows import Row, rows_of
from threeclocks.store.ingest.logs.steps import LoggedThread

_SUFFIXES = (".jsonl", ".jsonl.zst")
_ROWS_TO_IDENTIFY = 200


@dataclass(frozen=True, slots=True)
class LogSource:
    """An agent whose logs can be read."""

    name: str
    provider: str  # whose list prices apply
    identify: Callable[[Row, Path], tuple[str, str | None] | None]
    read: Callable[[Iterable[Row], Path, Counter[str], bool], list[LoggedThread]]


_SOURCES = (
    LogSource("claude-code", "anthropic", claude_code.identify, claude_code.read),
    LogSource("codex", "openai", codex.identify, codex.read),
    LogSource("gemini-cli", "google", gemini_cli.identify, gemini_cli.read),
)
SOURCES = {source.name: source for source in _SOURCES}


@dataclass(frozen=True, slots=True)
class LogFile:
    """A file that holds one thread of an agent."""

    path: Path
    source: LogSource
    thread_id: str
    parent_id: str | None

    def threads(self, issues: Counter[str], *, content: bool) -> list[LoggedThread]:
        return self.source.read(rows_of(self.path, issues), self.path, issues, content)


def usual_folders() -> list[Path]:
    """Where the agents keep their logs on this machine."""
    home = Path.home()
    claude_folders = [home / ".claude", home / ".config" / "claude"]
    if chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
        claude_folders.insert(0, Path(chosen))
    codex_folders = [home / ".codex"]
    if chosen := os.environ.get("CODEX_HOME"):
        codex_folders.insert(0, Path(chosen))
    folders = [folder / "projects" for folder in claude_folders]
    for folder in codex_folders:
        folders += [folder / "sessions", folder / "archived_sessions"]
    folders.append(Path(os.environ.get("GEMINI_CLI_HOME") or home) / ".gemini" / "tmp")
    return list(dict.fromkeys(map(resolved, folders)))


def candidates(places: Sequence[Path]) -> Iterator[Path]:
    """The files among `places`, and those under them that may be logs."""
    for place in places:
        if os.path.isfile(place):
            yield place
        for folder, _, file_names in os.walk(place):
            for file_name in sorted(file_names):
                is_gemini_json = file_name.startswith("session") and file_name.endswith(".json")
                if is_gemini_json or file_name.endswith(_SUFFIXES):
                    yield Path(folder, file_name)


def identified(path: Path) -> LogFile | None:
    """The file as a log, or None if it is no agent's that we know. Raises OSError."""
    for row in itertools.islice(rows_of(path, Counter()), _ROWS_TO_IDENTIFY):
        for source in _SOURCES:
            if ids := source.identify(row, path):
                thread_id, parent_id = ids
                parent_id = digest(parent_id) if parent_id else None
                return LogFile(path, source, digest(thread_id), parent_id)
    return None
