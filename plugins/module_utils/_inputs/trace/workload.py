"""The workload model: conversations of requests, each waiting for earlier ones and then a pause."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from ..._runtime.common.errors import UserError
from .load import Load
from .prefixes import PrefixTree, Segment

# Above any model's context; a larger figure is a damaged record.
MAX_TOKENS = 10**8


class Turn(NamedTuple):
    """A request as a reader found it."""

    time: float
    input_tokens: int
    output_tokens: int
    ids: list[Hashable]
    # Positions, in the same conversation, of the requests whose answers it waits for. The first is the one whose
    # context it continues, unless it opens a subagent.
    after: tuple[int, ...] = ()
    # The wait after those answers: as the recorded times imply it, and as the client reported it.
    pause: float = 0.0
    think_time: float = 0.0
    # 0 for the main agent. Each subagent of a conversation has a number of its own.
    agent: int = 0


class Request(NamedTuple):
    time: float
    input_tokens: int
    output_tokens: int
    prompt: Segment
    after: tuple[int, ...]
    pause: float
    think_time: float
    agent: int = 0


@dataclass
class Workload:
    max_context: int | None = None
    max_pause: float | None = None
    format: str = ""
    block_tokens: int = 0
    # Each is in time order.
    conversations: list[list[Request]] = field(default_factory=list)
    tree: PrefixTree = field(default_factory=PrefixTree)
    dropped_conversations: int = 0
    dropped_requests: int = 0
    # The mean prompt that it would have had, if it was shrunk to fit the context.
    shrunk_from_tokens: int | None = None
    notes: list[str] = field(default_factory=list)
    # Ids hold for the whole trace although it has conversations, so these can share a prefix.
    shares_prefixes: bool = False
    # A sentence for each thing that was inferred and not logged, and how far the share of reused tokens may be off.
    inferred: list[str] = field(default_factory=list)
    reuse_error: float = 0.0
    load: Load | None = None

    @property
    def has_conversations(self) -> bool:
        """Mooncake has only requests, whose ids hold for the whole trace."""
        return self.format != "mooncake"

    def declare(self, trace_format: str, block_tokens: int) -> None:
        if self.format and (self.format != trace_format or self.block_tokens != block_tokens):
            raise UserError(
                f"this is {trace_format} with {block_tokens}-token blocks, but earlier records are {self.format} with "
                f"{self.block_tokens}. Keep one kind of trace in a file or folder."
            )
        self.format, self.block_tokens = trace_format, block_tokens

    def admits(self, turns: list[Turn]) -> bool:
        """Counts a conversation as dropped if it does not fit the context."""
        if self.max_context and any(turn.input_tokens + turn.output_tokens > self.max_context for turn in turns):
            self.dropped_conversations += 1
            self.dropped_requests += len(turns)
            return False
        return bool(turns)

    def add(self, turns: list[Turn]) -> None:
        if self.admits(turns):
            if self.has_conversations and not self.shares_prefixes:
                self.tree.new_scope()
            self.conversations.append([self.request(turn, self.tree.add(turn.ids)) for turn in turns])

    def add_request(self, time: float, input_tokens: int, output_tokens: int, ids: list[Hashable]) -> None:
        """One that belongs to no conversation. There may be millions, so this skips what `add` does for those."""
        if self.max_context and input_tokens + output_tokens > self.max_context:
            self.dropped_conversations += 1
            self.dropped_requests += 1
        else:
            self.conversations.append([Request(time, input_tokens, output_tokens, self.tree.add(ids), (), 0.0, 0.0)])

    def request(self, turn: Turn, prompt: Segment) -> Request:
        pause, think_time = turn.pause, turn.think_time
        if self.max_pause is not None:
            pause, think_time = min(pause, self.max_pause), min(think_time, self.max_pause)
        return Request(
            turn.time, turn.input_tokens, turn.output_tokens, prompt, turn.after, pause, think_time, turn.agent
        )

    def in_time_order(self) -> list[Request]:
        """All requests, with every conversation starting at once. Ties keep file order."""
        return sorted(chain.from_iterable(self.conversations), key=attrgetter("time"))
