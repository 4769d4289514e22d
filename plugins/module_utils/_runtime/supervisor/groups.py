"""Starts, watches and stops supervised groups of processes. Each has a folder for its job spec, state and logs."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._tier import volume
from ..common.errors import UserError
from . import systemd
from .folders import (
    HEARTBEAT,
    JOB_SPEC,
    LASTING,
    LOCK,
    STATE,
    absence,
    free_shared_memory,
    is_running,
    make_private,
    read,
    save,
    shared_memory,
)
from .supervisor import API_KEY, AS_UNIT, STOP_SECONDS
from .systemd import Unit

CODE = "code.zip"
# In the folder of a group that a playbook has stopped, and is about to start again.
_HELD = "held"
# The GPUs that it has had since that change began. Going back would need them.
_KEPT = "kept-gpus.json"
# Not through PYTHONPATH, which the servers would inherit.
_BOOTSTRAP = (
    f"import runpy, sys; sys.path.insert(0, sys.argv[1] + '/{CODE}'); "
    "runpy.run_module('kvtier.supervisor.supervisor', run_name='__main__')"
)
_MOST_LOG_BYTES = 2**26


def require_volumes(folder: Path, among: Container[str] | None = None) -> None:
    for path in (read(folder / JOB_SPEC) or {}).get("owned", ()):
        if (among is None or path in among) and (cause := absence(Path(path))):
            raise UserError(f"nothing was changed: {cause}")


def _gpus_of(processes: Iterable[Mapping[str, Any]]) -> set[str]:
    return {gpu for each in processes for gpu in each["environment"].get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu}


def _gpus_in(folder: Path) -> set[str]:
    return _gpus_of((read(folder / JOB_SPEC) or {}).get("processes", ()))


def _alive(folder: Path) -> list[bool]:
    processes = (read(folder / JOB_SPEC) or {}).get("processes", ())
    exits = (read(folder / STATE) or {}).get("exits") or [None] * len(processes)
    return [code is None for code in exits] if is_running(folder) else [False] * len(processes)


def claimed_gpus(home: Path, own: Path) -> set[str]:
    """A server that is still starting uses no memory yet, and one that is being restarted uses none for a while."""
    others = {file.parent for pattern in ("*/*/", "*/*/*/") for file in home.glob(pattern + JOB_SPEC)} - {own}
    kept = (gpu for folder in others for gpu in read(folder / _KEPT) or ())
    busy = [folder for folder in others if is_running(folder) or (folder / LASTING).exists()]
    return {*kept, *(gpu for folder in busy + [own] * any(_alive(own)) for gpu in _gpus_in(folder))}


def start(home: Path, folder: Path, job_spec: Mapping[str, Any], secrets: Mapping[str, str | None]) -> None:
    """The folder already holds the code. The secrets reach the processes' environment, and no file in it."""
    environment = {name: value for name, value in os.environ.items() if "expandable_segments:True" not in value}
    environment.pop(API_KEY, None)
    environment |= {name: value for name, value in secrets.items() if value}
    with (home / "start.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if is_running(folder):
            raise UserError(f"the processes of {folder} are running already. Is another playbook at work?")
        if _gpus_of(job_spec["processes"]) & claimed_gpus(home, folder):
            raise UserError("another playbook has just taken the GPUs that were idle. Run this again.")
        require_volumes(folder, job_spec["private"])
        for private in job_spec["private"]:
            make_private(Path(private))
        save(folder / JOB_SPEC, job_spec)
        for stale in (STATE, _HELD, LASTING):
            (folder / stale).unlink(missing_ok=True)
        (folder / HEARTBEAT).touch()
        if job_spec.get("autostart") and not systemd.obstacle(may_linger=True):
            _start_unit(Unit.planned(home, folder), environment)
        else:
            _start_alone(folder, environment)


def _command(folder: Path) -> list[str]:
    return [sys.executable, "-c", _BOOTSTRAP, str(folder)]


def unit_text(unit: Unit) -> str:
    return unit.text([*_command(unit.folder), AS_UNIT], read(unit.folder / JOB_SPEC)["private"])


def _start_unit(unit: Unit, environment: Mapping[str, str]) -> None:
    unit.install(unit_text(unit), environment, stores_key=False)
    while not (unit.folder / STATE).exists():
        if not unit.is_active() and not (unit.folder / STATE).exists():
            unit.stop()
            raise UserError(f"systemd could not start the supervisor. `{unit.status_command}` says why.")
        time.sleep(0.2)


def _start_alone(folder: Path, environment: Mapping[str, str]) -> None:
    if unit := Unit.of(folder):
        unit.remove()
    with (folder / LOCK).open("w") as lock, (folder / "supervisor.txt").open("w") as errors:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.Popen(
            _command(folder),
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    while is_running(folder) and not (folder / STATE).exists():
        time.sleep(0.05)


def page(url: str) -> str | None:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5) as reply:
        return str(reply.read().decode(errors="replace"))
    return None


def _is_healthy(url: str | None) -> bool:
    return bool(url) and page(f"{url}/health") is not None


def status(folder: Path) -> dict[str, Any]:
    job_spec, state, alive = read(folder / JOB_SPEC), read(folder / STATE) or {}, _alive(folder)
    processes = job_spec["processes"] if job_spec else []
    return {
        "order": job_spec,
        **{key: state.get(key) for key in ("ended", "obstacle", "crashes")},
        "is_held": (folder / _HELD).exists(),
        "is_lasting": (folder / LASTING).exists(),
        "alive": alive,
        "healthy": [is_alive and _is_healthy(each.get("url")) for each, is_alive in zip(processes, alive)],
    }


def keep_alive(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / HEARTBEAT).touch()


def _read_in_session(session: int, name: str) -> list[str]:
    parts = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(process.name)) == session:
                parts.append((process / name).read_text(errors="replace"))
    return parts


