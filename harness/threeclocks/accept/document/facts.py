"""The criteria `facts` and `never`: what the document must state, and what it must not."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from threeclocks.accept.document.denial import is_denied, may_be_denied
from threeclocks.accept.document.markdown import ParsedDocument, Passage, plain
from threeclocks.accept.finding import Finding
from threeclocks.spec.task import Fact
from threeclocks.text import count, listed

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_MOST_ALTERNATIVES = 3
_MOST_MATCHES = 50  # of one fact in one passage, which bounds the work on a hostile document


def pattern(text: str) -> re.Pattern[str]:
    """A task's regular expression, compiled to ignore case and typography."""
    # A typographic hyphen stays: inside [...] a plain one would mean a range.
    typed = re.sub("[^\u2010\u2011]+", lambda part: plain(part[0]), text)
    return re.compile(typed, re.IGNORECASE | re.MULTILINE)


def stating(fact: Fact, document: ParsedDocument) -> list[Passage]:
    """The passages that state `fact`, other than by denying it or in a row of guesses."""
    says = pattern(fact.says)
    sentences = _sentence_variants(document)
    return [
        passage
        for passage in document.passages
        if any(
            not _is_guess(match, sentences) and not is_denied(match)
            for match in itertools.islice(says.finditer(passage.text), _MOST_MATCHES)
        )
    ]


def check_facts(facts: Sequence[Fact], document: ParsedDocument) -> Finding:
    """Whether the document states each fact, and not as one guess among several."""
    missing, hedged = [], []
    for fact in facts:
        matches = list(_matches(fact.says, document))
        if not matches:
            missing.append(f"'{fact.name}' is not stated (nothing matches {fact.says})")
        elif all(map(is_denied, matches)):
            missing.append(f"'{fact.name}' is only denied")
        elif not stating(fact, document):
            hedged.append(f"'{fact.name}' is only one in a list of values")
        elif (rivals := _rivals(fact, facts, document)) > fact.max_rivals:
            named = count(rivals, "rival value")
            hedged.append(f"'{fact.name}' stands beside {named} (max_rivals = {fact.max_rivals})")
    total = count(len(facts), "fact")
    if not missing and not hedged:
        return Finding("facts", True, f"{total} stated")
    hints = [f"{len(missing)} of {total} missing or wrong"] if missing else []
    if hedged:
        hints.append(f"{len(hedged)} of {total} given among other values, not as one answer")
    return Finding("facts", False, listed(missing + hedged, between="; "), "; ".join(hints))


def check_never(patterns: Sequence[str], document: ParsedDocument) -> Finding:
    """Whether the document states none of the patterns. It may warn against one."""
    stated = [text for text in patterns if not all(map(may_be_denied, _matches(text, document)))]
    total = count(len(patterns), "forbidden statement")
    if not stated:
        return Finding("never", True, f"none of {total} made")
    hint = f"the document makes {len(stated)} of {total}"
    return Finding("never", False, f"the document states {listed(stated)}", hint)


def _matches(text: str, document: ParsedDocument) -> Iterator[re.Match[str]]:
    for passage in document.passages:
        yield from pattern(text).finditer(passage.text)


def _rivals(fact: Fact, facts: Sequence[Fact], document: ParsedDocument) -> int:
    """How many wrong values are named, and not denied. What states another fact is not one."""
    if not fact.rivals:
        return 0
    values: set[str] = set()
    for passage in document.passages:
        rest = passage.text
        for other in facts:
            rest = pattern(other.says).sub("\0", rest)
        for rival in fact.rivals:
            matches = pattern(rival).finditer(rest)
            values.update(match[0].lower() for match in matches if not is_denied(match))
    return len(values)


_Variants = dict[tuple[str, str], set[str]]


@functools.lru_cache(maxsize=1)  # each fact of a document asks for the same
def _sentence_variants(document: ParsedDocument) -> _Variants:
    """The numbers of sentences that differ in nothing else, by the words around the number."""
    variants = defaultdict(set)
    for passage in document.passages:
        for number in _NUMBER.finditer(passage.text):
            variants[_around(number)].add(number[0])
    return variants


def _around(number: re.Match[str]) -> tuple[str, str]:
    """The words of its sentence before a number, and those after it."""
    text, (start, end) = number.string, number.span()
    before = re.split(r"[.!?;] ", text[max(start - 120, 0) : start])[-1]
    after = re.split(r"[.!?;](?: |$)", text[end : end + 120])[0]
    return before.strip().lower(), after.strip().lower()


def _is_guess(match: re.Match[str], variants: _Variants) -> bool:
    """Whether its number is one of many: `7, 14, 30, 35 or 90 days`, or a sentence for each."""
    start, end = match.span()
    near = list(_NUMBER.finditer(match.string, max(start - 400, 0), end + 400))
    own = [at for at, number in enumerate(near) if number.start() < end and number.end() > start]
    if not own:
        return False
    if any(len(variants.get(_around(near[at]), ())) > _MOST_ALTERNATIVES + 1 for at in own):
        return True
    # Between two guesses there is nothing but the fact's own words, such as its unit.
    joining = {"or", "and", "maybe", "perhaps", *_words(match[0])}
    joining |= {f"{word}s" for word in joining} | {word.removesuffix("s") for word in joining}
    leftwards, rightwards = near[own[0] :: -1], near[own[-1] :]
    neighbours = [*_listed_with(leftwards, joining), *_listed_with(rightwards, joining)]
    other_values = {value for value, _ in neighbours}
    has_or = any("or" in words for _, words in neighbours)
    return len(other_values) > (1 if has_or else _MOST_ALTERNATIVES)


def _listed_with(
    numbers: Sequence[re.Match[str]], joining: set[str]
) -> Iterator[tuple[str, set[str]]]:
    """The numbers that follow the first in one list, each with the words that join it on."""
    for previous, number in itertools.pairwise(numbers):
        left, right = sorted((previous, number), key=re.Match.start)
        gap = number.string[left.end() : right.start()].lower()
        words = _words(gap)
        if not words <= joining or not re.fullmatch(r"[\w\s,;/%$€£]+", gap):
            return
        yield number[0], words


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", text.lower()))
