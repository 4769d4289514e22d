"""A request on its way through the model of the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from .._geometry.layout import Geometry
from .._trace.workload import Request, Workload
from .cache import Item

# Caches keep or evict a prompt in pieces of at most this many tokens, rather than block by block.
_PIECE_TOKENS = 2048


@dataclass(eq=False)
class Job:
    request: Request
    play: int
    output_tokens: int
    # The prompt's pieces as the GPU and as the tiers hold them, and the token at which each starts and the last ends.
    gpu_items: list[Item]
    tier_items: list[Item]
    bounds: list[int]
    sent_at: float
    done: Callable[[Job], None]
    # What an endless cache would have had of it.
    reusable_tokens: int
    first_token_at: float = 0.0
    gpu_tokens: int = 0
    restored_tokens: int = 0
    # Prompt tokens that the GPU now has.
    position: int = 0
    held: list[Item] = field(default_factory=list)
    # Waiting for a lookup, a read or a copy. The scheduler passes over it.
    deferred: bool = False
    looked_up: bool = False
    promotions: int = 0
    # Pieces already offered to the CPU tier, and the room that the last refused offer needed.
    stored: int = 0
    store_needs: float = 0.0


class Jobs:
    """Makes jobs from a workload's requests."""

    def __init__(self, workload: Workload, geometry: Geometry) -> None:
        self._workload = workload
        self._seen: set[int] = set()
        self._gpu_bytes = geometry.full_bytes_per_token
        self._tier_bytes = geometry.stored_files_per_token * geometry.file_bytes

    def make(self, request: Request, play: int, output_tokens: int, now: float, done: Callable[[Job], None]) -> Job:
        block = self._workload.block_tokens
        step = max(1, _PIECE_TOKENS // block)
        base = play * self._workload.tree.distinct_blocks
        pieces = [
            (base + segment.first_block + offset, min(step, len(segment.ids) - offset) * block)
            for segment in request.prompt.path()
            for offset in range(0, len(segment.ids), step)
        ]
        bounds = list(accumulate((tokens for _key, tokens in pieces), initial=0))
        if bounds[-1] > request.input_tokens:
            # The last block is partial.
            bounds[-1] = request.input_tokens
            pieces[-1] = (pieces[-1][0], bounds[-1] - bounds[-2])
        gpu_items = [(key, tokens * self._gpu_bytes) for key, tokens in pieces]
        tier_items = [(key, tokens * self._tier_bytes) for key, tokens in pieces]
        known = next((index for index, (key, _tokens) in enumerate(pieces) if key not in self._seen), len(pieces))
        self._seen.update(key for key, _tokens in pieces[known:])
        return Job(request, play, max(1, output_tokens), gpu_items, tier_items, bounds, now, done, bounds[known])
