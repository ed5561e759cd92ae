"""The errors that reach a user as a message, with no traceback."""

import difflib
from collections.abc import Iterable

# By difflib's ratio. "secs" is this near to "seconds", and "timeout" is not to "attempts".
_NEAR = 0.7
_MOST_LISTED = 60  # more than any table has keys; a list of files or runs may be longer


class BadInput(Exception):
    """Something that the user can fix. The message says where, and how. Exit status 2."""


def near_match(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` misspells or abbreviates, if there is one."""
    names = sorted(choices)
    by_lower = {name.lower(): name for name in names}
    if close := difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=_NEAR):
        return by_lower[close[0]]
    longer = [name for name in names if len(word) > 2 and name.lower().startswith(word.lower())]
    return longer[0] if len(longer) == 1 else None


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence for a `word` that is not among `choices`: the one that is near, or all of them."""
    names = sorted(choices)
    if not names:
        return "There are none."
    if (match := near_match(word, names)) is not None:
        return f"Did you mean '{match}'?"
    if len(names) > _MOST_LISTED:
        more = len(names) - _MOST_LISTED
        return f"Choose from: {', '.join(names[:_MOST_LISTED])} and {more:,} more."
    return f"Choose from: {', '.join(names)}."
