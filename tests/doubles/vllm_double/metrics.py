"""/metrics, with 0.24.0's names, labels and buckets."""

from __future__ import annotations

import argparse
import time
from collections import defaultdict

from vllm_double.model import Model

Labels = tuple[tuple[str, str], ...]

REQUEST_SECONDS = (0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680)
TOKEN_SECONDS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80)
FIRST_TOKEN_SECONDS = (
    *(0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75),
    *(1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560),
)
COPY_BYTES = (1e6, 5e6, 1e7, 2e7, 4e7, 6e7, 8e7, 1e8, 1.5e8, 2e8)
COUNTERS = """
estimated_flops_per_gpu estimated_read_bytes_per_gpu estimated_write_bytes_per_gpu prefix_cache_queries
prefix_cache_hits external_prefix_cache_queries external_prefix_cache_hits mm_cache_queries mm_cache_hits
num_preemptions prompt_tokens prompt_tokens_cached generation_tokens
"""
GAUGES = "num_requests_running num_requests_waiting kv_cache_usage_perc"
LABELLED = {
    "num_requests_waiting_by_reason": ("reason", "capacity deferred"),
    "engine_sleep_state": ("sleep_state", "awake weights_offloaded discard_all"),
    "prompt_tokens_by_source_total": ("source", "local_compute local_cache_hit external_kv_transfer"),
    "request_success_total": ("finished_reason", "stop length abort error repetition"),
}
TOKEN_COUNTS = "prompt_tokens generation_tokens max_num_generation_tokens params_max_tokens prefill_kv_computed_tokens"


def number(value: float) -> str:
    """As Prometheus's client writes it: large ones with an exponent."""
    if value == float("inf"):
        return "+Inf"
    if value < 1e6:
        return repr(float(value))
    digits = repr(float(value)).replace(".", "")
    return f"{digits[0]}.{digits[1:]}".rstrip("0").rstrip(".") + f"e+{len(str(int(value))) - 1:02d}"


def sample(name: str, labels: Labels, value: float) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = ",".join(f'{key}="{text.translate(escapes)}"' for key, text in sorted(labels))
    return f"vllm:{name}{{{pairs}}} {number(value)}"


