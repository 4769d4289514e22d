"""The host's root filesystem. Only /usr is this machine's, and none of its units, generators or settings are."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path

from ssh.login import new_key

from systemd.layout import DISK, HOME, LOGIN, NAME, NVME, READ_ONLY, USER, USER_ID

UNITS = Path("/usr/lib/systemd/system")
# With every target and slice, these are all the units that it has.
SERVICES = (
    *("dbus.service", "dbus.socket", "systemd-journald.service", "systemd-journald.socket"),
    *("systemd-journald-dev-log.socket", "systemd-logind.service", "systemd-exit.service"),
    *("user@.service", "user-runtime-dir@.service", "dbus-org.freedesktop.login1.service"),
)
ACCOUNTS = {"root": 0, "sshd": 101, "messagebus": 102, "polkitd": 103, "nobody": 65534, USER: USER_ID}
HOMES = {"root": "/root", USER: HOME}
PAM = "account required pam_permit.so\nauth required pam_permit.so\nsession required pam_systemd.so\n"
FILES = {
    "etc/passwd": "".join(f"{name}:*:{n}:{n}::{HOMES.get(name, '/')}:/bin/sh\n" for name, n in ACCOUNTS.items()),
    "etc/group": "".join(f"{name}:*:{n}:\n" for name, n in ACCOUNTS.items()),
    "etc/hostname": f"{NAME}\n",
    "etc/hosts": f"127.0.0.1 localhost {NAME}\n",
    "etc/os-release": "ID=debian\n",
    **dict.fromkeys(("etc/pam.d/sshd", "etc/pam.d/systemd-user"), PAM),
    "etc/systemd/logind.conf": "[Login]\nKillUserProcesses=no\nUserStopDelaySec=0\nNAutoVTs=0\n",
    "etc/systemd/journald.conf": "[Journal]\nReadKMsg=no\nAudit=\nStorage=volatile\n",
    "etc/ssh/sshd_config": (
        "ListenAddress 127.0.0.1\nHostKey /etc/ssh/host\nUsePAM yes\nAuthenticationMethods publickey\n"
        "PermitUserEnvironment yes\nDisableForwarding yes\nSubsystem sftp internal-sftp\n"
    ),
    "etc/systemd/system/sshd.service": (
        "[Unit]\nWants=systemd-logind.service\nAfter=systemd-logind.service\n"
        "[Service]\nExecStart=/usr/sbin/sshd -D\nRuntimeDirectory=sshd\n"
    ),
    "etc/systemd/system/polkit.service": (
        "[Service]\nType=dbus\nBusName=org.freedesktop.PolicyKit1\nExecStart=/usr/lib/polkit-1/polkitd --no-debug\n"
    ),
    "etc/systemd/system/multi-user.target.d/login.conf": "[Unit]\nWants=sshd.service systemd-journald.service\n",
}
CLIENT = """\
Host {name}
HostName 127.0.0.1
IdentityFile "{keys}/user"
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias {name}
UserKnownHostsFile "{keys}/known_hosts"
StrictHostKeyChecking yes
BatchMode yes
"""


def build(root: Path, keys: Path) -> None:
    empty = ("usr", "proc", "sys", "dev", "run", "tmp", "var/lib", "var/log", "var/tmp", "units", "old")
    for folder in (*empty, DISK, NVME, *READ_ONLY):
        (root / str(folder).lstrip("/")).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "var/run").symlink_to("/run")
    for unit in (*UNITS.glob("*.target"), *UNITS.glob("*.slice"), *(UNITS / name for name in SERVICES)):
        shutil.copy(unit, root / "units", follow_symlinks=False)
    for name, text in {**FILES, "etc/machine-id": f"{uuid.uuid4().hex}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (keys / "ssh_config").write_text(CLIENT.format(name=NAME, keys=keys))
    (keys / "known_hosts").write_text(f"{NAME} {new_key(root / 'etc/ssh/host')}")
    public = new_key(keys / "user")
    for name, home in HOMES.items():
        folder = root / str(home).lstrip("/") / ".ssh"
        folder.mkdir(parents=True)
        (folder / "authorized_keys").write_text(public)
        (folder / "environment").write_text("".join(f"{key}={value}\n" for key, value in LOGIN.items()))
        for path in (folder.parent, folder, *folder.iterdir()):
            os.chown(path, ACCOUNTS[name], ACCOUNTS[name])
    for shared in (DISK, "/var/tmp"):
        (root / str(shared).lstrip("/")).chmod(0o1777)
