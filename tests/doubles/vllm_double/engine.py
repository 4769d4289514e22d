"""The scheduler. A step computes a piece of one prompt and a token for every other running request, by sleeping."""

from __future__ import annotations

import asyncio
import hashlib
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from vllm_double import blocks, log
from vllm_double.metrics import Metrics
from vllm_double.model import Model
from vllm_double.offload import Offload

PREFILL_SECONDS = float(os.environ.get("VLLM_DOUBLE_PREFILL_SECONDS", "0.0005"))
STEP_SECONDS = float(os.environ.get("VLLM_DOUBLE_STEP_SECONDS", "0.01"))
PIECE_TOKENS = 512
COPY_BYTES_PER_SECOND = 35e9
# Waiting requests can evict each other's chunks from the CPU tier. After this many tries, one recomputes.
PROMOTIONS = 3
# Only the head of the queue is looked up. A request whose files take this long no longer holds up the others.
LOOK_AHEAD, OVERDUE_SECONDS = 2, 1.0


@dataclass(eq=False)
class Request:
    name: str
    prompt: list[int]
    max_tokens: int
    salt: str
    is_greedy: bool
    ignores_eos: bool
    is_abandoned: Callable[[], bool]
    # Each token, with its log probability and the reason to finish. None ends an aborted request.
    output: asyncio.Queue[tuple[int, float, str | None] | None] = field(default_factory=asyncio.Queue)
    hashes: list[bytes] = field(default_factory=list)
    true_values: list[bytes] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    promotion: asyncio.Task[list[bytes]] | None = None
    promotions: int = 0
    promotion_started: float = 0
    reserved: int = 0
    local: int = 0
    cached: int = 0
    computed: int = 0
    generated: int = 0
    sampler: random.Random = field(default_factory=random.Random)
    arrived: float = field(default_factory=time.monotonic)
    admitted: float = 0
    first_token: float = 0
    last_token: float = 0

    @property
    def is_deferred(self) -> bool:
        return bool(self.promotion and not self.promotion.done())


