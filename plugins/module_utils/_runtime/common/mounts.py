"""What is mounted on this machine, and what should be."""

from __future__ import annotations

import os
import re
from pathlib import Path

MOUNTED, CONFIGURED = Path("/proc/self/mounts"), Path("/etc/fstab")


def _holding(table: Path, path: Path) -> list[tuple[Path, str]]:
    """The table's mount points at or above the path, each with its type, from the shallowest."""
    lines = table.read_text(errors="surrogateescape").splitlines() if table.exists() else []
    rows = [line.split()[1:3] for line in lines if len(line.split()) > 2 and not line.lstrip().startswith("#")]
    mounts = [(Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), at)), kind) for at, kind in rows]
    real = path.resolve()
    return sorted((each for each in mounts if real.is_relative_to(each[0])), key=lambda each: len(each[0].parts))


def filesystem_type(path: Path) -> str:
    """The type of the last, deepest mount that holds `path`."""
    return next((kind for _at, kind in reversed(_holding(MOUNTED, path))), "unknown")


def not_mounted(path: Path) -> str | None:
    """Why the path leads to the disk beneath a mount point, if it does."""
    depth = max((len(at.parts) for at, _kind in _holding(MOUNTED, path)), default=0)
    absent = next((at for at, _kind in _holding(CONFIGURED, path) if 0 < depth < len(at.parts)), None)
    return f"{CONFIGURED} has a filesystem for {absent}, which is not mounted. Mount it." if absent else None


def inode_limit(path: Path, usage: os.statvfs_result) -> int:
    """0 where there is none. CephFS says so with a free count of -1 or 0."""
    has_limit = 0 < usage.f_ffree <= usage.f_files or (usage.f_ffree == 0 and "ceph" not in filesystem_type(path))
    return usage.f_files * has_limit
