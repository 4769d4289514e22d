"""What a service's pods, retention and the controller agree on. This package runs in pods, on Python 3.9 alone.

A shared volume holds `model-<digest>/gen-<time>/<vLLM's files>`. A server keeps the generation that was current when
it started. A node-local volume has no generations: it comes and goes with its pod.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ..common.objects import dig

SIDECAR, PORT = "tiers", 9464
# In the server's environment, and the file in which it says so for the sidecar to tell.
GENERATION_VARIABLE, PIN_FILE = "KVTIER_GENERATION", "/kvtier/run/generation"
# The keys of the service's state, a ConfigMap, and where the sidecar sees them.
GENERATION, SUCCESS, INTERVAL, REST_UNTIL = "generation", "retention_success", "retention_interval", "rest_until"
EVICTING, EVICTING_AT = "evicting", "evicting_at"
STATE_FOLDER = "/kvtier/state"
PROBE_FOLDER = "probe"
STOP = "serving.kserve.io/stop"
# On the pods of retention and purge, with the service's name.
KEEPER = "kvtier.offload/keeps"
MODEL_FOLDER = re.compile(r"model-[0-9a-f]{16}")


def state_name(service: str) -> str:
    return f"{service}-cache-state"


def retention_name(service: str) -> str:
    return f"{service}-retention"


def began(generation: object) -> int | None:
    """None for anything but a generation's name."""
    match = re.fullmatch(r"gen-([0-9]{10})", str(generation))
    return int(match[1]) if match else None


def next_generation(current: object, now: float) -> str:
    """Later than the current one, whatever the clock says."""
    return f"gen-{max(int(now), (began(current) or 0) + 1)}"


def job_spec_of(pod_spec: Mapping[str, Any], name: str = SIDECAR) -> dict[str, Any] | None:
    """What a container of ours was told.

    A sidecar's job spec has the `service`, its model's `folder`, `file_bytes`, and `tiers`: each with its `name`,
    `path`, `bytes` and, if it is shared, its PVC's name as `claim`. An evicting tier also has its `status` file.
    """
    for container in pod_spec.get("containers", []):
        if container["name"] == name:
            try:
                return dict(json.loads(container["command"][-1]))
            except (LookupError, TypeError, ValueError):
                return None
    return None


def rotated_tiers(job_spec: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Those of a sidecar's job spec that do not evict."""
    return [tier for tier in (job_spec or {}).get("tiers", []) if "status" not in tier]


def is_stopped(service: object) -> bool:
    return bool(dig(service, "metadata", "annotations", STOP) == "true")


def claims_of(pod: Mapping[str, Any]) -> set[str]:
    volumes = pod["spec"].get("volumes", [])
    return {each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each}
