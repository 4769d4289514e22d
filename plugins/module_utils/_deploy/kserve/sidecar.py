"""What pods carry for the evicting tier, retention and the tier metrics, so that `operate` restarts nothing."""

from __future__ import annotations

import json
from base64 import b64encode
from pathlib import PurePosixPath

from ..._runtime._tier import layout
from ..._runtime.common.objects import Object
from ..cluster.pods import CONTAINER_SECURITY, code_archive, literal

_CODE, _ARCHIVE, _RUN = "/kvtier/code", "kvtier.zip", str(PurePosixPath(layout.PIN_FILE).parent)
CODE_PATH = f"{_CODE}/{_ARCHIVE}"
_CODE_MOUNT = {"name": "kvtier-code", "mountPath": _CODE, "readOnly": True}
_RUN_MOUNT = {"name": "kvtier-run", "mountPath": _RUN}
_RUN_VOLUME = {"name": "kvtier-run", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}


def status_file(tier: str) -> str:
    return f"{_RUN}/eviction-{tier}.json"


def code_name(service: str) -> str:
    return f"{service}-cache-code"


def code_content() -> Object:
    return {"binaryData": {_ARCHIVE: b64encode(code_archive()).decode()}}


def code_volume(service: str) -> Object:
    return {"name": "kvtier-code", "configMap": {"name": code_name(service)}}


def running(module: str, job_spec: Object, image: str, mounts: list[Object]) -> Object:
    """A container that runs one of our modules, in any image that has Python."""
    return {
        "image": image,
        "command": ["python3", "-m", f"kvtier._tier.{module}", literal(json.dumps(job_spec, sort_keys=True))],
        "env": [
            {"name": "PYTHONPATH", "value": CODE_PATH},
            {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"},
        ],
        # No CPU limit: throttling would be measured as the storage's latency.
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "1Gi"}},
        "volumeMounts": [_CODE_MOUNT, *mounts],
        "securityContext": CONTAINER_SECURITY,
    }


def attach(pod: Object, job_spec: Object, image: str) -> None:
    """`job_spec` is described in _tier.layout."""
    state, server = layout.state_name(job_spec["service"]), pod["containers"][0]
    mounts = [
        {"name": f"kv-cache-secondary-{n}", "mountPath": tier["path"]} for n, tier in enumerate(job_spec["tiers"])
    ]
    mounts += [
        {"name": "kvtier-state", "mountPath": layout.STATE_FOLDER, "readOnly": True},
        {**_RUN_MOUNT, "readOnly": True},
    ]
    sidecar = {"name": layout.SIDECAR, **running("exporter", job_spec, image, mounts)}
    sidecar["env"].append(
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "status.podIP"}}}
    )
    sidecar["ports"] = [{"name": layout.SIDECAR, "containerPort": layout.PORT, "protocol": "TCP"}]
    pod["containers"].append(sidecar)
    pod["volumes"] += [
        code_volume(job_spec["service"]),
        {"name": "kvtier-state", "configMap": {"name": state}},
        _RUN_VOLUME,
    ]
    if any(tier["claim"] for tier in job_spec["tiers"]):
        source = {"configMapKeyRef": {"name": state, "key": layout.GENERATION}}
        server["env"].append({"name": layout.GENERATION_VARIABLE, "valueFrom": source})
        server["volumeMounts"] = [_RUN_MOUNT]
        # The server's own word for the generation that it got. A hook that failed would kill it.
        tell = f'echo "${layout.GENERATION_VARIABLE}" > {layout.PIN_FILE} || true'
        server["lifecycle"] = {"postStart": {"exec": {"command": ["sh", "-c", tell]}}}


def give_code(pod: Object, service: str) -> None:
    """For the evicting tier, the server itself gets our code and a place for its status files."""
    pod["volumes"] += [each for each in (code_volume(service), _RUN_VOLUME) if each not in pod["volumes"]]
    pod["containers"][0]["volumeMounts"] = [_CODE_MOUNT, _RUN_MOUNT]
