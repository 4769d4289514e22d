"""What differs between vLLM releases."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    version: str
    gpu_block_tokens: int
    gpu_memory_utilization: float
    # Tokens and requests that one scheduler step takes on an H100.
    step_tokens: int
    step_requests: int
    read_threads: int
    write_threads: int
    # Time that the engine's own process spends on each file read or written. On an H100 host with a
    # tmpfs tier, this held restores of 1 MiB files to 6 GB/s where fio read 17.8 GB/s.
    engine_seconds_per_file: float


VLLM = Release(
    version="0.24.0",
    gpu_block_tokens=16,
    gpu_memory_utilization=0.92,
    step_tokens=8192,
    step_requests=1024,
    read_threads=16,
    write_threads=16,
    engine_seconds_per_file=0.18e-3,
)
