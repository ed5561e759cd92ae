"""What a commit's tests demand that an agent could not know from the parent.

A demand is something that both the tests and the solution add: the tests then depend on a choice
that the solution made. Whether the instruction states it is for `flags` to ask.
"""

import keyword
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from threeclocks.authoring.audit.change import ChangedFile, MinedChange
from threeclocks.authoring.audit.tokens import CodeToken

_WORD = re.compile(r"[^\W\d]\w*")
# These read `ChangedFile.added_code`, in which a space follows each token.
_DEFINED = re.compile(
    r"\b(?:def|class|fn|func|function|struct|enum|trait|type|const|static|mod) (\w+) "
    r"|\bfunc \( [^()]*\) (\w+) |\b(?:self|this|exports) \. (\w+) [=:] (?!=)"
)
_PARAMETERS = re.compile(r"\bdef \w+ \( (.*?)\) (?:- > |: )|^(\w+ [:=] .*)")
_PARAMETER = re.compile(r"(?:^|, )(\w+) (?=[:=] )")
_OWN_NAME = re.compile(
    r"\b(?:def|class|for|as|let|let mut|const|var|fn|func|function) (\w+) "
    r"|(?<![(,.] )\b(\w+) (?:: )?= (?!=)"
)
_REACHED = re.compile(r"(?:\.|: :) (\w+) |[(,{] (\w+) (?:=|:) (?![=:])")
_UNQUALIFIED = re.compile(r"(?<!\. )(?<!: : )\b(\w+) ")
_IMPORT = re.compile(r"""\s*(import\b|.*\b(from |require\()["']|(\w+ )?"[\w./-]+"$)""")
_RAISED = re.compile(r"\b(?:raise|throw new) (?:\w+ \. )*(\w+) |\b([A-Z]\w*Warning) ")
_EXPECTED = re.compile(r"\b\w*(?:Error|Exception|Warning|Exit|Abort|BadParameter)\b")
_PLACEHOLDER = re.compile(r"\$?\{[^{}]*\}|%[-+#.\d]*[a-zA-Z]|\\[nrt]|\n")
_ORDINARY_NUMBERS = frozenset({"0", "1", "2", "3", "4", "5", "10", "0.0", "1.0"})
_KEYWORDS = frozenset(
    [*keyword.kwlist, "self", "cls", "let", "mut", "func", "const", "var", "true", "false", "nil"]
)
_SHORTEST_TEXT = 3
_WORDS_OF_A_PHRASE = 3


@dataclass(frozen=True)
class Demands:
    """What the tests rely on: new names, texts of several words, and single words or numbers."""

    names: Sequence[str]
    messages: Sequence[str]
    values: Sequence[str]


def demands(change: MinedChange) -> Demands:
    texts = _texts(change)
    messages = [*(text for text in texts if " " in text), *_reused_messages(change)]
    values = [*(text for text in texts if " " not in text), *_numbers(change)]
    names = sorted({*_names(change), *_exceptions(change), *_new_files(change)}.difference(values))
    return Demands(names, messages, values)


def normalized(text: str) -> str:
    """`text` without what differs between code, a pattern and prose that all mean one string."""
    return " ".join(re.sub(r"\\(?=\W)", "", text).split()).replace('"', "'").replace("`", "'")


def added(files: Iterable[ChangedFile], kind: str) -> set[str]:
    """The text of each token of this kind that the files add."""
    return {token.text for file in files for token in file.added if token.kind == kind}


def _groups(pattern: re.Pattern[str], files: Iterable[ChangedFile]) -> set[str]:
    matches = (match for file in files for match in pattern.finditer(file.added_code))
    return {group for match in matches for group in match.groups() if group}


def _names(change: MinedChange) -> Iterator[str]:
    """New names. One that the parent has elsewhere counts if the solution defines it anew."""
    reached = _groups(_REACHED, change.tests)
    used = (added(change.tests, "name") - _groups(_OWN_NAME, change.tests)) | reached
    for text in added(change.tests, "string"):
        if re.fullmatch(r"[\w.]*_[\w.]*", text):  # as given to mock.patch or getattr
            used.update(text.split("."))
    in_parent = set(_WORD.findall(change.parent_text))
    for file in change.source:
        new = added([file], "name") - set(_WORD.findall(file.before))
        if file.path.endswith((".go", ".rs")):
            # In these languages, a name that is always qualified (as in x.name) is a library's.
            new &= _groups(_UNQUALIFIED, change.source)
        defined = _groups(_DEFINED, [file])
        for parameters in _groups(_PARAMETERS, [file]):
            defined.update(reached.intersection(_PARAMETER.findall(parameters)))
        for name in (new & used) - _KEYWORDS:
            is_protocol = name.startswith("__") and name.endswith("__")
            if len(name) > 2 and not is_protocol and (name not in in_parent or name in defined):
                yield name


