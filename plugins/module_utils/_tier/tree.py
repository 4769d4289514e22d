"""Counts and erases trees of any size in constant memory. It follows no link and enters no other filesystem.

Every step is relative to an open directory, so that a folder which is swapped for a link midway leads nowhere.
"""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# vLLM's tree has four levels.
_DEEPEST = 32
# A listing may pass over names while others are being removed.
_PASSES = 3


@dataclass
class Tally:
    files: int = 0
    bytes: int = 0


@contextmanager
def inside(parent: int, *names: str) -> Iterator[int]:
    with ExitStack() as stack:
        folder = parent
        for name in names:
            folder = os.open(name, _DIRECTORY, dir_fd=folder)
            stack.callback(os.close, folder)
            if os.fstat(folder).st_dev != os.fstat(parent).st_dev:
                raise OSError(errno.EXDEV, "Another filesystem is mounted here", name)
        yield folder


@contextmanager
def opened(path: str) -> Iterator[int]:
    folder = os.open(path, _DIRECTORY)
    try:
        yield folder
    finally:
        os.close(folder)


def names_in(folder: int) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def is_folder(parent: int, name: str) -> bool:
    with suppress(FileNotFoundError):
        return stat.S_ISDIR(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode)
    return False


def _visit(parent: int, name: str, tally: Tally, erases: bool, depth: int = 0) -> None:
    if depth > _DEEPEST:
        raise OSError(errno.ELOOP, "Folders are nested too deeply for this to be vLLM's", name)
    # A server renames its files, and another run may be erasing the same ones.
    with suppress(FileNotFoundError):
        found = os.stat(name, dir_fd=parent, follow_symlinks=False)
        if not stat.S_ISDIR(found.st_mode):
            if erases:
                os.unlink(name, dir_fd=parent)
            tally.files += 1
            tally.bytes += found.st_size
            return
        for passes_left in reversed(range(_PASSES)):
            with inside(parent, name) as folder:
                for child in names_in(folder):
                    _visit(folder, child, tally, erases, depth + 1)
            try:
                if erases:
                    os.rmdir(name, dir_fd=parent)
                return
            except OSError as error:
                if error.errno != errno.ENOTEMPTY or not passes_left:
                    raise


def count(parent: int, *names: str) -> Tally:
    tally = Tally()
    for name in names:
        _visit(parent, name, tally, erases=False)
    return tally


def erase(parent: int, *names: str) -> Tally:
    """A link is removed, and what it points to is not."""
    tally = Tally()
    for name in names:
        _visit(parent, name, tally, erases=True)
    return tally


def used_bytes(root: int, *path: str) -> int:
    """CephFS keeps a total for each folder, a few seconds late, which spares its metadata servers the walk."""
    try:
        with inside(root, *path) as folder, suppress(OSError, ValueError):
            return int(os.getxattr(folder, "ceph.dir.rbytes"))
        with inside(root, *path[:-1]) as parent:
            return count(parent, path[-1]).bytes
    except FileNotFoundError:
        return 0
