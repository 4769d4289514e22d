"""The site's GPUs and SLOs, and what sizing and tuning take."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from ..model.gpus import GPUS, WATTS, Gpu
from .parsers import Parser
from .setting import opt_in, read_mapping, required, setting

# Stands in for kvtier_ttft_target in sizing, which needs one.
ASSUMED_TTFT_SECONDS = 10.0
MAX_CONCURRENCY = 4096
_GPU_NAMES = ", ".join(f"`{name}`" for name in GPUS)


def _target(bare_limit: float) -> Parser[float]:
    """A bare number is seconds, but from the limit on it was more likely meant as milliseconds."""

    def parse(value: object) -> float:
        if not values.text(value)[-1].isalpha() and (bare := values.number(value)) >= bare_limit:
            raise UserError(f"{values.shown(value)} would be {bare:g} seconds. Give a unit: {bare:g}ms or {bare:g}s.")
        return values.seconds(value, 0.001, 3600)

    return parse


def _tflops(value: object) -> float:
    return values.number(value, 1, 10**6)


def memory_size(value: object) -> int:
    if (size := values.size(value)) < 2**30:
        raise UserError(f"{values.shown(value)} would be that many bytes. Give a unit, as in 96Gi.")
    return size


@dataclass(frozen=True)
class GpuFigures:
    """A GPU that is not in our table."""

    memory: int = required(memory_size, "The GPU's memory.")
    tflops: float = required(_tflops, "Its dense TFLOPS at 16 bits.")
    memory_bytes_per_second: int = required(values.rate, "Its memory bandwidth.")
    name: str = setting(values.text, "stated GPU", "Its name in the report.")
    fp8_tflops: float | None = setting(
        _tflops, None, "Its dense TFLOPS at 8 bits. If unset, it is the same as `tflops`."
    )
    link_bytes_per_second: int = setting(values.rate, "32GB/s", "Its bandwidth to another GPU, in one direction.")
    copy_bytes_per_second: int = setting(values.rate, "17.5GB/s", "Its bandwidth from CPU memory.")
    compute_capability: float | None = setting(
        lambda value: values.number(value, 7, 99),
        None,
        "As `nvidia-smi --query-gpu=compute_cap` prints it, which decides vLLM's kernels. If unset, it is that of the "
        "known GPU with this name, or else 8.9.",
    )
    watts: float | None = setting(
        lambda value: values.number(value, 1, 10**4), None, "Its rated power, for `kvtier_kwh_price`."
    )

    def gpu(self) -> Gpu:
        flops = self.tflops * 1e12, (self.fp8_tflops or self.tflops) * 1e12
        rates = self.memory_bytes_per_second, self.link_bytes_per_second, self.copy_bytes_per_second
        words = set(re.findall(r"\w+", self.name.upper()))
        known = (gpu.compute_capability for gpu in GPUS.values() if gpu.name.split()[0] in words - {"RTX"})
        return Gpu(self.name, self.memory, *flops, *rates, True, self.compute_capability or next(known, 8.9))


def read_gpu(value: object) -> str | GpuFigures:
    if isinstance(value, Mapping) or str(value).lstrip().startswith("{"):
        return read_mapping(GpuFigures, value)
    product = values.text(value)
    if known := next((name for name, gpu in GPUS.items() if name == product.lower() or gpu.matches(product)), None):
        return known
    raise UserError(
        f"{values.shown(value)} is not a known GPU. Give {', '.join(GPUS)}, or its figures, as in "
        "{memory: 96Gi, tflops: 500, memory_bytes_per_second: 1.6TB/s}."
    )


def name_of(gpu: str | GpuFigures) -> str:
    return gpu if isinstance(gpu, str) else gpu.name


@dataclass(frozen=True)
class Slos:
    ttft_target: float | None = setting(
        _target(100),
        None,
        "Your SLO for p95 time to first token (TTFT), such as `5` or `800ms`. If unset, sizing assumes "
        f"{ASSUMED_TTFT_SECONDS:g} s.",
    )
    inter_token_target: float | None = setting(
        _target(5), None, "Your SLO for the p95 time between tokens, such as `50ms`."
    )


@dataclass(frozen=True)
class SizingSettings(Slos):
    gpu: str | GpuFigures = setting(
        read_gpu,
        "h100",
        f"The GPU: one of {_GPU_NAMES}, or [user-supplied figures](inputs.md#gpus) as a mapping. `assess` compares a "
        "list, of which the first is the kind that you own.",
    )
    gpus_owned: int | None = setting(
        lambda value: values.integer(value, 1, 10**5),
        None,
        "The GPUs that you have for this model. If unset, they are those of `kvtier_nodes`.",
    )
    peak_concurrency: int | None = setting(
        lambda value: values.integer(value, 1, 10**7),
        None,
        "The most concurrent sessions to serve, over all replicas. `assess` finds the cheapest plan for them. If "
        "unset, it is an imported log's busiest hour; with no log, `assess` finds the plan that serves most.",
    )
    spare_replicas: int = setting(
        lambda value: values.integer(value, 0, 100), 0, "How many replicas may be down while a plan serves the peak."
    )
    allow_fp8_cache: bool = opt_in("let a plan with an fp8 KV cache lead, although that can change answers.")
    sizing: bool = setting(
        values.boolean,
        True,
        "Whether to search for [plans](sizing.md#plans), and size the tiers. `false` predicts just the "
        "configurations that you gave.",
    )
    tune: bool = setting(
        values.boolean,
        False,
        "Whether to also probe each tier at several block sizes and thread counts, which loads it for about a minute"
        " more. A tier that others use needs `kvtier_allow_shared_load`.",
    )

    @property
    def gpu_spec(self) -> Gpu:
        return GPUS[self.gpu] if isinstance(self.gpu, str) else self.gpu.gpu()

    @property
    def gpu_name(self) -> str:
        return name_of(self.gpu)

    @property
    def gpu_watts(self) -> float | None:
        return WATTS.get(self.gpu) if isinstance(self.gpu, str) else self.gpu.watts
