"""What differs between vLLM releases."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

from .errors import UserError
from .values import shown

_GIB = 2**30


class Steps(NamedTuple):
    """The tokens and requests that one scheduler step takes, on a GPU with this much memory."""

    gpu_bytes: int
    tokens: int
    requests: int


@dataclass(frozen=True)
class Release:
    """The defaults are those of 0.24.0."""

    version: str
    # The listed release that gave the figures. Another, if this one is not listed.
    modelled_on: str
    # Installed beside it on a host. With a later transformers, 0.24.0 cannot load Gemma 4.
    pins: tuple[str, ...] = ("transformers==5.12.1",)
    # Architectures that we size, and that earlier releases ran.
    dropped: tuple[str, ...] = ()

    gpu_block_tokens: int = 16
    gpu_memory_utilization: float = 0.92
    # From the smallest GPU. An A100 always gets the first.
    steps: tuple[Steps, ...] = (Steps(0, 2048, 256), Steps(70 * _GIB, 8192, 1024))
    # The steps for whose tokens it plans room in a sliding window.
    steps_in_flight: int = 1
    # The connector's key for a file's length in GPU blocks, which works where layers' blocks differ in length.
    blocks_per_file_key: str | None = None
    # Every GPU of a replica has the same MLA cache.
    stores_latent_once: bool = False
    # Of sliding-window and linear layers: only what a prompt's end needs is stored, or read back.
    stores_last_window_only: bool = False
    reads_last_window_only: bool = False
    # With any connector, a request resumes wherever the attention layers hit, though no linear state is kept there.
    loses_linear_state: bool = True
    # Mamba layers, though not gated delta layers, keep a state for every block.
    keeps_every_state: bool = True
    # DeepSeek V4's block is as large as its largest group needs, and not a set of slots that all groups share.
    packs_groups_tightly: bool = False
    # Llama 4's. Without this, the connector stops the server as it starts.
    offloads_chunked_attention: bool = False

    read_threads: int = 16
    write_threads: int = 16
    # One thread reads all the files of a restore, in turn.
    reads_serially: bool = False
    hangs_on_failed_read: bool = True
    # Time that the engine's own process spends on each file read or written. On an H100 host with a
    # tmpfs tier, this held restores of 1 MiB files to 6 GB/s where fio read 17.8 GB/s.
    engine_seconds_per_file: float = 0.18e-3
    # Of that, the scheduler's own, which overlaps no read. `make bench` times it on a release that reads in C.
    bookkeeping_seconds_per_file: float = 0.057e-3
    # The scheduler looks up every block of every waiting request again at each step. Timed on 0.24.0's
    # TieringOffloadingManager, as lookup and touch of 14,000 blocks in the CPU tier, on one x86-64 server core.
    scan_seconds_per_file: float = 0.5e-6

    # Patterns in the log. Those of the start each give a number.
    log_gpu_tokens: str = r"GPU KV cache size: ([\d,]+) tokens"
    log_cpu_gigabytes: str = r"Created mmap file /dev/shm/vllm_offload_[\w-]+\.mmap \(([\d.]+) GB\)"
    log_cpu_blocks: str = r"primary tier \(\w+, (\d+) blocks\)"
    log_file_tiers: str = r"and (\d+) secondary tier"
    log_io_errors: str = "block I/O failed"
    log_stores_put_off: str = "cannot store blocks"
    log_unpinned: str = "cudaHostRegister failed"
    # The counter that tells the CPU tier's hits from a storage tier's.
    tier_hits_metric: str | None = None

    @property
    def is_known(self) -> bool:
        return self.version == self.modelled_on

    def step_limits(self, gpu_name: str, gpu_bytes: int) -> Steps:
        return max(each for each in self.steps if each.gpu_bytes <= (0 if "a100" in gpu_name.lower() else gpu_bytes))


# What each release changes of the one before it.
_CHANGES: dict[str, dict[str, Any]] = {
    "0.24.0": {},
    "0.25.0": {},
    "0.25.1": {},
    "0.26.0": {
        "steps_in_flight": 2,
        "blocks_per_file_key": "blocks_per_chunk",
        "log_stores_put_off": "cannot store chunks",
    },
    "0.27.0": {
        "loses_linear_state": False,
        "stores_latent_once": True,
        "packs_groups_tightly": True,
        "reads_serially": True,
        "engine_seconds_per_file": Release.bookkeeping_seconds_per_file,
    },
    "0.27.1": {},
    "0.28.0": {
        "steps": (*Release.steps, Steps(160 * _GIB, 16384, 1024)),
        "reads_last_window_only": True,
        "hangs_on_failed_read": False,
        "keeps_every_state": False,
        "offloads_chunked_attention": True,
    },
    "0.29.0": {},
    "0.30.0": {
        "stores_last_window_only": True,
        "log_gpu_tokens": r"\w KV cache size: ([\d,]+) tokens",
        "log_cpu_blocks": r"primary tier \(\w+, (\d+) chunks\)",
    },
    # From here on, vLLM sets its own upper limit on transformers.
    "0.31.0": {"pins": ()},
    "0.32.0": {"tier_hits_metric": "prompt_tokens_cached_by_source_total"},
    "0.33.0": {},
    "0.34.0": {"gpu_block_tokens": 64},
    "0.35.0": {"dropped": ("JambaForCausalLM",)},
    "0.36.0": {},
}
KNOWN = tuple(_CHANGES)
KEEPS_LINEAR_STATE = next(version for version, changes in _CHANGES.items() if "loses_linear_state" in changes)
OFFLOADS_CHUNKS = next(version for version, changes in _CHANGES.items() if "offloads_chunked_attention" in changes)
# Those that the evicting tier is written for, and tested on. vLLM's interface for tiers changes with most releases.
EVICTING = ("0.24.0", "0.36.0")
# What was stored without a release is of this one.
FIRST = "0.24.0"
# The one that OpenShift AI 3.5 ships.
DEFAULT = "0.24.0"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def plain(build: str) -> str | None:
    """The release of a build such as 0.24.0+rhaiv.9."""
    match = re.fullmatch(
        r"v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(?:(?:[+-]|\.?[a-z])[\w.+-]*)?", build.lower(), re.ASCII
    )
    return match and ".".join(str(int(number or 0)) for number in match.groups())


def read_version(value: object) -> str:
    version = plain(str(value).strip())
    if not version or _numbers(version) < _numbers(FIRST):
        # YAML reads 0.30 as the number 0.3.
        raise UserError(
            f"{shown(value)} is no vLLM release from {FIRST} on. Give all three numbers, as in {KNOWN[-1]}."
        )
    if _numbers(version)[0] >= 3:
        raise UserError(f"{shown(value)} is a product's version, not vLLM's. Give what `vllm --version` prints.")
    return version


@cache
def release_of(version: str) -> Release:
    """One that is not listed is taken to be like the last before it."""
    release = Release(version, FIRST)
    for listed, changes in _CHANGES.items():
        if _numbers(listed) <= _numbers(version):
            release = replace(release, modelled_on=listed, **changes)
    return release


def other_release(build: str, asked: str, what: str) -> str | None:
    """The error, unless the build is of the release that was asked for."""
    if plain(build) == asked:
        return None
    return (
        f"{what} is vLLM {build}, but kvtier_vllm_version is {asked}. File sizes, logs and metrics differ between "
        f"releases. Set kvtier_vllm_version to {plain(build) or 'its release'}, or run vLLM {asked}."
    )


def wrong_answers(version: str) -> str:
    return (
        f"With any offload tier, vLLM {version} gives wrong answers for a model with linear (Mamba) layers, and logs "
        f"no error, when a prompt shares only part of a cached one. Run {KEEPS_LINEAR_STATE} or later, and set "
        "kvtier_vllm_version. If your vendor has fixed that in your build, set kvtier_vllm_has_mamba_fix."
    )


def cannot_offload(version: str) -> str:
    return (
        f"vLLM {version} cannot offload a model with chunked attention, such as Llama 4. Run {OFFLOADS_CHUNKS} or "
        "later, and set kvtier_vllm_version."
    )
