"""One vLLM replica, step by step: admission, chunked prefill beside decode, and preemption.

vLLM schedules asynchronously: as one step starts on the GPU, the next is planned.
"""

from __future__ import annotations

import heapq
from functools import cache, partial
from itertools import count
from math import ceil
from typing import NamedTuple

from ..._inputs.model.layout import KvLayout
from ..crossover.costs import Costs
from .cache import Cache, Item
from .clock import Action, Clock, Timer
from .footprint import Footprint
from .job import Job
from .offload import Offload

# The worker looks for finished copies as it launches a step, and tells the scheduler in that step's output.
_REPORT_STEPS = 2
# A store is submitted a step after it is planned, waits for its chunk, and is found finished at the launch after that.
_STORE_STEPS = 3 + _REPORT_STEPS
# The share of the interpreter that a step gets while the tier's threads want all of it. The scheduler keeps it for
# whole time slices. A worker lets go at every kernel launch, and is then one thread among them all.
_LEAST_TURN = 1 / 2
# Keys of answers, which no later prompt hits, start above those of all prompts.
_ANSWER_KEYS = 2**62
# Prefill of new text and of text that a cache lost, decode, and the GPU waiting for the engine's process.
STEP_PARTS = ("prefill", "recompute", "decode", "engine")


class _Chunk(NamedTuple):
    job: Job
    start: int
    end: int


