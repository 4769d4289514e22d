"""A host that real systemd boots, in namespaces and a cgroup of its own, and playbooks run against it over SSH."""

from __future__ import annotations

import ctypes
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cluster_support import eventually
from lab import cgroups
from lab.layout import CHECKOUT

from support import playbook
from systemd import image
from systemd.layout import NAME, NAMESPACES, PROGRAMS, USER, own_cgroup

_CLONE_NEWNET = 0x40000000
_TESTS = CHECKOUT / "tests"


class Host:
    def __init__(self, scratch: Path, group: Path) -> None:
        self.root, self._keys, self._group = scratch / "root", scratch, group
        self._unshare: subprocess.Popen[bytes] | None = None

    def path(self, theirs: Path | str) -> Path:
        """A file on its disk."""
        return self.root / str(theirs).lstrip("/")

    def _ssh(self, user: str, *command: object) -> subprocess.CompletedProcess[str]:
        ssh = ["ssh", "-F", str(self._keys / "ssh_config"), f"{user}@{NAME}", shlex.join(map(str, command))]
        return subprocess.run(ssh, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    def shell(self, *command: object, user: str = "root") -> str:
        done = self._ssh(user, *command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def boot(self) -> None:
        command = ["setpriv", "--pdeathsig", "KILL", "unshare", *NAMESPACES, sys.executable, "-m", "systemd.boot"]
        self._unshare = started = subprocess.Popen(
            [*command, str(self.root)],
            cwd=_TESTS,
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: cgroups.join([self._group]),
            start_new_session=True,
        )
        eventually(lambda: started.poll() is not None or not self._ssh("root", "true").returncode)
        assert started.poll() is None

    def cut_power(self) -> None:
        if self._unshare:
            self._unshare.kill()
            self._unshare.wait()
        eventually(lambda: cgroups.kill_and_remove(self._group) or not self._group.exists())
        self._group.mkdir()

    def shut_down(self) -> None:
        """In a container, that ends systemd itself, once it has stopped every unit."""
        self._ssh("root", "systemctl", "--no-block", "exit")
        assert self._unshare
        self._unshare.wait(240)
        self.cut_power()

    def run(self, name: str, *arguments: str, user: str = USER, status: int = 0, env: Any = None, **given: Any) -> Any:
        variables = {
            "ansible_user": user,
            "ansible_python_interpreter": str(PROGRAMS / "bin/python3"),
            "ansible_ssh_common_args": shlex.join(["-F", str(self._keys / "ssh_config")]),
            "ansible_control_path": str(self._keys / "%%r"),
            "ansible_pipelining": True,
        }
        inventory = self._keys / "hosts.json"
        inventory.write_text(json.dumps({"kvtier": {"hosts": {NAME: variables}}}))
        done = playbook(name, self._keys, "-i", inventory, *arguments, env=env, **given)
        log_out = ["ssh", "-F", os.devnull, "-S", str(self._keys / user), "-O", "exit", NAME]
        subprocess.run(log_out, capture_output=True, check=False)
        assert done.returncode == status, done.stdout
        return done


@contextmanager
def booted() -> Iterator[Host]:
    """This process moves to an empty network for good, so that the host reaches nothing else."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "no network namespace could be made")
    # Not under the checkout: the path of ssh's control socket must be short.
    scratch = Path(tempfile.mkdtemp(prefix="systemd-"))
    group = own_cgroup() / scratch.name
    janitor = [sys.executable, "-m", "lab.janitor", str(scratch), str(group)]
    with subprocess.Popen(janitor, cwd=_TESTS, stdin=subprocess.PIPE, start_new_session=True):
        group.mkdir()
        host = Host(scratch, group)
        image.build(host.root, scratch)
        host.boot()
        try:
            yield host
        finally:
            host.cut_power()
