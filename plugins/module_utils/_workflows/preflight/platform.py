"""Checks for the platform role, and for the GPUs and memory that serving will need."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._analysis.finding import Finding, warning
from ..._analysis.runs.attempts import is_resumed
from ..._deploy.cluster.gateway import GATEWAY, admits, admitted, made_with, wanted_settings
from ..._deploy.cluster.merges import settings_in
from ..._deploy.cluster.nodes import free_on
from ..._deploy.cluster.packages import AUTH_TIMEOUT
from ..._deploy.cluster.pods import tolerating
from ..._deploy.cluster.reconcile import FIELDS
from ..._deploy.cluster.snapshot import ClusterSnapshot
from ..._deploy.cluster.teardown import MONITORING
from ..._inputs.replica import memory_bytes
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import (
    GPU,
    Object,
    Ref,
    condition,
    dig,
    gpus_of,
    is_ours,
    label_selector,
    labels_of,
    name_of,
    namespace_of,
    ref,
    taints_of,
)

PACKAGES = ["nfd", "gpu-operator-certified", "openshift-cert-manager-operator", "rhcl-operator", "rhods-operator"]
_CONTROLLER = "openshift.io/gateway-controller/v1"
_GATEWAY_NAME = "gateway.networking.k8s.io/gateway-name"
_FEATURES = "feature.node.kubernetes.io/"
# What our ClusterPolicy turns on.
_GPU_SWITCHES = {
    "operator": "use_ocp_driver_toolkit",
    **dict.fromkeys(
        ("driver", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "nodeStatusExporter"), "enabled"
    ),
}


def _policy_tolerations(spec: object) -> list[Object]:
    return list(dig(spec, "daemonsets", "tolerations", default=[]))


def _gpu_tolerations(snapshot: ClusterSnapshot) -> list[Object]:
    """Empty while NVIDIA's own will do, since any change restarts the drivers. A list replaces that one."""
    earlier = _policy_tolerations(dig(snapshot.first("ClusterPolicy"), "spec"))
    # Leaving the setting out must not take the driver off nodes that still have the taint.
    needed = {key for key in taints_of(snapshot.all("Node")) if tolerating([key])[0] in earlier}
    others = {*snapshot.settings.gpu_taints, *needed} - {GPU}
    return tolerating([GPU, *sorted(others)]) if others else []


def facts(snapshot: ClusterSnapshot) -> dict[str, Any]:
    gateway = snapshot.find(GATEWAY)
    classes = [name_of(each) for each in snapshot.all("GatewayClass") if each["spec"]["controllerName"] == _CONTROLLER]
    kuadrant, tolerations = snapshot.first("Kuadrant"), _gpu_tolerations(snapshot)
    return {
        "has_other_nfd": snapshot.installed("nfd").is_outside_olm,
        "has_other_gpu_stack": snapshot.installed("gpu-operator-certified").is_outside_olm,
        # Namespaces that were admitted earlier stay so.
        "route_namespaces": sorted(
            {*admitted(gateway), snapshot.settings.namespace, snapshot.settings.service_namespace}
        ),
        "gateway_settings": wanted_settings(snapshot.settings),
        "gateway_class": dig(gateway, "spec", "gatewayClassName") or next(iter(classes), GATEWAY.name),
        "gateway_is_theirs": bool(gateway) and not is_ours(gateway),
        "kuadrant_is_theirs": bool(kuadrant) and not is_ours(kuadrant),
        "gpu_tolerations": tolerations,
        "gpu_policy": {
            **{part: {switch: True} for part, switch in _GPU_SWITCHES.items()},
            "daemonsets": {"tolerations": tolerations} if tolerations else {},
        },
        "gpu_labels": label_selector(snapshot.settings.gpu_node_selector),
    }


