"""Codex's logs: sessions/YYYY/MM/DD/rollout-*.jsonl, with a file for each sub-agent."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import median

import orjson

from threeclocks.spans import code_mode, names
from threeclocks.spans.kinds import of_tool, tool_name
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs.rows import Row, name, read_each, stamp_ns, text_of, whole
from threeclocks.store.ingest.logs.steps import (
    Activity,
    LoggedCall,
    LoggedInterval,
    LoggedRequest,
    LoggedThread,
    LoggedTool,
)

_NOT_NEEDED = ("world_state", "inter_agent_communication", "inter_agent_communication_metadata")
_TOOL_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_TOOL_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_OTHER_OUTPUTS = ("reasoning", "web_search_call", "image_generation_call")
_HEAD_CHARS = 2000  # of a tool's output, where Codex says how it went
_WALL_TIME = re.compile(r"^Wall time: (\d+(?:\.\d+)?) seconds", re.M)
_FAILED = re.compile(r"^(?:Process exited with code|Exit code:) -?[1-9]", re.M)
_STILL_RUNNING = re.compile(r"running with (session|cell) ID (\w+)")
_POLLED = re.compile(r"""\b(session|cell)_id["']?\s*:\s*["']?(\w+)""")
_COPIED_CALL_NS = 50 * 10**6  # no model answers this quickly
_AT_ONCE_NS = 10**9


def identify(row: Row, path: Path) -> tuple[str, str | None] | None:
    """The ids of the file's thread and of its parent, if the row is Codex's and has them."""
    meta = row.get("payload")
    if row.get("type") != "session_meta" or not isinstance(meta, dict):
        return None
    return str(meta.get("id") or path.stem), _parent_id(meta)


def _parent_id(meta: Row) -> str | None:
    spawned: object = meta.get("source")
    for key in ("subagent", "thread_spawn", "parent_thread_id"):
        spawned = spawned.get(key) if isinstance(spawned, dict) else None
    return name(meta.get("parent_thread_id")) or name(spawned)


def read(
    rows: Iterable[Row], path: Path, issues: Counter[str], content: bool
) -> list[LoggedThread]:
    """The thread of one file."""
    reader = _CodexReader(issues, content)
    read_each(rows, reader.read, issues)
    return [reader.thread()]


class _CodexReader:
    """Follows one thread's rows, which are in order of time."""

    def __init__(self, issues: Counter[str], content: bool) -> None:
        self._issues, self._content = issues, content
        self._id = ""
        self._parent_id: str | None = None
        self._forked_ns: int | None = None
        self._folder: str | None = None
        self._model: str | None = None
        self._service_tier: str | None = None
        self._asks_approval = True
        self._requests: list[LoggedRequest] = []
        self._is_in_turn = False  # older releases do not mark turns
        self._last_ns = 0  # of the last input or output, after which a request may have been sent
        self._call: LoggedCall | None = None  # the latest
        self._call_takes_output = False
        self._call_has_output = False
        self._totals: object = None
        self._has_usage_records = False
        self._open_tools: dict[str, LoggedTool] = {}
        self._running: dict[tuple[str, str], LoggedTool] = {}  # commands that returned early

    def read(self, row: Row) -> None:
        kind, payload = row["type"], row.get("payload") or {}
        if kind == "response_item":
            self._item(payload, stamp_ns(row["timestamp"]))
        elif kind == "event_msg":
            self._event(payload, row["timestamp"])
        elif kind == "token_usage_record":
            self._has_usage_records = True
            self._usage(payload["usage"], stamp_ns(row["timestamp"]))
        elif kind == "turn_context":
            self._settings(payload)
        elif kind == "session_meta":
            self._meta(payload, stamp_ns(payload.get("timestamp") or row["timestamp"]))
        elif kind == "compacted":
            self._compacted(stamp_ns(row["timestamp"]))
        elif kind not in _NOT_NEEDED:
            self._issues[IngestIssue.UNKNOWN_ROW] += 1

    def _meta(self, meta: Row, at_ns: int) -> None:
        if not self._id:
            self._id, self._parent_id = str(meta.get("id") or at_ns), _parent_id(meta)
            self._folder = meta.get("cwd")
            if meta.get("forked_from_id") or self._parent_id:
                self._forked_ns = at_ns
        elif meta.get("id") != self._id and self._forked_ns is None:  # its parent's, copied
            self._forked_ns = 0

    def _settings(self, settings: Row) -> None:
        self._model = name(settings.get("model")) or self._model
        self._folder = settings.get("cwd") or self._folder
        self._service_tier = name(settings.get("service_tier", self._service_tier))
        if policy := settings.get("approval_policy"):
            self._asks_approval = policy != "never"

    def _event(self, event: Row, timestamp: str) -> None:
        kind = event["type"]
        if kind == "token_count":
            # The row is repeated, as when a limit changes. Only new totals mean a new call.
            info = event.get("info")
            if info and info["total_token_usage"] != self._totals:
                self._totals = info["total_token_usage"]
                if not self._has_usage_records:
                    self._usage(info["last_token_usage"], stamp_ns(timestamp))
        elif kind == "task_started":
            self._begin_request(stamp_ns(timestamp))
            self._is_in_turn, self._has_usage_records = True, False
        elif kind in ("task_complete", "turn_aborted"):
            self._is_in_turn = False
        elif kind == "user_message":
            if not self._is_in_turn:
                self._begin_request(stamp_ns(timestamp))
            self._asked(event.get("message"))
        elif kind == "item_completed" and event["item"].get("type") == "UserMessage":
            self._asked(event["item"].get("content"))
        elif kind == "thread_settings_applied":
            self._service_tier = None
            self._settings(event["thread_settings"])
        elif kind == "stream_error":
            self._interval(stamp_ns(timestamp), Activity.RETRY)

    def _begin_request(self, at_ns: int) -> None:
        self._requests.append(LoggedRequest(f"{self._id} {at_ns}", at_ns, self._folder))
        self._call = None
        self._open_tools.clear()
        self._input(at_ns)

    def _request(self, at_ns: int) -> LoggedRequest:
        if not self._requests:
            self._begin_request(self._last_ns or at_ns)
        return self._requests[-1]

    def _asked(self, message: object) -> None:
        if self._content and self._requests and not self._requests[-1].text:
            self._requests[-1].text = text_of(message)

    def _input(self, at_ns: int) -> None:
        self._last_ns, self._call_takes_output = max(self._last_ns, at_ns), False

    def _item(self, item: Row, at_ns: int) -> None:
        kind = item["type"]
        if kind in _TOOL_OUTPUTS:
            self._tool_output(item, at_ns)
        elif kind in _TOOL_CALLS:
            call = self._output(at_ns)
            tool = self._tool(item, call.end_ns)
            call.tools.append(tool)
            self._requests[-1].steps.append(tool)
        elif kind in _OTHER_OUTPUTS:
            self._output(at_ns)
        elif kind == "message" and item["role"] == "assistant":
            call = self._output(at_ns)
            if self._content:
                call.text += text_of(item["content"])
        elif kind == "message":
            self._input(at_ns)

    def _new_call(self, at_ns: int) -> LoggedCall:
        request = self._request(at_ns)
        key = f"{request.key} {len(request.steps)}"
        self._call = LoggedCall(key, min(self._last_ns, at_ns), at_ns, self._model)
        self._call.service_tier = self._service_tier
        self._call_takes_output, self._call_has_output = True, False
        self._last_ns = max(self._last_ns, at_ns)
        request.steps.append(self._call)
        return self._call

    def _output(self, at_ns: int) -> LoggedCall:
        """The call that a block of the model's belongs to."""
        call = self._call
        # A quick tool's output may be written while the reply still streams.
        still_streams = call and call.input_tokens is None and self._open_tools
        if not (call and (self._call_takes_output or still_streams)):
            call = self._new_call(at_ns)
        self._call_has_output = True
        # The oldest releases write a reply's usage first, and its blocks once its tools are done.
        if call.input_tokens is None:
            call.end_ns = max(call.end_ns, at_ns)
            self._last_ns = max(self._last_ns, at_ns)
        return call

    def _usage(self, usage: Row, at_ns: int) -> None:
        if not (input_tokens := whole(usage["input_tokens"])):
            return
        call = self._call
        if call is None or call.input_tokens is not None:
            call = self._new_call(at_ns)
        if self._call_has_output:
            self._call_takes_output = False
        call.input_tokens, call.output_tokens = input_tokens, whole(usage.get("output_tokens"))
        call.cache_read_tokens = whole(usage.get("cached_input_tokens"))
        call.cache_write_tokens = whole(usage.get("cache_write_input_tokens"))
        call.reasoning_tokens = whole(usage.get("reasoning_output_tokens"))

    def _tool(self, item: Row, at_ns: int) -> LoggedTool:
        called = name(item.get("name")) or str(item["type"]).removesuffix("_call")
        if (namespace := name(item.get("namespace")) or "").startswith("mcp__"):
            called = f"{namespace.rstrip('_')}__{called.lstrip('_')}"
        given = item.get("arguments") or item.get("input") or item.get("action") or ""
        text = given if isinstance(given, str) else json.dumps(given)
        if called == code_mode.TOOL:
            kind, command = code_mode.of_script(text, {})
        else:
            kind, command = of_tool(called, _parsed(text), {})
        # Polling a command is waiting for that command.
        polled = _POLLED.search(text) if kind == "sleep" else None
        if polled and (running := self._running.get((polled[1], polled[2]))):
            kind, command = running.kind, running.command
        call_id = name(item.get("call_id")) or ""
        key = f"{self._requests[-1].key} {len(self._requests[-1].steps)}"
        tool = LoggedTool(key, at_ns, at_ns, tool_name(called), kind, command, call_id)
        tool.error = names.CANCELLED  # until its output comes
        tool.may_need_approval = self._asks_approval and not polled
        tool.waits_for_person = called == "request_user_input"
        tool.arguments = text if self._content else None
        self._open_tools[call_id] = tool
        return tool

    def _tool_output(self, item: Row, at_ns: int) -> None:
        earlier_ns = self._last_ns
        self._input(at_ns)
        if (tool := self._open_tools.pop(item["call_id"], None)) is None:
            return
        output = text_of(item.get("output"))
        head = output[:_HEAD_CHARS].partition("\nOutput:")[0]
        tool.end_ns = max(at_ns, tool.start_ns)
        tool.error = "tool_error" if _FAILED.search(head) else None
        tool.result = output if self._content else None
        if wall_time := _WALL_TIME.search(head):
            tool.ran_s = float(wall_time[1])
        # Outputs are written in the order of the calls, so a quick tool waits behind a slow one.
        ran_from_ns = tool.end_ns - round((tool.ran_s or 0) * 1e9)
        tool.start_ns = max(tool.start_ns, min(earlier_ns, ran_from_ns))
        if tool.name == "spawn_agent":
            tool.sub_agent_id = name(_parsed(output).get("agent_id"))
        if running := _STILL_RUNNING.search(head):
            self._running[running[1], running[2]] = tool

    def _compacted(self, at_ns: int) -> None:
        call = self._call
        if call and not call.tools and at_ns - call.end_ns < _AT_ONCE_NS:  # it wrote the summary
            call.agent = names.COMPACT_AGENT
        self._interval(at_ns, Activity.COMPACTION)

    def _interval(self, at_ns: int, activity: Activity) -> None:
        request = self._request(at_ns)
        key = f"{request.key} {len(request.steps)}"
        request.steps.append(LoggedInterval(key, min(self._last_ns, at_ns), at_ns, activity))
        self._input(at_ns)

    def thread(self) -> LoggedThread:
        requests = [request for request in self._requests if not self._is_copy(request)]
        return LoggedThread(requests, self._id if self._parent_id else None)

    def _is_copy(self, request: LoggedRequest) -> bool:
        """Whether the turn is of the parent's history, which a fork repeats with new stamps."""
        if self._forked_ns is None:
            return False
        if request.end_ns < self._forked_ns:  # or with the old ones
            return True
        calls = [step for step in request.steps if isinstance(step, LoggedCall)]
        return not calls or median(call.end_ns - call.start_ns for call in calls) < _COPIED_CALL_NS


def _parsed(arguments: str) -> Row:
    try:
        parsed = orjson.loads(arguments)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
