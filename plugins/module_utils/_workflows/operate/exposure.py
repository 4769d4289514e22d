"""The security rules: every way in which a service's prompts or cache could be reached without permission."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._analysis.finding import Finding
from ..._deploy.kserve.isolation import AUTHENTICATION, CALLERS, network_policy
from ..._deploy.kserve.on_cluster import server_of
from ..._deploy.kserve.vllm_pods import selects
from ..._deploy.vllm.refusals import EXPOSING_FLAGS, EXPOSING_VARIABLES
from ..._runtime._tier import layout
from ..._runtime.common.objects import Object, dig, is_active, labels_of, name_of, ref
from ..._runtime.common.vllm import PEER_TO_PEER
from . import manifests
from .checks import OPERATE, SERVE
from .live import LiveService, command_line, connector_of, variables_of

_UNDO = "Undo that in the LLMInferenceService, or in its presets"
_PLATFORM = {
    "kubernetes.io/metadata.name": {*CALLERS, "openshift-monitoring", "redhat-ods-monitoring"},
    "network.openshift.io/policy-group": {"ingress", "monitoring"},
    "policy-group.network.openshift.io/ingress": {""},
}
_EVERYONE = ("system:authenticated", "system:authenticated:oauth", "system:unauthenticated", "system:serviceaccounts")
# Each lets its holder start a pod, and so mount the cache.
_WRITERS = ("admin", "edit", "cluster-admin")


def _specs(live: LiveService) -> list[Object]:
    """What runs may differ from what is asked for: presets add to it, and a rollout can be stuck."""
    return [live.template, *(pod["spec"] for pod in live.pods)]


def authentication(live: LiveService) -> Iterator[Finding]:
    if str(dig(live.found, "metadata", "annotations", AUTHENTICATION)).lower() == "false":
        yield Finding("Authentication is off, so anyone who reaches the gateway may use the model", SERVE)
    services = [
        each
        for each in live.cluster.list("Service", live.namespace)
        if (selector := dig(each, "spec", "selector"))
        and any(selects({"matchLabels": selector}, labels_of(pod)) for pod in live.pods)
    ]
    ways = [each for each in services if each["spec"]["type"] != "ClusterIP" or each["spec"].get("externalIPs")]
    for route in live.cluster.list("Route", live.namespace):
        backends = [route["spec"]["to"], *route["spec"].get("alternateBackends", [])]
        ways += [route] * any(each["name"] in map(name_of, services) for each in backends)
    for way in ways:
        yield Finding(f"{ref(way)} leads to the servers past the gateway's authentication", "Delete it")


def endpoints(live: LiveService) -> Iterator[Finding]:
    for spec in _specs(live):
        variables, line = variables_of(spec), command_line(spec)
        for name, why in EXPOSING_VARIABLES.items():
            if variables.get(name, "0").lower() not in ("", "0", "false"):
                yield Finding(f"{name} is on. {why}", _UNDO)
        for flag, why in EXPOSING_FLAGS.items():
            if re.search(rf"(^|[\s'\"]){flag}", line.replace("_", "-")):
                yield Finding(f"vLLM is given {flag}. {why}", _UNDO)
        if server_of(spec).get("envFrom"):
            yield Finding("The server takes variables through envFrom, which cannot be checked", _UNDO)
        if re.search(r"""type\W+p2p|P2p\w*Connector""", line):
            yield Finding(f"The service has a p2p tier. {PEER_TO_PEER}", _UNDO)
        if connector_of(spec).get("secondary_tiers") and variables.get("PYTHONHASHSEED") != "0":
            yield Finding("PYTHONHASHSEED has been changed, so replicas do not find each other's blocks", _UNDO)


def _is_caller(peer: Object) -> bool:
    """The gateway or the cluster's monitoring, by any of the labels that name them."""
    selector = peer.get("namespaceSelector") or {}
    rules = [(key, [value]) for key, value in selector.get("matchLabels", {}).items()]
    rules += [
        (each["key"], each["values"]) for each in selector.get("matchExpressions", []) if each["operator"] == "In"
    ]
    return any(set(values) <= _PLATFORM.get(key, set()) for key, values in rules)


