"""What the simulated model says: the model-written script of each task."""

import base64
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from threeclocks.errors import BadInput, nearest
from threeclocks.spec.arm import DEFAULT_SCRIPT
from threeclocks.spec.files import TomlTable, read_text, read_toml, validate
from threeclocks.spec.task import Task


class ScriptedCall(TomlTable):
    tool: str
    arguments: dict[str, Any] = Field({})
    input: str | None = None  # in place of arguments, for a tool that takes free text


class ScriptedReply(TomlTable):
    thinking: str = ""
    text: str = ""
    call: tuple[ScriptedCall, ...] = ()
    # It is skipped unless this tool is offered, or if it is. So one script serves several arms.
    with_tool: str | None = None
    without_tool: str | None = None


class ScriptedSearch(TomlTable):
    question: str
    reply: tuple[ScriptedReply, ...]


class Script(TomlTable):
    """The replies of the simulated model to one task, in order."""

    reply: tuple[ScriptedReply, ...]
    search: tuple[ScriptedSearch, ...] = ()  # what a search agent does with each question
    review: tuple[ScriptedReply, ...] = ()  # what a reviewer says; after these it approves
    plan: tuple[ScriptedReply, ...] = ()  # what a planner does
    advice: str = "Read the task again, make the smallest change that meets it, and check it."


def load_scripts(tasks: Sequence[Task], name: str, where: str) -> dict[str, Script]:
    """For each instruction: the script `name`, or else the default, or else the solution."""
    names = {file.stem for task in tasks for file in task.folder.glob("scripts/*.toml")}
    if name not in (*names, DEFAULT_SCRIPT):
        raise BadInput(
            f"{where}: no task has this script. {nearest(name, {*names, DEFAULT_SCRIPT})}"
        )
    scripts = {task.instruction: script for task in tasks if (script := _script(task, name))}
    searches = (search for script in scripts.values() for search in script.search)
    return {search.question: Script(reply=search.reply) for search in searches} | scripts


def _script(task: Task, name: str) -> Script | None:
    for script_name in (name, DEFAULT_SCRIPT):
        if (file := task.folder / "scripts" / f"{script_name}.toml").is_file():
            return validate(Script, read_toml(file), file)
    if not (solution := task.folder / "solution" / "solve.sh").is_file():
        return None
    call = ScriptedCall(tool="bash", arguments={"command": _solving_command(solution)})
    first = ScriptedReply(text="I am simulated, and run the reference solution.", call=(call,))
    return Script(reply=(first, ScriptedReply(text="Done.")))


def _solving_command(script: Path) -> str:
    """The solution as one command. It brings any files that lie beside it, such as a patch."""
    files = sorted(file for file in script.parent.rglob("*") if file.is_file())
    if files == [script]:
        return read_text(script)
    lines = ["solution=$(mktemp -d)"]
    for file in files:
        copy = f'"$solution"/{shlex.quote(file.relative_to(script.parent).as_posix())}'
        encoded = base64.b64encode(file.read_bytes()).decode()
        lines.append(f'mkdir -p "$(dirname {copy})" && echo {encoded} | base64 -d > {copy}')
    lines.append(f'bash "$solution"/{script.name}')
    return "\n".join(lines)
