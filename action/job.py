"""What the action's steps share: its inputs, its folder, and the ways to talk to the runner."""

import hashlib
import json
import os
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

import threeclocks
from threeclocks.analysis.overview import RunSummary
from threeclocks.places import DEFAULT_DB
from threeclocks.store import database

PROGRAM = Path(sys.executable).with_name("threeclocks")


@dataclass(frozen=True)
class Job:
    """One use of the action."""

    name: str
    experiment: str
    arguments: list[str]
    fail_on: list[str]
    comment: bool

    @property
    def key(self) -> str:
        """Names its caches, its folder and its comment. No job's key is the start of another's."""
        return f"threeclocks-{hashlib.sha256(self.name.encode()).hexdigest()[:12]}"

    @property
    def folder(self) -> Path:
        """It is in the workspace, as a cache is restored only to the path that it was saved from.

        A relative path is the same on every runner, and a temporary folder's is not.
        """
        return Path(f".{self.key}")

    @property
    def db(self) -> Path:
        return self.folder / DEFAULT_DB

    @property
    def images(self) -> Path:
        return self.folder / "images.tar"

    @property
    def _start(self) -> Path:
        """The file that says which workflow run last used the database. It is cached with it."""
        return self.db.with_name(f"{self.db.name}.workflow-run.json")

    def save(self) -> None:
        self.db.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / ".gitignore").write_text("*\n")
        (self.folder / "job.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls) -> "Job":
        return cls(**json.loads(Path(os.environ["THREECLOCKS_JOB"], "job.json").read_bytes()))

    def note_start(self) -> None:
        """Records that the next new run in the database is this workflow run's."""
        earlier = [run.run for run in self._runs()]
        start = {"workflow_run": os.environ["GITHUB_RUN_ID"], "earlier_runs": earlier}
        self._start.write_text(json.dumps(start))

    def own_run(self) -> RunSummary | None:
        """The run that this workflow run has started, in this attempt or in an earlier one."""
        if not self._start.exists():
            return None
        start = json.loads(self._start.read_bytes())
        if start["workflow_run"] != os.environ["GITHUB_RUN_ID"]:
            return None
        return next((run for run in self._runs() if run.run not in start["earlier_runs"]), None)

    def _runs(self) -> list[RunSummary]:
        if not database.exists(self.db):
            return []
        return threeclocks.list_runs(db=self.db)


def append(variable: str, text: str) -> None:
    """Adds lines to the runner's file that an environment variable names."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        print(text, file=file)


def set_outputs(**outputs: str | Path) -> None:
    end = uuid.uuid4()  # no value can hold it, and so none can set another output
    for name, value in outputs.items():
        append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}")


def annotate(level: str, message: str) -> None:
    """Shows an error or a warning on the workflow run's page."""
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=threeclocks::{escaped}", flush=True)
