"""Claude Code's logs: projects/SLUG/ID.jsonl, with its sub-agents' under ID/subagents/."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from threeclocks.spans import names
from threeclocks.spans.kinds import of_tool, tool_name
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs.rows import Row, name, read_each, stamp_ns, text_of, whole
from threeclocks.store.ingest.logs.steps import (
    Activity,
    LoggedCall,
    LoggedInterval,
    LoggedRequest,
    LoggedStep,
    LoggedThread,
    LoggedTool,
    with_steps,
)

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# Rows that say nothing about time or tokens.
_NOT_NEEDED = frozenset(
    {
        *("agent-color", "agent-name", "agent-setting", "ai-title", "api-request-blob"),
        *("api-request-route", "api-request-shape", "atis-latch", "bridge-session", "cost-state"),
        *("custom-title", "file-history-delta", "file-history-snapshot", "last-prompt", "mode"),
        *("permission-mode", "pr-link", "queue-operation", "summary", "tag", "tools-used"),
        *("call-started", "worktree-state"),
    }
)
_NOT_FROM_THE_PERSON = (
    *("<task-notification>", "<local-command-", "<bash-std", "<system-reminder>"),
    "[Request interrupted",
)
_NOTIFIED_TOOL = re.compile(r"<tool-use-id>([^<]+)</tool-use-id>")
_QUESTIONS = ("AskUserQuestion", "ExitPlanMode")
_REFUSALS = ("User rejected tool use", "The user doesn't want to ")
_DECIDED_WITH_NO_PERSON = ("config", "hook")
_BACKGROUND_TIMEOUT_S = 1800


def identify(row: Row, path: Path) -> tuple[str, str | None] | None:
    """The ids of the file's thread and of its parent, if the row is Claude Code's and has them."""
    session_id = row.get("sessionId")
    if not isinstance(session_id, str) or row.get("type") not in ("user", "assistant"):
        return None
    if row.get("isSidechain"):
        return f"{session_id} {row.get('agentId')}", session_id
    # A fork may open with rows that still have the id of the session that they were copied from.
    return (path.stem if _UUID.fullmatch(path.stem) else session_id), None


def read(
    rows: Iterable[Row], path: Path, issues: Counter[str], content: bool
) -> list[LoggedThread]:
    """The threads of one file. Some releases write sub-agents' rows in their parent's file."""
    readers: dict[str | None, _ClaudeReader] = {}

    def read_row(row: Row, agent_id: str | None = None) -> None:
        kind = row["type"]
        if kind in _NOT_NEEDED:
            return
        if kind == "progress":
            data = row["data"]
            if data.get("type") == "agent_progress":
                read_row(data["message"], str(data["agentId"]))
            return
        if agent_id is None and (row.get("isSidechain") or "agentId" in row):
            agent_id = str(row.get("agentId"))
        if agent_id not in readers:
            readers[agent_id] = _ClaudeReader(content)
        if not readers[agent_id].read(kind, row):
            issues[IngestIssue.UNKNOWN_ROW] += 1

    read_each(rows, read_row, issues)
    threads = []
    for agent_id, reader in readers.items():
        thread = LoggedThread(reader.requests(), agent_id)
        if agent_id and agent_id.startswith("acompact"):
            thread.sub_agent_name = names.COMPACT_AGENT
        threads.append(thread)
    return threads


class _ClaudeReader:
    """Gathers one thread's rows. They are not in order of time, so times are settled last."""

    def __init__(self, content: bool) -> None:
        self._content = content
        self._folder: str | None = None
        self._asks_approval = True
        self._prompts: dict[str, LoggedRequest] = {}
        self._calls: dict[str, LoggedCall] = {}
        self._tools: dict[str, LoggedTool] = {}
        self._results: dict[str, _ToolOutcome] = {}
        self._intervals: dict[str, LoggedInterval] = {}
        self._inputs_ns: list[int] = []  # the times after which a request may have been sent
        self._notifications: list[tuple[int, str]] = []  # each with the id of its tool call

    def read(self, kind: str, row: Row) -> bool:
        """Takes in a row, and says whether its kind is known."""
        if kind == "assistant":
            self._assistant(row, stamp_ns(row["timestamp"]))
        elif kind == "user":
            self._user(row, stamp_ns(row["timestamp"]))
        elif kind == "system":
            self._system(row)
        elif kind == "attachment":
            attachment = row["attachment"]
            # A stop hook is also in its summary, and the agent does not wait for an async one.
            if attachment["type"].startswith("hook_") and attachment.get("hookEvent") != "Stop":
                self._hook(row, whole(attachment.get("durationMs")))
        elif kind == "api-request":
            if str(row.get("querySource")).startswith(("repl_main_thread", "sdk", "agent")):
                self._inputs_ns.append(stamp_ns(row["timestamp"]))
        else:
            return False
        return True

    def _assistant(self, row: Row, at_ns: int) -> None:
        """One content block of a reply. The usage stands on each, and grows to its final count."""
        message = row["message"]
        if message.get("model") == "<synthetic>":  # Claude Code's own words
            if row.get("isApiErrorMessage"):
                self._since_last_input(row, at_ns, Activity.RETRY)
            return
        usage = message.get("usage") or {}
        key = f"{message['id']} {row.get('requestId') or row.get('requestRef')}"
        if (call := self._calls.get(key)) is None:
            call = self._calls[key] = LoggedCall(key, at_ns, at_ns, name(message.get("model")))
            call.is_lower_bound = True
            self._folder = self._folder or row.get("cwd")
        call.start_ns, call.end_ns = min(call.start_ns, at_ns), max(call.end_ns, at_ns)
        output_tokens = whole(usage.get("output_tokens"))
        if output_tokens is not None and (
            call.output_tokens is None or output_tokens > call.output_tokens
        ):
            _set_usage(call, usage, output_tokens)
        if message.get("stop_reason"):
            call.is_lower_bound = False
        for block in message["content"]:
            if block["type"] == "tool_use" and block["id"] not in self._tools:
                call.tools.append(self._tool(block, key, at_ns))
            elif self._content and block["type"] == "text":
                call.text += block["text"]

    def _tool(self, block: Row, call_key: str, at_ns: int) -> LoggedTool:
        call_id, called = name(block["id"]) or "", name(block["name"]) or "tool"
        arguments = block.get("input") or {}
        kind, command = of_tool(called, arguments, {})
        key = f"{call_key} {call_id}"
        tool = LoggedTool(key, at_ns, at_ns, tool_name(called), kind, command, call_id)
        tool.may_need_approval, tool.waits_for_person = self._asks_approval, called in _QUESTIONS
        if timeout_ms := whole(arguments.get("timeout")):
            tool.timeout_s = timeout_ms / 1000
        if self._content:
            tool.arguments = json.dumps(arguments, ensure_ascii=False)
        self._tools[call_id] = tool
        return tool

    def _user(self, row: Row, at_ns: int) -> None:
        content = row["message"]["content"]
        self._inputs_ns.append(at_ns)
        if isinstance(content, list):
            results = [block for block in content if block["type"] == "tool_result"]
            for block in results:
                self._results[block["tool_use_id"]] = _ToolOutcome(row, block, at_ns, self._content)
            if results:
                return
        text = text_of(content).lstrip()
        if text.startswith("<task-notification>") and (notified := _NOTIFIED_TOOL.search(text)):
            self._notifications.append((at_ns, notified[1]))
        if mode := row.get("permissionMode"):
            self._asks_approval = mode not in ("bypassPermissions", "dontAsk")
        is_own = row.get("isMeta") or row.get("isCompactSummary")
        if is_own or row.get("promptSource") == "system":
            return
        if text.startswith(_NOT_FROM_THE_PERSON) and not row.get("promptSource"):
            return
        key = str(row.get("uuid") or at_ns)
        self._prompts[key] = LoggedRequest(
            key, at_ns, row.get("cwd"), text if self._content else ""
        )

    def _system(self, row: Row) -> None:
        subtype = row.get("subtype")
        if subtype == "stop_hook_summary":
            hooks = row.get("hookInfos") or ()  # they run at the same time
            self._hook(row, max((whole(hook.get("durationMs")) or 0 for hook in hooks), default=0))
        elif subtype == "api_error":
            retry_ns = (whole(row.get("retryInMs")) or 0) * 10**6
            self._since_last_input(row, stamp_ns(row["timestamp"]), Activity.RETRY, retry_ns)
        elif subtype == "compact_boundary":
            self._since_last_input(row, stamp_ns(row["timestamp"]), Activity.COMPACTION)

    def _hook(self, row: Row, duration_ms: int | None) -> None:
        if duration_ms:
            at_ns = stamp_ns(row["timestamp"])
            key = str(row.get("uuid") or at_ns)
            start_ns = at_ns - duration_ms * 10**6
            self._intervals[key] = LoggedInterval(key, start_ns, at_ns, Activity.HOOK)
            self._inputs_ns.append(at_ns)

    def _since_last_input(self, row: Row, at_ns: int, activity: Activity, more_ns: int = 0) -> None:
        """Notes something whose start, like a call's, is known only once all inputs are."""
        key = str(row.get("uuid") or at_ns)
        self._intervals[key] = LoggedInterval(key, at_ns, at_ns + more_ns, activity)
        self._inputs_ns.append(at_ns + more_ns)

    def requests(self) -> list[LoggedRequest]:
        calls = list(self._calls.values())
        marks_ns = sorted([*self._inputs_ns, *(call.end_ns for call in calls)])

        def last_mark_before(at_ns: int) -> int:
            position = bisect_left(marks_ns, at_ns)
            return marks_ns[position - 1] if position else at_ns

        steps: list[LoggedStep] = []
        for call in calls:
            call.start_ns = last_mark_before(call.start_ns)
            call.tools.sort(key=lambda tool: tool.start_ns)
            for tool in call.tools:
                if outcome := self._results.get(tool.call_id):
                    outcome.apply_to(tool)
                else:
                    tool.error = names.CANCELLED
            _queue(call)
            steps += [call, *call.tools]
        for interval in self._intervals.values():
            if interval.activity == Activity.COMPACTION:
                # The summary is a row of the user's, stamped a moment before the boundary.
                interval.start_ns = last_mark_before(interval.start_ns - 10**9)
            elif interval.activity == Activity.RETRY:
                interval.start_ns = last_mark_before(interval.start_ns)
            steps.append(interval)
        requests = with_steps(self._prompts.values(), steps, self._folder)
        for at_ns, call_id in self._notifications:
            if started := self._tools.get(call_id):
                _waited_for(started, last_mark_before(at_ns), at_ns, requests)
        return requests