def _taints(snapshot: ClusterSnapshot, nodes: list[Object]) -> Iterator[Finding]:
    policy = snapshot.first("ClusterPolicy")
    tolerations = _policy_tolerations(dig(policy, "spec"))
    if policy and not is_ours(policy):
        fix = f"Have the owners of {ref(policy)} add it to daemonsets.tolerations"
    elif given := _policy_tolerations(snapshot.settings.gpu_policy):
        tolerations, fix = tolerations + given, "Add it to daemonsets.tolerations in kvtier_gpu_policy"
    else:
        tolerations, fix = tolerations + _gpu_tolerations(snapshot), "Add it to kvtier_gpu_taints"
    keys = {each.get("key") for each in tolerations} or {GPU}
    # Kubernetes's own taints pass, and a toleration with no key is for all.
    barred = [{key for key in taints_of([node]) - keys if not key.startswith("node.kubernetes.io/")} for node in nodes]
    if barred and all(barred) and all(keys):
        names = ", ".join(sorted(set().union(*barred)))
        yield Finding(f"NVIDIA's driver cannot run on any GPU node, because of the taint {names}", fix)


def gpu_switches(snapshot: ClusterSnapshot) -> Iterator[Finding]:
    """With no record of our fields, what is off may have been turned off by hand, and for a reason."""
    policy = snapshot.first("ClusterPolicy")
    if not policy or not is_ours(policy) or dig(policy, "metadata", "annotations", FIELDS):
        return
    for part, switch in _GPU_SWITCHES.items():
        if dig(policy, "spec", part, switch) is False and dig(snapshot.settings.gpu_policy, part, switch) is None:
            yield Finding(
                f"{ref(policy)} has {part}.{switch} off, and `platform` would turn it on",
                "Give it in kvtier_gpu_policy, as false or true",
            )


def gpus(snapshot: ClusterSnapshot) -> Iterator[Finding]:
    nodes = snapshot.chosen_nodes()
    if any(map(gpus_of, nodes)):
        return
    if snapshot.settings.gpu_node_selector and not nodes:
        yield Finding(
            "No node matches kvtier_gpu_node_selector", "Correct it, or use labels that exist before the GPU operator"
        )
        return
    if snapshot.first("ClusterPolicy") or not snapshot.installed("gpu-operator-certified").is_outside_olm:
        found = [node for node in snapshot.all("Node") if f"{_FEATURES}pci-10de.present" in labels_of(node)]
        yield from _taints(snapshot, nodes or found)
    labels = {key for node in nodes or snapshot.all("Node") for key in labels_of(node) if key.startswith(_FEATURES)}
    if not labels:
        yield warning(
            "Whether the nodes have GPUs is unknown until Node Feature Discovery runs", "`platform` will tell"
        )
    elif not any("10de" in label for label in labels):
        yield Finding("No GPU: Node Feature Discovery sees no NVIDIA device on the nodes", "Add a node with GPUs")
    elif f"{_FEATURES}pci-10de.present" not in labels:
        yield Finding(
            "The cluster's NodeFeatureDiscovery does not give the label pci-10de.present, which finds the GPU nodes",
            "Have its owners set sources.pci.deviceLabelFields to [vendor]",
        )


def _containers(deployments: list[Object]) -> list[Object]:
    return [each for found in deployments for each in dig(found, "spec", "template", "spec", "containers", default=[])]


def _is_under_a_second(duration: str) -> bool:
    return bool(re.fullmatch(r"\d{1,3}ms|0\.\d+s", duration))


