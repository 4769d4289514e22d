"""The site's latency targets, and what sizing and tuning take."""

from __future__ import annotations

from .._common import values
from .setting import Setting


def _target(value: object) -> float:
    return values.seconds(value, 0.001, 3600)


TARGETS = (
    Setting("ttft_target", _target, None, "The longest p95 time to first token that you accept, as `5` or `800ms`."),
    Setting("inter_token_target", _target, None, "The same for the time between tokens, such as `50ms`."),
)
SIZING: tuple[Setting, ...] = (*TARGETS,)
