"""The metrics that dashboards and alerts rely on. Standard library only, so that an exporter beside a tier can use it.

The exporter runs in the service's namespace and puts both labels on every sample. A node-local tier has an exporter
for each volume; queries tell them apart by the `pod` that the scrape adds, and report the worst.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

# Not `service`, which a ServiceMonitor overwrites.
SERVICE_LABEL = "inference_service"
TIER_LABEL = "tier"


class Series(NamedTuple):
    name: str
    kind: str
    help: str


USED_BYTES = Series("kv_tier_used_bytes", "gauge", "Bytes in use on the tier's volume.")
CAPACITY_BYTES = Series("kv_tier_capacity_bytes", "gauge", "The size of the tier's volume.")
USED_INODES = Series("kv_tier_used_inodes", "gauge", "Files and directories on the tier's volume.")
CAPACITY_INODES = Series(
    "kv_tier_capacity_inodes", "gauge", "Their limit. Absent or 0 where there is none, as on CephFS."
)
PROBE_READ = Series(
    "kv_tier_probe_read_seconds",
    "histogram",
    "The time to open and read one KV-sized file, past the page cache. A read that fails or hangs counts in +Inf.",
)
RETENTION_SUCCESS = Series(
    "kv_tier_retention_last_success_timestamp_seconds",
    "gauge",
    "When retention last finished, or replaced a replica, without an error. Before its first run, when it was set up.",
)
RETENTION_INTERVAL = Series("kv_tier_retention_interval_seconds", "gauge", "The time between runs of retention.")
ALL = (USED_BYTES, CAPACITY_BYTES, USED_INODES, CAPACITY_INODES, PROBE_READ, RETENTION_SUCCESS, RETENTION_INTERVAL)

# Of the evicting tier alone. Each server counts what it did itself, so the counters of a shared tier add up.
EVICTION_SUCCESS = Series(
    "kv_tier_eviction_last_success_timestamp_seconds",
    "gauge",
    "When the evictor last finished a turn without an error. 0 until the server has started.",
)
LIMIT_BYTES = Series("kv_tier_limit_bytes", "gauge", "The size limit in force. It falls as others fill the volume.")
HELD_BYTES = Series("kv_tier_held_bytes", "gauge", "The bytes of the tier's files, estimated from recent turns.")
EVICTED = Series("kv_tier_evicted_files_total", "counter", "Files evicted, by reason: size or age.")
EVICTED_IDLE = Series("kv_tier_evicted_idle_seconds", "histogram", "How long a file evicted for size had been unused.")
OVERDUE = Series(
    "kv_tier_overdue_files_total", "counter", "Files that had passed the age limit when they were evicted."
)
DAMAGED = Series("kv_tier_damaged_files_total", "counter", "Files that were short or failed their checksum.")
STORED = Series("kv_tier_stored_files_total", "counter", "Files written.")
RESTORED = Series("kv_tier_restored_files_total", "counter", "Files read and found sound.")
SKIPPED = Series("kv_tier_skipped_files_total", "counter", "Files not written, since eviction had made no room.")
IO_ERRORS = Series("kv_tier_io_errors_total", "counter", "Reads and writes that failed. An evicted file is not one.")
EVICTION_ERRORS = Series("kv_tier_eviction_errors_total", "counter", "Turns of eviction that met an error.")
EVICTOR_RESTARTS = Series("kv_tier_evictor_restarts_total", "counter", "Times that the evictor died or hung.")
EVICTING = (
    *(EVICTION_SUCCESS, LIMIT_BYTES, HELD_BYTES, EVICTED, EVICTED_IDLE, OVERDUE, DAMAGED, STORED, RESTORED, SKIPPED),
    *(IO_ERRORS, EVICTION_ERRORS, EVICTOR_RESTARTS),
)

# From 10 s to a week.
IDLE_BUCKETS = (10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14400, 43200, 86400, 259200, 604800)
# From 0.25 ms to 33 s, two to a doubling.
PROBE_BUCKETS = tuple(float(f"{0.00025 * 2 ** (step / 2):.3g}") for step in range(35))
# A p99 is taken over this window, and only from this many reads: the probe must make one every 15 s or sooner.
PROBE_WINDOW = "30m"
PROBE_FEWEST_READS = 100

# The upper edges of vLLM's histogram of the time to first token.
TTFT_BUCKETS = (
    *(0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75),
    *(1.0, 2.5, 5.0, 7.5, 10.0, 20.0, 40.0, 80.0, 160.0, 640.0, 2560.0),
)


def histogram(
    metric: Series, labels: str, edges: Sequence[float], counts: Sequence[float], total: float
) -> Iterator[str]:
    """`counts` are each bucket's own, and the last is of what passed every edge."""
    below = list(accumulate(counts))
    yield from (f'{metric.name}_bucket{{{labels},le="{edge}"}} {count}' for edge, count in zip((*edges, "+Inf"), below))
    yield f"{metric.name}_count{{{labels}}} {below[-1]}"
    yield f"{metric.name}_sum{{{labels}}} {total}"
