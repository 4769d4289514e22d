"""The process that evicts for one server's tier. For each line on its input it takes one turn, and answers with a line.

Block hashes spread evenly over vLLM's folders, so any run of folders is a fair sample of the tier. A turn trims one
run to its share of the limit, least recently used first, and so needs no index. The turns go round like a clock's
hand, which all the servers of a volume share. Each turn earns its server the right to write a little. So the limit
holds however many servers there are, and whichever of their evictors is slow or dead.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import sys
import time
from bisect import bisect_left
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..common.mounts import inode_limit
from . import series
from .limits import KEPT_SHARE, ROUND_SHARE, Eviction
from .listing import FOLDERS, File, Listing

HAND = "eviction-hand"
# Enough for a turn's oldest files to be about the tier's oldest. A small tier's turn earns little, and so lists less.
_TURN_FILES, _SMALL_TURN_FILES = 256, 64
# Of the limit: what the servers together may have in hand before they stop asking. They can have twice that.
_AHEAD_SHARE = 0.04
# A long prompt's worth. It also bounds what a turn can find in a tier that was empty at the last.
_MOST_AHEAD_FILES = 8192
# Of the filesystem's bytes and inodes, what is left free for others, unless the user has given a size.
_FREE_SHARE = 0.1
# A file, and at worst two folders of its own.
_INODES_PER_FILE = 3
_FEWEST_FILES = 16
# An idle tier makes this many rounds within the age limit, and a file goes two rounds before it is due.
_ROUNDS_PER_AGE = 20
_LONGEST_PAUSE_SECONDS, _HURRIED_ROUND_SECONDS, _PRESENT_SECONDS, _DRAFT_SECONDS = 10, 5, 120, 600


@dataclass
class Turn:
    # Where the hand is, as a share of a round.
    hand: float = 0
    # What the server may now write, and the amount under which it should ask again.
    earned_bytes: float = 0
    ahead_bytes: float = 0
    # From this turn's start to the next, if nothing is written.
    pause_seconds: float = 1
    limit_bytes: int = 0
    held_bytes: int = 0
    # What to add to the counters of the server's status.
    counts: dict[str, float] = field(default_factory=dict)
    error: str | None = None


class Evictor:
    def __init__(self, eviction: Eviction, file_bytes: int, server: str) -> None:
        self._eviction, self._file_bytes, self._server = eviction, file_bytes, server
        self._listing = Listing(os.path.realpath(eviction.folder))
        self._hand, self._servers, self._width, self._held = 0, 1, 1, 0.0
        # The first round is made at once: the limits may be new, or the service may have been down.
        self._unseen = FOLDERS

    def _move_hand(self) -> int:
        """The first folder of this turn. On a volume too full for the hand's file, each server keeps its own."""
        first, path = self._hand, Path(self._eviction.folder, HAND)
        with suppress(OSError), os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o660), "rb") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            now, present = int(time.time()), {}
            with suppress(ValueError, TypeError, AttributeError):
                noted, seen = json.loads(file.read())
                first = int(noted) % FOLDERS
                present = {name: at for name, at in seen.items() if abs(now - at) < _PRESENT_SECONDS}
            present[self._server] = now
            self._servers = len(present)
            # In place and of one length, so that a full disk has room for it.
            os.pwrite(file.fileno(), json.dumps([first + self._width, present]).encode().ljust(4096), 0)
        self._hand = (first + self._width) % FOLDERS
        return first

    def _room(self, usage: os.statvfs_result) -> float:
        """The bytes of files that fit before the free bytes or inodes are down to what is left for others."""
        spared = 0 if self._eviction.size else _FREE_SHARE
        room = (usage.f_bavail - spared * usage.f_blocks) * usage.f_frsize
        if inodes := inode_limit(Path(self._eviction.folder), usage):
            return min(room, (usage.f_favail - spared * inodes) / _INODES_PER_FILE * self._file_bytes)
        return room

    def _is_expired(self, file: File, now: float) -> bool:
        """A time far ahead is from a wrong clock, and would keep the file for ever."""
        age = self._eviction.age * (1 - 2 / _ROUNDS_PER_AGE)
        return abs(now - file.written_ns / 1e9) > (min(age, _DRAFT_SECONDS) if file.path.endswith(".tmp") else age)

    def _trim(self, files: list[File], most_bytes: float) -> tuple[list[File], Counter[str]]:
        """The files that stay."""
        now, expired, cold, kept = time.time(), [], [], []
        for file in sorted(files, reverse=True):
            if self._is_expired(file, now):
                expired.append(file)
            elif file.path.endswith(".tmp") or (most_bytes := most_bytes - file.size) >= 0:
                kept.append(file)
            else:
                cold.append(file)
        counts: Counter[str] = Counter()
        for file in self._listing.remove(expired):
            counts.update(evicted_for_age=1, overdue=int(now - file.written_ns / 1e9 > self._eviction.age))
        for file in self._listing.remove(cold):
            idle = max(0, round(now - file.used_ns / 1e9))
            counts.update({"evicted_for_size": 1, f"idle_{bisect_left(series.IDLE_BUCKETS, idle)}": 1})
            counts["idle_seconds"] += idle
        return kept, counts

    def turn(self) -> Turn:
        self._listing.errors.clear()
        part, usage = self._width / FOLDERS, os.statvfs(self._eviction.folder)
        files, leaves = self._listing.find(self._move_hand(), self._width)
        held, room = sum(file.size for file in files) / part, self._room(usage)
        # The hand comes to folders when they are at their fullest.
        limit = min(self._eviction.limit(usage.f_blocks * usage.f_frsize), (held + room) / (KEPT_SHARE + ROUND_SHARE))
        limit = limit if limit >= _FEWEST_FILES * self._file_bytes else 0
        # A new evictor's first runs are short, and their share of a small limit may be less than one hot file.
        is_sample = len(files) >= _SMALL_TURN_FILES / 2 or part == 1
        kept, counts = self._trim(files, KEPT_SHARE * limit * part if is_sample else math.inf)
        self._listing.prune(leaves, kept)
        self._held += ((held + sum(file.size for file in kept) / part) / 2 - self._held) * max(part, 0.1)
        self._unseen -= self._width
        round_seconds = _HURRIED_ROUND_SECONDS if room < 0 and files else self._eviction.age / _ROUNDS_PER_AGE
        ahead = min(_AHEAD_SHARE * limit / self._servers, _MOST_AHEAD_FILES * self._file_bytes)
        wanted = min(max(int(ahead / ROUND_SHARE / self._file_bytes), _SMALL_TURN_FILES), _TURN_FILES)
        self._width = max(1, min(self._width * wanted // max(len(files), 1), 2 * self._width, FOLDERS))
        errors = self._listing.errors
        return Turn(
            hand=self._hand / FOLDERS,
            earned_bytes=0 if errors else min(ROUND_SHARE * limit * part, ahead),
            ahead_bytes=ahead,
            pause_seconds=0 if self._unseen > 0 else min(_LONGEST_PAUSE_SECONDS, round_seconds * part),
            limit_bytes=int(limit),
            held_bytes=int(self._held),
            counts=dict(counts),
            error=str(errors[0]) if errors else None,
        )


def main() -> None:
    """It ends with its input, and so with its server."""
    evictor = Evictor(Eviction(**json.loads(sys.argv[1])), int(sys.argv[2]), sys.argv[3])
    for _request in sys.stdin:
        try:
            turn = evictor.turn()
        except OSError as error:
            turn = Turn(error=str(error))
        sys.stdout.write(f"{json.dumps(asdict(turn))}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
