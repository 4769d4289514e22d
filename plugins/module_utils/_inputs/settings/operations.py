"""The settings for running a service in production: retention, alerts, purging and governance."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError, about
from .cluster import pairs_of
from .parsers import one_of
from .setting import declared_in, opt_in, setting

_DAY = 86400
# Those that cron can keep evenly.
_INTERVALS = (*(60 * n for n in range(1, 60) if 60 % n == 0), *(3600 * n for n in range(1, 25) if 24 % n == 0))
_NO_RECORD = r"true|false|yes|no|y|n|ok|done|approved|none|null|n/?a|tb[acd]|todo|pending|x+|[\W\d]?\W*"


def _span(value: object) -> float:
    days = re.fullmatch(r"(.*?)\s*(d|days?)", values.text(value))
    return values.seconds(values.number(days[1]) * _DAY if days else value, 0, 3650 * _DAY)


def _age(value: object) -> float:
    if (seconds := _span(value)) < 240:
        raise UserError(f"{values.shown(value)} is {seconds:g} seconds. Give 4 minutes or more, such as 12h or 7d.")
    return seconds


def _interval(value: object) -> int:
    if (seconds := _span(value)) not in _INTERVALS:
        raise UserError(f"{values.shown(value)} does not divide an hour or a day. Give 1m, 10m, 1h, 6h or the like.")
    return int(seconds)


def _size(value: object) -> int:
    if (size := values.size(value)) < 2**20:
        raise UserError(f"{values.shown(value)} would be that many bytes. Give a unit, as in 500Gi.")
    return size


def _levels(value: object) -> dict[str, float]:
    levels = {}
    for tier, level in pairs_of(value).items():
        with about(tier):
            levels[tier] = values.seconds(level, 1e-6, 30)
    return levels


def _record(value: object) -> str | None:
    """A word that records nothing counts as unset, so that only a service which needs the record is refused."""
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {item}" for key, item in pairs_of(value).items())
    text = "" if isinstance(value, bool) else " ".join(values.text(value).split())
    if len(text) > 500:
        raise UserError("that is over 500 characters. Say who decided and when, and refer to the rest.")
    return None if re.fullmatch(_NO_RECORD, text, re.IGNORECASE) else text


@dataclass(frozen=True)
class OperationSettings:
    retention_age: float = setting(
        _age, "7d", "The longest that a block stays on a storage tier after it was written, such as `12h` or `7d`."
    )
    retention_size: int | None = setting(
        _size,
        None,
        "The most that one volume of a tier may hold. If unset, it is 80% of the volume, or with the stock "
        "tier all of its PVC.",
    )
    retention_interval: int = setting(
        _interval,
        "15m",
        "With the stock tier, the time between retention runs, up to a quarter of `kvtier_retention_age`.",
    )
    retention_mode: str = setting(
        one_of("schedule", "now", "dry_run"),
        "schedule",
        "`now` also runs retention once, and waits for it. `dry_run` shows what a run would do, and updates only "
        "retention's service account and code.",
    )
    break_even_p99: dict[str, float] = setting(
        _levels,
        {},
        "The p99 read latency at which to alert, by tier, such as `cephfs=200ms`. If unset, it is worked out from "
        "the service's run.",
    )
    allow_purge: bool = opt_in("stop the service, erase all its cached prompt state, and start it again.")


@dataclass(frozen=True)
class Reviews:
    retention_review: str | None = setting(
        _record, None, "Who accepted the retention limits, when, and where that is recorded."
    )
    security_review: str | None = setting(
        _record, None, "Who did the security review, when, and where that is recorded."
    )
    change_approval: str | None = setting(_record, None, "Who approved this change, when, and where that is recorded.")


REVIEWS = declared_in(Reviews)


@dataclass(frozen=True)
class GovernanceSettings(Reviews):
    stated_copies: int | None = setting(
        lambda value: values.integer(value, 1, 16),
        None,
        "How many copies a shared tier keeps, where the cluster cannot tell: on a host, NFS or an external Ceph.",
    )
    require_encryption: bool = setting(
        values.boolean,
        False,
        "If true on OpenShift, `storage` makes [encrypted classes](security.md#encryption), and `serve` and `audit` "
        "accept no others.",
    )
