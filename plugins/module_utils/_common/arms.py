"""An arm's name says what it offloads to: `none`, `cpu`, or `cpu+` and storage tiers."""

from __future__ import annotations

from collections.abc import Iterable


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
