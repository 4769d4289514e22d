"""Checks that a cluster has what a service needs: KServe, the gateway, Secrets, weights and storage classes."""

from __future__ import annotations

from collections.abc import Iterator

from ..._analysis.finding import Finding
from ..._runtime._tier.layout import KEEPER, claims_of
from ..._runtime.common.objects import Ref, dig, is_active, labels_of, ref
from ..._runtime.probe.bucket import ACCESS_KEY, SECRET_KEY
from ..cluster.ceph import missing_drivers
from ..cluster.gateway import GATEWAY, admits
from ..cluster.probe_plan import ProbePlan
from ..cluster.snapshot import ClusterSnapshot
from ..vllm.service import Service
from .capacity import gpu_nodes
from .image import named_other_release
from .manifests import Manifests, workload_labels

# On a service account that reaches AWS with no keys.
_ROLE = "eks.amazonaws.com/role-arn"


def _platform(snapshot: ClusterSnapshot, namespace: str) -> Iterator[str]:
    gateway = snapshot.find(GATEWAY)
    if not snapshot.cluster.serves("LLMInferenceService") or not gateway:
        yield "The cluster has no OpenShift AI 3.5 serving, or no gateway for it. Run the platform playbook."
    elif not admits(gateway, namespace):
        yield f"{GATEWAY} takes no routes from {namespace}. Run the platform playbook, or have its owners allow that."
    elif mismatch := named_other_release(snapshot):
        yield mismatch


def _bucket(snapshot: ClusterSnapshot, service: Service, namespace: str) -> Iterator[Finding]:
    account = Ref("ServiceAccount", service.name, namespace)
    if name := service.settings.weights_secret:
        yield from snapshot.missing(Ref("Secret", name, namespace), "kvtier_weights_secret", (ACCESS_KEY, SECRET_KEY))
    elif not dig(snapshot.cluster.get(account), "metadata", "annotations", _ROLE):
        yield Finding(
            "kvtier_weights is in a bucket, and its download has no keys",
            f"Put {ACCESS_KEY}, {SECRET_KEY} and, off AWS, AWS_S3_ENDPOINT in a Secret in {namespace}, and set "
            "kvtier_weights_secret to its name",
        )


def _storage(snapshot: ClusterSnapshot, service: Service, namespace: str) -> Iterator[Finding]:
    if service.weights.scheme == "s3":
        yield from _bucket(snapshot, service, namespace)
    for setting, secret in snapshot.settings.variables(("image_pull_secret", "hf_token_secret")).items():
        yield from snapshot.missing(Ref("Secret", secret, namespace), setting)
    classes = [tier.storage_class for tier in service.tiers]
    if service.weights.scheme == "pvc":
        pvc = Ref("PersistentVolumeClaim", service.weights.place.partition("/")[0], namespace)
        yield from snapshot.missing(pvc, "kvtier_weights")
        classes.append(dig(snapshot.cluster.get(pvc), "spec", "storageClassName"))
    for name in dict.fromkeys(filter(None, classes)):
        if storage_class := snapshot.find(Ref("StorageClass", name)):
            yield from missing_drivers(snapshot, storage_class, gpu_nodes(snapshot))
    for tier in service.tiers:
        plan = ProbePlan(snapshot, tier)
        if not plan.storage_class:
            yield Finding(
                f"Tier {tier.name}: there is no StorageClass {tier.storage_class}", "Run the storage playbook"
            )
        yield from plan.wrong_class()


def obstacles(snapshot: ClusterSnapshot, service: Service, namespace: str) -> list[str]:
    """What the cluster lacks for this service. Free GPUs and memory are checked in `capacity`."""
    return [*_platform(snapshot, namespace), *map(str, _storage(snapshot, service, namespace))]


def eviction_obstacles(snapshot: ClusterSnapshot, manifests: Manifests) -> Iterator[str]:
    service, namespace = manifests.service, manifests.namespace
    if not service.evicts:
        return
    if denied := snapshot.cluster.denied([("create", "Pod", namespace, "exec")]):
        yield f"This account may not {denied} in {namespace}, and so cannot prove the tier. Make it an admin there."
    claims = set(map(manifests.claim_name, service.tiers))
    for pod in filter(is_active, snapshot.cluster.list("Pod", namespace)):
        is_ours = workload_labels(service.name).items() <= labels_of(pod).items() or KEEPER in labels_of(pod)
        if claims_of(pod) & claims and not is_ours:
            yield f"{ref(pod)} has the cache mounted, and files must not be evicted under a stock vLLM. Remove it."
