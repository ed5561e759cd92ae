"""Puts a mined task's own tests into Rust source files, in place of those that they have.

    inline_tests.py

inline.json, beside this script, maps each file's path to the text of its tests.
"""

from __future__ import annotations

import json
import re
from pathlib import Path

# Brackets and semicolons, and all that may hold one without meaning it.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|[][(){};]""",
    re.DOTALL,
)
_FOR_TESTS = re.compile(r"#\[cfg\((?:all\((?:[^()]*,\s*)?)?test\b")
_TEST_FUNCTION = re.compile(r"#\[(?:\w+::)?test\b")
_MODULE = re.compile(r"\bmod\s+\w+\s*[{;]")


def split(source: str) -> tuple[str, str]:
    """A file without its top-level test modules and test functions, and then those alone."""
    code: list[str] = []
    tests: list[str] = []
    start = depth = read_to = 0
    header = ""  # the item up to its body, without comments and strings
    for token in _TOKEN.finditer(source):
        text = token[0]
        is_punctuation = len(text) == 1
        if not header.endswith("{"):
            header += source[read_to : token.start()] + (text if is_punctuation else " ")
        read_to = token.end()
        if not is_punctuation:
            continue
        if text in "([{":
            depth += 1
        elif text in ")]}":
            depth -= 1
        is_inner_attribute = text == "]" and header.lstrip().startswith("#!")
        if depth == 0 and (text in "};" or is_inner_attribute):
            (tests if _is_test(header) else code).append(source[start:read_to])
            start, header = read_to, ""
    return "".join(code) + source[start:], "".join(tests)


def _is_test(header: str) -> bool:
    if "#[macro_use]" in header:  # it must stay above the code that uses its macros
        return False
    is_test_module = _FOR_TESTS.search(header) and _MODULE.search(header)
    return bool(is_test_module or _TEST_FUNCTION.search(header))


def main() -> None:
    tests_by_path = json.loads(Path(__file__).with_name("inline.json").read_bytes())
    for name, tests in tests_by_path.items():
        path = Path(name)
        if not path.is_file():
            continue
        code, own_tests = split(path.read_text("utf-8", "replace"))
        if own_tests.strip() != tests.strip():  # writing it would have it compiled again
            path.write_text(f"{code}\n{tests}\n", "utf-8")


if __name__ == "__main__":
    main()
