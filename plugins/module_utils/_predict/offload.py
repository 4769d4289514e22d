"""One replica's CPU tier and the storage behind it, as vLLM's offloading connector runs them."""

from __future__ import annotations

from bisect import bisect_right

from .._common.vllm import VLLM
from .._geometry.layout import Geometry
from .cache import Cache, Item
from .clock import Action, Clock
from .device import Device
from .job import Job

# Waiting requests can evict each other's promoted blocks for ever. The model lets them recompute after this many tries.
_MAX_PROMOTIONS = 3


class Offload:
    def __init__(self, clock: Clock, geometry: Geometry, cpu_bytes: float, device: Device | None) -> None:
        self.cpu = Cache(cpu_bytes)
        self.device = device
        # Set by the engine: called when a deferred job may go on, or CPU slots have come free.
        self.wake: Action = lambda: None
        self._clock = clock
        self._file_bytes = geometry.file_bytes
        self._loading: set[int] = set()
        self._awaiting_reads: list[Job] = []
        self._unstored: list[Job] = []
        self._lookups_end = 0.0
        self._engine_seconds = 0.0

    def take_engine_seconds(self) -> float:
        """The time that file I/O has cost the engine's process since the last call."""
        seconds, self._engine_seconds = self._engine_seconds, 0.0
        return seconds

    def resume(self, job: Job) -> None:
        job.deferred = False
        self.wake()

    def lookup(self, job: Job, start: int) -> int:
        """How far the CPU tier continues the GPU's hit. Defers the job while storage has yet to answer."""
        items = job.tier_items
        self.cpu.touch(items)
        if self.device and not job.looked_up and self.cpu.run_length(items, start) < len(items):
            self._stat(job, self.device, items[start:])
        elif self.device:
            self._promote(job, self.device, start)
        reach = self.cpu.run_length(items, start)
        if self._loading and not job.deferred and any(key in self._loading for key, _size in items[start:reach]):
            job.deferred = True
            self._awaiting_reads.append(job)
        return reach

    def _files(self, items: list[Item]) -> float:
        return sum(size for _key, size in items) / self._file_bytes

    def _stat(self, job: Job, device: Device, items: list[Item]) -> None:
        """One thread checks every missing block in turn, even those of a new prompt."""
        files = self._files([item for item in items if item[0] not in self.cpu.sizes])
        self._lookups_end = max(self._lookups_end, self._clock.now) + files * device.spec.lookup_seconds_per_file
        job.looked_up = job.deferred = True
        self._clock.after(self._lookups_end - self._clock.now, lambda: self.resume(job))

    def _promote(self, job: Job, device: Device, start: int) -> None:
        """Read into CPU slots what storage has of the prefix, as far as there are slots."""
        found: list[Item] = []
        for item in job.tier_items[start:]:
            if item[0] not in self.cpu.sizes and item[0] not in device.files:
                break
            found.append(item)
        # A prefix larger than the CPU tier evicts its own head, and is never restored.
        if job.promotions >= _MAX_PROMOTIONS or sum(size for _key, size in found) > self.cpu.capacity:
            return
        room, wanted = self.cpu.available, []
        for item in found:
            room -= self.cpu.needs([item])
            if room < 0:
                break
            if item[0] not in self.cpu.sizes:
                wanted.append(item)
        if not wanted:
            return
        job.promotions += 1
        keys = {key for key, _size in wanted}
        self._loading |= keys
        self.cpu.hold(wanted)

        def loaded() -> None:
            self._loading -= keys
            self.cpu.release(wanted)
            awaiting, self._awaiting_reads = self._awaiting_reads, []
            for waiter in awaiting:
                self.resume(waiter)

        self._engine_seconds += self._files(wanted) * VLLM.engine_seconds_per_file
        device.read(self._files(wanted) * self._file_bytes, loaded)

    def store(self, computed: list[Job]) -> None:
        """Write through what these jobs now have, and try again what found no free slot before."""
        offers = dict.fromkeys(self._unstored + computed)
        self._unstored = [job for job in offers if job.held and not self._store(job)]

    def _store(self, job: Job) -> bool:
        if job.store_needs > self.cpu.available:
            return False
        end = bisect_right(job.bounds, job.position) - 1
        fresh = [item for item in job.tier_items[job.stored : end] if item[0] not in self.cpu.sizes]
        job.store_needs = self.cpu.needs(fresh)
        if job.store_needs > self.cpu.available:
            return False
        job.stored, job.store_needs = end, 0.0
        if fresh:
            self.cpu.hold(fresh)
            if self.device:
                self._write(self.device, fresh)
            self.cpu.release(fresh)
            self.cpu.touch(job.tier_items)
        return True

    def _write(self, device: Device, items: list[Item]) -> None:
        """A block keeps its CPU slot until its file is written."""
        new = [item for item in items if item[0] not in device.claimed]
        size = self._files(new) * self._file_bytes
        keys = {key for key, _size in new}
        device.claimed |= keys
        device.offered_bytes += size
        if not new or device.is_full:
            return
        self.cpu.hold(new)

        def written() -> None:
            device.files |= keys
            self.cpu.release(new)
            if self._unstored:
                self.wake()

        self._engine_seconds += self._files(new) * VLLM.engine_seconds_per_file
        device.write(size, written)
