"""The GPU that estimates assume."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    # What CUDA offers a process, which is less than the name says.
    memory_bytes: int
    # Data-sheet peaks: dense tensor-core arithmetic, memory, and NVLink in one direction.
    flops_16bit: float
    flops_fp8: float
    memory_bytes_per_second: float
    link_bytes_per_second: float
    # CPU-to-GPU copies as vLLM's counters measured them on one GPU. Several GPUs are not assumed to be faster.
    copy_bytes_per_second: float
    per_node: int


H100 = Gpu(
    name="H100 SXM 80GB",
    memory_bytes=int(79.18 * 2**30),
    flops_16bit=989e12,
    flops_fp8=1979e12,
    memory_bytes_per_second=3.35e12,
    link_bytes_per_second=450e9,
    copy_bytes_per_second=35e9,
    per_node=8,
)
