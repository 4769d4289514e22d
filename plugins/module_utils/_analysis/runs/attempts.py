"""A run's measured stages. A step that failed is tried again, and every attempt stays in the raw results."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._inputs.configuration import evicts
from ..._inputs.settings import traffic
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.setting import declared_in
from ..._inputs.typed import typed
from ..crossover.calibration import VERSION
from .raw_results import BENCHMARK, Run
from .trial import Attempt

CALIBRATION_FILE = "calibration.json"
_SYNTHETIC = declared_in(traffic.SyntheticSettings)
_SERVED = ("target", "model", "tensor_parallel", "kv_cache_dtype", "block_size", "gpu", "gpu_memory_utilization")
_LOAD = ("trace", "workload", "duration", "seed", "schedule", "max_pause", *(each.name for each in _SYNTHETIC))
_SERVER = ("weights", "model_revision", "vllm_args", "vllm_env", "vllm_image", "gpu_node_selector", "server_cpus")


def attempts(run: Run, kind: str) -> list[Attempt]:
    """Each step's are in order."""
    return sorted((typed(Attempt, stage.output) for stage in run.stages(kind).values()), key=lambda each: each.attempt)


def latest(tried: list[Attempt]) -> list[Attempt]:
    return list({each.name: each for each in tried}.values())


def finished(run: Run, kind: str) -> list[Attempt]:
    return [each for each in latest(attempts(run, kind)) if not each.error]


def is_resumed(settings: Settings) -> bool:
    """Whether the run has been on the GPUs before, and so may still hold some."""
    return bool(settings.run_id and Run(settings.run_dir).read(BENCHMARK))


def assessed_inputs(settings: Settings, kind: str) -> dict[str, Any]:
    """The settings of `assess` that a measurement depends on. Concurrency and replicas may be added to."""
    names = (*_SERVED, "vllm_version", "max_context", "cpu_size", *(_LOAD if kind == "trial" else ()))
    keys = ("path", "storage_class", "shared", "size", "read_threads", "write_threads")
    return {
        **settings.variables(names),
        **{f"kvtier_tiers {tier.name} {key}": getattr(tier, key) for tier in settings.tiers for key in keys},
    }


def measured_inputs(settings: Settings, kind: str) -> dict[str, Any]:
    place = {"host": settings.play.host, "kvtier_cluster": settings.cluster}
    is_evicting = evicts(settings.file_tier, settings.vllm_version)
    tier = {"kvtier_file_tier": "evicting" if is_evicting else "stock"} if settings.tiers else {}
    limits = settings.variables(("retention_age", "retention_size")) if tier and is_evicting and kind == "trial" else {}
    return {**assessed_inputs(settings, kind), **place, **settings.variables(_SERVER), **tier, **limits}


def with_measured_tier(settings: Settings) -> Settings:
    """Unless the setting says otherwise, a run goes on with the file tier that it began with."""
    run = Run(settings.run_dir)
    stages = (stage for kind in ("calibration", "trial") for stage in run.stages(kind).values())
    used = next((stage.inputs.get("kvtier_file_tier", "stock") for stage in stages if not stage.output["error"]), None)
    return replace(settings, file_tier=settings.file_tier or used)


def calibration_document(run: Run) -> dict[str, Any] | None:
    """The first calibration gives what does not depend on the storage tier."""
    done = sorted(finished(run, "calibration"), key=lambda each: not each.decode)
    if not done:
        return None
    shared = ("recompute", "gpu", "cpu")
    rows = done[0].ttft + [row for each in done[1:] for row in each.ttft if row["source"] not in shared]
    return {"version": VERSION, **done[0].identity, "ttft": rows, "decode": done[0].decode}


def as_measured(settings: Settings) -> Settings:
    """The settings to assess a run with: its own calibration takes the place of estimates. Others are refused."""
    run = Run(settings.run_dir)
    calibrations = finished(run, "calibration")
    for each in (*calibrations, *finished(run, "trial")):
        run.has_measured(each.stage, assessed_inputs(settings, each.kind))
    if not calibrations or not (run.folder / CALIBRATION_FILE).exists():
        return settings
    return replace(
        settings,
        calibration=str(run.folder / CALIBRATION_FILE),
        gpu_kv_tokens=calibrations[0].gpu_tokens or settings.gpu_kv_tokens,
        max_context=calibrations[0].asked.max_context,
    )
