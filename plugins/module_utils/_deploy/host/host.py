"""The inventory's host: what it has free, its programs, and starting processes on it."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..._inputs.settings.definitions import Settings
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.common.releases import other_release, release_of
from ..._runtime.supervisor.groups import CODE
from ..change import Spec
from ..cluster.pods import code_archive
from ..vllm import logs
from ..vllm.service import GIB, Service, is_wanted_gpu, weights_check

_PIECE_BYTES = 2**22


@dataclass(frozen=True)
class Host:
    """The inventory's host, through Ansible's connection."""

    settings: Settings
    # A step of the agent, with its job spec.
    ask: Callable[..., dict[str, Any]]
    say: Callable[[str], None]
    check_mode: bool

    @property
    def watch_seconds(self) -> float:
        return min(10.0, float(self.settings.deadline) / 4)

    def inspect(
        self, service: Service | None = None, group: str = "", address: str = "127.0.0.1", ports: tuple[int, ...] = ()
    ) -> dict[str, Any]:
        """GPUs that are being kept for `group` count as free."""
        paths = [tier.path for tier in service.tiers] if service else []
        return self.ask("survey", paths=paths, group=group, address=address, ports=ports)

    def program(self, name: str, version: str, others: Sequence[str]) -> dict[str, Any]:
        command = self.settings.vllm_command if name == "vllm" else self.settings.aiperf_command
        wanted = {"name": name, "version": version, "with": [*others], "command": command}
        found = self.ask("program", **wanted, install=False)
        if found["installed"] and not self.check_mode:
            self.say(f"Installing {name} {version} under {self.settings.host_dir}; that takes some minutes.")
            try:
                self.ask("program", **wanted, install=True)
            except UserError as error:
                raise UserError(
                    f"{logs.scrub(str(error))} Or set kvtier_{name}_command to one that you installed."
                ) from None
        if not found["version"]:
            raise UserError(
                f"kvtier_{name}_command does not run on {self.settings.play.host}. Try it there with --version."
            )
        return found

    @cached_property
    def vllm(self) -> dict[str, Any]:
        """Installed, if need be."""
        release = release_of(self.settings.vllm_version)
        return self.program("vllm", release.version, release.pins)

    def with_checked_weights(self, service: Service) -> Service:
        weights = service.weights
        if weights.scheme != "folder":
            return service
        stamp = self.ask("weights", folder=weights.place, **weights_check(service))["stamp"]
        return replace(service, weights=replace(weights, revision=weights.revision or stamp))

    def free_gpus(self, found: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [gpu for gpu in found["gpus"] if gpu["free"] and is_wanted_gpu(self.settings, gpu["name"])]

    def obstacles(self, service: Service) -> Iterator[str]:
        found = self.inspect(service)
        for tier in service.tiers:
            if cause := found["not_mounted"][tier.path]:
                yield f"Tier {tier.name}: {cause}"
            elif tier.path not in found["free_bytes"]:
                yield f"Tier {tier.name}: {tier.path} is not a directory that this user can write to. Correct it."
        if self.settings.vllm_command and (
            error := other_release(self.vllm["version"], service.release.version, "kvtier_vllm_command")
        ):
            yield error

    def shortage(self, service: Service, leaving: Spec | None = None, group: str = "") -> str | None:
        """Why its replicas do not fit now, or would not once the service of `leaving` has stopped."""
        found, host = self.inspect(group=group), self.settings.play.host
        gpus, memory = (leaving["replicas"] * leaving[key] if leaving else 0 for key in ("gpus", "cpu_bytes"))
        if not found["gpus"]:
            return f"nvidia-smi shows no GPU on {host}. Install NVIDIA's driver there, or choose another host."
        if not any(is_wanted_gpu(self.settings, gpu["name"]) for gpu in found["gpus"]):
            return f"{host} has the {found['gpus'][0]['name']}, and the run is sized for another GPU. Set kvtier_gpu."
        if (free := gpus + len(self.free_gpus(found))) < service.replicas * service.gpus:
            return (
                f"{words.plural(service.replicas, 'replica')} of {words.plural(service.gpus, 'GPU')} do not fit the "
                f"{free} that are idle on {host}. Wait for them, or lower kvtier_replicas."
            )
        needed = service.replicas * service.cpu_bytes
        if needed > memory + found["shm_bytes"]:
            return (
                f"The CPU tiers need {words.size(needed)} of /dev/shm, and {host} has {words.size(found['shm_bytes'])} "
                "free. Lower kvtier_cpu_size, remove what killed servers left there, or remount it with a larger size."
            )
        if needed + 2 * GIB * service.replicas > memory + found["memory_bytes"]:
            return (
                f"The CPU tiers need {words.size(needed)} of memory, and {host} has "
                f"{words.size(found['memory_bytes'])} available, for the servers too. Lower kvtier_cpu_size."
            )
        return None

    def put(self, group: str, files: Mapping[str, bytes]) -> None:
        """With the supervisor's code."""
        for name, content in {CODE: code_archive(), **files}.items():
            # Through the agent: a plain transfer would not be made as the user that Ansible becomes.
            for start in range(0, len(content), _PIECE_BYTES):
                piece = b64encode(content[start : start + _PIECE_BYTES]).decode()
                self.ask("put", group=group, name=name, start=start, content=piece)

    def launch(self, group: str, processes: list[dict[str, Any]], files: Mapping[str, bytes], **more: Any) -> None:
        self.put(group, files)
        defaults: dict[str, Any] = {"deadline": None, "scratch": [], "private": [], "owned": []}
        self.ask("start", group=group, processes=processes, **{**defaults, **more})
