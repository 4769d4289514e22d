"""One vLLM replica, step by step: admission, chunked prefill and decode."""

from __future__ import annotations

import heapq
from functools import partial
from itertools import count
from math import ceil

from .._crossover.costs import Costs
from .._geometry.layout import Geometry
from .cache import Cache, Item
from .clock import Clock, Timer
from .job import Job
from .offload import Offload


class Engine:
    def __init__(self, clock: Clock, geometry: Geometry, costs: Costs, gpu_bytes: float, offload: Offload | None):
        self.gpu = Cache(gpu_bytes)
        self.offload = offload
        if offload:
            offload.wake = self._wake
        # Prompt tokens that the router expects this replica still has to work through, by job.
        self.backlog: dict[Job, int] = {}
        self._clock, self._geometry, self._costs = clock, geometry, costs
        self._waiting: list[Job] = []
        self._prefilling: list[Job] = []
        # By the step at which each ends.
        self._decoding: list[tuple[int, int, Job]] = []
        self._decode_bytes = 0.0
        self._step_number = 0
        self._serial = count(1)
        self._timer: Timer | None = None
        # Steps that only decode are all alike, so they run as one event: its start, a step's length, and how many.
        self._run: tuple[float, float, int] = (0.0, 0.0, 0)

    def cached_tokens(self, job: Job) -> int:
        reach = self.gpu.run_length(job.gpu_items)
        return job.bounds[self.offload.cpu.run_length(job.tier_items, reach) if self.offload else reach]

    def submit(self, job: Job) -> None:
        def arrive() -> None:
            self._waiting.append(job)
            self._wake()

        self.backlog[job] = job.request.input_tokens - self.cached_tokens(job)
        self._clock.after(self._costs.front_end(job.request.input_tokens), arrive)

    def _wake(self) -> None:
        """Something changed: look at it at the next step boundary."""
        began, seconds, steps = self._run
        if self._timer is None:
            self._timer = self._clock.after(0, self._begin_step)
        elif steps > 1 and (sooner := max(1, ceil((self._clock.now - began) / seconds))) < steps:
            self._timer.cancel()
            self._start(began, seconds, sooner, [])

    def _start(self, began: float, seconds: float, steps: int, chunks: list[tuple[Job, int]]) -> None:
        self._run = (began, seconds, steps)
        self._timer = self._clock.after(began + seconds * steps - self._clock.now, partial(self._end_step, chunks))

    def _hit_tokens(self, job: Job, pieces: int) -> int:
        """A hit is whole blocks, and leaves at least one token to compute."""
        tokens = min(job.bounds[pieces], max(0, job.request.input_tokens - 1))
        return tokens - tokens % self._geometry.block_tokens

    def _cache_bytes(self, job: Job) -> float:
        tokens = job.request.input_tokens + job.output_tokens
        return self._geometry.files_needed(tokens) * self._geometry.file_bytes

    def _private(self, size: float) -> Item:
        """GPU blocks that no later request can hit, but that push others out of the cache."""
        return -next(self._serial), max(0.0, size)

    def _admit(self, job: Job) -> bool:
        """Give a job its GPU blocks, for prompt and output, or defer it. False if it must wait for room."""
        hit = reach = self.gpu.run_length(job.gpu_items)
        if self.offload:
            reach = self.offload.lookup(job, hit)
            if job.deferred:
                return True
        items = [*job.gpu_items, self._private(self._cache_bytes(job) - sum(size for _key, size in job.gpu_items))]
        alone = not (self._prefilling or self._decoding or any(other.held for other in self._waiting))
        if not alone and self.gpu.needs(items) > self.gpu.available:
            return False
        self.gpu.hold(items)
        job.held = items
        job.gpu_tokens, job.position = self._hit_tokens(job, hit), self._hit_tokens(job, reach)
        job.restored_tokens = job.position - job.gpu_tokens
        if self.offload and job.restored_tokens:
            self._copy_from_cpu(job, self.offload, job.tier_items[hit:reach])
        return True

    def _copy_from_cpu(self, job: Job, offload: Offload, items: list[Item]) -> None:
        def copied() -> None:
            offload.cpu.release(items)
            offload.resume(job)

        job.deferred = True
        offload.cpu.hold(items)
        size = self._geometry.files_needed(job.restored_tokens) * self._geometry.file_bytes
        self._clock.after(self._costs.handover_seconds + size / self._costs.copy_bytes_per_second, copied)

    def _schedule(self) -> list[tuple[Job, int]]:
        """This step's prefill chunks. Running requests come first, then waiting ones in order of arrival."""
        budget, chunks = self._geometry.step_tokens - len(self._decoding), []

        def take(job: Job) -> int:
            chunks.append((job, min(budget, max(1, job.request.input_tokens - job.position))))
            return chunks[-1][1]

        for job in self._prefilling:
            budget -= take(job)
        blocked = False
        for job in list(self._waiting):
            if budget <= 0 or len(self._prefilling) + len(self._decoding) >= self._geometry.gpu.step_limits[1]:
                break
            # Nothing overtakes a job that waits for room, except one that already has its blocks.
            if not (job.deferred or job.held or blocked):
                blocked = not self._admit(job)
            if job.held and not job.deferred:
                self._waiting.remove(job)
                self._prefilling.append(job)
                budget -= take(job)
        return chunks

    def _begin_step(self) -> None:
        chunks, costs = self._schedule(), self._costs
        stall = self.offload.take_engine_seconds() if self.offload else 0.0
        tokens = len(self._decoding) + sum(size for _job, size in chunks)
        if not tokens and not stall:
            self._timer, self._run = None, (0.0, 0.0, 0)
            return
        pairs = sum((job.position + size) ** 2 - job.position**2 for job, size in chunks)
        seconds = stall + pairs * costs.pair_seconds + self._decode_bytes * costs.cache_read_seconds_per_byte
        seconds += max(costs.step_floor(tokens), tokens * costs.token_seconds) if tokens else 0.0
        steps = 1 if chunks or stall else self._decoding[0][0] - self._step_number
        self._start(self._clock.now, seconds, steps, chunks)

    def _end_step(self, chunks: list[tuple[Job, int]]) -> None:
        self._step_number += self._run[2]
        for job, size in chunks:
            job.position += size
            if job.position >= job.request.input_tokens:
                self._first_token(job)
        if self.offload:
            self.offload.store([job for job, _size in chunks])
        while self._decoding and self._decoding[0][0] <= self._step_number:
            job = heapq.heappop(self._decoding)[2]
            self._decode_bytes -= self._cache_bytes(job)
            self.gpu.release(job.held)
            job.held = []
            job.done(job)
        self._begin_step()

    def _first_token(self, job: Job) -> None:
        job.first_token_at = self._clock.now
        del self.backlog[job]
        self._prefilling.remove(job)
        self._decode_bytes += self._cache_bytes(job)
        heapq.heappush(self._decoding, (self._step_number + job.output_tokens - 1, next(self._serial), job))
        if self._geometry.is_hybrid:
            # Blocks that left the window, and old states, stayed in the cache as the prefill went by.
            computed = job.request.input_tokens - job.gpu_tokens - job.restored_tokens
            files = self._geometry.files_stored(computed) - self._geometry.files_needed(computed)
            passed = [self._private(files * self._geometry.file_bytes)]
            self.gpu.hold(passed)
            self.gpu.release(passed)