class Engine:
    def __init__(self, model: Model, gpu_blocks: int, offload: Offload | None, metrics: Metrics) -> None:
        self.model, self.offload, self.metrics = model, offload, metrics
        self.gpu = blocks.Lru(gpu_blocks)
        self.caches_prefixes = True
        self.max_running = 1024
        seed = os.environ.get("PYTHONHASHSEED")
        self.hash_seed = os.urandom(32) if seed is None else seed.encode()
        self.waiting: list[Request] = []
        self.running: list[Request] = []
        self.has_work = asyncio.Event()

    def submit(self, request: Request) -> None:
        size = self.model.block_tokens
        request.hashes = blocks.chain(self.hash_seed + b"\0" + request.salt.encode(), request.prompt, size)
        request.true_values = blocks.chain(self.model.identity, request.prompt, size)
        self.waiting.append(request)
        self.has_work.set()

    async def run(self) -> None:
        while True:
            await self.has_work.wait()
            await self.step()
            self.publish()
            if not (self.waiting or self.running):
                self.has_work.clear()

    async def step(self) -> None:
        for request in [*self.waiting, *self.running]:
            if request.is_abandoned():
                self.release(request)
                request.output.put_nowait(None)
        if self.offload:
            # As in vLLM, what the last step computed stays unwritten while the engine idles.
            self.offload.start_writes()
        copy_seconds = self.schedule()
        self.publish()
        decoding = [request for request in self.running if request.generated]
        prefilling = next((request for request in self.running if not request.generated), None)
        piece = min(PIECE_TOKENS, len(prefilling.prompt) - prefilling.computed) if prefilling else 0
        await asyncio.sleep(
            (STEP_SECONDS if self.running else STEP_SECONDS / 5) + piece * PREFILL_SECONDS + copy_seconds
        )
        if self.running:
            self.metrics.observe("iteration_tokens_total", piece + len(decoding))
        if prefilling:
            self.compute(prefilling, piece)
        for request in decoding:
            self.generate(request)

    def schedule(self) -> float:
        """Looks waiting requests up, and admits the first that is ready. Returns the time that its copy takes."""
        is_open = all(request.generated for request in self.running) and len(self.running) < self.max_running
        copy_seconds, ahead = 0.0, 0
        for request in list(self.waiting):
            if ahead == LOOK_AHEAD:
                break
            # The last token is always computed.
            usable = request.hashes[: (len(request.prompt) - 1) // self.model.block_tokens]
            local = self.gpu.leading(usable) if self.caches_prefixes else []
            self.metrics.add("prefix_cache_queries_total", len(request.prompt))
            self.metrics.add("prefix_cache_hits_total", len(local) * self.model.block_tokens)
            external = self.look_up(request, usable, len(local))
            if is_open and external is not None:
                is_open = False
                copy_seconds = self.admit(request, local, external)
            is_overdue = request.is_deferred and time.monotonic() > request.promotion_started + OVERDUE_SECONDS
            ahead += not (request.admitted or is_overdue)
        return copy_seconds

    def look_up(self, request: Request, usable: list[bytes], local: int) -> list[bytes] | None:
        """The values that the CPU tier has beyond the GPU's. None while the file tiers are being asked."""
        if not (offload := self.offload):
            return []
        if request.is_deferred:
            return None
        keys = offload.keys(usable)[local // offload.factor :]
        held = offload.cpu.leading(keys)
        offload.cpu.touch(held)
        expected = set(keys).intersection(request.promotion.result()) if request.promotion else keys
        if offload.tiers and len(held) < len(expected) and request.promotions < PROMOTIONS:
            request.promotions, request.promotion_started = request.promotions + 1, time.monotonic()
            request.promotion = asyncio.ensure_future(offload.promote(keys))
            return None
        return blocks.split(b"".join(offload.cpu.values[key] for key in held))[local % offload.factor :]

    def admit(self, request: Request, local: list[bytes], external: list[bytes]) -> float:
        size = self.model.block_tokens
        needed = -(-(len(request.prompt) + request.max_tokens) // size) - len(local)
        self.gpu.pin(local)
        if not self.gpu.make_room(needed):
            self.gpu.unpin(local)
            return 0
        self.waiting.remove(request)
        self.running.append(request)
        self.gpu.reserved += needed
        request.reserved, request.admitted = needed, time.monotonic()
        request.values = [self.gpu.values[key] for key in local]
        self.hold(request, external)
        request.local, request.cached = len(local) * size, len(request.values) * size
        request.computed = request.cached
        if self.offload:
            self.metrics.add("external_prefix_cache_queries_total", len(request.prompt) - request.local)
            self.metrics.add("external_prefix_cache_hits_total", len(external) * size)
        return STEP_SECONDS + self.copy("load", len(external) * self.model.block_bytes) if external else 0

    def hold(self, request: Request, values: list[bytes]) -> None:
        """Turns reserved blocks into cached ones."""
        keys = request.hashes[len(request.values) :][: len(values)]
        self.gpu.values.update(zip(keys, values))
        self.gpu.pin(keys)
        self.gpu.reserved -= len(keys)
        request.reserved -= len(keys)
        request.values += values

    def copy(self, direction: str, size: int) -> float:
        seconds = size / COPY_BYTES_PER_SECOND
        self.metrics.transfer(direction, size, seconds)
        return seconds

    def compute(self, request: Request, piece: int) -> None:
        request.computed += piece
        full = request.computed // self.model.block_tokens
        self.hold(request, request.true_values[len(request.values) : full])
        if self.offload and (stored := self.offload.store(request.name, request.hashes[:full], request.values)):
            self.copy("store", stored)
        if request.computed == len(request.prompt):
            if request.is_greedy:
                tail = request.prompt[full * self.model.block_tokens :]
                request.sampler.seed(hashlib.sha256(b"".join(request.values) + repr(tail).encode()).digest())
            self.generate(request)

    def generate(self, request: Request) -> None:
        now = time.monotonic()
        if request.generated:
            self.metrics.observe("inter_token_latency_seconds", now - request.last_token)
        else:
            request.first_token = now
            self.metrics.first_token(len(request.prompt), request.local, request.cached, now - request.arrived)
        request.generated, request.last_token = request.generated + 1, now
        self.metrics.add("generation_tokens_total", 1)
        token, logprob = request.sampler.randrange(self.model.vocabulary), -request.sampler.random()
        reason = "length" if request.generated == request.max_tokens else None
        if not request.ignores_eos and request.generated > 16 and token % 16 == 0:
            reason = "stop"
        if reason:
            self.release(request)
            self.account(request, reason)
        request.output.put_nowait((token, logprob, reason))

    def release(self, request: Request) -> None:
        (self.running if request in self.running else self.waiting).remove(request)
        if request.promotion:
            request.promotion.cancel()
        held = request.hashes[: len(request.values)]
        self.gpu.unpin(held)
        self.gpu.touch(held)
        self.gpu.reserved -= request.reserved

    def account(self, request: Request, reason: str) -> None:
        self.metrics.add("request_success_total", 1, finished_reason=reason)
        decode_seconds = request.last_token - request.first_token
        observations = {
            "request_prompt_tokens": len(request.prompt),
            "request_generation_tokens": request.generated,
            "request_max_num_generation_tokens": request.generated,
            "request_params_n": 1,
            "request_params_max_tokens": request.max_tokens,
            "request_time_per_output_token_seconds": decode_seconds / max(1, request.generated - 1),
            "e2e_request_latency_seconds": request.last_token - request.arrived,
            "request_queue_time_seconds": request.admitted - request.arrived,
            "request_inference_time_seconds": request.last_token - request.admitted,
            "request_prefill_time_seconds": request.first_token - request.admitted,
            "request_decode_time_seconds": decode_seconds,
            "request_prefill_kv_computed_tokens": len(request.prompt) - request.cached,
        }
        for name, value in observations.items():
            self.metrics.observe(name, value)

    def publish(self) -> None:
        deferred = sum(request.is_deferred for request in self.waiting)
        self.metrics.set("num_requests_running", len(self.running))
        self.metrics.set("num_requests_waiting", len(self.waiting))
        self.metrics.set("num_requests_waiting_by_reason", deferred, reason="deferred")
        self.metrics.set("num_requests_waiting_by_reason", len(self.waiting) - deferred, reason="capacity")
        self.metrics.set("kv_cache_usage_perc", self.gpu.in_use / self.gpu.slots)

    async def reset(self, external: bool) -> None:
        if self.gpu.in_use:
            message = f"Failed to reset prefix cache because some blocks ({self.gpu.in_use}) are not freed yet"
            log.core("block_pool.py:472", message, "WARNING")
            return
        self.gpu.values.clear()
        if external and self.offload:
            await self.offload.reset()
        log.core("block_pool.py:490", "Successfully reset prefix cache")
