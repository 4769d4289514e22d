"""KV blocks, and the caches in memory.

A block's bytes repeat a 32-byte value that follows from the weights and the tokens so far. Caches keep only that value.
"""

from __future__ import annotations

import hashlib
from array import array
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

VALUE_BYTES = 32


def chain(start: bytes, tokens: Sequence[int], block_tokens: int) -> list[bytes]:
    """A hash for each full block, which covers all before it."""
    hashes = []
    for end in range(block_tokens, len(tokens) + 1, block_tokens):
        start = hashlib.sha256(start + array("q", tokens[end - block_tokens : end]).tobytes()).digest()
        hashes.append(start)
    return hashes


def split(values: bytes) -> list[bytes]:
    return [values[start : start + VALUE_BYTES] for start in range(0, len(values), VALUE_BYTES)]


def bytes_of(value: bytes, size: int) -> bytes:
    return value * (size // VALUE_BYTES)


def value_of(data: bytes) -> bytes:
    """The inverse of bytes_of. Damage to any byte gives another value."""
    value = data[:VALUE_BYTES]
    return value if data == bytes_of(value, len(data)) else hashlib.sha256(data).digest()


class Lru:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.values: OrderedDict[bytes, bytes] = OrderedDict()
        self.pins: Counter[bytes] = Counter()
        self.reserved = 0

    @property
    def in_use(self) -> int:
        return len(self.pins) + self.reserved

    def leading(self, keys: Iterable[bytes]) -> list[bytes]:
        return list(takewhile(self.values.__contains__, keys))

    def touch(self, keys: Sequence[bytes]) -> None:
        """A prompt's tail is evicted before its head."""
        for key in reversed(keys):
            if key in self.values:
                self.values.move_to_end(key)

    def pin(self, keys: Iterable[bytes]) -> None:
        self.pins.update(keys)

    def unpin(self, keys: Iterable[bytes]) -> None:
        for key in keys:
            self.pins[key] -= 1
            if not self.pins[key]:
                del self.pins[key]

    def make_room(self, count: int) -> bool:
        if self.in_use + count > self.slots:
            return False
        excess = max(0, len(self.values) + self.reserved + count - self.slots)
        for key in list(islice((key for key in self.values if key not in self.pins), excess)):
            del self.values[key]
        return True
