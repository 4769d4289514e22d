"""Where nine in ten measurements should lie, given what a prediction rests on and that its trace is a sample.

GPUs, caches or storage that are some share worse than assumed act like that share more load. So a range is read off the
configuration's own curve at a lighter and a heavier load, which widens it where the cache is about to thrash.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from math import ceil, exp, hypot, inf, log, sqrt
from statistics import stdev
from typing import NamedTuple

from ..._inputs.trace.profile import Traffic
from ..._inputs.trace.workload import Workload
from ..crossover.costs import Costs
from .figures import Capacity, Predicted, Ranges, Span
from .sweeps import Targets

# The factors within which nine in ten public measurements lie, as `make bench` prints them: of throughput, and of TTFT.
_ESTIMATED, _ESTIMATED_TTFT = 1.35, 1.7
# The bounds that the model is tested to on a recording, given its calibration; and against vLLM's scheduler.
_CALIBRATED, _CALIBRATED_TTFT, _SHARE_ERROR = 1.15, 1.3, 0.1
# On top: for a GPU whose kernels were not timed, and for offloading by a later scheduler than the one simulated.
_UNCHECKED = 1.2
# Nine in ten values of a normal distribution lie within this many standard deviations.
_NINE_IN_TEN = 1.645


class Doubt(NamedTuple):
    """How many times better or worse than predicted a configuration's speed may be, and its TTFT."""

    speed: float
    ttft: float

    def widened(self, factor: float, is_ttft_too: bool = True) -> Doubt:
        """By an error that is independent of these."""
        speed, ttft = (exp(hypot(log(each), log(factor))) if factor > 1 else each for each in self)
        return Doubt(speed, ttft if is_ttft_too else self.ttft)

    def loads(self, concurrency: int) -> tuple[int, int]:
        return max(1, int(concurrency / self.speed)), ceil(concurrency * self.speed)

    def margins(self, targets: Targets) -> tuple[Targets, Targets]:
        """What the predictions must meet for the targets to be met surely, and for them to be met possibly."""
        gap = max(_CALIBRATED_TTFT, self.speed)
        return targets.times(1 / self.ttft, 1 / gap), targets.times(self.ttft, gap)


def doubt(basis: str, costs: Costs, has_other_scheduler: bool = False) -> Doubt:
    known = (_CALIBRATED, _CALIBRATED_TTFT) if basis == "calibrated" else (_ESTIMATED, _ESTIMATED_TTFT)
    is_timed = costs.has_own_timings or costs.basis == "calibrated"
    return Doubt(*(each * _UNCHECKED ** (has_other_scheduler + (not is_timed)) for each in known))


def reuse_doubt(traffic: Traffic) -> float:
    """Where reuse was inferred: how many times more may have to be computed than the trace says, up to twice."""
    return 1 + traffic.reuse_error / max(traffic.reuse_error, 1 - traffic.reusable_token_share, 1e-9)


def trace_doubt(workload: Workload) -> float:
    """How many times the mean prompt of another trace of the same traffic may differ, by this one's conversations."""
    totals = [(sum(each.input_tokens for each in requests), len(requests)) for requests in workload.conversations]
    tokens, count = map(sum, zip(*totals))
    spread = sqrt(sum((own - tokens * requests / count) ** 2 for own, requests in totals))
    return exp(_NINE_IN_TEN * spread / tokens)


def at_load(curve: Mapping[int, float], concurrency: int) -> float:
    """Between its points, by the logarithm of the load."""
    loads = sorted(curve)
    index = bisect_left(loads, concurrency)
    if index in (0, len(loads)):
        return curve[loads[min(index, len(loads) - 1)]]
    low, high = loads[index - 1], loads[index]
    return curve[low] + (curve[high] - curve[low]) * log(concurrency / low) / log(high / low)


