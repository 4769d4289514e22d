"""The alerts on storage tiers, from our own exporter's metrics."""

from __future__ import annotations

from collections.abc import Iterator

from ..._runtime._tier import series
from ..._runtime._tier.status import STOPPED_SECONDS
from ..._runtime.common import words
from .alert import Alert
from .queries import Queries, Service

# An evicting tier is meant to fill most of its volume.
_FULL, _FULL_WHILE_EVICTING = 0.85, 0.95
_FEWEST_FILES = 100
_LOST_SHARE = 0.1
_TIER = "{{ $labels.tier }}"


def _filling(ask: Queries, service: Service) -> Alert:
    evicts = service.retention == "eviction"
    full = _FULL_WHILE_EVICTING if evicts else _FULL
    space = ask.fill(series.USED_BYTES, series.CAPACITY_BYTES)
    query = f"{space} > {full} or {ask.fill(series.USED_INODES, series.CAPACITY_INODES)} > {full}"
    summary = f"The volume of tier {_TIER} is over {words.percent(full)} full"
    if evicts:
        runbook = "The tier shrinks to leave room, so look for other files on the volume, and check that eviction runs."
        return Alert("KVTierFilling", "warning", "10m", query, f"{summary}.", runbook)
    soon = f"predict_linear({ask.own(series.USED_BYTES)}[30m], 3600) > ({ask.own(series.CAPACITY_BYTES)} > 0)"
    harm = "hang" if service.release.hangs_on_failed_read else "are computed again"
    return Alert(
        "KVTierFilling",
        "warning",
        "10m",
        f"{query} or ({space} > 0.5 and on (tier) {soon})",
        f"{summary}, or will be full within an hour.",
        "Check that retention runs, then lower its limits or enlarge the volume. Never delete files by hand under a "
        f"running vLLM {service.release.version}: the requests that wanted them {harm}.",
    )


def _slow(ask: Queries, levels: dict[str, float]) -> Alert:
    # A quantile never reads above the last edge, which is where failed reads show.
    highest = series.PROBE_BUCKETS[-2]
    return Alert(
        "KVTierStorageTooSlow",
        "warning",
        "15m",
        " or ".join(
            f"{ask.storage_latency(0.99, tier=tier)} > {min(level, highest)}" for tier, level in levels.items()
        ),
        f"The p99 read latency of tier {_TIER} is past the level at which restoring pays.",
        "Look for recovery, a full pool or another tenant's load on the storage. vLLM restores even when recomputing "
        "would be faster, so if this lasts, serve without the tier.",
    )


def _late(ask: Queries, success: series.Series, limit: object, tiers: list[str]) -> str:
    silent = [f"max by (tier) (absent({ask.own(success, tier=tier)}))" for tier in tiers]
    return " or ".join([f"max by (tier) ({ask.since(success)} > {limit})", *silent])


def _retention(ask: Queries, tiers: list[str]) -> Alert:
    return Alert(
        "KVTierRetentionNotRunning",
        "warning",
        "15m",
        _late(ask, series.RETENTION_SUCCESS, f"2 * {ask.own(series.RETENTION_INTERVAL)}", tiers),
        f"Retention on tier {_TIER} has missed two runs, or nothing reports on it.",
        "Cached prompt state may be outliving its limit. Read the log of retention's last run, and check that the "
        "tier's exporter is running and scraped.",
    )


def _eviction(ask: Queries, tiers: list[str], idle_target: float) -> Iterator[Alert]:
    yield Alert(
        "KVTierEvictionStopped",
        "warning",
        "15m",
        _late(ask, series.EVICTION_SUCCESS, STOPPED_SECONDS, tiers),
        f"A server's eviction on tier {_TIER} has stopped, or nothing reports on it.",
        "That server stores nothing more, and cached prompt state may be outliving its limit. The audit playbook gives "
        "the evictor's last error. Check that the server runs, and that its volume answers.",
    )
    if idle_target:
        evicted = ask.files(series.EVICTED_IDLE, "30m", "_count")
        yield Alert(
            "KVTierEvictingTooSoon",
            "info",
            "30m",
            f"({ask.evicted_idle(0.5, '30m')}) < {idle_target:g} and {evicted} >= {_FEWEST_FILES}",
            f"Half of what tier {_TIER} evicts was used within the last {words.duration(idle_target)}.",
            "Conversations that pause for longer lose their prefix. If the size limit has fallen, free the volume of "
            "other files. Otherwise raise kvtier_retention_size, or enlarge the volume.",
        )
    yield Alert(
        "KVTierDamagedFiles",
        "warning",
        "0s",
        f"{ask.files(series.DAMAGED, '1h')} > 0",
        f"Tier {_TIER} has found a damaged file within the last hour.",
        "No answer was affected: the file was removed, and its tokens computed. After a power cut a few are expected. "
        "Otherwise check the disks, and what else writes to the volume.",
    )
    lost = f"{ask.files(series.SKIPPED, '15m')} + {ask.files(series.IO_ERRORS, '15m')}"
    moved = f"{ask.files(series.STORED, '15m')} + {ask.files(series.RESTORED, '15m')}"
    yield Alert(
        "KVTierTransfersFailing",
        "warning",
        "15m",
        f"({lost} >= {_FEWEST_FILES}) > {_LOST_SHARE} * ({lost} + {moved})",
        f"Over {words.percent(_LOST_SHARE)} of the reads and writes of tier {_TIER} fail or are skipped.",
        "Requests are still answered, with fewer hits. Search vLLM's log for 'block I/O failed' and 'Stores are "
        "skipped', which give the cause.",
    )


def tier_alerts(service: Service, ask: Queries) -> Iterator[Alert]:
    tiers = service.break_even_p99_seconds
    if not tiers:
        return
    yield _filling(ask, service)
    if service.retention == "rotation":
        yield _retention(ask, list(tiers))
    elif service.retention == "eviction":
        yield from _eviction(ask, list(tiers), service.idle_target_seconds)
    if levels := {tier: level for tier, level in tiers.items() if level is not None}:
        yield _slow(ask, levels)