class _ToolOutcome:
    """What a tool's result says. Its row may come before the one that asked for the tool."""

    __slots__ = ("_agent_id", "_at_ns", "_failed", "_refused", "_text", "_unasked")

    def __init__(self, row: Row, block: Row, at_ns: int, content: bool) -> None:
        details, decision = row.get("toolUseResult"), row.get("permissionDecision") or {}
        self._at_ns, self._failed = at_ns, bool(block.get("is_error"))
        self._text = text_of(block.get("content")) if content else None
        self._refused = self._failed and text_of(block.get("content")).startswith(_REFUSALS)
        self._unasked = decision.get("source") in _DECIDED_WITH_NO_PERSON
        self._agent_id = name(details.get("agentId")) if isinstance(details, dict) else None

    def apply_to(self, tool: LoggedTool) -> None:
        tool.end_ns = max(self._at_ns, tool.start_ns)
        tool.result, tool.sub_agent_id = self._text, self._agent_id
        if self._refused:
            tool.waits_for_person, tool.error = True, "refused"
        elif self._failed:
            tool.error = "tool_error"
        if self._unasked:
            tool.may_need_approval = False


def _set_usage(call: LoggedCall, usage: Row, output_tokens: int) -> None:
    read = call.cache_read_tokens = whole(usage.get("cache_read_input_tokens"))
    written = call.cache_write_tokens = whole(usage.get("cache_creation_input_tokens"))
    if (uncached := whole(usage.get("input_tokens"))) is not None:
        call.input_tokens = uncached + (read or 0) + (written or 0)
    for_an_hour = whole((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
    call.cache_write_1h_tokens = min(for_an_hour or 0, written or 0) or None
    call.output_tokens = output_tokens
    call.reasoning_tokens = whole((usage.get("output_tokens_details") or {}).get("thinking_tokens"))
    call.speed = "fast" if usage.get("speed") == "fast" else None
    if usage.get("service_tier") != "standard":
        call.service_tier = name(usage.get("service_tier"))


def _queue(call: LoggedCall) -> None:
    """Starts each of a reply's tools when it was first waited for.

    A tool may start while the reply still streams. Commands and edits then take turns.
    """
    earlier_end_ns = exclusive_end_ns = call.end_ns
    for tool in call.tools:
        is_exclusive = tool.name == "Bash" or tool.kind == "edit"
        from_ns = earlier_end_ns if is_exclusive else exclusive_end_ns
        if from_ns <= tool.end_ns:
            tool.start_ns = max(tool.start_ns, from_ns)
        earlier_end_ns = max(earlier_end_ns, tool.end_ns)
        if is_exclusive:
            exclusive_end_ns = max(exclusive_end_ns, tool.end_ns)


def _waited_for(
    tool: LoggedTool, from_ns: int, to_ns: int, requests: Iterable[LoggedRequest]
) -> None:
    """Gives a tool in the background the time for which the agent rested until it was done."""
    asked_since = any(tool.start_ns < request.start_ns <= to_ns for request in requests)
    if tool.start_ns < to_ns and not asked_since:
        tool.start_ns, tool.end_ns = max(from_ns, tool.start_ns), to_ns
        tool.timeout_s, tool.may_need_approval = _BACKGROUND_TIMEOUT_S, False
