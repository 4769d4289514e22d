"""What may be searched: the servers that the settings leave open, and the sizes of their CPU tiers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil, floor, inf, log2

from ..._inputs.configuration import arm_with, has_storage, lowest_tier
from ..._inputs.fio.figures import Storage, SweepPoint
from ..._inputs.model.model import Model, size_model
from ..._inputs.model.source import ModelSource
from ..._inputs.replica import largest_cpu_bytes
from ..._inputs.settings.definitions import Settings
from ..._inputs.trace.profile import Profile
from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..crossover.calibrated import engine_costs
from ..crossover.calibration import Calibration
from ..crossover.curves import Curves
from ..crossover.tiers import cpu_entry, storage_entry
from ..crossover.tuning import tuning
from ..simulator.verdict import is_too_slow
from .candidates import Candidate, candidates
from .figures import Setup
from .site import node_gpus

GIB = 2**30
# Four times what three models on two GPUs with two tiers may come to.
_MOST_SETUPS = 4000
MOST_CASES = 24
_NARROW = (
    "List fewer in kvtier_model, kvtier_gpu or kvtier_tiers, or set kvtier_tensor_parallel, kvtier_kv_cache_dtype or "
    "kvtier_cpu_size."
)


@dataclass(frozen=True)
class Variant:
    """One model on one GPU, with one parallelism and precision."""

    settings: Settings
    model: Model

    @property
    def setup(self) -> Setup:
        settings, geometry = self.settings, self.model.geometry
        dtype = "auto" if geometry.kv_cache_dtype == geometry.auto_kv_cache_dtype else "fp8"
        return Setup(
            model=settings.model, gpu=settings.gpu_name, tensor_parallel=geometry.tensor_parallel, kv_cache_dtype=dtype
        )

    def cpu_sizes(self, ram_bytes: float = inf) -> list[int]:
        """From the least that `serve` accepts. Nodes that are not described get twice their GPUs' memory at most."""
        settings, geometry = self.settings, self.model.geometry
        if "cpu_size" not in settings.play.unset:
            return [settings.cpu_size]
        gpu_bytes, gpus = geometry.tensor_parallel * geometry.gpu.memory_bytes, geometry.tensor_parallel
        least, most = max(GIB, geometry.longest_prompt_bytes), (2 if ram_bytes == inf else 4) * gpu_bytes
        first = ceil(log2(max(least, gpu_bytes / 16)))
        sizes = {2**power for power in range(first, max(first, floor(log2(most))) + 1)}
        fitting = largest_cpu_bytes(settings, ram_bytes, gpus) // GIB * GIB if ram_bytes < inf else 0
        return sorted(sizes | ({fitting} if fitting >= least else set()))


def _sized(settings: Settings, source: ModelSource) -> Variant:
    model = size_model(source, max_context=settings.max_context, gpu=settings.gpu_spec, **settings.model_options)
    return Variant(settings, model)


def current_variant(given: Variant) -> Variant | None:
    if not (today := given.settings.current):
        return None
    names = ("tensor_parallel", "kv_cache_dtype", "gpu_kv_tokens")
    settings = replace(given.settings, **{name: getattr(today, name) for name in names}, block_size=None)
    with about("kvtier_current"):
        found = _sized(replace(settings, max_context=given.model.geometry.max_context), given.model.source)
        found.model.require_fit()
    return found


def _like(today: Variant, variant: Variant) -> Variant:
    """What each GPU lacks today against our estimate, it lacks in any plan. Otherwise every change would gain that."""
    seen, room, ours, theirs = today.model.headroom, variant.model.headroom, variant.setup, today.setup
    if (seen.basis, room.basis) != ("stated", "estimated") or (ours.model, ours.gpu) != (theirs.model, theirs.gpu):
        return variant
    lacking = (seen.usable_bytes - seen.weight_bytes - seen.working_bytes - seen.kv_bytes) / theirs.tensor_parallel
    tokens = max(1, round(room.kv_tokens * (1 - lacking * ours.tensor_parallel / room.kv_bytes)))
    context = variant.model.geometry.max_context
    return _sized(replace(variant.settings, gpu_kv_tokens=tokens, max_context=context), variant.model.source)


