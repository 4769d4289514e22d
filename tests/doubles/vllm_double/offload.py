"""The offloading connector: its settings, the CPU tier, and the way to and from the file tiers.

A chunk is what one CPU slot or one file holds: `factor` GPU blocks, under the hash of the last.
"""

from __future__ import annotations

import asyncio
import errno
import mmap
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from vllm_double import log
from vllm_double.arguments import KVTransferConfig
from vllm_double.blocks import Lru
from vllm_double.files import FileSystemTierManager, file_bytes
from vllm_double.model import Model

SHM = Path("/dev/shm")
TIERING = "TieringOffloadingSpec"
REREAD_SECONDS = 0.25


class Offload:
    def __init__(self, config: KVTransferConfig, model: Model) -> None:
        settings = config.kv_connector_extra_config
        if config.kv_connector != "OffloadingConnector":
            raise ValueError(f"Unsupported connector type: {config.kv_connector}")
        if "expandable_segments:True" in os.environ.get("PYTORCH_CUDA_ALLOC_CONF", ""):
            raise ValueError("KV connector OffloadingConnector is incompatible with expandable_segments:True")
        log.core(
            "factory.py:62", f"Creating v1 connector with name: {config.kv_connector} and engine_id: {config.engine_id}"
        )
        spec = settings.get("spec_name", "CPUOffloadingSpec")
        if spec not in ("CPUOffloadingSpec", TIERING):
            raise ValueError(f"Unsupported spec type: {spec}")
        log.core("factory.py:61", f"Creating offloading spec with name: {spec}")
        self.factor, rest = divmod(int(settings.get("block_size") or model.block_tokens), model.block_tokens)
        if rest:
            raise AssertionError("block_size must be a multiple of the GPU block size")
        if not settings.get("cpu_bytes_to_use"):
            raise ValueError("cpu_bytes_to_use must be specified in kv_connector_extra_config")
        self.policy = settings.get("eviction_policy", "lru")
        if self.policy not in ("lru", "arc"):
            raise ValueError(f"Unknown cache policy: {self.policy!r}. Supported: ['lru', 'arc']")
        self.chunk_bytes = file_bytes(model, self.factor)
        self.cpu = Lru(int(settings["cpu_bytes_to_use"]) // self.chunk_bytes)
        self.tiers: list[FileSystemTierManager] = []
        self.region: Path | None = None
        self.unwritten: list[dict[bytes, bytes]] = []
        self.writes: set[asyncio.Task[None]] = set()
        if spec == TIERING:
            self.build_tiers(settings, model)

    def build_tiers(self, settings: dict[str, Any], model: Model) -> None:
        if settings.get("self_describing_kv_events"):
            raise ValueError(f"self_describing_kv_events is not supported by {TIERING}.")
        if int(settings.get("store_threshold", 0)) >= 2:
            raise ValueError(f"store_threshold is not supported for {TIERING}")
        tiers = settings.get("secondary_tiers", [])
        if not isinstance(tiers, list):
            raise ValueError("secondary_tiers must be a list of tier configurations")
        self.map_region(self.cpu.slots * self.chunk_bytes)
        for index, tier in enumerate(map(dict, tiers)):
            kind = tier.pop("type", None)
            if kind != "fs":
                raise ValueError(f"Unknown secondary tier type: {kind!r}. The double has only 'fs'.")
            self.tiers.append(FileSystemTierManager(model, self.factor, **tier))
            log.core("spec.py:130", f"Created secondary tier #{index} (fs)")
        log.core(
            "spec.py:157",
            f"Created TieringOffloadingManager with primary tier ({self.policy}, {self.cpu.slots} blocks) "
            f"and {len(tiers)} secondary tier(s)",
        )

    def map_region(self, size: int) -> None:
        """The files are sparse, so the room that real ones would take is counted here."""
        room = shutil.disk_usage(SHM).free
        for path in SHM.glob("vllm_offload_*.mmap"):
            with suppress(FileNotFoundError):
                room -= path.stat().st_size
        self.region = SHM / f"vllm_offload_{time.time_ns()}.mmap"
        self.region.touch(0o600)
        with self.region.open("r+b") as file:
            file.truncate(min(size, max(room, 0)))
            log.core("shared_offload_region.py:71", f"Created mmap file {self.region} ({size / 1e9:.2f} GB)")
            if size > room:
                raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))
            self.mapping = mmap.mmap(file.fileno(), size)

    def close(self) -> None:
        if self.region:
            self.region.unlink(missing_ok=True)

    def keys(self, hashes: list[bytes]) -> list[bytes]:
        return hashes[self.factor - 1 :: self.factor]

    def store(self, request: str, hashes: list[bytes], values: list[bytes]) -> int:
        """Takes a prompt's computed blocks, and returns how many bytes were new."""
        keys, size = self.keys(hashes), self.factor
        new = {
            key: b"".join(values[n * size : (n + 1) * size]) for n, key in enumerate(keys) if key not in self.cpu.values
        }
        self.cpu.touch(keys)
        if not self.cpu.make_room(len(new)):
            log.core("scheduler.py:915", f"Request {request}: cannot store blocks", "WARNING")
            return 0
        self.cpu.values.update(new)
        self.cpu.touch(keys)
        if new and self.tiers:
            self.cpu.pin(new.keys())
            self.unwritten.append(new)
        return len(new) * self.chunk_bytes

    def start_writes(self) -> None:
        while self.unwritten:
            task = asyncio.ensure_future(self.write(self.unwritten.pop(0)))
            self.writes.add(task)
            task.add_done_callback(self.writes.discard)

    async def write(self, chunks: dict[bytes, bytes]) -> None:
        await asyncio.gather(*(tier.store(chunks) for tier in self.tiers))
        self.cpu.unpin(chunks)

    async def promote(self, keys: list[bytes]) -> list[bytes]:
        """Brings a prompt's chunks from files into the CPU tier. Returns the leading ones that are there now."""
        found: dict[bytes, bytes] = {}
        for tier in self.tiers:
            present = await tier.leading([key for key in keys if key not in self.cpu.values and key not in found])
            if len(found) + len(present) > self.cpu.slots:
                break
            # The lookup's answer is never revised, so a file that has gone is read until the request is aborted.
            while None in (values := await tier.load(present)):
                await asyncio.sleep(REREAD_SECONDS)
            found.update(zip(present, values))
        self.cpu.touch(keys)
        found = {key: value for key, value in found.items() if key not in self.cpu.values}
        if self.cpu.make_room(len(found)):
            self.cpu.values.update(found)
            self.cpu.touch(keys)
        return self.cpu.leading(keys)

    async def reset(self) -> None:
        self.start_writes()
        while self.writes:
            await asyncio.wait(self.writes)
        self.cpu.values = type(self.cpu.values)((key, self.cpu.values[key]) for key in self.cpu.pins)
