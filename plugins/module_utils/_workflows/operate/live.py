"""A service as the cluster has it now, so that nobody need repeat its settings."""

from __future__ import annotations

import json
import secrets
import shlex
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..._analysis.approval.facts import Facts, block_fact
from ..._analysis.approval.rules import Record
from ..._deploy.cluster.changes import Changes
from ..._deploy.cluster.jobs import job_goal, job_log
from ..._deploy.cluster.snapshot import ClusterSnapshot
from ..._deploy.cluster.wait import Waiter, gone
from ..._deploy.governance.classes import copies_of
from ..._deploy.governance.record import EMPTY, arm_of, read_run
from ..._deploy.kserve.manifests import EMPTY_SHM
from ..._deploy.kserve.on_cluster import ClusterService, server_of
from ..._deploy.vllm.file_tier import evictions_of
from ..._inputs.settings.definitions import Settings
from ..._runtime._tier import layout
from ..._runtime._tier.limits import Eviction
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import ENVIRONMENT, OWNER, SERVICE, Object, Ref, dig, is_active, labels_of, name_of

# How long a Job stays if the controller dies, or if it fails and its log is wanted.
_KEPT_SECONDS = 3600
# Those that `serve` always passes, and whether each takes a value.
_OWN_FLAGS = {
    **dict.fromkeys(("--max-model-len", "--gpu-memory-utilization", "--kv-cache-dtype", "--kv-transfer-config"), True),
    **dict.fromkeys(("--enable-prefix-caching", "--enable-prompt-tokens-details", "--trust-remote-code"), False),
}


def require_own(settings: Settings, playbook: str) -> None:
    if settings.watch:
        raise UserError(f"kvtier_watch is set, and {playbook} works only on a service that `serve` made. Unset it.")


def service_folder(settings: Settings) -> Path:
    """On the controller, for its dashboard and its records."""
    place = settings.play.host if settings.target == "host" else settings.service_namespace
    return Path(settings.results_dir, "services", place.replace("/", "-"), settings.service_name)


def variables_of(pod_spec: Object) -> dict[str, str]:
    """One that comes from elsewhere has no value here, and shows as a question mark."""
    variables = server_of(pod_spec).get("env", [])
    return {each["name"]: "?" if "valueFrom" in each else each.get("value", "") for each in variables}


def command_line(pod_spec: Object) -> str:
    more = [each for each in server_of(pod_spec).get("args", []) if each != EMPTY_SHM]
    return " ".join([variables_of(pod_spec).get("VLLM_ADDITIONAL_ARGS", ""), *more]).replace("$$", "$")


def split_arguments(line: str) -> tuple[dict[str, str], list[str]]:
    """The values of our own flags, and all other words."""
    try:
        left = shlex.split(line)
    except ValueError:
        left = line.split()
    own, others = {}, []
    while left:
        flag, equals, value = (word := left.pop(0)).partition("=")
        if (flag := flag.replace("_", "-")) in _OWN_FLAGS:
            own[flag] = left.pop(0) if _OWN_FLAGS[flag] and not equals and left else value
        else:
            others.append(word)
    return own, others


def connector_of(pod_spec: Object) -> Object:
    with suppress(LookupError, TypeError, ValueError):
        return dict(
            json.loads(split_arguments(command_line(pod_spec))[0]["--kv-transfer-config"])["kv_connector_extra_config"]
        )
    return {}


