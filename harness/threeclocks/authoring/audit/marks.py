"""The keys of `[metadata]` that record what models have done with a mined task."""

from collections.abc import Mapping

from threeclocks.sandbox.folder import fingerprint
from threeclocks.spec.files import read_toml
from threeclocks.spec.task import Task

WRITER_KEY, SOLVER_KEY = "instruction_by", "solver"


def instruction_version(task: Task) -> str:
    """A fingerprint, which ties a solver's attempt to the instruction that it was given."""
    return fingerprint(task.instruction)


def instruction_writer(task: Task) -> str | None:
    """The note that a model wrote the task's instruction, if one did."""
    note = read_toml(task.file).get("metadata", {}).get(WRITER_KEY)
    return str(note) if note else None


def solver_attempt(task: Task) -> Mapping[str, object] | None:
    """What a solver made of the task, unless the instruction has changed since."""
    attempt = read_toml(task.file).get("metadata", {}).get(SOLVER_KEY)
    if isinstance(attempt, dict) and attempt.get("instruction") == instruction_version(task):
        return attempt
    return None


def solver_failure(task: Task) -> str | None:
    attempt = solver_attempt(task)
    if not attempt or attempt.get("accepted") is not False:
        return None
    return f"the model {attempt.get('model')} failed it from its instruction: {attempt.get('why')}"
