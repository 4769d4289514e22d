"""Finds what one set-up serves, on as many of its replicas as are worth simulating."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil, inf

from ..._inputs.configuration import has_storage
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..simulator import sweeps
from ..simulator.configuration import Configuration
from ..simulator.figures import Predicted
from ..simulator.ranges import capacity_range
from ..simulator.replay import SETTLED_SECONDS, Load
from ..simulator.simulator import Simulator
from ..simulator.sweeps import Effort, Targets
from .candidates import held_bytes
from .figures import Option, Setup
from .ranking import Planner
from .space import GIB, Server

# With fewer sessions than this, chance decides a replay. With more, further replicas only take longer to simulate.
_ENOUGH_SESSIONS = 48
_LARGEST_VOLUME = 2**60


@dataclass(frozen=True)
class Ask:
    setup: Setup
    # Whether its volume may be larger than there is room for.
    buys_storage: bool = False

    def with_cpu(self, size: int) -> Ask:
        return replace(self, setup=replace(self.setup, cpu_bytes=size))


@dataclass(frozen=True)
class Evaluator:
    simulator: Simulator
    planner: Planner
    servers: Mapping[Setup, Server]
    load: Load
    targets: Targets
    # How many times its capacity may be off, because the trace is a sample of the traffic.
    trace_error: float

    def _server(self, setup: Setup) -> Server:
        server = self.servers[setup.server]
        is_other = setup.block_size and setup.block_size != server.variant.settings.block_size
        return server.with_block(setup.block_size or 0) if is_other else server

    def configuration(self, setup: Setup, replicas: int, fleet: int, volume: float) -> Configuration:
        """`replicas` stand for a fleet, with which they share a node's device or the shared one."""
        server = self._server(setup)
        arm = server.arms[setup.arm].arm
        if arm is None:
            raise ValueError(f"{setup.arm} has no figures")
        arm = replace(arm, replicas=replicas, cpu_bytes=setup.cpu_bytes)
        if not (device := arm.device):
            return arm
        sharers = fleet if device.shared else min(fleet, self.planner.site.per_node(setup))
        device = replace(
            device,
            capacity=held_bytes(self.planner.settings, volume),
            portion=min(1, replicas / sharers),
            replicas_per_node=1 if device.shared else sharers,
        )
        return replace(arm, device=device)

    def _obstacle(self, setup: Setup, fleet: int, volume: float) -> str | None:
        server, site = self._server(setup), self.planner.site
        model, tier = server.variant.model, site.tier_of(setup)
        if setup.arm == "none" or setup.arm in server.obstacles:
            return server.obstacles.get(setup.arm)
        # The tiers are inclusive, so a volume adds only what it holds beyond the caches in front of it.
        in_front = max(setup.cpu_bytes, model.headroom.kv_bytes / model.geometry.copies_on_gpu)
        if tier and held_bytes(self.planner.settings, volume) / (fleet if tier.shared else 1) <= in_front:
            return "too_small"
        sizes = server.variant.cpu_sizes(site.ram_for(setup, fleet))
        if setup == self.planner.current or setup.cpu_bytes in sizes:
            return None
        return (
            "short_cpu"
            if setup.cpu_bytes < model.geometry.longest_prompt_bytes
            else "large_cpu"
            if setup.cpu_bytes > sizes[-1]
            else None
        )

    def room(self, ask: Ask, fleet: int) -> float:
        return inf if ask.buys_storage else self.planner.site.volume_for(ask.setup, fleet)

    def obstacle(self, ask: Ask, fleet: int) -> str | None:
        return self._obstacle(ask.setup, fleet, self.room(ask, fleet))

    def _replicas(self, fleet: int, per_replica: float) -> int:
        serving = max(1, fleet - self.planner.settings.spare_replicas)
        return min(serving, ceil(_ENOUGH_SESSIONS / per_replica)) if per_replica else 1

    def _at(self, replicas: int, per_replica: float) -> Load:
        return replace(self.load, concurrency=min(MAX_CONCURRENCY, max(1, round(replicas * per_replica))))

    def _volume(self, ask: Ask, fleet: int, replicas: int, load: Load) -> int:
        """The smallest that keeps the gain, in whole GiB, and within what there is room for."""
        room = self.room(ask, fleet)

        def replay(volume: float) -> Predicted:
            return self.simulator.sample(self.configuration(ask.setup, replicas, fleet, volume), load)

        tier, settings = self.planner.site.tier_of(ask.setup), self.planner.settings
        portion = replicas / fleet if tier and tier.shared else 1
        volume = sweeps.smallest_volume(replay, room, lambda size: held_bytes(settings, size) * portion)
        while volume < room and self._obstacle(ask.setup, fleet, volume) == "too_small" and volume < _LARGEST_VOLUME:
            volume = min(room, 2 * volume)
        return int(volume // GIB * GIB or volume)

    def option(self, ask: Ask, effort: Effort, fleet: int, guess: float) -> Option:
        """`guess` is the sessions that a replica may serve. Only a final effort makes a volume smaller."""
        setup, replicas = ask.setup, self._replicas(fleet, guess)
        server, load, volume = self._server(setup), self._at(replicas, guess), self.room(ask, fleet)
        load = (
            load
            if effort.is_final
            else replace(load, duration=min(load.duration, max(SETTLED_SECONDS, 3 * self.targets.ttft_seconds)))
        )
        if effort.is_final and has_storage(setup.arm) and not self.obstacle(ask, fleet):
            volume = self._volume(ask, fleet, replicas, load)
        arm, candidate = self.configuration(setup, replicas, fleet, volume), server.arms[setup.arm]
        doubt = candidate.doubt.widened(self.trace_error, is_ttft_too=False)
        margins = candidate.doubt.margins(self.targets) if effort.is_final else None
        found = sweeps.capacity(self.simulator, arm, load, self.targets, effort, margins)
        found = replace(found, basis=candidate.basis, max_concurrency_range=capacity_range(found, self.targets, doubt))
        there, device = found.at_capacity, arm.device
        if volume == inf:
            sharers = fleet if device and device.shared else 1
            volume = (there.written_bytes_per_second or 0) * (there.seconds or 0) * sharers / replicas if there else 0
        return Option(
            setup=setup,
            found=found,
            replicas=replicas,
            fleet=fleet,
            is_limited_to_fleet=bool(device and (device.shared or fleet < self.planner.site.per_node(setup))),
            volume_bytes=int(volume),
            samples=effort.samples,
            is_cut_short=bool(there and round(there.seconds or 0) < min(round(load.duration), SETTLED_SECONDS)),
            watts=server.variant.settings.gpu_watts,
            obstacle=self.obstacle(ask, fleet),
        )

    def settled(self, ask: Ask, effort: Effort, guess: float) -> Option:
        """What a replica serves depends on how many there are, and the other way round."""
        tried: dict[int, Option] = {}
        fleet = self.planner.needed(ask.setup, guess)
        while fleet not in tried and len(tried) < 3:
            tried[fleet] = option = self.option(ask, effort, fleet, guess)
            needed = self.planner.needed(ask.setup, option.per_replica)
            is_alike = self._replicas(needed, guess) == option.replicas and not option.is_limited_to_fleet
            fleet = fleet if is_alike else needed
        enough = [each for each in tried.values() if self.planner.needed(ask.setup, each.per_replica) <= each.fleet]
        return min(enough, key=lambda each: each.fleet) if enough else tried[max(tried)]

    def replay(self, setup: Setup, fleet: int, concurrency: int) -> tuple[int, Predicted]:
        """A fleet under one load: the replicas that were simulated, and their figures."""
        replicas = min(fleet, ceil(4 * _ENOUGH_SESSIONS * fleet / concurrency))
        arm = self.configuration(setup, replicas, fleet, self.planner.site.volume_for(setup, fleet))
        load = self._at(replicas, concurrency / fleet)
        drawn = [self.simulator.sample(arm, replace(load, sample=sample)) for sample in range(3)]
        return replicas, sorted(drawn, key=self.targets.strain)[1]
