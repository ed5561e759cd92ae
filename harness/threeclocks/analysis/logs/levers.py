"""What would have saved the most, on the calls and tools that the logs hold.

Only the main agent's time counts as saved, since a sub-agent often works beside it.
"""

import math
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from threeclocks.analysis import units
from threeclocks.analysis.logs.offers import Market
from threeclocks.analysis.logs.results import CommandTime, GroupTime, HistoryLever, ModelClocks
from threeclocks.analysis.stats.intervals import Floats
from threeclocks.spans.cost import TokenPrices
from threeclocks.store.ingest.logs.steps import FAST_SUFFIX, pace_key
from threeclocks.store.queries.logs import CallColumns
from threeclocks.text import count

COMPACT_AT_TOKENS = 100_000
EXPERIMENT_FILE = "levers.toml"

_FAST_MODES = 2  # to name, of as many models
# How much faster each provider says that its fast mode writes. Anthropic says "up to".
_STATED_SPEED_UP: dict[str, tuple[float, Literal["prediction", "ceiling"], str]] = {
    "anthropic": (2.5, "ceiling", "Anthropic states up to 2.5× the speed"),
    "openai": (1.5, "prediction", "OpenAI states 1.5× the speed for Codex"),
}
_CACHE_LIFE_S, _LONG_CACHE_LIFE_S = 300, 3600
_WORTH_NAMING = 0.005  # of the time, or of the cost
_ARM_PROVIDERS = {"google": "gemini"}  # as an experiment names them


@dataclass(frozen=True, slots=True)
class LeverInputs:
    total: GroupTime
    calls: Sequence[CallColumns]  # of the main agent, the most time first
    commands: Sequence[CommandTime]
    models: Mapping[str, ModelClocks]
    market: Market
    logs_command: Sequence[str]  # that selects the same requests again, in the same database
    db_words: Sequence[str]  # for other commands, whose default database is another

    def command(self, *words: str) -> str:
        return shlex.join(["threeclocks", *words, *self.db_words])

    @property
    def last_week_command(self) -> str:
        """The same logs and project, over the last 7 days."""
        words = list(self.logs_command)
        if "--since" in words:
            position = words.index("--since")
            del words[position : position + 2]
        return shlex.join(["threeclocks", *words, "--since", "7d"])

    @property
    def experiment_command(self) -> str:
        return shlex.join(["threeclocks", *self.logs_command, "--experiment", EXPERIMENT_FILE])


def levers(inputs: LeverInputs) -> tuple[HistoryLever, ...]:
    """The levers that are worth naming, the one that saves the most time first."""
    if not inputs.calls:
        return ()
    fast_modes = sorted(_fast_modes(inputs), key=_most_saved_first)[:_FAST_MODES]
    others = (_other_provider, _faster_tests, _faster_command, _cache, _context, _search)
    candidates = [*fast_modes, *(lever for make in others if (lever := make(inputs)))]
    least_s = _WORTH_NAMING * inputs.total.seconds
    least_usd = _WORTH_NAMING * (inputs.total.cost_usd or math.inf)
    named = [
        lever
        for lever in candidates
        if (lever.saves_s or 0) > least_s or -(lever.extra_cost_usd or 0) > least_usd
    ]
    return tuple(sorted(named, key=_most_saved_first))


def arm_name(model: str) -> str:
    """The name of an experiment's arm for PROVIDER/MODEL."""
    return re.sub(r"[^A-Za-z0-9]+", "-", model.rpartition("/")[2]).strip("-")[:40] or "model"


def _most_saved_first(lever: HistoryLever) -> float:
    return -(lever.saves_s or 0)


