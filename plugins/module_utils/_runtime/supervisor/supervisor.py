"""Runs a group of processes on a host, and ends them cleanly: when told to, or when the controller has gone quiet.

In a lasting group it starts again each process that ends, and leaves the others serving.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..common.processes import on_parent_death
from .folders import (
    HEARTBEAT,
    JOB_SPEC,
    LASTING,
    LOCK,
    STATE,
    absence,
    free_shared_memory,
    make_private,
    read,
    save,
)

STOP_SECONDS = 60
API_KEY = "VLLM_API_KEY"
# The argument that says that systemd started it, and the exit status that tells systemd not to try again.
AS_UNIT, NOT_WANTED = "unit", 78
# vLLM would fill a filesystem that others use.
_RESERVE_SHARE, _MOST_RESERVE_BYTES = 0.05, 2**35
# The pause before a restart doubles, until a process has run for long enough.
_FIRST_PAUSE, _LONGEST_PAUSE, _SETTLED_SECONDS = 1.0, 120.0, 900
# A log keeps its start, which says how the server is set up.
_MOST_LOG_BYTES, _LOG_START_BYTES = 2**26, 2**20


def needs_key(job_spec: Mapping[str, Any]) -> bool:
    return "api_key_mark" in job_spec.get("spec", {})


def _say(line: str) -> None:
    with suppress(OSError):
        os.write(2, f"{line}\n".encode(errors="replace"))


def _end_with_parent() -> None:
    on_parent_death(signal.SIGTERM)


def _environment(process: Mapping[str, Any]) -> dict[str, str]:
    """vLLM compiles kernels with its own environment's ninja, and must go without them if CUDA has no compiler."""
    program, given = process["command"][0], process["environment"]
    own = str(Path(shutil.which(program) or program).absolute().parent)
    path = os.environ.get("PATH", os.defpath)
    has_compiler = shutil.which("nvcc", path=f"{path}:/usr/local/cuda/bin")
    uncompiled = {} if has_compiler else {"VLLM_USE_FLASHINFER_SAMPLER": "0", "VLLM_USE_DEEP_GEMM": "0"}
    modules = ":".join(filter(None, (each.get("PYTHONPATH") for each in (given, os.environ))))
    return {
        **uncompiled,
        **os.environ,
        "PATH": f"{path}:{own}",
        **given,
        **({"PYTHONPATH": modules} if modules else {}),
    }


class _Process:
    def __init__(self, folder: Path, number: int, spec: Mapping[str, Any]) -> None:
        self._number, self._spec, self._log = number, spec, folder / f"{number}.log"
        self._earlier_log = folder / f"{number}.log.1"
        self.child: subprocess.Popen[bytes] | None = None
        self.is_alive, self.crashes, self.due = False, 0, 0.0
        self._began, self._pause = 0.0, _FIRST_PAUSE

    def start(self) -> None:
        if self._log.exists():
            free_shared_memory(self._log.parent, self._log.name)
            self._log.replace(self._earlier_log)
        with self._log.open("ab") as log:
            self.child = subprocess.Popen(
                self._spec["command"],
                env=_environment(self._spec),
                cwd=self._log.parent,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_end_with_parent,
            )
        self.is_alive, self._began = True, time.monotonic()

    def _clear(self, child: subprocess.Popen[bytes]) -> None:
        """Its workers would hold the GPUs."""
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        self.is_alive = False
        with suppress(OSError):
            free_shared_memory(self._log.parent, self._log.name)

    def look(self) -> None:
        if not (self.child and self.is_alive) or self.child.poll() is None:
            return
        self._clear(self.child)
        _say(f"Process {self._number} ended with status {self.child.returncode}.")
        pause = _FIRST_PAUSE if time.monotonic() - self._began > _SETTLED_SECONDS else self._pause
        self.crashes, self.due, self._pause = self.crashes + 1, time.monotonic() + pause, min(2 * pause, _LONGEST_PAUSE)

    def rotate_log(self) -> None:
        with suppress(OSError):
            if self._log.stat().st_size > _MOST_LOG_BYTES:
                try:
                    shutil.copyfile(self._log, self._earlier_log)
                finally:
                    os.truncate(self._log, _LOG_START_BYTES)

    def terminate(self) -> None:
        if self.child:
            self.child.terminate()

    def end_by(self, deadline: float) -> None:
        """vLLM stops its own workers. Whatever is left of its session is then killed."""
        if self.child and self.is_alive:
            with suppress(subprocess.TimeoutExpired):
                self.child.wait(max(0.0, deadline - time.monotonic()))
            self._clear(self.child)


