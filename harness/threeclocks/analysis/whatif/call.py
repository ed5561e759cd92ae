"""One call of a model at another pace."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from threeclocks.analysis.whatif.change import Change
from threeclocks.spans.names import Phase

# Which end of the range to take, where it is not known how much of a wait was decoding.
Guess = Literal["likely", "low", "high"]

CALL_PHASES = (Phase.WAIT, Phase.THINKING, Phase.GENERATION)


class CallTimes(NamedTuple):
    """The seconds of a call in each of CALL_PHASES."""

    wait_s: float
    thinking_s: float
    generation_s: float


class TimedCall(NamedTuple):
    """A call that succeeded."""

    agent: str | None
    recorded: CallTimes
    connect_s: float
    output_tokens: float | None
    reasoning_tokens: float | None
    holds_decoding: bool  # whether the provider sent nothing while it generated
    tokens_per_s: float | None  # its own, or else its agent's usual one in that trial

    def under(self, change: Change, guess: Guess = "likely") -> CallTimes:
        """The call's times under a change."""
        if not change.reaches(self.agent):
            return self.recorded
        if not change.sets_pace and all(change.faster.get(phase, 1) == 1 for phase in CALL_PHASES):
            return self.recorded
        if not self.holds_decoding:
            return self._paced(change, 0, 0)
        tokens = self._tokens_in_wait()
        candidates = [
            self._paced(change, tokens, decoding_s)
            for decoding_s in self._decoding_s(change, tokens)
        ]
        if guess == "low":
            return min(candidates, key=sum)
        if guess == "high":
            return max(candidates, key=sum)
        return candidates[0]

    @property
    def _decoded_tokens(self) -> float:
        """The output tokens after the first, which comes with the wait."""
        return max((self.output_tokens or 0) - 1, 0)

    def _tokens_in_wait(self) -> float:
        """How many tokens were generated before anything was sent."""
        if self.tokens_per_s:
            streamed_s = self.recorded.thinking_s + self.recorded.generation_s
            return max(self._decoded_tokens - self.tokens_per_s * streamed_s, 0)
        return min(self.reasoning_tokens or self._decoded_tokens, self._decoded_tokens)

    def _decoding_s(self, change: Change, tokens: float) -> list[float]:
        """How much of the wait was decoding: the likeliest first, then the ends of the range."""
        wait_s, new_speed = max(self.recorded.wait_s - self.connect_s, 0), change.tokens_per_s
        if self.tokens_per_s and self.output_tokens is not None:
            likely_s = tokens / self.tokens_per_s
            least_s = min(likely_s, tokens / new_speed) if new_speed else 0
        else:  # nothing tells, so the likeliest is taken to be that the wait gains nothing
            likely_s, least_s = 0, 0
            if new_speed:
                likely_s = tokens / new_speed
            elif change.ttft_s is not None:
                likely_s = max(wait_s - change.ttft_s, 0)
        return [min(likely_s, wait_s), min(least_s, wait_s), wait_s]

    def _paced(self, change: Change, held_tokens: float, decoding_s: float) -> CallTimes:
        """The new times, if `held_tokens` were decoded inside the wait, in `decoding_s`."""
        wait_s, thinking_s, generation_s = self.recorded
        if change.ttft_s is None:
            wait_s -= decoding_s
        else:
            wait_s = self.connect_s + change.ttft_s
        held_reasoning = min(self.reasoning_tokens or 0, held_tokens)
        if change.tokens_per_s and self.output_tokens is not None:
            decoding_s = held_tokens / change.tokens_per_s
            streamed = self._decoded_tokens - held_tokens
            if self.reasoning_tokens:
                thinking_tokens = min(self.reasoning_tokens - held_reasoning, streamed)
            elif thinking_s:
                thinking_tokens = streamed * thinking_s / (thinking_s + generation_s)
            else:
                thinking_tokens = 0
            thinking_s = thinking_tokens / change.tokens_per_s
            generation_s = (streamed - thinking_tokens) / change.tokens_per_s
        thinking_factor = change.faster.get(Phase.THINKING, 1)
        generation_factor = change.faster.get(Phase.GENERATION, 1)
        share = held_reasoning / held_tokens if held_tokens else 0
        decoding_s *= share / thinking_factor + (1 - share) / generation_factor
        return CallTimes(
            wait_s / change.faster.get(Phase.WAIT, 1) + decoding_s,
            thinking_s / thinking_factor,
            generation_s / generation_factor,
        )


def pooled(calls: Sequence[TimedCall]) -> Iterator[tuple[int, TimedCall]]:
    """Fewer calls, each with a weight, whose total time is the same at any one pace or factors.

    A plain call's time is linear in its figures, so an agent's mean call can stand for them all.
    """
    plain: defaultdict[str | None, list[TimedCall]] = defaultdict(list)
    for call in calls:
        if call.holds_decoding or not call.output_tokens:
            yield 1, call
        else:
            plain[call.agent].append(call)
    for agent, alike in plain.items():
        mean_call = TimedCall(
            agent=agent,
            recorded=CallTimes(
                wait_s=fmean(call.recorded.wait_s for call in alike),
                thinking_s=fmean(call.recorded.thinking_s for call in alike),
                generation_s=fmean(call.recorded.generation_s for call in alike),
            ),
            connect_s=fmean(call.connect_s for call in alike),
            output_tokens=fmean(call.output_tokens or 0 for call in alike),
            reasoning_tokens=None,
            holds_decoding=False,
            tokens_per_s=None,
        )
        yield len(alike), mean_call
