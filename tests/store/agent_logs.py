"""Logs in the shapes that Claude Code, Codex and Gemini CLI write. A model wrote their text."""

import json
import time
import uuid
from datetime import UTC, datetime

OPUS, GPT, GEMINI = "claude-opus-5-5", "gpt-6.1-sol", "gemini-2.5-pro"
FOLDER = "/home/user/shop"


def yesterday():
    return float(int(time.time()) - 86_400)


class Log:
    """Rows, and a clock that each of them moves on."""

    def __init__(self, at=None, folder=FOLDER):
        self.at, self.folder = yesterday() if at is None else at, folder
        self.id, self.rows = str(uuid.uuid4()), []

    def stamp(self, after_s=0):
        self.at += after_s
        at = datetime.fromtimestamp(self.at, UTC)
        return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def save(self, home):
        path = self.path(home)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(row, separators=(',', ':'))}\n" for row in self.rows))
        return path


class ClaudeLog(Log):
    def __init__(self, at=None, folder=FOLDER, model=OPUS):
        super().__init__(at, folder)
        self.model, self.agent_id, self.tool_ids = model, None, []

    def path(self, home):
        project = home / ".claude" / "projects" / self.folder.replace("/", "-")
        if self.agent_id:
            return project / self.id / "subagents" / f"agent-{self.agent_id}.jsonl"
        return project / f"{self.id}.jsonl"

    def row(self, kind, after_s=0, **keys):
        row = {
            "parentUuid": self.rows[-1].get("uuid") if self.rows else None,
            "isSidechain": bool(self.agent_id),
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "timestamp": self.stamp(after_s),
            "userType": "external",
            "entrypoint": "cli",
            "cwd": self.folder,
            "sessionId": self.id,
            "version": "2.1.199",
            "gitBranch": "main",
            **keys,
        }
        self.rows.append(row | {"agentId": self.agent_id} if self.agent_id else row)
        return self

    def ask(self, text="Fix the cart.", after_s=0, **keys):
        return self.row("user", after_s, message={"role": "user", "content": text}, **keys)

    def reply(self, seconds, *tools, output=100, read=1000, written=0, text="Done.", final=True):
        """A text block half-way, and then a block for each tool: a command, or a name and input."""
        unique = uuid.uuid4().hex[:24]
        blocks = [{"type": "text", "text": text}]
        for number, tool in enumerate(tools):
            name, given = ("Bash", {"command": tool}) if isinstance(tool, str) else tool
            self.tool_ids.append(f"toolu_{unique}{number}")
            blocks.append(
                {"type": "tool_use", "id": self.tool_ids[-1], "name": name, "input": given}
            )
        for number, block in enumerate(blocks, 1):
            is_last = number == len(blocks)
            usage = {
                "input_tokens": 10,
                "cache_creation_input_tokens": written,
                "cache_read_input_tokens": read,
                "output_tokens": output if is_last else 1,
                "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
                "service_tier": "standard",
                "cache_creation": {
                    "ephemeral_1h_input_tokens": 0,
                    "ephemeral_5m_input_tokens": written,
                },
                "speed": "standard",
            }
            stop_reason = "tool_use" if tools else "end_turn"
            message = {
                "model": self.model,
                "id": f"msg_{unique}",
                "role": "assistant",
                "content": [block],
                "stop_reason": stop_reason if is_last and final else None,
                "usage": usage,
            }
            self.row("assistant", seconds / len(blocks), message=message, requestId=f"req_{unique}")
        return self

    def result(self, after_s, text="ok", is_error=False, **details):
        """The result of the earliest tool that has none."""
        block = {"tool_use_id": self.tool_ids.pop(0), "type": "tool_result", "content": text}
        message = {"role": "user", "content": [block | {"is_error": is_error}]}
        return self.row("user", after_s, message=message, toolUseResult={"stdout": text, **details})

    def sub_agent(self, agent_id):
        log = ClaudeLog(self.at, self.folder, self.model)
        log.id, log.agent_id = self.id, agent_id
        return log

    def fork(self):
        log = ClaudeLog(self.at, self.folder, self.model)
        log.rows = [row | {"sessionId": log.id} for row in self.rows]
        return log


