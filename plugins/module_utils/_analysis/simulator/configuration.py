"""Predicts one configuration: a router, its replicas and their tiers, under one load."""

from __future__ import annotations

import gc
from dataclasses import dataclass
from functools import partial
from math import inf

from ..._inputs.fio.figures import Storage
from ..._inputs.model.layout import KvLayout
from ..._inputs.settings.tiers import Tier
from ..._inputs.summary import Latencies, Served, mean_and_p95, summarise
from ..._inputs.trace.memory import uncollected
from ..._inputs.trace.workload import Workload
from ..._inputs.typed import parts
from ..crossover.costs import Costs
from ..crossover.reads import reads_of
from .bottleneck import bottleneck
from .clock import Clock
from .device import Device, DeviceSpec
from .engine import STEP_PARTS, Engine
from .figures import Predicted, StorageUse, TimeShare, WaitShare
from .footprint import Footprint
from .job import Job, Jobs
from .offload import Mount, Offload
from .replay import Arrivals, Load, Replay
from .volume import Volume


@dataclass(frozen=True)
class Configuration:
    geometry: KvLayout
    costs: Costs
    gpu_bytes: float
    replicas: int = 1
    cpu_bytes: float = 0
    device: DeviceSpec | None = None


@dataclass(frozen=True)
class Prediction:
    summary: Predicted
    # In the order they were sent: each one's play, and the first block of the segment at which it ends.
    prompts: list[tuple[int, int]]
    # Every CPU tier larger than this gives the same prediction.
    ample_cpu_bytes: float


def device_spec(storage: Storage, geometry: KvLayout, restore_rate: float | None, tier: Tier) -> DeviceSpec | None:
    """None unless both directions are known. `restore_rate` is what a calibration read through vLLM."""
    read, write = storage.read_bytes_per_second or restore_rate, storage.write_bytes_per_second
    if not read or not write:
        return None
    # Unless measured, each direction gets half the device's time.
    read_kept = (storage.mixed_read_bytes_per_second or 0) / read or 0.5
    write_kept = (storage.mixed_write_bytes_per_second or 0) / write or 0.5
    file_bytes, release, alone = geometry.file_bytes, geometry.release, inf
    lookup, engine_rate = storage.metadata_seconds("stat"), file_bytes / release.engine_seconds_per_file
    # A calibration's rate includes the lookups.
    restore_rate = restore_rate and restore_rate / max(0.5, 1 - lookup * restore_rate / file_bytes)
    if release.reads_serially:
        # One restore says nothing of what several get together.
        alone = restore_rate or file_bytes / (reads_of(geometry, storage).file_seconds(read) - lookup)
        read, engine_rate = max(read, alone), max(engine_rate, alone)
    elif restore_rate:
        # It is the engine's if the device is faster and it is near the known ceiling.
        if engine_rate / 2 < restore_rate < read and engine_rate < read:
            engine_rate = restore_rate
        else:
            read, engine_rate = restore_rate, max(engine_rate, restore_rate)
    # fio rewrites its files, whereas vLLM makes directories and a temporary file for each, and renames it.
    metadata = storage.metadata_seconds("stat_absent", "create", "rename")
    write = file_bytes / (file_bytes / write + metadata / (tier.read_threads + tier.write_threads))
    return DeviceSpec(
        read_rate=read,
        write_rate=write,
        mixed_read_rate=read * min(1.0, read_kept),
        mixed_write_rate=write * min(1.0, write_kept),
        # A user-supplied tier has only its p99, which nearly every restore meets.
        read_latency=(storage.read_typical_seconds or storage.read_p99_seconds or 0.0)
        + storage.metadata_seconds("open"),
        lookup_seconds_per_file=lookup,
        shared=tier.shared,
        nodes=storage.nodes_at_once,
        engine_rate=engine_rate,
        restore_rate=alone,
    )


def _route(engines: list[Engine], job: Job) -> None:
    """To the replica with the least prefill ahead of this job's first token; of equals, the emptiest."""
    if len(engines) == 1:
        engines[0].submit(job, 0)
        return
    cached = {engine: engine.cached_tokens(job) for engine in engines}
    best = min(engines, key=lambda engine: (sum(engine.backlog.values()) - cached[engine], engine.gpu.held_bytes))
    best.submit(job, cached[best])


def _gap(job: Job) -> float | None:
    return (job.finished_at - job.first_token_at) / (job.output_tokens - 1) if job.output_tokens > 1 else None


def _served(job: Job) -> Served:
    wait, gap = job.first_token_at - job.sent_at, _gap(job)
    return Served(wait, job.request.input_tokens, job.output_tokens, job.gpu_tokens, job.restored_tokens, gap)


