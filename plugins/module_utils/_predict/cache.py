"""A prefix cache as vLLM keeps it, on the GPU and in CPU memory alike."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence

# A key and its size in bytes.
Item = tuple[int, float]


class Cache:
    """Items in use cannot be evicted. The rest go least recently used first, and a prompt's tail before its head."""

    def __init__(self, capacity: float) -> None:
        self.capacity = capacity
        self.sizes: dict[int, float] = {}
        self.held_bytes = 0.0
        self._total_bytes = 0.0
        self._holders: dict[int, int] = {}
        self._idle: OrderedDict[int, None] = OrderedDict()

    @property
    def available(self) -> float:
        return self.capacity - self.held_bytes

    def needs(self, items: Sequence[Item]) -> float:
        return sum(size for key, size in items if key not in self._holders)

    def run_length(self, items: Sequence[Item], start: int = 0) -> int:
        """Where the unbroken run of cached items from `start` ends."""
        sizes = self.sizes
        for index in range(start, len(items)):
            if items[index][0] not in sizes:
                return index
        return len(items)

    def hold(self, items: Sequence[Item]) -> None:
        """Add or keep items, evicting others. The caller has checked that they fit."""
        for key, size in items:
            if key not in self.sizes:
                self.sizes[key] = size
                self._total_bytes += size
            if key not in self._holders:
                self._idle.pop(key, None)
                self.held_bytes += self.sizes[key]
            self._holders[key] = self._holders.get(key, 0) + 1
        while self._total_bytes > self.capacity and self._idle:
            self._total_bytes -= self.sizes.pop(self._idle.popitem(last=False)[0])

    def release(self, items: Sequence[Item]) -> None:
        for key, _size in reversed(items):
            self._holders[key] -= 1
            if not self._holders[key]:
                del self._holders[key]
                self._idle[key] = None
                self.held_bytes -= self.sizes[key]

    def touch(self, items: Sequence[Item]) -> None:
        idle = self._idle
        for key, _size in reversed(items):
            if key in idle:
                idle.move_to_end(key)
