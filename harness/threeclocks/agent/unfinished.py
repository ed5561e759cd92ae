"""What the model and the user are told of a reply that is cut, refused or unexplained."""

from threeclocks.models.reply import Reply
from threeclocks.spans.names import Ending

MOST_IN_A_ROW = 3
RUNS_NO_TOOLS = (Ending.OUTPUT_CAP, Ending.CONTEXT_FULL, Ending.REFUSED)
# Stop reasons that end a reply as the output cap does, but that no `max_tokens` would lift.
_PROVIDER_LIMITS = ("max_messages", "reasoning_deadline_exceeded")


def may_not_be_final(reply: Reply) -> bool:
    """Whether a complete reply with no tool call gives reason to doubt that the agent is done."""
    return reply.seems_partial or not reply.text.strip()


def notice(reply: Reply) -> str:
    """What the model is told of a reply that did not count as its last."""
    not_run = " None of its tool calls was run." if reply.tool_calls else ""
    match reply.ending:
        case Ending.OUTPUT_CAP | Ending.CONTEXT_FULL:
            return (
                f"Your last reply was cut off at the limit on output tokens.{not_run} "
                "Go on in smaller steps: think less, and write a long file in parts."
            )
        case Ending.REFUSED:
            return (
                f"Your last reply ended in a refusal, and was discarded.{not_run} "
                "Go on with the task if you can."
            )
        case Ending.COMPLETE if reply.seems_partial:
            return (
                "Part of your last reply seems to be lost, and no tool call arrived. Go on with "
                "the task, or give your whole final reply again if you are done."
            )
        case Ending.COMPLETE:
            return (
                "Your last reply was empty, or held thinking alone. Go on with the task, or give "
                "your final reply if you are done."
            )
        case _:
            return (
                "Your last reply may have been cut short. Go on with the task, or give your whole "
                "final reply again if you are done."
            )


def limit(reply: Reply, cap: int | None) -> str:
    """The trial's reason when `reply` is one too many. `cap` is the request's cap on output."""
    after = f"after {MOST_IN_A_ROW} unfinished replies in a row"
    if reply.ending is Ending.REFUSED:
        return f"the model or its provider refused, {after}"
    if reply.stop_reason in _PROVIDER_LIMITS:
        return f"the provider's limit was reached ({reply.stop_reason}), {after}"
    if cap is None:
        return f"the server's own output cap was reached (the arm sets no max_tokens), {after}"
    return f"the output cap of {cap} tokens (max_tokens) was reached, {after}"


def unknown_reason(reply: Reply) -> str:
    """The trial's reason when replies keep ending in a way that we do not know."""
    return (
        f"after {MOST_IN_A_ROW} unfinished replies in a row, the finish reason "
        f"{str(reply.stop_reason)[:80]!r} does not say whether the agent is done"
    )