def variants(given: Variant, cases: Sequence[tuple[Settings, ModelSource]]) -> list[Variant]:
    """Those that hold the context of the settings as given, so that all get the same traffic."""
    settings, found = given.settings, dict[Setup, Variant]()
    # Both were measured on one parallelism and precision.
    is_open = not (settings.calibration or settings.gpu_kv_tokens)
    widths = [gpus for gpus in (1, 2, 4, 8) if gpus <= node_gpus(settings)]
    dtypes = ["auto", "fp8"] if is_open and "kv_cache_dtype" in settings.play.unset else [settings.kv_cache_dtype]
    context = given.model.geometry.max_context
    widths = widths if "tensor_parallel" in settings.play.unset else [given.model.geometry.tensor_parallel]
    for (case, source), dtype, gpus in product(cases if is_open else (), dtypes, widths):
        # Not every model can be split every way.
        with suppress(UserError):
            variant = _sized(replace(case, tensor_parallel=gpus, kv_cache_dtype=dtype, max_context=context), source)
            if variant.model.headroom.fits:
                found.setdefault(variant.setup, variant)
    found[given.setup] = given
    if today := current_variant(given):
        corrected = {setup: _like(today, each) for setup, each in found.items()}
        found = {given.setup: given} | {setup: each for setup, each in corrected.items() if each.model.headroom.fits}
        found[today.setup] = today
    return list(found.values())


def require_few_cases(settings: Settings) -> None:
    if (count := len(settings.cases())) > MOST_CASES:
        raise UserError(
            f"the search is too large: {count:,} pairs of a model and a GPU, and the most is {MOST_CASES}. {_NARROW}"
        )


def require_small_search(found: Sequence[Variant]) -> None:
    tiers = len([tier for tier in found[0].settings.tiers if not tier.s3])
    if (count := sum(1 + len(each.cpu_sizes()) * (1 + tiers) for each in found)) > _MOST_SETUPS:
        raise UserError(
            f"the search is too large: {count:,} set-ups, from {words.plural(len(found), 'server')} and "
            f"{words.plural(tiers, 'tier')}, and the most is {_MOST_SETUPS:,}. {_NARROW}"
        )


@dataclass(frozen=True)
class Evidence:
    """What all servers are predicted from."""

    storage: Mapping[str, Storage]
    sweeps: Mapping[str, list[SweepPoint]]
    calibration: Calibration | None
    profile: Profile
    mean_tokens: int
    reuse_doubt: float


@dataclass(frozen=True)
class Server:
    """A variant with its tiers."""

    variant: Variant
    evidence: Evidence

    @cached_property
    def curves(self) -> Curves:
        geometry, calibration = self.variant.model.geometry, self.evidence.calibration
        return Curves(geometry, engine_costs(geometry, calibration), calibration)

    @cached_property
    def arms(self) -> dict[str, Candidate]:
        variant, evidence = self.variant, self.evidence
        found = candidates(
            variant.settings, evidence.storage, variant.model.headroom.kv_bytes, self.curves, evidence.reuse_doubt
        )
        return {each.name: each for each in found}

    @cached_property
    def obstacles(self) -> dict[str, str]:
        """The configurations that no size would make a plan, and why."""
        return {arm: obstacle for arm in self.arms if arm != "none" and (obstacle := next(self._obstacles(arm), None))}

    def _obstacles(self, arm: str) -> Iterator[str]:
        geometry, name = self.curves.geometry, lowest_tier(arm)
        if geometry.offload_corrupts and not self.variant.settings.vllm_has_mamba_fix:
            yield "corrupts"
        if not geometry.can_offload:
            yield "cannot_offload"
        tier = (
            storage_entry(self.curves, name, self.evidence.storage[name])
            if has_storage(arm)
            else cpu_entry(self.curves)
        )
        share = self.evidence.profile.shares_from(tier.crossover_tokens)[1]
        if is_too_slow(replace(tier, prefix_token_share_above=share)):
            yield "too_slow"
        if has_storage(arm) and geometry.stores_far_more_than_needed(self.evidence.mean_tokens):
            yield "may_collapse"

    def with_block(self, tokens: int) -> Server:
        variant = self.variant
        settings = replace(variant.settings, block_size=tokens, max_context=variant.model.geometry.max_context)
        return Server(_sized(settings, variant.model.source), self.evidence)

    def faster_block(self, arm: str) -> int | None:
        """The block size that tuning advises for a storage tier, if it is open and not vLLM's default."""
        settings = self.variant.settings
        if settings.block_size or settings.calibration:
            return None
        tier = next(tier for tier in settings.tiers if arm_with([tier.name]) == arm)
        tuned = tuning(
            self.curves.geometry, self.evidence.storage[tier.name], tier, self.evidence.sweeps.get(tier.name, [])
        )
        return tuned.block_tokens if tuned and tuned.block_tokens != tuned.default_block_tokens else None
