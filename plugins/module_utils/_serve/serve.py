"""The `serve` playbook's one step, on either target."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._assess.inputs import _model as sized_model
from .._cluster.changes import Changes
from .._cluster.objects import ENVIRONMENT, dig
from .._cluster.survey import Survey
from .._cluster.wait import Waiter
from .._common.errors import UserError, about
from .._results.evidence import Run
from .._results.results import gather
from .._settings.setting import Settings
from . import capacity, on_cluster
from .change import Change
from .on_host import Host, HostService, host_spec
from .refusals import doubts, refusals, refuse
from .service import Service, can_serve
from .weights import find_weights, pinned

Say = Callable[[str], None]


def _arm(settings: Settings) -> str:
    if settings["arm"]:
        return str(settings["arm"])
    if not settings["run_id"]:
        return "+".join(["cpu", *(tier["name"] for tier in settings["tiers"] or [] if can_serve(tier))])
    with about("kvtier_run_id"):
        advice = gather(Run(Path(settings["results_dir"]) / settings["run_id"]))["recommendation"]
        if advice["basis"] != "measured" or not advice["settings"]:
            raise UserError("that run has no measured recommendation. Run the benchmark playbook, or set kvtier_arm.")
    return str(advice["arm"])


def wanted_service(settings: Settings, say: Say) -> Service:
    replicas = settings["planned_replicas"] or settings["replicas"][0]
    if len(settings["replicas"]) > 1 and not settings["planned_replicas"]:
        raise UserError(
            "kvtier_replicas is a list, and a service has one count. Give one, or set kvtier_planned_replicas."
        )
    warnings: list[str] = []
    model = sized_model(settings, warnings)
    weights, arm = find_weights(settings, model.source), _arm(settings)
    service = Service(settings["service_name"], settings, model, weights, arm, replicas)
    refuse(refusals(service))
    for warning in (*warnings, *doubts(service)):
        say(f"Warning: {warning}")
    return Service(service.name, settings, model, pinned(weights), arm, replicas) if service.tiers else service


def _without_a_spec(change: Change) -> dict[str, Any]:
    return change.remove() if change.settings["service_state"] == "absent" else change.back()


def serve_on_host(host: Host) -> dict[str, Any]:
    settings = host.settings
    place = HostService(host, f"services/{settings['service_name']}")
    change = Change(place, settings, host.say, host.check_mode)
    if settings["service_state"] != "present":
        return {**_without_a_spec(change), "urls": place.urls if settings["service_state"] == "previous" else []}
    service, live = wanted_service(settings, host.say), place.live()
    leaving = live.spec if live and live.is_serving else None
    refuse([*host.obstacles(service), *filter(None, [host.shortage(service, leaving)])])
    service, vllm = host.with_checked_weights(service), host.vllm()
    result = change.to(host_spec(service, vllm, settings["listen"], settings["port"]))
    changed = place.mark() | result["changed"] | vllm["installed"]
    return {**result, "changed": changed, "urls": place.urls, "model": service.served_name, "arm": service.arm}


def serve_on_cluster(survey: Survey, wait: Waiter, hf_token: str | None) -> dict[str, Any]:
    settings, cluster = survey.settings, survey.cluster
    name, namespace = settings["service_name"], settings["service_namespace"]
    # Once in production, a service stays so: a run with other settings must not lift the need for consent.
    labels = {ENVIRONMENT: "production"} if settings["environment"] == "production" else {}
    place = on_cluster.ClusterService(Changes(cluster, "service", wait.say), wait, name, namespace, {"labels": labels})
    change = Change(place, settings, wait.say, cluster.check_mode)
    if settings["service_state"] != "present":
        result = _without_a_spec(change)
    else:
        service = wanted_service(settings, wait.say)
        place.live()
        no_room = capacity.shortage(survey, service, [pod["metadata"]["uid"] for pod in place.pods()])
        refuse([*on_cluster.obstacles(survey, service, namespace), *filter(None, [no_room])])
        manifests = on_cluster.manifests_for(survey, service, namespace, hf_token)
        result = change.to(manifests.spec(), lambda: place.prepare(manifests))
        result |= {"changed": place.mark() | result["changed"], "model": service.served_name, "arm": service.arm}
    return {**result, "urls": list(filter(None, [dig(cluster.get(place.ref), "status", "url")]))}
