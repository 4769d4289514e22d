"""Checks for the platform role, and for the GPUs and memory that serving will need."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._cluster.gateway import GATEWAY, admits, admitted, made_with
from .._cluster.merges import settings_in
from .._cluster.nodes import free_on
from .._cluster.survey import Survey
from .._cluster.teardown import MONITORING
from .._common import words
from .._common.errors import UserError
from .._common.finding import Finding, warning
from .._common.objects import Ref, condition, dig, gpus_of, is_ours, labels_of, name_of, ref
from .._evidence.attempts import is_resumed
from .._service.service import memory_bytes

PACKAGES = ["nfd", "gpu-operator-certified", "openshift-cert-manager-operator", "rhcl-operator", "rhods-operator"]
_CONTROLLER = "openshift.io/gateway-controller/v1"
_FEATURES = "feature.node.kubernetes.io/"


def _gateway_settings(survey: Survey) -> str:
    names = ("gateway_service_type", "gateway_hostname", "gateway_tls_secret")
    return ", ".join(f"kvtier_{name}={survey.settings[name] or ''}" for name in names)


def facts(survey: Survey) -> dict[str, Any]:
    gateway = survey.find(GATEWAY)
    classes = [name_of(each) for each in survey.all("GatewayClass") if each["spec"]["controllerName"] == _CONTROLLER]
    kuadrant = survey.first("Kuadrant")
    return {
        "has_other_nfd": survey.installed("nfd").is_outside_olm,
        "has_other_gpu_stack": survey.installed("gpu-operator-certified").is_outside_olm,
        # Namespaces that were admitted earlier stay so.
        "route_namespaces": sorted(
            {*admitted(gateway), survey.settings["namespace"], survey.settings["service_namespace"]}
        ),
        "gateway_settings": _gateway_settings(survey),
        "gateway_class": dig(gateway, "spec", "gatewayClassName") or next(iter(classes), GATEWAY.name),
        "gateway_is_theirs": bool(gateway) and not is_ours(gateway),
        "kuadrant_is_theirs": bool(kuadrant) and not is_ours(kuadrant),
        "gpu_labels": ",".join(f"{key}={value}" for key, value in survey.settings["gpu_node_selector"].items()),
    }


def gpus(survey: Survey) -> Iterator[Finding]:
    nodes = survey.chosen_nodes()
    if any(map(gpus_of, nodes)):
        return
    if survey.settings["gpu_node_selector"] and not nodes:
        yield Finding(
            "No node matches kvtier_gpu_node_selector", "Correct it, or use labels that exist before the GPU operator"
        )
        return
    labels = {key for node in nodes or survey.all("Node") for key in labels_of(node) if key.startswith(_FEATURES)}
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


def services(survey: Survey) -> Iterator[Finding]:
    settings, gateway = survey.settings, survey.find(GATEWAY)
    if not survey.cluster.serves("GatewayClass"):
        yield Finding("The cluster has no Gateway API", "Upgrade OpenShift")
    if gateway and not is_ours(gateway) and not admits(gateway, settings["namespace"]):
        yield warning(f"{GATEWAY} takes no routes from {settings['namespace']}", "Have its owners widen allowedRoutes")
    if (
        made_with(gateway) not in ("", _gateway_settings(survey))
        and condition(gateway, "Programmed").get("status") == "True"
    ):
        yield Finding(
            f"{GATEWAY} is serving, and was made with {made_with(gateway)}", "Give the same, or delete it first"
        )
    if (secret := settings["gateway_tls_secret"]) and not survey.cluster.get(Ref("Secret", secret, GATEWAY.namespace)):
        yield Finding(
            f"kvtier_gateway_tls_secret: {GATEWAY.namespace} has no Secret {secret}", "Create it, or unset that"
        )
    for each in survey.all("Authorino") if facts(survey)["kuadrant_is_theirs"] else ():
        if not dig(each, "spec", "listener", "tls", "enabled"):
            yield warning(f"{ref(each)} has TLS off, and is left so", "Have its owners turn it on before models use it")
    monitoring = survey.cluster.get(MONITORING)
    try:
        settings_in(dig(monitoring, "data", "config.yaml"))
    except UserError:
        yield Finding(f"config.yaml in {MONITORING} is not a YAML mapping", "Repair it, so that it can be added to")


def serving(survey: Survey) -> Iterator[Finding]:
    settings, nodes = survey.settings, survey.chosen_nodes()
    if is_resumed(settings):
        return
    needed = memory_bytes(settings, settings["cpu_size"], settings["tensor_parallel"] or 1)
    most = max((free_on(survey, node)["memory"] for node in nodes or survey.all("Node")), default=0)
    if most < needed:
        yield Finding(
            f"A server with a CPU tier of {words.size(settings['cpu_size'])} needs {words.size(needed)} of memory, and "
            f"the most that a{' GPU' if nodes else 'ny'} node has free is {words.size(max(0, most))}",
            "Lower kvtier_cpu_size or kvtier_server_memory, or free memory",
        )
    if 0 < (offered := max(map(gpus_of, nodes), default=0)) < (settings["tensor_parallel"] or 1):
        yield Finding(
            f"kvtier_tensor_parallel is {settings['tensor_parallel']}, but no node has over {offered} GPUs", "Lower it"
        )