def _load_at(curve: Mapping[int, float], seconds: float | None) -> float:
    """Where a latency first passes this long: 0 if at the lightest load already, and endless if at none."""
    loads = sorted(curve)
    index = next((n for n, load in enumerate(loads) if curve[load] > (seconds or inf)), None)
    if index is None or not seconds:
        return inf
    if index == 0:
        return 0
    low, high = loads[index - 1], loads[index]
    return low + (high - low) * log(seconds / curve[low]) / log(curve[high] / curve[low])


def capacity_range(found: Capacity, targets: Targets, error: Doubt) -> tuple[int, int | None]:
    """Wider where a latency rises slowly with the load, since a small error in it then moves the capacity far."""
    most, failing = found.max_concurrency, found.first_failing_concurrency
    points = {point.concurrency or 0: point for point in found.curve}
    waits = {n: max(p.ttft_p95_seconds, p.ttft_mean_seconds or 0) for n, p in points.items() if p.ttft_p95_seconds}
    gaps = {n: p.inter_token_p95_seconds for n, p in points.items() if p.inter_token_p95_seconds}

    def reach(margin: Targets, speed: float) -> float:
        # A slower GPU lengthens each step, and also has more answers in it, as under more load.
        return min(_load_at(waits, margin.ttft_seconds), _load_at(gaps, margin.inter_token_seconds) * speed)

    strict, loose = error.margins(targets)
    low = int(min(most / error.speed, reach(strict, 1 / error.speed)))
    if not failing:
        return low, None
    high = reach(loose, error.speed)
    return low, round(max((failing - 1) * error.speed, max(points) if high == inf else high))


def ranges(
    curve: Mapping[int, Predicted], concurrency: int, resamples: Sequence[Predicted], error: Doubt, rate: float = 0
) -> Ranges | None:
    """None if no request finished. `resamples` are of this configuration, and `rate` is the load's, if it has one."""
    if not curve[concurrency].prompt_share:
        return None

    def along(figure: Callable[[Predicted], float | None], is_per_session: bool = False) -> list[float]:
        """Here, and at a lighter and a heavier load."""
        points = {
            load: (figure(summary) or 0) * (concurrency / load if is_per_session else 1)
            for load, summary in curve.items()
            if summary.prompt_share
        }
        return [points[concurrency], *(at_load(points, load) for load in error.loads(concurrency))]

    def chance(figure: Callable[[Predicted], float | None], scale: Callable[[float], float]) -> float:
        drawn = [scale(value) for summary in resamples if (value := figure(summary))]
        return _NINE_IN_TEN * stdev(drawn) if len(drawn) > 1 else 0.0

    def span(figure: Callable[[Predicted], float | None], factor: float, is_per_session: bool = False) -> Span:
        """The model's error and the sample's are independent."""
        seen = along(figure, is_per_session)
        if not (ours := seen[0]):
            return 0.0, max(seen)
        lower, higher = max(factor, ours / (min(seen) or ours)), max(factor, max(seen) / ours)
        sampling = chance(figure, log)
        return ours / exp(hypot(log(lower), sampling)), ours * exp(hypot(log(higher), sampling))

    def computed(summary: Predicted) -> float | None:
        return summary.prompt_share.computed if summary.prompt_share else None

    # At a rate, no more can be served than arrives, and all of it is while a heavier load would be too.
    served = along(lambda summary: summary.requests_per_second, is_per_session=True)
    slowest, fastest = span(lambda summary: summary.requests_per_second, error.speed, is_per_session=True)
    throughput = (min(served), min(fastest, max(rate, served[0]))) if rate else (slowest, fastest)
    shares, sampling = along(computed), chance(computed, float)
    below, above = (max(_SHARE_ERROR, each) for each in (shares[0] - min(shares), max(shares) - shares[0]))
    # No cache can save what does not repeat.
    floor = min(shares[0], 1 - max(each.reusable_share for each in (curve[concurrency], *resamples)))
    return Ranges(
        throughput,
        span(lambda summary: summary.ttft_mean_seconds, error.ttft),
        span(lambda summary: summary.ttft_p95_seconds, error.ttft),
        (max(floor, shares[0] - hypot(below, sampling)), min(1.0, shares[0] + hypot(above, sampling))),
    )
