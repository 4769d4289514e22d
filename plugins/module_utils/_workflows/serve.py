"""The `serve` playbook's one step, on either target."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from .._analysis.approval import rules
from .._analysis.finding import refusal, refuse
from .._analysis.results.gather import gather
from .._analysis.runs.raw_results import Run
from .._deploy.change import Change, Live, Spec
from .._deploy.cluster.changes import Changes
from .._deploy.cluster.snapshot import ClusterSnapshot
from .._deploy.cluster.wait import Waiter
from .._deploy.governance import classes
from .._deploy.governance.record import EMPTY, facts_of, new_record
from .._deploy.host.host import Host
from .._deploy.host.on_host import HostService, api_key, host_spec
from .._deploy.kserve import capacity, on_cluster
from .._deploy.kserve.manifests import Manifests
from .._deploy.kserve.requirements import eviction_obstacles, obstacles
from .._deploy.kserve.rollout import Rollout
from .._deploy.vllm.file_tier import abandoned, as_running, evictions_of, proof_of
from .._deploy.vllm.refusals import doubts, exposures, refusals, small_cpu_tier
from .._deploy.vllm.service import Service, can_serve
from .._deploy.vllm.sizes import model_for
from .._deploy.vllm.start_check import check_start
from .._deploy.vllm.weights import find_weights, pinned
from .._inputs.configuration import arm_with
from .._inputs.settings.definitions import Settings
from .._runtime._tier.layout import job_spec_of, retention_name
from .._runtime.common.errors import UserError, about
from .._runtime.common.objects import ENVIRONMENT, Object, Ref, dig, is_ready

Say = Callable[[str], None]


def _arm(settings: Settings) -> str:
    if settings.arm:
        return str(settings.arm)
    if not settings.run_id:
        tiered = [arm_with([tier.name]) for tier in settings.tiers if can_serve(tier)]
        raise UserError(
            f"choose what to serve, since offloading can also make things worse. Set kvtier_arm to one of "
            f"{', '.join(['none', 'cpu', *tiered])}, or kvtier_run_id to a measured run."
        )
    with about("kvtier_run_id"):
        advice = gather(Run(settings.run_dir)).recommendation
        if advice.basis != "measured" or not advice.settings:
            raise UserError("that run has no measured recommendation. Run the benchmark playbook, or set kvtier_arm.")
    return str(advice.arm)


def wanted_service(
    settings: Settings, say: Say, live: Live | None = None, served: dict[str, Any] | None = None
) -> Service:
    replicas = settings.planned_replicas or settings.replicas[0]
    if len(settings.replicas) > 1 and not settings.planned_replicas:
        raise UserError(
            "kvtier_replicas is a list, and a service has one count. Give one, or set kvtier_planned_replicas."
        )
    warnings: list[str] = []
    running = live.spec if live and live.is_running else None
    model, sizes = model_for(settings, served if live else None, running, warnings)
    weights, arm = find_weights(settings, model.source), _arm(settings)
    service = Service(settings.service_name, settings, model, weights, arm, replicas, kept=sizes)
    refuse([*refusals(service), *small_cpu_tier(service)])
    for warning in (*warnings, *doubts(service)):
        say(f"Warning: {warning}")
    return replace(service, weights=pinned(weights)) if service.tiers else service


def _keep_records(change: Change, records: dict[str, Any]) -> bool:
    changed = records != change.place.records()
    if changed and not change.check_mode:
        change.place.keep_records(records)
    return changed


def _without_a_spec(change: Change) -> dict[str, Any]:
    if change.settings.service_state == "absent":
        return change.remove()
    result, records = change.back(), change.place.records()
    if records.get("previous"):
        result["changed"] |= _keep_records(change, {**records, "current": records["previous"]})
    return result


def _record(change: Change, record: rules.Record) -> bool:
    return _keep_records(change, {"previous": None, **change.place.records(), "current": record})


def _warn(change: Change, warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        change.say(f"Warning: {warning}")


def _check_logs(change: Change, service: Service, logs: list[str]) -> None:
    _warn(change, (each for log in logs for each in check_start(service, log, change.place.metrics)))


def _check_on_host(change: Change, place: HostService, service: Service, spec: Spec) -> None:
    _check_logs(change, service, place.server_logs())
    for url, evictions in zip(place.urls, () if change.check_mode else evictions_of(spec)):
        for eviction in evictions:
            place.prove(proof_of(service, url, eviction))


def _check_pods(change: Change, place: on_cluster.ClusterService, service: Service, pods: list[Object]) -> None:
    _check_logs(change, service, list(map(place.readable_log, pods)))
    for pod in () if change.check_mode else pods:
        for evictions in evictions_of({"template": pod["spec"]}):
            for eviction in evictions:
                place.prove(pod, proof_of(service, on_cluster.local_url(pod), eviction))


def _is_production(settings: Settings, live: Live | None) -> bool:
    return settings.environment == "production" or bool(live and live.is_production)


def serve_on_host(host: Host) -> dict[str, Any]:
    settings = host.settings
    place = HostService(host)
    change = Change(place, settings, host.say, host.check_mode)
    if settings.service_state != "present":
        place.require_volumes(place.previous() if settings.service_state == "previous" else None)
        with place.changing():
            result = _without_a_spec(change)
        return {**result, "urls": place.urls if settings.service_state == "previous" else []}
    live, earlier = place.live(), place.records().get("current", EMPTY)
    settings = as_running(settings, live.spec if live else None, {})
    service = wanted_service(settings, host.say, live, earlier["served"])
    leaving = live.spec if live and live.is_running else None
    is_production = _is_production(settings, live)
    exposed = exposures(settings.listen, api_key(), is_production)
    refuse([*exposed, *host.obstacles(service), *filter(None, [host.shortage(service, leaving, place.group)])])
    service, vllm = host.with_checked_weights(service), host.vllm
    place.download_seconds = service.download_seconds
    copies = {tier.name: settings.stated_copies for tier in service.tiers if tier.shared}
    record = new_record(settings, facts_of(service, vllm["version"], copies), earlier)
    refuse(rules.refusals(record, earlier) if is_production else [])
    spec = host_spec(service, vllm, settings.listen, settings.port)
    place.require_volumes(spec)
    _warn(change, abandoned(live.spec if live else {}, spec))
    with place.changing():
        check = partial(_check_on_host, change, place, service, spec)
        result = change.to(spec, check=check, is_checked=record["served"] == earlier["served"])
    changed = place.mark() | _record(change, record) | result["changed"] | vllm["installed"]
    return {**result, "changed": changed, "urls": place.urls, "model": service.served_name, "arm": service.arm}


def _judged(
    snapshot: ClusterSnapshot, manifests: Manifests, earlier: rules.Record, is_production: bool
) -> tuple[rules.Record, list[str]]:
    """Its record, and what the rules hold against it."""
    settings, service = manifests.service.settings, manifests.service
    shared = (tier for tier in service.tiers if tier.shared)
    copies = {
        tier.name: classes.copies_of(snapshot, str(tier.storage_class), settings.stated_copies) for tier in shared
    }
    facts = {**facts_of(service, manifests.image, copies), "weights": service.weights.uri}
    record = new_record(settings, facts, earlier)
    found = classes.findings(snapshot, facts["tiers"], settings.require_encryption, is_production)
    return record, [
        *(str(each) for each in found if each.is_problem),
        *(rules.refusals(record, earlier) if is_production else []),
    ]


def _scheduled(snapshot: ClusterSnapshot) -> Object | None:
    """The job spec of the retention that `operate` has set up."""
    settings = snapshot.settings
    found = snapshot.cluster.get(Ref("CronJob", retention_name(settings.service_name), settings.service_namespace))
    pod = dig(found, "spec", "jobTemplate", "spec", "template", "spec")
    return (job_spec_of(pod, "retention") or {}) if pod else None


def _present(
    snapshot: ClusterSnapshot, place: on_cluster.ClusterService, change: Change, rollout: Rollout, hf_token: str | None
) -> dict[str, Any]:
    namespace, scheduled = place.ref.namespace, _scheduled(snapshot)
    live, earlier = place.live(), place.records().get("current", EMPTY)
    settings = as_running(snapshot.settings, live.spec if live else None, scheduled or {})
    service = wanted_service(settings, change.say, live, earlier["served"])
    no_room = capacity.shortage(snapshot, service, [pod["metadata"]["uid"] for pod in place.pods()])
    problems = [*obstacles(snapshot, service, namespace), *filter(None, [no_room])]
    try:
        manifests = replace(on_cluster.manifests_for(snapshot, service, namespace, hf_token), is_lasting=True)
        record, unmet = _judged(snapshot, manifests, earlier, _is_production(settings, live))
    except UserError as error:
        raise refusal([*problems, str(error)]) from None
    problems += eviction_obstacles(snapshot, manifests)
    refuse([*(problems or place.other_releases(manifests.image, service.release)), *unmet])
    _warn(change, abandoned(live.spec if live else {}, spec := manifests.spec()))
    rollout = replace(
        rollout,
        check=lambda pod: _check_pods(change, place, service, [pod]),
        fits=lambda leaving: not capacity.shortage(snapshot, replace(service, replicas=len(leaving)), leaving),
    )
    result = replace(change, rolling=rollout).to(
        spec,
        lambda: place.prepare(manifests),
        lambda: _check_pods(change, place, service, list(filter(is_ready, place.pods()))),
        is_checked=record["served"] == earlier["served"],
    )
    changed = place.mark() | _record(change, record) | result["changed"]
    if service.tiers and not service.evicts and scheduled is None:
        change.say("Warning: nothing deletes from the storage tiers until the operate playbook has been run.")
    return {**result, "changed": changed, "model": service.served_name, "arm": service.arm}


def serve_on_cluster(snapshot: ClusterSnapshot, wait: Waiter, hf_token: str | None) -> dict[str, Any]:
    settings, cluster = snapshot.settings, snapshot.cluster
    name, namespace = settings.service_name, settings.service_namespace
    # Once in production, a service stays so: a run with other settings must not lift the need for an opt-in.
    labels = {ENVIRONMENT: "production"} if settings.environment == "production" else {}
    place = on_cluster.ClusterService(Changes(cluster, "service", wait.say), wait, name, namespace, {"labels": labels})
    rollout = Rollout(place, cluster, wait)
    change = Change(place, settings, wait.say, cluster.check_mode, rollout)
    is_wanted = settings.service_state == "present"
    result = _present(snapshot, place, change, rollout, hf_token) if is_wanted else _without_a_spec(change)
    return {**result, "urls": list(filter(None, [dig(cluster.get(place.ref), "status", "url")]))}
