"""The settings for keeping a service running on a host."""

from __future__ import annotations

from dataclasses import dataclass

from ..._runtime.common import values
from .setting import opt_in, setting


@dataclass(frozen=True)
class HostSettings:
    autostart: bool = setting(
        values.boolean,
        True,
        "Whether systemd starts the service after a reboot. Left out, it keeps the value that the service has.",
    )
    store_api_key: bool = opt_in(
        "keep `VLLM_API_KEY` in a file on the host, without which a service that has a key stays down after a reboot."
    )
