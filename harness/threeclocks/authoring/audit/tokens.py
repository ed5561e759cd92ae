"""The names, strings and numbers in code, read alike for every language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

_NOT_CODE = re.compile(
    r"(^|/)(docs?|\.github|changelog\.d|news)/|\.(md|rst|txt|adoc|png|svg|lock)$"
    r"|(^|/)(\.[^/]*|[A-Z_-]+)$"
)
_SLASH_COMMENTS = re.compile(r"\.(rs|go|[cm]?[jt]sx?|c|h|cc|cpp|hpp|java|kt|cs|swift|scala|php)$")
_HASH_COMMENTS = re.compile(r"\.(pyi?|sh|bash|bats|rb|pl|toml|cfg|ini)$")
_QUOTED = r'''"(?:\\.|[^"\\])*"'''
_SINGLE_QUOTED = r"'(?:\\.|[^'\\\n])*'"
_TRIPLE_QUOTED = r""""{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"""
_REST = r"(?P<number>\b\d[\w.]*)|(?P<name>[^\W\d]\w*)|(?P<other>\S)"
_SLASHES = r"(?P<comment>//[^\n]*|/\*.*?\*/)"
# A regular expression literal, which is how JavaScript's tests often match a message.
_PATTERN_LITERAL = r"(?:(?<=[(,=:] )|(?<=\())/(?:\\.|[^/\\\n])+/"
_HASH = re.compile(
    rf"(?P<comment>#[^\n]*)|(?P<string>[rbfRBF]{{0,2}}(?:{_TRIPLE_QUOTED}|{_QUOTED}"
    rf"|{_SINGLE_QUOTED}))|{_REST}",
    re.DOTALL,
)
_RUST = re.compile(
    rf"""{_SLASHES}|(?P<string>b?r(?P<hashes>#*)".*?"(?P=hashes)|{_QUOTED}|'\\?.')|{_REST}""",
    re.DOTALL,
)
_SLASH = re.compile(
    rf"{_SLASHES}|(?P<string>{_QUOTED}|{_SINGLE_QUOTED}|`[^`]*`|{_PATTERN_LITERAL})|{_REST}",
    re.DOTALL,
)
_QUOTES = re.compile(r"""[rbfRBF]*#*("{3}|'{3}|["'`/])(.*)\1#*""", re.DOTALL)


@dataclass(frozen=True)
class CodeToken:
    kind: Literal["name", "string", "number", "other"]
    text: str  # of a string: without its quotes
    lines: range  # counted from 0


def is_code(path: str) -> bool:
    """Whether a file is more than documentation or a tool's settings."""
    return not _NOT_CODE.search(path)


def tokens(path: str, text: str) -> Iterator[CodeToken]:
    """A file's tokens, without comments and docstrings. Each line of a data file is a string."""
    if path.endswith(".rs"):
        pattern = _RUST
    elif _SLASH_COMMENTS.search(path):
        pattern = _SLASH
    elif _HASH_COMMENTS.search(path):
        pattern = _HASH
    else:
        for number, content in enumerate(text.split("\n")):
            if content.strip():
                yield CodeToken("string", content.strip(), range(number, number + 1))
        return
    line, read_to, previous = 0, 0, ":"
    for match in pattern.finditer(text):
        gap, word = text[read_to : match.start()], match[0]
        line += gap.count("\n")
        lines = range(line, line + word.count("\n") + 1)
        line, read_to = lines[-1], match.end()
        if match["comment"]:
            continue
        if quoted := match["string"] and _QUOTES.fullmatch(word):
            is_first_token = match.start() == len(gap)
            starts_a_line = is_first_token or "\n" in gap
            is_docstring = len(quoted[1]) == 3 and starts_a_line and previous not in "=(,[+"
            if not is_docstring:
                yield CodeToken("string", quoted[2], lines)
        elif match["name"]:
            yield CodeToken("name", word, lines)
        else:
            yield CodeToken("number" if match["number"] else "other", word, lines)
        previous = word
