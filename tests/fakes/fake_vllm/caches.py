"""Where a prompt's blocks come from. The GPU, the CPU tier and the files all have blocks of one size."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import threading
import time
from itertools import takewhile
from pathlib import Path

from fake_vllm.files import EvictingTier, FileTier

GPU_BLOCK_TOKENS = 16
PREFILL_SECONDS = float(os.environ.get("FAKE_VLLM_PREFILL_SECONDS", "0.0005"))
# Without it, as in vLLM, replicas and restarts name the same block differently.
HASH_SEED = os.environ.get("PYTHONHASHSEED", "").encode() or os.urandom(32)


def token_bytes(model: str, ranks: int) -> int:
    config = json.loads(Path(model, "config.json").read_text())
    return 4 * config["num_hidden_layers"] * max(ranks, config["num_key_value_heads"]) * config["head_dim"]


class Lru:
    """For each block, whether its KV is sound."""

    def __init__(self, slots: int) -> None:
        self.slots, self.lock = slots, threading.Lock()
        self.blocks: dict[bytes, bool] = {}

    def load(self, keys: list[bytes]) -> list[bool]:
        with self.lock:
            return [self.blocks[key] for key in takewhile(self.blocks.__contains__, keys)]

    def store(self, keys: list[bytes], sound: list[bool]) -> None:
        with self.lock:
            # A prompt's tail is evicted before its head.
            for key, is_sound in reversed(list(zip(keys, sound))):
                self.blocks[key] = self.blocks.pop(key, is_sound)
            while len(self.blocks) > self.slots:
                del self.blocks[next(iter(self.blocks))]

    def clear(self) -> None:
        with self.lock:
            self.blocks.clear()


class Caches:
    def __init__(self, arguments: argparse.Namespace) -> None:
        connector = arguments.kv_transfer_config.get("kv_connector_extra_config", {})
        self.block_tokens = connector.get("block_size", GPU_BLOCK_TOKENS)
        self.file_bytes = self.block_tokens * token_bytes(arguments.model, arguments.tensor_parallel_size)
        self.gpu_tokens = arguments.num_gpu_blocks_override * GPU_BLOCK_TOKENS
        self.gpu = Lru(self.gpu_tokens // self.block_tokens)
        self.cpu = Lru(connector.get("cpu_bytes_to_use", 0) // self.file_bytes)
        self.tiers = [
            FileTier(tier["root_dir"], self.file_bytes)
            if "eviction" not in tier
            else EvictingTier(tier["root_dir"], self.file_bytes, connector["spec_module_path"], tier["eviction"])
            for tier in connector.get("secondary_tiers", [])
        ]
        self.computing = threading.Lock()
        self.sources = dict.fromkeys(["local_cache_hit", "external_kv_transfer", "local_compute"], 0)

    def keys(self, prompt: list[int], salt: str) -> list[bytes]:
        keys, size = [HASH_SEED + salt.encode()], self.block_tokens
        for end in range(size, len(prompt) + 1, size):
            keys.append(hashlib.sha256(keys[-1] + repr(prompt[end - size : end]).encode()).digest())
        return keys[1:]

    def prefill(self, prompt: list[int], salt: str, parameters: object) -> tuple[int, bool]:
        """How many of its tokens were cached, and whether all their KV was sound."""
        keys = self.keys(prompt, salt)
        for tier in self.tiers:
            tier.see(parameters, keys)
        # The last token is always computed.
        usable = keys[: (len(prompt) - 1) // self.block_tokens]
        sound = self.gpu.load(usable)
        local = len(sound) * self.block_tokens
        for tier in (self.cpu, *self.tiers):
            sound += tier.load(usable[len(sound) :])
        cached, new = len(sound) * self.block_tokens, keys[len(sound) :]
        with self.computing:
            time.sleep((len(prompt) - cached) * PREFILL_SECONDS)
            for source, count in zip(self.sources, (local, cached - local, len(prompt) - cached)):
                self.sources[source] += count
        for cache in (self.gpu, self.cpu):
            cache.store(keys, sound + [True] * len(new))
        for tier in self.tiers:
            tier.store(keys, len(sound))
        return cached, all(sound)
