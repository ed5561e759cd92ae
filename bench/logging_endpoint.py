"""A Chat Completions endpoint that logs when each request arrived and each token was sent.

    python -m bench.logging_endpoint LOG TTFT TOKENS_PER_S TOKENS TURNS [STREAMS]

It prints its port. A request that offers tools gets a `bash` call, until it has had TURNS replies.
It uses bare sockets, so that its own times are true: a request's is the kernel's stamp on its last
packet, and a token's is read just before the write. A request for no stream is answered at once.

The first STREAMS requests wait for one another, and their replies then begin evenly over the length
of one. So the load is whole and steady, however long a client takes to open its streams.
"""

import heapq
import itertools
import json
import re
import select
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.models.canned import chat, chat_usage, sse

SO_TIMESTAMPNS = 35
WORD = " word"  # one token to the usual tokenizers
CALL = '{"command":"seq 1 500"}'.ljust(26)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def frames(tokens, with_tool):
    """One for each token, all as long in characters."""
    deltas = [{"content": WORD}] * tokens
    if with_tool:
        calls = [{"id": "c", "function": {"name": "bash", "arguments": CALL[0]}}]
        calls += [{"function": {"arguments": CALL[at : at + 5]}} for at in range(1, 26, 5)]
        deltas[-len(calls) :] = [{"tool_calls": [{"index": 0, **call}]} for call in calls]
    kind = {"object": "chat.completion.chunk"}
    made = [chunk(sse(chat(delta, **kind))) for delta in deltas]
    end = sse(chat(finish="stop", **kind), chat_usage(1000, tokens) | kind, "[DONE]")
    made[-1] += chunk(end) + chunk(b"")
    return made


def unstreamed(number, with_tool):
    message = {"role": "assistant", "content": None if with_tool else WORD}
    if with_tool:
        function = {"name": "bash", "arguments": CALL}
        message["tool_calls"] = [{"id": f"c{number}", "type": "function", "function": function}]
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if with_tool else "stop",
    }
    usage = {"prompt_tokens": 1000, "completion_tokens": 6, "total_tokens": 1006}
    reply = {"id": f"r{number}", "object": "chat.completion", "created": 0, "model": "m"}
    body = json.dumps(reply | {"choices": [choice], "usage": usage}).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


class Endpoint:
    def __init__(self, log, ttft, tokens_per_s, tokens, turns, streams=1):
        self.log, self.ttft, self.gap, self.turns = log, ttft, 1 / tokens_per_s, turns
        self.replies = {tool: frames(tokens, tool) for tool in (False, True)}
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.inboxes, self.due, self.numbers = {}, [], itertools.count()
        self.streams, self.held = streams, []

    def serve(self):
        print(self.listener.getsockname()[1], flush=True)
        while True:
            wait = max(self.due[0][0] - time.time(), 0) if self.due else None
            for ready in select.select([self.listener, sys.stdin, *self.inboxes], [], [], wait)[0]:
                if ready is sys.stdin:
                    return
                if ready is self.listener:
                    peer = ready.accept()[0]
                    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.inboxes[peer] = b""
                else:
                    self.read(ready)
            while self.due and self.due[0][0] <= time.time():
                self.send(*heapq.heappop(self.due))

    def read(self, peer):
        try:
            data, notes, _, _ = peer.recvmsg(2**20, 64)
        except ConnectionError:
            data = b""
        if not data:
            del self.inboxes[peer]
            peer.close()
            return
        self.inboxes[peer] += data
        head, whole, body = self.inboxes[peer].partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        if not whole or (length and len(body) < int(length[1])):
            return
        self.inboxes[peer] = b""
        if not head.startswith(b"POST"):
            peer.sendall(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
            return
        seconds, nanoseconds = struct.unpack("@ll", notes[0][2])
        number, theirs = next(self.numbers), re.search(rb"(?i)x-request-id: *(\S+)", head)
        call = {"id": theirs[1].decode() if theirs else f"r{number}"}
        call["arrived"] = seconds + nanoseconds / 1e9
        with_tool = b'"tools"' in body and body.count(b'"tool_call_id"') < self.turns - 1
        if b'"stream":true' not in body and b'"stream": true' not in body:
            self.send(0, number, peer, [unstreamed(number, with_tool)], 0, call)
            return
        peer.sendall(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
            b"transfer-encoding: chunked\r\nx-request-id: %s\r\n\r\n" % call["id"].encode()
        )
        self.held.append((number, peer, self.replies[with_tool], 0, call))
        if number + 1 < self.streams:
            return
        step = self.gap * len(self.replies[with_tool]) / len(self.held)
        for place, reply in enumerate(self.held):
            heapq.heappush(self.due, (call["arrived"] + self.ttft + place * step, *reply))
        self.held.clear()

    def send(self, due, number, peer, reply, index, call):
        call["last"] = time.time()
        call.setdefault("first", call["last"])
        try:
            peer.sendall(reply[index])
        except OSError:
            return
        if index + 1 < len(reply):
            heapq.heappush(self.due, (due + self.gap, number, peer, reply, index + 1, call))
        else:
            print(json.dumps(call | {"tokens": len(reply)}), file=self.log, flush=True)


@contextmanager
def started(*arguments):
    """Runs the endpoint in a process of its own, and yields its address."""
    command = [sys.executable, "-m", "bench.logging_endpoint", *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def logged_calls(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


if __name__ == "__main__":
    with open(sys.argv[1], "w") as file:
        ttft, speed, *counts = sys.argv[2:]
        Endpoint(file, float(ttft), float(speed), *map(int, counts)).serve()
