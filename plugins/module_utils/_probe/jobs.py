"""The fio jobs, in the shape of vLLM's file tier: synchronous threads, and one direct I/O for each whole file.

This package runs on the probed host, so it needs only Python 3.9 and its standard library.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._common.errors import UserError
from .._common.values import integer_field

# fio keeps a record of every file, and stops scaling not far above this.
_MAX_FILES = 32768


@dataclass(frozen=True)
class Shape:
    file_bytes: int
    data_bytes: int
    seconds: int
    read_threads: int
    write_threads: int

    @property
    def threads(self) -> int:
        """An idle thread of either kind takes the other kind's work."""
        return self.read_threads + self.write_threads

    @property
    def files_per_thread(self) -> int:
        return max(1, min(self.data_bytes // self.file_bytes, _MAX_FILES) // self.threads)

    @property
    def files(self) -> int:
        return self.files_per_thread * self.threads


def read_shape(given: Mapping[str, Any]) -> Shape:
    shape = Shape(*(integer_field(given, entry.name, minimum=1) for entry in fields(Shape)))
    if shape.file_bytes % 4096:
        raise UserError(f"file_bytes: direct I/O needs a multiple of 4096, which {shape.file_bytes} is not.")
    return shape


def file_name(thread: int | str, index: int | str) -> str:
    return f"block.{thread}.{index}"


def _job_file(shape: Shape, *sections: list[str]) -> str:
    common = [
        "[global]",
        "thread=1",
        "ioengine=psync",
        "direct=1",
        f"bs={shape.file_bytes}",
        f"filesize={shape.file_bytes}",
        "openfiles=1",
        "file_service_type=sequential",
        "fallocate=none",
        "invalidate=0",
        "time_based=1",
        f"runtime={shape.seconds}",
        "group_reporting=1",
        "exitall_on_error=1",
    ]
    return "\n".join(common + [line for section in sections for line in section]) + "\n"


def _writers(threads: int, files: int, names: str) -> list[str]:
    return ["[write]", "rw=write", f"numjobs={threads}", f"nrfiles={files}", names, "create_on_open=1"]


def _readers(threads: int, files: int, names: str) -> list[str]:
    return ["[read]", "rw=read", f"numjobs={threads}", f"nrfiles={files}", names, "allow_file_create=0"]


_BLOCKS = f"filename_format={file_name('$jobnum', '$filenum')}"


def write(shape: Shape) -> str:
    return _job_file(shape, _writers(shape.threads, shape.files_per_thread, _BLOCKS))


def read(shape: Shape, threads: int, files_per_thread: int) -> str:
    return _job_file(shape, _readers(threads, files_per_thread, _BLOCKS))


def read_during_writes(shape: Shape, files_per_thread: int) -> str:
    return _job_file(
        shape,
        _readers(shape.read_threads, files_per_thread, _BLOCKS),
        _writers(shape.write_threads, shape.files_per_thread, "filename_format=new.$jobnum.$filenum"),
    )
