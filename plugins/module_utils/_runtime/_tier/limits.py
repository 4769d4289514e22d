"""How vLLM is told to load the evicting tier, and the limits that the tier is given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

SPEC = {"spec_name": "EvictingSpec", "spec_module_path": "kvtier._tier.plugin"}
TIER_TYPE = "evicting_fs"
# Of the limit: eviction trims to this, so the most recently used files up to this share are always there.
KEPT_SHARE = 0.8
# Of the limit: what may be written during one round of eviction. A tier under load holds KEPT_SHARE and half of this.
ROUND_SHARE = 0.24
_VOLUME_SHARE = 0.8


def default_limit(volume_bytes: float) -> int:
    """The size limit of a tier on a volume of that size, where kvtier_retention_size is unset."""
    return int(_VOLUME_SHARE * volume_bytes)


@dataclass(frozen=True)
class Eviction:
    """The `eviction` key of a tier in the connector. Running servers hand it to newer code, so its fields stay."""

    tier: str
    # The service's folder on the volume. The limits hold for all the model folders in it together.
    folder: str
    # The file in which this server says how its tier is doing. It is not on the volume, which may be full or hung.
    status: str
    age: float
    size: int | None
    # None where only the filesystem knows.
    volume_bytes: int | None

    def limit(self, filesystem_bytes: int) -> int:
        volume = min(self.volume_bytes or filesystem_bytes, filesystem_bytes)
        return min(self.size, volume) if self.size else default_limit(volume)


def evictions_in(connector: Mapping[str, Any]) -> list[Eviction]:
    """Of a `kv_connector_extra_config`. Empty unless its tiers are the evicting one."""
    return [Eviction(**tier["eviction"]) for tier in connector.get("secondary_tiers", []) if "eviction" in tier]
