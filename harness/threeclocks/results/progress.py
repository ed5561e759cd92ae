"""What the store tells the runner of a run that is to go on."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class StoredVerdict:
    """A stored trial whose outcome is its arm's doing."""

    trial_id: str
    task: str
    repeat: int
    concurrency: int
    arm: str
    accepted: bool
    extension: int
    checks_drift: bool
    task_fingerprint: str | None
    recipe: str | None


@dataclass(frozen=True, slots=True)
class KeptWork:
    """A stored trial that passed every criterion but its rubric, on which the judge failed."""

    trial_id: str
    task: str
    repeat: int
    concurrency: int
    arm: str
    task_fingerprint: str | None
