"""Removes a lab once its launcher has gone, however that happened.

The launcher holds the other end of standard input. Mounts and the loop device need no step of their own:
they end with the sandbox's last process.
"""

from __future__ import annotations

import shutil
import sys
import time
from pathlib import Path

from lab import cgroups

PATIENCE_SECONDS = 60


def main(scratch: Path, *groups: Path) -> None:
    sys.stdin.read()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while remaining := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            sys.exit(f"The lab's processes in {remaining[0]} would not end, so {scratch} was kept.")
        for group in remaining:
            cgroups.kill_and_remove(group)
        time.sleep(0.05)
    if scratch.exists():
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
