"""What configurations and loads are called in plain words."""

from __future__ import annotations

from collections.abc import Sequence

from ..._runtime.common import words
from ..assessment.figures import Assessment


def arm_words(arm: str) -> str:
    return {"none": "no offload", "cpu": "CPU memory"}.get(arm) or f"CPU memory plus {arm.removeprefix('cpu+')} storage"


def session_noun(results: Assessment) -> str:
    return "concurrent request" if results.trace.conversations is None else "concurrent session"


def sessions(results: Assessment, amount: int) -> str:
    return words.plural(amount, session_noun(results))


def span_words(span: Sequence[int | None]) -> str:
    low, high = span
    return f"{low or 0:,} or more" if high is None else f"{low:,}" if low == high else f"{low or 0:,} to {high:,}"


def ranged(amount: int, span: Sequence[int | None]) -> str:
    return f"{amount:,}" if span[0] == span[1] else f"{amount:,} ({span_words(span)})"
