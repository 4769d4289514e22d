"""What a plan costs, at the prices that the user gave and at no others."""

from __future__ import annotations

from dataclasses import astuple

from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.tiers import Tier
from .figures import MonthlyCosts, Option

HOURS_A_MONTH = 730
# A drive's writes a day are rated over its warranty.
RATED_YEARS = 5
_GIB = 2**30


def _priced(price: float | None, amount: float | None) -> float | None:
    return None if price is None or amount is None else price * amount


def rated_bytes(tier: Tier | None, written_bytes_per_day: float) -> float:
    """The drives that would just last their rated life under these writes."""
    return written_bytes_per_day / tier.drive_writes_per_day if tier else 0


def monthly_costs(
    settings: Settings, option: Option, tier: Tier | None, replicas: int, written_bytes_per_day: float
) -> MonthlyCosts:
    setup, price = option.setup, tier.gib_month_price if tier else None
    gpu_hours = replicas * setup.tensor_parallel * HOURS_A_MONTH
    storage = option.volume_bytes * (1 if tier and tier.shared else replicas)
    return MonthlyCosts(
        gpus=_priced(settings.price_of(setup.gpu), gpu_hours),
        power=_priced(settings.kwh_price, option.watts and option.watts / 1000 * gpu_hours),
        ram=_priced(settings.ram_gib_month_price, replicas * setup.cpu_bytes / _GIB),
        storage=_priced(price, storage / _GIB),
        # The price of the volume pays for its rated life. Writes beyond that use up more drives, at the same price.
        drive_wear=_priced(price, max(0, rated_bytes(tier, written_bytes_per_day) - storage) / _GIB),
    )


def total(settings: Settings, costs: MonthlyCosts) -> float | None:
    parts = [part for part in astuple(costs) if part is not None]
    return sum(parts) if parts or any(tier.gib_month_price is not None for tier in settings.tiers) else None
