"""What the engine's work costs in time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from .kernel_work import pairs

# The steps whose times are given. Those of other steps lie on the lines between them.
STEP_TOKENS = tuple(2**power for power in range(15))


class Look(NamedTuple):
    """Attention that looks back no further than `reach` tokens, or with 0 at all of them."""

    reach: int
    # For each token that is looked at: by a token of a prefill, and by a decoding request.
    prefill_seconds: float
    decode_seconds: float


@dataclass(frozen=True, kw_only=True)
class Costs:
    basis: str  # estimated, stated or calibrated
    # Whether this GPU's own kernels were timed, and not another's.
    has_own_timings: bool
    # A step takes this for each token, and the rest for its size: launching kernels, and reading weights.
    token_seconds: float
    rest_seconds: tuple[float, ...]
    looks: tuple[Look, ...]
    # For each decoding request: its logits, its sampling and its linear layers' state.
    sample_seconds: float
    step_tokens: int
    copy_bytes_per_second: float
    # Launching a step's kernels can take longer than running them, except in a CUDA graph. One takes this many tokens.
    launch_seconds: float
    graph_tokens: int = 512
    # Outside the engine, on every request: HTTP, parsing and hashing the prompt. As measured on an H100 host.
    request_seconds: float = 0.010
    request_seconds_per_token: float = 0.7e-6
    # One stage of a restore handing over to the next, on an idle engine. As measured on an H100 host.
    handover_seconds: float = 0.005

    def scaled(self, token: float = 1, rest: float = 1, prefill: float = 1, decode: float = 1) -> Costs:
        return replace(
            self,
            token_seconds=token * self.token_seconds,
            rest_seconds=tuple(rest * each for each in self.rest_seconds),
            looks=tuple(Look(reach, prefill * first, decode * second) for reach, first, second in self.looks),
            sample_seconds=decode * self.sample_seconds,
        )

    def slowed(self, factor: float) -> Costs:
        """With all the GPUs' work taking this many times as long."""
        return replace(self.scaled(factor, factor, factor, factor), launch_seconds=factor * self.launch_seconds)

    def host_seconds(self, gpus: int) -> float:
        """A step's time in the engine's process. A lone GPU's worker is in it too, for at most the shortest step."""
        return self.alone(1) if gpus == 1 else 1e-3

    def step(self, tokens: int) -> float:
        """A step with this many tokens, prefill and decode together, without what they look at."""
        power = min(max(1, tokens).bit_length(), len(STEP_TOKENS) - 1) - 1
        low, high = self.rest_seconds[power : power + 2]
        return tokens * self.token_seconds + low + (high - low) * min(1.0, tokens / (1 << power) - 1)

    def attend(self, tokens: float) -> float:
        """The attention of a prompt's first tokens. A chunk's is the difference between its ends."""
        return sum([seconds * pairs(tokens, reach) for reach, seconds, _decode in self.looks])

    def decode(self, context_tokens: float) -> float:
        """What one request adds to each step while it decodes."""
        looking = [seconds * min(context_tokens, reach or context_tokens) for reach, _prefill, seconds in self.looks]
        return self.sample_seconds + sum(looking)

    def shortest_step(self, tokens: int) -> float:
        return self.launch_seconds if tokens > self.graph_tokens else 0.0

    def alone(self, tokens: int) -> float:
        """A step of one prompt's first tokens."""
        return max(self.shortest_step(tokens), self.step(tokens) + self.attend(tokens))

    def front_end(self, tokens: int) -> float:
        return self.request_seconds + self.request_seconds_per_token * tokens

    def prefill(self, tokens: int) -> float:
        full, last = divmod(tokens, self.step_tokens)
        chunks = full * self.step(self.step_tokens) + self.step(last) * bool(last) + self.attend(tokens)
        return max(chunks, full * self.launch_seconds + self.shortest_step(last) * bool(last))

    def recompute(self, tokens: int) -> float:
        return self.front_end(tokens) + self.prefill(tokens)

    def gpu_hit(self, tokens: int) -> float:
        return self.front_end(tokens) + max(self.shortest_step(1), self.step(1))
