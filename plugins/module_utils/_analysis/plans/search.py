"""The search: every set-up roughly on one sample of the trace, and then those that matter on several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import median
from typing import TypeVar

from ..._inputs.configuration import has_storage
from ..simulator.sweeps import Effort
from .figures import LeftOut, Option, Plan, Search, Setup
from .options import Ask, Evaluator

_PILOT, _ROUGH = Effort(1, 1.4, is_final=False), Effort(1, 1.12, is_final=False)
# For plans that are only shown, for those that may lead, and for those that only just do or do not.
_SHOWN, _USUAL, _CLOSE_CALL = Effort(3, 1.1), Effort(7, 1.06), Effort(15, 1.03)
# How far the capacity may be off, from the effort before each round.
_ROUNDS = ((_USUAL, 1.15), (_USUAL, 1.15), (_CLOSE_CALL, 1.06))
_MOST_CONTENDERS = 4
# Below this share of the prefill, what the caches lose is not what holds a set-up back.
_LITTLE_LOST = 0.1
_GAIN = 1.05
# What twice the CPU tier is first guessed to add, and how many sizes are tried in front of storage.
_GROWTH, _MOST_RUNGS = 1.15, 3
Options = dict[Ask, Option]
_Found = TypeVar("_Found")


def _loses_prefixes(option: Option) -> bool:
    found = option.found
    failing = (point for point in found.curve if point.concurrency == found.first_failing_concurrency)
    return any((point.recomputed_share or 0) > _LITTLE_LOST for point in failing)


def _scaled(option: Option, factor: float) -> Option:
    """On a hundred times the replicas, so that a small capacity keeps its fraction."""
    most = round(100 * factor * option.found.max_concurrency)
    found = replace(option.found, max_concurrency=most, at_capacity=None, curve=[])
    return replace(option, found=found, replicas=100 * option.replicas)


class Searcher:
    def __init__(self, evaluator: Evaluator, given: Sequence[Setup], say: Callable[[str], None]) -> None:
        """The `given` set-ups are sized whether or not they matter."""
        self._evaluator, self._planner, self._given, self._say = evaluator, evaluator.planner, given, say
        self._rough: Options = {}
        self.final: Options = {}

    def _grown(self, ask: Ask, sizes: Iterable[int], guess: float) -> Options:
        """Larger CPU tiers, while prefixes are still lost."""
        found = Options()
        for size in sizes:
            found[ask.with_cpu(size)] = option = self._evaluator.settled(ask.with_cpu(size), _ROUGH, guess)
            if option.obstacle or not _loses_prefixes(option):
                break
            guess = _GROWTH * max(guess, option.per_replica)
        return found

    def _shrunk(self, ask: Ask, sizes: Sequence[int], without: Sequence[Option]) -> Options:
        """Smaller CPU tiers in front of storage, while the storage adds something."""
        found, guess = Options(), max(option.per_replica for option in without) or 1
        for size in reversed(sizes):
            rung = ask.with_cpu(size)
            found[rung] = option = self._evaluator.settled(rung, _ROUGH, guess)
            alone = max(each.per_replica for each in without if each.setup.cpu_bytes <= size)
            if option.obstacle not in (None, "too_small") or (
                option.per_replica <= _GAIN * alone and not option.obstacle and len(found) > 1
            ):
                break
            guess = option.per_replica or 1
        return found

    def _tiers(self, none: Option) -> Options:
        server, ram = self._evaluator.servers[none.setup], self._planner.site.ram_for(none.setup, none.fleet)
        model, sizes = server.variant.model, server.variant.cpu_sizes(ram)
        fitting = [size for size in sizes if size < ram] or sizes[:1]
        # Alone, a CPU tier adds only what it holds beyond the GPU cache.
        useful = [size for size in sizes if size * model.geometry.copies_on_gpu > model.headroom.kv_bytes]
        first = Ask(replace(none.setup, arm="cpu", block_size=self._planner.given.block_size))
        found = self._grown(first, useful or fitting[-1:], none.per_replica or 1)
        without = [none, *found.values()]
        # Storage stands in for RAM, so it is tried behind the CPU tiers that were not enough.
        short = [size for size in fitting if size < without[-1].setup.cpu_bytes or _loses_prefixes(without[-1])]
        short = (short or sizes[:1])[-_MOST_RUNGS:] if _loses_prefixes(none) else sizes[:1]
        for name in (name for name, each in server.arms.items() if each.arm and has_storage(name)):
            ask = Ask(replace(first.setup, arm=name))
            if server.obstacles.get(name) == "too_slow":
                continue
            found |= (tried := self._shrunk(ask, short, without))
            best = max(tried.values(), key=lambda option: (not option.obstacle, option.per_replica))
            if not best.obstacle and _loses_prefixes(none) and (tokens := server.faster_block(name)):
                found |= self._shrunk(Ask(replace(ask.setup, block_size=tokens)), [best.setup.cpu_bytes], without)
            if self._may_buy_storage(best, [none, *found.values()]):
                found |= self._shrunk(replace(ask, buys_storage=True), short, without)
        return found

    def _may_buy_storage(self, option: Option, others: Iterable[Option]) -> bool:
        """If it is short of space, and GPUs would be bought otherwise. The report's own disk is only a stand-in."""
        planner, setup = self._planner, option.setup
        tier, settings = planner.site.tier_of(setup), planner.settings
        needed = min(planner.needed(setup, each.per_replica) for each in others if not each.obstacle)
        is_short = option.obstacle == "too_small" or option.found.bottleneck == "storage_size"
        return bool(
            settings.owned and is_short and tier and tier.path != settings.results_dir
        ) and needed > planner.site.slots(setup)

    def _survey(self, servers: Sequence[Setup]) -> Options:
        """From the narrowest replica, while a wider one could take fewer GPUs."""
        evaluator, planner, found = self._evaluator, self._planner, Options()
        wanted = {each.server for each in (*self._given, *filter(None, [planner.current]))}
        best, most_gpus, is_rising = 0.0, float("inf") if planner.settings.peak_concurrency else planner.budget, True
        for setup in servers:
            gpus, server = setup.tensor_parallel, evaluator.servers[setup]
            if found and setup not in wanted and (gpus > most_gpus or not is_rising):
                continue
            guess = best * gpus or server.variant.model.headroom.kv_tokens / max(1, server.evidence.mean_tokens)
            pilot = evaluator.option(Ask(setup), _PILOT, 1, guess)
            none = evaluator.settled(Ask(setup), _ROUGH, pilot.per_replica * 1.15)
            options = {Ask(setup): none, **(self._tiers(none) if _loses_prefixes(none) or setup in wanted else {})}
            found |= options
            most = max(option.per_replica for option in options.values() if not option.obstacle)
            is_rising, best = most / gpus >= best, max(best, most / gpus)
            if most and planner.settings.peak_concurrency:
                most_gpus = min(most_gpus, planner.needed(setup, most) * gpus)
        return found

    def _gather(self, tasks: Sequence[Callable[[], _Found]], what: str) -> list[_Found]:
        done = count(1)
        return self._evaluator.simulator.gather(tasks, lambda: self._say(f"{what}: {next(done)} of {len(tasks)}."))

    def _plans(self, options: Options) -> list[Plan]:
        return [plan for option in options.values() for plan in self._planner.plans_of(option, options.values())]

    def _level(self) -> float:
        """How far the first sample was from the rest."""
        pairs = [(final, self._rough[ask]) for ask, final in self.final.items() if ask in self._rough]
        return median([final.per_replica / rough.per_replica for final, rough in pairs if rough.per_replica] or [1])

    def _known(self) -> Options:
        level = self._level()
        return {ask: _scaled(option, level) for ask, option in self._rough.items()} | self.final

    def _contenders(self, effort: Effort, error: float, is_wanted: Callable[[Setup], bool]) -> list[Ask]:
        """The leader, and those that would lead if they served a little more. A leader with room to spare stands."""
        known = {ask: option for ask, option in self._known().items() if is_wanted(option.setup)}
        planner = replace(self._planner, settings=replace(self._planner.settings, allow_fp8_cache=True))
        plans = {ask: planner.plans_of(option, known.values()) for ask, option in known.items()}

        def leader(changed: Ask | None = None, factor: float = 1) -> Plan | None:
            other = {changed: planner.plans_of(_scaled(known[changed], factor), known.values())} if changed else {}
            return next(iter(planner.ranked(plan for each in (plans | other).values() for plan in each)), None)

        def differs(plan: Plan | None) -> bool:
            return bool(plan and first and (plan.setup, plan.replicas) != (first.setup, first.replicas))

        first, found = leader(), list[Ask]()
        for ask in sorted(known, key=lambda ask: -known[ask].per_replica / ask.setup.tensor_parallel):
            if ask in self.final and self.final[ask].samples >= effort.samples:
                continue
            if first in plans[ask]:
                if effort is not _CLOSE_CALL or differs(leader(ask, 1 / error)) or differs(leader(ask, error)):
                    found.insert(0, ask)
            elif (effort is not _CLOSE_CALL or ask in self.final) and differs(leader(ask, error)):
                found.append(ask)
        return found[:_MOST_CONTENDERS]

    def _shown(self, allowed: Callable[[Setup], bool]) -> Iterator[Ask]:
        """For comparison: each server at its best, and the leading one with each configuration."""
        known = self._known()
        ranked = self._planner.ranked(self._plans(known))
        fitting = {plan.setup for plan in ranked if not (plan.to_buy.ram_bytes or plan.to_buy.storage_bytes)}
        groups: dict[object, list[Ask]] = {}
        for ask in (ask for ask in known if ask.setup in fitting and not ask.buys_storage):
            setup, leader = ask.setup, ranked[0]
            is_leading_case = (setup.model, setup.gpu) == (leader.model, leader.gpu)
            group = setup.server if is_leading_case else (setup.model, setup.gpu, allowed(setup))
            groups.setdefault((group, setup.server == leader.server and setup.arm), []).append(ask)
        for asks in groups.values():
            most = max(known[ask].per_replica / ask.setup.tensor_parallel for ask in asks)
            close = [ask for ask in asks if known[ask].per_replica / ask.setup.tensor_parallel * _GAIN >= most]
            yield next((ask for ask in close if ask in self.final), close[0])

    def _finalise(self, efforts: Mapping[Ask, Effort]) -> None:
        known = self._known()
        wanted = [
            ask for ask, each in efforts.items() if ask not in self.final or self.final[ask].samples < each.samples
        ]
        guesses = [(known.get(ask) or known[Ask(ask.setup.server)]).per_replica for ask in wanted]
        tasks = [partial(self._evaluator.settled, ask, efforts[ask], guess) for ask, guess in zip(wanted, guesses)]
        self.final |= zip(wanted, self._gather(tasks, "Comparing the best on several samples of the trace"))

    def run(self) -> tuple[list[Plan], Search]:
        planner, families = self._planner, dict[tuple[str, str, str], list[Setup]]()
        for setup in sorted(self._evaluator.servers, key=lambda setup: setup.tensor_parallel):
            families.setdefault((setup.model, setup.gpu, setup.kv_cache_dtype), []).append(setup)
        surveys = [partial(self._survey, servers) for servers in families.values()]
        for found in self._gather(surveys, "Searching each model, GPU and KV precision"):
            self._rough |= found

        def allowed(setup: Setup) -> bool:
            return planner.allows(setup.kv_cache_dtype)

        always = [Ask(setup) for setup in (*self._given, *filter(None, [planner.current]))]
        for effort, error in _ROUNDS:
            efforts = dict.fromkeys(self._contenders(effort, error, allowed), effort)
            if effort is _USUAL:
                others = [
                    *self._contenders(_SHOWN, 1, lambda setup: not allowed(setup)),
                    *always,
                    *self._shown(allowed),
                ]
                efforts |= {ask: _SHOWN for ask in others if ask not in efforts}
            self._finalise(efforts)
        ranked = planner.ranked(self._plans(self.final))
        return ranked, Search(
            peak=planner.settings.peak_concurrency,
            gpus_owned=planner.settings.owned,
            setups=len(self._rough | self.final),
            samples=max(option.samples for option in self.final.values()),
            ties=planner.ties(ranked),
            left_out=self._left_out(ranked),
            fleets=planner.fleets(list(self.final.values()), ranked),
        )

    def _left_out(self, ranked: Sequence[Plan]) -> list[LeftOut]:
        server = ranked[0].server
        obstacles = self._evaluator.servers[server].obstacles
        listed, none = {plan.arm for plan in ranked if plan.server == server}, self._rough[Ask(server)].per_replica
        barred = [each for each in self._rough.values() if each.setup.server == server and each.setup.arm not in listed]
        found = {
            each.setup.arm: LeftOut(each.setup.arm, each.obstacle, each.per_replica / none if none else None)
            for each in sorted(barred, key=lambda each: each.per_replica)
            if each.obstacle
        }
        found = {arm: LeftOut(arm, obstacle, None) for arm, obstacle in obstacles.items()} | found
        return [found[arm] for arm in self._evaluator.servers[server].arms if arm in found]
