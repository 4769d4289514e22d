"""The lab's own cgroups, which hold every process that it starts."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def memberships() -> dict[str, str]:
    """This process's cgroup in each hierarchy, by the hierarchy's controllers (none for v2)."""
    return dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())


def v1_mount_point(controllers: str) -> Path:
    return ROOT / (controllers.removeprefix("name=") or "unified")


def parents() -> list[Path]:
    """Where the lab's cgroups go: as near to the caller's as possible, so that its limits still apply."""
    if is_v2():
        # A v2 cgroup that holds processes cannot hand controllers down, so an ancestor has to.
        own = ROOT / memberships()[""].lstrip("/")
        ancestors = [path for path in (own, *own.parents) if path.is_relative_to(ROOT)]
        fit = [
            path for path in ancestors if CONTROLLERS.issubset((path / "cgroup.subtree_control").read_text().split())
        ]
        return [path for path in fit[:1] if os.access(path, os.W_OK)]
    own_paths = {names: v1_mount_point(names) / path.lstrip("/") for names, path in memberships().items()}
    writable = {names: path for names, path in own_paths.items() if os.access(path, os.W_OK)}
    return list(writable.values()) if CONTROLLERS.issubset(",".join(writable).split(",")) else []


def create(group: Path) -> None:
    group.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if not is_v2() and (group / name).exists():
            (group / name).write_text((group.parent / name).read_text())


def join(groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text("0")


def hand_down_controllers(group: Path) -> None:
    """On v2, moves a cgroup's processes to a leaf, so that its other children can have controllers."""
    leaf = group / "daemons"
    leaf.mkdir()
    for pid in (group / "cgroup.procs").read_text().split():
        (leaf / "cgroup.procs").write_text(pid)
    available = (group / "cgroup.controllers").read_text().split()
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))


def kill_and_remove(group: Path) -> None:
    """One attempt, deepest first. A cgroup stays until its processes have gone."""
    for folder, _folders, _files in os.walk(group, topdown=False):
        path = Path(folder)
        with suppress(OSError):
            # runc freezes a container for moments, and on v1 a frozen process cannot die.
            if (path / "freezer.state").exists():
                (path / "freezer.state").write_text("THAWED")
            for pid in map(int, (path / "cgroup.procs").read_text().split()):
                # A process outside our PID namespace is listed as 0, which to kill() means our own group.
                if pid:
                    os.kill(pid, signal.SIGKILL)
            path.rmdir()
