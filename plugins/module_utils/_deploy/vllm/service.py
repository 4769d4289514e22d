"""One model, served one way: the arguments, environment and memory that both targets use."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._analysis.runs.raw_results import digest
from ..._inputs.configuration import block_keys, connector, evicts, tiers_in
from ..._inputs.model.headroom import most_requests
from ..._inputs.model.model import Model
from ..._inputs.replica import memory_bytes, shm_bytes
from ..._inputs.settings.definitions import Settings
from ..._inputs.settings.tiers import Tier
from ..._runtime._tier.limits import Eviction
from ..._runtime.client.smoke_test import shape_of
from ..._runtime.common.errors import UserError, about, suggestion
from ..._runtime.common.releases import Release
from ..._runtime.common.vllm import NO_S3, flag_value
from .sizes import Sizes
from .weights import Weights

GIB = 2**30
# Bytes a second. KServe gives its downloader one core.
_SLOWEST_DOWNLOAD = 5e7


def is_wanted_gpu(settings: Settings, product: str) -> bool:
    """A slice or a time share of a GPU is not that GPU."""
    return settings.gpu_spec.matches(product) and not re.search("MIG|SHARED", product)


def can_serve(tier: Tier) -> bool:
    """User-supplied and recorded tiers do not exist here, and an S3 tier is never served."""
    return bool(tier.path or tier.storage_class)


def tiers_of(arm: str, settings: Settings) -> list[Tier]:
    known = {tier.name: tier for tier in settings.tiers}
    with about(f"configuration {arm}"):
        for name in tiers_in(arm):
            if name not in known:
                raise UserError(f"kvtier_tiers has no {name}. {suggestion(name, known) if known else 'Add it.'}")
            if known[name].s3:
                raise UserError(f"an S3 tier is never served: {NO_S3}. Use a file tier.")
            if not can_serve(known[name]):
                raise UserError(f"tier {name} is only figures, with no storage. Give it a path or a storage_class.")
    return [known[name] for name in dict.fromkeys(tiers_in(arm))]


@dataclass(frozen=True)
class Service:
    name: str
    settings: Settings
    model: Model
    weights: Weights
    arm: str
    replicas: int
    # Opens the endpoint that empties the caches, and with it others that run code.
    calibrating: bool = False
    # Those that it runs with, if nothing that decides them has changed.
    kept: Sizes | None = None

    @property
    def tiers(self) -> list[Tier]:
        return tiers_of(self.arm, self.settings)

    @property
    def evicts(self) -> bool:
        return bool(self.tiers) and evicts(self.settings.file_tier, self.release.version)

    @property
    def vocabulary(self) -> int:
        config = self.model.source.config
        return int((config.get("text_config") or config).get("vocab_size") or config["vocab_size"])

    @property
    def release(self) -> Release:
        return self.model.geometry.release

    @property
    def block_keys(self) -> dict[str, int]:
        return block_keys(self.settings.block_size, self.model.geometry) if self.cpu_bytes else {}

    @property
    def gpus(self) -> int:
        return self.model.geometry.tensor_parallel

    @property
    def cpu_bytes(self) -> int:
        return 0 if self.arm == "none" else int(self.settings.cpu_size)

    @property
    def served_name(self) -> str:
        source = self.model.source
        path = Path(source.name)
        own = source.name if source.origin != "file" else (path.parent if path.name == "config.json" else path).name
        return self.settings.served_name or re.sub(r"[^\w./-]", "-", own, flags=re.ASCII).lstrip("./-") or "model"

    @property
    def cpu_tokens(self) -> float:
        return self.model.geometry.tokens_held(self.cpu_bytes)

    @property
    def shm_bytes(self) -> int:
        return shm_bytes(self.cpu_bytes, self.gpus)

    @property
    def memory_bytes(self) -> int:
        return memory_bytes(self.settings, self.cpu_bytes, self.gpus)

    @property
    def cores(self) -> float:
        return float(self.settings.server_cpus or 4 + 2 * self.gpus)

    @property
    def download_bytes(self) -> int:
        """What each pod fetches to its node's disk."""
        if not self.weights.is_downloaded:
            return 0
        return (self.kept and self.kept.download_bytes) or int(1.1 * self.model.checkpoint_bytes)

    @property
    def most_requests(self) -> int | None:
        """In one step, where vLLM would not start with its own default."""
        if flag_value(self.settings.vllm_args, "--max-num-seqs"):
            return None
        return self.kept.most_requests if self.kept else most_requests(self.model.geometry, self.model.headroom)

    @property
    def download_seconds(self) -> float:
        """A start may take this much longer than other waits."""
        return self.download_bytes / _SLOWEST_DOWNLOAD

    def cache_folder(self, build: str) -> str:
        """vLLM's own digest leaves out the weights and more, so two models could read each other's KV."""
        geometry, settings = self.model.geometry, self.settings
        parts = [self.weights.identity, self.model.source.config, geometry.tensor_parallel, geometry.kv_cache_dtype]
        return f"model-{digest([*parts, geometry.file_bytes, build, settings.vllm_args, settings.vllm_env])[:16]}"

    def eviction(self, tier: Tier, folder: str, status: str, volume_bytes: float | None) -> Eviction:
        """A calibration times single prompts, which a small limit would not hold."""
        size = None if self.calibrating else self.settings.retention_size
        return Eviction(tier.name, folder, status, self.settings.retention_age, size, int(volume_bytes or 0) or None)

    def arguments(self, roots: Sequence[str], evictions: Sequence[Eviction] = ()) -> list[str]:
        """Besides the model, its name, the port and the GPU count, which KServe passes itself."""
        settings, geometry = self.settings, self.model.geometry
        words = [
            *("--max-model-len", str(geometry.max_context)),
            *("--gpu-memory-utilization", f"{settings.gpu_memory_utilization:g}"),
            # Hybrid models have prefix caching off by default, so the baseline needs this too.
            *("--enable-prefix-caching", "--enable-prompt-tokens-details"),
            *(("--kv-cache-dtype", "fp8") if geometry.kv_cache_dtype == "fp8" else ()),
            *(("--max-num-seqs", str(self.most_requests)) if self.most_requests else ()),
            *(("--trust-remote-code",) if settings.trust_remote_code else ()),
            *settings.vllm_args,
        ]
        if self.cpu_bytes:
            config = connector(
                self.cpu_bytes, self.block_keys, list(zip(self.tiers, roots)), evictions if self.evicts else ()
            )
            words += ["--kv-transfer-config", json.dumps(config, separators=(",", ":"))]
        return words

    def environment(self, code: str) -> dict[str, str]:
        """`code` is where the server finds the zip file of our runtime layer."""
        # Without one fixed seed, replicas and restarts name the same block differently.
        fixed = {
            "PYTHONHASHSEED": "0",
            "VLLM_LOGGING_LEVEL": "INFO",
            "VLLM_SERVER_DEV_MODE": str(int(self.calibrating)),
        }
        if self.evicts:
            fixed["PYTHONPATH"] = ":".join(filter(None, [code, self.settings.vllm_env.get("PYTHONPATH")]))
        return {"VLLM_NO_USAGE_STATS": "1", **self.settings.vllm_env, **fixed}


def weights_check(service: Service) -> dict[str, Any]:
    is_random = flag_value(service.settings.vllm_args, "--load-format") == "dummy"
    return {"shape": shape_of(service.model.source.config), "needs_weights": not is_random}
