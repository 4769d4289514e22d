"""The settings of every run: where it goes, the model, the workload and the storage tiers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from ..._runtime.common.releases import DEFAULT, FIRST, KNOWN, Release, read_version
from ..model.catalogue import STUDY_MODEL
from . import sizing
from .parsers import counts, id_or_path, list_of, local_path, matching, one_of
from .setting import derived, setting
from .tiers import Tier, parse_tiers


def _utilization(value: object) -> float:
    share = values.number(value, minimum=0.01)
    if share > 1:
        raise UserError(f"{values.shown(value)} is above 1. Give a fraction, such as 0.9.")
    return share


def _pause(value: object) -> float | None:
    return None if values.text(value).lower() == "none" else values.seconds(value)


def _rates(value: object) -> list[float]:
    if isinstance(value, str) and re.fullmatch(r"\d+,\d+", value.strip()):
        raise UserError(f"{values.shown(value)} may be one rate or two. Write one as 1.5, and a list as [1, 5].")
    rates = sorted(set(list_of(lambda each: values.number(each, 0.001, 10_000))(value)))
    if not 0 < len(rates) <= 16:
        raise UserError("give 1 to 16 rates.")
    return rates


def _context(value: object) -> int:
    return values.tokens(value, 256, 10**8)


@dataclass(frozen=True)
class RunSettings:
    target: str = setting(
        one_of("host", "openshift"),
        "host",
        "Where storage is probed and models are served. A `host` is this machine, or one that is reached by SSH.",
    )
    environment: str = setting(
        one_of("poc", "production"),
        "poc",
        "The kind of deployment. `production` enforces [the governance rules](security.md#governance).",
    )
    results_dir: str = setting(local_path, "results", "The folder in which each run gets a folder of its own.")
    run_id: str | None = setting(
        matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", "up to 63 letters, digits, dashes, dots and underscores"),
        None,
        "The name of the run's folder. The id of an earlier run resumes it. If unset, `assess` starts a new run and "
        "`report` takes the latest.",
    )

    @property
    def run_dir(self) -> Path:
        if not self.run_id:
            raise UserError("kvtier_run_id is not set. Set it to the name of a folder in kvtier_results_dir.")
        return Path(self.results_dir, self.run_id)


@dataclass(frozen=True)
class ModelSettings:
    model: str = setting(
        id_or_path,
        STUDY_MODEL,
        "The model, as a Hugging Face id, a model folder or a `config.json`. `assess` compares a list.",
    )
    vllm_version: str = setting(
        read_version,
        DEFAULT,
        f"The [vLLM release](inputs.md#vllm-releases) to size, predict and serve for, from {FIRST} to {KNOWN[-1]}. "
        "A server that runs a different release is an error. A newer release is checked when it starts.",
    )
    vllm_has_mamba_fix: bool = setting(
        values.boolean,
        False,
        "Set it only if the vendor of your vLLM build confirms that [offloading a model with linear layers]"
        "(inputs.md#models-with-linear-layers) is fixed in it.",
    )
    tensor_parallel: int | None = setting(
        values.count,
        None,
        "The GPUs in each replica. If unset, it is the fewest of 1, 2, 4 or 8 on which the weights take at most half"
        " the memory, and `assess` tries the others too.",
    )
    replicas: list[int] = setting(
        lambda value: counts(value, 64),
        1,
        "The number of replicas, or a list of numbers to compare. If unset, a plan has as many as it needs.",
    )
    kv_cache_dtype: str = setting(
        one_of("auto", "fp8"),
        "auto",
        "The KV cache's data type. `auto` takes the one that the checkpoint declares. If unset, `assess` tries both.",
    )
    block_size: int | None = setting(
        values.count, None, "The tokens in each offloaded block and file. If unset, it is the size of a GPU block."
    )
    gpu_memory_utilization: float = setting(
        _utilization, Release.gpu_memory_utilization, "The share of GPU memory that vLLM may use."
    )
    gpu_kv_tokens: int | None = setting(
        values.tokens,
        None,
        "The tokens in a replica's GPU cache, from the line `GPU KV cache size` in vLLM's log. If unset, it is "
        "estimated.",
    )
    max_context: int | None = setting(
        _context,
        None,
        "The longest request in tokens, input and output together. Conversations that exceed it are dropped and "
        "counted. If unset, it is the model's limit, or the GPU cache if that is smaller.",
    )
    cpu_size: int = setting(
        values.size, "256Gi", "The size of each replica's CPU tier. If unset, `assess` tries others too."
    )
    calibration: str | None = setting(
        local_path,
        None,
        "A file of times that were measured on your GPUs. If unset, times are estimated.",
    )

    @property
    def model_options(self) -> dict[str, Any]:
        """Those that `size_model` takes as they are."""
        names = ("tensor_parallel", "kv_cache_dtype", "block_size", "gpu_memory_utilization", "gpu_kv_tokens")
        return {name: getattr(self, name) for name in (*names, "vllm_version")}


@dataclass(frozen=True)
class WorkloadSettings:
    trace: str | None = setting(
        local_path,
        None,
        "The Weka, Mooncake or imported trace to replay, as a file or folder that may be gzipped. If unset, a seeded"
        " synthetic workload is used.",
    )
    workload: str = derived(
        one_of("site", "public", "synthetic"),
        str,
        "Whose traffic the trace is. Only `site`, your own traffic, gives an answer that is not provisional. If "
        "unset, a trace counts as `public`.",
    )
    concurrency: list[int] = setting(
        lambda value: counts(value, sizing.MAX_CONCURRENCY),
        [16, 32, 64],
        "The concurrent sessions over all replicas, or a list of numbers at which to compare the configurations. For "
        "an imported log, the default is its busiest hour's, with a half and a quarter of that.",
    )
    request_rate: list[float] | None = setting(
        _rates,
        None,
        "The requests a second over all replicas, or a list of rates to compare, for `assess` to use instead of "
        "`kvtier_concurrency`. Requests then arrive at random, whether or not earlier ones have been answered.",
    )
    duration: float = setting(
        lambda value: values.seconds(value, 1, 86400), 1800, "The seconds of traffic that each configuration gets."
    )
    seed: int = setting(
        values.integer, 42, "The random seed of the synthetic workload and of the order of conversations."
    )
    schedule: str = setting(
        one_of("agentx", "in_order"),
        "agentx",
        "`agentx` starts each session with a warm cache, partway through a conversation. `in_order` starts cold and "
        "plays the file in order.",
    )
    max_pause: float | None = setting(
        _pause,
        None,
        "The longest pause within a conversation. Red Hat's study used 60 s. If unset, pauses are not shortened.",
    )


@dataclass(frozen=True)
class StorageSettings:
    tiers: list[Tier] = derived(
        parse_tiers,
        list,
        "The storage tiers to compare. If unset, a host gets one named `local` on the disk of `kvtier_results_dir`, "
        "and OpenShift gets `nvme` and `cephfs` on the classes that the `storage` role makes.",
    )
    fio_seconds: int = setting(
        lambda value: values.integer(values.seconds(value), 1, 3600), 8, "How long each of a tier's four fio jobs runs."
    )
    fio_size: int = setting(
        values.size,
        "2Gi",
        "The data that fio writes to each tier, and then reads and rewrites. It is at least one file for each thread.",
    )
