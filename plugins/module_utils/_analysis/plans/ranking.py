"""Turns what set-ups serve into plans, and puts the best first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil

from ..._inputs.settings.definitions import Settings
from ..._inputs.typed import parts
from ..simulator.figures import Capacity, Point
from ..simulator.ranges import at_load
from ..simulator.verdict import THROUGHPUT_MARGIN
from . import money
from .figures import Fleet, Option, Plan, Setup, ToBuy
from .site import Site

# Costs this close are the same, so the simpler plan wins.
_SAME_COST = 1.02


def is_tie(*capacities: int) -> bool:
    return 0 < max(capacities) <= THROUGHPUT_MARGIN * min(capacities)


def fleet_of(found: Capacity, simulated: int, gpus: int, owned: int, peak: int, spare: int = 0) -> Fleet:
    """`simulated` replicas of `gpus` each served what was found, and there is room for `owned` of them."""
    low, high = found.max_concurrency_range

    def served(concurrency: int) -> int:
        return concurrency * max(0, owned - spare) // simulated

    def needed(concurrency: int) -> int | None:
        return (ceil(peak * simulated / concurrency) + spare) * gpus if concurrency else None

    return Fleet(
        capacity=served(found.max_concurrency),
        capacity_range=(served(low), high and served(high)),
        gpus_needed=needed(found.max_concurrency),
        gpus_needed_range=((1 + spare) * gpus if high is None else needed(high), needed(low)),
    )


@dataclass(frozen=True)
class Planner:
    settings: Settings
    site: Site
    # The settings as given, and the service of today.
    given: Setup
    current: Setup | None
    # The GPUs that a plan may take when there is no peak.
    budget: int
    mean_input_tokens: float

    def allows(self, kv_cache_dtype: str) -> bool:
        """fp8 can change answers, so it leads only for a user who asked for it, or already runs it."""
        in_use = (self.settings.kv_cache_dtype, self.current and self.current.kv_cache_dtype)
        return self.settings.allow_fp8_cache or kv_cache_dtype in ("auto", *in_use)

    def _counts(self) -> list[int]:
        """Those that the user typed."""
        return [] if "replicas" in self.settings.play.unset else self.settings.replicas

    def available(self, setup: Setup) -> int:
        """The replicas that there are GPUs for."""
        most = self.site.slots(setup) or self.budget // setup.tensor_parallel
        return max((count for count in self._counts() if count <= most), default=0) if self._counts() else most

    def needed(self, setup: Setup, per_replica: float) -> int:
        if not (peak := self.settings.peak_concurrency) or not per_replica:
            return self.available(setup) or min(self._counts(), default=1)
        # Rounding must not cost a replica.
        least = ceil(peak / per_replica - 1e-9) + self.settings.spare_replicas
        return min((count for count in self._counts() if count >= least), default=max(self._counts(), default=least))

    def plan(self, option: Option, replicas: int) -> Plan:
        settings, setup, found = self.settings, option.setup, option.found
        tier, (low, high), peak = self.site.tier_of(setup), found.max_concurrency_range, settings.peak_concurrency

        def served(concurrency: int = found.max_concurrency, down: int = 0) -> int:
            return concurrency * max(0, replicas - down) // option.replicas

        there, load = found.at_capacity or Point(requests_per_second=0), min(served(), peak or served())
        points = {point.concurrency or 1: point for point in found.curve if point.meets}
        points[found.max_concurrency or 1] = there

        def daily(rate: str) -> float:
            """At the peak, or else at the plan's capacity. Each session goes faster under a lighter load."""
            each = {sessions: (getattr(point, rate) or 0) / sessions for sessions, point in points.items()}
            return at_load(each, load * option.replicas // replicas) * load * settings.busy_hours * 3600

        written, output = daily("written_bytes_per_second"), daily("output_tokens_per_second")
        tokens = output + daily("requests_per_second") * self.mean_input_tokens
        costs = money.monthly_costs(settings, option, tier, replicas, written)
        cost, days = money.total(settings, costs), money.HOURS_A_MONTH / 24
        nodes, to_buy = self.site.place(setup, replicas, option.volume_bytes)
        is_current = bool(settings.current and (setup, replicas) == (self.current, settings.current.replicas))
        return Plan(
            **parts(setup),
            gpus=replicas * setup.tensor_parallel,
            replicas=replicas,
            storage_bytes=option.volume_bytes,
            capacity=served(),
            capacity_range=(served(low), high and served(high)),
            capacity_with_one_down=served(down=1),
            meets_targets=served(down=settings.spare_replicas) >= (peak or 1),
            fits=is_current or to_buy == ToBuy(),
            may_lead=not option.obstacle and self.allows(setup.kv_cache_dtype),
            is_current=is_current,
            cost_per_month=cost,
            cost_per_million_tokens=cost / (tokens * days / 1e6) if cost is not None and tokens else None,
            cost_per_million_output_tokens=cost / (output * days / 1e6) if cost is not None and output else None,
            costs=costs,
            to_buy=ToBuy() if is_current else to_buy,
            nodes=nodes,
            is_shared=bool(tier and tier.shared),
            written_bytes_per_day=round(written),
            worn_bytes_per_year=round(money.rated_bytes(tier, written) / money.RATED_YEARS),
            ttft_p95_seconds=there.ttft_p95_seconds,
            inter_token_p95_seconds=there.inter_token_p95_seconds,
            bottleneck=found.bottleneck,
            basis=found.basis,
            cut_short=option.is_cut_short,
        )

    def plans_of(self, option: Option, options: Iterable[Option]) -> list[Plan]:
        """On the replicas that the peak takes; and where those are more than there is room for, on all that fit."""
        setup, credited = option.setup, option.per_replica
        for other in options:
            is_simpler = other.setup in (setup.server, replace(setup.server, arm="cpu", cpu_bytes=setup.cpu_bytes))
            if is_simpler and not other.obstacle and other.per_replica * THROUGHPUT_MARGIN >= option.per_replica:
                credited = min(credited, other.per_replica or credited)
        room = self.available(setup) if self.site.slots(setup) else 0
        # A gain that ties with a simpler set-up saves no replica, unless that one would have to be bought.
        needed, least = self.needed(setup, credited), self.needed(setup, option.per_replica)
        needed = max(least, min(needed, room or needed))
        counts = {needed, min(needed, room or needed)}
        counts = {min(count, option.fleet) for count in counts} if option.is_limited_to_fleet else counts
        plans = [self.plan(option, count) for count in sorted(counts) if not option.obstacle]
        if self.settings.current and setup == self.current:
            today = self.plan(option, self.settings.current.replicas)
            plans = [today, *(plan for plan in plans if plan != today)]
        return plans

    def _price(self, plan: Plan) -> tuple[float, ...]:
        """Costs rank plans only once the GPUs have a price, since those are most of any."""
        return (plan.gpus * (plan.costs.gpus is None), plan.cost_per_month or 0)

    def _order(self, plan: Plan) -> tuple[float, ...]:
        if not (self.settings.peak_concurrency and plan.meets_targets):
            return (1, not plan.meets_targets, not plan.fits, -plan.capacity, plan.tiers)
        buys = 2 if plan.to_buy.gpus else int(not plan.fits)
        return (0, buys, *self._price(plan), plan.gpus, plan.ram_bytes, plan.all_storage_bytes, -plan.capacity)

    def _simplest(self, plans: Sequence[Plan]) -> Plan:
        def effort(plan: Plan) -> tuple[object, ...]:
            is_fp8 = plan.kv_cache_dtype != self.given.kv_cache_dtype
            return (not plan.is_current, plan.tiers, is_fp8, plan.ram_bytes, bool(plan.block_size))

        alike = [plan for plan in plans if effort(plan) == min(map(effort, plans))]
        most = max(plan.capacity for plan in alike)
        usual = (self.current or self.given).server
        close = [plan for plan in alike if plan.capacity * THROUGHPUT_MARGIN >= most]
        return next((plan for plan in close if plan.server == usual), close[0])

    def _equals(self, best: Plan, plans: Iterable[Plan]) -> list[Plan]:
        """Those that answer the question as well as the best does."""
        alike = [plan for plan in plans if self._order(plan)[:2] == self._order(best)[:2]]
        if not (self.settings.peak_concurrency and best.meets_targets):
            return [
                plan for plan in alike if plan.fits == best.fits and plan.capacity * THROUGHPUT_MARGIN >= best.capacity
            ]
        (gpus, cost), is_priced = self._price(best), best.costs.gpus is not None
        return [
            plan
            for plan in alike
            if self._price(plan) <= (gpus, cost * _SAME_COST)
            if is_priced or (plan.ram_bytes, plan.all_storage_bytes) == (best.ram_bytes, best.all_storage_bytes)
        ]

    def _worth_listing(self, plans: list[Plan]) -> list[Plan]:
        """RAM is bought only for a peak, and a larger disk only where it saves buying GPUs."""
        if not self.settings.peak_concurrency:
            return [plan for plan in plans if not (plan.to_buy.ram_bytes or plan.to_buy.storage_bytes)] or plans
        others = [plan for plan in plans if plan.meets_targets and plan.may_lead and not plan.to_buy.storage_bytes]
        bought = min((plan.to_buy.gpus for plan in others), default=float("inf"))
        return [
            plan
            for plan in plans
            if not plan.to_buy.storage_bytes or (plan.meets_targets and plan.to_buy.gpus < bought)
        ]

    def ranked(self, plans: Iterable[Plan]) -> list[Plan]:
        """The first is the recommendation."""
        ordered = sorted(self._worth_listing(list(plans)), key=self._order)
        allowed = [plan for plan in ordered if plan.may_lead] or ordered
        leader = self._simplest(self._equals(allowed[0], allowed)) if ordered else None
        return sorted(ordered, key=lambda plan: plan is not leader)

    def ties(self, ranked: Sequence[Plan]) -> list[int]:
        """Plans that serve about as many on as many GPUs, and cheaper ones that only just miss the peak."""
        leader, peak = ranked[0], self.settings.peak_concurrency

        def is_tied(plan: Plan) -> bool:
            if plan.gpus == leader.gpus and (plan.fits or not leader.fits):
                return is_tie(plan.capacity, leader.capacity)
            nearly = plan.capacity * (plan.replicas - self.settings.spare_replicas) / plan.replicas * THROUGHPUT_MARGIN
            return bool(peak and plan.gpus < leader.gpus and not plan.meets_targets and nearly >= peak)

        return [place for place, plan in enumerate(ranked) if place and plan.may_lead and is_tied(plan)]

    def fleets(self, options: Sequence[Option], ranked: Sequence[Plan]) -> dict[str, Fleet]:
        """Each configuration at its best on the GPUs owned."""
        if not (self.settings.owned and (peak := self.settings.peak_concurrency)):
            return {}
        listed = {plan.setup for plan in ranked if plan.may_lead and plan.model == ranked[0].model}
        fleets: dict[str, Fleet] = {}
        for option in (each for each in options if each.setup in listed and self.site.owns(each.setup)):
            setup, slots = option.setup, self.site.slots(option.setup)
            slots = min(slots, option.fleet) if option.is_limited_to_fleet else slots
            fleet = fleet_of(
                option.found, option.replicas, setup.tensor_parallel, slots, peak, self.settings.spare_replicas
            )
            if setup.arm not in fleets or fleet.capacity > fleets[setup.arm].capacity:
                fleets[setup.arm] = replace(fleet, cut_short=option.is_cut_short)
        return dict(sorted(fleets.items(), key=lambda item: (item[0] != "none", item[0] != "cpu")))
