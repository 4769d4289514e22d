"""A configuration, which settings and results call an arm: `none`, `cpu` or `cpu+<tier>`, and its vLLM connector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from .._runtime._tier.limits import SPEC, TIER_TYPE, Eviction
from .._runtime.common.releases import EVICTING
from .model.layout import KvLayout
from .settings.tiers import Tier


def arm_with(tiers: Iterable[str]) -> str:
    return "+".join(["cpu", *tiers])


def tiers_in(arm: str) -> list[str]:
    """Its storage tiers."""
    return arm.split("+")[1:]


def has_storage(arm: str) -> bool:
    return "+" in arm


def lowest_tier(arm: str) -> str:
    """`cpu` or a storage tier; `none` stays so."""
    return arm.rpartition("+")[2]


def mount_of(position: int) -> str:
    """Where KServe mounts a tier."""
    return f"/mnt/kv-cache-{position}"


def block_keys(block_tokens: int | None, geometry: KvLayout) -> dict[str, int]:
    """The connector's keys for an offload block size."""
    if not block_tokens:
        return {}
    key = geometry.release.blocks_per_file_key
    return {key: geometry.blocks_per_file} if key and not geometry.has_equal_blocks else {"block_size": block_tokens}


def evicts(file_tier: str | None, vllm_version: str) -> bool:
    """Whether storage tiers are the evicting one, given those two settings."""
    return file_tier == "evicting" if file_tier else vllm_version in EVICTING


def connector(
    cpu_bytes: int, block: Mapping[str, int], tiers: Sequence[tuple[Tier, str]], evictions: Sequence[Eviction] = ()
) -> dict[str, Any]:
    """For each tier, its settings and its directory, and its eviction unless it is to be vLLM's own.

    CPU alone uses the tiering spec too, for a fair comparison.
    """
    files = [
        {
            "type": "fs",
            "root_dir": root,
            "n_read_threads": tier.read_threads,
            "n_write_threads": tier.write_threads,
        }
        for tier, root in tiers
    ]
    for file, eviction in zip(files, evictions):
        file.update(type=TIER_TYPE, eviction=asdict(eviction))
    extra = {"spec_name": "TieringOffloadingSpec", "cpu_bytes_to_use": cpu_bytes, "secondary_tiers": files}
    return {
        "kv_connector": "OffloadingConnector",
        "kv_role": "kv_both",
        "kv_connector_extra_config": {**extra, **(SPEC if evictions else {}), **block},
    }
