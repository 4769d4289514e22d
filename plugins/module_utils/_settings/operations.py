"""The settings for running a service in production: retention, alerts, purging and governance."""

from __future__ import annotations

import re

from .._common import values
from .._common.errors import UserError, about
from .cluster import consent, pairs_of
from .setting import Setting, one_of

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


OPERATION = (
    Setting("retention_age", _age, "7d", "The longest that a block stays on a storage tier, such as `12h` or `7d`."),
    Setting("retention_size", _size, None, "The most that one volume of a tier holds. Unset, the size of its claim."),
    Setting("retention_interval", _interval, "15m", "The time between retention's runs: up to a quarter of that age."),
    Setting(
        "retention_mode",
        one_of("schedule", "now", "dry_run"),
        "schedule",
        "`now` also runs it once, and waits. `dry_run` shows what a run would do, and updates only its account "
        "and its code.",
    ),
    Setting(
        "break_even_p99",
        _levels,
        {},
        "By tier, the p99 read latency to alert at, as `cephfs=200ms`. Unset, it is worked out from the service's run.",
    ),
)
PURGE = consent("purge", "stop the service, erase all its cached prompt state, and start it again.")

REVIEWS = (
    Setting("retention_review", _record, None, "Who accepted the retention limits, when, and where that is recorded."),
    Setting("security_review", _record, None, "The same for the security review."),
    Setting("change_approval", _record, None, "The same for the approval of this change."),
)
ENCRYPTION = Setting(
    "require_encryption",
    values.boolean,
    False,
    "OpenShift: `storage` makes [encrypted classes](security.md#encryption), and `serve` and `audit` accept no others.",
)
GOVERNANCE = (
    *REVIEWS,
    Setting(
        "stated_copies",
        lambda value: values.integer(value, 1, 16),
        None,
        "The copies that a shared tier keeps, where the cluster cannot tell: on a host, NFS or an external Ceph.",
    ),
    ENCRYPTION,
)