def _exceptions(change: MinedChange) -> set[str]:
    """The kinds of error that the solution starts to raise, and that the tests expect."""
    expected = set(filter(_EXPECTED.fullmatch, added(change.tests, "name")))
    removed = {token.text for file in change.source for token in file.removed}
    return (_groups(_RAISED, change.source) & expected) - removed - {"Error"}


def _new_files(change: MinedChange) -> Iterator[str]:
    """New modules that the tests import or lie in."""
    in_tests = added(change.tests, "name") | set(
        _WORD.findall(" ".join(added(change.tests, "string")))
    )
    tested_paths = {file.path for file in change.tests}
    for file in change.source:
        stem = posixpath.splitext(posixpath.basename(file.path))[0]
        # Go finds a package's files by itself, whatever they are called.
        is_imported = stem in in_tests and not file.path.endswith(".go")
        if file.path not in change.parent and (is_imported or file.path in tested_paths):
            yield stem


def _texts(change: MinedChange) -> list[str]:
    """The new texts that the solution writes out, and that the tests hold wholly or in part."""
    in_tests = {normalized(text).strip("^$") for text in added(change.tests, "string")}
    parent = normalized(change.parent_text)
    old_source = normalized("\n".join(file.before for file in change.source))
    shared = set()
    for file in change.source:
        lines = file.after.split("\n")
        own = (token for token in file.added if not _IMPORT.match(lines[token.lines[0]]))
        for piece in _pieces(own):
            for text in filter(None, (_shared(piece, text) for text in in_tests)):
                # Most single words are somewhere in any repository, so for those only the changed
                # files count as having told the agent.
                if text not in (parent if " " in text else old_source):
                    shared.add(text)
    return sorted(text for text in shared if not any(text in other for other in shared - {text}))


def _reused_messages(change: MinedChange) -> list[str]:
    """Messages that the changed source had, and that the tests now expect in a new case.

    The parent has their words, but does not tell which of its messages that case should give.
    """
    in_tests = [normalized(text) for text in added(change.tests, "string")]
    replaced = normalized(" ".join(token.text for file in change.tests for token in file.removed))
    return sorted(
        piece
        for piece in _pieces(token for file in change.source for token in file.old_tokens)
        if len(piece.split()) > _WORDS_OF_A_PHRASE
        and piece not in replaced
        and any(piece in text for text in in_tests)
    )


def _pieces(code: Iterable[CodeToken]) -> set[str]:
    """The fixed parts of the strings in some code."""
    literals = (token.text for token in code if token.kind == "string")
    parts = (part for literal in literals for part in _PLACEHOLDER.split(literal))
    pieces = (normalized(part).strip(" '.,:;()") for part in parts)
    return {piece for piece in pieces if len(piece) >= _SHORTEST_TEXT and _WORD.search(piece)}


def _shared(piece: str, tested: str) -> str | None:
    """What a test's string has of a piece of the solution's: either one whole, or a phrase."""
    if piece in tested and re.search(rf"(?<!\w){re.escape(piece)}(?!\w)", tested):
        return piece
    if " " in piece and len(tested) > 2 * _SHORTEST_TEXT and tested in piece:
        return tested
    words = piece.split()
    if len(words) > _WORDS_OF_A_PHRASE and " " in tested:
        for length in range(min(len(words), 12), _WORDS_OF_A_PHRASE - 1, -1):
            for start in range(len(words) - length + 1):
                if (phrase := " ".join(words[start : start + length])) in tested:
                    return phrase
    return None


def _numbers(change: MinedChange) -> list[str]:
    old = {token.text for file in change.source for token in file.old_tokens}
    in_tests = added(change.tests, "number")
    in_tests.update(re.findall(r"\d+", " ".join(added(change.tests, "string"))))
    return sorted((added(change.source, "number") & in_tests) - old - _ORDINARY_NUMBERS)