def network(live: LiveService) -> Iterator[Finding]:
    policies = {name_of(each): each for each in live.cluster.list("NetworkPolicy", live.namespace)}
    own = policies.pop(live.name, None)
    if not own or own["spec"] != network_policy(live.name):
        yield Finding(f"The network policy {'has been changed' if own else 'is missing'}", OPERATE)
    for policy in policies.values():
        if not any(selects(policy["spec"].get("podSelector", {}), labels_of(pod)) for pod in live.pods):
            continue
        rules = policy["spec"].get("ingress", [])
        # Policies add up, and a rule with no peers admits everybody.
        peers = [peer for rule in rules for peer in rule.get("from") or [{"ipBlock": {}}] if not _is_caller(peer)]
        if peers:
            is_wide = any(set(peer) != {"podSelector"} for peer in peers)
            who = "other namespaces or addresses" if is_wide else "other pods of the namespace"
            yield Finding(f"{ref(policy)} lets {who} reach the servers unauthenticated", "Narrow it", is_wide)


def accounts(live: LiveService) -> Iterator[Finding]:
    retention = layout.retention_name(live.name)
    if any(spec.get("serviceAccountName") != live.name for spec in _specs(live)):
        yield Finding("The servers do not run under their own service account", _UNDO)
    sources = (
        s for pod in live.pods for v in pod["spec"]["volumes"] for s in dig(v, "projected", "sources", default=[])
    )
    if any("serviceAccountToken" in source for source in sources):
        yield Finding(
            "The servers have a token for the cluster's API",
            "Turn automountServiceAccountToken off, and replace the pods",
        )
    for binding in live.snapshot.all("RoleBinding") + live.snapshot.all("ClusterRoleBinding"):
        is_ours = ref(binding) == live.ref("RoleBinding", retention) and binding["roleRef"]["name"] == retention
        for subject in binding.get("subjects") or []:
            namespace = subject.get("namespace") or ref(binding).namespace
            allowed = [retention] if is_ours else []
            is_account = (subject["kind"], namespace) == ("ServiceAccount", live.namespace)
            if is_account and subject["name"] in {live.name, retention} - set(allowed):
                yield Finding(
                    f"{ref(binding)} gives service account {subject['name']} rights that it does not need", "Delete it"
                )
    role = live.cluster.get(live.ref("Role", retention))
    if role and role.get("rules") != manifests.retention_rules(live):
        yield Finding(f"{ref(role)} has been changed", OPERATE)


def _privileges(pod: Object) -> Iterator[str]:
    spec = pod["spec"]
    yield from (key for key in ("hostNetwork", "hostPID", "hostIPC") if spec.get(key))
    yield from ("a hostPath volume" for volume in spec.get("volumes", []) if "hostPath" in volume)
    for container in spec["containers"] + spec.get("initContainers", []):
        context = {**spec.get("securityContext", {}), **container.get("securityContext", {})}
        added = set(dig(context, "capabilities", "add", default=[])) - {"NET_BIND_SERVICE"}
        faults = {
            "privilege escalation": context.get("privileged") or context.get("allowPrivilegeEscalation", True),
            "capabilities": added or "ALL" not in dig(context, "capabilities", "drop", default=[]),
            "permission to run as root": not (context.get("runAsNonRoot") or context.get("runAsUser")),
            "no seccomp profile": dig(context, "seccompProfile", "type", default="Unconfined") == "Unconfined",
        }
        yield from (f"{fault} in container {container['name']}" for fault, has in faults.items() if has)


def pods(live: LiveService) -> Iterator[Finding]:
    if privileges := dict.fromkeys(each for pod in live.pods for each in _privileges(pod)):
        yield Finding(f"The servers' pods are not restricted: they have {', '.join(privileges)}", _UNDO)


def cache(live: LiveService) -> Iterator[Finding]:
    own = set(map(name_of, live.pods))
    claims = set(map(name_of, live.claims))
    claims |= {f"{name_of(p)}-{v['name']}" for p in live.pods for v in p["spec"]["volumes"] if "ephemeral" in v}
    for pod in filter(is_active, live.cluster.list("Pod", live.namespace)):
        if layout.claims_of(pod) & claims and name_of(pod) not in own and layout.KEEPER not in labels_of(pod):
            yield Finding(f"{ref(pod)} has the cache mounted, and is no part of the service", "Delete it, and purge")
    for binding in live.cluster.list("RoleBinding", live.namespace):
        is_for_all = any(
            each["kind"] == "Group" and each["name"] in _EVERYONE for each in binding.get("subjects") or []
        )
        if is_for_all and binding["roleRef"]["name"] in _WRITERS:
            yield Finding(f"{ref(binding)} lets every tenant start a pod that reads the cache", "Delete it")
