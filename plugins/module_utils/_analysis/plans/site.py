"""The nodes and volumes that a plan must fit, and what must be bought where it does not."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import ceil, inf

from ..._inputs.configuration import has_storage, lowest_tier
from ..._inputs.fio.figures import Storage
from ..._inputs.model.gpus import GPUS_PER_NODE
from ..._inputs.replica import memory_bytes
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.site import Node
from ..._inputs.settings.tiers import Tier
from .figures import NodeUse, Setup, ToBuy


def free_bytes(storage: Storage) -> float:
    return (storage.probe or {}).get("free_bytes") or inf


def node_gpus(settings: Settings) -> int:
    """The widest replica that a node holds."""
    return max(node.gpus for node in settings.nodes) if settings.nodes else GPUS_PER_NODE


def _spread(replicas: int, nodes: int) -> Iterator[tuple[int, int]]:
    """Nodes, and the replicas on each of them."""
    each, fuller = divmod(replicas, nodes)
    return ((count, held) for count, held in ((fuller, each + 1), (nodes - fuller, each)) if count and held)


class Site:
    def __init__(self, settings: Settings, storage: Mapping[str, Storage]) -> None:
        self._settings, self._storage = settings, storage
        self._tiers = {tier.name: tier for tier in settings.tiers}

    def tier_of(self, setup: Setup) -> Tier | None:
        return self._tiers[lowest_tier(setup.arm)] if has_storage(setup.arm) else None

    def owns(self, setup: Setup) -> bool:
        """The GPUs owned are of the first kind that is listed."""
        return not self._settings.owned or setup.gpu == self._settings.gpu_names[0]

    def _nodes(self, setup: Setup, replicas: int) -> list[Node]:
        """Where none are described, they have eight GPUs, and there are enough if nothing is said to be owned."""
        owned, width = self._settings.owned, max(GPUS_PER_NODE, setup.tensor_parallel)
        if self._settings.nodes:
            return self._settings.nodes
        if not owned:
            return [Node(width, count=ceil(replicas / (width // setup.tensor_parallel)))]
        return [node for node in (Node(width, count=owned // width), Node(owned % width)) if node.count * node.gpus]

    def slots(self, setup: Setup) -> int:
        """The replicas that the GPUs owned can hold."""
        if not (owned := self._settings.owned) or not self.owns(setup):
            return 0
        gpus = setup.tensor_parallel
        return min(owned // gpus, sum(node.gpus // gpus * node.count for node in self._nodes(setup, 1)))

    def per_node(self, setup: Setup) -> int:
        return max(1, node_gpus(self._settings) // setup.tensor_parallel)

    def _space(self, tier: Tier) -> float:
        return min(tier.size or inf, free_bytes(self._storage[tier.name]))

    def _disk(self, node: Node, tier: Tier | None) -> float:
        if not tier or tier.shared:
            return inf
        # A class's size is that of each replica's PVC, and says nothing of the node.
        return (
            node.disks.get(tier.name, 0) if node.disks is not None else inf if tier.storage_class else self._space(tier)
        )

    def _room(self, setup: Setup, replicas: int, of: Callable[[Node], float]) -> float:
        """The most of something that each of these replicas can have, or each of as many as the nodes hold."""
        shares = [
            (of(node) / sharers, node.count)
            for node in self._nodes(setup, replicas)
            for sharers in range(1, node.gpus // setup.tensor_parallel + 1)
            if of(node)
        ]
        room = 0.0
        for room, nodes in sorted(shares, reverse=True):  # noqa: B007 (the last is the answer)
            if (replicas := replicas - nodes) <= 0:
                break
        return room

    def ram_for(self, setup: Setup, replicas: int) -> float:
        return self._room(setup, replicas, lambda node: node.ram or inf)

    def volume_for(self, setup: Setup, replicas: int) -> float:
        """The largest volume there is room for: each replica's, or the one that they share."""
        if not (tier := self.tier_of(setup)):
            return 0
        if tier.shared:
            return self._space(tier)
        room = self._room(setup, replicas, lambda node: self._disk(node, tier))
        return min(room, self._space(tier)) if tier.storage_class else room

    def place(self, setup: Setup, replicas: int, volume_bytes: int) -> tuple[list[NodeUse], ToBuy]:
        """Replicas go where they fit, then where only RAM or disk lacks, and last onto new nodes."""
        tier, gpus = self.tier_of(setup), setup.tensor_parallel
        ram, disk = memory_bytes(self._settings, setup.cpu_bytes, gpus), volume_bytes * bool(tier and not tier.shared)
        nodes, housed = (
            self._nodes(setup, replicas),
            min(replicas, self.slots(setup)) if self._settings.owned else replicas,
        )
        fitting = [
            int(min(n.gpus // gpus, (n.ram or inf) / ram, self._disk(n, tier) / disk if disk else inf)) for n in nodes
        ]
        taken, left = [0] * len(nodes), housed
        for limits in (fitting, [node.gpus // gpus for node in nodes]):
            for index, (node, limit) in enumerate(zip(nodes, limits)):
                more = min(left, limit * node.count - taken[index])
                taken[index], left = taken[index] + more, left - more

        def use(count: int, held: int, is_new: bool) -> NodeUse:
            return NodeUse(count, is_new, held, held * gpus, held * ram, held * disk)

        uses = [(node, use(*each, False)) for node, n in zip(nodes, taken) for each in _spread(n, node.count)]
        to_buy = ToBuy(
            (new := replicas - housed) * gpus,
            sum(each.nodes * max(0, each.ram_bytes - (node.ram or each.ram_bytes)) for node, each in uses),
            sum(each.nodes * int(max(0, each.storage_bytes - self._disk(node, tier))) for node, each in uses),
        )
        if tier and (tier.shared or tier.storage_class) and (short := volume_bytes - self._space(tier)) > 0:
            to_buy = replace(
                to_buy, storage_bytes=max(to_buy.storage_bytes, int(short) * (1 if tier.shared else housed))
            )
        added = [use(*each, True) for each in _spread(new, max(1, ceil(new / self.per_node(setup))))]
        return [*(each for _node, each in uses), *added], to_buy
