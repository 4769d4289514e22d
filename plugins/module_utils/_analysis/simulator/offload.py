"""One replica's CPU tier and the storage behind it, as vLLM's offloading connector runs them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from functools import partial
from math import inf
from typing import NamedTuple

from .cache import Cache, Item
from .clock import Action, Clock
from .device import Device
from .footprint import Footprint
from .job import Job
from .volume import Volume

# Waiting requests can evict each other's promoted blocks for ever. The model lets them recompute after this many reads.
_MAX_PROMOTIONS = 16


class Mount(NamedTuple):
    device: Device
    # This replica's place among those on the device.
    seat: int
    volume: Volume


class Offload:
    def __init__(self, clock: Clock, footprint: Footprint, cpu_bytes: float, tier: Mount | None) -> None:
        self.cpu = Cache(cpu_bytes)
        self._tier = tier
        # Set by the engine: called when a deferred job may go on, or CPU slots have come free.
        self.wake: Action = lambda: None
        self._clock, self._footprint = clock, footprint
        # Reads are numbered. A deferred job looks again after the last that has a block of its own, or a later one.
        self._reads = 0
        self._loading: dict[int, int] = {}
        self._awaiting: dict[Job, tuple[float, float]] = {}
        self._short_of_slots: dict[Job, None] = {}
        self._wanting: dict[Job, list[Item]] = {}
        self._unstored: list[Job] = []
        self._lookups_end = 0.0
        self._refused = False
        self._longest_prefix_bytes = 0.0

    @property
    def ample_bytes(self) -> float:
        """Any CPU tier larger than this would have done just the same. Endless if this one's size ever mattered."""
        needed = max(self.cpu.taken_bytes, self._longest_prefix_bytes)
        return inf if self._refused or needed > self.cpu.capacity else needed

    def engine_load(self) -> tuple[float, float]:
        return self._tier.device.engine_load(self._tier.seat) if self._tier else (0.0, inf)

    def lookup(self, job: Job, start: int) -> tuple[int, list[Item]]:
        """How far the CPU tier continues the GPU's hit, and with what. Defers the job while storage is at work."""
        prompt, cpu = job.prompt, self.cpu
        reach = cpu.run_length(prompt.pieces, start)
        if self._tier and reach < job.asked_from:
            self._stat(job, self._tier.device, reach)
            return start, []
        if self._tier and job.promotions < _MAX_PROMOTIONS and self._promote(job, self._tier, start, reach):
            reach = cpu.run_length(prompt.pieces, start)
        first, reach = self._footprint.resumable(prompt, cpu.sizes, start, reach)
        found = prompt.pieces[start:reach] + prompt.states[first:reach]
        if self._loading and (read := max([self._loading.get(key, 0) for key, _size in found], default=0)):
            self.keep_for(job, start)
            self._defer(job, read)
        return reach, found

    def keep_for(self, job: Job, start: int) -> None:
        """The job has to wait, for storage or for room on the GPU."""
        if job not in self._wanting:
            self._wanting[job] = job.prompt.pieces + job.prompt.states[max(0, start - 1) :]
            self.cpu.want(self._wanting[job])

    def is_short_of_slots(self, job: Job) -> bool:
        return job in self._short_of_slots

    def admitted(self, job: Job, start: int) -> None:
        if wanted := self._wanting.pop(job, None):
            self.cpu.unwant(wanted)
        used = job.prompt.pieces + job.prompt.states[max(0, start - 1) :]
        self.cpu.touch(used)
        # A file that was evicted while its block is still in the CPU tier is written again.
        if self._tier and (hot := [item for item in self._tier.volume.use(used) if item[0] in self.cpu.sizes]):
            self.cpu.hold(hot)
            self.stored(hot)

    def release(self, items: list[Item]) -> None:
        self.cpu.release(items)
        short, self._short_of_slots = self._short_of_slots, {}
        if short or self._unstored:
            self._resume(job for job in short if job in self._awaiting and self._awaiting[job][0] < inf)

    def _defer(self, job: Job, read: float) -> None:
        job.deferred = True
        self._awaiting[job] = (read, self._clock.now)

    def _resume(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            job.deferred = False
            job.storage_seconds += self._clock.now - self._awaiting.pop(job)[1]
        self.wake()

    def _stat(self, job: Job, device: Device, start: int) -> None:
        """One thread checks every missing block in turn, even those of a new prompt."""
        asked = job.prompt.pieces[start : job.asked_from] + job.prompt.states[start : job.asked_from]
        files = sum(size for key, size in asked if key not in self.cpu.sizes) / self._footprint.file_bytes
        self._lookups_end = max(self._lookups_end, self._clock.now) + files * device.spec.lookup_seconds_per_file
        job.asked_from = start
        self._defer(job, inf)
        self._clock.after(self._lookups_end - self._clock.now, partial(self._resume, [job]))

    def _promote(self, job: Job, tier: Mount, start: int, missing: int) -> bool:
        """Read into CPU slots what storage has of the prefix, as far as there are slots. Whether it had any."""
        prompt, cached, files, reach = job.prompt, self.cpu.sizes, tier.volume.files, missing
        for key, _size in prompt.pieces[missing:]:
            if key not in cached and key not in files:
                break
            reach += 1
        # A prefix larger than the CPU tier evicts its own head, and is never restored.
        prefix_bytes = (prompt.bounds[reach] - prompt.bounds[start]) * self._footprint.token_bytes
        self._longest_prefix_bytes = max(self._longest_prefix_bytes, prefix_bytes)
        if prefix_bytes > self.cpu.capacity:
            return False
        # Looking backwards for states that are in the CPU tier, an early release reads every one that it passes.
        first, end = self._footprint.resumable(prompt, cached, start, reach)[0], reach
        if self._footprint.reads_last_window_only:
            present = {key for key, _size in prompt.states[start:reach] if key in cached or key in files}
            first, end = self._footprint.resumable(prompt, present, start, reach)
        room, wanted = self.cpu.available, []
        for key, size in prompt.pieces[missing:end] + prompt.states[first:end][::-1]:
            if key not in cached and key in files:
                if (room := room - size) < 0:
                    self._short_of_slots[job], self._refused = None, True
                    break
                wanted.append((key, size))
        if wanted:
            self.keep_for(job, start)
            job.promotions += 1
            self._reads += 1
            self._loading.update((key, self._reads) for key, _size in wanted)
            self.cpu.hold(wanted)
            size = sum(size for _key, size in wanted)
            tier.device.read(size, partial(self._loaded, self._reads, wanted), tier.seat)
        return bool(wanted)

    def _loaded(self, read: int, items: list[Item]) -> None:
        for key, _size in items:
            del self._loading[key]
        self._resume([job for job, (awaited, _since) in self._awaiting.items() if awaited <= read])
        self.release(items)

    def store(self, computed: list[Job]) -> list[Item]:
        """Take slots for what these jobs will have after their step, and try again what found none before."""
        taken: list[Item] = []
        if computed or self._unstored:
            offers = dict.fromkeys(self._unstored + computed)
            self._unstored = [job for job in offers if job.reserved is not None and not self._store(job, taken)]
        return taken

    def _store(self, job: Job, taken: list[Item]) -> bool:
        """All that the job has to store gets slots, or none of it does."""
        if job.store_needs > self.cpu.available:
            return False
        prompt, cached = job.prompt, self.cpu.sizes
        end = bisect_right(prompt.bounds, job.position) - 1
        fresh = [item for item in prompt.pieces[job.stored : end] + job.unstored_states if item[0] not in cached]
        job.store_needs = sum(size for _key, size in fresh)
        if job.store_needs > self.cpu.available:
            self._refused = True
            return False
        job.stored, job.unstored_states, job.store_needs = end, [], 0.0
        if fresh:
            self.cpu.hold(fresh)
            taken += fresh
        return True

    def stored(self, items: list[Item]) -> None:
        """The blocks are in their slots, and keep them until written. Those that have a file wait their turn too."""
        if not self._tier:
            self.release(items)
            return
        device, seat, volume = self._tier
        new = volume.claim(items)

        def written() -> None:
            volume.add(new)
            self.release(items)

        device.write(sum(new.values()), written, seat)
