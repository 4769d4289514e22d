"""How Prometheus finds the pods of a service that we did not make."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..._deploy.cluster.api import Cluster
from ..._deploy.kserve.manifests import workload_labels
from ..._runtime.common.objects import GPU, Object, dig, is_ours, labels_of, name_of, namespace_of
from .exposure import selects

# What Kubernetes makes the hashes in a pod's name of, and how much of the name it keeps before the last five.
_HASH, _STEM_LENGTH = "[bcdfghjklmnpqrstvwxz2456789]", 58
_POD_IP = "__meta_kubernetes_pod_ip"


def pod_selector(owner: Object) -> Object:
    if owner["kind"] == "LLMInferenceService":
        return {"matchLabels": workload_labels(name_of(owner))}
    if owner["kind"] == "InferenceService":
        return {"matchLabels": {"serving.kserve.io/inferenceservice": name_of(owner), "component": "predictor"}}
    return dict(owner["spec"]["selector"])


def pod_pattern(pod: Object) -> str:
    """The names of its Deployment's pods, now and after any rollout. Knative numbers a Deployment for each revision."""
    made_by = dig(pod, "metadata", "ownerReferences", default=[{"name": name_of(pod)}])[0]["name"]
    stem = made_by.removesuffix(labels_of(pod).get("pod-template-hash", ""))[:_STEM_LENGTH]
    pattern = re.sub(r"-\d{5}-deployment-", r"-[0-9]{5}-deployment-", stem.replace(".", "[.]"))
    return f"{pattern}{_HASH}*-?{_HASH}{{5}}"


@dataclass(frozen=True)
class Endpoint:
    """Where a pod's vLLM listens."""

    container: str
    port: int
    port_name: str | None
    scheme: str

    @classmethod
    def of(cls, pod: Object) -> Endpoint:
        def line(container: Object) -> str:
            known = {each["name"]: each["value"] for each in container.get("env", ()) if "value" in each}
            given = " ".join([*container.get("command", ()), *container.get("args", ())])
            return re.sub(r"\$[({]?(\w+)[)}]?", lambda name: known.get(name[1], name[0]), given)

        def likelihood(container: Object) -> tuple[bool, bool]:
            return bool(dig(container, "resources", "limits", GPU)), "vllm" in f"{container['image']} {line(container)}"

        server = max(pod["spec"]["containers"], key=likelihood)
        port = int([8000, *re.findall(r"--port[= ]+(\d+)", line(server))][-1])
        name = next((each.get("name") for each in server.get("ports", ()) if each["containerPort"] == port), None)
        return cls(server["name"], port, name, "https" if re.search(r"--ssl[-_]certfile", line(server)) else "http")

    def is_read_by(self, scrape: Object, port: object) -> bool:
        """One that renames the metrics, as one of KServe's does, is no use to the queries."""
        renames = any(each.get("targetLabel") == "__name__" for each in scrape.get("metricRelabelings", ()))
        is_page = (scrape.get("scheme", "http").lower(), scrape.get("path", "/metrics")) == (self.scheme, "/metrics")
        return is_page and not renames and port in (None, self.port, self.port_name)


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
    return next((each for each, scrapes in monitors if any(endpoint.is_read_by(*scrape) for scrape in scrapes)), None)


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
