"""A Llama's shape, and how much KV cache it leaves room for."""

from __future__ import annotations

import argparse
import hashlib
import json
import os
from pathlib import Path

from vllm_double import gpus, log

GIB = 2**30
# What the driver, and the activations with the CUDA context, took of an H100 in the recorded run.
DRIVER_BYTES, WORKING_BYTES = 0.47 * GIB, 1.97 * GIB


def folder_of(name: str, revision: str | None) -> Path:
    """A folder, or a repository that is in the Hugging Face cache already."""
    if Path(name).is_dir():
        return Path(name)
    home = Path(os.environ.get("HF_HOME", "~/.cache/huggingface")).expanduser()
    repository = Path(os.environ.get("HF_HUB_CACHE", home / "hub"), f"models--{name.replace('/', '--')}")
    reference = repository / "refs" / (revision or "main")
    snapshot = repository / "snapshots" / (reference.read_text().strip() if reference.is_file() else revision or "main")
    if not snapshot.is_dir():
        raise ValueError(f"Invalid repository ID or local directory specified: '{name}'.")
    return snapshot


class Model:
    def __init__(self, arguments: argparse.Namespace) -> None:
        folder = folder_of(arguments.model, arguments.revision)
        config = json.loads((folder / "config.json").read_text())
        self.name = arguments.model
        self.ranks = arguments.tensor_parallel_size
        self.kv_dtype = arguments.kv_cache_dtype
        self.layers, self.vocabulary = config["num_hidden_layers"], config["vocab_size"]
        self.block_tokens = arguments.block_size or 16
        hidden, heads = config["hidden_size"], config["num_attention_heads"]
        kv_heads, head_size = config.get("num_key_value_heads") or heads, config.get("head_dim") or hidden // heads
        if heads % self.ranks:
            raise ValueError(
                f"Total number of attention heads ({heads}) must be divisible by tensor parallel size ({self.ranks})."
            )
        value_bytes = 1 if self.kv_dtype.startswith("fp8") else 2
        page = self.block_tokens * 2 * max(1, kv_heads // self.ranks) * head_size * value_bytes
        self.block_bytes = page * self.layers * self.ranks
        layer = 2 * hidden * head_size * (heads + kv_heads) + 3 * hidden * config["intermediate_size"]
        embeddings = self.vocabulary * hidden * (1 if config.get("tie_word_embeddings") else 2)
        self.weight_bytes = 2 * (self.layers * layer + embeddings)

        longest = config["max_position_embeddings"]
        self.max_tokens = arguments.max_model_len or longest
        if self.max_tokens > longest and os.environ.get("VLLM_ALLOW_LONG_MAX_MODEL_LEN") != "1":
            raise ValueError(
                f"User-specified max_model_len ({self.max_tokens}) is greater than the derived max_model_len "
                f"(max_position_embeddings={longest} in model's config.json)."
            )
        self.has_tokenizer = not arguments.skip_tokenizer_init
        if self.has_tokenizer and not (folder_of(arguments.tokenizer or str(folder), None) / "tokenizer.json").exists():
            raise OSError(f"Can't load tokenizer for '{self.name}'.")
        self.identity = hashlib.sha256(b"" if arguments.load_format == "dummy" else first_weights(folder)).digest()
        log.api("model.py:598", f"Resolved architecture: {config['architectures'][0]}")
        log.api("model.py:1725", f"Using max model len {self.max_tokens}")

    def gpu_blocks(self, arguments: argparse.Namespace) -> int:
        weights = self.weight_bytes / self.ranks
        log.core("model_runner.py:302", f"Model loading took {weights / GIB:.2f} GiB and 0.010000 seconds")
        granted = (gpus.TOTAL_MIB * 2**20 - DRIVER_BYTES) * arguments.gpu_memory_utilization
        available = arguments.kv_cache_memory_bytes or granted - weights - WORKING_BYTES
        log.core("gpu_worker.py:508", f"Available KV cache memory: {available / GIB:.2f} GiB")
        if available <= 0:
            raise ValueError("No available memory for the cache blocks. Try increasing `gpu_memory_utilization`.")
        blocks = int(available * self.ranks // self.block_bytes)
        if override := arguments.num_gpu_blocks_override:
            log.core(
                "kv_cache_utils.py:2084", f"Overriding num_gpu_blocks={blocks} with num_gpu_blocks_override={override}"
            )
            blocks = override
        tokens = blocks * self.block_tokens
        if tokens < self.max_tokens:
            raise ValueError(
                f"To serve at least one request with the model's max seq len ({self.max_tokens}), more KV cache is "
                f"needed than is available. The estimated maximum model length is {tokens}."
            )
        log.core("kv_cache_utils.py:2146", f"GPU KV cache size: {tokens:,} tokens")
        log.core(
            "kv_cache_utils.py:2147",
            f"Maximum concurrency for {self.max_tokens:,} tokens per request: {tokens / self.max_tokens:.2f}x",
        )
        return blocks


def first_weights(folder: Path) -> bytes:
    """Enough to tell two checkpoints of one shape apart."""
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as weights:
            return weights.read(2**16)
    raise RuntimeError(f"Cannot find any model weights with `{folder}`")
