"""What differs between vLLM releases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

PEER_TO_PEER = "A peer-to-peer tier is always refused: any caller could crash the engine (CVE-2026-94624)"
# The prefix_cache_ counters count a waiting request again at every step, so only these give a share.
PROMPT_SOURCES = {"gpu": "local_cache_hit", "restored": "external_kv_transfer", "computed": "local_compute"}
# Direct I/O needs whole pages, so vLLM pads each file to them.
PAGE_BYTES = 4096


@dataclass(frozen=True)
class Release:
    version: str
    gpu_block_tokens: int
    gpu_memory_utilization: float
    # Tokens and requests that one scheduler step takes: on a GPU this large that is no A100, and on any other.
    large_gpu_bytes: int
    large_step: tuple[int, int]
    small_step: tuple[int, int]
    read_threads: int
    write_threads: int
    # Time that the engine's own process spends on each file read or written. On an H100 host with a
    # tmpfs tier, this held restores of 1 MiB files to 6 GB/s where fio read 17.8 GB/s.
    engine_seconds_per_file: float
    # The scheduler looks up every block of every waiting request again at each step. Timed on this release's
    # TieringOffloadingManager, as lookup and touch of 14,000 blocks in the CPU tier, on one x86-64 server core.
    scan_seconds_per_file: float


VLLM = Release(
    version="0.24.0",
    gpu_block_tokens=16,
    gpu_memory_utilization=0.92,
    large_gpu_bytes=70 * 2**30,
    large_step=(8192, 1024),
    small_step=(2048, 256),
    read_threads=16,
    write_threads=16,
    engine_seconds_per_file=0.18e-3,
    scan_seconds_per_file=0.5e-6,
)


def flag_of(word: str) -> str:
    """vLLM also takes underscores, --flag=value and --flag.key."""
    return re.split(r"[=. ]", word)[0].replace("_", "-")


def flag_value(arguments: Sequence[str], flag: str) -> str | None:
    """None if the flag is not there. For a switch, it is whatever follows."""
    pairs = reversed(list(zip(arguments, [*arguments[1:], ""])))
    return next((word.partition("=")[2] or following for word, following in pairs if flag_of(word) == flag), None)