class LiveService:
    def __init__(self, snapshot: ClusterSnapshot, wait: Waiter) -> None:
        self.snapshot, self.cluster, self.settings, self.wait = snapshot, snapshot.cluster, snapshot.settings, wait
        self.name, self.namespace = self.settings.service_name, self.settings.service_namespace
        self.changes = Changes(self.cluster, "service", wait.say)
        self.place = ClusterService(self.changes, wait, self.name, self.namespace)
        found = self.cluster.get(self.place.ref)
        if found is None or labels_of(found).get(OWNER) != "service":
            raise UserError(
                f"{self.place.ref} {'was not made by `serve`' if found else 'does not exist'}. Run the serve playbook, "
                "or set kvtier_service_name and kvtier_service_namespace. For another's service, operate takes "
                "kvtier_watch."
            )
        self.found, self.spec = found, found["spec"]
        self.template: Object = self.spec.get("template", {})
        self.replicas: int = self.spec.get("replicas", 1)
        self.sidecar_spec = layout.job_spec_of(self.template)
        self.state_ref = self.ref("ConfigMap", layout.state_name(self.name))
        self.is_production = "production" in (labels_of(found).get(ENVIRONMENT), self.settings.environment)

    def ref(self, kind: str, name: str) -> Ref:
        return Ref(kind, name, self.namespace)

    def metadata(self, name: str) -> Object:
        return {"name": name, "namespace": self.namespace, "labels": {SERVICE: self.name}}

    def run_job(self, word: str, spec: Object, what: str) -> str:
        """Run a Job to its end, and return its log. The Job itself is no change to the service."""
        metadata = self.metadata(f"{self.name}-{word}-{secrets.token_hex(3)}")
        job = {"kind": "Job", "metadata": metadata, "spec": {**spec, "ttlSecondsAfterFinished": _KEPT_SECONDS}}
        made = Changes(self.cluster, "service").create(job)
        goal = job_goal(self.cluster, made, what, "Check the service's pull secret")
        replace(self.wait, timeout=spec["activeDeadlineSeconds"] + 30)([goal])
        log = job_log(self.cluster, made)
        self.cluster.delete(made)
        self.wait([gone(self.cluster, made)])
        return log

    @cached_property
    def pods(self) -> list[Object]:
        return list(filter(is_active, self.place.pods()))

    @cached_property
    def claims(self) -> list[Object]:
        """Its shared volumes, with those of tiers that it no longer serves from."""
        found = self.cluster.list("PersistentVolumeClaim", self.namespace, f"{OWNER}=service,{SERVICE}={self.name}")
        return [each for each in found if not dig(each, "metadata", "deletionTimestamp")]

    @cached_property
    def state(self) -> dict[str, str]:
        return dict(dig(self.cluster.get(self.state_ref), "data", default={}))

    @cached_property
    def record(self) -> Record:
        """kvtier_run_id takes the place of the recorded run, unless it names that one."""
        record: Record = self.place.records().get("current", EMPTY)
        if self.settings.run_id not in (None, dig(record, "run", "id")):
            return {**record, "run": read_run(self.settings, arm_of(self._facts(record)))}
        return record

    def _tier(self, position: int, volume: Object, stated_copies: int | None) -> Facts:
        named = dig(volume, "fileSystem", "pvc", "ref", "name")
        claim = (
            self.cluster.get(self.ref("PersistentVolumeClaim", named)) if named else dig(volume, "fileSystem", "pvc")
        )
        storage = dig(claim, "spec", "storageClassName", default="a volume of no class")
        names = [tier["name"] for tier in dig(self.sidecar_spec, "tiers", default=[])]
        return {
            "name": names[position] if position < len(names) else f"{position}",
            "storage": storage,
            "shared": bool(named),
            "copies": copies_of(self.snapshot, storage, stated_copies) if named else None,
        }

    def _facts(self, record: Record) -> Facts:
        served, uri = record["served"] or {}, dig(self.spec, "model", "uri")
        own, others = split_arguments(command_line(self.template))
        connector, volumes = connector_of(self.template), dig(self.spec, "kvCacheOffloading", "secondary", default=[])
        images = sorted({server_of(pod["spec"]).get("image", "") for pod in self.pods})
        # Only `serve` has seen the model's config.json, so other weights are another model.
        model = served if served.get("weights") == uri else {"model": uri, "model_digest": uri}
        return {
            "model": model["model"],
            "model_digest": model["model_digest"],
            "tensor_parallel": dig(self.spec, "parallelism", "tensor", default=1),
            "is_fp8": own.get("--kv-cache-dtype", "").startswith("fp8"),
            "block_size": block_fact(connector),
            "arguments": others,
            "vllm": " and ".join(images) or server_of(self.template).get("image") or served.get("vllm"),
            "replicas": self.replicas,
            "cpu_bytes": int(connector.get("cpu_bytes_to_use", 0)),
            "tiers": [self._tier(n, each, record["settings"].get("stated_copies")) for n, each in enumerate(volumes)],
        }

    @cached_property
    def facts(self) -> Facts:
        return self._facts(self.record)

    @cached_property
    def evictions(self) -> list[Eviction]:
        return next(iter(evictions_of(self.spec)), [])

    @cached_property
    def evicts(self) -> bool:
        """While a switch has left a pod on the stock tier, that one still needs its rotation."""
        stock = (layout.rotated_tiers(layout.job_spec_of(pod["spec"])) for pod in self.pods)
        return bool(self.evictions) and not any(stock)

    @property
    def rotates(self) -> bool:
        return bool(self.facts["tiers"]) and not self.evicts

    @property
    def retained_claims(self) -> list[Object]:
        """The shared volumes that no evictor looks after."""
        evicted = [tier["claim"] for tier in dig(self.sidecar_spec, "tiers", default=[])] if self.evicts else []
        return [each for each in self.claims if name_of(each) not in evicted]

    @property
    def needs_retention(self) -> bool:
        return self.rotates or bool(self.retained_claims)
