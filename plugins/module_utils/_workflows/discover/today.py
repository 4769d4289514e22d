"""Today's set-up as `kvtier_current`, with its tiers and what it did at its peak."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..._inputs.configuration import arm_with
from ..._inputs.metrics.observation import Observation
from ..._inputs.metrics.traffic import quantile
from ..._inputs.metrics.workload import FittedWorkload
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.sizing import MAX_CONCURRENCY
from ..._inputs.settings.tiers import Tier
from ..._inputs.typed import plain
from ..._runtime.common import words
from .found import Found
from .hardware import TYPED, is_typed
from .server import NATIVE, from_metrics
from .site_file import SiteFile

_SIXTEEN_BITS = ("auto", "bfloat16", "float16")
# The GPU cache differs a little from one start to the next.
_SAME_CACHE = 0.05


def with_unit(byte_count: int) -> int | str:
    units = (f"{byte_count >> bits}{unit}" for unit, bits in (("Gi", 30), ("Mi", 20)) if not byte_count % 2**bits)
    return next(units, byte_count)


def _tier_names(site: SiteFile, found: Found, settings: Settings) -> list[str]:
    """The name in `kvtier_tiers` of each storage tier that it uses. Fewer, if some have no entry there."""
    live = found.tiers or [Tier(f"tier{n}") for n, _root in enumerate(found.server.storage or (), 1)]
    if is_typed(settings, "tiers"):
        site.unknown.append("Your kvtier_tiers is not copied here, as it may hold keys. Give it to assess too.")
        classes = {tier.storage_class for tier in live}
        same = [tier for tier in settings.tiers if tier.storage_class and tier.storage_class in classes]
        return [tier.name for tier in same or settings.tiers] if live else []
    if live and settings.allow_shared_load and all(tier.storage_class for tier in live):
        entries = [
            {"name": t.name, "storage_class": t.storage_class, "shared": t.shared, "size": t.size and with_unit(t.size)}
            for t in live
        ]
        site.add("The service's storage. As you opted in, assess probes its class.", target="openshift", tiers=entries)
        return [tier.name for tier in live]
    site.add("No storage is probed or assessed until you name it here.", tiers=[])
    for tier, root in zip(live, found.server.storage or ()):
        probe = " or run discover with kvtier_allow_shared_load=true, so that assess probes that class"
        place = f"class {tier.storage_class}" if tier.storage_class else root
        site.unknown.append(
            f"The speed of its storage tier ({place}), since a probe would load the live service. Give discover "
            f"kvtier_tiers with that tier's figures{probe if tier.storage_class else ''}."
        )
    return []


def _obstacles(found: Found, tiers: list[str]) -> Iterator[str]:
    server, storage = found.server, len(found.server.storage or ())
    yield from found.obstacles
    if not server.tensor_parallel:
        yield "Give discover kvtier_tensor_parallel. vLLM's API lacks it, and inferring it takes the model and GPU."
    if (server.pipeline_parallel or 1) > 1:
        yield "Pipeline parallelism is not modelled."
    if server.prefix_caching is False:
        yield "Prefix caching is off, which is not modelled. Turn it on first, since it costs nothing."
    if server.connector not in (None, NATIVE):
        yield f"It uses {server.connector}, which is not modelled."
    if not (server.kv_cache_dtype or "auto").startswith(("fp8", *_SIXTEEN_BITS)):
        yield f"A KV cache in {server.kv_cache_dtype} is not modelled."
    if storage > 1:
        yield "Several storage tiers at once are not modelled."
    elif storage != len(tiers):
        yield "No one entry of kvtier_tiers gives its storage tier's figures."


def _observed(observation: Observation, workload: FittedWorkload) -> dict[str, Any]:
    seen = workload.traffic
    figures = {
        "requests_per_second": seen.requests_per_second,
        "output_tokens_per_second": seen.output_tokens and seen.output_tokens * (seen.requests_per_second or 0),
        "ttft_p95_seconds": quantile(seen.ttft, 0.95),
        "inter_token_p95_seconds": quantile(seen.inter_token, 0.95),
        "gpu_hit_ratio": seen.gpu_hit_ratio,
        "restored_ratio": seen.restored_ratio,
    }
    rounded = {name: float(f"{value:.4g}") for name, value in figures.items() if value is not None}
    return {"concurrency": workload.sessions, "period": observation.period, **rounded}


def _changed_since(found: Found, replicas: int, observation: Observation, workload: FittedWorkload) -> str | None:
    earlier = from_metrics(observation.windows[0].after)
    then, now = earlier.gpu_kv_tokens, found.server.gpu_kv_tokens
    if bool(earlier.connector) != bool(found.server.connector):
        return "it has gained or lost its tiers since"
    if (engines := round(workload.traffic.engines)) != replicas:
        return f"the metrics are of {words.plural(engines, 'replica')}, and it has {replicas}"
    if then and now and abs(then / now - 1) > _SAME_CACHE:
        return f"its GPU cache then held {then:,} tokens, and now holds {now:,}"
    return None


def add_today(
    site: SiteFile,
    found: Found,
    settings: Settings,
    replicas: int,
    observation: Observation | None,
    workload: FittedWorkload | None,
) -> None:
    server, tiers = found.server, _tier_names(site, found, settings)
    if settings.current:
        site.add(TYPED, current=plain(settings.current))
        return
    if is_typed(settings, "cpu_size") and not server.cpu_bytes:
        server = replace(server, cpu_bytes=settings.cpu_size)
    current: dict[str, Any] = {
        "tensor_parallel": server.tensor_parallel,
        "replicas": replicas,
        "kv_cache_dtype": "fp8" if (server.kv_cache_dtype or "").startswith("fp8") else "auto",
        "gpu_kv_tokens": server.gpu_kv_tokens,
        "cpu_size": with_unit(server.cpu_bytes) if server.connector and server.cpu_bytes else None,
        "block_size": server.block_size,
    }
    if obstacles := list(_obstacles(found, tiers)):
        read = words.series([f"{key} {value}" for key, value in current.items() if value])
        site.unknown.append(
            f"kvtier_current, so no plan is compared with today's. {' '.join(obstacles)} The service has {read}."
        )
        return
    current["arm"] = arm_with(tiers) if server.connector else "none"
    if current["cpu_size"] and (server.cpu_bytes or 0) < 2**30:
        # kvtier_current takes so small a size for one that lacks its unit.
        site.add("Today's CPU tier.", cpu_size=current.pop("cpu_size"))
    if server.connector and not server.cpu_bytes:
        site.unknown.append("The CPU tier's size, which this vLLM does not publish. Give kvtier_cpu_size.")
    if server.connector and server.storage is None:
        site.unknown.append("Whether storage lies behind the CPU tier: none is assumed. If so, correct `arm` below.")
    if not server.gpu_kv_tokens:
        site.unknown.append("The GPU cache's size, which is estimated instead. vLLM's /metrics and its log give it.")
    if observation and workload and workload.sessions and workload.sessions <= MAX_CONCURRENCY:
        if change := _changed_since(found, replicas, observation, workload):
            site.unknown.append(f"What today's set-up does at the peak: {change}.")
        else:
            current["observed"] = _observed(observation, workload)
    site.add("Today's set-up. Each p95 is read off a histogram, and is only as fine as its buckets.", current=current)
