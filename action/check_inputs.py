"""Checks the action's inputs before anything is spent, and keeps them for the other steps."""

import os
import shlex
import sys
from typing import get_args

from job import PROGRAM, Job, annotate, append, set_outputs
from threeclocks import BadInput
from threeclocks.analysis.decide.rule import DecisionVerdict

# The action has to know where the run is, and which one is its own.
_RESERVED = ("--db", "--resume", "--extend", "--dry-run")


def read_job() -> Job:
    experiment = os.environ["EXPERIMENT"].strip()
    if not os.path.isfile(experiment):
        raise BadInput(
            f"experiment: there is no file '{experiment}'. Give its path from the top of the "
            "repository, in a step after actions/checkout."
        )
    comment = os.environ["COMMENT"].strip().lower()
    if comment not in ("true", "false"):
        raise BadInput(f"comment: '{comment}' is neither true nor false.")
    return Job(
        name=os.environ["NAME"].strip() or os.path.normpath(experiment),
        experiment=experiment,
        arguments=_arguments(os.environ["ARGUMENTS"]),
        fail_on=_verdicts(os.environ["FAIL_ON"]),
        comment=comment == "true",
    )


def _arguments(text: str) -> list[str]:
    try:
        arguments = shlex.split(text.replace("\\\n", " "))
    except ValueError as error:
        raise BadInput(f"arguments: {error}. Quote them as you would in a shell.") from None
    for argument in arguments:
        if (option := argument.partition("=")[0]) in _RESERVED:
            raise BadInput(
                f"arguments: take out {option}. The action keeps its own database, and a job "
                "that you re-run resumes by itself."
            )
    return arguments


def _verdicts(text: str) -> list[str]:
    verdicts, known = text.lower().replace(",", " ").split(), get_args(DecisionVerdict)
    for verdict in verdicts:
        if verdict not in known:
            raise BadInput(f"fail-on: '{verdict}' is not a verdict. Use any of {', '.join(known)}.")
    return verdicts


def main() -> None:
    try:
        job = read_job()
    except BadInput as error:
        annotate("error", str(error))
        sys.exit(2)
    job.save()
    # Later steps get the program alone, since the whole bin folder would replace their Python.
    link = job.folder.absolute() / "bin" / PROGRAM.name
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(PROGRAM)
    append("GITHUB_PATH", str(link.parent))
    set_outputs(folder=job.folder, key=job.key, db=job.db.absolute())


if __name__ == "__main__":
    main()
