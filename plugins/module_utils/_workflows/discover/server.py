"""What one vLLM server says of itself: in its API, its metrics, its log or its command line.

Only named values are picked out, so a key among them never gets further.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from math import isfinite
from typing import Any

from ..._deploy.vllm import logs
from ..._inputs.metrics.figures import cache_tokens
from ..._inputs.metrics.scrape import Scrape
from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import dig
from ..._runtime.common.releases import FIRST, KNOWN, release_of

NATIVE = "OffloadingConnector"
_GIB = 2**30
_START_LINES = re.compile(r"(?:non-default args|Initializing a V\d+ LLM engine).*")
_EXTRA_CONFIG = re.compile(r"kv_connector_extra_config ?[:=] ?\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")


@dataclass(frozen=True)
class Server:
    """None for what is not known."""

    # What it loaded: a Hub id, or a path on its own machine.
    model: str | None = None
    served_name: str | None = None
    version: str | None = None
    max_context: int | None = None
    tensor_parallel: int | None = None
    pipeline_parallel: int | None = None
    # Each has GPUs and a cache of its own, and so is a replica to us.
    engines: int | None = None
    kv_cache_dtype: str | None = None
    gpu_kv_tokens: int | None = None
    gpu_memory_utilization: float | None = None
    prefix_caching: bool | None = None
    # Empty if it has none.
    connector: str | None = None
    cpu_bytes: int | None = None
    block_size: int | None = None
    # Each storage tier's directory, or else its type.
    storage: tuple[str, ...] | None = None


def merged(sources: Iterable[Server]) -> Server:
    """The first that knows a thing is believed."""
    known: dict[str, Any] = {}
    for source in sources:
        found = {each.name: getattr(source, each.name) for each in fields(Server)}
        known = {name: value for name, value in found.items() if value is not None} | known
    return Server(**known)


def _number(text: object, unit: int = 1) -> float | None:
    with suppress(ValueError):
        if isfinite(found := float(str(text)) * unit) and found > 0:
            return found
    return None


def _count(text: object, unit: int = 1) -> int | None:
    return round(_number(text, unit) or 0) or None


def from_api(page: Callable[[str], str]) -> tuple[Server, list[str]]:
    """Also why a page could not be read. An API key guards the models, and a gateway may pass on nothing else."""
    answers, troubles = {}, []
    for path in ("/version", "/v1/models"):
        try:
            answers[path] = json.loads(page(path))
        except UserError as error:
            troubles.append(str(error))
        except (ValueError, RecursionError):
            troubles.append(f"{path} is not JSON.")
    listed = dig(answers, "/v1/models", "data")
    cards = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    # Adapters have a parent.
    card = next((each for each in cards if not each.get("parent")), {})
    texts = (card.get("root"), card.get("id"), dig(answers, "/version", "version"))
    model, name, version = (each if isinstance(each, str) and each else None for each in texts)
    return Server(model, name, version, _count(card.get("max_model_len"))), troubles


def from_metrics(scrape: Scrape) -> Server:
    cache, engines = next(iter(scrape.labels("cache_config_info")), {}), len(scrape.by_engine("prompt_tokens_total"))
    tiers = scrape.labels("kv_offload_config_info")
    cpu = next((each for each in tiers if _count(each.get("cpu_kv_cache_size_bytes"))), {})
    storage = sorted({each["tier"] for each in tiers if re.match(r"[1-9]\d*:", each.get("tier", ""))})
    blocks = _count(cpu.get("cpu_blocks_per_chunk")) or 1
    is_native = any(name.startswith("kv_offload_") for name in scrape.samples)
    asks_elsewhere = scrape.total("external_prefix_cache_queries_total") or scrape.total(
        "prompt_tokens_by_source_total", source="external_kv_transfer"
    )
    return Server(
        served_name=next((each.get("model_name") for each in scrape.labels("prompt_tokens_total")), None),
        engines=engines,
        kv_cache_dtype=cache.get("cache_dtype"),
        gpu_kv_tokens=(cache_tokens(scrape) or 0) // max(1, engines) or None,
        gpu_memory_utilization=_number(cache.get("gpu_memory_utilization")),
        prefix_caching=cache.get("enable_prefix_caching") != "False" if cache else None,
        connector=NATIVE if is_native else "another connector" if asks_elsewhere else None,
        cpu_bytes=_count(cpu.get("cpu_kv_cache_size_bytes")) or _count(cache.get("kv_offloading_size"), _GIB),
        block_size=_count(cache.get("block_size"), blocks) if blocks > 1 else None,
        storage=tuple(each.partition(":")[2] for each in storage) if tiers else None,
    )


def _last(pattern: str, text: str) -> str | None:
    found: list[str] = re.findall(pattern, text)
    return found[-1] if found else None


def from_arguments(written: str) -> Server:
    """A command line under any number of shells, or the log's account of it. Without quotes, all read alike."""
    text = re.sub(r"""[\\"']""", "", written)

    def option(*names: str) -> str | None:
        spelled = "|".join(name.replace("_", "[-_]") for name in names)
        return _last(rf"(?<![\w.-])-{{0,2}}(?:{spelled})(?:[=:]\s*|\s+)\[?([^\s,\]}})$-][^\s,\]}})]*)", text)

    # The engine's account also names the model that drafts tokens for it.
    text = re.sub(r"(?i)speculative[-_]?config[ =:]*(\([^)]*\)|\{[^}]*\})", "", text)
    extra, simple_gib = _last(_EXTRA_CONFIG.pattern, text), option("kv_offloading_size")
    simple = simple_gib and (NATIVE if option("kv_offloading_backend") in (None, "native") else "LMCache")
    connectors = re.findall(r"kv_connector ?[:=] ?(\w+)", text)
    tiers = re.findall(r"\{([^{}]*(?:\{[^{}]*\}[^{}]*)*)\}", (extra or "").partition("secondary_tiers")[2])
    return Server(
        model=_last(r"(?:--model[= ]+|\bmodel[=:] ?|\bserve +)([\w/.][^\s,}]*)", text),
        served_name=option("served_model_name"),
        max_context=_count(option("max_model_len", "max_seq_len")),
        tensor_parallel=_count(option("tensor_parallel_size", "-tp")),
        pipeline_parallel=_count(option("pipeline_parallel_size", "-pp")),
        engines=_count(option("data_parallel_size_local", "-dpl") or option("data_parallel_size", "-dp")),
        kv_cache_dtype=option("kv_cache_dtype"),
        gpu_memory_utilization=_number(option("gpu_memory_utilization")),
        connector=next((each for each in connectors if each != NATIVE), NATIVE if connectors else simple),
        cpu_bytes=_count(simple_gib, _GIB) or _count(_last(r"cpu_bytes_to_use ?: ?([\d.e+]+)", extra or "")),
        block_size=_count(_last(r"\bblock_size ?: ?(\d+)", extra or "")),
        storage=None
        if extra is None and not simple
        else tuple(_last(r"root_dir ?: ?([^\s,]+)", each) or _last(r"type ?: ?(\w+)", each) or "?" for each in tiers),
    )


def from_log(log: str) -> Server:
    """Only the lines of its start count, since others may quote a prompt."""
    start = "\n".join(_START_LINES.findall(log)[:2])
    sizes = (logs.configuration(log, release_of(each))["gpu_tokens"] for each in (FIRST, KNOWN[-1]))
    said = Server(version=logs.build(start), gpu_kv_tokens=next(filter(None, map(_count, sizes)), None))
    return merged([said, from_arguments(start)])
