"""What holds a configuration back, judged from where its GPUs' time and its requests' TTFT went."""

from __future__ import annotations

from .figures import StorageUse, TimeShare, WaitShare

# The name of each, and what that means if it is not plain.
MEANINGS = {
    "none": ["Nothing", "the GPUs keep up"],
    "compute": ["GPU compute", "the work on new text"],
    "gpu_memory": ["GPU memory", "running requests fill it"],
    "gpu_cache": ["GPU cache", "it loses prefixes, which are computed again"],
    "cpu_size": ["CPU tier", "too small to keep prefixes, or to stage their restores"],
    "storage_read": ["Storage reads"],
    "storage_write": ["Storage writes", "pending ones hold the CPU tier's slots"],
    "storage_size": ["Storage capacity", "the volume is too small to keep prefixes"],
    "engine": ["vLLM's own cost for each file"],
}
# A cause counts from this share of the prefill, of the GPUs' time or of the requests' waits.
_NOTABLE = 0.25
_NEGLIGIBLE = 0.05
# A queue that is busy for more of the time than this is what the rest waits for.
_SATURATED = 0.8


def bottleneck(
    time: TimeShare, waits: WaitShare, storage: StorageUse | None, offloads: bool, engine_bound: bool
) -> str:
    """`engine_bound`: the storage reads faster than the engine's process can take its files."""
    reads = "engine" if engine_bound else "storage_read"
    if storage and (storage.read_busy_share or 0) > _SATURATED:
        return reads
    if time.recompute > max(_NOTABLE * (time.prefill + time.recompute), _NEGLIGIBLE):
        if storage and (storage.write_busy_share or 0) > _SATURATED and not storage.filled:
            return "storage_write"
        if storage and (storage.filled or (storage.rewritten_bytes or 0) > _NOTABLE * storage.offered_bytes):
            return "storage_size"
        return "cpu_size" if offloads else "gpu_cache"
    if time.engine > _NOTABLE:
        return "engine"
    if max(waits.storage, waits.gpu_memory) > _NOTABLE:
        return reads if waits.storage > waits.gpu_memory else "gpu_memory"
    return "compute" if time.prefill + time.recompute > 2 * _NOTABLE else "none"
