"""What was said in a trial: prompts, replies, tool calls, and their output."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from threeclocks.analysis.trial.attributes import attribute
from threeclocks.analysis.trial.results import TranscriptMessage
from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.text import well_formed

Said = tuple[str, str | None, str]  # a message's kind, its tool and its text


def transcript(spans: Sequence[Span]) -> tuple[TranscriptMessage, ...]:
    """The messages of all the spans, in order of time."""
    timed = [(span.start_ns, span, said) for span in spans for said in _conversation(span)]
    timed += [(span.end_ns, span, said) for span in spans for said in _printed_output(span)]
    timed.sort(key=lambda entry: entry[0])
    return tuple(
        TranscriptMessage(
            attribute(span, names.AGENT, str), attribute(span, names.ATTEMPT, int), *said
        )
        for _, span, said in timed
    )


def messages_of(span: Span) -> list[Said]:
    """The messages of one span."""
    return [*_conversation(span), *_printed_output(span)]


def _conversation(span: Span) -> Iterator[Said]:
    attributes = span.attributes
    if names.SYSTEM_INSTRUCTIONS in attributes:
        for part in _json_objects(span, names.SYSTEM_INSTRUCTIONS):
            yield _said("system", part.get("content", ""))
    if names.INPUT_MESSAGES in attributes:
        for part in _parts(span, names.INPUT_MESSAGES):
            yield _said("user", part.get("content", ""))
    if names.OUTPUT_MESSAGES in attributes:
        for part in _parts(span, names.OUTPUT_MESSAGES):
            kind = well_formed(str(part.get("type", "text")))
            if kind == "tool_call":
                yield _said(kind, part.get("arguments", ""), part.get("name"))
            elif part.get("content"):
                yield _said(kind, part["content"])
    if (result := attribute(span, names.TOOL_RESULT, str)) is not None:
        yield _said("tool_result", result, attributes.get(names.TOOL))
    if error := attribute(span, names.ERROR_MESSAGE, str):
        yield _said("error", error)


def _printed_output(span: Span) -> list[Said]:
    """What an external agent's command printed, which is known only when it has ended."""
    output = attribute(span, names.AGENT_OUTPUT, str)
    return [_said("output", output)] if output and output.strip() else []


def _said(kind: str, content: object, tool: object = None) -> Said:
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    return kind, well_formed(str(tool)) if tool else None, well_formed(text)


def _parts(span: Span, key: str) -> Iterator[dict[str, Any]]:
    """The parts of each message in an attribute. A message that lists none is its own only part."""
    for message in _json_objects(span, key):
        parts = message.get("parts", [message])
        if not isinstance(parts, list):
            parts = [parts]
        for part in parts:
            yield part if isinstance(part, dict) else {"content": part}


def _json_objects(span: Span, key: str) -> list[dict[str, Any]]:
    """The list of objects that an attribute holds as JSON.

    Other text, such as JSON that redacting a key has broken, is kept as one object's content.
    """
    text = attribute(span, key, str)
    if text is None:
        return []
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        parsed = None
    if isinstance(parsed, list) and all(isinstance(item, dict) for item in parsed):
        return parsed
    return [{"content": text}]
