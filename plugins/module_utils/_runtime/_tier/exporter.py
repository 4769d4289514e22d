"""The sidecar of each replica: its tiers' metrics, and what retention must know of it. It opens no cached block.

Its exit would take the replica out of service, so storage that fails or hangs only shows in the metrics.
"""

from __future__ import annotations

import json
import mmap
import os
import secrets
import signal
import socket
import sys
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ..common.mounts import inode_limit
from . import layout, series, tree
from .status import Status

PROBE_SECONDS = 5
_PROBE_FILES = 4
# Storage is left in peace unless somebody reads the metrics.
WATCHED_SECONDS = 600


def _direct(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_DIRECT | os.O_NOFOLLOW, 0o600)


class Probe:
    def __init__(self, volume: Path, file_bytes: int) -> None:
        self._volume, self._file_bytes = volume, file_bytes
        self._files = [volume / layout.PROBE_FOLDER / f"{file_bytes}-{n}" for n in range(_PROBE_FILES)]
        self._step: threading.Thread | None = None
        self.counts, self.seconds = [0] * (len(series.PROBE_BUCKETS) + 1), 0.0
        self.usage: os.statvfs_result | None = None

    def _lay_files(self) -> None:
        """Early, while the volume has room."""
        for path in (path for path in self._files if not path.exists()):
            path.parent.mkdir(exist_ok=True)
            draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
            try:
                with mmap.mmap(-1, self._file_bytes) as buffer, open(draft, "xb", 0, opener=_direct) as file:
                    for _start in range(0, self._file_bytes, mmap.PAGESIZE):
                        buffer.write(os.urandom(mmap.PAGESIZE))
                    if file.write(buffer) == self._file_bytes:
                        draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)

    def _read(self) -> None:
        path, began, bucket = self._files[sum(self.counts) % _PROBE_FILES], time.perf_counter(), -1
        with suppress(OSError), mmap.mmap(-1, self._file_bytes) as buffer:
            buffer[:: mmap.PAGESIZE] = bytes(self._file_bytes // mmap.PAGESIZE)
            began = time.perf_counter()
            with open(path, "rb", 0, opener=_direct) as file:
                if file.readinto(buffer) == self._file_bytes:
                    bucket = bisect_left(series.PROBE_BUCKETS, time.perf_counter() - began)
        self.counts[bucket] += 1
        self.seconds += time.perf_counter() - began

    def _look(self, reads: bool) -> None:
        with suppress(OSError):
            self.usage = os.statvfs(self._volume)
            self._lay_files()
        if reads:
            self._read()

    def tick(self, reads: bool) -> threading.Thread:
        if self._step and self._step.is_alive():
            self.counts[-1] += reads
        else:
            self._step = threading.Thread(target=self._look, args=(reads,), daemon=True)
            self._step.start()
        return self._step

    def gauges(self) -> dict[series.Series, float]:
        if not (usage := self.usage):
            return {}
        used = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
        inodes = inode_limit(self._volume, usage)
        return {
            series.USED_BYTES: used,
            series.CAPACITY_BYTES: used + usage.f_bavail * usage.f_frsize,
            series.USED_INODES: usage.f_files - usage.f_ffree * bool(inodes),
            series.CAPACITY_INODES: inodes,
        }


def _text(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        return path.read_text().strip()
    return None


class Exporter:
    def __init__(self, job_spec: Mapping[str, Any], state: Path, pin: Path) -> None:
        self._job_spec, self._state, self._pin = job_spec, state, pin
        self.probes = {tier["name"]: Probe(Path(tier["path"]), job_spec["file_bytes"]) for tier in job_spec["tiers"]}
        self._watched_until, self._walking = 0.0, threading.Lock()

    def tick(self) -> list[threading.Thread]:
        return [probe.tick(time.monotonic() < self._watched_until) for probe in self.probes.values()]

    def _samples(self, metric: series.Series, tier: str, probe: Probe, status: Status | None) -> Iterator[str]:
        labels = f'{series.SERVICE_LABEL}="{self._job_spec["service"]}",{series.TIER_LABEL}="{tier}"'
        key = {series.RETENTION_SUCCESS: layout.SUCCESS, series.RETENTION_INTERVAL: layout.INTERVAL}.get(metric)
        if metric is series.PROBE_READ:
            yield from series.histogram(metric, labels, series.PROBE_BUCKETS, probe.counts, probe.seconds)
        elif key and (value := _text(self._state / key) or "").isdecimal():
            yield f"{metric.name}{{{labels}}} {value}"
        elif metric in (gauges := probe.gauges()):
            yield f"{metric.name}{{{labels}}} {gauges[metric]}"
        elif status:
            yield from status.samples(metric, labels)

    def _statuses(self) -> dict[str, Status]:
        return {tier["name"]: Status.read(tier["status"]) for tier in self._job_spec["tiers"] if "status" in tier}

    def metrics(self) -> str:
        self._watched_until, lines = time.monotonic() + WATCHED_SECONDS, []
        statuses = self._statuses()
        for metric in (*series.ALL, *(series.EVICTING if statuses else ())):
            lines += [f"# HELP {metric.name} {metric.help}", f"# TYPE {metric.name} {metric.kind}"]
            for tier, probe in self.probes.items():
                lines += self._samples(metric, tier, probe, statuses.get(tier))
        return "\n".join(lines) + "\n"

    def state(self) -> str:
        used = {tier: probe.gauges().get(series.USED_BYTES) for tier, probe in self.probes.items()}
        return json.dumps({"generation": _text(self._pin), "volume_bytes": used})

    def eviction(self) -> str:
        return json.dumps({tier: asdict(status) for tier, status in self._statuses().items()})

    def usage(self) -> str:
        """Of the cache alone, on each node-local volume."""
        if not self._walking.acquire(blocking=False):
            raise OSError("a count is under way")
        try:
            used = {}
            for tier in (tier for tier in self._job_spec["tiers"] if not tier["claim"]):
                with tree.opened(tier["path"]) as root:
                    used[tier["name"]] = tree.used_bytes(root, self._job_spec["folder"])
            return json.dumps(used)
        finally:
            self._walking.release()


def listen(exporter: Exporter, address: str, port: int) -> ThreadingHTTPServer:
    pages = {
        "/metrics": exporter.metrics,
        "/state": exporter.state,
        "/usage": exporter.usage,
        "/eviction": exporter.eviction,
    }
    return serve_pages(pages, address, port)


def serve_pages(pages: Mapping[str, Callable[[], str]], address: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            try:
                status, text = (200, pages[self.path]()) if self.path in pages else (404, "")
            except OSError as error:
                status, text = 503, str(error)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_arguments: Any, **_named: Any) -> None:
            """Scrapes are not news."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

    server = Server((address, port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    ended = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_unused: ended.set())
    exporter = Exporter(json.loads(sys.argv[1]), Path(layout.STATE_FOLDER), Path(layout.PIN_FILE))
    try:
        listen(exporter, os.environ["POD_IP"], layout.PORT)
    except OSError as error:
        sys.stderr.write(f"Cannot listen on port {layout.PORT}: {error}\n")
    exporter.tick()
    while not ended.wait(PROBE_SECONDS):
        exporter.tick()


if __name__ == "__main__":
    main()
