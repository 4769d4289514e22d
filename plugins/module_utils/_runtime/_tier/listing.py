"""Finds and removes the block files of a service's folder, a few of vLLM's 4,096 hash folders at a time.

It takes only names that vLLM gives, follows no link, and enters no other filesystem.
"""

# A Path for each file would cost more than the call itself.
# ruff: noqa: PTH106, PTH108, PTH116
from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeVar

from . import tree

FOLDERS = 4096
# On a host, a tier that is not shared has a model folder for each replica.
_MODEL, _GENERATION, _RANK = (re.compile(each) for each in (r"model-[0-9a-f]{16}(-\d+)?", r"gen-\d{10}", r".+_r\d+"))
_TOP, _LEAF = re.compile(r"[0-9a-f]{3}"), re.compile(r"[0-9a-f]{2}_g\d+")
_BLOCK = re.compile(r"[0-9a-f]{16,}\.bin(_\w+\.tmp)?")
# On shared storage each call is a round trip.
_THREADS = 8
# A longer run is of a tier with few files, where most folders are missing. One listing shows which.
_MOST_GUESSES = 128
T = TypeVar("T")
R = TypeVar("R")


class File(NamedTuple):
    """Sorts from the least recently used."""

    used_ns: int
    written_ns: int
    size: int
    path: str


class Listing:
    def __init__(self, folder: str) -> None:
        self._folder, self._pool = folder, ThreadPoolExecutor(_THREADS)
        # One file that cannot be removed must not keep the others.
        self.errors: list[OSError] = []
        self._device = 0

    def _spread(self, work: Callable[[T], Iterable[R]], items: Sequence[T]) -> list[R]:
        def share(first: int) -> list[R]:
            results: list[R] = []
            for item in items[first::_THREADS]:
                try:
                    results += work(item)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self.errors.append(error)
            return results

        return [each for part in self._pool.map(share, range(min(_THREADS, len(items)))) for each in part]

    def _folders(self, parent: str, pattern: re.Pattern[str]) -> list[str]:
        """None of a link, or of a mount point."""
        try:
            with tree.opened(parent) as folder, os.scandir(folder) as entries:
                if os.fstat(folder).st_dev != self._device:
                    return []
                names = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [f"{parent}/{name}" for name in names if pattern.fullmatch(name)]

    def _ranks(self) -> list[str]:
        models = self._folders(self._folder, _MODEL)
        roots = [*models, *(each for model in models for each in self._folders(model, _GENERATION))]
        return [each for root in roots for each in self._folders(root, _RANK) if os.lstat(each).st_dev == self._device]

    def _files(self, leaf: str) -> Iterator[File]:
        with tree.opened(leaf) as folder, os.scandir(folder) as entries:
            if os.fstat(folder).st_dev != self._device:
                return
            for entry in entries:
                if _BLOCK.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        found = entry.stat(follow_symlinks=False)
                        yield File(found.st_atime_ns, found.st_mtime_ns, found.st_size, f"{leaf}/{entry.name}")

    def find(self, first: int, count: int) -> tuple[list[File], list[str]]:
        """The files in that many hash folders of every model, and the folders that hold them."""
        self._device = os.stat(self._folder).st_dev
        ranks = self._ranks()
        tops = [f"{rank}/{number % FOLDERS:03x}" for rank in ranks for number in range(first, first + count)]
        if count > _MOST_GUESSES:
            tops = sorted(set(tops) & {top for rank in ranks for top in self._folders(rank, _TOP)})
        leaves = self._spread(lambda top: self._folders(top, _LEAF), tops)
        return self._spread(self._files, leaves), leaves

    def remove(self, files: Sequence[File]) -> list[File]:
        """Those that this call removed."""

        def unlink(file: File) -> list[File]:
            os.unlink(file.path)
            return [file]

        return self._spread(unlink, files)

    def prune(self, leaves: Sequence[str], kept: Iterable[File]) -> None:
        """vLLM's layout has a million folders, each an inode. A writer that loses its folder makes it again."""

        def rmdir(path: str) -> list[str]:
            try:
                os.rmdir(path)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EBUSY):
                    raise
            return []

        folders, used = set(leaves), {file.path for file in kept}
        for _level in ("leaves", "hash folders"):
            used = set(map(os.path.dirname, used))
            self._spread(rmdir, sorted(folders - used))
            folders = set(map(os.path.dirname, folders))
