"""Whether a negation governs a match in a sentence. It reads English, by the words around it.

"Not 35 days" and "do not convert to cents" deny. "Not kept beyond 35 days" sets a limit, and "did
not have write access" tells what was lacking. Any doubt is settled for the work.
"""

import re

_REACH = 200  # characters to each side
_NEGATION = r"(?:\bnot|n't|\bcannot|\bnever|\bno longer|\bno need|\bneither|\bnor)"
# Words that a negation reaches through.
_FILLERS = (
    r"(?:(?:a|an|the|be|been|being|to|in|at|on|for|ever|even|actually|really|exactly|"
    r"version|called|named)\s+)*"
)
# After one of these the negation sets a limit, or cancels itself, and the match stands.
_STANDS = (
    r"only|just|merely|than|until|till|before|after|beyond|past|over|under|above|below|within|"
    r"without|unless|except|but|exceed\w*|more|less|fewer|longer|later|earlier|"
    r"forg[eo]t\w*|fail\w*|miss\w*|omit\w*|skip\w*|neglect\w*|hesitate|hard|difficult|"
    r"because|since|so|and|which|that|when|while|if"
)
_WORD = rf"(?!(?:{_STANDS})\b)[a-z]+\s+"
# What may stand between a negation and the match that it governs.
_BETWEEN = "|".join(
    (
        "",
        r"(?:us(?:e|es|ed|ing)|sets?|pass(?:es|ed)?|calls?|choose|picks?|takes?|means?|"
        r"equals?|lasts?|costs?|need to|have to)\s+",
        rf"{_WORD}(?:(?:the|a|an|any|your|all)\s+)?(?:{_WORD})?(?:to|into|as)\s+",
        rf"{_WORD}(?:in|at)\s+",
        r"(?:kept|keeps?|retain\w*|stor\w+|held|valid)\s+for\s+",
        r"(?:caused|triggered|introduced|approved|authori[sz]ed|signed|owned|made)\s+by\s+",
    )
)
_OPENING_MARKS = r"""["'(`$€£]*"""
# A pattern may match only a word's tail, such as the number in "v2.41".
_GOVERNED = re.compile(
    rf"{_NEGATION}\s+{_FILLERS}(?:{_BETWEEN}){_FILLERS}{_OPENING_MARKS}v?$", re.IGNORECASE
)
# "Did not expire on 6 May" denies a date, whereas "does not run on db-1" names a place.
_GOVERNED_DATE = re.compile(rf"{_NEGATION}\s+{_FILLERS}{_WORD}on\s+$", re.IGNORECASE)
# "If you do not convert to cents" and "amounts that are not in cents" describe the wrong case, and
# "why not" proposes. This matches the text before such a negation.
_SUPPOSED = re.compile(
    r"(?:\b(?:if|when|whenever|unless|whether)\b(?:(?!\bthen\b)[^,.;:!?|])*"
    r"|\b(?:that|who|which)\s+(?:is|are|was|were|do|does|did|has|have)\s*|\bwhy\s+)$",
    re.IGNORECASE,
)
# "Anything other than 35 days is wrong" does not call 35 days wrong.
_COMPARED = re.compile(
    r"\b(?:than|but|except|beyond|past|over|under|above|below|before|after|without)\s+"
    rf"{_OPENING_MARKS}$",
    re.IGNORECASE,
)
_PREPOSITION = re.compile(r"(?:to|into|as|in|at|for|by)\s+", re.IGNORECASE)
_CALLED_WRONG = re.compile(
    r"""["')`]*\s+(?:is|are|was|were|would be)(?:\s+(?:wrong|incorrect|false)|"""
    r"(?:n't|\s+not)\s+(?:correct|right|true|the (?:answer|case)))\b",
    re.IGNORECASE,
)
_REMOVAL = r"\b(?:avoid\w*|remov(?:e|ed|ing)|delet(?:e|ed|ing)|drop(?:ped|ping)?|deprecated)"
# "Replace it with a policy" warns, whereas "replace the policy with it" does not.
_REPLACED = re.compile(rf"\breplac(?:e|ing)\s+{_FILLERS}{_OPENING_MARKS}$", re.IGNORECASE)
_WARNED_OF = re.compile(
    rf"(?:{_NEGATION}|\bno|{_REMOVAL}:?|\bstop|\binstead of|\brather than|\bwithout)"
    rf"\s+(?:{_WORD}){{0,5}}{_OPENING_MARKS}[\w.]*\(?$",
    re.IGNORECASE,
)
# "Do not remove it" and "never call without it" insist on it.
_INSISTED_ON = re.compile(
    rf"{_NEGATION}\s+(?:{_REMOVAL}|(?:{_WORD}){{0,4}}without)\s+{_FILLERS}{_OPENING_MARKS}$",
    re.IGNORECASE,
)
_RULED_OUT = re.compile(
    r"""["')`:]*\s+(?:(?:argument|parameter|option|flag|setting|keyword|\|)\s+)?"""
    r"(?:(?:is|are|was|were|does|do|must|should|may|can|ca|will|wo)(?:n't|not|\s+not|\s+never)"
    r"(?!\s+(?:optional|be (?:omitted|removed|dropped)))|(?:is |are )?no longer|"
    r"(?:(?:is|are|was|were|has been|have been) )?(?:now )?(?:removed|dropped|deprecated|gone))\b",
    re.IGNORECASE,
)


def is_denied(match: re.Match[str]) -> bool:
    """Whether the sentence clearly says that the match is not so."""
    before, after = _sides(match)
    if preposition := _PREPOSITION.match(match[0]):
        before += preposition[0]
    negation = _GOVERNED.search(before)
    if not negation and match[0][:1].isdigit():
        negation = _GOVERNED_DATE.search(before)
    if negation and not _SUPPOSED.search(before[: negation.start()]):
        return True
    return bool(_CALLED_WRONG.match(after)) and not _COMPARED.search(before)


def may_be_denied(match: re.Match[str]) -> bool:
    """Whether the sentence denies the match, or probably only warns against it."""
    before, after = _sides(match)
    if _INSISTED_ON.search(before):
        return False
    warned_of = _WARNED_OF.search(before) or _REPLACED.search(before) or _RULED_OUT.match(after)
    return bool(warned_of) or is_denied(match)


def _sides(match: re.Match[str]) -> tuple[str, str]:
    text, (start, end) = match.string, match.span()
    return text[max(start - _REACH, 0) : start], text[end : end + _REACH]
