"""A probe's warnings. Each says what happened, and what that does to the figures."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from threeclocks.analysis import units
from threeclocks.analysis.warnings import BUSY_SHARE, LAG_S, about_other_model, above
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.text import count

_SHORT_TOKENS = 100
_CUT_SHARE = 0.6  # no tokenizer makes so few tokens of our prompts
_CACHED_SHARE = 0.2  # a chat template's own opening may be cached


def _was_cut(call: ProbeCall) -> bool:
    """Whether the server counted far fewer tokens than an input such as "10k" has."""
    sent = int(call.input[:-1]) * 1000 if call.input[:-1].isdecimal() else 0
    return call.input_tokens is not None and call.input_tokens < _CUT_SHARE * sent


# Each is a test of a successful call, and the warning that follows "N calls". {} takes the arms.
_OF_SUCCESSES: tuple[tuple[Callable[[ProbeCall], bool], str], ...] = (
    (
        lambda call: call.burst,
        "arrived in one burst{}, so the speed is unknown there, and the time to the first token "
        "includes the generation. Check whether a gateway buffers the replies.",
    ),
    (
        lambda call: call.output_tokens is None,
        "reported no usage{}: tokens and speed are unknown there.",
    ),
    (
        lambda call: call.first_output_s is None,
        "ended with no usable output{}. If thinking used up the cap, raise --output-tokens.",
    ),
    (
        lambda call: call.wait_holds_decoding and not call.burst,
        "had hidden thinking or buffered output{}. The provider sent nothing while it generated, "
        "so the time to the first token includes some generation.",
    ),
    (
        lambda call: call.output_tokens is not None and call.output_tokens < _SHORT_TOKENS,
        f"had under {_SHORT_TOKENS} output tokens{{}}, too few to show a sustained speed.",
    ),
    (_was_cut, "had far fewer input tokens than were sent{}: the server may cut long prompts."),
    (
        lambda call: (call.cache_read_tokens or 0) > _CACHED_SHARE * (call.input_tokens or 0),
        "read much of a fresh prompt from a cache{}, so the first token came too soon.",
    ),
)


def about_renamed(labels: Sequence[str]) -> Iterator[str]:
    if labels:
        yield f"Probes with another model, address or settings are kept apart: {', '.join(labels)}."


def about_calls(calls: Sequence[ProbeCall]) -> Iterator[str]:
    for arm in dict.fromkeys(call.arm for call in calls):
        of_arm = [call for call in calls if call.arm == arm]
        if failed := [call for call in of_arm if call.failed]:
            [(kind, _)] = Counter(call.error_type for call in failed).most_common(1)
            latest = [call for call in failed if call.error_type == kind][-1]
            reason = (latest.error or "unknown").rstrip(".")
            yield (
                f"{arm}: {len(failed):,} of {count(len(of_arm), 'call')} failed, and are left out "
                f"of the times and speeds. The commonest reason: {reason}."
            )
    succeeded = [call for call in calls if call.ok]
    for applies, words in _OF_SUCCESSES:
        yield from _counted([call for call in succeeded if applies(call)], words)
    if unpriced := [call for call in calls if call.unpriced]:
        yield (
            f"{units.unpriced(len(unpriced))}{_whose(unpriced)}, so a cost that includes such a "
            "call is a lower bound (≥) or unknown."
        )
    yield from _counted(
        [call for call in calls if call.held_s],
        "had to wait for requests_per_minute or a new key{}. That is outside the clocks, but an "
        "aggregate speed that it would lower is left unknown.",
    )
    answers = Counter((call.arm, call.model, call.response_model) for call in calls)
    for (arm, asked, answered), number in answers.items():
        yield from about_other_model(arm, asked, answered, number)
    yield from _about_the_host(calls)


def _about_the_host(calls: Sequence[ProbeCall]) -> Iterator[str]:
    if lags := above(LAG_S, (call.loop_lag_s for call in calls)):
        yield (
            f"threeclocks itself stalled for up to {units.seconds(max(lags))} during "
            f"{count(len(lags), 'call')}, whose times and gaps may be off by that much. "
            "Lower --concurrency, or stop other work."
        )
    if busy := above(BUSY_SHARE, (call.host_busy_share for call in calls)):
        yield (
            f"This host's CPUs were up to {units.percent(max(busy))} busy during "
            f"{count(len(busy), 'call')}, which may delay the timing, and slows a model that "
            "runs here."
        )


def _counted(calls: Sequence[ProbeCall], words: str) -> Iterator[str]:
    if calls:
        yield f"{count(len(calls), 'call')} {words.format(_whose(calls))}"


def _whose(calls: Sequence[ProbeCall]) -> str:
    """Their arms in brackets, after a space."""
    return f" ({', '.join(dict.fromkeys(call.arm for call in calls))})"
