"""What the `tasks` commands find. The fields are those of their JSON."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from threeclocks.results.display import Displayed


@dataclass(frozen=True)
class ListedTask(Displayed):
    """One task, as `tasks list` shows it."""

    task: str
    kind: str
    tags: tuple[str, ...]
    source: str
    folder: str
    reason: str | None = None  # why it cannot run


@dataclass(frozen=True)
class TaskCheck(Displayed):
    """The result of `tasks check` for one task."""

    task: str
    passed: bool
    reason: str | None  # why it failed
    output: str | None  # the end of what the failing command printed
    warnings: tuple[str, ...]
    prepare_s: float  # finding or making its image
    check_s: float | None
    judge_verdicts: int = 0  # that the judge of --experiment gave


@dataclass(frozen=True)
class MinedCommit(Displayed):
    """What `tasks mine` made of one commit."""

    commit: str
    subject: str
    outcome: Literal["kept", "exists", "skipped"]
    folder: str | None = None
    reason: str | None = None  # why it was skipped
    output: str | None = None
    behaviour_tests: int | None = None
    regression_tests: int | None = None
    warnings: tuple[str, ...] = ()  # the evidence for each flag, and then any others
    flags: tuple[str, ...] = ()  # the audit's; a task with none is ready
    flaky_tests: tuple[str, ...] = ()  # which were left out
    instruction_by: str | None = None  # if a model wrote it
    solved: bool | None = None  # whether the solver's work was accepted, if one has tried


def skipped_by_reason(commits: Iterable[MinedCommit]) -> list[tuple[str, int]]:
    """How many commits were skipped for each kind of reason, the commonest first."""
    kinds: Counter[str] = Counter()
    for reason in (commit.reason for commit in commits if commit.reason):
        # Without the commit's own id and the failure's own details, like reasons become one.
        reason = re.sub(r"the pull request that \w+ merges", "a pull request", reason)
        kinds[re.sub(r"(?s)^(as a task it fails: .*?) ?[(:].*", r"\1", reason)] += 1
    return kinds.most_common()


@dataclass(frozen=True)
class Mining(Displayed):
    """The result of `tasks mine`."""

    repository: str
    folder: str
    seen: int
    kept: int  # those that an earlier call wrote included
    seconds: float
    warnings: tuple[str, ...]
    commits: tuple[MinedCommit, ...]
    model_calls: int = 0  # of the writer and the solver
    cost_usd: float | None = 0.0  # of those calls
    estimated_usd: float | None = None  # before they were made


@dataclass(frozen=True)
class CleanedImages(Displayed):
    """The result of `clean --images`."""

    images: tuple[str, ...]
    freed_bytes: int
    dry_run: bool


@dataclass(frozen=True)
class ImportedTask(Displayed):
    """What `tasks import` made of one row."""

    task: str
    outcome: Literal["written", "exists"]
    folder: str
    behaviour_tests: int
    regression_tests: int
