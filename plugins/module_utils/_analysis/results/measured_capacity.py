"""The heaviest measured load at which each configuration meets the SLOs."""

from __future__ import annotations

from typing import NamedTuple

from ..._runtime.common import words
from .criteria import Judge, targets
from .figures import FAIL, INCONCLUSIVE
from .naming import arm_words


class _Held(NamedTuple):
    # 0 if it met them at none.
    most: int
    # The next load, at which it did not. None if no heavier one shows that.
    failing: int | None

    def __str__(self) -> str:
        if not self.most:
            return f"fewer than {self.failing:,}"
        return f"{self.most:,}, but not {self.failing:,}" if self.failing else f"{self.most:,} or more"


def _held(judge: Judge, arm: str) -> _Held:
    most = 0
    for case in sorted(judge.cases, key=lambda case: case.concurrency):
        if case.replicas == judge.case.replicas and (summary := case.valid(arm)):
            outcome = targets(summary, judge.settings).outcome
            if outcome == FAIL:
                return _Held(most, case.concurrency)
            most = most if outcome == INCONCLUSIVE else case.concurrency
    return _Held(most, None)


def comparison(judge: Judge, arm: str | None) -> str | None:
    """None unless there is an SLO, and loads that say something about the capacity of both."""
    if not (judge.settings.ttft_target or judge.settings.inter_token_target):
        return None
    held = {name: found for name in judge.case.arms if any(found := _held(judge, name))}
    others = [name for name in held if name != "none"]
    loads = {case.concurrency for case in judge.cases if case.replicas == judge.case.replicas}
    if len(loads) < 2 or "none" not in held or not others:
        return None
    best = arm if arm in others else max(others, key=lambda name: held[name].most)
    ours, none = held[str(best)], held["none"]
    tie = " At these loads, that is a tie." * (ours.most == none.most)
    return (
        f"Within your SLOs, the concurrent sessions served on {words.plural(judge.case.replicas, 'replica')} "
        "were: with "
        f"{arm_words(str(best))}, {ours}; with no offload, {none}.{tie}"
    )