def _lever(
    name: str,
    title: str,
    saves_s: float | None,
    extra_cost_usd: float | None,
    certainty: Literal["prediction", "ceiling"],
    basis: str,
    check: str,
    arm: str | None = None,
    model: str | None = None,
    base_model: str | None = None,
) -> HistoryLever:
    per_hour_usd = None
    if saves_s and extra_cost_usd is not None and extra_cost_usd > 0:
        per_hour_usd = extra_cost_usd / saves_s * 3600
    return HistoryLever(
        name=name,
        title=title,
        saves_s=saves_s,
        extra_cost_usd=extra_cost_usd,
        usd_per_hour_saved=per_hour_usd,
        certainty=certainty,
        basis=f"A {certainty}. {basis}",
        check=check,
        arm=arm,
        model=model,
        base_model=base_model or model,
    )


def _fast_modes(inputs: LeverInputs) -> Iterator[HistoryLever]:
    standard: dict[str, list[CallColumns]] = {}
    for calls in inputs.calls:
        if calls.model and not _pace_key(calls).endswith(FAST_SUFFIX):
            standard.setdefault(calls.model, []).append(calls)
    for model, groups in standard.items():
        provider = groups[0].provider
        generation_s = sum(
            float(np.nansum(calls.seconds - calls.estimated_wait_s)) for calls in groups
        )
        costs_usd = [_cost_usd(inputs.market, calls) for calls in groups]
        fast_usd = [_cost_usd(inputs.market, calls, fast=True) for calls in groups]
        if provider not in _STATED_SPEED_UP or not generation_s or None in (*costs_usd, *fast_usd):
            continue
        factor, certainty, source = _STATED_SPEED_UP[provider]
        fast = inputs.models.get(f"{model}{FAST_SUFFIX}")
        speed = inputs.models[model].tokens_per_s.value
        if fast and fast.tokens_per_s.value and speed:
            factor, certainty = fast.tokens_per_s.value / speed, "prediction"
            source = f"Your own calls in fast mode wrote at {factor:.1f}× the speed"
        cost_usd, new_usd = sum(filter(None, costs_usd)), sum(filter(None, fast_usd))
        yield _lever(
            "fast-mode",
            f"fast mode for {model}",
            generation_s * (1 - 1 / factor),
            new_usd - cost_usd,
            certainty,
            f"{source}. Generation took an estimated {units.duration(generation_s)}, and today's "
            f"list price is {new_usd / cost_usd:.1f}× the standard one.",
            inputs.experiment_command,
            arm=f"{arm_name(model)}-fast",
            model=_arm_model(groups[0]),
        )


def _other_provider(inputs: LeverInputs) -> HistoryLever | None:
    offers = inputs.market.other_providers()
    if (offer := max(offers, key=lambda offer: offer.tokens_per_s, default=None)) is None:
        return None
    saves_s = extra_usd = 0.0
    fitting = 0
    for calls in inputs.calls:
        fits = (calls.input_tokens + calls.output_tokens <= offer.context_tokens) & (
            calls.is_lower_bound == 0
        )
        new_s = offer.ttft_s + calls.output_tokens / offer.tokens_per_s
        saves_s += float(np.sum((calls.seconds - new_s)[fits]))
        extra_usd += float(np.sum((_at_prices(calls, offer.prices) - calls.cost_usd)[fits]))
        fitting += int(fits.sum())
    share = units.percent(fitting / sum(len(calls.seconds) for calls in inputs.calls))
    return _lever(
        "other-provider",
        f"another model: {offer.model}",
        saves_s,
        _known(extra_usd),
        "ceiling",
        f"It takes the {share} of calls that fit its context, at its list price and "
        f"{offer.tokens_per_s:,.0f} tokens/s ({offer.source}). A weaker model may need more "
        "turns, or fail.",
        inputs.experiment_command,
        arm="other-provider",
        model=offer.model,
        base_model=_arm_model(inputs.calls[0]),
    )


def _faster_tests(inputs: LeverInputs) -> HistoryLever | None:
    tests = _slowest_command(inputs, ("test",))
    return _twice_as_fast(inputs, "faster-tests", tests) if tests else None


