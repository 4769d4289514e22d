"""Predicts one arm: a router, its replicas and their tiers, under one load."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._crossover.costs import Costs
from .._geometry.layout import Geometry
from .._storage.figures import Storage
from .._trace.prefixes import Segment
from .._trace.workload import Workload
from .clock import Clock
from .device import Device, DeviceSpec
from .engine import Engine
from .job import Job, Jobs
from .offload import Offload
from .replay import Load, Replay
from .summary import Served, summarise


@dataclass(frozen=True)
class Arm:
    geometry: Geometry
    costs: Costs
    gpu_bytes: float
    replicas: int = 1
    cpu_bytes: float = 0
    device: DeviceSpec | None = None


@dataclass(frozen=True)
class Prediction:
    summary: dict[str, Any]
    # In the order they were sent, each with its play.
    prompts: list[tuple[int, Segment]]


def device_spec(
    storage: Storage, file_bytes: int, restore_rate: float | None, threads: int, size: int | None, shared: bool
) -> DeviceSpec | None:
    """None unless both directions are known. A rate measured through vLLM replaces fio's."""
    read, write = restore_rate or storage.read_bytes_per_second, storage.write_bytes_per_second
    if not read or not write:
        return None
    # Unless measured, each direction gets half the device's time.
    read_kept = (storage.mixed_read_bytes_per_second or 0) / (storage.read_bytes_per_second or read) or 0.5
    write_kept = (storage.mixed_write_bytes_per_second or 0) / write or 0.5
    # fio rewrites its files, whereas vLLM makes directories and a temporary file for each, and renames it.
    write = file_bytes / (file_bytes / write + storage.metadata_seconds("stat_absent", "create", "rename") / threads)
    return DeviceSpec(
        read_rate=read,
        write_rate=write,
        mixed_read_rate=read * min(1.0, read_kept),
        mixed_write_rate=write * min(1.0, write_kept),
        # A stated tier has only its p99, which nearly every restore meets.
        read_latency=(storage.read_typical_seconds or storage.read_p99_seconds or 0.0)
        + storage.metadata_seconds("open"),
        lookup_seconds_per_file=storage.metadata_seconds("stat"),
        capacity=size or float("inf"),
        shared=shared,
        nodes=storage.nodes_at_once,
    )


def _route(engines: list[Engine], job: Job) -> None:
    """To the replica with the least prefill ahead of this job's first token; of equals, the emptiest."""

    def cost(engine: Engine) -> tuple[float, float]:
        return sum(engine.backlog.values()) - engine.cached_tokens(job), engine.gpu.held_bytes

    (min(engines, key=cost) if len(engines) > 1 else engines[0]).submit(job)


def _served(job: Job) -> Served:
    wait = job.first_token_at - job.sent_at
    return Served(wait, job.request.input_tokens, job.output_tokens, job.gpu_tokens, job.restored_tokens)


def predict(arm: Arm, workload: Workload, load: Load) -> Prediction:
    clock = Clock()
    spec = arm.device and arm.device.serving(arm.replicas)
    devices = [Device(clock, spec) for _replica in range(1 if spec.shared else arm.replicas)] if spec else []
    engines = []
    for replica in range(arm.replicas):
        device = devices[replica % len(devices)] if devices else None
        offload = Offload(clock, arm.geometry, arm.cpu_bytes, device) if arm.cpu_bytes else None
        engines.append(Engine(clock, arm.geometry, arm.costs, arm.gpu_bytes, offload))
    replay = Replay(clock, workload, Jobs(workload, arm.geometry), load, lambda job: _route(engines, job))
    replay.start()
    clock.run()
    clock.now = clock.stop_at
    for device in devices:
        device.settle()
    summary = summarise([_served(job) for job in replay.answered], clock.stop_at - replay.began)
    prompt_tokens = sum(job.request.input_tokens for job in replay.answered)
    summary["reusable_share"] = sum(job.reusable_tokens for job in replay.answered) / max(1, prompt_tokens)
    summary["unfinished"] = replay.in_flight
    waiting_since = min((job.sent_at for job in replay.sent if not job.first_token_at), default=clock.now)
    summary["longest_unfinished_wait_seconds"] = clock.now - waiting_since
    # Over all devices, warm-up included.
    summary["storage"] = (
        {
            "read_bytes": round(sum(device.reads.moved_bytes for device in devices)),
            "written_bytes": round(sum(device.writes.moved_bytes for device in devices)),
            "offered_bytes": round(sum(device.offered_bytes for device in devices)),
            "devices": len(devices),
            "seconds": clock.stop_at,
            "filled": any(device.is_full for device in devices),
        }
        if devices
        else None
    )
    return Prediction(summary, [(job.play, job.request.prompt) for job in replay.sent])
