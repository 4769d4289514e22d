"""Predicts every configuration, and tries whether the verdict holds when things are varied."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import inf
from typing import NamedTuple

from ..._inputs.configuration import has_storage
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..._inputs.trace.reuse import HitRatio, Reuse
from ..._inputs.trace.workload import Request, Workload
from ..._runtime.common.errors import UserError
from ..crossover.costs import Costs
from ..crossover.figures import CacheTier
from ..plans.candidates import Candidate, on_replicas
from ..simulator import verdict
from ..simulator.configuration import Configuration, Prediction
from ..simulator.figures import Entry, Predicted
from ..simulator.ranges import ranges
from ..simulator.replay import Load, session_seconds
from ..simulator.simulator import Simulator, Task
from .figures import CrossChecks, LargerCpu, Rerun

_CPU_FACTORS = (2, 4, 8)
_MANY_SESSIONS = 256
_RESAMPLES = 6


class Predictions(NamedTuple):
    entries: list[Entry]
    hit_ratio_curve: list[HitRatio]
    cross_checks: CrossChecks
    # The load that decides among them, and its replicas.
    load: Load
    replicas: int


def _entry(candidate: Candidate, load: Load, replicas: int, summary: Predicted | None) -> Entry:
    rate = round(load.concurrency * load.session_rate, 9) or None
    return Entry(candidate.name, load.concurrency, replicas, summary and replace(summary, basis=candidate.basis), rate)


def _loads(settings: Settings, workload: Workload, costs: Costs) -> dict[int, Load]:
    """By their sessions. Those of a rate are what it takes on idle GPUs."""
    load = partial(Load, duration=settings.duration, schedule=settings.schedule, seed=settings.seed)
    if not settings.request_rate:
        return {n: load(n) for n in settings.concurrency}

    def answer_seconds(request: Request) -> float:
        tokens = request.input_tokens
        first = costs.gpu_hit(tokens) if request.after else costs.recompute(tokens)
        return first + request.output_tokens * (costs.alone(1) + costs.decode(tokens))

    seconds, loads = session_seconds(workload, load(1), answer_seconds), dict[int, Load]()
    for rate in settings.request_rate:
        if (sessions := max(round(rate * seconds), max(loads, default=0) + 1)) > MAX_CONCURRENCY:
            raise UserError(
                f"kvtier_request_rate: {rate:g} a second means {sessions:,} sessions of this traffic, and the most is "
                f"{MAX_CONCURRENCY:,}. Assess a part of your replicas, with their share of the rate."
            )
        loads[sessions] = load(sessions, session_rate=rate / sessions)
    return loads


def _reruns(load: Load, workload: Workload) -> list[Load]:
    """Near the load at which the GPU cache starts to thrash, chance and time decide whether it does."""
    reruns = [replace(load, duration=2 * load.duration, max_requests=2 * load.max_requests)]
    if load.schedule == "agentx" and workload.has_conversations:
        reruns += [replace(load, seed=load.seed + step) for step in (1, 2)]
    return reruns


def _contenders(all_cases: list[verdict.Case]) -> list[str]:
    """What a rerun could choose. Which storage tier wins overturns no verdict, so one stands for all."""
    case, chosen = verdict.deciding(all_cases), verdict.choose(all_cases)
    tiered = [name for name in case.predicted if has_storage(name) and name not in case.too_slow]
    tiered.sort(key=lambda name: (name == chosen, case.predicted[name].requests_per_second))
    return ["none", "cpu", *tiered[-1:]]


def _flanks(simulator: Simulator, candidates: list[Candidate], replicas: int, loads: list[Load]) -> list[Task]:
    """The ranges need each configuration's curve to reach a little beyond the loads that were asked for."""
    tasks: list[Task] = []
    arms = on_replicas(candidates, replicas)
    for each in (each for each in candidates if each.arm):
        known = simulator.by_concurrency(arms[each.name], loads[0])
        lighter, heavier = each.doubt.loads(loads[0].concurrency)[0], each.doubt.loads(loads[-1].concurrency)[1]
        wanted = [heavier] * (heavier > max(known)) + [lighter] * (lighter < min(known))
        tasks += [partial(simulator.sample, arms[each.name], replace(loads[0], concurrency=n)) for n in wanted]
    return tasks


def _replayed_curve(workload: Workload, prompts: list[tuple[int, int]]) -> list[HitRatio]:
    ends = {request.prompt.first_block: request.prompt for requests in workload.conversations for request in requests}
    return Reuse((play, ends[block]) for play, block in prompts).curve(workload.block_tokens)


