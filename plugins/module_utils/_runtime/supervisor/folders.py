"""A group's own folder, and the cache directories that were made for it."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..common.mounts import not_mounted

JOB_SPEC, LOCK, STATE, HEARTBEAT = "group.json", "lock", "state.json", "heartbeat"
NOTES = "notes.json"
# From when a service first answers until a playbook stops it. Only then is it started again when it ends.
LASTING = "lasting"


def write(path: Path, text: str, mode: int = 0o666) -> None:
    """A kill or a full disk leaves the earlier content."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save(path: Path, value: object) -> None:
    write(path, json.dumps(value))


def read(path: Path) -> Any:
    try:
        return json.loads(path.read_text())
    except FileNotFoundError:
        return None


def is_running(folder: Path) -> bool:
    """By the lock that the supervisor holds, since a process id can be used again."""
    try:
        with (folder / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def shared_memory(folder: Path, logs: str = "*.log") -> Iterator[Path]:
    """The logs name our own CPU tiers, among those of other servers. A large one goes on in .mmap.1 and further."""
    for log in folder.glob(logs):
        with log.open(errors="replace") as lines:
            for line in lines:
                if match := re.search(r"Created mmap file /dev/shm/(vllm_offload_[\w-]+\.mmap)", line):
                    yield from Path("/dev/shm").glob(f"{match[1]}*")


def free_shared_memory(folder: Path, logs: str = "*.log") -> None:
    """Only a clean shutdown removes the CPU tier."""
    for path in shared_memory(folder, logs):
        path.unlink(missing_ok=True)


def make_private(cache: Path) -> None:
    """Cached blocks are derived from prompts, and vLLM makes them readable by all."""
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.is_symlink() or cache.stat().st_uid != os.geteuid():
        raise UserError(f"{cache} is a link, or another user's, who could read the cache. Remove it.")
    cache.chmod(0o700)


def absence(cache: Path) -> str | None:
    """A cache directory that was made and is not there now is on a volume that is not there."""
    if (cause := not_mounted(cache)) or cache.is_dir():
        return cause
    return (
        f"the cache directory {cache} is missing, so its volume is not mounted, or is another. Mount it. If its files "
        "are gone for good, make that directory by hand."
    )
