"""What all replicas did together in one window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isfinite

from ..._runtime.common import values
from ..._runtime.common.errors import about
from .figures import Window, cache_tokens

# Each bucket's upper edge, with the share that is at or under it.
Histogram = dict[float, float]


@dataclass(frozen=True)
class Traffic:
    """None, or an empty histogram, where the metrics do not say."""

    requests: float
    requests_per_second: float | None
    prompt_tokens: float
    output_tokens: float | None
    latency_seconds: float | None
    queue_seconds: float
    gpu_hit_ratio: float | None
    restored_ratio: float | None
    # The tokens of GPU cache that running requests leave to idle prefixes.
    room_tokens: float | None
    engines: float
    prompts: Histogram
    computed: Histogram
    ttft: Histogram
    inter_token: Histogram


def quantile(histogram: Histogram, share: float) -> float | None:
    """As Prometheus's histogram_quantile, but None beyond the last edge."""
    lower, below = 0.0, 0.0
    for edge, reached in histogram.items():
        if reached >= share:
            return lower + (edge - lower) * (share - below) / (reached - below)
        lower, below = edge, reached
    return None


def _histogram(windows: Sequence[Window], name: str) -> Histogram:
    counts: list[dict[float, float]] = []
    for window in windows:
        edges = {labels.get("le", "") for labels in window.after.labels(f"{name}_bucket")}
        with about(f"a bucket of vllm:{name}"):
            found = {inf if "inf" in le.lower() else values.number(le): le for le in edges}
        counts.append({edge: window.gain(f"{name}_bucket", le=le) for edge, le in found.items()})
    if not (total := sum(each.get(inf, 0) for each in counts)):
        return {}
    # Replicas with different contexts have different buckets.
    shared = sorted(set.intersection(*(set(each) for each in counts if each)))
    return {edge: sum(each.get(edge, 0) for each in counts) / total for edge in shared if isfinite(edge)}


def traffic_of(windows: Sequence[Window]) -> Traffic:
    def gain(name: str) -> float:
        return sum(window.gain(name) for window in windows)

    def mean(name: str) -> float | None:
        return gain(f"{name}_sum") / count if (count := gain(f"{name}_count")) else None

    requests, is_timed = sum(window.requests for window in windows), all(window.seconds for window in windows)
    rate = sum(each.requests / (each.seconds or 1) * each.presence for each in windows)
    sources = [window.tokens_by_source for window in windows]
    # With prefix caching off, nothing hits, however much repeats.
    counted = sum(sum(each.values()) for each in sources) * all(window.prefix_caching for window in windows)
    rooms = [(cache_tokens(each.after) or 0) * (1 - each.mean_usage) * each.presence for each in windows]
    return Traffic(
        requests=requests,
        requests_per_second=rate if is_timed else None,
        prompt_tokens=gain("prompt_tokens_total") / max(1, requests),
        output_tokens=gain("generation_tokens_total") / max(1, requests) or None,
        latency_seconds=mean("e2e_request_latency_seconds"),
        queue_seconds=mean("request_queue_time_seconds") or 0,
        gpu_hit_ratio=sum(each["gpu"] for each in sources) / counted if counted else None,
        restored_ratio=sum(each["restored"] for each in sources) / counted if counted else None,
        room_tokens=max(1.0, sum(rooms)) if all(cache_tokens(each.after) for each in windows) else None,
        engines=sum(len(each.after.by_engine("prompt_tokens_total")) * each.presence for each in windows),
        prompts=_histogram(windows, "request_prompt_tokens"),
        computed=_histogram(windows, "request_prefill_kv_computed_tokens"),
        ttft=_histogram(windows, "time_to_first_token_seconds"),
        inter_token=_histogram(windows, "inter_token_latency_seconds"),
    )
