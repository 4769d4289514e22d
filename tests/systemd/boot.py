"""The first process of new namespaces: boot ROOT. It leaves this machine's files behind, and becomes systemd."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from ssh.init import mount

from systemd.image import UNITS
from systemd.layout import NAME, READ_ONLY, SYSTEMD

# systemd would run each of these, and this machine's administrator may have added to them.
HIDDEN = ("local", "lib/systemd/*-generators", "lib/systemd/user/*.wants")
# With these it could reach the kernel, the clock or the devices, which no namespace covers.
DROPPED = ("sys_module", "sys_boot", "sys_time", "sys_rawio", "mknod", "syslog", "mac_admin", "audit_control")


def furnish(root: Path) -> None:
    def inside(path: Path | str) -> Path:
        return root / str(path).lstrip("/")

    mount("--bind", root, root)
    for target, source in {"/usr": "/usr", UNITS: root / "units", **READ_ONLY}.items():
        mount("--bind", "-o", "ro", source, inside(target))
    for folder in [each for pattern in HIDDEN for each in inside("usr").glob(pattern)]:
        mount("-t", "tmpfs", "-o", "ro", "tmpfs", folder)
    for folder, mode in {"run": 755, "dev": 755, "dev/shm": 1777, "tmp": 1777}.items():
        inside(folder).mkdir(exist_ok=True)
        mount("-t", "tmpfs", "-o", f"mode={mode}", "tmpfs", inside(folder))
    for device in ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"):
        inside(device).touch()
        mount("--bind", device, inside(device))
    mount("-t", "proc", "proc", inside("proc"))
    for kernel in filter(Path.exists, map(inside, ("proc/sys", "proc/sysrq-trigger"))):
        mount("--bind", "-o", "ro", kernel, kernel)
    mount("-t", "sysfs", "-o", "ro", "sysfs", inside("sys"))
    # Its top is the cgroup that was made for this host.
    mount("-t", "cgroup2", "cgroup2", inside("sys/fs/cgroup"))


def main(root: Path) -> None:
    if os.getpid() != 1 or "0::/" not in Path("/proc/self/cgroup").read_text().splitlines():
        sys.exit("This needs namespaces of its own: make systemd")
    os.umask(0o022)
    furnish(root)
    os.chdir(root)
    subprocess.run(["pivot_root", ".", "old"], check=True)
    subprocess.run(["/usr/bin/umount", "--no-mtab", "--lazy", "/old"], check=True)
    dropped = ",".join(f"-{name}" for name in DROPPED)
    command = ["/usr/bin/setpriv", f"--bounding-set={dropped}", SYSTEMD, "--unit=multi-user.target"]
    os.execve(command[0], command, {"container": NAME})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
