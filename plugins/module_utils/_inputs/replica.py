"""The memory that one replica takes on its node."""

from __future__ import annotations

from .settings.serving import ServerSettings

_GIB = 2**30


def shm_bytes(cpu_bytes: int, gpus: int) -> int:
    """KServe's own rule for the CPU tier, and room for each GPU's buffers."""
    return int(1.2 * cpu_bytes) + _GIB * gpus


def memory_bytes(settings: ServerSettings, cpu_bytes: int, gpus: int) -> int:
    """/dev/shm counts against a container's limit."""
    return shm_bytes(cpu_bytes, gpus) + int(settings.server_memory or _GIB * (16 + 8 * gpus))
