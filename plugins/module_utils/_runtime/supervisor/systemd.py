"""The unit that starts a service's supervisor: the system's for root, and otherwise the user's own."""

from __future__ import annotations

import os
import pwd
import re
import socket
import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError
from . import machine
from .folders import read, save, write
from .supervisor import API_KEY, NOT_WANTED, STOP_SECONDS

# In the group's folder, so that a renamed host still finds its unit.
_NAME = "unit.json"
_LINGERING = Path("/var/lib/systemd/linger")
_BATCH_JOBS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID", "_CONDOR_SLOT")
# What of a login's environment a server needs after a reboot. The rest may hold secrets, and stays in memory.
_STORED = re.compile(
    r"PATH|HOME|LANG|TMPDIR|XDG_CACHE_HOME|VIRTUAL_ENV|CPATH|LIBRARY_PATH|CC|CXX|\w+_CA_BUNDLE|(?i:\w+_proxy)"
    r"|(LC|LD|SSL_CERT|HF|TRANSFORMERS|VLLM|CUDA|NCCL|TORCH|PYTORCH|TRITON|FLASHINFER|OMP)_\w+|PYTHON\w+"
)
_SECRET_NAME, _SECRET_VALUE = re.compile(r"(TOKEN|KEY|SECRET|PASSWORD)$"), re.compile(r"(^|://)[^/\s]+@")
_MANAGER_SECONDS = 30


