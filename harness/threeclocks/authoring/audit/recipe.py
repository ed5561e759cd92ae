"""Signs that an instruction gives away how to make the change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.authoring.audit.change import MinedChange
from threeclocks.authoring.audit.demands import added, normalized
from threeclocks.text import listed

_FEWEST_NAMES = 2
_SHORTEST_QUOTED_LINE = 20
# Only what looks like code: a plain word is in an instruction for its meaning.
_CODE_WORD = re.compile(r"\b(?:\w*_\w+|[a-z]+[A-Z]\w*)\b")
# An instruction has to give the interface.
_SIGNATURE = re.compile(r"\s*(pub |export |async )*(def|fn|func|class|function|type)\b")
_PAST_TENSE = re.compile(r"\b(?:[a-z]{2,}ed|was|were)\b")
# These verbs are about code. Those about behaviour, such as "raise" and "return", are not here.
_FIX = re.compile(
    r"(?:Fix|Solution):|(?:Fix|Fixed|Solve|Solved|This fixes) (?:this |it |that )?by\b"
    r"|(?:Cache|Call|Compute|Copy|Extend|Guard|Move|Pass|Reorder|Replace|Route|Skip|Store|Switch"
    r"|Track|Use|Wrap) "
)


@dataclass(frozen=True)
class RecipeSign:
    sign: str  # a clause for the flag's sentence
    evidence: Sequence[str]


def find_recipe(instruction: str, change: MinedChange) -> RecipeSign | None:
    """The strongest sign, if there is one."""
    tested = normalized("\n".join(file.after for file in change.tests))
    if lines := _quoted_lines(instruction, change, tested):
        return RecipeSign(f"it has the solution's {listed(lines, 2, '; ')}", lines)
    if names := _inner_names(instruction, change, tested):
        return RecipeSign(f"only the solution needs {listed(names, 5)}", names)
    if places := _places_to_edit(instruction, change, tested):
        return RecipeSign(f"it says to edit {listed(places, 5)}", places)
    if sentence := _fix_after_a_cause(instruction):
        return RecipeSign(f'it gives the cause, and then says "{listed([sentence])}"', [sentence])
    return None


def _quoted_lines(instruction: str, change: MinedChange, tested: str) -> list[str]:
    """The solution's lines that the instruction quotes, if they are at least a third of them."""
    said = normalized(instruction)
    lines: set[str] = set()
    for file in change.source:
        text = file.after.split("\n")
        code = (text[token.lines[0]] for token in file.added if token.kind == "other")
        lines.update(normalized(line) for line in set(code) if not _SIGNATURE.match(line))
    long_lines = [line for line in lines if len(line) >= _SHORTEST_QUOTED_LINE]
    quoted = sorted(line for line in long_lines if line in said and line not in tested)
    return quoted if 3 * len(quoted) >= len(long_lines) else []


def _inner_names(instruction: str, change: MinedChange, tested: str) -> list[str]:
    """The names and files in the instruction that only the solution needs, if there are several."""
    code_words = set(_CODE_WORD.findall(instruction))
    inner = (code_words & added(change.source, "name")) - set(re.findall(r"\w+", tested))
    invented = [name for name in inner if name not in change.parent_text]
    private = [name for name in inner if name.startswith("_") and not name.endswith("__")]
    file_names = (file.path.rpartition("/")[2] for file in change.source)
    files = [name for name in file_names if name in instruction and name not in tested]
    names = sorted({*invented, *private, *files})
    fewest = _FEWEST_NAMES if invented else _FEWEST_NAMES + 1
    return names if len(names) >= fewest else []


def _places_to_edit(instruction: str, change: MinedChange, tested: str) -> list[str]:
    """The inner functions that the solution edits and the instruction's body names.

    Whoever reports a fault names what they called, as the tests do. Whoever has found its cause
    names what they edited. A subject line may name either, and does not say how.
    """
    subject, _, body = instruction.strip().partition("\n")
    edited = {name for file in change.source for name in file.edited_functions}
    named = set(_CODE_WORD.findall(body)) - set(_CODE_WORD.findall(subject))
    inner = (named & edited) - set(re.findall(r"\w+", tested))
    return sorted(name for name in inner if not name.endswith("__"))


def _fix_after_a_cause(instruction: str) -> str | None:
    """A sentence that says how to fix the code, after some that say what the code did.

    That is the usual form of a good commit message. A request is in the present tense.
    """
    body = instruction.strip().partition("\n")[2]
    past_verbs = 0
    for sentence in re.split(r"(?<=\.)\s+|\n\s*\n", body.strip()):
        if past_verbs > 1 and _FIX.match(sentence):
            return " ".join(sentence.split())
        past_verbs += len(_PAST_TENSE.findall(sentence))
    return None
