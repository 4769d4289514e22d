"""A file tier, in vLLM's layout. A sound file repeats its block's key."""

from __future__ import annotations

import importlib
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import Any

# Between a lookup and its reads, as a step of the scheduler is.
LOOKUP_SECONDS = 0.02
BAD_DISK = bool(os.environ.get("FAKE_VLLM_BAD_DISK"))


class FileTier:
    def __init__(self, root: str, file_bytes: int) -> None:
        self.base, self.file_bytes = f"{root}/model_000000000000", file_bytes
        Path(self.base).mkdir(parents=True, exist_ok=True)
        Path(self.base, "config.json").write_text("{}")
        self.readers, self.writers = ThreadPoolExecutor(16), ThreadPoolExecutor(16)

    def path(self, key: bytes) -> Path:
        name = key.hex()
        return Path(f"{self.base}_r0/{name[:3]}/{name[3:5]}_g0/{name}.bin")

    def content(self, key: bytes) -> bytes:
        return key * (self.file_bytes // len(key))

    def see(self, parameters: Any, keys: list[bytes]) -> None:
        """A request's kv_transfer_params."""

    def load(self, keys: list[bytes]) -> list[bool]:
        """Whether each of the leading blocks that are there is sound. Raises if one goes after its lookup."""
        found = list(takewhile(lambda key: self.path(key).exists(), keys))
        time.sleep(LOOKUP_SECONDS if found else 0)
        return list(self.readers.map(lambda key: self.path(key).read_bytes() == self.content(key), found))

    def store(self, keys: list[bytes], cached: int) -> None:
        for key in keys[cached:]:
            self.writers.submit(self.write, key)

    def write(self, key: bytes) -> None:
        path = self.path(key)
        unfinished = path.with_name(f"{path.name}_{secrets.randbits(63)}.tmp")
        try:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(self.content(key))
                unfinished.replace(path)
        except OSError as error:
            print(f"block I/O failed: {error}")


class EvictingTier(FileTier):
    """The collection's own reads, writes and eviction, from the package that the connector names, as in real vLLM."""

    def __init__(self, root: str, file_bytes: int, module: str, eviction: dict[str, Any]) -> None:
        super().__init__(root, file_bytes)
        plugin = importlib.import_module(module)
        self.blocks = plugin.Blocks(plugin.Eviction(**eviction), file_bytes, bytes, False)
        self.aliases = plugin.Aliases(eviction["status"])

    def see(self, parameters: Any, keys: list[bytes]) -> None:
        self.aliases.see(parameters, secrets.token_hex(), lambda: keys)

    def read(self, key: bytes) -> bool | None:
        content = bytearray(self.file_bytes)
        return content == self.content(key) if self.blocks.read(str(self.path(key)), memoryview(content)) else None

    def load(self, keys: list[bytes]) -> list[bool]:
        found = list(takewhile(lambda key: self.path(key).exists(), map(self.aliases.of, keys)))
        time.sleep(LOOKUP_SECONDS if found else 0)
        return [bool(each) for each in takewhile(lambda each: each is not None, self.readers.map(self.read, found))]

    def store(self, keys: list[bytes], cached: int) -> None:
        for place, key in enumerate(keys):
            self.writers.submit(self.keep, self.aliases.of(key), self.blocks.budget.period_ns - place)

    def keep(self, key: bytes, used_ns: int) -> None:
        if self.blocks.keep(str(self.path(key)), memoryview(self.content(key)), used_ns) and BAD_DISK:
            os.truncate(self.path(key), 1)
