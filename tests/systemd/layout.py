"""The booted host as its users see it."""

from __future__ import annotations

from pathlib import Path

from lab import cgroups
from lab.layout import FAKES, IMAGE_PROGRAMS
from lab.layout import MODEL as OUR_MODEL

SYSTEMD = "/usr/lib/systemd/systemd"
# Each Debian package, and a program that shows it is there. polkitd brings D-Bus and systemd's PAM module.
PACKAGES = {
    "openssh-client": "ssh",
    "openssh-server": "/usr/sbin/sshd",
    "polkitd": "/usr/lib/polkit-1/polkitd",
    "systemd": SYSTEMD,
}
# The network is the tests' own already, and they share it with the host.
NAMESPACES = ["--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
NAME = "gpu01"
USER, USER_ID = "tester", 61001
HOME = Path("/home", USER)
PROGRAMS, MODEL = Path("/opt/programs"), Path("/opt/model")
READ_ONLY = {PROGRAMS: IMAGE_PROGRAMS, MODEL: OUR_MODEL, Path("/opt/fakes"): FAKES}
LOGIN = {
    "PATH": f"/opt/fakes/bin:{PROGRAMS}/bin:/usr/bin",
    "SITE_PASSWORD": "planted-by-the-site",
    "HF_HOME": '/tmp/a "b" $c \\d %e',
}
# Nothing mounts the one on the other at boot. The tests do, as a slow disk would.
DISK, NVME = Path("/srv/disk"), Path("/mnt/fast nvme")


def own_cgroup() -> Path:
    """In the unified hierarchy, which is the only one that the host gets."""
    top = cgroups.ROOT if cgroups.is_v2() else cgroups.v1_mount_point("")
    return top / cgroups.memberships().get("", "").lstrip("/")
