"""What a workload looks like: lengths, reuse and working set."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from statistics import fmean

from ..stats import percentile
from ..typed import Amount, Count, Share, null
from .load import Load
from .memory import uncollected
from .reuse import HitRatio, Reuse
from .workload import Workload


@dataclass(frozen=True)
class Lengths:
    min: Count
    p10: Count
    p50: Count
    p90: Count
    p99: Count
    max: Count


@dataclass(frozen=True, kw_only=True)
class Traffic:
    format: str
    block_tokens: Count
    conversations: Count | None = null("for a trace of single requests")
    requests: Count
    dropped_conversations: Count | None = null("for a trace of single requests")
    dropped_requests: Count
    mean_input_tokens: Amount
    shrunk_from_tokens: Count | None = null("unless the synthetic workload was shrunk to fit the context")
    mean_output_tokens: Amount
    mean_pause_seconds: Amount | None = null("when no request follows another")
    input_tokens: Lengths
    output_tokens: Lengths
    reusable_prefix_tokens: Lengths | None = null("when nothing repeats")
    reusable_token_share: Share
    block_references: Count
    distinct_blocks: Count
    distinct_tokens: Count
    working_set_tokens: Count
    hit_ratio_curve: list[HitRatio]
    notes: list[str]
    inferred: list[str] = field(default_factory=list)
    reuse_error: Share = 0.0
    load: Load | None = null("unless the trace was imported from a log")

    @property
    def typical_prefix_tokens(self) -> int:
        return (self.reusable_prefix_tokens or self.input_tokens).p50


def _distribution(ordered: list[int]) -> Lengths:
    return Lengths(*(percentile(ordered, share) for share in (0.0, 0.1, 0.5, 0.9, 0.99, 1.0)))


class Profile:
    @uncollected()
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        self._requests = workload.in_time_order()
        self.reuse = Reuse((0, request.prompt) for request in self._requests)
        # A last block may be partial, so a prefix is capped at its prompt.
        self._prefixes = sorted(
            min(blocks * workload.block_tokens, request.input_tokens)
            for blocks, request in zip(self.reuse.reusable_blocks, self._requests)
            if blocks
        )

    def shares_from(self, tokens: int | None) -> tuple[float, float]:
        """The share of reusable prefixes that are at least this long, by count and by their tokens."""
        if tokens is None or not self._prefixes:
            return 0.0, 0.0
        above = self._prefixes[bisect_left(self._prefixes, tokens) :]
        return len(above) / len(self._prefixes), sum(above) / sum(self._prefixes)

    def describe(self) -> Traffic:
        workload = self._workload
        inputs = sorted(request.input_tokens for request in self._requests)
        outputs = sorted(request.output_tokens for request in self._requests)
        pauses = [request.pause for request in self._requests if request.after]
        return Traffic(
            format=workload.format,
            block_tokens=workload.block_tokens,
            conversations=len(workload.conversations) if workload.has_conversations else None,
            requests=len(inputs),
            dropped_conversations=workload.dropped_conversations if workload.has_conversations else None,
            dropped_requests=workload.dropped_requests,
            mean_input_tokens=fmean(inputs),
            shrunk_from_tokens=workload.shrunk_from_tokens,
            mean_output_tokens=fmean(outputs),
            mean_pause_seconds=fmean(pauses) if pauses else None,
            input_tokens=_distribution(inputs),
            output_tokens=_distribution(outputs),
            reusable_prefix_tokens=_distribution(self._prefixes) if self._prefixes else None,
            reusable_token_share=sum(self._prefixes) / max(1, sum(inputs)),
            block_references=self.reuse.references,
            distinct_blocks=self.reuse.distinct_blocks,
            distinct_tokens=self.reuse.distinct_blocks * workload.block_tokens,
            working_set_tokens=self.reuse.capacity_for(0.95) * workload.block_tokens,
            hit_ratio_curve=self.reuse.curve(workload.block_tokens),
            notes=list(workload.notes),
            inferred=list(workload.inferred),
            reuse_error=workload.reuse_error,
            load=workload.load,
        )
