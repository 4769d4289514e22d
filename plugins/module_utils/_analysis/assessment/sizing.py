"""Searches for plans, and sizes the configurations as they were given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

from ..._inputs.configuration import evicts, has_storage
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.sizing import ASSUMED_TTFT_SECONDS, MAX_CONCURRENCY
from ..._inputs.trace.workload import Workload
from ..._runtime.common.errors import UserError
from ..plans.candidates import held_bytes
from ..plans.figures import Option, Plan, Search, Setup, Today
from ..plans.options import Ask, Evaluator
from ..plans.ranking import Planner
from ..plans.search import Searcher
from ..plans.site import Site
from ..plans.space import Server, current_variant
from ..simulator import sweeps
from ..simulator.figures import Capacity, Point
from ..simulator.ranges import trace_doubt
from ..simulator.replay import Load
from ..simulator.simulator import Simulator
from .figures import Sizing


class Sized(NamedTuple):
    plans: list[Plan]
    search: Search
    sizing: Sizing


def targets_of(settings: Settings) -> sweeps.Targets:
    return sweeps.Targets(settings.ttft_target or ASSUMED_TTFT_SECONDS, settings.inter_token_target)


def why_unsized(settings: Settings) -> str | None:
    if not settings.sizing:
        return "kvtier_sizing is false"
    if settings.duration < 3 * targets_of(settings).ttft_seconds:
        return "kvtier_duration is under three times the TTFT SLO, too short to see it missed"
    return None


def _current(given: Server, servers: Mapping[Setup, Server]) -> Setup | None:
    settings = given.variant.settings
    if not (today := settings.current) or not (variant := current_variant(given.variant)):
        return None
    if not servers[variant.setup].arms.get(today.arm, (None,))[-1]:
        raise UserError(f"kvtier_current: {today.arm} cannot be predicted. Give its tier a read and a write bandwidth.")
    if today.arm == "none":
        return variant.setup
    return replace(
        variant.setup, arm=today.arm, cpu_bytes=today.cpu_size or settings.cpu_size, block_size=today.block_size
    )


def evaluator_for(
    settings: Settings, simulator: Simulator, workload: Workload, given: Server, servers: Sequence[Server], load: Load
) -> Evaluator:
    by_setup = {server.variant.setup: server for server in servers}
    setup, current = replace(given.variant.setup, block_size=settings.block_size), _current(given, by_setup)
    # With nothing said to be owned: the GPUs of today, or those on which every model fits as often as it was asked for.
    narrowest: dict[tuple[str, str], int] = {}
    for each in sorted(by_setup, key=lambda each: (each.kv_cache_dtype != setup.kv_cache_dtype, each.tensor_parallel)):
        narrowest.setdefault((each.model, each.gpu), each.tensor_parallel)
    usual = max(setup.tensor_parallel, *narrowest.values()) * max(settings.replicas)
    budget = settings.owned or (
        settings.current.replicas * settings.current.tensor_parallel if settings.current else usual
    )
    site = Site(settings, given.evidence.storage)
    planner = Planner(settings, site, setup, current, budget, given.evidence.mean_tokens)
    return Evaluator(simulator, planner, by_setup, load, targets_of(settings), trace_doubt(workload))


def today(evaluator: Evaluator) -> Today | None:
    setup, given = evaluator.planner.current, evaluator.planner.settings.current
    if not (setup and given and given.observed):
        return None
    return Today(*evaluator.replay(setup, given.replicas, given.observed.concurrency))


def _on(replicas: int, option: Option) -> Capacity:
    """In proportion. A load that failed stays above those that did not."""
    found, factor = option.found, replicas / option.replicas

    def scaled(point: Point) -> Point:
        rates = ("requests_per_second", "output_tokens_per_second", "written_bytes_per_second")
        return replace(point, **{name: (rate := getattr(point, name)) and rate * factor for name in rates})

    def load(concurrency: int) -> int:
        is_over = concurrency > found.max_concurrency
        return -(-concurrency * replicas // option.replicas) if is_over else concurrency * replicas // option.replicas

    nearest_last = sorted(found.curve, key=lambda point: -abs((point.concurrency or 0) - found.max_concurrency))
    curve = {load(point.concurrency or 0): scaled(point) for point in nearest_last}
    low, high = found.max_concurrency_range
    return replace(
        found,
        max_concurrency=load(found.max_concurrency),
        max_concurrency_range=(load(low), high and load(high)),
        first_failing_concurrency=found.first_failing_concurrency and load(found.first_failing_concurrency),
        at_capacity=found.at_capacity and scaled(found.at_capacity),
        curve=[replace(curve[each], concurrency=each) for each in sorted(curve) if each],
    )


def _unlimited(evaluator: Evaluator, cpu: Option) -> Option | None:
    """Before GPUs are bought: the most that any tier could give."""
    if not (evaluator.planner.settings.owned and evaluator.planner.settings.peak_concurrency):
        return None
    ask = Ask(replace(cpu.setup, cpu_bytes=sweeps.UNLIMITED_CPU_BYTES))
    return evaluator.option(ask, sweeps.Effort(3, 1.1), cpu.fleet, cpu.per_replica)


def sizing_of(evaluator: Evaluator, options: Mapping[str, Option], replicas: int) -> Sizing:
    """The tiers are sized at the load that is wanted, or at the most that can be served."""
    planner, targets, simulator = evaluator.planner, evaluator.targets, evaluator.simulator
    settings, arms = planner.settings, {name: _on(replicas, option) for name, option in options.items()}
    barred = evaluator.servers[planner.given.server].obstacles
    usable = {name: found.max_concurrency for name, found in arms.items() if name not in barred}
    unlimited = (option := _unlimited(evaluator, options["cpu"])) and _on(replicas, option)
    fleet = planner.site.slots(planner.given) or planner.needed(planner.given, max(usable.values()) / replicas)
    peak, fleet = settings.peak_concurrency, max(fleet, replicas)
    wanted = ceil(peak * replicas / fleet) if peak else evaluator.load.concurrency
    most = max(*usable.values(), unlimited.max_concurrency if unlimited else 0)
    load = replace(evaluator.load, concurrency=min(wanted, most or wanted, MAX_CONCURRENCY))
    tiered = sorted(filter(has_storage, usable), key=lambda name: -usable[name])[:1]
    setups = [options[name].setup for name in ("cpu", *tiered)]
    given = [evaluator.configuration(each, replicas, fleet, planner.site.volume_for(each, fleet)) for each in setups]
    held = partial(held_bytes, settings)
    storage, *cpu = simulator.gather(
        [
            partial(
                sweeps.storage_need,
                simulator,
                given[0],
                load,
                targets,
                held,
                evicts(settings.file_tier, settings.vllm_version),
            ),
            *(partial(sweeps.cpu_need, simulator, each, load, targets) for each in given),
        ]
    )
    return Sizing(
        ttft_target_seconds=targets.ttft_seconds,
        ttft_target_assumed=not settings.ttft_target,
        inter_token_target_seconds=targets.inter_token_seconds,
        replicas=replicas,
        arms=arms,
        max_concurrency_with_unlimited_cpu=unlimited.max_concurrency
        if unlimited and unlimited.first_failing_concurrency
        else None,
        wanted_concurrency=wanted,
        needs_concurrency=load.concurrency,
        storage=storage,
        cpu={setup.arm: need for setup, need in zip(setups, cpu)},
    )


def size(evaluator: Evaluator, replicas: int, say: Callable[[str], None]) -> Sized:
    given, cpu_bytes = evaluator.planner.given, evaluator.planner.settings.cpu_size
    names = [name for name, each in evaluator.servers[given.server].arms.items() if each.arm]
    setups = {name: replace(given, arm=name, cpu_bytes=cpu_bytes) for name in names} | {"none": given.server}
    searcher = Searcher(evaluator, list(setups.values()), say)
    plans, search = searcher.run()
    say("Sizing the tiers.")
    options = {name: searcher.final[Ask(setup)] for name, setup in setups.items()}
    return Sized(plans, search, sizing_of(evaluator, options, replicas))
