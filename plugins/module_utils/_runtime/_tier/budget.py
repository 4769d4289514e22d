"""What a server may write to a tier. A thread keeps the evictor running, and turns what it earns into room for files.

The evictor is a process of its own, so that its work does not hold the engine's interpreter lock.
"""

from __future__ import annotations

import json
import logging
import secrets
import select
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from subprocess import PIPE
from typing import IO, cast

from .evictor import Turn
from .limits import Eviction
from .status import Status

# Under vLLM's logger, for its format and its level.
LOG = logging.getLogger("vllm.kvtier")
SKIPPING = "Stores are skipped until eviction has made room"
_PATIENCE_SECONDS, _HUNG_SECONDS, _RETRY_SECONDS, _STATUS_SECONDS = 2, 240, 1, 1
# Uses within one period count as one. A period is this part of a round, in which about 5% of the limit is written.
_PERIODS_PER_ROUND, _LONGEST_PERIOD_NS = 5, 300 * 10**9


class Budget:
    def __init__(self, eviction: Eviction, file_bytes: int) -> None:
        self._eviction, self._file_bytes = eviction, file_bytes
        arguments = json.dumps(asdict(eviction)), str(file_bytes), secrets.token_hex(4)
        self._command = [sys.executable, "-m", f"{__package__}.evictor", *arguments]
        self._changed, self._wanted = threading.Condition(), threading.Event()
        self._bytes, self._ahead, self._is_stalled, self._is_closed = 0.0, float(file_bytes), False, False
        self._counts: Counter[str] = Counter()
        self._last, self._evicted_at, self._saved_at, self._moved = Turn(), 0.0, 0.0, 0.0
        # When the present period began.
        self.period_ns = time.time_ns()
        with suppress(OSError):
            Status().save(eviction.status)
        threading.Thread(target=self._keep_evicting, name="evictor", daemon=True).start()

    def count(self, name: str) -> None:
        with self._changed:
            self._counts[name] += 1

    def admit(self) -> bool:
        """Whether one more file may be written. It waits only while the evictor makes headway: its block is pinned."""
        with self._changed:
            while self._bytes < self._file_bytes and not self._is_stalled:
                if not self._changed.wait(_PATIENCE_SECONDS):
                    self._stall("the evictor is slow")
            if self._bytes < self._file_bytes:
                self._counts["skipped"] += 1
                return False
            self._bytes -= self._file_bytes
            if self._bytes < self._ahead:
                self._wanted.set()
            return True

    def close(self) -> None:
        self._is_closed = True
        self._wanted.set()

    def _stall(self, cause: str) -> None:
        if not self._is_stalled:
            LOG.warning("%s in tier %s: %s.", SKIPPING, self._eviction.tier, cause)
        self._is_stalled = True
        self._changed.notify_all()

    def _save(self) -> None:
        if time.monotonic() - self._saved_at >= _STATUS_SECONDS:
            self._saved_at, last = time.monotonic(), self._last
            with self._changed:
                status = Status(self._evicted_at, last.limit_bytes, last.held_bytes, last.error, dict(self._counts))
            with suppress(OSError):
                status.save(self._eviction.status)

    def _take(self, turn: Turn) -> bool:
        """Whether another turn is wanted at once."""
        with self._changed:
            self._counts.update(turn.counts)
            self._counts["eviction_errors"] += bool(turn.error)
            self._ahead = max(turn.ahead_bytes, self._file_bytes)
            self._bytes = min(self._bytes, 2 * self._ahead) if turn.limit_bytes or turn.error else 0
            self._bytes += turn.earned_bytes * (self._bytes < self._ahead)
            if turn.earned_bytes:
                self._is_stalled = False
                self._changed.notify_all()
            elif self._bytes < self._file_bytes:
                self._stall(turn.error or "its volume has no room")
            self._wanted.clear()
            is_wanted = bool(turn.earned_bytes) and self._bytes < self._ahead
        if not turn.error:
            self._evicted_at = time.time()
        self._moved += (turn.hand - self._last.hand) % 1 or 1
        if self._moved * _PERIODS_PER_ROUND >= 1 or time.time_ns() - self.period_ns > _LONGEST_PERIOD_NS:
            self.period_ns, self._moved = time.time_ns(), 0
        self._last = turn
        self._save()
        return is_wanted

    def _answer(self, answers: IO[bytes]) -> bytes:
        """Empty if the evictor has died or hung. The stores that it costs are shown meanwhile."""
        for _wait in range(_HUNG_SECONDS // _STATUS_SECONDS):
            if select.select([answers], [], [], _STATUS_SECONDS)[0]:
                return answers.readline()
            self._save()
        return b""

    def _take_turns(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        while not self._is_closed:
            began = time.monotonic()
            requests.write(b"\n")
            requests.flush()
            if not (line := self._answer(answers)):
                return
            turn = Turn(**json.loads(line))
            if not self._take(turn):
                pause = turn.pause_seconds if turn.earned_bytes else min(turn.pause_seconds, _RETRY_SECONDS)
                self._wanted.wait(began + pause - time.monotonic())

    def _keep_evicting(self) -> None:
        while not self._is_closed:
            began = time.monotonic()
            with suppress(OSError, ValueError), subprocess.Popen(self._command, stdin=PIPE, stdout=PIPE) as evictor:
                try:
                    self._take_turns(cast("IO[bytes]", evictor.stdin), cast("IO[bytes]", evictor.stdout))
                finally:
                    evictor.kill()
            if not self._is_closed:
                with self._changed:
                    self._counts["evictor_restarts"] += 1
                    self._stall("the evictor has stopped, and is started again")
                self._save()
                time.sleep(max(0, began + _RETRY_SECONDS - time.monotonic()))