def _log_end(path: Path) -> str:
    with suppress(FileNotFoundError), path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _MOST_LOG_BYTES))
        return log.read().decode(errors="replace")
    return ""


def observe(folder: Path) -> list[dict[str, str]]:
    """Each process's log, and the I/O counters of it and its workers."""
    return [
        {
            "log": _log_end(folder / f"{number}.log"),
            "io": "".join(_read_in_session(pid, "io")) if is_running(folder) else "",
        }
        for number, pid in enumerate((read(folder / STATE) or {}).get("pids", []))
    ]


def stop(folder: Path, hold: bool = False) -> None:
    """With `hold`, its GPUs are kept for it until `release`."""
    if hold and (is_running(folder) or (folder / LASTING).exists()):
        # On a full disk it must still be possible to stop it, and to erase its cache.
        with suppress(OSError):
            (folder / _HELD).touch()
            save(folder / _KEPT, sorted({*(read(folder / _KEPT) or ()), *_gpus_in(folder)}))
    (folder / LASTING).unlink(missing_ok=True)
    if unit := Unit.of(folder):
        unit.stop()
    if is_running(folder) and (state := read(folder / STATE)):
        with suppress(ProcessLookupError):
            os.kill(state["pid"], signal.SIGTERM)
    deadline = time.monotonic() + 2 * STOP_SECONDS
    while is_running(folder):
        if time.monotonic() > deadline:
            raise UserError(f"the processes of {folder} do not stop, and may be waiting on storage. Check its health.")
        time.sleep(0.1)
    free_shared_memory(folder)


def release(folder: Path) -> None:
    (folder / _KEPT).unlink(missing_ok=True)


def purge(folder: Path) -> dict[str, Any]:
    """Stop the group, erase every cache directory that was ever made for it, and look again."""
    pids = [pid for pid, is_alive in zip((read(folder / STATE) or {}).get("pids", []), _alive(folder)) if is_alive]
    stop(folder, hold=True)
    return {
        "servers_ended": [f"process {pid}" for pid in pids],
        "volumes": {path: volume.purge(path) for path in read(folder / JOB_SPEC)["owned"]},
        "memory_left": [str(path) for path in shared_memory(folder)]
        + [f"A process of session {pid}" for pid in pids if _lingers(pid)],
    }


def _lingers(session: int) -> bool:
    """A killed worker holds its GPU until it has ended. One that is only waiting to be reaped holds nothing."""
    deadline = time.monotonic() + STOP_SECONDS
    while (is_there := any(_read_in_session(session, "cmdline"))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return is_there


def take_over(home: Path, prefix: str, patience: float) -> bool:
    """Remove what dead controllers left under names that start so. False if one is alive: its heartbeat goes on."""
    folders = list(home.glob(f"{prefix}*"))
    for heartbeat in (each for folder in folders for each in folder.rglob(HEARTBEAT)):
        try:
            last = heartbeat.stat().st_mtime
            while time.time() < last + patience:
                time.sleep(0.2)
                if heartbeat.stat().st_mtime != last:
                    return False
        except FileNotFoundError:
            return False
    for folder in folders:
        remove(folder)
    return True


def remove(folder: Path) -> bool:
    """Every group in and under the folder, with the cache directories that were made for them."""
    for file in folder.rglob(JOB_SPEC):
        stop(file.parent)
        if unit := Unit.of(file.parent):
            unit.remove()
        for private in filter(os.path.lexists, read(file)["owned"]):
            shutil.rmtree(private)
    existed = folder.exists()
    if existed:
        shutil.rmtree(folder)
    return existed
