"""Plans, as an assessment stores them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

from ..._inputs.configuration import has_storage
from ..._inputs.typed import Amount, Basis, Count, null
from ..simulator.figures import Capacity, Predicted


@dataclass(frozen=True, kw_only=True)
class Setup:
    """How each replica is served."""

    model: str
    gpu: str
    tensor_parallel: Count
    # As the setting takes it, so `auto` for a checkpoint that declares fp8 itself.
    kv_cache_dtype: str
    arm: str = "none"
    cpu_bytes: Count = 0
    block_size: Count | None = null("for vLLM's default")

    @property
    def setup(self) -> Setup:
        return Setup(**{each.name: getattr(self, each.name) for each in fields(Setup)})

    @property
    def server(self) -> Setup:
        """The same, with no offload."""
        return Setup(
            model=self.model, gpu=self.gpu, tensor_parallel=self.tensor_parallel, kv_cache_dtype=self.kv_cache_dtype
        )


@dataclass(frozen=True)
class Option:
    """A set-up, and what a number of its replicas were found to serve."""

    setup: Setup
    found: Capacity
    replicas: int
    # The replicas among which its storage was divided. It holds for no more, unless they need not share.
    fleet: int
    is_limited_to_fleet: bool
    # Each replica's volume, or the one that they share.
    volume_bytes: int
    # How many samples of the trace decided each load, at most.
    samples: int
    is_cut_short: bool
    watts: float | None
    # Why it cannot be a plan, if so: `too_small`, for example.
    obstacle: str | None = None

    @property
    def per_replica(self) -> float:
        return self.found.max_concurrency / self.replicas


@dataclass(frozen=True)
class NodeUse:
    """What a plan takes on each of some nodes."""

    nodes: Count
    is_new: bool
    replicas: Count
    gpus: Count
    ram_bytes: Count
    storage_bytes: Count


@dataclass(frozen=True)
class ToBuy:
    gpus: Count = 0
    # For the nodes that exist. New ones come with what `nodes` says.
    ram_bytes: Count = 0
    storage_bytes: Count = 0


@dataclass(frozen=True, kw_only=True)
class MonthlyCosts:
    gpus: Amount | None = null("without a price")
    power: Amount | None = null("without a price, or the GPU's rated power")
    ram: Amount | None = null("without a price")
    storage: Amount | None = null("without a price")
    drive_wear: Amount | None = null("without a price")


@dataclass(frozen=True, kw_only=True)
class Plan(Setup):
    gpus: Count
    replicas: Count
    storage_bytes: Count = field(metadata={"description": "Each replica's volume, or the one that they share."})
    capacity: Count
    capacity_range: tuple[Count, Count | None]
    capacity_with_one_down: Count
    meets_targets: bool
    fits: bool = field(metadata={"description": "Nothing must be bought."})
    may_lead: bool = field(metadata={"description": "False for an fp8 KV cache that was not allowed."})
    is_current: bool
    cost_per_month: Amount | None = null("without prices")
    cost_per_million_tokens: Amount | None = null("without prices, or if it serves nobody")
    cost_per_million_output_tokens: Amount | None = null("without prices, or if it serves nobody")
    costs: MonthlyCosts
    to_buy: ToBuy
    nodes: list[NodeUse]
    is_shared: bool
    written_bytes_per_day: Count
    worn_bytes_per_year: Count = field(metadata={"description": "The drives whose rated life those writes use up."})
    ttft_p95_seconds: Amount | None = null("if it serves nobody")
    inter_token_p95_seconds: Amount | None = null("if it serves nobody")
    bottleneck: str | None = null("when no limit was found")
    basis: Basis
    cut_short: bool

    @property
    def ram_bytes(self) -> int:
        """Of all its CPU tiers."""
        return self.cpu_bytes * self.replicas

    @property
    def all_storage_bytes(self) -> int:
        return self.storage_bytes * (1 if self.is_shared else self.replicas)

    @property
    def tiers(self) -> int:
        """0 with no offload; then CPU memory, a local tier and a shared one, each more to run than the last."""
        return (self.arm != "none") + has_storage(self.arm) + self.is_shared


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """A configuration on the GPUs owned, and the GPUs that the peak takes. A range's end is null with no limit."""

    capacity: Count
    capacity_range: tuple[Count, Count | None]
    gpus_needed: Count | None = null("when no number would meet the SLOs")
    gpus_needed_range: tuple[Count | None, Count | None]
    cut_short: bool = field(default=False, metadata={"description": "Its replay ended too soon to buy on."})


@dataclass(frozen=True)
class LeftOut:
    """A configuration that is in no plan for the leading plan's model, GPU, parallelism and precision."""

    arm: str
    obstacle: str
    # Its predicted capacity over that with no offload.
    gain: Amount | None


@dataclass(frozen=True, kw_only=True)
class Search:
    peak: Count | None = null("if none was given")
    gpus_owned: Count | None = null("if neither they nor the nodes were given")
    setups: Count
    samples: Count
    # The positions in `plans` of those that cannot be told from the first.
    ties: list[Count]
    left_out: list[LeftOut]
    # For each configuration, its best set-up.
    fleets: dict[str, Fleet]


@dataclass(frozen=True)
class Today:
    """kvtier_current at the load that was observed. The figures are for `replicas` of its replicas."""

    replicas: Count
    predicted: Predicted
