"""A server's load, from pages in Prometheus's text format."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from threeclocks.spans import names

_GAUGES = {
    "vllm:num_requests_running": names.RUNNING_REQUESTS,
    "vllm:num_requests_waiting": names.QUEUED_REQUESTS,
    "vllm:kv_cache_usage_perc": names.KV_CACHE_SHARE,  # from 0 to 1, despite its name
    "vllm:gpu_cache_usage_perc": names.KV_CACHE_SHARE,  # its older name
    "sglang:num_running_reqs": names.RUNNING_REQUESTS,
    "sglang:num_queue_reqs": names.QUEUED_REQUESTS,
    "sglang:token_usage": names.KV_CACHE_SHARE,
    "llamacpp:requests_processing": names.RUNNING_REQUESTS,
    "llamacpp:requests_deferred": names.QUEUED_REQUESTS,
    "llamacpp:kv_cache_usage_ratio": names.KV_CACHE_SHARE,  # older builds alone
    "tgi_batch_current_size": names.RUNNING_REQUESTS,
    "tgi_queue_size": names.QUEUED_REQUESTS,
    "DCGM_FI_DEV_FB_USED": names.GPU_MEMORY_BYTES,  # NVIDIA's exporter, in MiB
    "process_resident_memory_bytes": names.PROCESS_MEMORY_BYTES,
}
# A page is mostly histograms. Parsing those would hold up the loop that stamps tokens.
_WANTED = re.compile(rb"\n((?:%s)[{ \t][^\n]*)" % "|".join(_GAUGES).encode())
# Each of SGLang's ranks in one replica reports the same requests, so they count once.
_RANK_LABELS = ("tp_rank", "pp_rank", "moe_ep_rank")
_NO_READING = 2**50  # DCGM gives a number near 2**63 for a field that it cannot read


def load(pages: Iterable[bytes]) -> dict[str, float]:
    """The gauges by span attribute: sums over engines and pages, but the fullest KV cache."""
    values_by_figure: defaultdict[str, list[float]] = defaultdict(list)
    for page in pages:
        readings: dict[tuple[str, frozenset[tuple[str, str]]], float] = {}
        for sample in _samples(page):
            labels = frozenset(
                (label, text) for label, text in sample.labels.items() if label not in _RANK_LABELS
            )
            series = (_GAUGES[sample.name], labels)
            readings[series] = max(readings.get(series, 0), sample.value)
        # An exporter's own memory says nothing about the model's server.
        is_server = any(figure == names.RUNNING_REQUESTS for figure, _ in readings)
        for (figure, _), value in readings.items():
            if is_server or figure != names.PROCESS_MEMORY_BYTES:
                values_by_figure[figure].append(
                    value * 2**20 if figure == names.GPU_MEMORY_BYTES else value
                )
    return {
        figure: float(max(values) if figure == names.KV_CACHE_SHARE else sum(values))
        for figure, values in values_by_figure.items()
    }


def _samples(page: bytes) -> Iterator[Sample]:
    for line in _WANTED.findall(b"\n" + page):
        with suppress(ValueError, IndexError):
            for family in text_string_to_metric_families(line.decode()):
                for sample in family.samples:
                    # SGLang gives a total, and then the same requests again by priority.
                    is_part = sample.labels.get("priority")
                    if sample.name in _GAUGES and not is_part and 0 <= sample.value < _NO_READING:
                        yield sample
