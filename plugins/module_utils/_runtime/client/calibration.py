"""Times one prompt from each place that it can come from, on an idle server, and checks each against the counters."""

from __future__ import annotations

import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from ..common.errors import UserError
from ..common.releases import release_of
from ..common.vllm import PROMPT_SOURCES
from .server import Answer, Server, token_ids
from .tier import TierFiles

# A hybrid model's hit ends where a prefill chunk did, a little short of the prefix.
_ENOUGH = 0.9
_COUNTER_LAG_SECONDS = 3
_DECODE_TOKENS = 48
_PROOF_TOKENS = 16
# Kernels are not bit-exact from call to call. Wrong KV moves a log-probability by far more.
_LOGPROB_NOISE = 0.01
# Another process may choose other kernels, and then a near tie changes the tokens, but not how likely the first is.
_REPLICA_NOISE = 0.1
_NOT_STORED: dict[str, Any] = {"kv_transfer_params": {"max_offload_tokens": 0}}


def _distance(first: Answer, second: Answer) -> float:
    if first.tokens != second.tokens:
        return float("inf")
    return max((abs(a - b) for a, b in zip(first.logprobs, second.logprobs) if None not in (a, b)), default=0.0)


class Calibration:
    def __init__(self, servers: Sequence[Server], job_spec: Mapping[str, Any]) -> None:
        self._server, self._second = servers[0], servers[1] if len(servers) > 1 else None
        self._job_spec, self._tier, self._release = job_spec, job_spec["tier"], release_of(job_spec["vllm_version"])
        self._files = TierFiles(Path(job_spec["tier_root"]), self._nudge) if self._tier else None
        self._rows: list[dict[str, Any]] = []
        self._discarded: list[dict[str, Any]] = []

    def _prompt(self, prefix_tokens: int) -> list[int]:
        """New, and one token longer: vLLM always computes the last."""
        return token_ids(uuid.uuid4().hex, prefix_tokens + 1, self._job_spec["vocabulary"])

    def _ask(self, server: Server, prompt: Sequence[int], output_tokens: int = 1, **more: Any) -> Answer:
        answer = server.complete(prompt, output_tokens, **more)
        if not answer.usage:
            raise UserError(f"{server.url} cut its answer short. Its log says why.")
        return answer

    def _nudge(self) -> None:
        """Stores advance only with scheduler steps. This prompt is shorter than any block."""
        self._ask(self._server, self._prompt(3), 2)

    def _sourced(self, server: Server, prompt: Sequence[int], **more: Any) -> tuple[Answer, str | None]:
        """The answer, and where the server's counters say that the prompt came from."""
        before = server.counters(self._release)
        answer, deadline = self._ask(server, prompt, **more), time.monotonic() + _COUNTER_LAG_SECONDS
        while True:
            after = server.counters(self._release)
            grown = [name for name in PROMPT_SOURCES if after[name] - before[name] >= _ENOUGH * (len(prompt) - 1)]
            if grown == ["restored"] and self._release.tier_hits_metric:
                return answer, "storage" if after["storage"] > before["storage"] else "cpu"
            if grown or time.monotonic() > deadline:
                return answer, next(iter(grown), None)
            time.sleep(0.05)

    def _restored_from(self, tier: str) -> str:
        """What the counters call a restore from `cpu` or `storage`."""
        return tier if self._release.tier_hits_metric else "restored"

    def _time(self, source: str, counter: str, prompt: Sequence[int]) -> None:
        answer, counted = self._sourced(self._server, prompt)
        row = {"source": source, "prefix_tokens": len(prompt) - 1, "seconds": round(answer.ttft_seconds, 6)}
        if counted == counter:
            self._rows.append(row)
        else:
            self._discarded.append({**row, "counted_as": counted})

    def _settle(self, files: int) -> None:
        if self._files:
            self._files.settle(files)
        # A block stays pinned until a step has seen its store end, and a reset fails while any is.
        self._nudge()
        self._nudge()

    def _empty(self, files: TierFiles) -> None:
        """A reset waits for the tier's writes. The evicting tier would write again a file that went before then."""
        self._nudge()
        self._server.reset(cpu_too=True)
        files.empty()

    def _time_all(self, prefix_tokens: int, files: int) -> None:
        prompt = self._prompt(prefix_tokens)
        self._time("recompute", "computed", prompt)
        self._settle(files)
        self._time("gpu", "gpu", prompt)
        self._nudge()
        self._server.reset(cpu_too=False)
        self._time("cpu", self._restored_from("cpu"), prompt)
        if self._files:
            self._nudge()
            self._server.reset(cpu_too=True)
            self._time(self._tier, self._restored_from("storage"), prompt)
            self._empty(self._files)

    def _prove(self, prefix_tokens: int, files: int) -> dict[str, Any]:
        """Each finding is true, false, or null if it could not be had."""
        prompt = self._prompt(prefix_tokens)
        greedy = {"return_token_ids": True, "return_tokens_as_token_ids": True, "logprobs": 1}

        def answer(server: Server, counter: str) -> Answer | None:
            result, counted = self._sourced(server, prompt, output_tokens=_PROOF_TOKENS, **greedy)
            return result if counted == counter and result.tokens else None

        def restored(cpu_too: bool) -> Answer | None:
            self._nudge()
            self._server.reset(cpu_too)
            return answer(self._server, self._restored_from("storage" if cpu_too else "cpu"))

        self._ask(self._server, prompt)
        self._settle(files)
        hit, again = answer(self._server, "gpu"), answer(self._server, "gpu")
        noise = _distance(hit, again) if hit and again else float("inf")

        def matches(other: Answer | None) -> bool | None:
            if not hit or not other or noise == float("inf"):
                return None
            return _distance(hit, other) <= max(_LOGPROB_NOISE, 3 * noise)

        proof: dict[str, Any] = {"prefix_tokens": prefix_tokens, "cpu_matches": matches(restored(cpu_too=False))}
        if self._files:
            proof["file_bytes"] = self._files.file_bytes()
            proof["tier_matches"] = matches(restored(cpu_too=True))
            if self._second:
                shared = answer(self._second, self._restored_from("storage"))
                same = matches(shared)
                if same is False and hit and shared and hit.logprobs and shared.logprobs:
                    same = abs(hit.logprobs[0] - shared.logprobs[0]) <= _REPLICA_NOISE
                proof |= {"second_replica_hits": shared is not None, "second_replica_matches": same}
            # Unless damage shows, the comparison is blind, or the "restore" never read the files.
            for damage, count in (("one block", 1), ("every block", None)):
                self._files.damage(count)
                if matches(restored(cpu_too=True)) is False:
                    proof["damage_noticed"] = damage
                    break
            self._empty(self._files)
        return proof

    def _decode(self, batch: int, context_tokens: int) -> dict[str, Any]:
        prompts = [self._prompt(context_tokens) for _request in range(batch)]
        # Prefilled first, so that no prefill runs beside the timed tokens.
        for prompt in prompts:
            self._ask(self._server, prompt, **_NOT_STORED)
        self._settle(0)
        with ThreadPoolExecutor(batch) as pool:
            answers = list(pool.map(lambda each: self._ask(self._server, each, _DECODE_TOKENS, **_NOT_STORED), prompts))
        seconds = median(answer.seconds_per_token or 0 for answer in answers)
        return {"batch": batch, "context_tokens": context_tokens, "seconds_per_token": round(max(seconds, 1e-6), 6)}

    def run(self, gpu_tokens: int) -> dict[str, Any]:
        lengths = [(tokens, files) for tokens, files in self._job_spec["lengths"] if tokens < gpu_tokens]
        # The first requests compile kernels and touch memory.
        self._time_all(*lengths[0])
        self._rows, self._discarded = [], []
        for length in lengths * self._job_spec["repeats"]:
            self._time_all(*length)
        proof = self._prove(*lengths[min(1, len(lengths) - 1)])
        # One prompt may be unlucky. Real corruption shows again.
        if any(value is None or value is False for value in proof.values()):
            proof = {**self._prove(*lengths[min(1, len(lengths) - 1)]), "second_try": True}
        short, long = lengths[0][0], min(lengths[-1][0], gpu_tokens // 5)
        shapes = [(1, short), (1, long), (4, long), (16, long // 4)] if self._job_spec["decode"] else []
        decode = [self._decode(*shape) for shape in shapes]
        return {"ttft": self._rows, "discarded": self._discarded, "decode": decode, "proof": proof}
