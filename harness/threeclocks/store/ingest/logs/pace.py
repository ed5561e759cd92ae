"""The paces of the models, learnt from their calls as those are read."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from threeclocks.store.ingest.logs.steps import LoggedCall, ModelPace

# From the output tokens and the seconds of a model's calls. None if they do not show a pace.
FitPace = Callable[[Sequence[int], Sequence[float]], ModelPace | None]


class CallHistory:
    """The output tokens and seconds of each model's calls."""

    def __init__(self, fit: FitPace) -> None:
        self._fit = fit
        self._tokens: defaultdict[str, list[int]] = defaultdict(list)
        self._seconds: defaultdict[str, list[float]] = defaultdict(list)

    def extend(self, key: str, tokens: Iterable[int], seconds: Iterable[float]) -> None:
        self._tokens[key] += tokens
        self._seconds[key] += seconds

    def add(self, calls: Iterable[LoggedCall]) -> None:
        for call in calls:
            if call.output_tokens is not None and not call.is_lower_bound:
                key = call.pace_key
                self._tokens[key].append(call.output_tokens)
                self._seconds[key].append((call.end_ns - call.start_ns) / 1e9)

    def paces(self) -> dict[str, ModelPace]:
        fitted = {key: self._fit(self._tokens[key], self._seconds[key]) for key in self._tokens}
        return {key: pace for key, pace in fitted.items() if pace}
