"""Searches for an arm's capacity, and for the least CPU memory and storage that keep most of its gain."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import exp, inf, sqrt
from typing import Any

from .._common.vllm import VLLM
from .._geometry.layout import Geometry
from .._results import verdict
from .._settings.sizing import MAX_CONCURRENCY
from .arms import Arm
from .device import DeviceSpec
from .replay import Load
from .simulator import Simulator, Summary

ENOUGH_OF_THE_GAIN = 0.9
# A search ends when its ends are this close, which is within the model's error.
_CLOSE = 1.1
# Powers of two, and the sizes half way between them.
_CPU_SIZES = [int(size * 2**30) for power in range(14) for size in (2**power, 1.5 * 2**power)]
UNLIMITED_CPU_BYTES = _CPU_SIZES[-1]
# Bandwidths to try, as multiples of the mean traffic. It comes in bursts, and the two directions share the device.
_HEADROOMS = (1, 1.5, 2, 3, 4, 6, 8, 16, 32, 64)
# vLLM spreads a group's files over this many directories, under this many that all groups share.
_LEAF_DIRECTORIES, _TOP_DIRECTORIES = 16**5, 16**3
# How often a tier may be emptied, in seconds and in words.
RETENTIONS = {3600: "hour", 8 * 3600: "8 hours", 86400: "day"}


@dataclass(frozen=True)
class Targets:
    ttft_seconds: float
    inter_token_seconds: float | None

    def met(self, summary: Summary) -> bool:
        """A starved user counts as one request however long it waits, so the mean must meet the target too."""
        if not summary["completed"]:
            return False
        steady = summary["steady"]
        wait, gap = max(steady["ttft_p95_seconds"], steady["ttft_mean_seconds"]), steady["inter_token_p95_seconds"] or 0
        return bool(wait <= self.ttft_seconds and gap <= (self.inter_token_seconds or inf))


def _figures(summary: Summary) -> dict[str, Any]:
    return {"requests_per_second": summary["requests_per_second"], **summary["steady"]}


def _bracket(seen: dict[int, Summary], targets: Targets) -> tuple[int, int | None]:
    """The last load that meets the targets and the next, which does not. Chance can fail a very light one."""
    meeting = [load for load in sorted(seen) if targets.met(seen[load])]
    failing = min((load for load in seen if load not in meeting and load > min(meeting, default=0)), default=None)
    return max((load for load in meeting if load < (failing or inf)), default=0), failing


def capacity(simulator: Simulator, arm: Arm, load: Load, targets: Targets) -> dict[str, Any]:
    """The highest concurrency that meets the targets, starting from the loads that are known."""
    seen = simulator.by_concurrency(arm, load) or {load.concurrency: simulator.sample(arm, load)}
    while True:
        low, high = _bracket(seen, targets)
        if high is None:
            is_far = seen[low]["steady"]["ttft_p95_seconds"] < targets.ttft_seconds / 20
            trial = min((4 if is_far else 2) * low, MAX_CONCURRENCY)
        else:
            trial = low if high <= low * _CLOSE else round(sqrt(low * high)) if low else high // 2
        if trial in seen or trial <= low:
            break
        seen[trial] = simulator.sample(arm, replace(load, concurrency=trial))
    limit = seen[high]["bottleneck"] if high else None
    return {
        "max_concurrency": low,
        "first_failing_concurrency": high,
        "at_capacity": _figures(seen[low]) if low else None,
        # With time to spare and the target still missed, requests are slow even alone.
        "bottleneck": "compute" if limit == "none" else limit,
        "curve": [
            {"concurrency": each, **_figures(seen[each]), "meets": targets.met(seen[each])} for each in sorted(seen)
        ],
    }


def _gain(summary: Summary, worst: Summary, best: Summary) -> float:
    """The share that it has of the best's lead: in throughput if that is clear, or else in waiting time."""
    in_throughput = best["requests_per_second"] > verdict.THROUGHPUT_MARGIN * worst["requests_per_second"]
    name = "requests_per_second" if in_throughput else "ttft_mean_seconds"
    return float((summary[name] - worst[name]) / (best[name] - worst[name])) if summary["completed"] else 0.0


