"""Prompts as paths in a radix tree, so that a run of blocks that always appear together is one object."""

from __future__ import annotations

from collections.abc import Hashable, Sequence


class Segment:
    """A run of blocks. No prompt ends or branches inside one."""

    __slots__ = ("children", "first_block", "ids", "parent")

    def __init__(self, parent: Segment | None, ids: Sequence[Hashable], first_block: int) -> None:
        self.parent = parent
        self.ids = ids
        # Distinct blocks are numbered through the whole workload; this segment's follow on from here.
        self.first_block = first_block
        self.children: dict[Hashable, Segment] | None = None

    def path(self) -> list[Segment]:
        """The segments of the prompt that ends here, first to last."""
        segments = []
        segment = self
        while segment.parent is not None:
            segments.append(segment)
            segment = segment.parent
        return segments[::-1]

    def split(self, count: int) -> Segment:
        """Hands its first blocks to a new parent, which it returns."""
        above, head = self.parent, Segment(self.parent, self.ids[:count], self.first_block)
        self.parent, self.ids, self.first_block = head, self.ids[count:], self.first_block + count
        if above and above.children and isinstance(self.ids, list):
            above.children[head.ids[0]], head.children = head, {self.ids[0]: self}
        return head

    def without_last(self, count: int) -> Segment:
        """Where the prompt that ends here would end, with so many blocks less."""
        segment = self
        while segment.parent is not None and count >= len(segment.ids):
            segment, count = segment.parent, count - len(segment.ids)
        return segment.split(len(segment.ids) - count) if count else segment


def _common_length(known: Sequence[Hashable], ids: list[Hashable], start: int) -> int:
    rest = ids[start : start + len(known)]
    if rest == known:
        return len(known)
    return next((index for index, (ours, theirs) in enumerate(zip(known, rest)) if ours != theirs), len(rest))


class PrefixTree:
    """An id names a block only after the same predecessors, as in vLLM's chained hashes."""

    def __init__(self) -> None:
        self.distinct_blocks = 0
        self.new_scope()

    def new_scope(self) -> None:
        """From here on, ids mean other blocks than they did."""
        self._root = Segment(None, [], -1)

    def add(self, ids: list[Hashable], after: Segment | None = None) -> Segment:
        """The segment at which this prompt ends. It stays that, whatever is added later."""
        segment, position = after or self._root, 0
        while position < len(ids):
            if segment.children is None:
                segment.children = {}
            child = segment.children.get(ids[position])
            if child is None:
                child = Segment(segment, ids[position:], self.distinct_blocks)
                self.distinct_blocks += len(child.ids)
                segment.children[ids[position]] = child
            elif len(child.ids) > 1 and (common := _common_length(child.ids, ids, position)) < len(child.ids):
                child = child.split(common)
            segment, position = child, position + len(child.ids)
        return segment

    def add_unnamed(self, count: int, after: Segment) -> Segment:
        """Blocks with no ids, which only a prompt that continues this one can share."""
        if not count:
            return after
        self.distinct_blocks += count
        return Segment(after, range(count), self.distinct_blocks - count)
