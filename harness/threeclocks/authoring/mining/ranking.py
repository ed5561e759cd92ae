"""The order in which `--best` tries commits. It reads their diffs, and runs nothing."""

import math
from collections import Counter
from collections.abc import Sequence

from threeclocks.authoring.audit.flags import audit
from threeclocks.authoring.mining.candidate import Candidate

_SUBSTANTIAL_LINES = 40  # the score grows with the size of the change up to here
_SPRAWLING_LINES = 400  # and falls from here, since a larger change is seldom one task
_FLAG_FACTOR = 0.4  # for each flag of the audit
_REPEAT_FACTOR = 0.85  # for each earlier choice that is mainly about the same file


def best_first(candidates: Sequence[Candidate], *, has_writer: bool) -> list[Candidate]:
    """Substantial and unflagged commits first, spread over the files. Ties go to the newest.

    With a writer, what is wrong with a commit's message will be mended, and does not count.
    """
    scores, main_files = [], []
    for candidate in candidates:
        change = candidate.change()
        flags = audit(candidate.instruction, change)
        if has_writer:
            flags = [flag for flag in flags if not flag.is_about_the_instruction]
        score = math.log1p(min(change.size, _SUBSTANTIAL_LINES)) * _FLAG_FACTOR ** len(flags)
        scores.append(score * min(1, _SPRAWLING_LINES / max(change.size, 1)))
        main_file = max(change.source, key=lambda file: file.size, default=None)
        main_files.append(main_file.path if main_file else "")
    chosen: Counter[str] = Counter()
    waiting, ordered = list(range(len(candidates))), []
    while waiting:
        best = max(waiting, key=lambda at: scores[at] * _REPEAT_FACTOR ** chosen[main_files[at]])
        waiting.remove(best)
        chosen[main_files[best]] += 1
        ordered.append(candidates[best])
    return ordered
