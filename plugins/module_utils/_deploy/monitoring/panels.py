"""The dashboard's panels."""

from __future__ import annotations

from typing import NamedTuple

from ..._runtime._tier import series
from .queries import TIER_HITS, WAITING, Queries, Service

_WINDOW = "5m"


class Panel(NamedTuple):
    title: str
    unit: str
    description: str
    # Each query, by its legend.
    queries: dict[str, str]
    stacked: bool = False


def _sources(service: Service, ask: Queries) -> Panel:
    if service.has(TIER_HITS):
        note = "A block that was read from storage counts as storage's, though it passes through the CPU tier."
        tiers = {"restored from CPU": "cpu", "restored from storage": "storage"}
        restored = {legend: ask.restored_share(tier, _WINDOW) for legend, tier in tiers.items()}
    else:
        note = "Before 0.32.0, vLLM does not tell the CPU tier's hits from a storage tier's."
        restored = {"restored from CPU or storage": ask.prompt_share("restored", _WINDOW)}
    gpu, computed = (ask.prompt_share(source, _WINDOW) for source in ("gpu", "computed"))
    return Panel(
        "Prompt tokens by source",
        "percentunit",
        note,
        {"GPU cache": gpu, **restored, "computed": computed},
        stacked=True,
    )


def _serving(service: Service, ask: Queries) -> list[Panel]:
    target = service.ttft_target_seconds
    reasons = {"waiting for capacity": "capacity", "deferred, as for a tier": "deferred"}
    waiting = {name: ask.gauge(WAITING, reason=why) for name, why in reasons.items()}
    usage = "gpu_cache_usage_perc" if not service.has("kv_cache_usage_perc") else "kv_cache_usage_perc"
    replica = f"{{{{{ask.scope.replica}}}}}"
    return [
        Panel(
            "Time to first token",
            "s",
            "The mean is exact. Percentiles are read between the wide buckets of vLLM's histogram.",
            {
                "mean": ask.mean_ttft(_WINDOW),
                "p50 (estimate)": ask.ttft(0.5, _WINDOW),
                "p95 (estimate)": ask.ttft(0.95, _WINDOW),
                **({} if target is None else {"p95 target": f"vector({target})"}),
            },
        ),
        _sources(service, ask),
        Panel(
            "Requests",
            "short",
            "Every request that misses the GPU and CPU is deferred briefly, while the storage tiers are searched.",
            {
                "running": ask.gauge("num_requests_running"),
                **(waiting if service.has(WAITING) else {"waiting": ask.gauge("num_requests_waiting")}),
            },
        ),
        Panel(
            "Requests that stay deferred",
            "short",
            f"The fewest that were deferred over {_WINDOW}. If that is more than the mean queue of those that ended, "
            "some hang.",
            {
                f"{replica} always deferred": ask.by_replica(ask.always_deferred(_WINDOW)),
                f"{replica} mean queue": ask.by_replica(ask.mean_queued(_WINDOW)),
            },
        ),
        Panel(
            "Preemptions a minute",
            "short",
            "Running requests that lost their GPU cache for lack of room.",
            {"preemptions": f"60 * {ask.rate('num_preemptions_total', _WINDOW)}"},
        ),
        Panel(
            "GPU cache held by running requests",
            "percentunit",
            "Idle prefixes fill the rest, so a low figure does not mean that nothing is evicted.",
            {replica: ask.by_replica(ask.vllm(usage))},
        ),
        Panel(
            "Copies between GPU and CPU",
            "Bps",
            "Each line starts with the first copy in its direction.",
            {name: ask.rate(f"kv_offload_{name}_bytes_total", _WINDOW) for name in ("store", "load")},
        ),
    ]


def _tiers(service: Service, ask: Queries) -> list[Panel]:
    levels = service.break_even_p99_seconds
    return [
        Panel(
            "Tier fill",
            "percentunit",
            "The fullest volume of each tier.",
            {
                "{{tier}} bytes": ask.fill(series.USED_BYTES, series.CAPACITY_BYTES),
                "{{tier}} inodes": ask.fill(series.USED_INODES, series.CAPACITY_INODES),
            },
        ),
        Panel(
            "Storage read latency",
            "s",
            f"The probe's reads over {series.PROBE_WINDOW}, on the slowest volume of each tier.",
            {
                "{{tier}} p50": ask.storage_latency(0.5),
                "{{tier}} p99": ask.storage_latency(0.99),
                **{f"{tier} break-even p99": f"vector({level})" for tier, level in levels.items() if level is not None},
            },
        ),
    ]


def _rotation(ask: Queries) -> list[Panel]:
    return [
        Panel(
            "Time since retention succeeded",
            "s",
            "It should fall to zero once in each interval.",
            {
                "{{tier}}": f"max by (tier) ({ask.since(series.RETENTION_SUCCESS)})",
                "{{tier}} interval": f"max by (tier) ({ask.own(series.RETENTION_INTERVAL)})",
            },
        )
    ]


def _eviction(ask: Queries) -> list[Panel]:
    def counted(metrics: dict[str, series.Series]) -> dict[str, str]:
        return {f"{{{{tier}}}} {legend}": ask.files(metric, _WINDOW) for legend, metric in metrics.items()}

    faults = {"damaged": series.DAMAGED, "failed": series.IO_ERRORS, "skipped": series.SKIPPED}
    return [
        Panel(
            "Tier size",
            "bytes",
            "An estimate for one volume of each tier. The limit falls as others fill the volume.",
            {
                "{{tier}} held": f"max by (tier) ({ask.own(series.HELD_BYTES)})",
                "{{tier}} limit": f"min by (tier) ({ask.own(series.LIMIT_BYTES)})",
            },
        ),
        Panel(
            f"Files stored, restored and evicted in {_WINDOW}",
            "short",
            "Once a tier is full, it evicts as many as it stores.",
            {
                **counted({"stored": series.STORED, "restored": series.RESTORED}),
                "{{tier}} evicted for {{reason}}": ask.files(series.EVICTED, _WINDOW, by="reason"),
            },
        ),
        Panel(
            "Time unused of what is evicted",
            "s",
            "Of files evicted for size. A conversation that pauses for longer than this loses its prefix.",
            {f"{{{{tier}}}} p{share * 100:.0f}": ask.evicted_idle(share, "30m") for share in (0.1, 0.5)},
        ),
        Panel(
            f"Damaged files and other faults in {_WINDOW}",
            "short",
            "A damaged file or a failed read is a miss. A write is skipped when eviction has made no room.",
            counted({**faults, "past the age limit": series.OVERDUE}),
        ),
        Panel(
            "Time since eviction succeeded",
            "s",
            "Of the server that is furthest behind. It should stay under a minute.",
            {"{{tier}}": f"time() - min by (tier) ({ask.own(series.EVICTION_SUCCESS)} > 0)"},
        ),
    ]


def panels(service: Service) -> list[Panel]:
    """Those that its metrics allow."""
    ask = Queries(service)
    found = _serving(service, ask)
    if service.break_even_p99_seconds:
        retention = {"rotation": _rotation(ask), "eviction": _eviction(ask), None: []}
        found += _tiers(service, ask) + retention[service.retention]
    return [panel for panel in found if all(map(service.allows, panel.queries.values()))]
