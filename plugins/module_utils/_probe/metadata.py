"""Times what fio's latency leaves out: the stat, open and rename around each file, in vLLM's directory layout."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_FILES = 400
# A lookup, the store's directories and temporary file, its rename, and a later lookup and load.
OPERATIONS = ("stat_absent", "create", "rename", "stat", "open")


def time_metadata(directory: Path, seconds: float) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {operation: [] for operation in OPERATIONS}

    @contextmanager
    def timed(operation: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        samples[operation].append(round(time.perf_counter() - began, 7))

    blocks, deadline = [], time.monotonic() + seconds
    for index in range(_FILES):
        name = hashlib.sha256(str(index).encode()).hexdigest()
        block = directory / name[:3] / f"{name[3:5]}_g0" / f"{name}.bin"
        draft = block.with_suffix(".tmp")
        with timed("stat_absent"):
            os.access(block, os.F_OK)
        with timed("create"):
            block.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_DIRECT, 0o600))
        with timed("rename"):
            draft.rename(block)
        blocks.append(block)
        if time.monotonic() > deadline:
            break
    for block in blocks:
        with timed("stat"):
            block.stat()
        with timed("open"):
            os.close(os.open(block, os.O_RDONLY | os.O_DIRECT))
    return samples
