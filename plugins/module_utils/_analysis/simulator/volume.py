"""The files of a storage tier, as one replica or all of them see them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from math import inf

from .cache import Item


class Volume:
    """Our tier evicts the least recently used files. vLLM's own never does, so its stores fail once it is full."""

    def __init__(self, capacity: float, evicts: bool) -> None:
        self.files: OrderedDict[int, float] = OrderedDict()
        # Those, and the ones that are yet to be written.
        self.claimed: set[int] = set()
        self._evicted: set[int] = set()
        self.offered_bytes = self.evicted_bytes = self.rewritten_bytes = 0.0
        self._capacity, self._evicts, self._bytes = capacity, evicts and capacity < inf, 0.0

    @property
    def is_full(self) -> bool:
        return not self._evicts and self.offered_bytes > self._capacity

    def claim(self, items: Sequence[Item]) -> dict[int, float]:
        """Those that are to be written."""
        new = {key: size for key, size in items if key not in self.claimed}
        self.claimed.update(new)
        self.offered_bytes += sum(new.values())
        self.rewritten_bytes += sum(new[key] for key in self._evicted.intersection(new))
        return {} if self.is_full else new

    def add(self, written: dict[int, float]) -> None:
        self.files.update(written)
        self._bytes += sum(written.values())
        while self._evicts and self.files and self._bytes > self._capacity:
            key, size = self.files.popitem(False)
            self.claimed.remove(key)
            self._evicted.add(key)
            self._bytes -= size
            self.evicted_bytes += size

    def use(self, items: Sequence[Item]) -> list[Item]:
        """Records a hit in any cache. Returns those that have no file, once some may have been evicted."""
        if not self._evicts:
            return []
        for key, _size in reversed(items):
            if key in self.files:
                self.files.move_to_end(key)
        return [item for item in items if item[0] not in self.claimed] if self.evicted_bytes else []
