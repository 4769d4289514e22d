"""How far a prediction may be out, given what it rests on.

GPUs, caches or storage that are some share worse than assumed act like that share more load. So a range is read off the
arm's own curve at a lighter and a heavier load, which widens it where the cache is about to thrash.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from math import ceil, log
from typing import NamedTuple

from .simulator import Summary

# The bounds that the model is tested to on a recording, given its calibration.
_CALIBRATED, _WAIT_ERROR, _SHARE_ERROR = 1.15, 1.3, 0.1
# From data sheets, which miss the recorded prefill by about a tenth, the error is taken as twice that bound.
_ESTIMATED = 1.3
# Published runs of sliding-window and linear-attention models were 2 to 3 times slower than data sheets suggest.
_ESTIMATED_HYBRID = 3.0


class Doubt(NamedTuple):
    """How many times better and worse than predicted an arm may be."""

    better: float
    worse: float

    def loads(self, concurrency: int) -> tuple[int, int]:
        return max(1, int(concurrency / self.better)), ceil(concurrency * self.worse)


def doubt(basis: str, engine_basis: str, is_hybrid: bool) -> Doubt:
    if basis == "calibrated":
        return Doubt(_CALIBRATED, _ESTIMATED if is_hybrid else _CALIBRATED)
    return Doubt(_ESTIMATED, _ESTIMATED_HYBRID if is_hybrid and engine_basis != "calibrated" else _ESTIMATED)


def _at(curve: Mapping[int, float], concurrency: int) -> float:
    """Between its points, by the logarithm of the load."""
    loads = sorted(curve)
    index = bisect_left(loads, concurrency)
    if index in (0, len(loads)):
        return curve[loads[min(index, len(loads) - 1)]]
    low, high = loads[index - 1], loads[index]
    return curve[low] + (curve[high] - curve[low]) * log(concurrency / low) / log(high / low)


def _load_at(waits: Mapping[int, float], seconds: float) -> float:
    """Where the wait first passes this long. Beyond the loads tried, it is taken to be in proportion to the load."""
    loads = sorted(waits)
    index = next((n for n, load in enumerate(loads) if waits[load] > seconds), len(loads))
    if index in (0, len(loads)):
        nearest = loads[min(index, len(loads) - 1)]
        return nearest * seconds / waits[nearest]
    low, high = loads[index - 1], loads[index]
    return low + (high - low) * log(seconds / waits[low]) / log(waits[high] / waits[low])


def capacity_range(found: Summary, target: float, error: Doubt) -> list[int | None]:
    """Wider where the wait rises slowly with the load, since a small error in it then moves the capacity a long way."""
    most, failing = found["max_concurrency"], found["first_failing_concurrency"]
    waits = {point["concurrency"]: point["ttft_p95_seconds"] for point in found["curve"] if point["ttft_p95_seconds"]}
    low, high = most / error.worse, failing and (failing - 1) * error.better
    if most:
        low = min(low, _load_at(waits, target / _WAIT_ERROR))
    if most and failing and waits.get(failing, 0) > target:
        high = max(high, _load_at(waits, target * _WAIT_ERROR))
    return [int(low), high and round(high)]


def ranges(
    curve: Mapping[int, Summary], concurrency: int, reruns: Sequence[Summary], error: Doubt
) -> dict[str, list[float]] | None:
    """The least and most of each main figure. None if no request finished."""
    if not curve[concurrency]["prompt_share"]:
        return None

    def spread(figure: Callable[[Summary, int], float]) -> tuple[float, float, float]:
        points = {load: figure(summary, load) for load, summary in curve.items() if summary["prompt_share"]}
        seen = [points[concurrency], *(_at(points, load) for load in error.loads(concurrency))]
        seen += [figure(summary, concurrency) for summary in reruns if summary["prompt_share"]]
        return min(seen), points[concurrency], max(seen)

    def waits(name: str) -> list[float]:
        low, _ours, high = spread(lambda summary, _load: summary[name])
        return [low / max(_WAIT_ERROR, error.better), high * max(_WAIT_ERROR, error.worse)]

    slowest, rate, fastest = spread(lambda summary, load: summary["requests_per_second"] * concurrency / load)
    least, share, most = spread(lambda summary, _load: summary["prompt_share"]["computed"])
    # No cache can save what does not repeat.
    floor = min(share, 1 - curve[concurrency]["reusable_share"])
    return {
        "requests_per_second": [min(slowest, rate / error.worse), max(fastest, rate * error.better)],
        "ttft_mean_seconds": waits("ttft_mean_seconds"),
        "ttft_p95_seconds": waits("ttft_p95_seconds"),
        "computed_share": [min(least, max(floor, share - _SHARE_ERROR)), min(1.0, max(most, share + _SHARE_ERROR))],
    }