class _Fleet:
    """A configuration's replicas and devices."""

    def __init__(self, clock: Clock, arm: Configuration, footprint: Footprint) -> None:
        self.devices, self.volumes, self.engines = list[Device](), list[Volume](), list[Engine]()
        for replica in range(arm.replicas):
            offload = (
                Offload(clock, footprint, arm.cpu_bytes, self._tier(clock, arm, replica)) if arm.cpu_bytes else None
            )
            self.engines.append(Engine(clock, arm.geometry, arm.costs, arm.gpu_bytes, offload))

    def _tier(self, clock: Clock, arm: Configuration, replica: int) -> Mount | None:
        if not (spec := arm.device):
            return None
        sharers = arm.replicas if spec.shared else spec.replicas_per_node
        if not (seat := replica % sharers):
            self.devices.append(Device(clock, spec, min(sharers, arm.replicas - replica)))
        if not (spec.shared and seat):
            self.volumes.append(Volume(spec.capacity * (spec.portion if spec.shared else 1), spec.evicts))
        return Mount(self.devices[-1], seat, self.volumes[-1])

    def totals(self) -> dict[str, float]:
        totals = {name: sum(engine.spent[name] for engine in self.engines) for name in self.engines[0].spent}
        for device in self.devices:
            device.settle()
        for side in ("reads", "writes"):
            queues = [queue for device in self.devices for queue in getattr(device, side)]
            totals[side] = sum(queue.moved_bytes for queue in queues)
            totals[f"busy {side}"] = sum(queue.busy_seconds for queue in queues)
        return {**totals, "offered": sum(volume.offered_bytes for volume in self.volumes)}


def _steady(replay: Replay, now: float) -> Latencies:
    """The latencies once the opening burst is served. Sessions start together, as a service's users do not."""
    jobs = replay.sent[replay.warm_up_requests :]
    opening = [job.first_token_at or now for job in jobs if job.sent_at == replay.began]
    # A burst that takes over half of the replay is overload, and leaves too little else to judge by.
    if len(opening) > 1 and (over := max(opening)) < (replay.began + now) / 2:
        jobs = [job for job in jobs if job.sent_at >= over] or jobs
    mean, p95 = mean_and_p95([(job.first_token_at or now) - job.sent_at for job in jobs])
    gaps = [gap for job in jobs if job.finished_at and (gap := _gap(job)) is not None]
    return Latencies(ttft_mean_seconds=mean, ttft_p95_seconds=p95, inter_token_p95_seconds=mean_and_p95(gaps)[1])


def _summary(arm: Configuration, fleet: _Fleet, replay: Replay, before: dict[str, float], now: float) -> Predicted:
    totals, seconds = fleet.totals(), now - replay.began
    since = {name: max(0.0, total - before[name]) for name, total in totals.items()}
    jobs, replica_seconds = replay.sent[replay.warm_up_requests :], seconds * len(fleet.engines)
    waits = [(job.first_token_at or now) - job.sent_at for job in jobs]
    (mean, p95), waited = mean_and_p95(waits), sum(waits) or inf
    use = StorageUse(
        read_bytes=round(totals["reads"]),
        written_bytes=round(totals["writes"]),
        offered_bytes=round(totals["offered"]),
        devices=len(fleet.volumes),
        seconds=now,
        filled=any(volume.is_full for volume in fleet.volumes),
        evicted_bytes=round(sum(volume.evicted_bytes for volume in fleet.volumes)),
        rewritten_bytes=round(sum(volume.rewritten_bytes for volume in fleet.volumes)),
        read_bytes_per_second=since["reads"] / seconds,
        offered_bytes_per_second=since["offered"] / seconds,
        read_busy_share=min(1.0, since["busy reads"] / replica_seconds),
        write_busy_share=min(1.0, since["busy writes"] / replica_seconds),
    )
    storage, engine_bound = use if fleet.devices else None, arm.device and arm.device.read_rate > arm.device.engine_rate
    time = TimeShare(**{name: min(1.0, since[name] / replica_seconds) for name in STEP_PARTS})
    causes = WaitShare(*(min(1.0, each / waited) for each in (sum(job.storage_seconds for job in jobs), since["room"])))
    prompt_tokens = sum(job.request.input_tokens for job in replay.answered)
    oldest = min((job.sent_at for job in replay.sent if not job.first_token_at), default=now)
    return Predicted(
        **parts(summarise([_served(job) for job in replay.answered], seconds)),
        reusable_share=sum(job.reusable_tokens for job in replay.answered) / max(1, prompt_tokens),
        unfinished=replay.in_flight,
        longest_unfinished_wait_seconds=now - oldest,
        ttft_mean_all_seconds=mean,
        ttft_p95_all_seconds=p95,
        steady=_steady(replay, now),
        preemptions=sum(job.preemptions for job in replay.sent),
        time_share=time,
        wait_share=causes,
        bottleneck=bottleneck(time, causes, storage, bool(arm.cpu_bytes), bool(engine_bound)),
        storage=storage,
    )


def _simulate(arm: Configuration, workload: Workload, load: Load) -> Prediction:
    clock, footprint = Clock(), Footprint(arm.geometry)
    fleet, before = _Fleet(clock, arm, footprint), dict[str, float]()
    replay = (Arrivals if load.session_rate else Replay)(
        clock, workload, Jobs(workload, footprint), load, partial(_route, fleet.engines)
    )
    replay.on_begin = lambda: before.update(fleet.totals())
    replay.start()
    clock.run()
    clock.now = clock.stop_at
    summary = _summary(arm, fleet, replay, before, clock.now)
    ample = max(engine.offload.ample_bytes if engine.offload else inf for engine in fleet.engines)
    return Prediction(summary, [(job.play, job.request.prompt.first_block) for job in replay.sent], ample)


def predict(arm: Configuration, workload: Workload, load: Load) -> Prediction:
    with uncollected():
        found = _simulate(arm, workload, load)
        # A simulation's parts refer to each other. All of them are still in the youngest generation.
        gc.collect(0)
    return found
