"""A recommendation as files for those who serve without our roles. They come from what `serve` itself would run."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._inputs.configuration import mount_of
from .._inputs.model.model import Model
from .._inputs.settings.definitions import Settings
from .._inputs.writing import yaml_text
from .._runtime.common import words
from .._runtime.common.errors import UserError
from .._runtime.common.objects import Object
from .cluster.kinds import KINDS
from .cluster.pods import literal
from .kserve import sidecar
from .kserve.isolation import network_policy
from .kserve.manifests import Manifests
from .vllm.service import Service
from .vllm.weights import Weights, find_weights

COMMAND, SERVICE, PATCH, STORAGE = "vllm-serve.sh", "llminferenceservice.yml", "deployment-patch.yml", "storage.yml"
# No argument can hold it.
_REPLICA = "\0"
# Without arguments, vLLM would serve a model of its own choice, with no key.
_HAS_ARGUMENTS = 'test $# -gt 0 || { echo "Move the model and its flags from command to args."; exit 1; }'


def _service(settings: Settings, model: Model, target: str) -> Service:
    """On either target, whichever was assessed. What is not known there gets a name to be corrected."""
    tiers = [
        replace(tier, path=tier.path or f"/mnt/{tier.name}", storage_class=tier.storage_class or tier.name.lower())
        for tier in settings.tiers
    ]
    settings, path = replace(settings, target=target, tiers=tiers), Path(model.source.name)
    name = (path.parent if path.suffix in (".json", ".gz") else path).name
    weights = Weights("folder", f"/models/{name}", None) if target == "host" else Weights("pvc", "models/model", None)
    with suppress(UserError):
        weights = find_weights(settings, model.source)
    return Service(settings.service_name, settings, model, weights, str(settings.arm), settings.replicas[0])


def _comment(*lines: str) -> str:
    return "".join(f"# {' '.join(line.split())}\n" for line in lines if line)


def _caution(service: Service) -> str:
    """Cached KV that meets other weights gives wrong answers."""
    if not service.tiers:
        return ""
    unbounded = " This vLLM never evicts, so the volume fills up." * (not service.evicts)
    return f"Pin the weights' revision, and empty the tier whenever they change.{unbounded}"


def _environment(service: Service) -> dict[str, str]:
    return {name: value for name, value in service.environment("").items() if value or name != "PYTHONPATH"}


def _python_path(code: str) -> str:
    """In front of the one that they have."""
    return f'export PYTHONPATH="{code}${{PYTHONPATH:+:$PYTHONPATH}}"'


def _flags(service: Service, roots: list[str], parents: list[str], status: str) -> list[str]:
    evictions = [service.eviction(tier, parent, status, tier.size) for tier, parent in zip(service.tiers, parents)]
    return ["--tensor-parallel-size", str(service.gpus), *service.arguments(roots, evictions)]


def _command(service: Service) -> str:
    # Not named as a service's folders are, so that no playbook takes it for its own.
    parents = [f"{tier.path}/vllm-kv-cache" for tier in service.tiers]
    folder, weights = service.cache_folder(service.release.version), service.weights
    roots = [f"{parent}/{folder}" + f"-{_REPLICA}" * (not tier.shared) for parent, tier in zip(parents, service.tiers)]
    flags = ["--served-model-name", service.served_name, "--host", "127.0.0.1"]
    flags += ["--revision", weights.revision] if weights.scheme == "hf" and weights.revision else []
    flags += _flags(service, roots, parents, f"eviction-{_REPLICA}.json")
    quoted = [shlex.quote(flag) for flag in flags]
    lines = "".join(f" \\\n  {flag}" if flag.startswith("--") else f" {flag}" for flag in quoted)
    # Within the connector's JSON, which is in single quotes.
    lines = lines.replace(json.dumps(_REPLICA)[1:-1], "'\"${REPLICA:-0}\"'")
    unpack = [
        'here=$(cd "$(dirname "$0")" && pwd)',
        f'sed -n \'s/^ *kvtier.zip: //p\' "$here/{STORAGE}" | base64 -d > "$here/kvtier.zip.$$"',
        'mv "$here/kvtier.zip.$$" "$here/kvtier.zip"',
        _python_path("$here/kvtier.zip"),
    ]
    environment = [f"export {name}={shlex.quote(value)}" for name, value in _environment(service).items()]
    head = _comment(
        f"One replica of {service.replicas:,}, on vLLM {service.release.version} and "
        f"{words.plural(service.gpus, 'GPU')}. "
        f"It needs {words.size(service.memory_bytes)} of RAM, {words.size(service.shm_bytes)} of it as /dev/shm.",
        "Give each replica on a host its own REPLICA number, CUDA_VISIBLE_DEVICES and --port." * (service.replicas > 1),
        _caution(service),
    )
    steps = [
        "set -e",
        *environment,
        *unpack * service.evicts,
        f'exec vllm serve {shlex.quote(weights.place)}{lines} "$@"',
    ]
    return f"#!/bin/sh\n{head}" + "\n".join(steps) + "\n"


def _objects(objects: list[Object]) -> str:
    """With no namespace, and none of the labels by which our playbooks know what is theirs."""
    return "---\n".join(
        yaml_text(
            {"apiVersion": KINDS[each["kind"]].api_version, **each, "metadata": {"name": each["metadata"]["name"]}}
        )
        for each in objects
    )


def _patch(manifests: Manifests, spec: Object) -> Object:
    service, pod = manifests.service, spec["template"]
    server, mounts, volumes = pod["containers"][0], [{"name": "dshm", "mountPath": "/dev/shm"}], list(pod["volumes"])
    for position, each in enumerate(spec.get("kvCacheOffloading", {}).get("secondary", [])):
        claim, name = each["fileSystem"]["pvc"], f"kv-cache-{position}"
        mounts.append({"name": name, "mountPath": mount_of(position)})
        shared = {"persistentVolumeClaim": {"claimName": claim["ref"]["name"]}} if "ref" in claim else None
        volumes.append({"name": name, **(shared or {"ephemeral": {"volumeClaimTemplate": claim}})})
    parents = [mount_of(position) for position in range(len(service.tiers))]
    flags = _flags(service, manifests.roots, parents, sidecar.status_file("tier"))
    steps = [_HAS_ARGUMENTS, "rm -f /dev/shm/vllm_offload_*", *[_python_path(sidecar.CODE_PATH)] * service.evicts]
    # Their own arguments come first, so that they keep their model, port and key, and ours win where both set one.
    steps.append(f'exec vllm serve "$@" {shlex.join(flags)}')
    container = {
        "name": "vllm",
        "command": ["sh", "-c", literal("; ".join(steps)), "vllm"],
        "env": [{"name": name, "value": literal(value)} for name, value in _environment(service).items()],
        "resources": server["resources"],
        "volumeMounts": [*mounts, *server.get("volumeMounts", [])],
    }
    return {
        "spec": {"replicas": service.replicas, "template": {"spec": {"containers": [container], "volumes": volumes}}}
    }


def files(settings: Settings, model: Model) -> dict[str, str]:
    service = _service(settings, model, "openshift")
    manifests = Manifests(service, settings.service_namespace, service.release.version, [])
    spec, companions = manifests.spec(), manifests.companions()
    storage = [each for each in companions if each["kind"] in ("ConfigMap", "PersistentVolumeClaim")]
    own = [
        *(each for each in companions if each["kind"] == "ServiceAccount"),
        {
            "kind": "NetworkPolicy",
            "metadata": manifests.metadata(),
            "spec": network_policy(service.name, is_trial=False),
        },
        {"kind": "LLMInferenceService", "metadata": manifests.metadata(), "spec": spec},
    ]
    notes = (f"Apply {STORAGE} first." * bool(storage), _caution(service))
    patching = (
        f"kubectl patch deployment NAME --patch-file {PATCH}",
        f"It is for vLLM {service.release.version}. Change `vllm` to your container's name. Your `args` stay, and must "
        "start with the model. Every replica restarts.",
    )
    return {
        COMMAND: _command(_service(settings, model, "host")),
        SERVICE: _comment(f"kubectl apply -n NAMESPACE -f {SERVICE}", *notes) + _objects(own),
        PATCH: _comment(*patching, *notes) + yaml_text(_patch(manifests, spec)),
        **({STORAGE: _objects(storage)} if storage else {}),
    }
