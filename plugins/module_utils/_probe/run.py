"""Runs the probe on one directory, and returns its raw output."""

from __future__ import annotations

import ctypes
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from .._common.errors import UserError
from . import jobs
from .jobs import Shape
from .metadata import time_metadata
from .scratch import check_direct_io, check_room, filesystem_type, scratch_directory

# Beyond a job's own length: start-up, and I/O that is still in flight.
_GRACE_SECONDS = 180
_PR_SET_PDEATHSIG = 1


def find_fio(first_in: str | None = None) -> str:
    """Set-up puts its fio beside the Python that runs Ansible."""
    fio = shutil.which("fio", path=first_in or str(Path(sys.executable).parent)) or shutil.which("fio")
    if not fio:
        raise UserError(f"fio is not installed on {platform.node()}. Run `dnf install fio` or `apt install fio` there.")
    return fio


def _die_with_parent() -> None:
    """An orphaned fio would go on loading the storage, and making files."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _run_fio(fio: str, directory: Path, name: str, job_file: str, shape: Shape) -> dict[str, str]:
    try:
        # Run inside the directory: fio gives colons and dollar signs in a path a meaning.
        done = subprocess.run(
            [fio, "--output-format=json+", "--eta=never", "-"],
            input=job_file,
            cwd=directory,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=shape.seconds + _GRACE_SECONDS,
            check=False,
            preexec_fn=_die_with_parent,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"fio's {name} job hung on {directory.parent}. Check the health of the storage.") from None
    if done.returncode:
        complaints = done.stderr.splitlines() + [line for line in done.stdout.splitlines() if line.startswith("fio:")]
        cause = complaints[0] if complaints else f"exit status {done.returncode}"
        raise UserError(f"fio's {name} job failed on {directory.parent} ({cause}). Fix that, and run again.")
    return {"name": name, "job_file": job_file, "output": done.stdout}


def _whole_files(directory: Path, shape: Shape) -> int:
    """How many files every writer finished. Slow storage does not get through them all."""
    for index in range(shape.files_per_thread):
        for thread in range(shape.threads):
            block = directory / jobs.file_name(thread, index)
            if not block.exists() or block.stat().st_size != shape.file_bytes:
                return index
    return shape.files_per_thread


def _measure(fio: str, directory: Path, shape: Shape) -> dict[str, Any]:
    metadata = time_metadata(directory, shape.seconds)
    runs = [_run_fio(fio, directory, "write", jobs.write(shape), shape)]
    files = _whole_files(directory, shape)
    if not files:
        raise UserError(f"{directory.parent} was too slow to write one file a thread. Raise kvtier_fio_seconds.")
    runs.append(_run_fio(fio, directory, "one reader", jobs.read(shape, 1, files), shape))
    runs.append(_run_fio(fio, directory, "many readers", jobs.read(shape, shape.threads, files), shape))
    # The next job's new files take the place of those it will not read.
    for thread in range(shape.read_threads, shape.threads):
        for block in list(directory.glob(jobs.file_name(thread, "*"))):
            block.unlink()
    runs.append(_run_fio(fio, directory, "reads during writes", jobs.read_during_writes(shape, files), shape))
    return {"fio": runs, "metadata_seconds": metadata, "data_bytes": files * shape.threads * shape.file_bytes}


def check_without_writing(path: Path, shape: Shape) -> dict[str, Any]:
    return {"host": platform.node(), "path": os.fspath(path), "free_bytes": check_room(path, shape)}


def probe(fio: str, path: Path, shape: Shape, check_only: bool = False) -> dict[str, Any]:
    try:
        found = check_without_writing(path, shape)
        with scratch_directory(path) as directory:
            check_direct_io(directory)
            measured = {} if check_only else _measure(fio, directory, shape)
            return {**found, "filesystem": filesystem_type(path), **measured}
    except OSError as error:
        raise UserError(f"the probe failed in {path}: {error.strerror}. Fix that, and run again.") from None
