"""Ties a process to the one that started it. Linux only."""

from __future__ import annotations

import ctypes
import signal
import sys

_PR_SET_PDEATHSIG = 1


def on_parent_death(signal_number: int) -> None:
    """Have the kernel send this process that signal when its parent ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_number)


def die_with_parent() -> None:
    """An orphan would go on loading the storage, or holding GPUs, with nobody watching."""
    if sys.platform == "linux":
        on_parent_death(signal.SIGKILL)
