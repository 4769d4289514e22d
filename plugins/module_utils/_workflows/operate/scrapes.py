"""How Prometheus finds the pods of a service that we did not make."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._deploy.cluster.api import Cluster
from ..._deploy.kserve.vllm_pods import Endpoint, pod_selector, selects
from ..._runtime.common.objects import Object, dig, is_ours, labels_of, name_of, namespace_of

# What Kubernetes makes the hashes in a pod's name of, and how much of the name it keeps before the last five.
_HASH, _STEM_LENGTH = "[bcdfghjklmnpqrstvwxz2456789]", 58
_POD_IP = "__meta_kubernetes_pod_ip"


def pod_pattern(pod: Object) -> str:
    """The names of its Deployment's pods, now and after any rollout. Knative numbers a Deployment for each revision."""
    made_by = dig(pod, "metadata", "ownerReferences", default=[{"name": name_of(pod)}])[0]["name"]
    stem = made_by.removesuffix(labels_of(pod).get("pod-template-hash", ""))[:_STEM_LENGTH]
    pattern = re.sub(r"-\d{5}-deployment-", r"-[0-9]{5}-deployment-", stem.replace(".", "[.]"))
    return f"{pattern}{_HASH}*-?{_HASH}{{5}}"


def _reads(endpoint: Endpoint, scrape: Object, port: object) -> bool:
    """One that renames the metrics, as one of KServe's does, is no use to the queries."""
    renames = any(each.get("targetLabel") == "__name__" for each in scrape.get("metricRelabelings", ()))
    is_page = (scrape.get("scheme", "http").lower(), scrape.get("path", "/metrics")) == (endpoint.scheme, "/metrics")
    return is_page and not renames and port in (None, endpoint.port, endpoint.port_name)


def _pod_scrapes(monitor: Object, pod: Object) -> Iterator[tuple[Object, object]]:
    if selects(monitor["spec"]["selector"], labels_of(pod)):
        for each in monitor["spec"].get("podMetricsEndpoints", ()):
            yield each, each.get("port") or each.get("portNumber") or each.get("targetPort")


def _service_scrapes(monitor: Object, services: list[Object]) -> Iterator[tuple[Object, object]]:
    for service in (each for each in services if selects(monitor["spec"]["selector"], labels_of(each))):
        ports = {each.get("name"): each["targetPort"] for each in service["spec"].get("ports", ())}
        for each in monitor["spec"].get("endpoints", ()):
            yield each, ports.get(each["port"], 0) if "port" in each else each.get("targetPort")


def their_monitor(cluster: Cluster, pod: Object) -> Object | None:
    """A second scrape would double the sums on the site's own dashboards."""
    namespace, endpoint = namespace_of(pod), Endpoint.of(pod)
    services = [
        each
        for each in cluster.list("Service", namespace)
        if (chosen := dig(each, "spec", "selector")) and selects({"matchLabels": chosen}, labels_of(pod))
    ]
    monitors = [(each, _pod_scrapes(each, pod)) for each in cluster.list("PodMonitor", namespace) if not is_ours(each)]
    monitors += [(each, _service_scrapes(each, services)) for each in cluster.list("ServiceMonitor", namespace)]
    return next((each for each, scrapes in monitors if any(_reads(endpoint, *scrape) for scrape in scrapes)), None)


def monitor_spec(owner: Object, pod: Object) -> Object:
    """By address, since the pod need not have declared its port. No certificate names a pod's address."""
    endpoint = Endpoint.of(pod)
    rules = [{"action": "keep", "sourceLabels": ["__meta_kubernetes_pod_container_name"], "regex": endpoint.container}]
    for pattern, host in (("([^:]+)", "$1"), ("(.*:.*)", "[$1]")):
        address = {"targetLabel": "__address__", "replacement": f"{host}:{endpoint.port}"}
        rules.append({"action": "replace", "sourceLabels": [_POD_IP], "regex": pattern, **address})
    if owner["kind"] == "LLMInferenceService":
        rules.append({"action": "replace", "targetLabel": "llm_isvc_name", "replacement": name_of(owner)})
    scrape = {"path": "/metrics", "interval": "30s", "scheme": endpoint.scheme, "relabelings": rules}
    tls = {"tlsConfig": {"insecureSkipVerify": True}} if endpoint.scheme == "https" else {}
    return {"selector": pod_selector(owner), "podMetricsEndpoints": [{**scrape, **tls}]}
