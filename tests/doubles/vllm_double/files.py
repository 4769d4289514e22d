"""The fs tier: real block files, in vLLM's layout and with its system calls."""

from __future__ import annotations

import asyncio
import hashlib
import json
import mmap
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

from vllm_double import blocks, log
from vllm_double.model import Model


def file_bytes(model: Model, factor: int) -> int:
    return -(-model.block_bytes * factor // mmap.PAGESIZE) * mmap.PAGESIZE


class FileSystemTierManager:
    def __init__(
        self, model: Model, factor: int, /, root_dir: str, n_read_threads: int = 16, n_write_threads: int = 16
    ) -> None:
        self.block_bytes, self.factor, self.file_bytes = model.block_bytes, factor, file_bytes(model, factor)
        self.corrupts = os.environ.get("VLLM_DOUBLE_CORRUPT") == "1"
        layers = [f"model.layers.{layer}.self_attn.attn" for layer in range(model.layers)]
        fields = {
            "model_name": model.name,
            "hash_block_size": model.block_tokens,
            "gpu_blocks_per_file": factor,
            "tp_size": model.ranks,
            **dict.fromkeys(["pp_size", "pcp_size", "dcp_size"], 1),
            "dtype": model.kv_dtype,
            "kv_cache_groups": [{"block_size": model.block_tokens, "layer_names": layers}],
            "inference_engine": "vllm",
        }
        digest = hashlib.sha256(json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        self.base = f"{root_dir}/{model.name.replace('/', '_')}_{digest[:12]}"
        config = Path(self.base, "config.json")
        config.parent.mkdir(parents=True, exist_ok=True)
        if not config.exists():
            config.write_text(json.dumps(fields, indent=2, sort_keys=True))
        self.finder = ThreadPoolExecutor(1)
        self.readers, self.writers = ThreadPoolExecutor(n_read_threads), ThreadPoolExecutor(n_write_threads)
        self.jobs = count()

    def path(self, key: bytes) -> Path:
        name = key.hex()
        return Path(f"{self.base}_r0/{name[:3]}/{name[3:5]}_g0/{name}.bin")

    async def leading(self, keys: list[bytes]) -> list[bytes]:
        present = takewhile(lambda key: os.access(self.path(key), os.F_OK), keys)
        return await asyncio.wrap_future(self.finder.submit(list, present))

    async def load(self, keys: list[bytes]) -> list[bytes | None]:
        job = next(self.jobs)
        return await asyncio.gather(*(asyncio.wrap_future(self.readers.submit(self.read, job, key)) for key in keys))

    async def store(self, values: dict[bytes, bytes]) -> None:
        job = next(self.jobs)
        writes = [self.writers.submit(self.write, job, *item) for item in values.items()]
        await asyncio.gather(*map(asyncio.wrap_future, writes))

    def read(self, job: int, key: bytes) -> bytes | None:
        path, size = self.path(key), self.block_bytes
        try:
            # O_DIRECT wants aligned memory, which a mapping is.
            with mmap.mmap(-1, self.file_bytes) as buffer, open(path, "rb", buffering=0, opener=direct) as file:
                if (length := file.readinto(buffer)) < self.file_bytes:
                    raise OSError(f"Short read: expected {self.file_bytes} bytes, read {length}")
                return b"".join(blocks.value_of(buffer[n * size : (n + 1) * size]) for n in range(self.factor))
        except OSError as error:
            fail(job, error, path)
            return None

    def write(self, job: int, key: bytes, values: bytes) -> None:
        path = self.path(key)
        unfinished = path.with_name(f"{path.name}_{secrets.randbits(63)}.tmp")
        try:
            if path.exists():
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            with mmap.mmap(-1, self.file_bytes) as buffer, open(unfinished, "xb", buffering=0, opener=direct) as file:
                for value in blocks.split(values):
                    buffer.write(blocks.bytes_of(value, self.block_bytes))
                if self.corrupts:
                    buffer[self.block_bytes // 2] ^= 1
                if (length := file.write(buffer)) < self.file_bytes:
                    raise OSError(f"Short write: expected {self.file_bytes} bytes, wrote {length}")
            unfinished.replace(path)
        except OSError as error:
            fail(job, error, unfinished)


def direct(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_DIRECT", 0), 0o644)


def fail(job: int, error: OSError, path: Path) -> None:
    with suppress(OSError):
        path.unlink()
    log.core("thread_pool.py:169", f"Job {job} block I/O failed: {error}", "ERROR")
