"""The audit of a mined task's instruction: each flag, with its evidence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeclocks.authoring.audit.change import PATCH, MinedChange
from threeclocks.authoring.audit.demands import demands, normalized
from threeclocks.authoring.audit.marks import solver_failure
from threeclocks.authoring.audit.recipe import find_recipe
from threeclocks.spec.task import Task
from threeclocks.text import count, listed

# Every mined instruction ends with this.
CLOSING = (
    "Make this change in the repository that is your workspace. Tests that you cannot see will "
    "check it, and what works today must keep working."
)
_MOST_TRIVIAL_LINES = 2
_FEWEST_WORDS = 5
_FEWEST_WORDS_BESIDE_AN_ISSUE = 9  # the issue has the particulars, and the agent cannot read it
_MOST_LINES_PER_WORD = 4
_LARGE_CHANGE_LINES = 200  # beyond this, a change needs no more words
_ISSUE = re.compile(r"\b(fix(e[sd])?|close[sd]?|resolve[sd]?|issue|see)\W{1,3}\d|/issues/\d", re.I)
_REFERENCE = re.compile(r"https?://\S+|#\d+|\b[0-9a-f]{7,40}\b|^\w+(\(.*?\))?!?:", re.MULTILINE)
_STOP_WORDS = frozenset(
    """a add added adds address also an and are as at be better bug bugs by case cases change
    changelog changes clean cleanup close closes code comment comments correct correctly doc docs
    feedback few fix fixed fixes fixing for from handle handling improve improved in is issue issues
    it lint make minor misc more new now of on or pr problem properly refactor regression resolve
    resolves review see small some support test tests that the this to tweak typo update updated
    updates use was when wip with work""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class AuditFlag:
    """A reason to look at a task before trusting it."""

    kind: str  # names, messages, values, vague, recipe, trivial or unsolved
    sentence: str
    evidence: Sequence[str] = ()

    @property
    def is_about_the_instruction(self) -> bool:
        return self.kind not in ("trivial", "unsolved")


def is_audited(task: Task) -> bool:
    """Whether it is a mined task that nobody has reviewed."""
    return task.unreviewed and (task.folder / PATCH).is_file()


def audit_task(task: Task) -> list[AuditFlag]:
    """The flags of a mined task as it is now. One that somebody has reviewed has none."""
    if not is_audited(task):
        return []
    flags = audit(task.instruction, MinedChange.of_task(task))
    if failure := solver_failure(task):
        flags.append(AuditFlag("unsolved", failure))
    return flags


def audit(instruction: str, change: MinedChange) -> list[AuditFlag]:
    instruction = instruction.replace(CLOSING, "")
    flags = [*_unstated(instruction, change), *_vague(instruction, change)]
    if recipe := find_recipe(instruction, change):
        sentence = f"its instruction is the recipe: {recipe.sign}"
        flags.append(AuditFlag("recipe", sentence, recipe.evidence))
    if change.size <= _MOST_TRIVIAL_LINES:
        sentence = f"it is trivial: its solution changes {count(change.size, 'line')} of code"
        flags.append(AuditFlag("trivial", sentence))
    return flags


def unstated_names_flag(names: Sequence[str]) -> AuditFlag:
    missing = "names that neither the instruction nor the workspace has"
    return AuditFlag("names", f"its tests use {missing}: {listed(names)}", names)


def _unstated(instruction: str, change: MinedChange) -> Iterator[AuditFlag]:
    demanded, said = demands(change), normalized(instruction)

    def unstated(texts: Sequence[str]) -> list[str]:
        return [text for text in texts if not re.search(rf"(?<!\w){re.escape(text)}(?!\w)", said)]

    if names := unstated(demanded.names):
        yield unstated_names_flag(names)
    for kind, texts in (("messages", demanded.messages), ("values", demanded.values)):
        if missing := unstated(texts):
            quoted = listed([f'"{text}"' for text in missing], 5)
            sentence = f"its tests expect {kind} that the instruction does not state: {quoted}"
            yield AuditFlag(kind, sentence, missing)


def _vague(instruction: str, change: MinedChange) -> Iterator[AuditFlag]:
    text = _REFERENCE.sub(" ", instruction).lower()
    words = set(re.findall(r"[^\W_]{2,}", text)) - _STOP_WORDS
    cites_an_issue = bool(_ISSUE.search(instruction))
    fewest = _FEWEST_WORDS_BESIDE_AN_ISSUE if cites_an_issue else _FEWEST_WORDS
    if len(words) < max(fewest, min(change.size, _LARGE_CHANGE_LINES) / _MOST_LINES_PER_WORD):
        sentence = (
            f"its instruction says too little: {count(len(words), 'telling word')} for a change of "
            f"{count(change.size, 'line')}"
        )
        if cites_an_issue:
            sentence += ", and an issue that the agent cannot read"
        yield AuditFlag("vague", sentence)
