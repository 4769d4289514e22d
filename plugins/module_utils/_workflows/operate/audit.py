"""Checks a live service against its record, its approved run and the rules. It only reads."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..._analysis.approval import rules
from ..._analysis.finding import Finding
from ..._deploy.cluster.api import ApiError
from ..._deploy.governance import classes
from ..._deploy.vllm.file_tier import evictions_of
from ..._runtime._tier import layout
from ..._runtime._tier.status import Status
from ..._runtime.common import words
from ..._runtime.common.objects import Object, dig, is_ready, name_of, ref
from . import checks, exposure, manifests
from .checks import OPERATE, SERVE
from .live import LiveService

# As long as the alert waits.
_PATIENCE_SECONDS = 900
# In the sidecar, which the network policy keeps the API server's proxy from.
_READ_STATUSES = (
    "import json, sys, time; from kvtier._tier.status import Status; "
    "print(json.dumps([vars(Status.read(file)) for file in sys.argv[1:]]), time.time(), sep='@')"
)


def _configuration(live: LiveService) -> Iterator[Finding]:
    if not live.pods:
        yield Finding("No replica is running, so only the spec could be checked", SERVE)
    yield from checks.drift(live.record, live.facts)


def _governance(live: LiveService) -> Iterator[Finding]:
    if live.is_production and rules.is_governed(live.facts):
        yield from rules.unmet(live.record, live.facts)
    required = live.settings.require_encryption or bool(live.record["settings"].get("require_encryption"))
    yield from classes.findings(live.snapshot, live.facts["tiers"], required, live.is_production)


def _schedule(live: LiveService) -> Iterator[Finding]:
    if not live.needs_retention:
        return
    schedule = live.cluster.get(live.ref("CronJob", layout.retention_name(live.name)))
    if not schedule:
        was_set_up = layout.INTERVAL in live.state
        yield Finding(
            "No retention is scheduled, so cached prompts stay for ever", OPERATE, live.is_production or was_set_up
        )
        return
    job_spec = manifests.scheduled_job_spec(schedule)
    if dig(schedule, "spec", "suspend") or job_spec.get("dry_run", True):
        yield Finding("Retention is suspended, or has been edited so that it erases nothing", OPERATE)
        return
    for claim in sorted(set(map(name_of, live.retained_claims)) - set(job_spec["volumes"])):
        yield Finding(f"Retention does not cover volume {claim}", OPERATE)
    last = live.state.get(layout.SUCCESS, "")
    if not last.isdecimal() or time.time() - int(last) > 2 * job_spec["interval"] + _PATIENCE_SECONDS:
        since = f"for {words.span(time.time() - int(last))}" if last.isdecimal() else "at any time on record"
        yield Finding(f"Retention has not succeeded {since}", f"Read the log of the last Job of {name_of(schedule)}")
    if not live.evicts:
        yield from checks.past_review(live.record, job_spec["age"], OPERATE, live.is_production)


def _eviction_in(live: LiveService, pod: Object) -> Iterator[Finding]:
    for tiers in filter(None, evictions_of({"template": pod["spec"]})):
        command = ("python3", "-c", _READ_STATUSES, *(tier.status for tier in tiers))
        try:
            statuses, _at, now = live.cluster.execute(pod, layout.SIDECAR, command).rpartition("@")
            found = [Status(**each) for each in json.loads(statuses)]
        except (ApiError, ValueError):
            cause = f"Whether {ref(pod)} still evicts could not be checked"
            yield Finding(cause, f"Let this account use pods/exec, and see the pod's container {layout.SIDECAR}")
            return
        for tier, status in zip(tiers, found):
            yield from checks.eviction(str(ref(pod)), tier, status, float(now))


def _retention(live: LiveService) -> Iterator[Finding]:
    yield from _schedule(live)
    for tier in live.evictions[:1]:
        yield from checks.past_review(live.record, tier.age, SERVE, live.is_production)
        if not any(map(is_ready, live.pods)):
            yield Finding("No replica is ready, so nothing evicts and cached prompts may outlive their limit", SERVE)
    for pod in filter(is_ready, live.pods):
        yield from _eviction_in(live, pod)


def _monitoring(live: LiveService) -> Iterator[Finding]:
    wanted = [live.ref("PrometheusRule", f"kvtier-{live.name}")]
    wanted += [live.ref("PodMonitor", name_of(manifests.tier_monitor(live)))] if live.sidecar_spec else []
    for missing in (each for each in wanted if not live.cluster.get(each)):
        yield Finding(f"{missing} is missing, so its alerts cannot fire", OPERATE, live.is_production)
    if (
        (rule := live.cluster.get(wanted[0]))
        and live.evicts
        and "KVTierEvictionStopped" not in json.dumps(rule["spec"])
    ):
        yield Finding(f"{wanted[0]} has no alerts on eviction", OPERATE, live.is_production)


_CHECKS: dict[str, Callable[[LiveService], Iterable[Finding]]] = {
    "configuration": _configuration,
    "governance": _governance,
    "authentication": exposure.authentication,
    "endpoints": exposure.endpoints,
    "network": exposure.network,
    "accounts": exposure.accounts,
    "pods": exposure.pods,
    "cache": exposure.cache,
    "retention": _retention,
    "monitoring": _monitoring,
}


def audit(live: LiveService) -> dict[str, Any]:
    return checks.run_checks(_CHECKS, live, live.wait.say)
