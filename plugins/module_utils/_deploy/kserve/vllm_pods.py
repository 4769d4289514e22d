"""Finds the pods of any vLLM service, ours or not, and where their server listens."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..._runtime.common.objects import GPU, Object, dig, labels_of, name_of, namespace_of
from ..cluster.api import Cluster
from .manifests import workload_labels


def selects(selector: Object, labels: Mapping[str, str]) -> bool:
    def holds(rule: Object) -> bool:
        is_in = labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels
        return is_in == (rule["operator"] in ("In", "Exists"))

    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        map(holds, selector.get("matchExpressions", []))
    )


def pod_selector(owner: Object) -> Object:
    if owner["kind"] == "LLMInferenceService":
        return {"matchLabels": workload_labels(name_of(owner))}
    if owner["kind"] == "InferenceService":
        return {"matchLabels": {"serving.kserve.io/inferenceservice": name_of(owner), "component": "predictor"}}
    return dict(owner["spec"]["selector"])


def pods_of(cluster: Cluster, owner: Object) -> list[Object]:
    return [pod for pod in cluster.list("Pod", namespace_of(owner)) if selects(pod_selector(owner), labels_of(pod))]


def gpus_of(container: Object) -> int:
    return int(dig(container, "resources", "limits", GPU, default=0))


def command_of(container: Object) -> str:
    """With its variables filled in, by the kubelet or by a shell. Those from Secrets are never read."""
    known = {each["name"]: each["value"] for each in container.get("env", ()) if "value" in each}
    # vLLM's own image has `vllm serve` as its entry point.
    line = " ".join([*container.get("command", ["serve"]), *container.get("args", ())])
    return re.sub(r"\$[({]?(\w+)[)}]?", lambda name: known.get(name[1], name[0]), line)


def names_vllm(container: Object) -> bool:
    return "vllm" in f"{container.get('image')} {command_of(container)}"


def server_of(pod: Object) -> Object:
    return dict(max(pod["spec"]["containers"], key=lambda each: (gpus_of(each), names_vllm(each))))


@dataclass(frozen=True)
class Endpoint:
    container: str
    port: int
    port_name: str | None
    scheme: str

    @classmethod
    def of(cls, pod: Object) -> Endpoint:
        line = command_of(server := server_of(pod))
        port = int([8000, *re.findall(r"--port[= ]+(\d+)", line)][-1])
        name = next((each.get("name") for each in server.get("ports", ()) if each["containerPort"] == port), None)
        return cls(server["name"], port, name, "https" if re.search(r"--ssl[-_]certfile", line) else "http")
