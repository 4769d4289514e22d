"""What one server says of one evicting tier: a small file that it rewrites, and that file as Prometheus's samples."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import series

# An idle evictor takes a turn every 10 s.
STOPPED_SECONDS = 300
_COUNTERS = {
    series.OVERDUE: "overdue",
    series.DAMAGED: "damaged",
    series.STORED: "stored",
    series.RESTORED: "restored",
    series.SKIPPED: "skipped",
    series.IO_ERRORS: "io_errors",
    series.EVICTION_ERRORS: "eviction_errors",
    series.EVICTOR_RESTARTS: "evictor_restarts",
}


@dataclass(frozen=True)
class Status:
    # When a turn of eviction last ended without an error; 0 before the first.
    evicted_at: float = 0
    limit_bytes: int = 0
    held_bytes: int = 0
    # Of the last turn.
    error: str | None = None
    # Since the server started.
    counts: dict[str, float] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str | Path) -> Status:
        """Of a server that has said nothing yet, all is 0."""
        try:
            return cls(**json.loads(Path(path).read_text()))
        except (OSError, TypeError, ValueError):
            return cls()

    def save(self, path: str) -> None:
        draft = Path(f"{path}.new")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(path)

    def has_stopped(self, now: float) -> bool:
        return now - self.evicted_at > STOPPED_SECONDS

    def samples(self, metric: series.Series, labels: str) -> Iterator[str]:
        gauges = {
            series.EVICTION_SUCCESS: self.evicted_at,
            series.LIMIT_BYTES: self.limit_bytes,
            series.HELD_BYTES: self.held_bytes,
        }
        values = gauges | {each: self.counts.get(name, 0) for each, name in _COUNTERS.items()}
        if metric in values:
            yield f"{metric.name}{{{labels}}} {values[metric]}"
        elif metric is series.EVICTED:
            for reason in ("size", "age"):
                yield f'{metric.name}{{{labels},reason="{reason}"}} {self.counts.get(f"evicted_for_{reason}", 0)}'
        elif metric is series.EVICTED_IDLE:
            counts = [self.counts.get(f"idle_{n}", 0) for n in range(len(series.IDLE_BUCKETS) + 1)]
            yield from series.histogram(metric, labels, series.IDLE_BUCKETS, counts, self.counts.get("idle_seconds", 0))
