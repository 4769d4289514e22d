"""An assessment, as its stage stores it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._inputs.model.model import SizedModel
from ..._inputs.settings.definitions import PREFIX, Settings
from ..._inputs.trace.profile import Traffic
from ..._inputs.trace.reuse import HitRatio
from ..._inputs.trace.synthetic import PRESETS
from ..._inputs.typed import Amount, Count, absent, null, typed
from ..crossover.figures import CacheTier, Plotted, StorageTier
from ..plans.figures import Plan, Search, Today
from ..runs.raw_results import Stage
from ..simulator import verdict
from ..simulator.figures import Capacity, CpuNeed, Entry, Predicted, StorageNeed


@dataclass(frozen=True, kw_only=True)
class Trace(Traffic):
    workload: str
    replayed_hit_ratio_curve: list[HitRatio]
    # Whether its load stood in for kvtier_peak_concurrency.
    gives_peak: bool = False

    def peak_rests_on_under(self, seconds: float) -> bool:
        return self.gives_peak and self.load is not None and self.load.seconds < seconds


@dataclass(frozen=True)
class MeanPrompt:
    tokens: Count
    files_stored: Count
    files_needed: Count


@dataclass(frozen=True)
class Rerun:
    seed: Count
    seconds: Amount
    arms: list[Entry]


@dataclass(frozen=True)
class LargerCpu:
    cpu_bytes: Amount
    predicted: Predicted


@dataclass(frozen=True)
class CrossChecks:
    reruns: list[Rerun]
    larger_cpu: list[LargerCpu]


@dataclass(frozen=True, kw_only=True)
class Sizing:
    ttft_target_seconds: Amount
    ttft_target_assumed: bool
    inter_token_target_seconds: Amount | None = null("when none was set")
    replicas: Count
    arms: dict[str, Capacity]
    max_concurrency_with_unlimited_cpu: Count | None = null("unless a purchase is in question and a limit was found")
    # The peak's share for these replicas, or else the deciding load; and the load at which the tiers are sized.
    wanted_concurrency: Count | None = absent("if the run did not store it")
    needs_concurrency: Count
    storage: StorageNeed
    cpu: dict[str, CpuNeed]


@dataclass(frozen=True, kw_only=True)
class Assessment(SizedModel):
    mean_prompt: MeanPrompt
    trace: Trace
    engine: dict[str, Any] = field(
        metadata={"description": "The step costs. Only its `basis` is the same in every release."}
    )
    recompute_curve: Plotted
    tiers: dict[str, StorageTier | CacheTier]
    arms: Sequence[Entry]
    cross_checks: CrossChecks
    sizing: Sizing | None = null("when it is switched off, or the duration is too short")
    plans: list[Plan] = field(default_factory=list, metadata={"description": "Best first. Empty with no search."})
    search: Search | None = null("when there was none")
    today: Today | None = null("unless kvtier_current says what was observed")
    evicts: bool = field(default=False, metadata={"description": "Whether storage tiers were predicted to evict."})
    versions: dict[str, str]
    warnings: list[str]
    # The settings that decided it, by their variables' names.
    inputs: dict[str, Any]

    @classmethod
    def stored(cls, stage: Stage) -> Assessment:
        found = typed(Assessment, {**stage.output, "inputs": stage.inputs["settings"]})
        # 1.0.0 recorded a shrunk workload only in these words.
        if not any(note.startswith("The synthetic workload was shrunk") for note in found.trace.notes):
            return found
        preset = PRESETS[found.settings.synthetic_preset]
        return replace(found, trace=replace(found.trace, shrunk_from_tokens=preset.system_tokens + preset.mean_tokens))

    @cached_property
    def settings(self) -> Settings:
        return typed(Settings, {name.removeprefix(PREFIX): value for name, value in self.inputs.items()})

    @cached_property
    def cases(self) -> list[verdict.Case]:
        return verdict.cases(self.arms, self.tiers)

    @property
    def engine_basis(self) -> str:
        return str(self.engine["basis"])

    @cached_property
    def rates(self) -> dict[int, float]:
        """Of loads that were given as requests a second, by their sessions."""
        return {arm.concurrency: arm.request_rate for arm in self.arms if arm.request_rate}

    @property
    def deciding(self) -> verdict.Case:
        return verdict.deciding(self.cases)

    @property
    def storage_tiers(self) -> dict[str, StorageTier]:
        return {name: tier for name, tier in self.tiers.items() if isinstance(tier, StorageTier)}
