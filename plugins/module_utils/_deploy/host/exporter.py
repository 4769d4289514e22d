"""The process that gives Prometheus a host's metrics. It is a group of its own, so starting it restarts no server."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.supervisor.groups import CODE
from ..cluster.pods import code_archive
from .host import Host
from .on_host import HostService, local_address

_START_SECONDS = 60


def host_label(host: Host) -> str:
    return re.sub(r"^\W|[^\w.:-]", "_", host.settings.play.host, flags=re.ASCII)


class HostExporter:
    def __init__(self, host: Host, service: HostService) -> None:
        self._host, self._service = host, service
        # Within the service's folder, so that it is removed with that. No service's name has a dot.
        self._group = f"{service.group}/{host.settings.service_name}.metrics"

    def state(self, seconds: float = 0) -> dict[str, Any]:
        return dict(self._host.ask("watch", groups=[self._group], seconds=seconds)["groups"][0])

    def _wanted(self, running: Mapping[str, Any]) -> dict[str, Any]:
        """A setting that is left out keeps its value."""
        settings = self._host.settings
        given = settings.variables(("exporter_listen", "exporter_port"), prefix="")
        kept = {name: running[name] for name in given if name in running and name in settings.play.unset}
        return {**given, **kept, "host": host_label(self._host), "code": hashlib.sha256(code_archive()).hexdigest()}

    def _require_port(self, spec: Mapping[str, Any], is_ours: bool = False) -> None:
        """Of a port that our own exporter holds, only the address can be tried."""
        address, port = spec["exporter_listen"], spec["exporter_port"]
        if None in self._host.inspect(address=address, ports=(0 if is_ours else port,))["ports"]:
            raise UserError(
                f"port {port} of {address} is in use or cannot be bound. Set kvtier_exporter_port or "
                "kvtier_exporter_listen."
            )

    def _start(self, spec: Mapping[str, Any], lasting: Mapping[str, bool]) -> None:
        host, address, port = self._host, spec["exporter_listen"], spec["exporter_port"]
        host.ask("stop", group=self._group)
        self._require_port(spec)
        found = host.inspect()
        job_spec = {"folder": f"{found['home']}/{self._service.group}", "host": spec["host"]}
        job_spec |= {"address": address, "port": port}
        process = {
            "command": [found["python"], "-m", "kvtier.supervisor.exporter", json.dumps(job_spec)],
            "environment": {"PYTHONPATH": CODE},
            "url": words.url("http", local_address(address), port),
        }
        host.launch(self._group, [process], {}, spec=spec, **lasting)
        if not all(self.state(_START_SECONDS)["healthy"]):
            host.ask("stop", group=self._group)
            raise UserError(f"the exporter did not start. See {found['home']}/{self._group}/0.log on the host.")

    def ensure(self) -> tuple[bool, str]:
        """Whether that changed anything, and the address at which Prometheus finds it."""
        host, state, lasting = self._host, self.state(), self._service.lasting()
        running = state["order"]["spec"] if state["order"] else {}
        spec, is_up = self._wanted(running), any(state["healthy"])
        changed = spec != running or not is_up
        # Before the one that works is stopped.
        if changed:
            self._require_port(spec, any(state["alive"]) and spec["exporter_port"] == running["exporter_port"])
        if changed and not host.check_mode:
            self._start(spec, lasting)
        changed |= host.ask("keep", group=self._group, wanted=lasting, check_mode=host.check_mode)["changed"]
        address = spec["exporter_listen"]
        name = address if local_address(address) == address else host.settings.play.host
        return changed, words.url("http", name, spec["exporter_port"]) + "/metrics"