def under_load(snapshot: ClusterSnapshot) -> Iterator[Finding]:
    """Defaults that we raise in our own gateway and Kuadrant, and leave in anybody else's."""
    from kubernetes.utils.quantity import parse_quantity

    gateway, kuadrant = snapshot.find(GATEWAY), snapshot.installed("rhcl-operator")
    if gateway and not is_ours(gateway):
        proxies = [
            each
            for each in snapshot.all("Deployment")
            if (namespace_of(each), labels_of(each).get(_GATEWAY_NAME)) == (GATEWAY.namespace, GATEWAY.name)
        ]
        for limit in (dig(each, "resources", "limits", "memory") for each in _containers(proxies)):
            if limit and parse_quantity(limit) < parse_quantity("2Gi"):
                yield warning(
                    f"The proxy of {GATEWAY} has {limit} of memory, and can be OOMKilled by Kuadrant's filter",
                    "Have its owners allow 2Gi, under `deployment` in the ConfigMap of infrastructure.parametersRef",
                )
    if kuadrant.is_theirs:
        operators = [each for each in snapshot.all("Deployment") if name_of(each).startswith("kuadrant-operator")]
        holders = [dig(kuadrant.subscription, "spec", "config", default={}), *_containers(operators)]
        given = (
            each.get("value", "")
            for holder in holders
            for each in holder.get("env", [])
            if each["name"] == AUTH_TIMEOUT
        )
        if _is_under_a_second(timeout := next(given, "200ms")):
            yield warning(
                f"Kuadrant gives up on authentication after {timeout}, so bursts of requests can get status 500",
                f"Have its owners set {AUTH_TIMEOUT} to 2s, in config.env of its Subscription",
            )


def services(snapshot: ClusterSnapshot) -> Iterator[Finding]:
    settings, gateway = snapshot.settings, snapshot.find(GATEWAY)
    if not snapshot.cluster.serves("GatewayClass"):
        yield Finding("The cluster has no Gateway API", "Upgrade OpenShift")
    if gateway and not is_ours(gateway) and not admits(gateway, settings.namespace):
        yield warning(f"{GATEWAY} takes no routes from {settings.namespace}", "Have its owners widen allowedRoutes")
    if (
        made_with(gateway) not in ("", wanted_settings(snapshot.settings))
        and condition(gateway, "Programmed").get("status") == "True"
    ):
        yield Finding(
            f"{GATEWAY} is serving, and was made with {made_with(gateway)}", "Give the same, or delete it first"
        )
    if (secret := settings.gateway_tls_secret) and not snapshot.cluster.get(Ref("Secret", secret, GATEWAY.namespace)):
        yield Finding(
            f"kvtier_gateway_tls_secret: {GATEWAY.namespace} has no Secret {secret}", "Create it, or unset that"
        )
    for each in snapshot.all("Authorino") if facts(snapshot)["kuadrant_is_theirs"] else ():
        if not dig(each, "spec", "listener", "tls", "enabled"):
            yield warning(f"{ref(each)} has TLS off, and is left so", "Have its owners turn it on before models use it")
    monitoring = snapshot.cluster.get(MONITORING)
    try:
        settings_in(dig(monitoring, "data", "config.yaml"))
    except UserError:
        yield Finding(f"config.yaml in {MONITORING} is not a YAML mapping", "Repair it, so that it can be added to")


def serving(snapshot: ClusterSnapshot) -> Iterator[Finding]:
    settings, nodes = snapshot.settings, snapshot.chosen_nodes()
    if is_resumed(settings):
        return
    needed = memory_bytes(settings, settings.cpu_size, settings.tensor_parallel or 1)
    most = max((free_on(snapshot, node)["memory"] for node in nodes or snapshot.all("Node")), default=0)
    if most < needed:
        yield Finding(
            f"A server with a CPU tier of {words.size(settings.cpu_size)} needs {words.size(needed)} of memory, and "
            f"the most that a{' GPU' if nodes else 'ny'} node has free is {words.size(max(0, most))}",
            "Lower kvtier_cpu_size or kvtier_server_memory, or free memory",
        )
    if 0 < (offered := max(map(gpus_of, nodes), default=0)) < (settings.tensor_parallel or 1):
        yield Finding(
            f"kvtier_tensor_parallel is {settings.tensor_parallel}, but no node has over {offered} GPUs", "Lower it"
        )
