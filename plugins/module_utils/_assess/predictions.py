"""Predicts every arm under every load, and then tries whether the verdict holds when things are varied."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from .._crossover.curves import Curves
from .._predict.arms import Arm, device_spec, predict
from .._predict.replay import Load
from .._results import verdict
from .._settings.setting import Settings
from .._storage.figures import Storage
from .._trace.prefixes import Segment
from .._trace.reuse import Reuse
from .._trace.workload import Workload
from .inputs import Inputs

_CPU_FACTORS = (2, 4, 8)


class _Candidate(NamedTuple):
    name: str
    basis: str
    # None if its tier lacks figures.
    arm: Arm | None


def _candidates(settings: Settings, storage: Mapping[str, Storage], cpu: Arm, curves: Curves) -> list[_Candidate]:
    """From the simplest to run."""
    basis = curves.costs.basis
    candidates = [_Candidate("none", basis, replace(cpu, cpu_bytes=0)), _Candidate("cpu", basis, cpu)]
    # vLLM 0.24.0 logs an S3 tier's keys, so that is never one to serve from.
    for tier in (each for each in settings["tiers"] if not each["s3"]):
        name, threads = tier["name"], tier["read_threads"] + tier["write_threads"]
        device = device_spec(
            storage[name], curves.geometry.file_bytes, curves.restore_rate(name), threads, tier["size"], tier["shared"]
        )
        arm = replace(cpu, device=device) if device else None
        candidates.append(_Candidate(f"cpu+{name}", "stated" if storage[name].source == "stated" else basis, arm))
    return candidates


def _replay(
    candidates: list[_Candidate], workload: Workload, load: Load, replicas: int
) -> tuple[list[dict[str, Any]], list[tuple[int, Segment]]]:
    """An entry for each arm, and the prompts of the one that got furthest."""
    entries, prompts = [], []
    for name, basis, arm in candidates:
        prediction = arm and predict(replace(arm, replicas=replicas), workload, load)
        summary = prediction and {"basis": basis, **prediction.summary}
        entries.append({"name": name, "concurrency": load.concurrency, "replicas": replicas, "predicted": summary})
        prompts.append(prediction.prompts if prediction else [])
    return entries, max(prompts, key=len)


def predict_arms(
    settings: Settings, inputs: Inputs, storage: Mapping[str, Storage], curves: Curves, tiers: Mapping[str, Any]
) -> dict[str, Any]:
    workload = inputs.workload
    cpu = Arm(curves.geometry, curves.costs, inputs.model.headroom.kv_bytes, cpu_bytes=settings["cpu_size"])
    candidates = _candidates(settings, storage, cpu, curves)
    loads = {n: Load(n, settings["duration"], settings["schedule"], settings["seed"]) for n in settings["concurrency"]}
    replays = {
        (concurrency, replicas): _replay(candidates, workload, loads[concurrency], replicas)
        for replicas, concurrency in product(settings["replicas"], loads)
    }
    arms = [entry for entries, _prompts in replays.values() for entry in entries]
    case = verdict.deciding(verdict.cases({"arms": arms, "tiers": tiers}))
    load = loads[case.concurrency]
    # Near the load at which the GPU cache starts to thrash, chance and time decide whether it does.
    reruns = [replace(load, duration=2 * load.duration)]
    if load.schedule == "agentx" and workload.has_conversations:
        reruns += [replace(load, seed=load.seed + step) for step in (1, 2)]
    larger = [replace(cpu, cpu_bytes=cpu.cpu_bytes * factor, replicas=case.replicas) for factor in _CPU_FACTORS]
    return {
        "arms": arms,
        "replayed_hit_ratio_curve": Reuse(replays[case.concurrency, case.replicas][1]).curve(workload.block_tokens),
        "cross_checks": {
            "reruns": [
                {
                    "seed": each.seed,
                    "seconds": each.duration,
                    "arms": _replay(candidates, workload, each, case.replicas)[0],
                }
                for each in reruns
            ],
            "larger_cpu": [
                {"cpu_bytes": arm.cpu_bytes, "predicted": predict(arm, workload, load).summary} for arm in larger
            ],
        },
    }
