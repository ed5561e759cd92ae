"""A simulated model: what it answers to a prompt, and how many tokens that takes."""

import hashlib
import json
import math
import os
from collections import OrderedDict
from dataclasses import replace

from threeclocks.servers.simulated.external_tools import adapt_to_tools
from threeclocks.servers.simulated.faults import DEFAULT_CAP_TOKENS, FaultSchedule, faulty_answer
from threeclocks.servers.simulated.roles import reply_to
from threeclocks.servers.simulated.scripts import Script, ScriptedReply
from threeclocks.servers.simulated.wire import (
    CHARS_PER_TOKEN,
    Block,
    Finish,
    Prompt,
    RequestRefused,
    SimulatedAnswer,
    call_id,
    tokens_of,
)
from threeclocks.spec.arm import Simulation
from threeclocks.spec.faults import FaultKind

_FILLER_TOKENS = 200
_MAX_FILLER_TOKENS = 4096  # a higher cap is only a safeguard, so the filler does not run up to it
_CACHED_PROMPTS = 10_000


class SimulatedModel:
    """Answers prompts from scripts, and keeps a prompt cache as a provider would."""

    def __init__(self, simulation: Simulation, scripts: dict[str, Script]) -> None:
        self.simulation = simulation
        self.faults = FaultSchedule(simulation.faults)
        self._scripts = scripts
        self._cache: OrderedDict[bytes, None] = OrderedDict()

    def answer(self, name: str, prompt: Prompt, fault: FaultKind | None = None) -> SimulatedAnswer:
        """The answer to a prompt, as the model called `name`. Raises RequestRefused."""
        cap = prompt.max_tokens
        filler = cap if cap and cap <= _MAX_FILLER_TOKENS else _FILLER_TOKENS
        reply = reply_to(self._scripts, prompt, filler)
        reply = adapt_to_tools(reply, prompt)
        if fault == "default-cap" and cap is None:
            cap = DEFAULT_CAP_TOKENS
        answer_id = os.urandom(6).hex()
        # Thinking that was sent as content comes back as content, so no call may demand it.
        uncut = _blocks(reply, answer_id, demands_thinking=fault != "open-think")
        blocks = uncut if cap is None else _cut_at(uncut, cap)
        finish: Finish = "done" if blocks == uncut else "cap"
        input_tokens, read, written = self._count_prompt_tokens(prompt)
        answer = SimulatedAnswer(answer_id, name, blocks, finish, input_tokens, read, written)
        return faulty_answer(answer, fault)

    def _count_prompt_tokens(self, prompt: Prompt) -> tuple[int, int, int]:
        """The prompt's tokens, those that an earlier prompt cached, and those that it caches."""
        written_after = set(prompt.breakpoints)
        if prompt.cache != "off":
            written_after.add(len(prompt.parts) - 1)
        digest, tokens, read, cached = hashlib.sha256(), 0, 0, 0
        for index, part in enumerate(prompt.parts):
            text = json.dumps(part)
            digest.update(text.encode())
            tokens += math.ceil(len(text) / CHARS_PER_TOKEN)
            if written_after and digest.digest() in self._cache:
                read = tokens
            if index in written_after:
                self._cache[digest.digest()] = None
                cached = tokens
        if (limit := self.simulation.context) and tokens > limit:
            message = f"prompt is too long: {tokens} tokens > {limit} maximum"
            raise RequestRefused(message, "context_length_exceeded")
        while len(self._cache) > _CACHED_PROMPTS:
            self._cache.popitem(last=False)
        return tokens, read, max(cached - read, 0)


def _cut_at(blocks: list[Block], max_tokens: int) -> list[Block]:
    kept, remaining = [], max_tokens
    for block in blocks:
        if tokens := block.tokens[:remaining]:
            kept.append(replace(block, tokens=tokens))
        remaining -= len(tokens)
    return kept


def _blocks(reply: ScriptedReply, answer_id: str, *, demands_thinking: bool) -> list[Block]:
    blocks = [Block("thinking", tokens_of(reply.thinking)), Block("text", tokens_of(reply.text))]
    after_thinking = demands_thinking and bool(reply.thinking)
    for index, call in enumerate(reply.call):
        text = call.input or json.dumps(call.arguments, ensure_ascii=False, default=str)
        tool_call_id = call_id(answer_id, index, after_thinking)
        blocks.append(
            Block("tool", ["", *tokens_of(text)], call.tool, tool_call_id, bool(call.input))
        )
    return [block for block in blocks if block.tokens] or [Block("text", ["."])]
