"""A service as an LLMInferenceService, and the objects that it needs."""

from __future__ import annotations

import json
import re
import shlex
import time
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil

from ..._analysis.runs.raw_results import digest
from ..._inputs.configuration import mount_of
from ..._inputs.settings.tiers import Tier
from ..._runtime._tier import layout
from ..._runtime.common.objects import GPU, SERVICE, Object
from ..cluster.pods import POD_SECURITY, literal, pvc_spec, tolerating
from ..vllm.service import GIB, Service
from . import sidecar
from .isolation import network_policy
from .scheduler import scheduler_config

PRODUCT = "nvidia.com/gpu.product"
# In each pod's environment: a hash of the spec that it was made from.
SPEC_HASH = "KVTIER_SPEC"
_PROBE_SECONDS, _STARTUP_SECONDS = 2, 3600
# KServe allows 1 s. A saturated server misses that, and would leave the pool after two misses, and be killed after ten.
_PATIENT = {"timeoutSeconds": 15, "failureThreshold": 10}
_GENERATION = "@generation@"
# /dev/shm outlives the container, and has no room for a new CPU tier beside the one that a killed vLLM leaves. An init
# container does not run again, and a hook would race the server. KServe's `eval` runs this first, and gets no word.
EMPTY_SHM = literal("$(rm -f /dev/shm/*)")
# Copies of the weights for other runtimes, which can be several times what vLLM loads.
_NOT_DOWNLOADED = (
    *("original/*", "metal/*", "onnx/*", "openvino/*", "coreml/*"),
    *("*.gguf", "*.onnx", "*.h5", "*.msgpack"),
)


def for_eval(arguments: Sequence[str]) -> str:
    """KServe runs this through a Go template, then the kubelet expands $(...), and then bash evaluates it."""
    return literal(re.sub(r"\{(?=\{)", "{''", shlex.join(arguments)))


def workload_labels(name: str) -> dict[str, str]:
    return {"app.kubernetes.io/name": name, "kserve.io/component": "workload"}


def _mebibytes(byte_count: float) -> str:
    """In the form that the API server gives back."""
    amount, units = ceil(byte_count / 2**20), ["Mi", "Gi", "Ti"]
    while amount % 1024 == 0 and len(units) > 1:
        amount, units = amount // 1024, units[1:]
    return f"{amount}{units[0]}"


