"""The settings for keeping a service running on a host, and for watching one."""

from __future__ import annotations

from dataclasses import dataclass

from ..._runtime.common import values
from .cluster import word
from .parsers import list_of
from .setting import opt_in, setting
from .traffic import _url_or_object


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


@dataclass(frozen=True)
class MonitoringSettings:
    watch: list[str] | None = setting(
        list_of(_url_or_object),
        None,
        "A service that `serve` did not make, for `operate` to watch: the URL of each replica, or "
        "`LLMInferenceService/NAME`, `InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`.",
    )
    idle_target: float = setting(
        lambda value: values.seconds(value, 0, 7 * 86400),
        "5m",
        "How long an unused block should stay on an evicting tier. An alert fires if half go sooner; 0 is none.",
    )
    exporter_listen: str = setting(
        word, "127.0.0.1", "On a host, the address at which Prometheus reads the metrics. They need no password."
    )
    exporter_port: int = setting(lambda value: values.integer(value, 1, 65535), 9464, "On a host, the metrics' port.")