def _run(*words: str) -> subprocess.CompletedProcess[str]:
    # After sudo or su, these are another user's or missing.
    environment = {name: value for name, value in os.environ.items() if name != "DBUS_SESSION_BUS_ADDRESS"}
    environment["XDG_RUNTIME_DIR"] = f"/run/user/{os.geteuid()}"
    try:
        return subprocess.run(
            words, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(words, 127, "", f"{words[0]} is not installed")


def _systemctl() -> tuple[str, ...]:
    return ("systemctl", "--user") if os.geteuid() else ("systemctl",)


def _answers(*systemctl: str) -> bool:
    return bool(_run(*systemctl, "show", "--property=Version", "--value").stdout.strip())


def obstacle(may_linger: bool) -> str | None:
    """Why systemd cannot look after a service here. Unless a user lingers, their units end with their last login."""
    if any(name in os.environ for name in _BATCH_JOBS):
        return "this login is a batch job, which the service must not outlive"
    if not _answers("systemctl"):
        return "systemd does not run this host"
    if not os.geteuid():
        return None
    user = pwd.getpwuid(os.geteuid()).pw_name
    if may_linger and not (_LINGERING / user).exists():
        _run("loginctl", "--no-ask-password", "enable-linger", user)
    if not (_LINGERING / user).exists():
        return f"systemd ends {user}'s units at logout, until root runs `loginctl enable-linger {user}`"
    deadline = time.monotonic() + _MANAGER_SECONDS
    while not _answers(*_systemctl()):
        if time.monotonic() > deadline:
            return f"{user}'s systemd does not answer; `systemctl status user@{os.geteuid()}` says why"
        time.sleep(0.5)
    return None


def _quoted(word: str) -> str:
    escaped = re.sub(r'[\\"\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", word)
    return '"' + escaped.replace("%", "%%").replace("$", "$$") + '"'


def _assignments(variables: Mapping[str, str]) -> str:
    """systemd refuses the whole file for one value that is not UTF-8."""
    return "".join(
        name + '="' + re.sub(r'[\\"`$]', r"\\\g<0>", value) + '"\n'
        for name, value in sorted(variables.items())
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not re.search("[\udc80-\udcff]", value)
    )


def for_disk(variables: Mapping[str, str], stores_key: bool) -> dict[str, str]:
    stored = {
        name: value
        for name, value in variables.items()
        if _STORED.fullmatch(name) and not _SECRET_NAME.search(name) and not _SECRET_VALUE.search(value)
    }
    # A service that has answered has its weights in the Hub's cache, so it needs no token to start again.
    offline = {"HF_HUB_OFFLINE": "1"} if variables.get("HF_TOKEN") else {}
    return stored | offline | ({API_KEY: variables[API_KEY]} if stores_key and API_KEY in variables else {})


def _mounts_above(paths: Iterable[str]) -> list[str]:
    """The names that their mount units would have. Those that do not exist order nothing."""
    above = sorted({str(each) for path in paths for each in Path(path).resolve().parents})
    return _run("systemd-escape", "--path", "--suffix=mount", *above).stdout.split()


@dataclass(frozen=True)
class Unit:
    folder: Path
    name: str

    @classmethod
    def of(cls, folder: Path) -> Unit | None:
        name = read(folder / _NAME)
        return cls(folder, name) if name else None

    @classmethod
    def planned(cls, home: Path, folder: Path) -> Unit:
        return cls.of(folder) or cls(folder, f"kvtier-{folder.name}-{machine.identity(home)}.service")

    @property
    def _settings(self) -> Path:
        return Path(pwd.getpwuid(os.geteuid()).pw_dir, ".config") if os.geteuid() else Path("/etc")

    @property
    def _file(self) -> Path:
        return self._settings / "systemd" / ("user" if os.geteuid() else "system") / self.name

    @property
    def _on_disk(self) -> Path:
        return self._settings / "kvtier" / f"{self.name}.env"

    @property
    def _in_memory(self) -> Path:
        return Path(f"/run/user/{os.geteuid()}" if os.geteuid() else "/run", "kvtier", f"{self.name}.env")

    @property
    def status_command(self) -> str:
        return " ".join([*_systemctl(), "status", self.name])

    @property
    def stores_key(self) -> bool:
        return self._on_disk.exists() and f"\n{API_KEY}=" in "\n" + self._on_disk.read_text(encoding="utf-8")

    def text(self, command: Iterable[str], caches: Iterable[str]) -> str:
        """The supervisor itself waits for the volumes. RequiresMountsFor would give up on one that comes late."""
        if os.geteuid():
            # Other hosts may share this home.
            order, target = [f"ConditionHost={socket.gethostname()}"], "default.target"
        else:
            after = ["network-online.target", "remote-fs.target", *_mounts_above([str(self.folder), *caches])]
            order, target = ["Wants=network-online.target", f"After={' '.join(after)}"], "multi-user.target"
        lines = [
            "# kvtier.offload writes this file. Put your own settings in a drop-in.",
            *("[Unit]", f"Description=vLLM service {self.folder.name}", "StartLimitIntervalSec=0", *order),
            "[Service]",
            f"ExecStart=/usr/bin/env {' '.join(map(_quoted, command))}",
            *(f"EnvironmentFile=-{file}".replace("%", "%%") for file in (self._on_disk, self._in_memory)),
            *("WorkingDirectory=/", "SyslogIdentifier=kvtier", "Restart=always", "RestartSec=3"),
            *(f"RestartPreventExitStatus={NOT_WANTED}", f"SuccessExitStatus={NOT_WANTED}"),
            *("KillMode=mixed", f"TimeoutStopSec={STOP_SECONDS + 30}"),
            "# One replica that runs out of memory must not end the others.",
            *("OOMPolicy=continue", "TasksMax=infinity", "LimitMEMLOCK=infinity"),
            *("[Install]", f"WantedBy={target}"),
        ]
        return "\n".join(lines) + "\n"

    def _tell(self, *words: str) -> None:
        if (done := _run(*_systemctl(), *words)).returncode:
            cause = " ".join(done.stderr.split()).removesuffix(".")
            raise UserError(f"systemctl {words[0]} failed: {cause}. Correct that, or set kvtier_autostart to false.")

    def _show(self, name: str) -> str:
        return _run(*_systemctl(), "show", f"--property={name}", "--value", self.name).stdout.strip()

    def is_active(self) -> bool:
        return self._show("ActiveState") == "active"

    def is_enabled(self) -> bool:
        return self._show("UnitFileState") == "enabled"

    def is_written(self, text: str) -> bool:
        return self._on_disk.exists() and self._file.exists() and self._file.read_text(encoding="utf-8") == text

    def install(self, text: str, variables: Mapping[str, str], stores_key: bool) -> None:
        """And start it, unless it runs."""
        save(self.folder / _NAME, self.name)
        in_memory = {"HF_HUB_OFFLINE": "0", **variables}
        for file, its in ((self._on_disk, for_disk(variables, stores_key)), (self._in_memory, in_memory)):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write(file, _assignments(its), 0o600)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        write(self._file, text, 0o644)
        self._tell("daemon-reload")
        self._tell("enable", "--now", self.name)

    def stop(self) -> None:
        """If systemd cannot be reached, the supervisor still ends on a signal, and stays so."""
        _run(*_systemctl(), "stop", self.name)
        for file in (self._in_memory, self._on_disk):
            file.unlink(missing_ok=True)

    def disable(self) -> None:
        self._tell("disable", self.name)
        self._on_disk.unlink(missing_ok=True)

    def remove(self) -> None:
        self.stop()
        _run(*_systemctl(), "disable", self.name)
        self._file.unlink(missing_ok=True)
        _run(*_systemctl(), "daemon-reload")
        _run(*_systemctl(), "reset-failed", self.name)
        (self.folder / _NAME).unlink()
