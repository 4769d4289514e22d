"""Which file tier a running service has, so that it keeps it, and what its servers are asked to prove."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._inputs.settings.definitions import Settings
from ..._runtime._tier.layout import job_spec_of
from ..._runtime._tier.limits import Eviction, evictions_in
from ..._runtime.common.objects import dig
from ..._runtime.common.vllm import flag_value
from .service import Service

Spec = Mapping[str, Any]
_PROOF_TOKENS, _PROOF_SECONDS = 256, 40


def _commands(spec: Spec) -> Iterator[list[str]]:
    yield from spec.get("commands", [])
    for container in dig(spec, "template", "containers", default=[]):
        for variable in container.get("env", []):
            if variable["name"] == "VLLM_ADDITIONAL_ARGS":
                yield shlex.split(variable.get("value", ""))


def _connectors(spec: Spec) -> list[dict[str, Any]]:
    """Of each replica on a host, or the one of a cluster's. Somebody may have edited that beyond reading."""
    with suppress(LookupError, TypeError, ValueError):
        found = filter(None, (flag_value(command, "--kv-transfer-config") for command in _commands(spec)))
        return [json.loads(each)["kv_connector_extra_config"] for each in found]
    return []


def evictions_of(spec: Spec) -> list[list[Eviction]]:
    """For each connector in a host's spec or an LLMInferenceService's, its evicting tiers."""
    return [evictions_in(each) for each in _connectors(spec)]


def file_tier_of(spec: Spec) -> str | None:
    """None if it has no storage tier."""
    if not any(each.get("secondary_tiers") for each in _connectors(spec)):
        return None
    return "evicting" if any(evictions_of(spec)) else "stock"


def as_running(settings: Settings, spec: Spec | None, scheduled: Mapping[str, Any]) -> Settings:
    """A setting that is left out neither switches the tier nor loosens a limit. `scheduled` is retention's job spec."""
    evictions = [each for replica in evictions_of(spec or {}) for each in replica]
    limits = vars(evictions[0]) if evictions else scheduled
    settings = replace(settings, file_tier=settings.file_tier or file_tier_of(spec or {}))
    kept = {f"retention_{key}": limits[key] for key in ("age", "size") if key in limits}
    return replace(settings, **{name: value for name, value in kept.items() if name in settings.play.unset})


def abandoned(running: Spec, wanted: Spec) -> Iterator[str]:
    """Tiers whose files outlast the change, with no evictor left for them. A node-local volume goes with its pod."""
    before, after = ({each.tier for replica in evictions_of(spec) for each in replica} for spec in (running, wanted))
    sidecar = job_spec_of(running.get("template", {})) or {"tiers": []}
    for name in sorted(before - after - {tier["name"] for tier in sidecar["tiers"] if not tier["claim"]}):
        yield f"Nothing evicts the files of tier {name} any more, whatever their age. To erase them, run purge."


def proof_of(service: Service, url: str, eviction: Eviction) -> dict[str, Any]:
    """The job spec of _tier.proof. A hit is of whole files, and the last token is always computed."""
    geometry = service.model.geometry
    files = max(1, min(_PROOF_TOKENS, geometry.max_context - 2) // geometry.block_tokens)
    return {
        "url": url,
        "model": service.served_name,
        "tokens": files * geometry.block_tokens + 1,
        "vocabulary": service.vocabulary,
        "tier": eviction.tier,
        "status": eviction.status,
        "seconds": _PROOF_SECONDS,
    }