def _reason_to_end(folder: Path, job_spec: Mapping[str, Any]) -> str | None:
    if job_spec["deadline"] and time.time() - (folder / HEARTBEAT).stat().st_mtime > job_spec["deadline"]:
        return f"the controller was not heard from for {job_spec['deadline']:g} s (kvtier_deadline)"
    for scratch in job_spec["scratch"]:
        usage = shutil.disk_usage(Path(scratch).parent)
        if usage.free < min(_RESERVE_SHARE * usage.total, _MOST_RESERVE_BYTES):
            return f"the filesystem of {scratch} was nearly full"
    return None


def _start(process: _Process, job_spec: Mapping[str, Any]) -> str | None:
    """Or say why not. vLLM itself would serve with no key, and write to the disk beneath a mount point."""
    if needs_key(job_spec) and not os.environ.get(API_KEY):
        return f"its {API_KEY} went with the reboot. Run the serve playbook, and see kvtier_store_api_key."
    try:
        for cache in map(Path, job_spec["private"]):
            if cause := absence(cache):
                return cause
            make_private(cache)
        process.start()
    except UserError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or 'a file'}: {error.strerror}"
    return None


class _Supervisor:
    def __init__(self, folder: Path) -> None:
        self._folder, self._job_spec = folder, read(folder / JOB_SPEC)
        self._processes = [_Process(folder, *each) for each in enumerate(self._job_spec["processes"])]
        self._published: dict[str, Any] = {}
        self._ended: str | None = None
        self._obstacle: str | None = None
        self.is_told_to_end = False

    def _publish(self) -> None:
        children = [each.child for each in self._processes]
        state = {
            "pid": os.getpid(),
            "pids": [child and child.pid for child in children],
            "exits": [child.returncode if child else -1 for child in children],
            "crashes": [each.crashes for each in self._processes],
            "obstacle": self._obstacle,
            "ended": self._ended,
        }
        if state != self._published:
            save(self._folder / STATE, state)
            self._published = state

    def _tend(self, process: _Process, is_lasting: bool) -> None:
        process.look()
        if is_lasting:
            process.rotate_log()
        if process.is_alive or (process.child and not is_lasting) or time.monotonic() < process.due:
            return
        cause = _start(process, self._job_spec)
        if cause and not is_lasting:
            self._ended = cause.removesuffix(".")
        elif cause:
            process.due = time.monotonic() + _FIRST_PAUSE
            if cause != self._obstacle:
                _say(f"Waiting: {cause}")
        self._obstacle = cause

    def _watch(self) -> None:
        while not (self.is_told_to_end or self._ended):
            is_lasting = (self._folder / LASTING).exists()
            for process in self._processes:
                self._tend(process, is_lasting)
            if not (is_lasting or self._published):
                self._publish()
            # A full disk is no reason to stop a server. The next pass writes it.
            with suppress(OSError):
                self._publish()
            if not (is_lasting or any(each.is_alive for each in self._processes)):
                return
            time.sleep(0.2)
            self._ended = self._ended or _reason_to_end(self._folder, self._job_spec)

    def run(self) -> None:
        try:
            self._watch()
        except OSError as error:
            self._ended = f"{error.filename or 'a file'}: {error.strerror}"
        finally:
            for process in self._processes:
                process.terminate()
            deadline = time.monotonic() + STOP_SECONDS
            for process in self._processes:
                process.end_by(deadline)
            for scratch in self._job_spec["scratch"] if self._ended else ():
                shutil.rmtree(scratch, ignore_errors=True)
            self._publish()


def supervise(folder: Path) -> None:
    supervisor = _Supervisor(folder)
    signal.signal(signal.SIGTERM, lambda *_unused: setattr(supervisor, "is_told_to_end", True))
    supervisor.run()


def _as_unit(folder: Path) -> int:
    """It stands by while a supervisor that systemd did not start has the lock."""
    with (folder / LOCK).open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # A playbook's start removes the state.
        if (folder / STATE).exists() and not (folder / LASTING).exists():
            _say("The service was stopped, or never answered. Run the serve playbook.")
            return NOT_WANTED
        # Its process ids may be others' by now.
        (folder / STATE).unlink(missing_ok=True)
        supervise(folder)
    return 0


if __name__ == "__main__":
    if AS_UNIT in sys.argv[2:]:
        raise SystemExit(_as_unit(Path(sys.argv[1])))
    supervise(Path(sys.argv[1]))
