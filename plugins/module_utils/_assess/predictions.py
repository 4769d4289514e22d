"""Predicts every arm under every load, tries whether the verdict holds when things are varied, and sizes the arms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from .._predict import verdict
from .._predict.arms import Arm
from .._predict.ranges import ranges
from .._predict.replay import Load
from .._predict.simulator import Simulator, Summary, Task
from .._settings.setting import Settings
from .._trace.reuse import Reuse
from .._trace.workload import Workload
from .candidates import Candidate, on_replicas
from .sizing import Sizing, why_unsized

_CPU_FACTORS = (2, 4, 8)


def _entry(candidate: Candidate, load: Load, replicas: int, summary: Summary | None) -> dict[str, Any]:
    predicted = summary and {"basis": candidate.basis, **summary}
    return {"name": candidate.name, "concurrency": load.concurrency, "replicas": replicas, "predicted": predicted}


def _reruns(load: Load, workload: Workload) -> list[Load]:
    """Near the load at which the GPU cache starts to thrash, chance and time decide whether it does."""
    reruns = [replace(load, duration=2 * load.duration)]
    if load.schedule == "agentx" and workload.has_conversations:
        reruns += [replace(load, seed=load.seed + step) for step in (1, 2)]
    return reruns


def _contenders(all_cases: list[verdict.Case]) -> list[str]:
    """The arms that a rerun could choose. Which storage tier wins overturns no verdict, so one stands for all."""
    case, chosen = verdict.deciding(all_cases), verdict.choose(all_cases)
    tiered = [name for name in case.predicted if name.startswith("cpu+") and name not in case.too_slow]
    tiered.sort(key=lambda name: (name == chosen, case.predicted[name]["requests_per_second"]))
    return ["none", "cpu", *tiered[-1:]]


def _flanks(simulator: Simulator, candidates: list[Candidate], replicas: int, loads: list[Load]) -> list[Task]:
    """The ranges need each arm's curve to reach a little beyond the loads that were asked for."""
    tasks: list[Task] = []
    arms = on_replicas(candidates, replicas)
    for each in (each for each in candidates if each.arm):
        known = simulator.by_concurrency(arms[each.name], loads[0])
        lighter, heavier = each.doubt.loads(loads[0].concurrency)[0], each.doubt.loads(loads[-1].concurrency)[1]
        wanted = [heavier] * (heavier > max(known)) + [lighter] * (lighter < min(known))
        tasks += [partial(simulator.sample, arms[each.name], replace(loads[0], concurrency=n)) for n in wanted]
    return tasks


def _replayed_curve(workload: Workload, prompts: list[tuple[int, int]]) -> list[dict[str, float]]:
    ends = {request.prompt.first_block: request.prompt for requests in workload.conversations for request in requests}
    return Reuse((play, ends[block]) for play, block in prompts).curve(workload.block_tokens)


def predict_arms(
    settings: Settings, workload: Workload, candidates: list[Candidate], tiers: Mapping[str, Any]
) -> dict[str, Any]:
    simulator = Simulator(workload)
    loads = [Load(n, settings["duration"], settings["schedule"], settings["seed"]) for n in settings["concurrency"]]
    fleets: dict[int, dict[str, Arm]] = {
        replicas: on_replicas(candidates, replicas) for replicas in settings["replicas"]
    }
    grid = [(replicas, load, name) for replicas, load in product(fleets, loads) for name in fleets[replicas]]
    found = dict(
        zip(grid, simulator.gather([partial(simulator.typical, fleets[r][name], load) for r, load, name in grid]))
    )
    entries = {
        (replicas, load, each): _entry(
            each, load, replicas, found[replicas, load, each.name].summary if each.arm else None
        )
        for replicas, load, each in product(fleets, loads, candidates)
    }
    all_cases = verdict.cases({"arms": list(entries.values()), "tiers": tiers})
    case, contenders = verdict.deciding(all_cases), _contenders(all_cases)
    load, arms = next(each for each in loads if each.concurrency == case.concurrency), fleets[case.replicas]
    reruns, larger = (
        _reruns(load, workload),
        [replace(arms["cpu"], cpu_bytes=settings["cpu_size"] * n) for n in _CPU_FACTORS],
    )

    sizing = None if why_unsized(settings) else Sizing(settings, simulator, candidates, case, load)
    searches = sizing.capacity_tasks() if sizing else []
    checks = [*((arms[name], rerun) for rerun in reruns for name in contenders), *((arm, load) for arm in larger)]
    capacities = simulator.gather([*searches, *(partial(simulator.run, *check) for check in checks)])[: len(searches)]
    searches = sizing.need_tasks(capacities) if sizing else []
    flanks = [task for replicas in fleets for task in _flanks(simulator, candidates, replicas, loads)]
    needs = simulator.gather([*searches, *flanks])[: len(searches)]

    for (replicas, own, each), entry in entries.items():
        if each.arm:
            arm, was_rerun = (
                fleets[replicas][each.name],
                (replicas, own) == (case.replicas, load) and each.name in contenders,
            )
            again = [simulator.run(arm, rerun) for rerun in reruns if was_rerun]
            entry["predicted"]["range"] = ranges(simulator.by_concurrency(arm, own), own.concurrency, again, each.doubt)
    return {
        "arms": list(entries.values()),
        "replayed_hit_ratio_curve": _replayed_curve(
            workload, max((found[case.replicas, load, name].prompts for name in arms), key=len)
        ),
        "cross_checks": {
            "reruns": [
                {
                    "seed": rerun.seed,
                    "seconds": rerun.duration,
                    "arms": [
                        _entry(each, rerun, case.replicas, simulator.run(arms[each.name], rerun))
                        for each in candidates
                        if each.name in contenders
                    ],
                }
                for rerun in reruns
            ],
            "larger_cpu": [{"cpu_bytes": arm.cpu_bytes, "predicted": simulator.run(arm, load)} for arm in larger],
        },
        "sizing": sizing and sizing.describe(needs),
    }
