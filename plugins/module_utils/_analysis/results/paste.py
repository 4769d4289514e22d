"""The settings with which a recommendation is served, or measured."""

from __future__ import annotations

from collections.abc import Mapping
from math import ceil
from typing import Any

from ..._inputs.configuration import arm_with, block_keys, connector, mount_of
from ..._inputs.model.layout import KvLayout
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..._inputs.settings.tiers import Tier
from ..assessment.figures import Assessment
from ..plans.figures import Plan

_PASTED = (
    *("target", "model", "weights", "model_revision", "trust_remote_code", "gpu", "kv_cache_dtype", "block_size"),
    *("gpu_memory_utilization", "vllm_version", "vllm_has_mamba_fix", "vllm_args", "vllm_env", "vllm_image"),
    *("server_memory", "server_cpus", "file_tier", "retention_size"),
)
_TIER_KEYS = ("name", "path", "storage_class", "shared", "size", "read_threads", "write_threads")
# Loads on both sides of the predicted capacity, so that a measurement can find the real one.
_AROUND = (0.75, 1, 1.33)


def _size(byte_count: int) -> int | str:
    units = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20}
    return next((f"{byte_count // unit}{name}" for name, unit in units.items() if not byte_count % unit), byte_count)


def _tier(tier: Tier, target: str, plan: Plan | None) -> dict[str, Any]:
    """One that was only figures gets a place to be corrected."""
    entry = {key: getattr(tier, key) for key in _TIER_KEYS if getattr(tier, key)}
    if not (tier.path or tier.storage_class):
        entry |= {"path": f"/mnt/{tier.name}"} if target == "host" else {"storage_class": tier.name.lower()}
    if not plan:
        return entry
    # A directory's size is for all the replicas on its host.
    on_node = max(each.storage_bytes for each in plan.nodes) if "path" in entry else 0
    return entry | {"size": _size(on_node or plan.storage_bytes)}


def _gpu(given: object, name: str) -> object:
    """A plan names its GPU, and figures that the user supplied must go with it."""
    listed = given if isinstance(given, list) else [given]
    return next((each for each in listed if isinstance(each, Mapping) and each["name"] == name), name)


def variables(results: Assessment, arm: str, replicas: int, plan: Plan | None = None) -> dict[str, Any]:
    settings, geometry = results.settings, results.geometry
    given = {name: results.inputs.get(f"kvtier_{name}") for name in _PASTED}
    given |= {"tensor_parallel": geometry.tensor_parallel, "max_context": geometry.max_context}
    if plan:
        given |= {name: getattr(plan, name) for name in ("model", "tensor_parallel", "kv_cache_dtype", "block_size")}
        given["gpu"] = _gpu(given["gpu"], plan.gpu)
    given |= {"replicas": replicas, "arm": arm}
    if arm != "none":
        given["cpu_size"] = _size(plan.cpu_bytes if plan else settings.cpu_size)
        tiers = [tier for tier in settings.tiers if arm == arm_with([tier.name])]
        given["tiers"] = [_tier(tier, settings.target, plan) for tier in tiers]
    return {f"kvtier_{name}": value for name, value in given.items() if value}


def to_paste(
    results: Assessment, arm: str, replicas: int, geometry: KvLayout, plan: Plan | None = None
) -> dict[str, Any]:
    settings, config = results.settings, None
    if arm != "none":
        tiers = [tier for tier in settings.tiers if arm == arm_with([tier.name])]
        roots = [(tier, f"{tier.path or mount_of(0)}/one-folder-for-each-model") for tier in tiers]
        cpu_bytes, block = (plan.cpu_bytes, plan.block_size) if plan else (settings.cpu_size, settings.block_size)
        config = connector(cpu_bytes, block_keys(block, geometry), roots)
    return {"variables": variables(results, arm, replicas, plan), "kv_transfer_config": config}


def to_measure_with(results: Assessment, plan: Plan) -> dict[str, Any]:
    """One replica shows most of a plan. A shared tier must be seen under all that draw on it."""
    replicas = min(64, plan.replicas) if plan.is_shared else 1
    found, share = variables(results, plan.arm, replicas, plan), plan.capacity * replicas / plan.replicas
    # The user's own tiers stay, since only they can say where those are.
    kept = {name: value for name, value in found.items() if name not in ("kvtier_arm", "kvtier_tiers")}
    return {
        **kept,
        "kvtier_arms": ["cpu" if plan.arm == "none" else plan.arm],
        "kvtier_concurrency": sorted({min(MAX_CONCURRENCY, ceil(share * factor)) for factor in _AROUND}),
        "kvtier_request_rate": None,
    }
