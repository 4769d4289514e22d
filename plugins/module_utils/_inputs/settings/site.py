"""What a site has and pays: its nodes, the service that it runs today, and its prices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ..._runtime.common import values
from ..._runtime.common.errors import UserError, about
from .parsers import listed, matching, one_of, price, structure
from .setting import read_mapping, required, setting
from .sizing import MAX_CONCURRENCY, memory_size


def _disks(value: object) -> dict[str, int]:
    disks = {}
    for name, size in structure(value).items():
        with about(values.shown(name)):
            disks[str(name)] = memory_size(size)
    return disks


@dataclass(frozen=True)
class Node:
    gpus: int = required(lambda value: values.integer(value, 1, 72), "The GPUs that this model may use on each.")
    ram: int | None = setting(memory_size, None, "The RAM that this model's servers may take on each.")
    disks: dict[str, int] | None = setting(
        _disks,
        None,
        "The free space of each local tier, as in `{nvme: 7TB}`. A tier that is left out has none here. If unset, each "
        "node has each tier's `size`.",
    )
    count: int = setting(lambda value: values.integer(value, 1, 10**4), 1, "How many nodes are like this.")


def _nodes(value: object) -> list[Node]:
    nodes = []
    for position, entry in enumerate(listed(value), 1):
        with about(f"entry {position}"):
            nodes.append(read_mapping(Node, entry))
    if not 0 < len(nodes) <= 64:
        raise UserError("give 1 to 64 entries, with a count for nodes that are alike.")
    return nodes


def _share(value: object) -> float:
    return values.number(value, 0, 1)


@dataclass(frozen=True)
class Observed:
    """Over all replicas."""

    concurrency: int = required(
        lambda value: values.integer(value, 1, MAX_CONCURRENCY), "The concurrent sessions at the time."
    )
    period: str | None = setting(values.text, None, "When that was, for the report.")
    requests_per_second: float | None = setting(values.number, None, "The requests that were answered.")
    output_tokens_per_second: float | None = setting(values.number, None, "The tokens that were generated.")
    ttft_p95_seconds: float | None = setting(values.seconds, None, "The p95 TTFT.")
    inter_token_p95_seconds: float | None = setting(values.seconds, None, "The p95 time between tokens.")
    gpu_hit_ratio: float | None = setting(_share, None, "The share of prompt tokens that the GPU cache held.")
    restored_ratio: float | None = setting(_share, None, "The share of prompt tokens that came from a tier.")


@dataclass(frozen=True)
class Current:
    tensor_parallel: int = required(values.count, "The GPUs in each replica.")
    replicas: int = required(lambda value: values.integer(value, 1, 10**4), "The number of replicas.")
    kv_cache_dtype: str = setting(one_of("auto", "fp8"), "auto", "The KV cache's data type.")
    gpu_kv_tokens: int | None = setting(values.tokens, None, "As `kvtier_gpu_kv_tokens`, for this service alone.")
    arm: str = setting(
        matching(r"none|cpu(\+[\w.-]+)?", "none, cpu or cpu+<tier>"),
        "none",
        "Its tiers: `none`, `cpu` or `cpu+<tier>`.",
    )
    cpu_size: int | None = setting(memory_size, None, "Each replica's CPU tier. If unset, it is `kvtier_cpu_size`.")
    block_size: int | None = setting(values.count, None, "The tokens in each offloaded block.")
    observed: Observed | None = setting(partial(read_mapping, Observed), None, "What it did at its peak.")


@dataclass(frozen=True)
class SiteSettings:
    nodes: list[Node] | None = setting(
        _nodes,
        None,
        "The GPU nodes that you have for this model, as in `[{count: 2, gpus: 8, ram: 1Ti}]`. Plans must fit them.",
    )
    current: Current | None = setting(
        partial(read_mapping, Current),
        None,
        "The service that you run today, with which every plan is compared. Unlike the settings of the same names, it "
        "leaves the search open.",
    )


def _gpu_prices(value: object) -> float | dict[str, float]:
    if not (isinstance(value, Mapping) or str(value).lstrip().startswith("{")):
        return price(value)
    return {str(name).lower(): price(each) for name, each in structure(value).items()}


@dataclass(frozen=True)
class Prices:
    gpu_hour_price: float | dict[str, float] | None = setting(
        _gpu_prices,
        None,
        "What a GPU costs you for an hour, owned or not. For several, as in `{h100: 2.5, h200: 3.5}`.",
    )
    kwh_price: float | None = setting(price, None, "What a kWh costs, if the GPU's price leaves power out.")
    ram_gib_month_price: float | None = setting(price, None, "What a GiB of RAM for the CPU tier costs you a month.")
    busy_hours: float = setting(
        lambda value: values.number(value, 0.1, 24),
        24,
        "The hours at peak load that a day's traffic comes to. Drive wear and the cost of a token follow from it.",
    )

    def price_of(self, gpu: str) -> float | None:
        prices = self.gpu_hour_price
        return prices.get(gpu.lower()) if isinstance(prices, dict) else prices