def _faster_command(inputs: LeverInputs) -> HistoryLever | None:
    """A command that took longer than any tests, as a commit with slow hooks may."""
    command = _slowest_command(inputs, ("test", "build", "lint", "install", "vcs"))
    if command is None or command.kind == "test":
        return None
    return _twice_as_fast(inputs, "faster-command", command)


def _slowest_command(inputs: LeverInputs, kinds: Sequence[str]) -> CommandTime | None:
    of_kinds = (command for command in inputs.commands if command.kind in kinds)
    return next((command for command in of_kinds if command.seconds), None)


def _twice_as_fast(inputs: LeverInputs, name: str, command: CommandTime) -> HistoryLever:
    # Runs may overlap other work, so it takes its share of its kind's time on the critical path.
    part = f"tools.{command.kind}"
    of_kind_s = sum(other.seconds for other in inputs.commands if other.kind == command.kind)
    critical_s = inputs.total.seconds_in(part) * command.seconds / of_kind_s
    return _lever(
        name,
        f"{command.command} twice as fast",
        critical_s / 2,
        0.0,
        "prediction",
        f"The agent waited {units.duration(critical_s)} for it in {count(command.calls, 'call')}. "
        f"The check does the same for all commands of the kind {command.kind}.",
        inputs.command("whatif", "logs", "--faster", f"{part}=2"),
    )


def _cache(inputs: LeverInputs) -> HistoryLever | None:
    """The calls that came after a pause, and found less than half of their conversation cached."""
    expiries = within_an_hour = 0
    saves_s = saves_usd = tokens = 0.0
    for calls in inputs.calls:
        cacheable = np.minimum(calls.previous_input_tokens, calls.input_tokens)
        expired = (calls.idle_before_s > _CACHE_LIFE_S) & (calls.cache_read_tokens < cacheable / 2)
        if not (expired.any() and calls.cache_read_tokens.any()):
            continue
        resent = (cacheable - calls.cache_read_tokens)[expired]
        expiries += int(expired.sum())
        if calls.provider == "anthropic":  # which sells a one-hour cache
            is_bridged = calls.idle_before_s < _LONG_CACHE_LIFE_S
            within_an_hour += int((expired & is_bridged & (calls.cache_write_1h_tokens == 0)).sum())
        tokens += float(resent.sum())
        saves_s += _extra_wait_s(calls, expired)
        if prices := _prices(inputs.market, calls):
            paid_usd = _input_usd_per_new_token(calls, prices)[expired]
            saves_usd += float(np.sum(resent * (paid_usd - prices.cache_read)))
        else:
            saves_usd = math.nan
    if not expiries:
        return None
    remedy = "Compact before a pause, or start a new conversation after one."
    if within_an_hour:
        remedy += f" A one-hour cache, whose writes cost more, would bridge {within_an_hour:,}."
    return _lever(
        "cache",
        "no expired cache after a pause",
        saves_s if _has_waits(inputs) else None,
        _known(-saves_usd),
        "ceiling",
        f"The cache expired in {count(expiries, 'pause')}, and {tokens:,.0f} tokens were read "
        f"anew. {remedy} A week later, the check shows what is left.",
        inputs.last_week_command,
    )


