"""Furnishes the new namespaces, so that kubelet and runc find what they want without touching the host's."""

from __future__ import annotations

import socket
from pathlib import Path

from lab import cgroups
from lab.layout import CEPHFS, GPU_READINGS, NODE, NODE_ADDRESS, SERVICE_NETWORK, XFS, Scratch
from lab.sandbox.processes import run

# kubelet insists on these global values. It is shown plain files instead.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
XFS_BYTES = 20 * 2**30


def isolate(scratch: Scratch) -> None:
    socket.sethostname(NODE)
    mount_own_cgroups()
    mount_own_state(scratch)
    shield_sysctls(scratch)
    run("mount", "--make-rshared", "/")
    mount_xfs(scratch)
    # There is no default route: nothing in the lab can reach anything outside it.
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "cni0", "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", "cni0")
    run("ip", "link", "set", "cni0", "up")
    run("ip", "route", "add", SERVICE_NETWORK, "dev", "cni0")


def mount_own_cgroups() -> None:
    is_v2 = cgroups.is_v2()
    hierarchies = [names for names in cgroups.memberships() if cgroups.v1_mount_point(names).is_dir()]
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    if is_v2:
        run("mount", "-t", "cgroup2", "cgroup2", cgroups.ROOT)
        cgroups.hand_down_controllers(cgroups.ROOT)
        return
    run("mount", "-t", "tmpfs", "tmpfs", cgroups.ROOT)
    for names in hierarchies:
        mount_point = cgroups.v1_mount_point(names)
        mount_point.mkdir()
        run("mount", *(["-t", "cgroup", "-o", names] if names else ["-t", "cgroup2"]), "cgroup", mount_point)


def mount_own_state(scratch: Scratch) -> None:
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    for target in ("var/lib", "var/log"):
        (scratch.root / target).mkdir(parents=True)
        run("mount", "--bind", scratch.root / target, f"/{target}")
    XFS.mkdir(parents=True)
    CEPHFS.mkdir()
    GPU_READINGS.mkdir()


def shield_sysctls(scratch: Scratch) -> None:
    sysctls = Path("/proc/sys")
    for folder in ("vm", "kernel", "fs"):
        run("mount", "--bind", "-o", "ro", sysctls / folder, sysctls / folder)
    for name, value in KUBELET_SYSCTLS.items():
        run("mount", "--bind", scratch.write(f"sysctl/{name}", f"{value}\n"), sysctls / name)


def mount_xfs(scratch: Scratch) -> None:
    disk = scratch.root / "xfs.img"
    with disk.open("wb") as sparse:
        sparse.truncate(XFS_BYTES)
    run("mkfs.xfs", "-q", disk)
    # Loop devices belong to the host. One that mount sets up frees itself when the namespace ends.
    run("mount", "-o", "loop", disk, XFS)
    run("losetup", "--direct-io=on", run("findmnt", "--noheadings", "--output=SOURCE", XFS).strip())
