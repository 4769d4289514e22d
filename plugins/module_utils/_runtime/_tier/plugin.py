"""The evicting tier, as vLLM loads it through `spec_module_path`. Only this and `sums` use vLLM's own libraries.

It is vLLM's file tier with its reads and writes replaced. vLLM offers it every block of every request, hits included,
so one path records a use, writes a new block, and writes again a block whose file has gone.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from .blocks import Blocks
from .limits import SPEC, TIER_TYPE, Eviction
from .proof import Aliases
from .sums import sums

# A thread looks for a waiting restore between tasks.
_MOST_FILES_PER_TASK = 8
# Each further block of a prompt counts as used this much earlier, so that a prefix loses its end first.
_PLACE_NS = 100


@dataclass
class _Request:
    used_ns: int = 0
    # vLLM remembers that these exist, and 0.24.0 would try to load them for ever.
    failed: set[bytes] = field(default_factory=set)


@dataclass
class _Transfer:
    job: Any
    is_load: bool
    # Each block's key, its slot in the CPU tier and when it was used. A load's are known once it has slots.
    blocks: list[tuple[bytes, int, int]] | None
    lock: threading.Lock = field(default_factory=threading.Lock)
    began: float = field(default_factory=time.monotonic)
    # The bytes moved for each block that is now where it should be.
    done: dict[bytes, int] = field(default_factory=dict)

    @property
    def failed(self) -> list[bytes]:
        return [key for key, _slot, _used in self.blocks or () if key not in self.done]


def _common_tier() -> Any:
    from vllm.v1.kv_offload.base import OffloadPolicy
    from vllm.v1.kv_offload.tiering.fs.manager import FileSystemTierManager

    class CommonTier(FileSystemTierManager):
        def __init__(self, *arguments: Any, eviction: dict[str, Any], **options: Any) -> None:
            super().__init__(*arguments, **options)
            limits = Eviction(**eviction)
            self._files = Blocks(limits, self._block_size, sums, getattr(self, "_use_o_direct", True))
            self._threads = options["n_read_threads"] + options["n_write_threads"]
            self._requests: dict[str, _Request] = {}
            self._transfers: dict[int, _Transfer] = {}
            # The blocks whose use has been recorded in this period.
            self._period_ns, self._recorded = 0, set[bytes]()
            self._aliases, name_of = Aliases(limits.status), self.file_mapper.get_file_name
            self.file_mapper.get_file_name = lambda key: name_of(self._aliases.of(key))

        def on_new_request(self, req_context: Any) -> Any:
            self._requests[req_context.req_id] = _Request()
            wishes = super().on_new_request(req_context)
            wishes.policy = OffloadPolicy.REQUEST_LEVEL
            return wishes

        def on_request_finished(self, req_context: Any) -> None:
            self._requests.pop(req_context.req_id, None)
            super().on_request_finished(req_context)

        def lookup(self, key: bytes, req_context: Any) -> Any:
            # It has left the CPU tier, so its file may have gone too.
            self._recorded.discard(key)
            request = self._requests.get(req_context.req_id)
            return self.miss if request and key in request.failed else super().lookup(key, req_context)

        def _move(self, transfer: _Transfer, part: slice) -> None:
            with transfer.lock:
                if transfer.blocks is None:
                    transfer.blocks = [(key, slot, 0) for key, slot in self.claim_slots(transfer.job)]
            size, memory = self._block_size, self._primary_kv_view.cast("B")
            for key, slot, used_ns in transfer.blocks[part]:
                path, content = self.file_mapper.get_file_name(key), memory[slot * size : (slot + 1) * size]
                if not transfer.is_load:
                    if (written := self._files.keep(path, content, used_ns)) is not None:
                        transfer.done[key] = written
                elif self._files.read(path, content):
                    transfer.done[key] = size

        def _submit(self, enqueue: Callable[..., None], transfer: _Transfer, files: int) -> None:
            self._transfers[transfer.job.job_id] = transfer
            step = min(max(1, files // self._threads), _MOST_FILES_PER_TASK)
            tasks = [partial(self._move, transfer, slice(at, at + step)) for at in range(0, max(1, files), step)]
            enqueue(transfer.job.job_id, len(tasks), tasks)

        def submit_load(self, job_metadata: Any) -> None:
            self._submit(self._pool.enqueue_load, _Transfer(job_metadata, True, None), self.most_files(job_metadata))

        def _recorded_now(self) -> set[bytes]:
            if self._period_ns != (period_ns := self._files.budget.period_ns):
                self._period_ns, self._recorded = period_ns, set()
            return self._recorded

        def submit_store(self, job_metadata: Any) -> None:
            recorded = self._recorded_now()
            request = self._requests.get(job_metadata.req_context.req_id) or _Request()
            first = request.used_ns or self._period_ns
            blocks = [
                (key, slot, first - _PLACE_NS * place)
                for place, (key, slot) in enumerate(self.slots(job_metadata))
                if key not in recorded
            ]
            request.used_ns = first - _PLACE_NS * len(job_metadata.keys)
            recorded.update(job_metadata.keys)
            self._submit(self._pool.enqueue_store, _Transfer(job_metadata, False, blocks), len(blocks))

        def get_finished_jobs(self) -> Iterable[Any]:
            results = list(super().get_finished_jobs())
            for result in results:
                transfer = self._transfers.pop(result.job_id)
                failed, request = transfer.failed, self._requests.get(transfer.job.req_context.req_id)
                result.success = result.success and not failed
                self._recorded.difference_update(failed)
                if transfer.is_load and request:
                    request.failed.update(failed)
                self.complete(result, transfer)
            return results

        def shutdown(self) -> None:
            super().shutdown()
            self._files.budget.close()

    return CommonTier


def _tier_of_0_24() -> type:
    common: Any = _common_tier()

    class EvictingTier(common):
        miss = False

        def slots(self, job: Any) -> Iterable[tuple[bytes, int]]:
            return zip(job.keys, job.block_ids.tolist())

        claim_slots = slots

        def most_files(self, job: Any) -> int:
            return len(job.keys)

        def complete(self, result: Any, transfer: _Transfer) -> None:
            """A load fails whole, and the next step loads what comes before its first miss."""

        def touch(self, keys: Sequence[bytes], req_context: Any) -> None:
            self._aliases.see(req_context.kv_transfer_params, req_context.req_id, lambda: keys)

    return EvictingTier


def _tier_of_0_36() -> type:
    from vllm.v1.kv_offload.base import LookupResult

    common: Any = _common_tier()

    class EvictingTier(common):
        miss = LookupResult.MISS

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self._finished: list[tuple[Any, Sequence[bytes]]] = []

        def slots(self, job: Any) -> Iterable[tuple[bytes, int]]:
            return zip(job.keys, job.chunk_ids.tolist())

        def claim_slots(self, job: Any) -> Iterable[tuple[bytes, int]]:
            return self.slots(job) if self._materialize_under_lock(job) else ()

        def most_files(self, job: Any) -> int:
            return len(job.requested_keys)

        def complete(self, result: Any, transfer: _Transfer) -> None:
            result.transfer_bytes = sum(transfer.done.values())
            result.transfer_time = result.finished_at - transfer.began
            if not transfer.is_load:
                self._lookup_manager.mark_present(transfer.done)
            elif not result.success:
                result.successful_keys = tuple(transfer.done)
                self._lookup_manager.mark_miss(transfer.failed)

        def on_new_request(self, req_context: Any) -> Any:
            keys = partial(req_context.get_prefix_keys, None)
            self._aliases.see(req_context.kv_transfer_params, req_context.req_id, keys)
            return super().on_new_request(req_context)

        def on_request_finished(self, req_context: Any) -> None:
            self._finished.append((req_context, req_context.get_prefix_keys(req_context.num_prompt_tokens)))
            super().on_request_finished(req_context)

        def serve_external_requests(self, parent: Any) -> None:
            """This release does not offer a linear layer's state on a hit, so it is taken from the CPU tier."""
            finished, self._finished = self._finished, []
            recorded = self._recorded_now()
            for req_context, keys in finished:
                if job := parent.claim_hits(
                    [key for key in keys if key not in recorded], req_context, promote=False
                ).job:
                    self.submit_store(job)

    return EvictingTier


@cache
def _loaded() -> dict[str, type]:
    from vllm.v1.kv_offload.tiering import base
    from vllm.v1.kv_offload.tiering.factory import SecondaryTierFactory
    from vllm.v1.kv_offload.tiering.spec import TieringOffloadingSpec

    SecondaryTierFactory.register_tier(TIER_TYPE, __name__, "EvictingTier")
    # By the interface, since a vendor's build has a version of its own.
    tier = _tier_of_0_36() if hasattr(base, "TransferJob") else _tier_of_0_24()
    return {SPEC["spec_name"]: TieringOffloadingSpec, "EvictingTier": tier}


def __getattr__(name: str) -> type:
    """vLLM asks for its classes by name. Until then, this module imports without vLLM."""
    if name not in (SPEC["spec_name"], "EvictingTier"):
        raise AttributeError(name)
    return _loaded()[name]