class CodexLog(Log):
    def __init__(self, at=None, folder=FOLDER, approval="on-request", **meta):
        super().__init__(at, folder)
        self.approval, self.totals, self.call_ids = approval, {}, []
        self.row("session_meta", id=self.id, timestamp=self.stamp(), cwd=folder, **meta)

    def path(self, home):
        return home / ".codex" / "sessions" / "2026" / "01" / "02" / f"rollout-{self.id}.jsonl"

    def row(self, kind, after_s=0, **payload):
        self.rows.append({"timestamp": self.stamp(after_s), "type": kind, "payload": payload})
        return self

    def ask(self, text="Fix the cart.", after_s=0):
        self.row("event_msg", after_s, type="task_started", turn_id=str(uuid.uuid4()))
        self.row("turn_context", model=GPT, cwd=self.folder, approval_policy=self.approval)
        self.row("response_item", type="message", role="user", content=[{"text": text}])
        self.row("event_msg", type="user_message", message=text)
        return self.row("event_msg", type="token_count", info=None)

    def reply(self, seconds, *tools, text="Done."):
        """Its usage comes with `count`."""
        self.row("response_item", seconds / 2, type="reasoning", summary=[])
        self.row("event_msg", seconds / 2, type="agent_message", message=text)
        self.row("response_item", type="message", role="assistant", content=[{"text": text}])
        for tool in tools:
            name, given = ("exec_command", {"cmd": tool}) if isinstance(tool, str) else tool
            self.call_ids.append(f"call_{uuid.uuid4().hex[:24]}")
            call = {"name": name, "arguments": json.dumps(given), "call_id": self.call_ids[-1]}
            self.row("response_item", type="function_call", **call)
        return self

    def result(self, after_s, ran_s=None, state="exited with code 0", text="ok"):
        ran_s = after_s if ran_s is None else ran_s
        output = f"Wall time: {ran_s:.4f} seconds\nProcess {state}\nOutput:\n{text}"
        done = {"call_id": self.call_ids.pop(0), "output": output}
        return self.row("response_item", after_s, type="function_call_output", **done)

    def count(self, output=100, cached=800, given=1000):
        """The row of a call's usage, twice, as Codex often writes it."""
        last = {"input_tokens": given, "cached_input_tokens": cached, "output_tokens": output}
        self.totals = {key: self.totals.get(key, 0) + tokens for key, tokens in last.items()}
        info = {"total_token_usage": self.totals, "last_token_usage": last}
        self.row("event_msg", type="token_count", info=info)
        return self.row("event_msg", type="token_count", info=info)

    def done(self):
        return self.row("event_msg", type="task_complete")

    def spawn(self):
        """A sub-agent, whose log opens with this one's rows, stamped anew."""
        source = {"subagent": {"thread_spawn": {"parent_thread_id": self.id}}}
        log = CodexLog(self.at, self.folder, forked_from_id=self.id, source=source)
        log.rows += [row | {"timestamp": log.stamp()} for row in self.rows]
        log.totals = self.totals
        return log


class GeminiLog(Log):
    def __init__(self, at=None):
        super().__init__(at)
        self.rows.append({"sessionId": self.id, "projectHash": "ab" * 32, "kind": "main"})

    def path(self, home):
        return home / ".gemini" / "tmp" / "shop" / "chats" / f"session-{self.id[:8]}.jsonl"

    def message(self, kind, after_s, **keys):
        stamp = self.stamp(after_s)
        self.last = {"id": str(uuid.uuid4()), "timestamp": stamp, "type": kind, **keys}
        self.rows += [self.last, {"$set": {"lastUpdated": stamp}}]
        return self

    def ask(self, text="Fix the cart.", after_s=0):
        return self.message("user", after_s, content=[{"text": text}])

    def reply(self, seconds, text="Done."):
        tokens = {"input": 1000, "output": 70, "cached": 800, "thoughts": 30, "tool": 0}
        return self.message("gemini", seconds, content=text, tokens=tokens, model=GEMINI)

    def tools(self, after_s, *commands):
        ended = {"name": "run_shell_command", "status": "success", "timestamp": self.stamp(after_s)}
        calls = [
            {"id": f"shell-{number}", "args": {"command": command}, **ended}
            for number, command in enumerate(commands)
        ]
        self.rows.append(self.last | {"toolCalls": calls})
        return self.message("user", 0, content=[{"functionResponse": {"response": {}}}])
