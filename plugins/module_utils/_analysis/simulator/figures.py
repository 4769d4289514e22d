"""What the simulator predicts. Figures that 0.1.0 did not store are absent from its runs."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._inputs.summary import Latencies, Summary
from ..._inputs.typed import Amount, Basis, Count, Share, absent, null

_OLD = "in a run of 0.1.0"
Span = tuple[Amount, Amount]


@dataclass(frozen=True)
class TimeShare:
    prefill: Share
    recompute: Share
    decode: Share
    engine: Share


@dataclass(frozen=True)
class WaitShare:
    storage: Share
    gpu_memory: Share


@dataclass(frozen=True, kw_only=True)
class StorageUse:
    """Over all devices. The totals include the warm-up, and the rates do not."""

    read_bytes: Count
    written_bytes: Count
    offered_bytes: Count
    devices: Count
    seconds: Amount
    filled: bool
    evicted_bytes: Count | None = absent("if the run's tier could not evict")
    rewritten_bytes: Count | None = absent("likewise. They were evicted, and needed again")
    read_bytes_per_second: Amount | None = absent(_OLD)
    offered_bytes_per_second: Amount | None = absent(_OLD)
    read_busy_share: Share | None = absent(_OLD)
    write_busy_share: Share | None = absent(_OLD)


@dataclass(frozen=True)
class Ranges:
    requests_per_second: Span
    ttft_mean_seconds: Span
    ttft_p95_seconds: Span
    computed_share: Span


@dataclass(frozen=True, kw_only=True)
class Predicted(Summary):
    basis: Basis | None = absent("in a cross-check of a larger CPU tier")
    reusable_share: Share
    unfinished: Count
    longest_unfinished_wait_seconds: Amount
    # In these three, a request that never got its first token counts with its wait so far.
    ttft_mean_all_seconds: Amount | None = null("with no request")
    ttft_p95_all_seconds: Amount | None = null("with no request")
    steady: Latencies = field(default=Latencies(), metadata={"description": "After the opening burst."})
    preemptions: Count | None = absent(_OLD)
    time_share: TimeShare | None = absent(_OLD)
    wait_share: WaitShare | None = absent(_OLD)
    bottleneck: str | None = absent(_OLD)
    storage: StorageUse | None = null("for a configuration without storage")
    range: Ranges | None = null("when no request finished, and in a cross-check")

    @property
    def recomputed_share(self) -> float:
        """Of the tokens that were computed: those that an endless cache would have had."""
        computed = self.prompt_share.computed if self.prompt_share else 1.0
        return min(1.0, max(0.0, self.reusable_share - 1 + computed) / computed) if computed else 0.0


@dataclass(frozen=True)
class Entry:
    """One configuration under one load."""

    name: str
    concurrency: Count
    replicas: Count
    predicted: Predicted | None = null("when its tier lacks a bandwidth")
    request_rate: Amount | None = absent("unless the load was given as a rate, whose sessions `concurrency` then is")

    @property
    def place(self) -> tuple[int, int, str]:
        return self.replicas, self.concurrency, self.name


@dataclass(frozen=True, kw_only=True)
class Point(Latencies):
    """A replay of a search, after its opening burst. It has the fields of its own kind of search."""

    seconds: Amount | None = absent("if the run did not store how long the replay lasted")
    requests_per_second: Amount
    output_tokens_per_second: Amount | None = absent("if the run did not store it")
    written_bytes_per_second: Amount | None = absent("without storage, or if the run did not store it")
    recomputed_share: Share | None = absent("if the run did not store the share of the prefill that a cache had lost")
    concurrency: Count | None = absent("except on a capacity's curve")
    meets: bool | None = absent("except on a capacity's curve")
    cpu_bytes: Count | None = absent("except on a CPU tier's curve")
    gain: float | None = absent("except on a CPU tier's curve, where it is the share of the most that can be gained")


@dataclass(frozen=True, kw_only=True)
class Capacity:
    basis: Basis = "estimated"
    max_concurrency: Count
    max_concurrency_range: tuple[Count, Count | None] = (0, None)
    first_failing_concurrency: Count | None = null("when the search ended first")
    at_capacity: Point | None = null("when no load meets the SLOs")
    bottleneck: str | None = null("when the search ended first")
    curve: list[Point]


@dataclass(frozen=True, kw_only=True)
class Need:
    meets_targets: bool | None = absent("if the tier was sized on its gain alone")
    seconds: Amount | None = absent("if the run did not store how long the replay lasted")


@dataclass(frozen=True, kw_only=True)
class CpuNeed(Need):
    smallest_bytes: Count | None = null("when no size gives a clear gain")
    curve: list[Point]


@dataclass(frozen=True)
class Space:
    seconds: Count
    capacity_bytes: Count
    inodes: Count


@dataclass(frozen=True)
class BandwidthGain:
    read_bytes_per_second: Amount
    gain: float


@dataclass(frozen=True, kw_only=True)
class StorageNeed(Need):
    pays: bool
    smallest_bytes: Count | None = absent("when none pays, or the run did not size a volume")
    read_bytes_per_second: Amount | None = null("when none pays")
    write_bytes_per_second: Amount | None = null("when none pays")
    mean_read_bytes_per_second: Amount
    mean_write_bytes_per_second: Amount
    written_bytes_per_day: Count
    retention: list[Space]
    curve: list[BandwidthGain]
