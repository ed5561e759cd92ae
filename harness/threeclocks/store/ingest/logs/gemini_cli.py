"""Gemini CLI's logs: tmp/PROJECT/chats/session-*.jsonl, or one JSON object in older releases.

A message is appended again whenever it changes. It is stamped when its reply has ended, and its
tools when the last of them has.
"""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from threeclocks.spans.kinds import TOOL_KINDS, of_tool, tool_name
from threeclocks.store.ingest.logs.rows import Row, name, read_each, stamp_ns, text_of, whole
from threeclocks.store.ingest.logs.steps import (
    LoggedCall,
    LoggedRequest,
    LoggedStep,
    LoggedThread,
    LoggedTool,
    with_steps,
)

HASHED_FOLDER = "sha256:"  # before the hash of a project's folder, where its path is not known

_ERRORS = {"error": "tool_error", "cancelled": "refused"}
_QUESTIONS = ("ask_user", "exit_plan_mode")


def identify(row: Row, path: Path) -> tuple[str, str | None] | None:
    """The ids of the file's thread and of its parent, if the row is Gemini CLI's and has them."""
    if "projectHash" not in row or "sessionId" not in row:
        return None
    return str(row["sessionId"]), path.parent.name if row.get("kind") == "subagent" else None


def read(
    rows: Iterable[Row], path: Path, issues: Counter[str], content: bool
) -> list[LoggedThread]:
    """The thread of one file. Work that was rewound is kept, since it took time and money."""
    header: Row = {}
    messages: dict[str, Row] = {}

    def keep(message: Row) -> None:
        # A history that is written again may lack the tokens, and have new stamps.
        earlier = messages.get(message["id"], {})
        known = {key: value for key, value in message.items() if value}
        messages[message["id"]] = earlier | known | {"timestamp": (earlier or message)["timestamp"]}

    def read_row(row: Row) -> None:
        if "id" in row:
            keep(row)
        elif "$rewindTo" not in row:
            update = row if "sessionId" in row else row["$set"]
            read_each(update.pop("messages", ()), keep, issues)
            header.update(update | header)

    read_each(rows, read_row, issues)
    reader = _GeminiReader(_folder(path, header), content)
    read_each(messages.values(), reader.read, issues)
    requests = with_steps(reader.prompts, reader.steps, reader.folder)
    is_sub_agent = header.get("kind") == "subagent"
    return [LoggedThread(requests, str(header["sessionId"]) if is_sub_agent else None)]


def _folder(path: Path, header: Row) -> str:
    for project in path.parents[:3]:
        if (marker := project / ".project_root").is_file():
            return marker.read_text("utf-8", "replace").strip()
    return f"{HASHED_FOLDER}{header.get('projectHash')}"


class _GeminiReader:
    """Follows one thread's messages, each in its last state."""

    def __init__(self, folder: str, content: bool) -> None:
        self.folder, self._content = folder, content
        self.prompts: list[LoggedRequest] = []
        self.steps: list[LoggedStep] = []
        self._last_ns = 0
        self._call: LoggedCall | None = None

    def read(self, message: Row) -> None:
        at_ns, parts = stamp_ns(message["timestamp"]), message.get("content")
        if message["type"] == "gemini":
            self._reply(message, at_ns)
        elif message["type"] == "user":
            self._last_ns = max(self._last_ns, at_ns)
            is_result = isinstance(parts, list) and any(
                "functionResponse" in part for part in parts
            )
            if not is_result:
                text = text_of(parts) if self._content else ""
                self.prompts.append(LoggedRequest(str(message["id"]), at_ns, self.folder, text))
                self._call = None

    def _reply(self, message: Row, at_ns: int) -> None:
        tokens, called = message.get("tokens"), message.get("toolCalls") or ()
        # Tools may be recorded in a message of their own, after the one that has the tokens.
        call = self._call if self._call and not tokens and not self._call.tools else None
        if call is None:
            if not (tokens or called or message.get("model")):  # Gemini CLI's own words
                return
            start_ns = min(self._last_ns or at_ns, at_ns)
            call = LoggedCall(str(message["id"]), start_ns, at_ns, name(message.get("model")))
            call.text = text_of(message.get("content")) if self._content else ""
            _set_usage(call, tokens or {})
            self.steps.append(call)
        call.tools = [self._tool(tool, call) for tool in called]
        # Tools that share a stamp cannot be told apart, so the highest-ranked one gets the time.
        for tool in sorted(call.tools, key=lambda tool: TOOL_KINDS.index(tool.kind))[1:]:
            tool.start_ns = tool.end_ns
        self.steps += call.tools
        self._call = call
        self._last_ns = max(self._last_ns, call.end_ns, *(tool.end_ns for tool in call.tools))

    def _tool(self, record: Row, call: LoggedCall) -> LoggedTool:
        called, arguments = name(record["name"]) or "tool", record.get("args") or {}
        if called.startswith("mcp_") and not called.startswith("mcp__"):  # mcp_SERVER_TOOL
            called = called.replace("_", "__", 2)
        kind, command = of_tool(called, arguments, {})
        end_ns = max(stamp_ns(record["timestamp"]), call.end_ns)
        call_id = name(record.get("id")) or ""
        key = f"{call.key} {call_id}"
        tool = LoggedTool(key, call.end_ns, end_ns, tool_name(called), kind, command, call_id)
        tool.error = _ERRORS.get(record.get("status") or "")
        tool.waits_for_person = called in _QUESTIONS or tool.error == "refused"
        if agent_id := name(record.get("agentId")):
            tool.kind, tool.sub_agent_id = "agent", agent_id
        if self._content:
            tool.arguments = json.dumps(arguments, ensure_ascii=False)
            tool.result = json.dumps(record.get("result"), ensure_ascii=False)
        return tool


def _set_usage(call: LoggedCall, tokens: Row) -> None:
    """The input includes the cache, but not tools' prompts. The output lacks the thoughts."""
    if input_tokens := whole(tokens.get("input")):
        call.input_tokens = input_tokens + (whole(tokens.get("tool")) or 0)
        call.cache_read_tokens = whole(tokens.get("cached"))
        call.reasoning_tokens = whole(tokens.get("thoughts"))
        call.output_tokens = (whole(tokens.get("output")) or 0) + (call.reasoning_tokens or 0)
