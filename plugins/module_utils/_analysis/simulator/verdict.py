"""Chooses a configuration. Each step away from `none` costs memory, hardware and care, so it must clearly pay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._inputs.configuration import arm_with
from ..crossover.figures import CacheTier
from .figures import Entry, Predicted

# Smaller differences than these are within what the model gets wrong.
THROUGHPUT_MARGIN = 1.15
TTFT_MARGIN = 1.3
TTFT_MARGIN_SECONDS = 0.5
_USEFUL_PREFIX_SHARE = 0.1
# With a longer p95 TTFT than this, a load is not being served at all.
UNSERVED_SECONDS = 60


def _clearly_ahead(first: Predicted, second: Predicted) -> bool:
    """On throughput or on mean time to first token."""
    if first.requests_per_second > THROUGHPUT_MARGIN * second.requests_per_second:
        return True
    wait, other_wait = first.ttft_mean_seconds, second.ttft_mean_seconds
    return wait is not None and (other_wait or 0) > max(TTFT_MARGIN * wait, wait + TTFT_MARGIN_SECONDS)


def compare(ours: Predicted, theirs: Predicted) -> str:
    """better, worse, level, or mixed: ahead on one figure and behind on the other."""
    ahead, behind = _clearly_ahead(ours, theirs), _clearly_ahead(theirs, ours)
    return "mixed" if ahead and behind else "better" if ahead else "worse" if behind else "level"


@dataclass(frozen=True)
class Case:
    """The configurations under one load, from the simplest to run."""

    concurrency: int
    replicas: int
    arms: Mapping[str, Predicted | None]
    # Those whose tier is slower than recomputing for nearly all of this workload's prefixes.
    too_slow: Sequence[str] = ()
    # Those whose tier may collapse in a way that is not predicted, so that only a measurement can recommend them.
    unproven: Sequence[str] = ()

    @property
    def predicted(self) -> dict[str, Predicted]:
        return {name: summary for name, summary in self.arms.items() if summary}

    @property
    def barred(self) -> set[str]:
        return {*self.too_slow, *self.unproven}

    def harms(self, arm: str) -> bool:
        arms = self.predicted
        return arm in arms and compare(arms[arm], arms["none"]) in ("worse", "mixed")

    @property
    def is_served(self) -> bool:
        waits = [each.ttft_p95_seconds for name, each in self.predicted.items() if name not in self.barred]
        return any(wait is not None and wait <= UNSERVED_SECONDS for wait in waits)

    def choice(self, barred: Sequence[str] = ()) -> str | None:
        """None if none finished a request, since then there is nothing to compare."""
        arms, best = self.predicted, "none"
        for name, summary in arms.items():
            if name in (*barred, *self.barred):
                continue
            if compare(summary, arms[best]) == compare(summary, arms["none"]) == "better":
                best = name
        return best if any(summary.completed for summary in arms.values()) else None


def is_too_slow(tier: CacheTier) -> bool:
    """Such a tier can still look good in a closed loop, by stalling some users so that the others fit the GPU."""
    share = tier.prefix_token_share_above
    return share is not None and (tier.crossover_tokens is None or share < _USEFUL_PREFIX_SHARE)


def cases(entries: Sequence[Entry], tiers: Mapping[str, CacheTier]) -> list[Case]:
    grouped: dict[tuple[int, int], dict[str, Predicted | None]] = {}
    for entry in entries:
        grouped.setdefault((entry.concurrency, entry.replicas), {})[entry.name] = entry.predicted
    slow = [name if name == "cpu" else arm_with([name]) for name, tier in tiers.items() if is_too_slow(tier)]
    unproven = [arm_with([name]) for name, tier in tiers.items() if tier.may_collapse]
    return [Case(concurrency, replicas, named, slow, unproven) for (concurrency, replicas), named in grouped.items()]


def deciding(all_cases: Sequence[Case]) -> Case:
    """The heaviest load for each replica that some configuration can serve. If none can be served, the lightest."""
    by_load = sorted(all_cases, key=lambda case: case.concurrency / case.replicas)
    return next((case for case in reversed(by_load) if case.is_served), by_load[0])


def harmed(arm: str, all_cases: Sequence[Case]) -> list[Case]:
    return [case for case in all_cases if case.is_served and case.harms(arm)]


def ruled_out(all_cases: Sequence[Case]) -> set[str]:
    case = deciding(all_cases)
    return {name for name in case.arms if name in case.barred or harmed(name, all_cases)}


def choose(all_cases: Sequence[Case], case: Case | None = None) -> str | None:
    """The choice under the deciding load, or a rerun of it, among those that do harm under no other load."""
    others = [each for each in all_cases if each is not deciding(all_cases)]
    case = case or deciding(all_cases)
    return case.choice([name for name in case.arms if harmed(name, others)])
