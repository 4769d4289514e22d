"""Writes many times a tier's limit through real vLLM, while a hot set is asked for again and again."""

from __future__ import annotations

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, takewhile
from pathlib import Path

from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier.status import Status
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import token_ids

from . import caches, models
from .running import running, tiny_service

FILE_TOKENS, FILE_BYTES, PROMPT_FILES = 64, 2**16, 8
# Of the limit. As much again is written between two uses of a hot prompt, which is more than the GPU and the CPU hold.
HOT_SHARE = 0.25
CLIENTS = 4


@contextmanager
def serving(release, folder, tier, replicas=1, config=models.FULL, age=None, **settings):
    """Servers that share one evicting tier. The age may be shorter than the setting allows."""
    small = {"tensor_parallel": 1, "max_context": 1024, "cpu_size": "4Mi", "block_size": FILE_TOKENS, **settings}
    Path(tier).mkdir(exist_ok=True)
    tiers = [{"name": "disk", "path": str(tier), "shared": True}]
    service = tiny_service(release, config, folder, file_tier="evicting", tiers=tiers, **small)
    service = replace(service, settings=replace(service.settings, retention_age=age or service.settings.retention_age))
    gpu_bytes = 3 * service.model.geometry.gpu_bytes_per_request(service.model.geometry.max_context) / service.gpus
    with ExitStack() as stack:
        servers = []
        for replica in range(replicas):
            (own := folder / f"replica-{replica}").mkdir(exist_ok=True)
            knobs = {"KV_GIB": gpu_bytes / 2**30, "STEP_SECONDS": 0.001, "TOKEN_SECONDS": 0}
            servers.append(stack.enter_context(running(service, release, own, **knobs)))
        yield servers


def status_file(vllm):
    return vllm.log_path.with_name("eviction-0-disk.json")


def counts(servers):
    return sum((Counter(Status.read(status_file(vllm)).counts) for vllm in servers), Counter())


def block_files(tier):
    """With drafts, and with what `stat` says of each."""
    with suppress(FileNotFoundError), os.scandir(tier) as entries:
        for entry in entries:
            if ".bin" in entry.name:
                with suppress(FileNotFoundError):
                    yield Path(entry), entry.stat()
            elif entry.is_dir():
                yield from block_files(entry)


def evictors(vllm):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (
                os.getpgid(int(process.name)) == vllm.process.pid
                and "_tier.evictor" in (process / "cmdline").read_text()
            ):
                yield int(process.name)


def flip(path, byte):
    """As a disk would: the file's times stay."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(byte)
        old = file.read(1) or b"\0"
        file.seek(byte)
        file.write(bytes([old[0] ^ 1]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@dataclass
class Result:
    # Both as multiples of the limit.
    written: float = 0
    peak: float = 0
    # The share of their tokens that came from a cache. An unbounded tier has them all, of a prompt that nobody harmed.
    hits: list[float] = field(default_factory=list)
    slowest_seconds: float = 0
    wrong: int = 0
    faults: Counter = field(default_factory=Counter)
    counts: Counter = field(default_factory=Counter)

    @property
    def hit_ratio(self):
        return sum(self.hits) / len(self.hits)

    @property
    def skipped(self):
        return self.counts["skipped"] / (self.counts["skipped"] + self.counts["stored"])

    def misses(self):
        """What falls short of the tier's promises. A request that fails or hangs has raised already."""
        promises = {
            f"it held {self.peak:.2f} times its limit": self.peak <= 1.1,
            f"the hot set's hit ratio was {self.hit_ratio:.1%}": self.hit_ratio >= 0.95,
            f"{self.wrong} answers were wrong": not self.wrong,
        }
        return [text for text, is_kept in promises.items() if not is_kept]


