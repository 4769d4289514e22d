"""Log lines in vLLM's form."""

from __future__ import annotations

import os
import sys
import time


def line(text: str, process: str = "APIServer") -> None:
    sys.stdout.write(f"({process} pid={os.getpid()}) {text}\n")
    sys.stdout.flush()


def api(place: str, message: str, level: str = "INFO", process: str = "APIServer") -> None:
    line(f"{level} {time.strftime('%m-%d %H:%M:%S')} [{place}] {message}", process)


def core(place: str, message: str, level: str = "INFO") -> None:
    api(place, message, level, "EngineCore")
