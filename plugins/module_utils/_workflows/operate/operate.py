"""`operate` for a service that `serve` made on a cluster."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ..._analysis.finding import refuse
from ..._deploy.cluster.removal import remove_all
from ..._deploy.kserve.isolation import network_policy
from ..._deploy.monitoring.files import board_file
from ..._deploy.monitoring.queries import Service
from ..._runtime._tier import layout
from ..._runtime.common import podlog, words
from ..._runtime.common.objects import Object, is_ours, ref
from . import manifests, monitors
from .live import LiveService, service_folder


def _problems(live: LiveService) -> Iterator[str]:
    settings, age = live.settings, live.settings.retention_age
    yield from monitors.no_operator(live.cluster)
    yield from monitors.other_limits(settings, live.evictions)
    if not live.needs_retention:
        return
    if not layout.began(live.state.get(layout.GENERATION)) or (live.facts["tiers"] and not live.sidecar_spec):
        yield "The service lacks the sidecar or the state that retention needs. Run the serve playbook again."
    if 4 * settings.retention_interval > age:
        yield f"kvtier_retention_interval is over a quarter of kvtier_retention_age, {words.span(age)}. Shorten it."
    reviewed = live.record["settings"].get("retention_age") if live.record["reviews"].get("retention_review") else None
    if live.is_production and reviewed and age > reviewed:
        yield (
            f"kvtier_retention_age is {words.span(age)}, and the retention review was of {words.span(reviewed)}. "
            "Have it reviewed again, and give the serve playbook both."
        )
    is_down = live.replicas == 1 and live.rotates and settings.retention_mode != "dry_run"
    if live.is_production and is_down and not settings.allow_downtime:
        yield (
            "Retention restarts each replica, and this production service has only one. Add a replica, or accept that "
            "downtime with kvtier_allow_downtime: true."
        )


def _downtime(live: LiveService) -> str:
    serving = live.place.live()
    start = f"about {words.duration(serving.start_seconds)}" if serving and serving.start_seconds else "one start"
    effect = (
        f"The service has one replica, so it is down for {start} each time"
        if live.replicas == 1
        else f"Each is out for {start}, while the others serve"
    )
    age = words.span(live.settings.retention_age)
    return f"Retention restarts each replica in turn, within every {age} and as a volume nears its limit. {effect}."


def _note_schedule(live: LiveService) -> None:
    def note(state: Object) -> None:
        state["data"][layout.INTERVAL] = str(live.settings.retention_interval)
        state["data"].setdefault(layout.SUCCESS, f"{time.time():.0f}")

    live.changes.update("update", live.state_ref, note)


def _forget_schedule(state: Object) -> None:
    """Or a later schedule would seem late from its start."""
    for key in (layout.INTERVAL, layout.SUCCESS):
        state["data"].pop(key, None)


class _Outcome(NamedTuple):
    log: list[str]
    changed: bool = False


def _run_retention(live: LiveService, dry_run: bool) -> _Outcome:
    if live.cluster.check_mode:
        return _Outcome([])
    what = "a dry run of retention" if dry_run else "retention"
    lines = live.run_job("retention", manifests.retention_spec(live, dry_run), what).splitlines()
    log = [line for line in lines if line != podlog.CHANGED]
    live.wait.say("\n".join([f"The log of {what}:", *(f"  {line}" for line in log)]))
    return _Outcome(log, podlog.CHANGED in lines)


def _retention(live: LiveService) -> _Outcome:
    mode, schedule = live.settings.retention_mode, manifests.retention_schedule(live)
    for wanted in (manifests.code(live), *manifests.retention_account(live)):
        live.changes.converge(wanted)
    if mode == "dry_run":
        return _run_retention(live, dry_run=True)
    if live.rotates:
        live.wait.say(_downtime(live))
    # A new schedule is tried first, so that one which cannot work fails here and not at night.
    is_new = not live.cluster.get(ref(schedule))
    outcome = _run_retention(live, dry_run=mode != "now") if is_new or mode == "now" else _Outcome([])
    live.changes.converge(schedule)
    _note_schedule(live)
    return outcome


def _no_retention(live: LiveService) -> _Outcome:
    """A schedule may be left from before the service's switch to the evicting tier."""
    if not live.evicts:
        return _Outcome([])
    live.wait.say("The servers evict by themselves, so no retention is scheduled and nothing restarts them.")
    kinds, name = ("CronJob", "RoleBinding", "Role", "ServiceAccount"), layout.retention_name(live.name)
    left = [found for kind in kinds if (found := live.cluster.get(live.ref(kind, name))) and is_ours(found)]
    if left and live.settings.retention_mode != "dry_run":
        # A run that was killed has set files aside, where no evictor looks.
        if live.claims and not live.cluster.check_mode:
            live.run_job("retention", manifests.purge_spec(live, None), "the erasing of what retention left")
        remove_all(live.changes, live.wait, left)
        live.changes.update("update", live.state_ref, _forget_schedule)
    return _Outcome([])


def _monitoring(live: LiveService, service: Service) -> None:
    monitors.say_what_is_missing(service, live.wait.say)
    monitors.apply_rule_and_board(live.changes, service, live.metadata(f"kvtier-{live.name}"), live.wait.say)
    if live.sidecar_spec:
        live.changes.converge(manifests.tier_monitor(live))


def _keep_limits(live: LiveService) -> None:
    """Leaving a setting out must not loosen what an earlier run scheduled, or what the servers hold to."""
    scheduled = manifests.scheduled_job_spec(live.cluster.get(live.ref("CronJob", layout.retention_name(live.name))))
    limits = scheduled | (vars(live.evictions[0]) if live.evictions else {})
    kept = {f"retention_{key}": limits[key] for key in ("age", "size", "interval") if key in limits}
    live.settings = replace(live.settings, **{name: kept[name] for name in live.settings.play.unset if name in kept})


def operate(live: LiveService) -> dict[str, Any]:
    _keep_limits(live)
    settings, is_dry = live.settings, live.settings.retention_mode == "dry_run"
    tiers = [tier["name"] for tier in live.facts["tiers"]]
    service = monitors.own_service(settings, live.namespace, live.record, tiers)
    service = replace(service, retention="eviction" if live.evicts else "rotation")
    refuse(_problems(live), "Nothing was changed")
    if not is_dry:
        live.changes.converge(
            {"kind": "NetworkPolicy", "metadata": live.metadata(live.name), "spec": network_policy(live.name)}
        )
        _monitoring(live, service)
    files = monitors.written(service_folder(settings), {} if is_dry else board_file(service), live.cluster.check_mode)
    log, acted = _retention(live) if live.needs_retention else _no_retention(live)
    result = live.changes.result()
    return {**files, **result, "changed": result["changed"] or files["changed"] or acted, "retention": log}
