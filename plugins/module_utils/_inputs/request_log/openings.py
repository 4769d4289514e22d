"""Infers the system prompt of requests that continue no other, and whose text is not known."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict

from ..stats import percentile
from .call import BLOCK_TOKENS, Call

# Each length cuts the prompts' common path once more, and makes all later work slower.
_MOST_LENGTHS = 16
# Fewer first prompts than this tell nothing by their lengths.
_ENOUGH = 5


def _from_cache(calls: list[Call]) -> int:
    """A cached count that several first prompts have is a system prompt. Returns the blocks left in doubt."""
    found = Counter(call.cached_tokens // BLOCK_TOKENS for call in calls if call.cached_tokens)
    usual = found.most_common(1)[0][0]
    lengths = sorted({0, min(found), *(blocks for blocks, count in found.most_common(_MOST_LENGTHS) if count > 1)})
    doubt, is_cold = 0, True
    for call in calls:
        cached = (call.cached_tokens or 0) // BLOCK_TOKENS
        call.shared = lengths[bisect_right(lengths, cached) - 1]
        doubt += cached - call.shared
        if not cached and usual <= call.blocks:
            # Somebody was the first to send it. Later, a miss may be an eviction or another client.
            call.shared, doubt = (usual, doubt) if is_cold else (0, doubt + usual)
        is_cold = is_cold and not cached
    return doubt


def _from_lengths(calls: list[Call]) -> int:
    """Some questions are very short, so what the shortest first prompts have is taken to be in all of them."""
    ordered = sorted(call.blocks for call in calls)
    floor = percentile(ordered, 0.02) if len(calls) >= _ENOUGH else 0
    by_user: dict[int, list[int]] = defaultdict(list)
    for call in calls:
        call.shared = floor if floor <= call.blocks else 0
        by_user[call.user].append(call.blocks)
    # It may be that none is shared, or that some clients have longer ones.
    typical = percentile(ordered, 0.5)
    most = sum(min(each) * len(each) if each[1:] else min(each[0], typical) for each in by_user.values())
    taken = floor * (len(calls) - 1)
    return max(taken, most - typical - taken)


def share_openings(calls: list[Call], tally: Counter[str]) -> None:
    """`calls` are in time order."""
    first = [call for call in calls if not call.kept and not call.has_ids]
    if not first:
        return
    # Where the cache is off, or does not report, a log has zeros.
    is_logged = any(call.cached_tokens for call in calls if not call.has_ids)
    if any(call.cached_tokens for call in first):
        tally["doubtful_tokens"] += _from_cache(first) * BLOCK_TOKENS
        tally["opening_cached"] = max(call.shared for call in first) * BLOCK_TOKENS
    elif not is_logged or all(call.cached_tokens is None for call in first):
        tally["doubtful_tokens"] += _from_lengths(first) * BLOCK_TOKENS
        tally["opening_guessed"] = max(call.shared for call in first) * BLOCK_TOKENS
    if any(call.has_ids for call in calls):
        # It may be one that other requests show as text, and is then computed once less.
        tally["doubtful_tokens"] += max(call.shared for call in first) * BLOCK_TOKENS
