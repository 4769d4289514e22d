"""A run's trials, gathered into configurations under each load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import fsum
from statistics import fmean

from ..._inputs.replay.records import Replay
from ..._inputs.replay.summary import summarise_replays
from ..._inputs.settings.definitions import Settings
from ..._inputs.typed import parts
from ..._runtime.common import words
from ..runs.trial import Attempt, Proof, Step
from . import validity
from .figures import Comparison, Measured, StorageTraffic
from .intervals import compare

_JOULES_PER_KWH = 3.6e6


@dataclass(frozen=True)
class Case:
    concurrency: int
    replicas: int
    # From the simplest to run. None for one that was planned and has not run.
    arms: dict[str, Measured | None] = field(default_factory=dict)
    replays: dict[str, dict[int, Replay]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"concurrency {self.concurrency} on {words.plural(self.replicas, 'replica')}"

    def valid(self, arm: str) -> Measured | None:
        summary = self.arms.get(arm)
        return summary if summary and summary.valid else None

    def compare(self, ours: str, theirs: str) -> Comparison | None:
        return compare(self.replays[ours], self.replays[theirs]) if self.valid(ours) and self.valid(theirs) else None


def _cost(rate: float, joules: float | None, gpus: int, settings: Settings) -> float | None:
    """Of the GPUs alone."""
    prices = []
    if rate and (price := settings.price_of(settings.gpu_name)) is not None:
        prices.append(price * gpus / 3600 / rate)
    if joules and settings.kwh_price is not None:
        prices.append(settings.kwh_price * joules / _JOULES_PER_KWH)
    return sum(prices) if prices else None


def _traffic(done: Sequence[Attempt]) -> StorageTraffic | None:
    moved = [trial.storage for trial in done if trial.storage]
    totals = {key: sum(each[key] for each in moved) for key in ("read_bytes", "written_bytes")}
    seconds = fsum(trial.seconds["client"] for trial in done)
    return StorageTraffic(**totals, seconds=seconds) if moved and len(moved) == len(done) else None


def _summary(trials: Sequence[Attempt], settings: Settings, proof: Proof) -> Measured:
    done = [trial for trial in trials if not trial.error]
    replays = [trial.replay for trial in done if trial.replay] or [Replay("none", 1.0, [], 0, 0, [])]
    summary = summarise_replays(replays, settings.max_failed_share, settings.max_cancelled_share)
    reasons = [
        *(f"It did not finish: {trial.error}" for trial in trials if trial.error),
        *(summary.reasons if done else ()),
        *(fault for trial in done for fault in validity.faults(trial)),
        *validity.proof_faults(proof, trials[0].replicas),
    ]
    rate, readings = summary.requests_per_second, [replay.watts or 0 for replay in replays]
    joules = fmean(readings) / rate if rate and all(readings) else None
    seconds = summary.seconds if done else 0
    return Measured(
        **parts(replace(summary, seconds=seconds, valid=not reasons, reasons=list(dict.fromkeys(reasons)))),
        repeats=len(done),
        joules_per_request=joules,
        cost_per_request=_cost(rate, joules, trials[0].asked.gpus * trials[0].replicas, settings),
        storage_traffic=_traffic(done),
        warnings=list(dict.fromkeys(each for trial in done for each in validity.warnings(trial, settings.duration))),
    )


def gather_cases(
    steps: Sequence[Step], trials: Sequence[Attempt], proofs: Mapping[str, Proof], settings: Settings
) -> list[Case]:
    """Every trial counts, whether or not the latest plan has it. `trials` are each step's last attempt."""
    places = [(each.replicas, each.concurrency, each.arm) for each in (*steps, *trials) if each.concurrency]
    cases = [Case(concurrency, replicas) for replicas, concurrency in sorted({place[:2] for place in places})]
    for case in cases:
        for arm in dict.fromkeys(["none", "cpu", *(place[2] for place in places)]):
            if (place := (case.replicas, case.concurrency, arm)) not in places:
                continue
            tried = [each for each in trials if (each.replicas, each.concurrency, each.arm) == place]
            case.replays[arm] = {each.repeat: each.replay for each in tried if each.replay and not each.error}
            summary = case.arms[arm] = _summary(tried, settings, proofs.get(arm, Proof())) if tried else None
            if summary and arm != "none":
                case.arms[arm] = replace(summary, against_none=case.compare(arm, "none"))
    return cases
