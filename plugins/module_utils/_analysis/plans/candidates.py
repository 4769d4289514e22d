"""The configurations that a run compares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import NamedTuple

from ..._inputs.configuration import arm_with, evicts
from ..._inputs.fio.figures import Storage
from ..._inputs.settings.definitions import Settings
from ..._runtime._tier.limits import KEPT_SHARE, default_limit
from ..._runtime.common.releases import FIRST
from ..crossover.curves import Curves
from ..simulator.configuration import Configuration, device_spec
from ..simulator.ranges import Doubt, doubt
from .site import free_bytes


class Candidate(NamedTuple):
    name: str
    basis: str
    doubt: Doubt
    # None if its tier lacks figures.
    arm: Configuration | None


def held_bytes(settings: Settings, volume_bytes: float) -> float:
    """What a tier keeps on a volume of this size. Ours leaves room for others, and trims to well under its limit."""
    if not evicts(settings.file_tier, settings.vllm_version):
        return min(volume_bytes, settings.retention_size or inf)
    limit = min(volume_bytes, settings.retention_size or (volume_bytes < inf and default_limit(volume_bytes)) or inf)
    return KEPT_SHARE * limit


def candidates(
    settings: Settings, storage: Mapping[str, Storage], gpu_bytes: int, curves: Curves, reuse_doubt: float
) -> list[Candidate]:
    """From the simplest to run."""
    geometry, basis = curves.geometry, curves.costs.basis
    cpu = Configuration(geometry, curves.costs, gpu_bytes, cpu_bytes=settings.cpu_size)
    arms: list[tuple[str, str, Configuration | None]] = [
        ("none", basis, replace(cpu, cpu_bytes=0)),
        ("cpu", basis, cpu),
    ]
    # An S3 tier is never served.
    for tier in (each for each in settings.tiers if not each.s3):
        name = tier.name
        device = device_spec(storage[name], geometry, curves.restore_rate(name), tier)
        held = held_bytes(settings, tier.size or free_bytes(storage[name]))
        arm = (
            replace(
                cpu, device=replace(device, capacity=held, evicts=evicts(settings.file_tier, settings.vllm_version))
            )
            if device
            else None
        )
        arms.append((arm_with([name]), "stated" if storage[name].source == "stated" else basis, arm))
    is_later = geometry.vllm_version != FIRST
    return [
        Candidate(name, own, doubt(own, curves.costs, is_later and name != "none").widened(reuse_doubt), arm)
        for name, own, arm in arms
    ]


def on_replicas(all_candidates: list[Candidate], replicas: int) -> dict[str, Configuration]:
    """Those that can be predicted."""
    return {each.name: replace(each.arm, replicas=replicas) for each in all_candidates if each.arm}
