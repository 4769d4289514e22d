"""Which model a service runs, on which GPUs, and how many of them a replica has."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..._inputs.model.gpus import GPUS, Gpu
from ..._inputs.model.model import size_model
from ..._inputs.model.source import ModelSource, find_model, is_hub_id
from ..._inputs.settings.definitions import Settings
from ..._inputs.typed import plain
from ..._runtime.common import words
from ..._runtime.common.errors import UserError
from .found import Found
from .server import Server
from .site_file import SiteFile

TYPED = "As you gave it."
# An estimate of the GPU cache may be this far under the real one.
_ESTIMATE_MARGIN = 0.8
_FAR_OFF = 1.5


def is_typed(settings: Settings, name: str) -> bool:
    return name not in settings.play.unset


def _named_model(found: Found) -> tuple[str, str] | None:
    loaded, served = found.server.model or found.server.served_name or "", found.server.served_name or ""
    if found.server.model and is_hub_id(loaded):
        return loaded, "The model that the service loaded."
    if not found.namespace and loaded.startswith("/") and Path(loaded, "config.json").is_file():
        return loaded, "The folder that the service loaded. It is taken to be the same on this machine."
    if cached := re.search(r"/(?:models--)?(\w[\w.-]*?)--(\w[\w.-]*)(/|$)", loaded):
        return f"{cached[1]}/{cached[2]}", f"Inferred from its folder, {loaded}. Check it."
    if is_hub_id(served):
        return served, "Inferred from the name that it is served under. Check it."
    return None


def add_model(site: SiteFile, found: Found, settings: Settings) -> ModelSource | None:
    named = (settings.model, TYPED) if is_typed(settings, "model") else _named_model(found)
    if not named:
        loaded = found.server.model or found.server.served_name or "a model with no name"
        site.unknown.append(f"The model: it runs {loaded}. Set kvtier_model to its Hugging Face id or its config.json.")
        site.leave_open(model="/unknown")
        return None
    site.add(named[1], model=named[0])
    try:
        return find_model(named[0])
    except UserError as error:
        site.unknown.append(f"The model's config, which assess needs: {error}")
        return None


def add_gpu(site: SiteFile, found: Found, settings: Settings) -> list[Gpu]:
    """The GPUs that it may be."""
    if is_typed(settings, "gpu"):
        site.add(TYPED, gpu=plain(settings.gpu))
        return [settings.gpu_spec]
    products = found.gpu_products
    # A slice or a time share of a GPU is not that GPU.
    is_whole = products and not re.search("MIG|SHARED", " ".join(products))
    if name := next((name for name, gpu in GPUS.items() if is_whole and all(map(gpu.matches, products))), None):
        site.add(f"From the nodes' label, {products[0]}.", gpu=name)
        return [GPUS[name]]
    cause = f"its nodes have {words.series(products)}" if products else "only a cluster's nodes name it"
    site.unknown.append(f"The GPU: {cause}. Give kvtier_gpu, as in kvtier_gpu=h100.")
    site.leave_open(gpu="unknown")
    return list(GPUS.values())


def _estimated_cache(model: ModelSource, server: Server, gpu: Gpu, count: int) -> int:
    """In tokens. 0 if the model does not fit, or cannot be split that way."""
    dtype = "fp8" if (server.kv_cache_dtype or "").startswith("fp8") else "auto"
    share = {"gpu_memory_utilization": server.gpu_memory_utilization} if server.gpu_memory_utilization else {}
    with suppress(UserError):
        return size_model(model, count, dtype, max_context=server.max_context, gpu=gpu, **share).headroom.kv_tokens  # type: ignore[arg-type]
    return 0


def _fewest_gpus(model: ModelSource, server: Server, gpu: Gpu) -> int | None:
    least = _ESTIMATE_MARGIN * (server.gpu_kv_tokens or 1)
    return next((count for count in (1, 2, 4, 8) if _estimated_cache(model, server, gpu, count) >= least), None)


def check_cache(site: SiteFile, model: ModelSource | None, server: Server, gpus: list[Gpu]) -> None:
    """The one check that there is on a GPU or a model that was typed or inferred."""
    if not (model and len(gpus) == 1 and server.gpu_kv_tokens and server.tensor_parallel):
        return
    estimate = _estimated_cache(model, server, gpus[0], server.tensor_parallel)
    if not 1 / _FAR_OFF < estimate / server.gpu_kv_tokens < _FAR_OFF:
        site.unknown.append(
            f"Why its GPU cache holds {server.gpu_kv_tokens:,} tokens, where about {estimate:,} should fit. Check the "
            "model, the GPU and any limit in vLLM's arguments: every plan is taken to differ by as much memory."
        )


def inferred_parallelism(model: ModelSource | None, server: Server, gpus: Iterable[Gpu]) -> int | None:
    """vLLM's API does not give it. It is the fewest GPUs that hold the weights and the cache, if all `gpus` agree."""
    if not (model and server.gpu_kv_tokens):
        return None
    counts = {_fewest_gpus(model, server, gpu) for gpu in gpus} - {None}
    return counts.pop() if len(counts) == 1 else None
