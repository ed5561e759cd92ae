"""Finds where an instruction or a workspace gives the answer away."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from threeclocks.accept.document.facts import pattern
from threeclocks.accept.workspace.baseline import batches
from threeclocks.accept.workspace.patterns import LITTER_FOLDERS
from threeclocks.authoring.audit.change import texts_of
from threeclocks.sandbox.protocol import File, Sandbox
from threeclocks.spec.task import Fact, Task
from threeclocks.text import count, listed

_MAX_FILE_BYTES, _MAX_TOTAL_BYTES = 2**20, 64 * 2**20
_SHORTEST_LINE = 12
_SAMPLED_LINES = 24
_NEARBY_CHARS = 4000
# An instruction has to name the interface, and any file may import the same things.
_BOILERPLATE = re.compile(r"(async )?(def|class|function|func|fn|import|from|export)\b|@|#include")
_TEST_NAME = re.compile(r"test|spec|check|expected", re.IGNORECASE)
_INSTRUCTION = "the instruction"


async def read_texts(sandbox: Sandbox) -> dict[str, str]:
    """The text files that an agent would find, the smallest first, up to a total size."""
    entries, total_bytes = [], 0
    for entry in sorted(await sandbox.scan(LITTER_FOLDERS, ()), key=lambda entry: entry.size):
        total_bytes += entry.size
        if entry.size > _MAX_FILE_BYTES or total_bytes > _MAX_TOTAL_BYTES:
            break
        entries.append(entry)
    return texts_of([file for batch in batches(entries) for file in await sandbox.fetch(batch)])


def leaks(task: Task, texts: Mapping[str, str], hidden: Sequence[File], diff: str) -> Iterator[str]:
    """A warning for each leak.

    `texts` are the starting workspace, and `diff` is what the reference solution does to it.
    """
    places = {_INSTRUCTION: task.instruction, **texts}
    if leaking := _places_with(_added_lines(diff, texts), places):
        yield f"at least half of the solution's added lines appear in {listed(leaking, 3)}"
    for file in hidden:
        if not _TEST_NAME.search(posixpath.basename(file.path)):
            continue
        text = file.data.decode(errors="replace")
        if not (lines := _distinctive(text.splitlines())):
            continue
        leaking = _places_with(lines, {_INSTRUCTION: task.instruction})
        # A hidden test may well be a visible one with a case added, so only a whole copy counts.
        leaking += [path for path, other in texts.items() if other.strip() == text.strip()]
        if leaking:
            yield f"the hidden {file.path} appears in {listed(leaking, 3)}"
    yield from _fact_leaks(task, texts)


def _fact_leaks(task: Task, texts: Mapping[str, str]) -> Iterator[str]:
    facts, document = task.accept.facts, task.accept.document or ""
    for place, text in {_INSTRUCTION: task.instruction, document: texts.get(document, "")}.items():
        for fact in facts:
            if text and pattern(fact.says).search(text):
                yield f"the value of the fact '{fact.name}' appears in {place}"
    # A fact with no source may come from any file.
    cited = [fact for fact in facts if fact.source]
    others = texts.keys() - {document, *(fact.source for fact in cited)}
    if leaking := sorted(path for path in others if _has_most_facts(cited, texts[path])):
        where = f"{count(len(leaking), 'file')} outside the sources: {listed(leaking, 3)}"
        yield f"the values of most facts appear together in {where}"


def _has_most_facts(facts: Sequence[Fact], text: str) -> bool:
    """Whether three quarters of the facts are close together, as in an answer left behind.

    Scattered values mean nothing: a project's names recur in its tests and release notes.
    """
    hits = sorted(
        (match.start(), index)
        for index, fact in enumerate(facts)
        for match in pattern(fact.says).finditer(text)
    )
    last_seen = {}
    for position, index in hits:
        last_seen[index] = position
        nearby = [seen for seen in last_seen.values() if position - seen <= _NEARBY_CHARS]
        if len(nearby) >= 0.75 * len(facts):
            return True
    return False


def _added_lines(diff: str, texts: Mapping[str, str]) -> list[str]:
    """The lines that a diff adds. Those that it only moves reveal nothing, and are left out."""
    changed = re.findall(r"^--- a/(.*?)\t?$", diff, re.MULTILINE)
    old = {line.strip() for path in changed for line in texts.get(path, "").splitlines()}
    added = re.findall(r"^\+(?!\+\+ )(.*)$", diff, re.MULTILINE)
    return [line for line in _distinctive(added) if line not in old]


def _distinctive(lines: Sequence[str]) -> list[str]:
    """The lines that are unlikely to be in another file by chance, each once."""
    stripped = dict.fromkeys(line.strip() for line in lines)
    return [
        line for line in stripped if len(line) >= _SHORTEST_LINE and not _BOILERPLATE.match(line)
    ]


def _places_with(lines: Sequence[str], places: Mapping[str, str]) -> list[str]:
    """The places that hold at least half of a sample of the lines, by length."""
    sample = lines[:: len(lines) // _SAMPLED_LINES + 1]
    needed = sum(map(len, sample)) / 2
    return [
        place
        for place, text in places.items()
        if sample and sum(len(line) for line in sample if line in text) >= needed
    ]