class Engine:
    def __init__(self, clock: Clock, geometry: KvLayout, costs: Costs, gpu_bytes: float, offload: Offload | None):
        # Caches count bytes as they are offloaded.
        self.gpu, self._copies = Cache(gpu_bytes / geometry.copies_on_gpu), geometry.copies_on_gpu
        self.offload = offload
        if offload:
            offload.wake = self._wake
        # Prompt tokens that the router expects this replica still has to work through, by job.
        self.backlog: dict[Job, int] = {}
        # Seconds of each part of a step; and, summed over requests, of waiting for room.
        self.spent = dict.fromkeys((*STEP_PARTS, "room"), 0.0)
        self._clock, self._costs, self._footprint = clock, costs, Footprint(geometry)
        self._step_seconds = cache(costs.step)
        release = geometry.release
        self._step_tokens, self._step_requests = geometry.step_limits.tokens, geometry.step_limits.requests
        self._in_flight_tokens = release.steps_in_flight * self._step_tokens
        self._host_seconds = costs.host_seconds(geometry.tensor_parallel)
        # A thread that reads a whole restore does so in C, and leaves the interpreter to the others.
        is_crowded = geometry.tensor_parallel == 1 and not release.reads_serially
        self._least_turn = 1 / (1 + release.read_threads + release.write_threads) if is_crowded else _LEAST_TURN
        # Without GPU blocks; and with them, while their prefix is copied in.
        self._waiting: list[Job] = []
        self._restoring: list[Job] = []
        # The job that found no room, until some is given back.
        self._blocked: Job | None = None
        # In order of admission.
        self._running: dict[Job, None] = {}
        self._prefilling: list[Job] = []
        # By the step at which each ends.
        self._decoding: list[tuple[int, int, Job]] = []
        self._decode_seconds = 0.0
        self._executing: list[_Chunk] = []
        self._planned: list[_Chunk] = []
        # What the scheduler learns at a later step, and the copies that have ended since the last.
        self._reports: list[tuple[int, int, Action]] = []
        self._copied: list[Action] = []
        self._scanned_tokens = self._crowded_out = self._step_number = 0
        self._files_per_token, self._scan_seconds = geometry.stored_files_per_token, release.scan_seconds_per_file
        self._serial = count(_ANSWER_KEYS)
        self._timer: Timer | None = None
        # Steps that only decode are all alike, so they run as one event: its start, a step's length, and how many.
        self._run: tuple[float, float, int] = (0.0, 0.0, 0)
        self._step_parts = (0.0, 0.0, 0.0, 0.0)

    def cached_tokens(self, job: Job) -> int:
        reach = self.gpu.run_length(job.prompt.pieces)
        return job.prompt.bounds[self.offload.cpu.run_length(job.prompt.pieces, reach) if self.offload else reach]

    def submit(self, job: Job, cached_tokens: int) -> None:
        def arrive() -> None:
            self._waiting.append(job)
            self._wake()

        self.backlog[job] = job.request.input_tokens - cached_tokens
        self._clock.after(self._costs.front_end(job.request.input_tokens), arrive)

    def _wake(self) -> None:
        """Something changed: look at it at the next step boundary."""
        began, seconds, steps = self._run
        if self._timer is None:
            self._timer = self._clock.after(0, self._boundary)
        elif steps > 1 and (sooner := max(1, ceil((self._clock.now - began) / seconds))) < steps:
            self._timer.cancel()
            self._start(began, seconds, sooner)

    def _start(self, began: float, seconds: float, steps: int) -> None:
        self._run = (began, seconds, steps)
        self._timer = self._clock.after(began + seconds * steps - self._clock.now, self._boundary)

    def _report(self, steps: int, action: Action) -> None:
        heapq.heappush(self._reports, (self._step_number + steps, next(self._serial), action))

    def _hit_tokens(self, job: Job, pieces: int, block: int) -> int:
        """A hit is whole blocks, and leaves at least one token to compute."""
        tokens = min(job.prompt.bounds[pieces], job.tokens_to_prefill - 1)
        return tokens - tokens % block

    def _admit(self, job: Job) -> bool:
        """Give a job GPU blocks for its whole prompt, or defer it. False if it must wait for room."""
        prompt, footprint, gpu = job.prompt, self._footprint, self.gpu
        shared = gpu.run_length(prompt.pieces)
        first, hit = footprint.resumable(prompt, gpu.sizes, 0, shared)
        reach, found = self.offload.lookup(job, hit) if self.offload else (hit, [])
        if job.deferred:
            return True
        on_gpu = self._hit_tokens(job, hit, footprint.gpu_block)
        position, tokens = max(on_gpu, self._hit_tokens(job, reach, footprint.tier_block)), job.tokens_to_prefill
        reserved = (tokens - prompt.bounds[-1]) * footprint.token_bytes
        reserved += footprint.state_bytes(tokens, min(tokens - position, self._in_flight_tokens))
        if gpu.needs(prompt.pieces) + max(reserved, footprint.planned_bytes(tokens - position)) > gpu.available and (
            self._running or self._restoring
        ):
            if self.offload:
                self.offload.keep_for(job, reach)
            # One that lacks CPU slots too must look again, since it reads more of its prefix as they come free.
            self._blocked = None if self.offload and self.offload.is_short_of_slots(job) else job
            return False
        if prompt.states:
            job.shared_tokens = prompt.bounds[
                self.offload.cpu.run_length(prompt.pieces, shared) if self.offload else shared
            ]
        gpu.orphan(prompt.pieces[hit:shared])
        gpu.touch(prompt.states[first:hit])
        gpu.hold(prompt.pieces)
        gpu.reserve(reserved)
        job.reserved, job.position = reserved, position
        if not job.preemptions:
            job.gpu_tokens, job.restored_tokens = on_gpu, position - on_gpu
        if self.offload:
            self.offload.admitted(job, reach)
            if position > on_gpu:
                job.stored = reach
                states = footprint.last_states(prompt, prompt.bounds[reach])
                gpu.orphan(states)
                gpu.add(states)
                self._copy_from_cpu(job, self.offload, found, position - on_gpu)
        return True

    def _copy_from_cpu(self, job: Job, offload: Offload, items: list[Item], tokens: int) -> None:
        def reported() -> None:
            job.deferred = False
            offload.release(items)

        def copied() -> None:
            self._copied.append(reported)
            self._wake()

        job.deferred = True
        offload.cpu.hold(items)
        size = tokens * self._footprint.token_bytes + self._footprint.state_bytes(tokens)
        self._clock.after(
            self._costs.handover_seconds + self._copies * size / self._costs.copy_bytes_per_second, copied
        )

    def _take(self, job: Job, budget: int, chunks: list[_Chunk]) -> int:
        start, job.position = job.position, min(job.position + budget, job.tokens_to_prefill)
        chunks.append(_Chunk(job, start, job.position))
        if job.position < job.tokens_to_prefill:
            self._prefilling.append(job)
        if job.prompt.states:
            states = self._footprint.states_kept(job.prompt, start, job.position, job.shared_tokens)
            self.gpu.orphan(states)
            self.gpu.add(states)
            job.unstored_states = list(dict.fromkeys(job.unstored_states + states))
        return budget - (job.position - start)

    def _schedule(self, admitting: bool = True) -> list[_Chunk]:
        """A step's prefill chunks. Running requests come first, then waiting ones in order of arrival."""
        budget, chunks = max(1, self._step_tokens - len(self._decoding)), list[_Chunk]()
        prefilling, self._prefilling = self._prefilling, []
        for job in prefilling:
            budget = self._take(job, budget, chunks)
        self._scanned_tokens = self._crowded_out = 0
        # Nothing overtakes a job that waits for room, except one that already has its blocks.
        for job in [job for job in self._restoring if not job.deferred] if admitting else ():
            if budget and len(self._running) < self._step_requests:
                self._restoring.remove(job)
                self._running[job] = None
                budget = self._take(job, budget, chunks)
        waiting, place = self._waiting, 0
        while admitting and budget and place < len(waiting) and len(self._running) < self._step_requests:
            job = waiting[place]
            self._scanned_tokens += job.tokens_to_prefill
            if not job.deferred and (job is self._blocked or not self._admit(job)):
                self._crowded_out = len(waiting) - place
                break
            if job.reserved is None:
                place += 1
            elif waiting.pop(place).deferred:
                self._restoring.append(job)
            else:
                self._running[job] = None
                budget = self._take(job, budget, chunks)
        if self.offload and (taken := self.offload.store([chunk.job for chunk in chunks])):
            self._report(_STORE_STEPS, partial(self.offload.stored, taken))
        return chunks

    def _decode_cost(self, job: Job) -> float:
        """What it adds to each of its decode steps, on average."""
        return self._costs.decode(job.request.input_tokens + job.output_tokens / 2)

    def _free(self, job: Job, decoded: int) -> None:
        """Its answer stays in the cache like its prompt, and pushes others out."""
        prompt, footprint = job.prompt, self._footprint
        self.gpu.reserve(-(job.reserved or 0.0) - decoded * footprint.token_bytes)
        self.gpu.add([(next(self._serial), decoded * footprint.answer_bytes)])
        self.gpu.release(prompt.pieces)
        self.gpu.add(footprint.states_held(prompt, job.position, job.position + decoded))
        job.reserved = self._blocked = None
        del self._running[job]

    def _preempt(self) -> None:
        """The newest running request gives up its blocks, and goes to the head of the queue."""
        job, decoded = next(reversed(self._running)), 0
        for last_step, _serial, _job in (entry for entry in self._decoding if entry[2] is job):
            decoded = job.output_tokens - job.generated - (last_step - self._step_number)
            self._decode_seconds -= self._decode_cost(job)
        self._decoding = sorted(entry for entry in self._decoding if entry[2] is not job)
        self._prefilling = [other for other in self._prefilling if other is not job]
        self._planned = [chunk for chunk in self._planned if chunk.job is not job]
        self._free(job, max(0, decoded - 1))
        job.generated += decoded
        job.tokens_to_prefill += decoded
        job.preemptions += 1
        self._waiting.insert(0, job)

    def _prefilled(self, job: Job) -> None:
        job.first_token_at = job.first_token_at or self._clock.now
        self.backlog.pop(job, None)
        if job.prompt.states:
            tokens, footprint = job.tokens_to_prefill, self._footprint
            reserved = (tokens - job.prompt.bounds[-1]) * footprint.token_bytes + footprint.state_bytes(tokens)
            self.gpu.reserve(reserved - (job.reserved or 0.0))
            job.reserved, self._blocked = reserved, None
        self._decode_seconds += self._decode_cost(job)
        last_step = self._step_number + job.output_tokens - job.generated - 1
        heapq.heappush(self._decoding, (last_step, next(self._serial), job))

    def _end_steps(self, steps: int) -> None:
        self._step_number += steps
        self.gpu.reserve(steps * len(self._decoding) * self._footprint.token_bytes)
        spent, (prefill, recompute, decode, engine) = self.spent, self._step_parts
        spent["prefill"] += steps * prefill
        spent["recompute"] += steps * recompute
        spent["decode"] += steps * decode
        spent["engine"] += steps * engine
        spent["room"] += steps * self._run[1] * self._crowded_out
        for job, _start, end in self._executing:
            if end == job.tokens_to_prefill:
                self._prefilled(job)
        while self._decoding and self._decoding[0][0] <= self._step_number:
            job = heapq.heappop(self._decoding)[2]
            self._decode_seconds -= self._decode_cost(job)
            self._free(job, job.output_tokens - job.generated - 1)
            job.finished_at = self._clock.now
            job.done(job)

    def _boundary(self) -> None:
        self._end_steps(self._run[2])
        self._run = (0.0, 0.0, 0)
        while self._copied:
            self._report(_REPORT_STEPS, self._copied.pop(0))
        preempted = False
        while len(self._running) > 1 and self.gpu.available < len(self._decoding) * self._footprint.token_bytes:
            self._preempt()
            preempted = True
        # An engine with nothing to compute passes its steps in no time.
        idle = not self._planned and not self._decoding
        while self._reports and (idle or self._reports[0][0] <= self._step_number):
            heapq.heappop(self._reports)[2]()
        self._executing = self._schedule() if idle else self._planned
        if self._executing or self._decoding:
            self._planned = self._schedule(admitting=not preempted)
            self._begin_steps()
        else:
            self._timer = None

    def _begin_steps(self) -> None:
        costs, decodes = self._costs, len(self._decoding)
        tokens, prefill, recompute = 0, 0.0, 0.0
        for job, start, end in self._executing:
            tokens += end - start
            seconds = (end - start) * costs.token_seconds + costs.attend(end) - costs.attend(start)
            again = min(1.0, max(0.0, (job.reusable_tokens - start) / max(1, end - start)))
            prefill, recompute = prefill + seconds * (1 - again), recompute + seconds * again
        decode = self._step_seconds(tokens + decodes) - tokens * costs.token_seconds + self._decode_seconds
        decode = max(decode, costs.shortest_step(tokens + decodes) - prefill - recompute)
        seconds = on_gpu = prefill + recompute + decode
        steps = 1
        if decodes and not self._executing and not self._planned:
            until = min(self._decoding[0][0], self._reports[0][0]) if self._reports else self._decoding[0][0]
            room = self.gpu.available / (decodes * self._footprint.token_bytes or 1)
            steps = max(1, int(min(until - self._step_number, room)))
        if self.offload:
            # The tier's threads share one interpreter with the scheduler, which works while the GPU does.
            host = self._host_seconds + self._scanned_tokens * self._files_per_token * self._scan_seconds
            load, lasts = self.offload.engine_load()
            seconds = max(on_gpu, min(host / max(1 - load, self._least_turn), host + max(0.0, lasts)))
            if load and seconds > on_gpu:
                steps = max(1, int(min(steps, lasts / seconds)))
        self._step_parts = (prefill, recompute, decode, seconds - on_gpu)
        self._start(self._clock.now, seconds, steps)