class _Grid:
    """Every configuration under every load that was asked for."""

    def __init__(
        self, settings: Settings, simulator: Simulator, candidates: list[Candidate], loads: dict[int, Load]
    ) -> None:
        self._simulator, self._candidates, self._loads = simulator, candidates, loads
        self._fleets = {replicas: on_replicas(candidates, replicas) for replicas in settings.replicas}
        tasks = {
            (replicas, n, name): partial(simulator.typical, arm, load)
            for (replicas, arms), (n, load) in product(self._fleets.items(), self._loads.items())
            for name, arm in arms.items()
        }
        self._found: dict[tuple[int, int, str], Prediction] = dict(zip(tasks, simulator.gather(list(tasks.values()))))
        self.entries = [
            _entry(each, load, replicas, self._found[replicas, n, each.name].summary if each.arm else None)
            for replicas, (n, load), each in product(self._fleets, self._loads.items(), candidates)
        ]

    def load(self, case: verdict.Case) -> Load:
        return self._loads[case.concurrency]

    def most_prompts(self, case: verdict.Case) -> list[tuple[int, int]]:
        return max((self._found[case.replicas, case.concurrency, name].prompts for name in case.predicted), key=len)

    def is_settled(self, case: verdict.Case) -> bool:
        """Chance evens out among so many sessions, and time changes little once even the CPU tier has overflowed."""
        cpu = self._found[case.replicas, case.concurrency, "cpu"]
        return case.concurrency >= _MANY_SESSIONS and cpu.ample_cpu_bytes == inf

    def flank_tasks(self) -> list[Task]:
        loads = list(self._loads.values())
        return [task for n in self._fleets for task in _flanks(self._simulator, self._candidates, n, loads)]

    def resample_tasks(self, case: verdict.Case) -> dict[str, Task]:
        """Short replays, since they are compared only with each other."""
        load = replace(self.load(case), max_requests=max(1000, 2 * case.concurrency), is_resampled=True)

        def resamples(arm: Configuration) -> list[Predicted]:
            return [self._simulator.run(arm, replace(load, seed=load.seed + n)) for n in range(_RESAMPLES)]

        return {name: partial(resamples, arm) for name, arm in self._fleets[case.replicas].items()}

    def with_range(self, entry: Entry, resamples: Sequence[Predicted]) -> Entry:
        if not entry.predicted:
            return entry
        doubt = next(each.doubt for each in self._candidates if each.name == entry.name)
        curve = self._simulator.by_concurrency(self._fleets[entry.replicas][entry.name], self._loads[entry.concurrency])
        span = ranges(
            {**curve, entry.concurrency: entry.predicted}, entry.concurrency, resamples, doubt, entry.request_rate or 0
        )
        return replace(entry, predicted=replace(entry.predicted, range=span))


class _CrossChecks:
    """The deciding load again: for longer, with other seeds, and with more CPU memory."""

    def __init__(
        self,
        simulator: Simulator,
        candidates: list[Candidate],
        cases: list[verdict.Case],
        load: Load,
        reruns: list[Load],
    ) -> None:
        self._simulator, self._load, self._reruns = simulator, load, reruns
        self._replicas = verdict.deciding(cases).replicas
        self._arms = on_replicas(candidates, self._replicas)
        self._contenders = [each for each in candidates if each.name in _contenders(cases)]

    def _rerun(self, candidate: Candidate, load: Load) -> Entry:
        return _entry(candidate, load, self._replicas, self._simulator.run(self._arms[candidate.name], load))

    def _larger_cpu(self) -> list[LargerCpu]:
        """In turn, since a tier that never fills stands for all larger ones."""
        cpu = self._arms["cpu"]
        larger = [replace(cpu, cpu_bytes=cpu.cpu_bytes * factor) for factor in _CPU_FACTORS]
        return [LargerCpu(arm.cpu_bytes, self._simulator.run(arm, self._load)) for arm in larger]

    def tasks(self) -> list[Task]:
        return [self._larger_cpu, *(partial(self._rerun, each, n) for n in self._reruns for each in self._contenders)]

    def describe(self) -> CrossChecks:
        reruns = [
            Rerun(load.seed, load.duration, [self._rerun(arm, load) for arm in self._contenders])
            for load in self._reruns
        ]
        return CrossChecks(reruns, self._larger_cpu())


def predict_arms(
    settings: Settings,
    simulator: Simulator,
    workload: Workload,
    candidates: list[Candidate],
    tiers: Mapping[str, CacheTier],
) -> Predictions:
    grid = _Grid(settings, simulator, candidates, _loads(settings, workload, on_replicas(candidates, 1)["none"].costs))
    all_cases = verdict.cases(grid.entries, tiers)
    case = verdict.deciding(all_cases)
    reruns = [] if grid.is_settled(case) else _reruns(grid.load(case), workload)
    checks = _CrossChecks(simulator, candidates, all_cases, grid.load(case), reruns)
    # A trace without conversations has its reuse in its order, and so many requests that chance hardly counts.
    resampling = grid.resample_tasks(case) if workload.has_conversations else {}
    resamples = dict(zip(resampling, simulator.gather([*resampling.values(), *checks.tasks(), *grid.flank_tasks()])))
    cross_checks = checks.describe()
    entries = [grid.with_range(entry, resamples.get(entry.name, ())) for entry in grid.entries]
    curve = _replayed_curve(workload, grid.most_prompts(case))
    return Predictions(entries, curve, cross_checks, grid.load(case), case.replicas)
