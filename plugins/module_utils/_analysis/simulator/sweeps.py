"""Searches for a configuration's capacity, and for the least CPU memory and storage that keep most of its gain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, exp, inf, log, log2
from typing import Any, NamedTuple

from ..._inputs.model.layout import KvLayout
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..._inputs.typed import parts
from . import verdict
from .configuration import Configuration
from .device import DeviceSpec
from .figures import BandwidthGain, Capacity, CpuNeed, Need, Point, Predicted, Space, StorageNeed
from .replay import SETTLED_SECONDS, Load
from .simulator import Simulator

ENOUGH_OF_THE_GAIN = 0.9
_GIB = 2**30
# A replay of more requests than this counts as several samples.
_REQUESTS_A_SAMPLE = 4000
# Near its SLO, a latency rises with about this power of the load.
_STEEPNESS = 7
# The most that is spent on a replay which an answer rests on: some tens of seconds of one core.
_LONG_REQUESTS = 80_000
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

    def strain(self, summary: Predicted) -> float:
        """How many times its target the worst latency is. A starved user is only one request, so the mean counts."""
        steady = summary.steady
        ttft = max(steady.ttft_p95_seconds or 0, steady.ttft_mean_seconds or 0)
        gap = (steady.inter_token_p95_seconds or 0) / (self.inter_token_seconds or inf)
        return max(ttft / self.ttft_seconds, gap) if summary.completed else inf

    def met(self, summary: Predicted) -> bool:
        return self.strain(summary) <= 1

    def times(self, wait: float, gap: float) -> Targets:
        return Targets(self.ttft_seconds * wait, self.inter_token_seconds and self.inter_token_seconds * gap)


class Effort(NamedTuple):
    # Of the trace, at each load.
    samples: int
    # The search ends when its ends are this close.
    close: float
    # If not, the answer is not replayed at length.
    is_final: bool = True


def _point(summary: Predicted, **more: Any) -> Point:
    return Point(
        seconds=summary.seconds,
        requests_per_second=summary.requests_per_second,
        output_tokens_per_second=summary.output_tokens_per_second,
        written_bytes_per_second=summary.storage.offered_bytes_per_second if summary.storage else None,
        recomputed_share=summary.recomputed_share,
        **parts(summary.steady),
        **more,
    )


def _bracket(seen: dict[int, Predicted], targets: Targets) -> tuple[int, int | None]:
    """The last load that meets the targets and the next, which does not. Chance can fail a very light one."""
    meeting = [load for load in sorted(seen) if targets.met(seen[load])]
    failing = min((load for load in seen if load not in meeting and load > min(meeting, default=0)), default=None)
    return max((load for load in meeting if load < (failing or inf)), default=0), failing


def _lengthened(load: Load, sample: Predicted, seconds: float) -> Load | None:
    """A replay of up to this long, if the sample ended sooner and enough of it can be afforded to see caches settle."""
    affordable = sample.requests_per_second * min(seconds, SETTLED_SECONDS) <= _LONG_REQUESTS
    if affordable and round(sample.seconds, 3) < round(seconds, 3):
        return replace(load, duration=seconds, max_requests=_LONG_REQUESTS)
    return None


def _next_load(seen: dict[int, Predicted], targets: Targets, close: float) -> int | None:
    """Where the latencies so far point to. Steps grow where they keep falling short."""
    low, high = _bracket(seen, targets)

    def strain(load: int) -> float:
        return log(min(max(targets.strain(seen[load]), 1e-3), 1e3))

    def step(load: int) -> float:
        return min(4, max(close**2 ** min(max(0, len(seen) - 2), 8), exp(abs(strain(load)) / _STEEPNESS)))

    if high is None:
        trial = min(max(low + 1, int(low * step(low))), MAX_CONCURRENCY)
    elif not low:
        trial = max(1, min(high - 1, ceil(high / step(high))))
    elif high > max(low + 1, low * close):
        share = min(0.7, max(0.3, strain(low) / (strain(low) - strain(high))))
        trial = min(high - 1, max(low + 1, round(low * (high / low) ** share)))
    else:
        return None
    return None if trial in seen or trial <= low else trial


def _deciding(replay: Callable[[Load], Predicted], load: Load, targets: Targets, samples: int) -> Predicted:
    """A load is served if three samples in four meet the targets, so that a plan does not miss them every other day.

    Chance evens out among many requests, so those need fewer samples.
    """
    drawn = [replay(load)]
    samples = max(1, min(samples, _REQUESTS_A_SAMPLE * samples // max(1, drawn[0].completed)))
    while True:
        met, missed = ([each for each in drawn if targets.met(each) == meets] for meets in (True, False))
        if len(missed) > samples // 4:
            return min(missed, key=targets.strain)
        if len(met) >= samples - samples // 4:
            return max(met, key=targets.strain)
        drawn.append(replay(replace(load, sample=len(drawn))))


def capacity(
    simulator: Simulator,
    arm: Configuration,
    load: Load,
    targets: Targets,
    effort: Effort,
    margins: tuple[Targets, Targets] | None = None,
) -> Capacity:
    """The highest concurrency that meets the targets, starting from the load's.

    `margins` are stricter and looser targets. The curve is extended to cross them too, for the capacity's range.
    """

    def sample(concurrency: int, samples: int = 1) -> Predicted:
        return _deciding(partial(simulator.sample, arm), replace(load, concurrency=concurrency), targets, samples)

    seen = {load.concurrency: sample(load.concurrency, effort.samples)}
    confirmed, samples_mislead = {0}, False
    while True:
        low, high = _bracket(seen, targets)
        if trial := _next_load(seen, targets, effort.close):
            seen[trial] = sample(trial, effort.samples)
        elif low in confirmed or not effort.is_final:
            break
        # A sample can end before a cache fills. So the answer is replayed at length; if that fails, so is each trial.
        if samples_mislead or not trial:
            passed = trial or low
            confirmed.add(passed)
            longer = _lengthened(replace(load, concurrency=passed), seen[passed], min(load.duration, SETTLED_SECONDS))
            if longer and targets.met(seen[passed]):
                seen[passed] = _deciding(partial(simulator.run, arm), longer, targets, effort.samples)
                samples_mislead = samples_mislead or not targets.met(seen[passed])
    while margins and low and (lightest := min(seen)) > 1 and not margins[0].met(seen[lightest]):
        seen[lightest // 2] = sample(lightest // 2)
    while margins and high and (heaviest := max(seen)) < MAX_CONCURRENCY and margins[1].met(seen[heaviest]):
        heavier = min(2 * heaviest, MAX_CONCURRENCY)
        seen[heavier] = sample(heavier)
    limit = seen[high].bottleneck if high else None
    return Capacity(
        max_concurrency=low,
        first_failing_concurrency=high,
        at_capacity=_point(seen[low]) if low else None,
        # With time to spare and the target still missed, requests are slow even alone.
        bottleneck="compute" if limit == "none" else limit,
        curve=[_point(seen[each], concurrency=each, meets=targets.met(seen[each])) for each in sorted(seen)],
    )


def _replayer(simulator: Simulator, fastest: Configuration, load: Load) -> Callable[[Configuration], Predicted]:
    """For a search among tiers. In a sample that ends before it fills, a small one looks as good as any."""
    longer = _lengthened(load, simulator.sample(fastest, load), min(load.duration, SETTLED_SECONDS))
    return partial(simulator.run, load=longer) if longer else partial(simulator.sample, load=load)


class _Goal:
    """What a tier must do: get most of the best one's lead over having none, and meet the targets if the best does."""

    def __init__(self, without: Predicted, best: Predicted, targets: Targets) -> None:
        self._without, self._best, self._targets = without, best, targets
        self._leads = verdict.compare(best, without) == "better"
        self._in_reach = targets.met(best)
        # A tier can leave the means as they are and still save the slowest requests.
        clearly_missed = not targets.times(verdict.TTFT_MARGIN, verdict.TTFT_MARGIN).met(without)
        self.need = Need(meets_targets=self._in_reach, seconds=best.seconds)
        self.pays = self._leads or (self._in_reach and clearly_missed)

    def gain(self, summary: Predicted) -> float:
        """Its share of the lead: in throughput if that is clear, or else in TTFT, or else in the targets."""
        if not self._leads:
            return float(self._targets.met(summary))
        worst, best = self._without, self._best
        in_throughput = best.requests_per_second > verdict.THROUGHPUT_MARGIN * worst.requests_per_second
        ours, least, most = (
            each.requests_per_second if in_throughput else each.ttft_mean_seconds or 0
            for each in (summary, worst, best)
        )
        return (ours - least) / (most - least) if summary.completed else 0.0

    def reached(self, summary: Predicted) -> bool:
        return self.gain(summary) >= ENOUGH_OF_THE_GAIN and (self._targets.met(summary) or not self._in_reach)


