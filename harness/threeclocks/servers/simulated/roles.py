"""Which reply of its script the simulated model gives, in the role in which it is called.

It keeps nothing between requests. So its summary says how many replies it stands for.
"""

import itertools
import json
import re
from collections.abc import Sequence

from threeclocks.servers.simulated.scripts import Script, ScriptedCall, ScriptedReply
from threeclocks.servers.simulated.wire import Prompt
from threeclocks.spans import mcp_names, names

_FILLER = ("the ", "sim ", "has ", "but ", "one ", "job ", "for ", "now ")
_SUMMARY_TOKENS = 400
_SUMMARISED = re.compile(r"\(a simulated summary of (\d+) replies\)")
_REPLY_IN_TRANSCRIPT = re.compile(r"^<reply>\n(.*?)^</reply>$", re.MULTILINE | re.DOTALL)
_PLAN = "1. Read the files that the task names. 2. Make the change. 3. Check it."
_START_AGAIN = ScriptedReply(
    text="I am simulated, and can only play my own script from its start.",
    call=(
        ScriptedCall(tool="bash", arguments={"command": "git reset -q --hard && git clean -fdq"}),
    ),
)


def reply_to(scripts: dict[str, Script], prompt: Prompt, filler_tokens: int) -> ScriptedReply:
    """The next reply. With no script for the task, it is filler."""
    opening = prompt.opening
    if opening.startswith(names.JUDGE_OPENING):
        return _verdict(opening)
    wants_summary = prompt.wants_compaction or names.COMPACT_OPENING in prompt.told
    known = [instruction for instruction in scripts if instruction.strip() in opening]
    if not known:
        return _summary(0) if wants_summary else ScriptedReply(text=_filler(filler_tokens))
    script = scripts[max(known, key=len)]
    if opening.startswith(names.REVIEW_OPENING):
        return _nth(script.review, prompt.turn, "APPROVE")
    if opening.startswith(names.PLAN_OPENING):
        return _nth(script.plan, prompt.turn, _PLAN)
    if opening.startswith(names.ADVICE_OPENING):
        return ScriptedReply(text=script.advice)
    replies = [reply for reply in script.reply if _is_played(reply, prompt)]
    turn = _replies_before(opening) + prompt.turn
    if opening.startswith(names.TAKE_OVER_OPENING) and not _was_same_script(replies, opening):
        if prompt.turn == 0:
            return _START_AGAIN
        turn = prompt.turn - 1
    if wants_summary:
        return _summary(turn)
    reply = _nth(replies, turn, "I have nothing to add.")
    calls = tuple(
        call.model_copy(update={"tool": _offered_as(call.tool, prompt)}) for call in reply.call
    )
    return reply.model_copy(update={"call": calls})


def _verdict(request: str) -> ScriptedReply:
    """A simulated judge cannot read, so it finds every item met, and quotes the work's start."""
    work = re.search(r"(?m)^<work-\w+>\n\s*(.+)", request)
    rubric = request.rpartition("<rubric>")[2].partition("</rubric>")[0]
    met = {"quotes": [work[1] if work else ""], "reason": "I am simulated.", "met": True}
    items = [{"name": item["name"], **met} for item in json.loads(rubric)]
    return ScriptedReply(text=json.dumps({"items": items}))


def _nth(replies: Sequence[ScriptedReply], turn: int, afterwards: str) -> ScriptedReply:
    return replies[turn] if turn < len(replies) else ScriptedReply(text=afterwards)


def _filler(tokens: int) -> str:
    return "".join(itertools.islice(itertools.cycle(_FILLER), tokens))


def _summary(replies: int) -> ScriptedReply:
    return ScriptedReply(
        text=f"(a simulated summary of {replies} replies) {_filler(_SUMMARY_TOKENS)}"
    )


def _replies_before(opening: str) -> int:
    """How many replies a conversation's opening stands for, in a summary or in a transcript."""
    summarised = max(map(int, _SUMMARISED.findall(opening)), default=0)
    return max(summarised, _handed_over(opening))


def _handed_over(opening: str) -> int:
    """How many replies the transcripts in an opening stand for, if it has any."""
    transcript, _, _ = opening.rpartition("</transcript>")
    counts = [0]
    # A summary stands for all that precedes it, and the replies that follow are added to it.
    for part in re.split(r"(?=\(a simulated summary of)", transcript):
        summary = _SUMMARISED.match(part)
        counts.append(int(summary[1] if summary else 0) + len(_REPLY_IN_TRANSCRIPT.findall(part)))
    return max(counts)


def _was_same_script(replies: Sequence[ScriptedReply], opening: str) -> bool:
    """Whether the model that handed over was playing this same script."""
    shown, turns = _REPLY_IN_TRANSCRIPT.findall(opening), _handed_over(opening)
    if turns > len(replies):
        return False
    for own, text in zip(reversed(replies[:turns]), reversed(shown), strict=False):
        arguments = (json.dumps(call.arguments, ensure_ascii=False) for call in own.call)
        if not all(part in text for part in (own.text, *arguments)):
            return False
    return True


def _is_played(reply: ScriptedReply, prompt: Prompt) -> bool:
    if reply.with_tool and not _is_offered(reply.with_tool, prompt):
        return False
    return not (reply.without_tool and _is_offered(reply.without_tool, prompt))


def _is_offered(tool: str, prompt: Prompt) -> bool:
    name = _offered_as(tool, prompt)
    # Claude Code only lists an MCP tool's name, until the model asks for its schema.
    return name in prompt.tools or (name != tool and name in prompt.opening)


def _offered_as(tool: str, prompt: Prompt) -> str:
    """A script names an MCP tool as the views do, SERVER.TOOL."""
    server, dot, name = tool.partition(".")
    if not dot:
        return tool
    in_namespace = f"mcp__{server.replace('-', '_')}.{name}"
    return in_namespace if in_namespace in prompt.tools else mcp_names.for_model(server, name)
