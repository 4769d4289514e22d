"""`operate` and `audit` for a service on a host."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..._analysis.approval import rules
from ..._analysis.approval.facts import Facts
from ..._analysis.finding import Finding, refuse, warning
from ..._deploy.governance.record import EMPTY, arm_of, read_run
from ..._deploy.host.exporter import HostExporter, host_label
from ..._deploy.host.host import Host
from ..._deploy.host.on_host import HostService
from ..._deploy.monitoring.files import all_files
from ..._deploy.monitoring.queries import host_scope
from ..._deploy.vllm.file_tier import evictions_of
from ..._deploy.vllm.refusals import EXPOSING_VARIABLES, is_loopback
from ..._runtime._tier.status import Status
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import dig
from . import checks, monitors
from .checks import OPERATE, SERVE
from .live import service_folder

_NO_RETENTION = "Nothing deletes from a stock tier on a host, so cached prompts stay until the disk is full"
_SWITCH = "Serve with kvtier_file_tier: evicting, or run the purge playbook on a schedule"


class LiveOnHost:
    """A service as the host has it now."""

    def __init__(self, host: Host) -> None:
        self.host, self.settings, self.place = host, host.settings, HostService(host)
        self.state, notes = self.place.look()
        if not self.state["order"]:
            raise UserError(
                f"{self.settings.play.host} has no service {self.settings.service_name}. Set kvtier_service_name, or "
                "kvtier_target for a cluster. For a service that `serve` did not make, operate takes kvtier_watch."
            )
        self.spec: dict[str, Any] = self.state["order"]["spec"]
        self.record: rules.Record = dig(notes, "records", "current", default=EMPTY)
        if not self.record["served"]:
            raise UserError(f"the service has no record, so its last start did not finish. {SERVE}.")
        if self.settings.run_id not in (None, dig(self.record, "run", "id")):
            self.record = {**self.record, "run": read_run(self.settings, arm_of(self.record["served"]))}
        self.is_production = bool(notes.get("is_production")) or self.settings.environment == "production"
        self.tiers = [tier["name"] for tier in self.record["served"]["tiers"]]
        self.evictions = next(iter(evictions_of(self.spec)), [])

    @cached_property
    def found(self) -> dict[str, Any]:
        return self.host.ask("inspect", group=self.place.group, switches=list(EXPOSING_VARIABLES))

    @cached_property
    def facts(self) -> Facts:
        """vLLM may have been upgraded in place, and the next restart would run that."""
        command = self.spec["commands"][0]
        wanted = {"name": "vllm", "version": "", "command": command[: command.index("serve")]}
        return {**self.record["served"], "vllm": self.host.ask("program", **wanted)["version"] or "missing"}


def operate_on_host(host: Host) -> dict[str, Any]:
    live, settings, label = LiveOnHost(host), host.settings, host_label(host)
    service = replace(
        monitors.own_service(settings, label, live.record, live.tiers),
        scope=host_scope(settings.service_name, label),
        retention="eviction" if live.evictions else None,
    )
    refuse(monitors.other_limits(settings, live.evictions), "Nothing was changed")
    if live.tiers and not live.evictions:
        host.say(f"Warning: {_NO_RETENTION}. {_SWITCH}.")
    if settings.retention_mode == "dry_run":
        host.say("A host has no retention run to try, so nothing was changed.")
        return monitors.written(service_folder(settings), {}, host.check_mode)
    monitors.say_what_is_missing(service, host.say)
    changed, url = HostExporter(host, live.place).ensure()
    host.say(f"Prometheus finds the metrics at {url}.")
    result = monitors.written(service_folder(settings), all_files(service, [url]), host.check_mode)
    return {**result, "changed": changed or result["changed"]}


def _configuration(live: LiveOnHost) -> Iterator[Finding]:
    state = live.state
    cause = f", since {state['obstacle'].removesuffix('.')}" if state["obstacle"] else ""
    for replica, (is_healthy, is_alive) in enumerate(zip(state["healthy"], state["alive"])):
        if not is_healthy:
            how = "is starting, or does not answer" if is_alive else f"is down{cause}"
            yield Finding(f"Replica {replica} {how}", f"See {replica}.log in the service's folder")
    for replica, crashes in enumerate(state["crashes"] or ()):
        if crashes:
            yield warning(f"Replica {replica} has crashed {words.plural(crashes, 'time')}", f"See {replica}.log.1")
    yield from checks.drift(live.record, live.facts)


def _governance(live: LiveOnHost) -> Iterator[Finding]:
    if live.is_production and rules.is_governed(live.facts):
        yield from rules.unmet(live.record, live.facts)
    if live.tiers and (live.settings.require_encryption or live.record["settings"].get("require_encryption")):
        yield warning("Whether a host's disks are encrypted is not checked", "Check that yourself")


def _endpoints(live: LiveOnHost) -> Iterator[Finding]:
    if not is_loopback(address := live.spec["address"]):
        cause = f"The servers listen on {address}, and vLLM's key guards only some routes and travels in the clear"
        yield Finding(cause, "Listen on 127.0.0.1, behind a proxy that has TLS and authentication", live.is_production)
    for name in live.found["switches"]:
        yield Finding(f"{name} is on. {EXPOSING_VARIABLES[name]}", "Unset it for the login, and restart the service")


def _cache(live: LiveOnHost) -> Iterator[Finding]:
    for path, cache in live.found["caches"].items():
        if cache["is_absent"]:
            yield Finding(f"{path} is not there, so it could not be checked", "Mount its volume")
        elif not cache["is_private"]:
            yield Finding(f"Other users can enter {path}", "Give it to the service's user with mode 700, and purge")


def _retention(live: LiveOnHost) -> Iterator[Finding]:
    if live.tiers and not live.evictions:
        yield Finding(_NO_RETENTION, _SWITCH, live.is_production)
    for tier in live.evictions:
        yield from checks.past_review(live.record, tier.age, SERVE, live.is_production)
        for replica, status in enumerate(live.found["statuses"][tier.tier]):
            yield from checks.eviction(f"replica {replica}", tier, Status(**status), live.found["now"])
    for path, cache in live.found["caches"].items():
        if path not in live.spec["cache_folders"] and cache.get("has_blocks"):
            cause = f"{path} holds blocks of a tier that is no longer served, and nothing evicts them"
            yield Finding(cause, "Delete what is in it, or run the purge playbook", live.is_production)


def _restarts(live: LiveOnHost) -> Iterator[Finding]:
    if cause := live.found["after_reboot"]:
        is_wanted = live.is_production and live.place.lasting()["autostart"]
        yield Finding(f"The service would stay down after a reboot, since {cause}", SERVE, is_wanted)


def _monitoring(live: LiveOnHost) -> Iterator[Finding]:
    state = HostExporter(live.host, live.place).state()
    if not any(state["healthy"]):
        is_wanted = live.is_production or bool(state["order"])
        yield Finding("The exporter is not running, so Prometheus has no metrics", OPERATE, is_wanted)


_CHECKS: dict[str, Callable[[LiveOnHost], Iterable[Finding]]] = {
    "configuration": _configuration,
    "governance": _governance,
    "endpoints": _endpoints,
    "cache": _cache,
    "retention": _retention,
    "restarts": _restarts,
    "monitoring": _monitoring,
}


def audit_on_host(host: Host) -> dict[str, Any]:
    return checks.run_checks(_CHECKS, LiveOnHost(host), host.say)
