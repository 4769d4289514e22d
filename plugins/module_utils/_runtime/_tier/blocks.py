"""Reads and writes a tier's block files, under vLLM's own names and sizes. It needs nothing of vLLM.

A file's mtime is when it was written, and its atime when it was last used. Its checksum is an extended attribute.
"""

# A Path for each file would cost more than the call itself.
# ruff: noqa: PTH105, PTH108, PTH116
from __future__ import annotations

import errno
import hashlib
import os
import secrets
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..common.errors import UserError
from .budget import LOG, Budget
from .limits import Eviction

CHECKSUM = "user.kvtier.checksum"
_CHECKSUM_BYTES = 16
# The sticky bit means nothing on a file. Here it tells one that has lost its checksum from one that never had any.
_MODE = 0o640 | stat.S_ISVTX
# The evictor removes empty folders.
_TRIES = 4


def require_checksums(folder: str) -> None:
    try:
        os.getxattr(folder, CHECKSUM)
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            raise UserError(
                f"the filesystem of {folder} has no extended attributes, which hold the evicting tier's checksums. "
                "Use one that has, or set kvtier_file_tier to stock."
            ) from None


class Blocks:
    def __init__(
        self, eviction: Eviction, file_bytes: int, fold: Callable[[memoryview], bytes], is_direct: bool
    ) -> None:
        """`fold` gives what is hashed in the content's place."""
        require_checksums(eviction.folder)
        self._fold, self._flags = fold, os.O_NOFOLLOW | os.O_DIRECT * is_direct
        self.budget = Budget(eviction, file_bytes)

    def _checksum(self, path: str, content: memoryview) -> bytes:
        """Of the name too, so that a sound file in another's place is found out."""
        return hashlib.sha256(path.rpartition("/")[2].encode() + b"/" + self._fold(content)).digest()[:_CHECKSUM_BYTES]

    def _failed(self, counter: str, cause: object) -> bool:
        self.budget.count(counter)
        # In vLLM's own words, which the benchmark counts.
        LOG.error("block I/O failed: %s", cause)
        return False

    def _drop(self, path: str, counter: str, cause: object) -> bool:
        """Left there, it would count as used at each miss, and never be written again."""
        with suppress(OSError):
            os.unlink(path)
        return self._failed(counter, cause)

    def _is_sound(self, file: int, path: str, content: memoryview) -> bool:
        try:
            return os.getxattr(file, CHECKSUM) == self._checksum(path, content)
        except OSError as error:
            if error.errno != errno.ENODATA:
                raise
            return not os.fstat(file).st_mode & stat.S_ISVTX

    def read(self, path: str, into: memoryview) -> bool:
        """False is a miss."""
        try:
            file = os.open(path, os.O_RDONLY | self._flags)
            try:
                is_sound = os.readv(file, [into]) == len(into) and self._is_sound(file, path, into)
            finally:
                os.close(file)
        except OSError as error:
            # A file that another node has removed may be stale, not missing.
            return error.errno not in (errno.ENOENT, errno.ESTALE) and self._drop(path, "io_errors", error)
        if not is_sound:
            return self._drop(path, "damaged", f"{path} was damaged, and is removed")
        self.budget.count("restored")
        return True

    def _create(self, draft: str) -> int:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | self._flags
        for _attempt in range(_TRIES):
            with suppress(FileNotFoundError):
                return os.open(draft, flags, _MODE)
            with suppress(FileNotFoundError, FileExistsError):
                Path(draft).parent.mkdir(parents=True)
        return os.open(draft, flags, _MODE)

    def _write(self, path: str, content: memoryview, used_ns: int) -> None:
        draft = f"{path}_{secrets.token_hex(8)}.tmp"
        file = self._create(draft)
        try:
            try:
                if os.write(file, content) < len(content):
                    raise OSError(errno.ENOSPC, "The write was cut short", draft)
                os.setxattr(file, CHECKSUM, self._checksum(path, content))
                os.utime(file, ns=(used_ns, time.time_ns()))
            finally:
                os.close(file)
            os.replace(draft, path)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            raise

    def keep(self, path: str, content: memoryview, used_ns: int) -> int | None:
        """Note the use of a block, and write it unless it is there. The bytes written, or None if it is not there."""
        with suppress(OSError):
            if (found := os.stat(path)).st_size == len(content):
                # Only a file's owner may.
                with suppress(PermissionError):
                    os.utime(path, ns=(used_ns, found.st_mtime_ns))
                return 0
        if not self.budget.admit():
            return None
        try:
            self._write(path, content, used_ns)
        except OSError as error:
            self._failed("io_errors", error)
            return None
        self.budget.count("stored")
        return len(content)