@dataclass(frozen=True)
class Manifests:
    service: Service
    namespace: str
    # The image that will run, and the GPU products to run on; none if the nodes do not name theirs.
    image: str
    products: Sequence[str]
    hf_token: str | None = field(default=None, repr=False)
    # What a tier with no size of its own is expected to need.
    expected_bytes: float = 0
    # Not a trial's, so its tiers need retention.
    is_lasting: bool = False

    def metadata(self, suffix: str = "") -> Object:
        name = self.service.name
        return {
            "name": f"{name}{suffix and '-'}{suffix}",
            "namespace": self.namespace,
            "labels": {SERVICE: name},
        }

    @property
    def roots(self) -> list[str]:
        folder = self.service.cache_folder(self.image)
        return [
            f"{mount_of(position)}/{folder}" + f"/{_GENERATION}" * (self.is_lasting and tier.shared)
            for position, tier in enumerate(self.service.tiers)
        ]

    @property
    def has_sidecar(self) -> bool:
        return self.is_lasting and bool(self.service.tiers)

    def claim_name(self, tier: Tier) -> str | None:
        """None for a volume that comes and goes with each pod. A calibration's client must mount it too."""
        if tier.shared or self.service.calibrating:
            return str(self.metadata(f"cache-{digest([tier.name, tier.storage_class])[:6]}")["name"])
        return None

    def _claim_bytes(self, tier: Tier) -> float:
        return tier.size or max(GIB, 4 * self.service.cpu_bytes, self.expected_bytes)

    def _claim_spec(self, tier: Tier) -> Object:
        return pvc_spec(tier.storage_class, _mebibytes(self._claim_bytes(tier)), tier.shared)

    @property
    def token_secret(self) -> str | None:
        if self.service.weights.scheme != "hf":
            return None
        return self.service.settings.hf_token_secret or (self.metadata("hub")["name"] if self.hf_token else None)

    def companions(self) -> list[Object]:
        settings, secret = self.service.settings, self.token_secret
        account = {"kind": "ServiceAccount", "metadata": self.metadata(), "automountServiceAccountToken": False}
        objects: list[Object] = [
            # KServe's downloader takes HF_TOKEN from the account's Secrets.
            account | ({"secrets": [{"name": secret}]} if secret else {}),
            {
                "kind": "NetworkPolicy",
                "metadata": self.metadata(),
                "spec": network_policy(self.service.name, is_trial=not self.is_lasting),
            },
        ]
        if secret and not settings.hf_token_secret:
            token = b64encode(str(self.hf_token).encode()).decode()
            objects.insert(0, {"kind": "Secret", "metadata": self.metadata("hub"), "data": {"HF_TOKEN": token}})
        for tier in self.service.tiers:
            if name := self.claim_name(tier):
                metadata = {**self.metadata(), "name": name}
                objects.append({"kind": "PersistentVolumeClaim", "metadata": metadata, "spec": self._claim_spec(tier)})
        if self.has_sidecar or self.service.evicts:
            code = {**self.metadata(), "name": sidecar.code_name(self.service.name)}
            objects.append({"kind": "ConfigMap", "metadata": code, **sidecar.code_content()})
        if self.has_sidecar:
            state = {**self.metadata(), "name": layout.state_name(self.service.name)}
            first = {layout.GENERATION: layout.next_generation(None, time.time())}
            objects.append({"kind": "ConfigMap", "metadata": state, "data": first})
        return objects

    def _arguments(self) -> str:
        """The shell puts the generation in, within quotes, so that a new one is no change of the spec."""
        evictions = [
            self.service.eviction(tier, mount_of(n), sidecar.status_file(tier.name), self._claim_bytes(tier))
            for n, tier in enumerate(self.service.tiers)
        ]
        *words, last = self.service.arguments(self.roots, evictions)
        expanded = literal(f"'\"${layout.GENERATION_VARIABLE}\"'")
        return (
            f"{for_eval(words)} {for_eval([last]).replace(_GENERATION, expanded if self.has_sidecar else _GENERATION)}"
        )

    def _sidecar_spec(self) -> Object:
        service = self.service
        tiers = [
            {
                "name": tier.name,
                "path": mount_of(n),
                "bytes": self._claim_bytes(tier),
                "claim": self.claim_name(tier),
                **({"status": sidecar.status_file(tier.name)} if service.evicts else {}),
            }
            for n, tier in enumerate(service.tiers)
        ]
        folder, file_bytes = service.cache_folder(self.image), service.model.geometry.file_bytes
        return {"service": service.name, "folder": folder, "file_bytes": file_bytes, "tiers": tiers}

    def _container(self) -> Object:
        service, settings = self.service, self.service.settings
        # OpenShift's user has no passwd entry, and torch asks for its name.
        given = {"USER": "vllm", **service.environment(sidecar.CODE_PATH)}
        variables = {name: literal(value) for name, value in given.items()}
        variables["VLLM_ADDITIONAL_ARGS"] = self._arguments()
        resources = {GPU: str(service.gpus), "memory": _mebibytes(service.memory_bytes)}
        disk = {"ephemeral-storage": _mebibytes(service.download_bytes)} if service.download_bytes else {}
        millicores = round(1000 * service.cores)
        cores = f"{millicores}m" if millicores % 1000 else str(millicores // 1000)
        return {
            "name": "main",
            **({"image": settings.vllm_image} if settings.vllm_image else {}),
            "args": [EMPTY_SHM],
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            # No CPU limit: throttling would slow the engine's steps and the tier's threads.
            "resources": {"limits": resources, "requests": {**resources, "cpu": cores, **disk}},
            # KServe allows 600 s, which a large model or CPU tier overruns.
            "startupProbe": {"periodSeconds": _PROBE_SECONDS, "failureThreshold": _STARTUP_SECONDS // _PROBE_SECONDS},
            "readinessProbe": dict(_PATIENT),
            "livenessProbe": dict(_PATIENT),
        }

    def _downloader(self) -> Object:
        """KServe lays this over its own. A bucket's Secret is named here, so that it goes back with the spec."""
        variables: list[Object] = [{"name": "STORAGE_IGNORE_PATTERNS", "value": json.dumps(_NOT_DOWNLOADED)}]
        restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container: Object = {"name": "storage-initializer", "env": variables, "securityContext": restricted}
        if self.service.weights.scheme == "s3" and (secret := self.service.settings.weights_secret):
            endpoint = {"name": secret, "key": "AWS_S3_ENDPOINT", "optional": True}
            variables.append({"name": "AWS_ENDPOINT_URL", "valueFrom": {"secretKeyRef": endpoint}})
            container["envFrom"] = [{"secretRef": {"name": secret}}]
        return container

    def _pod(self) -> Object:
        settings = self.service.settings
        on_product = {"matchExpressions": [{"key": PRODUCT, "operator": "In", "values": sorted(self.products)}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_product]}}
        optional = {
            "initContainers": self.service.weights.is_downloaded and [self._downloader()],
            "nodeSelector": settings.gpu_node_selector,
            "affinity": self.products and {"nodeAffinity": required},
            "tolerations": tolerating(settings.gpu_taints),
            "imagePullSecrets": settings.image_pull_secret and [{"name": settings.image_pull_secret}],
        }
        return {
            "serviceAccountName": self.service.name,
            "securityContext": dict(POD_SECURITY),
            "containers": [self._container()],
            "volumes": [
                {"name": "dshm", "emptyDir": {"medium": "Memory", "sizeLimit": _mebibytes(self.service.shm_bytes)}}
            ],
            **{key: value for key, value in optional.items() if value},
        }

    def _volumes(self) -> Object:
        """KServe attaches these, and leaves the connector to our own argument."""
        claims = [
            {"ref": {"name": name}} if (name := self.claim_name(tier)) else {"spec": self._claim_spec(tier)}
            for tier in self.service.tiers
        ]
        secondary = [{"fileSystem": {"pvc": claim}} for claim in claims]
        return (
            {"kvCacheOffloading": {"cpu": _mebibytes(self.service.cpu_bytes), "secondary": secondary}} if claims else {}
        )

    def spec(self) -> Object:
        service = self.service
        spec = {
            "model": {"uri": service.weights.uri, "name": service.served_name},
            "parallelism": {"tensor": service.gpus},
            "router": {"gateway": {}, "route": {}, "scheduler": {"config": {"inline": scheduler_config(service)}}},
            "template": (pod := self._pod()),
            **self._volumes(),
        }
        if self.has_sidecar:
            sidecar.attach(pod, self._sidecar_spec(), self.image)
        if service.evicts:
            sidecar.give_code(pod, service.name)
        if service.calibrating:
            # The gateway would pass its development endpoints on.
            del spec["router"]
        pod["containers"][0]["env"].append({"name": SPEC_HASH, "value": digest(spec)[:16]})
        return {**spec, "replicas": service.replicas}