class Soak:
    def __init__(self, servers, tier, least_pause=0):
        """Stores that outrun the storage pin the whole CPU tier, and then no tier can restore, bounded or not."""
        self._least_pause = least_pause
        self._servers, self._tier, self._limit = servers, tier, servers[0].service.settings.retention_size
        self._numbers, self._answers, self._files, self._harmed_at = count(), {}, {}, {}
        self._hot = [f"hot {n}" for n in range(int(HOT_SHARE * self._limit / FILE_BYTES / PROMPT_FILES))]
        self._asked_at = dict.fromkeys(self._hot, 0)
        self._result, self._ended = Result(), threading.Event()
        for name in self._hot:
            servers[0].wait_for("store a hot prompt", partial(self._is_stored, name), 120)

    def _is_stored(self, name):
        """It asks again, since a slow start of the evictor costs stores."""
        self._ask(self._servers[0], name)
        time.sleep(0.1)
        new = {path for path, _found in block_files(self._tier) if path.suffix == ".bin"} - set(self._files)
        if len(new) == PROMPT_FILES:
            self._files |= dict.fromkeys(new, name)
        return len(new) == PROMPT_FILES

    def _ask(self, vllm, name):
        tokens, began = PROMPT_FILES * FILE_TOKENS, time.monotonic()
        answer = vllm.server.complete(token_ids(name, tokens + 1, models.VOCABULARY), 2, **caches.GREEDY)
        self._result.slowest_seconds = max(self._result.slowest_seconds, time.monotonic() - began)
        if name in self._asked_at:
            self._result.wrong += self._answers.setdefault(name, answer.logprobs) != answer.logprobs
            if self._asked_at[name] > self._harmed_at.get(name, 0):
                self._result.hits.append((answer.usage["prompt_tokens_details"] or {}).get("cached_tokens", 0) / tokens)
            self._asked_at[name] = began

    def _client(self, place):
        """It backs off while stores are skipped, or slow storage would do little but serve its lookups."""
        pause = skipped = 0
        time.sleep(self._least_pause * place / CLIENTS)
        while not self._ended.wait(pause + self._least_pause):
            before, skipped = skipped, counts(self._servers)["skipped"]
            pause = min(2 * pause + 0.2, 15) if skipped > before else 0.7 * pause
            number = next(self._numbers)
            # Each hot prompt goes to the replicas in turn.
            vllm = self._servers[(number + number // len(self._hot)) % len(self._servers)]
            self._ask(vllm, self._hot[number % len(self._hot)])
            self._ask(vllm, f"cold {number}")

    def _harm(self, chance, files):
        """One hot file, which will be read, and some of any kind."""
        for path in [chance.choice(sorted(self._files)), *chance.sample(files, min(len(files), 2))]:
            kind, name = chance.choice(("deleted", "truncated", "flipped")), self._files.get(path)
            self._harmed_at[name] = float("inf")
            with suppress(FileNotFoundError):
                if kind == "flipped":
                    flip(path, chance.randrange(FILE_BYTES))
                elif kind == "truncated":
                    os.truncate(path, chance.randrange(FILE_BYTES))
                else:
                    path.unlink()
                self._result.faults[kind] += 1
            self._harmed_at[name] = time.monotonic()

    def _kill_an_evictor(self, chance):
        for pid in evictors(chance.choice(self._servers)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                self._result.faults["evictors killed"] += 1

    def _watch(self, times, has_faults, filled, clients):
        chance, result, before, steps = random.Random(1), self._result, counts(self._servers), 0
        with ExitStack() as full:
            while result.written < times and not any(each.done() for each in clients):
                began, files = time.monotonic(), dict(block_files(self._tier))
                result.peak = max(result.peak, sum(found.st_size for found in files.values()) / self._limit)
                result.counts = counts(self._servers) - before
                result.written = result.counts["stored"] * FILE_BYTES / self._limit
                while has_faults and result.written > steps / 2:
                    steps += 1
                    self._harm(chance, [path for path in files if path.suffix == ".bin"])
                    if steps % 4 == 0:
                        self._kill_an_evictor(chance)
                if filled and result.written > times / 2 and not result.faults["disk filled"]:
                    result.faults["disk filled"], until = 1, time.monotonic() + 15
                    full.enter_context(filled())
                if result.faults["disk filled"] and time.monotonic() > until:
                    full.close()
                # On CephFS, listing all the time would take most of what the filesystem can do.
                time.sleep(max(0.3, 4 * (time.monotonic() - began)))

    def run(self, times, has_faults=False, filled=None):
        """`filled` gives a context in which the disk is full."""
        self._result, logged = Result(), [len(vllm.log()) for vllm in self._servers]
        self._ended.clear()
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self._client, place) for place in range(CLIENTS)]
            try:
                self._watch(times, has_faults, filled, clients)
            finally:
                self._ended.set()
            for client in clients:
                client.result()
        self._result.wrong += sum(vllm.log()[at:].count("WRONG KV") for vllm, at in zip(self._servers, logged))
        return self._result


def oldest_seconds(servers, tier, seconds):
    """The greatest age of any file, while one prompt is hit all the time and others are written once."""
    began, oldest, tokens = time.time(), 0, 4 * servers[0].service.model.geometry.block_tokens + 1
    for number in takewhile(lambda _number: time.time() - began < seconds, count()):
        for name in ("always", f"once {number}"):
            servers[number % len(servers)].server.complete(token_ids(name, tokens, models.VOCABULARY), 2)
        oldest = max([oldest, *(time.time() - found.st_mtime for _path, found in block_files(tier))])
        time.sleep(seconds / 80)
    return oldest
