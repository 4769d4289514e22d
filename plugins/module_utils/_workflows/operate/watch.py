"""`operate` for a service that we did not make. It gets what vLLM's own metrics allow, and is itself never changed."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..._analysis.finding import refuse
from ..._deploy.cluster.changes import Changes
from ..._deploy.cluster.removal import remove_all, service_objects
from ..._deploy.cluster.snapshot import ClusterSnapshot
from ..._deploy.cluster.wait import Waiter
from ..._deploy.kserve.vllm_pods import pods_of
from ..._deploy.monitoring.alerts import alerts
from ..._deploy.monitoring.files import all_files, board_file, instance
from ..._deploy.monitoring.panels import panels
from ..._deploy.monitoring.queries import TIER_HITS, Scope, Service, kserve_scope, matchers
from ..._inputs.metrics.scrape import parse
from ..._inputs.metrics.web import Client
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.traffic import is_url
from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..._runtime.common.objects import OWNER, SERVICE, Object, Ref, is_ours, is_ready, ref
from ..._runtime.common.releases import DEFAULT, release_of
from ..discover.on_cluster import on_cluster
from ..discover.server import NATIVE
from . import monitors, scrapes

# They have no samples until the first copy.
_COPIES = ("kv_offload_store_bytes_total", "kv_offload_load_bytes_total")
_LABEL_LENGTH = 63


def _service(settings: Settings, name: str, place: str, scope: Scope, metrics: Iterable[str] | None) -> Service:
    known = None if metrics is None else frozenset(metrics)
    return Service(name, place, settings.ttft_target, {}, release_of(DEFAULT), scope, None, metrics=known)


def _say_what_it_gets(service: Service, say: monitors.Say) -> None:
    def parts(each: Service) -> list[str]:
        return [*(alert.name for alert in alerts(each)), *(f'"{panel.title}"' for panel in panels(each))]

    monitors.say_what_is_missing(service, say)
    if missing := [part for part in parts(replace(service, metrics=None)) if part not in parts(service)]:
        say(f"Its vLLM has no metrics for {words.series(missing)}.")


def _page_url(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=re.sub(r"(/v1(/models)?|/metrics)?/*$", "", parts.path) + "/metrics").geturl()


def _metrics_at(url: str, client: Client) -> set[str]:
    page = client.get(url)
    return {*parse(page, url).samples, *re.findall(r"^# TYPE vllm:(\w+)", page, re.MULTILINE)}


def _at_urls(
    settings: Settings, given: Sequence[str], token: str | None, say: monitors.Say
) -> tuple[Service, list[str]]:
    urls = list(dict.fromkeys(map(_page_url, given)))
    metrics = set.intersection(*(_metrics_at(url, Client(token, settings.metrics_ca)) for url in urls))
    instances = matchers("=~", instance="|".join(re.escape(instance(url)) for url in urls))
    # With other labels, the site's own scrape may have no `up` for each replica.
    scope = Scope(
        matchers(**settings.metrics_labels) or instances, (), "instance", None if settings.metrics_labels else "up"
    )
    own_name = re.sub(r"[^\w.]+", "-", instance(urls[0]), flags=re.ASCII).strip("-.")
    name = own_name if "service_name" in settings.play.unset else settings.service_name
    if (token or settings.metrics_ca) and not settings.metrics_labels:
        say("Warning: scrape.yml has neither the token nor the CA. Add Prometheus's own to it.")
    return _service(settings, name, "watched", scope, metrics), urls


def _name(target: Ref) -> str:
    """None of our own services has a dot in its name. It must fit a label."""
    name = f"{target.kind.lower()}.{target.name}"
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return name if len(name) <= _LABEL_LENGTH else name[: _LABEL_LENGTH - len(digest)].rstrip(".") + digest


def _scope(target: Ref, pods: list[Object]) -> Scope:
    """By the pods' names where that can be, since a site's own monitor need add no other label."""
    patterns = sorted({scrapes.pod_pattern(pod) for pod in pods})
    for pod in pods:
        if not re.fullmatch("|".join(patterns), ref(pod).name):
            if target.kind == "LLMInferenceService":
                return kserve_scope(target.name, target.namespace)
            raise UserError(f"{ref(pod)} is not a Deployment's, so its series cannot be told apart. Give its URL.")
    chosen = (*matchers(namespace=target.namespace), *matchers("=~", pod="|".join(patterns)))
    return Scope(chosen, alert_labels={"namespace": target.namespace})


def _metrics_of(snapshot: ClusterSnapshot, target: Ref, say: monitors.Say) -> set[str] | None:
    found = on_cluster(snapshot, f"{target.kind}/{target.name}")
    if not found.pages:
        say("Warning: its metrics could not be read through pods/proxy, so some panels and alerts may have none.")
        return None
    metrics = set(next(iter(found.pages.values()))().samples)
    return metrics | set(_COPIES) if found.server.connector == NATIVE else metrics - {TIER_HITS}


def _on_cluster(snapshot: ClusterSnapshot, wait: Waiter, target: Ref) -> dict[str, Any]:
    settings, cluster, name = snapshot.settings, snapshot.cluster, _name(target)
    changes = Changes(cluster, "service", wait.say)
    folder = Path(settings.results_dir, "services", target.namespace, name)
    if settings.service_state == "absent":
        remove_all(changes, wait, service_objects(cluster, target.namespace, f"{OWNER}=service,{SERVICE}={name}"))
        return {**monitors.written(folder, {}, cluster.check_mode), **changes.result()}
    owner = cluster.get(target) or {}
    if is_ours(owner):
        raise UserError(f"{target} was made by `serve`. Unset this, and set kvtier_service_name.")
    metrics = _metrics_of(snapshot, target, wait.say)
    pods = pods_of(cluster, owner)
    service, pod = _service(settings, name, target.namespace, _scope(target, pods), metrics), max(pods, key=is_ready)
    refuse(monitors.no_operator(cluster), "Nothing was changed")
    theirs = scrapes.their_monitor(cluster, pod)
    _say_what_it_gets(service, wait.say)
    metadata = {"name": f"kvtier-{name}", "namespace": target.namespace, "labels": {SERVICE: name}}
    monitors.apply_rule_and_board(changes, service, metadata, wait.say)
    if not theirs:
        changes.converge({"kind": "PodMonitor", "metadata": metadata, "spec": scrapes.monitor_spec(owner, pod)})
    else:
        wait.say(f"{ref(theirs)} scrapes it already.")
        if (ours := cluster.get(Ref("PodMonitor", f"kvtier-{name}", target.namespace))) and is_ours(ours):
            changes.delete(ours)
    files, result = monitors.written(folder, board_file(service), cluster.check_mode), changes.result()
    return {**files, **result, "changed": files["changed"] or result["changed"]}


def watch(
    settings: Settings,
    connect: Callable[[], tuple[ClusterSnapshot, Waiter]],
    token: str | None,
    say: monitors.Say,
    check_mode: bool,
) -> dict[str, Any]:
    targets = settings.watch or []
    with about("kvtier_watch"):
        if settings.retention_mode != "schedule":
            raise UserError("nothing is deleted from a service that is only watched. Unset kvtier_retention_mode.")
        if all(map(is_url, targets)):
            if settings.service_state == "absent":
                raise UserError("for URLs, only files were written. Take them out of Prometheus and Grafana yourself.")
            service, urls = _at_urls(settings, targets, token, say)
            _say_what_it_gets(service, say)
            folder = Path(settings.results_dir, "services", service.place, service.name)
            return monitors.written(folder, all_files(service, [] if settings.metrics_labels else urls), check_mode)
        if len(targets) > 1:
            raise UserError("give one object of a cluster, or the URLs of one service's replicas.")
        kind, name = targets[0].split("/")
        return _on_cluster(*connect(), Ref(kind, name, settings.service_namespace))