class Metrics:
    def __init__(self, arguments: argparse.Namespace, model: Model, gpu_blocks: int, started: float) -> None:
        self.started, self.created = started, time.time()
        self.common = {"engine": "0", "model_name": (arguments.served_model_name or [model.name])[0]}
        self.values: dict[str, dict[Labels, float]] = defaultdict(dict)
        self.observations: dict[str, dict[Labels, list[float]]] = defaultdict(dict)
        tokens = [step * 10**power for power in range(8) for step in (1, 2, 5) if step * 10**power <= model.max_tokens]
        self.buckets = {
            **{f"request_{name}": tokens for name in TOKEN_COUNTS.split()},
            **{f"request_{name}_time_seconds": REQUEST_SECONDS for name in ("queue", "inference", "prefill", "decode")},
            "iteration_tokens_total": (1, *(2**power for power in range(3, 15))),
            "request_params_n": (1, 2, 5, 10, 20),
            "time_to_first_token_seconds": FIRST_TOKEN_SECONDS,
            "inter_token_latency_seconds": TOKEN_SECONDS,
            "request_time_per_output_token_seconds": TOKEN_SECONDS,
            "e2e_request_latency_seconds": REQUEST_SECONDS,
        }
        for name in self.buckets:
            self.observations[name][self.labels()] = []
        for name in [*(f"{name}_total" for name in COUNTERS.split()), *GAUGES.split()]:
            self.set(name, 0)
        for name, (label, values) in LABELLED.items():
            for value in values.split():
                self.set(name, value == "awake", **{label: value})
        self.values["cache_config_info"][cache_config(arguments, model, gpu_blocks)] = 1
        if arguments.kv_transfer_config:
            # These have no samples before the first transfer.
            self.values["kv_offload_cpu_cache_usage_perc"] = {}
            for direction in ("total", "load", "store"):
                self.values[f"kv_offload_{direction}_bytes_total"] = {}
                self.values[f"kv_offload_{direction}_time_total"] = {}
            for name in ("kv_offload_size", "kv_offload_load_size", "kv_offload_store_size"):
                self.buckets[name], self.observations[name] = COPY_BYTES, {}

    def labels(self, **more: str) -> Labels:
        return tuple({**self.common, **more}.items())

    def set(self, name: str, value: float, **labels: str) -> None:
        self.values[name][self.labels(**labels)] = value

    def add(self, name: str, amount: float, **labels: str) -> None:
        self.set(name, self.values[name].get(self.labels(**labels), 0) + amount, **labels)

    def observe(self, name: str, value: float, **labels: str) -> None:
        self.observations[name].setdefault(self.labels(**labels), []).append(value)

    def first_token(self, prompt: int, local: int, cached: int, seconds: float) -> None:
        self.add("prompt_tokens_total", prompt)
        self.add("prompt_tokens_cached_total", cached)
        shares = {"local_compute": prompt - cached, "local_cache_hit": local, "external_kv_transfer": cached - local}
        for source, tokens in shares.items():
            self.add("prompt_tokens_by_source_total", tokens, source=source)
        self.observe("time_to_first_token_seconds", seconds)

    def transfer(self, direction: str, size: int, seconds: float) -> None:
        kind = {"load": "CPU_to_GPU", "store": "GPU_to_CPU"}[direction]
        self.add(f"kv_offload_{direction}_bytes_total", size)
        self.add(f"kv_offload_{direction}_time_total", seconds)
        self.observe(f"kv_offload_{direction}_size", size)
        self.add("kv_offload_total_bytes_total", size, transfer_type=kind)
        self.add("kv_offload_total_time_total", seconds, transfer_type=kind)
        self.observe("kv_offload_size", size, transfer_type=kind)

    def text(self) -> str:
        lines = [
            *heading("process_start_time_seconds", "gauge"),
            f"process_start_time_seconds {number(round(self.started, 2))}",
            *heading("process_cpu_seconds_total", "counter"),
            f"process_cpu_seconds_total {number(round(time.process_time(), 2))}",
        ]
        for name, series in self.values.items():
            is_counter = name.endswith("_total")
            lines += heading(f"vllm:{name}", "counter" if is_counter else "gauge")
            lines += [sample(name, labels, value) for labels, value in series.items()]
            if is_counter:
                lines += self.creation(name.removesuffix("_total"), list(series))
        for name, observed in self.observations.items():
            lines += heading(f"vllm:{name}", "histogram")
            for labels, values in observed.items():
                for edge in (*self.buckets[name], float("inf")):
                    count = sum(value <= edge for value in values)
                    lines.append(sample(f"{name}_bucket", (*labels, ("le", number(edge))), count))
                lines += [sample(f"{name}_count", labels, len(values)), sample(f"{name}_sum", labels, sum(values))]
            lines += self.creation(name, list(observed))
        return "\n".join([*lines, ""])

    def creation(self, name: str, series: list[Labels]) -> list[str]:
        samples = [sample(f"{name}_created", labels, self.created) for labels in series]
        return [*heading(f"vllm:{name}_created", "gauge"), *samples] if samples else []


def heading(name: str, kind: str) -> list[str]:
    return [f"# HELP {name} From the double.", f"# TYPE {name} {kind}"]


def cache_config(arguments: argparse.Namespace, model: Model, gpu_blocks: int) -> Labels:
    tokens = gpu_blocks * model.block_tokens
    unset = "hash_block_size kv_offloading_size mamba_block_size mamba_page_size_padded num_cpu_blocks sliding_window"
    off = "calculate_kv_scales is_attention_free kv_sharing_fast_prefill user_specified_mamba_block_size"
    config = {
        **dict.fromkeys(unset.split()),
        **dict.fromkeys(off.split(), False),
        "_block_size_resolved": True,
        "block_size": model.block_tokens,
        "cache_dtype": model.kv_dtype,
        "enable_prefix_caching": arguments.enable_prefix_caching is not False,
        "engine": 0,
        "gpu_memory_utilization": arguments.gpu_memory_utilization,
        "kv_cache_dtype_skip_layers": [],
        "kv_cache_max_concurrency": tokens / model.max_tokens,
        "kv_cache_memory_bytes": arguments.kv_cache_memory_bytes,
        "kv_cache_size_tokens": tokens,
        "kv_offloading_backend": "native",
        "mamba_cache_dtype": "auto",
        "mamba_cache_mode": "none",
        "mamba_ssm_cache_dtype": "auto",
        "num_gpu_blocks": gpu_blocks,
        "num_gpu_blocks_override": arguments.num_gpu_blocks_override,
        "prefix_caching_hash_algo": "sha256",
        "user_specified_block_size": bool(arguments.block_size),
    }
    return tuple((name, str(value)) for name, value in config.items())
