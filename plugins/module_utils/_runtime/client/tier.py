"""The block files of a tier that was made for one calibration, and that nothing else uses."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from pathlib import Path

_QUIET_SECONDS = 3


class TierFiles:
    def __init__(self, root: Path, nudge: Callable[[], None]) -> None:
        self._root, self._nudge = root, nudge

    def _blocks(self) -> list[Path]:
        return sorted(self._root.glob("*/*/*/*.bin"))

    def settle(self, expected: int) -> None:
        """Return when the files are there, or no more are coming."""
        count, grew_at = -1, time.monotonic()
        while count < expected and time.monotonic() - grew_at < _QUIET_SECONDS:
            self._nudge()
            if (now := len(self._blocks())) > count:
                count, grew_at = now, time.monotonic()
            time.sleep(0.02)

    def file_bytes(self) -> int | None:
        return next((path.stat().st_size for path in self._blocks()), None)

    def damage(self, count: int | None) -> None:
        """The right length with the wrong bytes, and no checksum, so that it is loaded. Zeros hold no NaN."""
        for path in self._blocks()[:count]:
            size = path.stat().st_size
            path.unlink()
            path.write_bytes(bytes(size))

    def empty(self) -> None:
        """Safe only because the server is idle. It keeps the tier small, and quick to count."""
        for folder in self._root.glob("*_r0/*"):
            shutil.rmtree(folder, ignore_errors=True)