def cpu_need(simulator: Simulator, arm: Configuration, load: Load, targets: Targets) -> CpuNeed:
    """The smallest CPU tier that does nearly as well as the largest."""
    largest = replace(arm, cpu_bytes=UNLIMITED_CPU_BYTES)
    replay = _replayer(simulator, largest, load)
    best = replay(largest)
    goal = _Goal(replay(replace(arm, cpu_bytes=0, device=None)), best, targets)
    if not goal.pays:
        return CpuNeed(**parts(goal.need), curve=[])
    seen = {UNLIMITED_CPU_BYTES: best, int(arm.cpu_bytes): replay(arm)}
    while True:
        enough = min(size for size, summary in seen.items() if goal.reached(summary))
        short = max((size for size in seen if size < enough), default=0)
        between = [size for size in _CPU_SIZES if short < size < enough]
        if not between:
            break
        # The answer is usually within a few doublings of the given size.
        trial = between[min(len(between) // 2, 1)] if short else between[max(-len(between), -4)]
        seen[trial] = replay(replace(arm, cpu_bytes=trial))
    curve = [_point(seen[size], cpu_bytes=size, gain=goal.gain(seen[size])) for size in sorted(seen)]
    return CpuNeed(**parts(goal.need), smallest_bytes=enough, curve=curve)


def smallest_volume(replay: Callable[[float], Predicted], most: float, held: Callable[[float], float]) -> float:
    """Of the powers of two, the smallest that saves nearly as much prefill as the largest volume.

    `held` gives what a volume keeps of the replay's files.
    """
    best = replay(most)
    if not (best.storage and best.prompt_share and best.storage.written_bytes):
        return min(most, _GIB)
    written = best.storage.written_bytes / best.storage.devices
    sizes = (float(2**power) for power in range(ceil(log2(max(written, _GIB))), 64))
    volume = min(most, next((size for size in sizes if held(size) >= written), most))
    # All that the largest reads would be computed without it.
    read = best.storage.read_bytes / max(1, best.storage.read_bytes + best.storage.written_bytes)
    tolerated = best.prompt_share.computed * (1 + (1 - ENOUGH_OF_THE_GAIN) * min(1, read / max(1 - read, 1e-9)))
    while volume > _GIB:
        smaller = 2.0 ** (ceil(log2(volume)) - 1)
        if not (shares := replay(smaller).prompt_share) or shares.computed > tolerated:
            break
        volume = smaller
    return volume


def _space(geometry: KvLayout, bytes_per_second: float, seconds: int) -> Space:
    files = bytes_per_second * seconds / geometry.file_bytes
    leaves = _LEAF_DIRECTORIES * sum(group.count for group in geometry.groups)
    directories = sum(slots * (1 - exp(-files / slots)) for slots in (leaves, _TOP_DIRECTORIES))
    return Space(seconds, round(bytes_per_second * seconds), round(files + directories))


def storage_need(
    simulator: Simulator, cpu: Configuration, load: Load, targets: Targets, held: Callable[[float], float], evicts: bool
) -> StorageNeed:
    """What each replica asks of a storage tier, and the least bandwidth that does nearly as well as a perfect one."""
    engine_rate = cpu.geometry.file_bytes / cpu.geometry.release.engine_seconds_per_file

    def with_rates(read: float, write: float, volume: float = inf) -> Configuration:
        return replace(
            cpu,
            device=DeviceSpec(
                read, write, read / 2, write / 2, capacity=held(volume), engine_rate=engine_rate, evicts=evicts
            ),
        )

    perfect = with_rates(2 * engine_rate, 2 * engine_rate)
    replay = _replayer(simulator, perfect, load)
    best = replay(perfect)
    goal = _Goal(replay(cpu), best, targets)
    rates = (best.storage.read_bytes_per_second, best.storage.offered_bytes_per_second) if best.storage else (0, 0)
    read, write = ((rate or 0) / cpu.replicas for rate in rates)
    pays = read > 0 and write > 0 and goal.pays
    seen: dict[float, Predicted] = {}
    untried = list(_HEADROOMS) if pays else []
    while untried:
        factor = untried[min(len(untried) // 2, 2)]
        seen[factor] = replay(with_rates(factor * read, factor * write))
        untried = [each for each in untried if each != factor and (each < factor) == goal.reached(seen[factor])]
    enough = min((factor for factor, summary in seen.items() if goal.reached(summary)), default=None)
    # Nothing faster than the engine's own ceiling can be of use.
    needed = [min(rate * (enough or inf), engine_rate) if pays else None for rate in (read, write)]
    fastest = partial(with_rates, 2 * engine_rate, 2 * engine_rate)
    return StorageNeed(
        pays=pays,
        smallest_bytes=round(smallest_volume(lambda volume: replay(fastest(volume)), inf, held)) if pays else None,
        **parts(goal.need),
        read_bytes_per_second=needed[0],
        write_bytes_per_second=needed[1],
        mean_read_bytes_per_second=read,
        mean_write_bytes_per_second=write,
        written_bytes_per_day=round(write * 86400),
        retention=[_space(cpu.geometry, write, seconds) for seconds in RETENTIONS],
        curve=[BandwidthGain(factor * read, goal.gain(seen[factor])) for factor in sorted(seen)],
    )
