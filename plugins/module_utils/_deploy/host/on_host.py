"""A service as supervised `vllm serve` processes on a host."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.supervisor.groups import CODE
from ..change import Live, Spec, Superseded
from ..vllm import logs
from ..vllm.refusals import is_loopback
from ..vllm.service import Service
from .host import Host

_GPU_RELEASE_SECONDS = 60
_LASTING = ("autostart", "store_api_key")


def api_key() -> str | None:
    return os.environ.get("VLLM_API_KEY", "").strip() or None


def _key_mark() -> str:
    """Enough to tell that the key has changed, and too little to find it."""
    return hashlib.sha256(str(api_key()).encode()).hexdigest()[:6]


def local_address(listen: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(listen, listen)


def host_spec(service: Service, vllm: Mapping[str, Any], address: str, first_port: int) -> Spec:
    """A first port of 0 leaves each replica to take any."""
    # Another host may mount the same path, and must neither lose its cache to our clean-up nor take ours.
    owned = [f"{tier.path}/kvtier-{service.name}-{vllm['machine']}" for tier in service.tiers]
    folder, weights = service.cache_folder(vllm["version"]), service.weights
    commands = []
    for replica in range(service.replicas):
        # On a cluster, each replica has a volume of its own for a tier that is not shared.
        parts = [folder if tier.shared else f"{folder}-{replica}" for tier in service.tiers]
        # The servers run in the group's folder, which also has the code.
        evictions = [
            service.eviction(tier, parent, f"eviction-{replica}-{tier.name}.json", tier.size)
            for tier, parent in zip(service.tiers, owned)
        ]
        commands.append(
            [
                *(*vllm["command"], "serve", weights.place, "--served-model-name", service.served_name),
                *(("--revision", weights.revision) if weights.scheme == "hf" and weights.revision else ()),
                *("--tensor-parallel-size", str(service.gpus)),
                *service.arguments([f"{parent}/{part}" for parent, part in zip(owned, parts)], evictions),
            ]
        )
    return {
        "commands": commands,
        "environment": service.environment(CODE),
        "address": address,
        "first_port": first_port,
        "replicas": service.replicas,
        "gpus": service.gpus,
        "cpu_bytes": service.cpu_bytes,
        "cache_folders": owned,
        **({} if is_loopback(address) else {"api_key_mark": _key_mark()}),
    }


class HostService:
    def __init__(self, host: Host, trial: str | None = None) -> None:
        """The settings' service, or a trial's group, which ends if the controller goes quiet or storage runs low."""
        self._host, self._is_trial = host, bool(trial)
        self.group = trial or f"services/{host.settings.service_name}"
        self.download_seconds, self._was_started = 0.0, False
        self.urls: list[str] = []
        self.gpus: list[dict[str, Any]] = []

    def look(self, seconds: float = 0) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its state, and the notes that are kept beside it."""
        found = self._host.ask("watch", groups=[self.group], seconds=seconds)
        state = found["groups"][0]
        self.urls = [process["url"] for process in state["order"]["processes"]] if state["order"] else []
        return state, found["notes"]

    def _note(self, **notes: Any) -> None:
        self._host.ask("note", group=self.group, notes=notes)

    def live(self) -> Live | None:
        state, notes = self.look()
        if not state["order"]:
            return None
        # With a replica down it differs from any spec, so that running `serve` again brings that back.
        spec = state["order"]["spec"] | ({} if all(state["alive"]) else {"replicas_down": state["alive"].count(False)})
        is_serving, is_production = any(state["healthy"]), bool(notes.get("is_production"))
        is_starting, is_whole = not is_serving and any(state["alive"]), all(state["alive"])
        return Live(spec, is_serving, is_production, notes.get("start_seconds"), is_starting, is_whole)

    def previous(self) -> Spec | None:
        return self.look()[1].get("previous")

    def keep(self, spec: Spec) -> None:
        self._note(previous=spec)

    def records(self) -> dict[str, Any]:
        return dict(self.look()[1].get("records", {}))

    def keep_records(self, records: dict[str, Any]) -> None:
        self._note(records=records)

    def require_key(self, spec: Spec, is_same: bool = False) -> None:
        """No file holds it, so a server cannot be started again without it."""
        if "api_key_mark" in spec and (not api_key() or (is_same and spec["api_key_mark"] != _key_mark())):
            raise UserError(f"a server on {spec['address']} needs its key. Put that in the variable VLLM_API_KEY.")

    def require_volumes(self, spec: Spec | None = None) -> None:
        """Those that the spec uses, or else all that the service has had."""
        self._host.ask("volumes", group=self.group, among=spec and spec["cache_folders"])

    def agrees(self, live: Spec, wanted: Spec) -> bool:
        return live == wanted

    def restarts(self, live: Spec, wanted: Spec) -> bool:
        return True

    def _processes(self, spec: Spec) -> list[dict[str, Any]]:
        wanted = tuple(spec["first_port"] and spec["first_port"] + replica for replica in range(spec["replicas"]))
        deadline = time.monotonic() + _GPU_RELEASE_SECONDS
        while True:
            found = self._host.inspect(group=self.group, address=spec["address"], ports=wanted)
            self.gpus = self._host.free_gpus(found)[: spec["replicas"] * spec["gpus"]]
            if len(self.gpus) == spec["replicas"] * spec["gpus"]:
                break
            if time.monotonic() > deadline:
                raise UserError("the GPUs that were idle have been taken. Run this again when they are free.")
            time.sleep(2)
        if None in found["ports"]:
            port = wanted[found["ports"].index(None)]
            raise UserError(
                f"port {port} of {spec['address']} is in use or cannot be bound. Set kvtier_port or kvtier_listen."
            )
        return [
            {
                "command": [*command, "--host", spec["address"], "--port", str(port)],
                "url": words.url("http", local_address(spec["address"]), port),
                "environment": spec["environment"]
                | {
                    # nvidia-smi numbers the GPUs in this order.
                    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
                    "CUDA_VISIBLE_DEVICES": ",".join(
                        gpu["index"] for gpu in self.gpus[n * spec["gpus"] :][: spec["gpus"]]
                    ),
                },
            }
            for n, (command, port) in enumerate(zip(spec["commands"], found["ports"]))
        ]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Its GPUs stay its own from a stop until this ends, or until a later change does if this one is killed."""
        try:
            yield
        except Superseded:
            self._was_started = False
            raise
        finally:
            if self._was_started:
                self._host.ask("release", group=self.group)

    def _stop_for_restart(self) -> list[str]:
        """The cache folders that it has had so far."""
        job_spec = self.look()[0]["order"]
        if job_spec:
            self._host.ask("stop", group=self.group, hold=True)
        return list(job_spec["owned"]) if job_spec else []

    def _look_at(self, started: Spec) -> dict[str, Any]:
        state = self.look(self._host.watch_seconds)[0]
        if state["is_held"] or not state["order"] or state["order"]["spec"] != started:
            raise Superseded
        return state

    def lasting(self) -> dict[str, bool]:
        """A setting that is left out keeps its value, so that a purge or a rollback does not change it."""
        settings, notes = self._host.settings, self.look()[1]
        given: dict[str, bool] = settings.variables(_LASTING, prefix="")
        return given | {name: kept for name, kept in notes.get("lasting", {}).items() if name in settings.play.unset}

    def apply(self, spec: Spec) -> None:
        self.require_key(spec)
        host, folders = self._host, spec["cache_folders"]
        key = {"api_key": api_key()} if "api_key_mark" in spec else {}
        earlier = [] if self._is_trial else self._stop_for_restart()
        lasting = {} if self._is_trial else self.lasting()
        limits = {"deadline": host.settings.deadline, "scratch": folders} if self._is_trial else lasting
        owned, began = sorted({*earlier, *folders}), time.monotonic()
        self._was_started = True
        try:
            host.launch(self.group, self._processes(spec), {}, spec=spec, private=folders, owned=owned, **limits, **key)
        except UserError:
            # Ours were stopped and have not been started, so these are another playbook's.
            if any(self.look()[0]["alive"]):
                raise Superseded from None
            raise
        while not all((state := self._look_at(spec))["healthy"]):
            waited, cause = time.monotonic() - began, None
            if not all(state["alive"]):
                cause = state["ended"] or logs.last_words(logs.scrub(self.server_logs()[state["alive"].index(False)]))
            elif waited > host.settings.wait_seconds + self.download_seconds:
                cause = f"It was not ready after {waited:.0f} s (kvtier_wait_seconds)"
            if cause:
                self.halt()
                raise UserError(f"vLLM did not start. {cause}.")
            host.say(f"{waited:4.0f} s  waiting for vLLM: {sum(state['healthy'])} of {spec['replicas']} ready")
        if not self._is_trial:
            self._note(start_seconds=time.monotonic() - began, lasting=lasting)
            host.ask("keep", group=self.group, wanted=lasting, check_mode=False)

    def server_logs(self) -> list[str]:
        return [each["log"] for each in self._host.ask("observe", group=self.group)["processes"]]

    def metrics(self) -> str:
        return str(self._host.ask("metrics", group=self.group)["page"])

    def prove(self, job_spec: Mapping[str, Any]) -> None:
        self._host.ask("prove", group=self.group, proof=job_spec, api_key=api_key())

    def halt(self) -> None:
        self._host.ask("stop", group=self.group)

    def _keep_running(self, state: Mapping[str, Any], lasting: dict[str, bool]) -> bool:
        host = self._host
        if not (state["is_lasting"] or host.check_mode):
            # The code that it was started with may know nothing of systemd.
            host.put(self.group, {})
        found = host.ask("keep", group=self.group, wanted=lasting, check_mode=host.check_mode)
        if found["obstacle"]:
            host.say(f"Warning: nothing will start the service after a reboot, since {found['obstacle']}.")
        elif lasting["autostart"] and "api_key_mark" in state["order"]["spec"] and not lasting["store_api_key"]:
            host.say("Warning: after a reboot the service will wait for its API key. See kvtier_store_api_key.")
        return bool(found["changed"])

    def mark(self) -> bool:
        """Record whether it is in production, and have it restarted as the settings say. Whether that changed."""
        state, notes = self.look()
        if not state["order"]:
            return False
        is_production = notes.get("is_production") or self._host.settings.environment == "production"
        wanted: dict[str, Any] = {"lasting": self.lasting(), **({"is_production": True} if is_production else {})}
        changed = {**notes, **wanted} != notes
        if changed and not self._host.check_mode:
            self._note(**wanted)
        return self._keep_running(state, wanted["lasting"]) or changed

    def remove(self) -> bool:
        if self._host.check_mode:
            return self.live() is not None
        return bool(self._host.ask("remove", group=self.group)["existed"])
