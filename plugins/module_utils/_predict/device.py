"""A storage tier: its files, and the one device that their reads and writes share."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace

from .clock import Action, Clock, Timer


@dataclass(frozen=True)
class DeviceSpec:
    """Rates are bytes a second; the mixed ones hold while both directions are busy."""

    read_rate: float
    write_rate: float
    mixed_read_rate: float
    mixed_write_rate: float
    read_latency: float = 0.0
    lookup_seconds_per_file: float = 0.0
    capacity: float = float("inf")
    shared: bool = False
    # The rates were measured for each of this many nodes at once.
    nodes: int = 1

    def serving(self, replicas: int) -> DeviceSpec:
        """A shared device has been seen to give that many nodes their rates together."""
        nodes = min(replicas, self.nodes) if self.shared else 1
        rates = (self.read_rate, self.write_rate, self.mixed_read_rate, self.mixed_write_rate)
        read, write, mixed_read, mixed_write = (rate * nodes for rate in rates)
        return replace(self, read_rate=read, write_rate=write, mixed_read_rate=mixed_read, mixed_write_rate=mixed_write)


class _Queue:
    """One direction. vLLM's threads take files in the order they were queued, so jobs finish in turn."""

    def __init__(self, rate: float, mixed_rate: float) -> None:
        self.rates = (rate, mixed_rate)
        self.jobs: deque[tuple[float, Action]] = deque()
        self.queued_bytes = 0.0
        self.moved_bytes = 0.0
        self.rate = 0.0


class Device:
    def __init__(self, clock: Clock, spec: DeviceSpec) -> None:
        self.spec = spec
        self.files: set[int] = set()
        # Offered for writing. The tier never evicts: once it is full, stores fail.
        self.claimed: set[int] = set()
        self.offered_bytes = 0.0
        self.reads = _Queue(spec.read_rate, spec.mixed_read_rate)
        self.writes = _Queue(spec.write_rate, spec.mixed_write_rate)
        self._clock = clock
        self._since = 0.0
        self._timer: Timer | None = None

    @property
    def is_full(self) -> bool:
        return self.offered_bytes > self.spec.capacity

    def read(self, size: float, done: Action) -> None:
        def wait_for_last_file() -> None:
            self._clock.after(self.spec.read_latency, done)

        self._submit(self.reads, size, wait_for_last_file)

    def write(self, size: float, done: Action) -> None:
        self._submit(self.writes, size, done)

    def settle(self) -> None:
        """Account for the bytes moved since the last change."""
        for queue in (self.reads, self.writes):
            queue.moved_bytes += queue.rate * (self._clock.now - self._since)
        self._since = self._clock.now

    def _submit(self, queue: _Queue, size: float, done: Action) -> None:
        self.settle()
        queue.queued_bytes += size
        queue.jobs.append((queue.queued_bytes, done))
        self._plan()

    def _plan(self) -> None:
        if self._timer:
            self._timer.cancel()
        busy = [queue for queue in (self.reads, self.writes) if queue.jobs]
        for queue in (self.reads, self.writes):
            queue.rate = queue.rates[len(busy) - 1] if queue.jobs else 0.0
        if busy:
            waits = [(queue.jobs[0][0] - queue.moved_bytes) / queue.rate for queue in busy]
            first = busy[waits.index(min(waits))]
            self._timer = self._clock.after(min(waits), lambda: self._finish(first))

    def _finish(self, queue: _Queue) -> None:
        self.settle()
        queue.moved_bytes, done = queue.jobs.popleft()
        self._plan()
        done()
