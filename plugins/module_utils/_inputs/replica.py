"""The memory that one replica takes on its node."""

from __future__ import annotations

from .settings.serving import ServerSettings

_GIB = 2**30
_SHM_FACTOR = 1.2


def shm_bytes(cpu_bytes: int, gpus: int) -> int:
    """KServe's own rule for the CPU tier, and room for each GPU's buffers."""
    return int(_SHM_FACTOR * cpu_bytes) + _GIB * gpus


def memory_bytes(settings: ServerSettings, cpu_bytes: int, gpus: int) -> int:
    """/dev/shm counts against a container's limit."""
    return shm_bytes(cpu_bytes, gpus) + int(settings.server_memory or _GIB * (16 + 8 * gpus))


def largest_cpu_bytes(settings: ServerSettings, ram_bytes: float, gpus: int) -> int:
    """The CPU tier with which a replica takes this much."""
    return max(0, int((ram_bytes - memory_bytes(settings, 0, gpus)) / _SHM_FACTOR))