def _context(inputs: LeverInputs) -> HistoryLever | None:
    """A compacted context starts small and grows back to the limit, so it averages half or more."""
    large_calls = 0
    saves_s = saves_usd = 0.0
    for calls in inputs.calls:
        if not (large := calls.input_tokens > COMPACT_AT_TOKENS).any():
            continue
        large_calls += int(large.sum())
        saves_s += _extra_wait_s(calls, large)
        if (prices := _prices(inputs.market, calls)) is None:
            saves_usd = math.nan
            continue
        # What is new in a call is paid for anyway. What it carries on is cached, or was sent again.
        carried = np.fmax(calls.previous_input_tokens, calls.cache_read_tokens)
        excess = np.minimum(calls.input_tokens - COMPACT_AT_TOKENS / 2, carried)
        cached_share = calls.cache_read_tokens / np.maximum(carried, 1)
        token_usd = cached_share * prices.cache_read
        token_usd += (1 - cached_share) * _input_usd_per_new_token(calls, prices)
        saves_usd += float(np.nansum((excess * token_usd)[large]))
    if not large_calls:
        return None
    return _lever(
        "context",
        f"a context of at most {COMPACT_AT_TOKENS // 1000}k tokens",
        saves_s if _has_waits(inputs) else None,
        _known(-saves_usd),
        "ceiling",
        f"It counts the longer waits of {count(large_calls, 'larger call')}, and their old tokens "
        "above half that size, the least that such a context averages. Compacting costs time and "
        "money too, and may lose detail.",
        inputs.experiment_command,
        arm="compacted",
        model=_arm_model(inputs.calls[0]),
    )


def _search(inputs: LeverInputs) -> HistoryLever | None:
    searches_s = [calls.seconds[calls.is_in_a_search == 1] for calls in inputs.calls]
    turns = sum(map(len, searches_s))
    if not turns:
        return None
    return _lever(
        "search",
        "a quick sub-agent for searching",
        sum(float(seconds.sum()) for seconds in searches_s),
        None,
        "ceiling",
        f"It counts all the time of {count(turns, 'call')} that only searched and read, three or "
        "more in a row. A sub-agent would need some of it.",
        inputs.experiment_command,
        arm="search",
        model=_arm_model(inputs.calls[0]),
    )


def _extra_wait_s(calls: CallColumns, chosen: np.ndarray) -> float:
    """How much longer the chosen calls waited than the others, by their medians."""
    has_wait = ~np.isnan(calls.estimated_wait_s)
    of_chosen = calls.estimated_wait_s[chosen & has_wait]
    of_others = calls.estimated_wait_s[~chosen & has_wait]
    if not (len(of_chosen) and len(of_others)):
        return 0.0
    return max(float(np.median(of_chosen) - np.median(of_others)), 0) * len(of_chosen)


def _has_waits(inputs: LeverInputs) -> bool:
    return not all(np.isnan(calls.estimated_wait_s).all() for calls in inputs.calls)


def _pace_key(calls: CallColumns) -> str:
    return pace_key(calls.model, calls.speed, calls.service_tier)


def _arm_model(calls: CallColumns) -> str:
    return f"{_ARM_PROVIDERS.get(calls.provider, calls.provider)}/{calls.model}"


def _prices(market: Market, calls: CallColumns, *, fast: bool = False) -> TokenPrices | None:
    """The prices at the calls' median input, since a long context may have its own."""
    usual_input = int(np.median(np.nan_to_num(calls.input_tokens)))
    return market.prices(calls.provider, calls.model, usual_input, fast=fast)


def _cost_usd(market: Market, calls: CallColumns, *, fast: bool = False) -> float | None:
    """None if the calls have no price, or no tokens to price."""
    if (prices := _prices(market, calls, fast=fast)) is None:
        return None
    return float(np.nansum(_at_prices(calls, prices))) or None


def _at_prices(calls: CallColumns, prices: TokenPrices) -> Floats:
    return prices.usd(
        calls.input_tokens,
        calls.cache_read_tokens,
        calls.cache_write_tokens,
        calls.cache_write_1h_tokens,
        calls.output_tokens,
    )


def _input_usd_per_new_token(calls: CallColumns, prices: TokenPrices) -> Floats:
    """What each call paid for a token of input that it did not read from the cache."""
    others_usd = calls.cache_read_tokens * prices.cache_read + calls.output_tokens * prices.output
    new_tokens = np.maximum(calls.input_tokens - calls.cache_read_tokens, 1)
    return (_at_prices(calls, prices) - others_usd) / new_tokens


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
