"""The device under a storage tier, which the replicas' reads and writes share."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from functools import partial
from math import inf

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
    # Of one volume: each replica's own, or the one that they share.
    capacity: float = inf
    shared: bool = False
    # The rates were measured for each of this many nodes at once.
    nodes: int = 1
    # What one engine's process can move in both directions together, at its cost for each file.
    engine_rate: float = inf
    # What one restore can read, however idle the device is.
    restore_rate: float = inf
    # The part of the device that the simulated replicas get, when they stand for a larger fleet.
    portion: float = 1.0
    # The replicas whose volumes are on one node's device, if it is not shared.
    replicas_per_node: int = 1
    evicts: bool = True


class Queue:
    """One direction of one replica. vLLM's threads take files in the order they were queued, so jobs end in turn."""

    def __init__(self) -> None:
        self.jobs: deque[tuple[float, Action]] = deque()
        self.queued_bytes = self.moved_bytes = self.busy_seconds = self.rate = 0.0


class Device:
    def __init__(self, clock: Clock, spec: DeviceSpec, replicas: int = 1) -> None:
        self.spec = spec
        self.reads = [Queue() for _replica in range(replicas)]
        self.writes = [Queue() for _replica in range(replicas)]
        # A shared device has been seen to give this many nodes their rates together.
        self._breadth = min(replicas / spec.portion, spec.nodes) * spec.portion
        self._clock = clock
        self._since = 0.0
        self._timer: Timer | None = None

    def read(self, size: float, done: Action, replica: int = 0) -> None:
        soonest = self._clock.now + size / self.spec.restore_rate

        def wait_for_last_file() -> None:
            self._clock.after(self.spec.read_latency + max(0.0, soonest - self._clock.now), done)

        self._submit(self.reads[replica], size, wait_for_last_file)

    def write(self, size: float, done: Action, replica: int = 0) -> None:
        self._submit(self.writes[replica], size, done)

    def engine_load(self, replica: int) -> tuple[float, float]:
        """The share of its engine's process that a replica's I/O now takes, and for how long at most."""
        busy = [queue for queue in (self.reads[replica], self.writes[replica]) if queue.jobs]
        if not busy:
            return 0.0, inf
        lasts = min((queue.queued_bytes - queue.moved_bytes) / queue.rate for queue in busy)
        return sum(queue.rate for queue in busy) / self.spec.engine_rate, lasts - (self._clock.now - self._since)

    def settle(self) -> None:
        """Account for the bytes moved since the last change."""
        seconds, self._since = self._clock.now - self._since, self._clock.now
        for queue in self.reads + self.writes:
            if queue.jobs:
                queue.moved_bytes += queue.rate * seconds
                queue.busy_seconds += seconds

    def _submit(self, queue: Queue, size: float, done: Action) -> None:
        queue.queued_bytes += size
        if queue.jobs:
            queue.jobs.append((queue.queued_bytes, done))
            return
        self.settle()
        queue.jobs.append((queue.queued_bytes, done))
        self._plan()

    def _plan(self) -> None:
        """Busy replicas share the device equally, and each one's directions share its engine."""
        if self._timer:
            self._timer.cancel()
        readers, writers = ([queue for queue in side if queue.jobs] for side in (self.reads, self.writes))
        if not readers and not writers:
            return
        spec, ceiling = self.spec, self.spec.engine_rate
        read_rate = (spec.mixed_read_rate if writers else spec.read_rate) * min(1, self._breadth / (len(readers) or 1))
        write_rate = (spec.mixed_write_rate if readers else spec.write_rate) * min(
            1, self._breadth / (len(writers) or 1)
        )
        for reads, writes in zip(self.reads, self.writes):
            reads.rate = min(read_rate, max(ceiling / 2, ceiling - write_rate * bool(writes.jobs))) * bool(reads.jobs)
            writes.rate = min(write_rate, ceiling - reads.rate)
        busy = readers + writers
        waits = [(queue.jobs[0][0] - queue.moved_bytes) / queue.rate for queue in busy]
        self._timer = self._clock.after(min(waits), partial(self._finish, busy[waits.index(min(waits))]))

    def _finish(self, queue: Queue) -> None:
        self.settle()
        queue.moved_bytes, done = queue.jobs.popleft()
        self._plan()
        done()