def cpu_need(simulator: Simulator, arm: Arm, load: Load) -> dict[str, Any]:
    """The smallest CPU tier with most of the gain over no offload that the largest has."""
    none = simulator.sample(replace(arm, cpu_bytes=0, device=None), load)
    best = simulator.sample(replace(arm, cpu_bytes=UNLIMITED_CPU_BYTES), load)
    if verdict.compare(best, none) != "better":
        return {"smallest_bytes": None, "curve": []}
    seen = {UNLIMITED_CPU_BYTES: best, int(arm.cpu_bytes): simulator.sample(arm, load)}
    while True:
        enough = min(size for size, summary in seen.items() if _gain(summary, none, best) >= ENOUGH_OF_THE_GAIN)
        short = max((size for size in seen if size < enough), default=0)
        between = [size for size in _CPU_SIZES if short < size < enough]
        if not between:
            break
        # The answer is usually within a few doublings of the given size.
        trial = between[min(len(between) // 2, 1)] if short else between[max(-len(between), -4)]
        seen[trial] = simulator.sample(replace(arm, cpu_bytes=trial), load)
    curve = [
        {"cpu_bytes": size, **_figures(seen[size]), "gain": _gain(seen[size], none, best)} for size in sorted(seen)
    ]
    return {"smallest_bytes": enough, "curve": curve}


def _space(geometry: Geometry, bytes_per_second: float, seconds: int) -> dict[str, int]:
    files = bytes_per_second * seconds / geometry.file_bytes
    leaves = _LEAF_DIRECTORIES * sum(group.count for group in geometry.groups)
    directories = sum(slots * (1 - exp(-files / slots)) for slots in (leaves, _TOP_DIRECTORIES))
    return {
        "seconds": seconds,
        "capacity_bytes": round(bytes_per_second * seconds),
        "inodes": round(files + directories),
    }


def storage_need(simulator: Simulator, cpu: Arm, load: Load) -> dict[str, Any]:
    """What each replica asks of a storage tier, and the least bandwidth with most of the gain of a perfect one."""
    engine_rate = cpu.geometry.file_bytes / VLLM.engine_seconds_per_file

    def with_rates(read: float, write: float) -> Summary:
        device = DeviceSpec(read, write, read / 2, write / 2, engine_rate=engine_rate)
        return simulator.sample(replace(cpu, device=device), load)

    without, best = simulator.sample(cpu, load), with_rates(2 * engine_rate, 2 * engine_rate)
    read, write = (best["storage"][f"{side}_bytes_per_second"] / cpu.replicas for side in ("read", "offered"))
    pays = read > 0 and write > 0 and verdict.compare(best, without) == "better"
    gains: dict[float, float] = {}
    untried = list(_HEADROOMS) if pays else []
    while untried:
        factor = untried[min(len(untried) // 2, 2)]
        gains[factor] = _gain(with_rates(factor * read, factor * write), without, best)
        untried = [
            each for each in untried if each != factor and (each < factor) == (gains[factor] >= ENOUGH_OF_THE_GAIN)
        ]
    enough = min((factor for factor, gain in gains.items() if gain >= ENOUGH_OF_THE_GAIN), default=None)
    # Nothing faster than the engine's own ceiling can be of use.
    needed = [min(rate * (enough or inf), engine_rate) if pays else None for rate in (read, write)]
    return {
        "pays": pays,
        "read_bytes_per_second": needed[0],
        "write_bytes_per_second": needed[1],
        "mean_read_bytes_per_second": read,
        "mean_write_bytes_per_second": write,
        "written_bytes_per_day": round(write * 86400),
        "retention": [_space(cpu.geometry, write, seconds) for seconds in RETENTIONS],
        "curve": [{"read_bytes_per_second": factor * read, "gain": gains[factor]} for factor in sorted(gains)],
    }
