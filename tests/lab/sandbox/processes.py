"""Runs the lab's programs, and explains it when one fails."""

from __future__ import annotations

import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

START_SECONDS = 180


class LabError(Exception):
    pass


def run(*command: object) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=START_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise LabError(f"{' '.join(words)} did not finish") from None
    if done.returncode:
        raise LabError(f"{' '.join(words)} failed: {done.stderr.strip()}")
    return done.stdout


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


class Processes:
    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def start(self, name: str, *command: object) -> None:
        with self.log(name).open("w") as log:
            self.daemons[name] = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)

    def failure(self, name: str, what: str) -> LabError:
        lines = self.log(name).read_text(errors="replace").splitlines() if self.log(name).exists() else []
        return LabError("\n".join([f"{name} {what}. Its log ends:", *lines[-20:]]))

    def check(self) -> None:
        for name, daemon in list(self.daemons.items()):
            if daemon.poll() is not None:
                raise self.failure(name, f"ended with status {daemon.returncode}")

    def wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise self.failure(name, f"was not ready after {START_SECONDS} s")
            time.sleep(0.2)

    def watch(self) -> None:
        while True:
            self.check()
            time.sleep(1)
