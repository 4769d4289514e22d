"""What one attempt at a trial or a calibration stores. One that failed has only what it got to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._inputs.replay.records import Replay
from ..._inputs.typed import absent, null
from ..._runtime.common import words


@dataclass(frozen=True)
class Step:
    """A trial, or with no concurrency a calibration."""

    arm: str
    replicas: int
    concurrency: int | None = None
    repeat: int = 1

    @property
    def kind(self) -> str:
        return "trial" if self.concurrency else "calibration"

    @property
    def name(self) -> str:
        load = f"-c{self.concurrency}-r{self.replicas}-n{self.repeat}" if self.concurrency else ""
        return f"{self.kind}-{self.arm}{load}"

    def __str__(self) -> str:
        if not self.concurrency:
            return f"calibration of {self.arm}"
        load = f"concurrency {self.concurrency} on {words.plural(self.replicas, 'replica')}"
        return f"trial of {self.arm} at {load}" + f", repeat {self.repeat}" * (self.repeat > 1)


@dataclass(frozen=True)
class Asked:
    """The configuration that the servers were given."""

    gpus: int
    cpu_bytes: int
    file_bytes: int
    file_tiers: int
    max_context: int
    fp8: bool
    gpu_memory_utilization: float


@dataclass(frozen=True)
class Server:
    """What a server said of itself before the replay."""

    max_model_len: int | None
    cache: dict[str, str]
    counters: dict[str, float]


@dataclass(frozen=True)
class Started:
    """What a server's log shows of its tiers."""

    cpu_gigabytes: float | None
    cpu_blocks: float | None
    file_tiers: float | None


@dataclass(frozen=True)
class Troubles:
    """Counts of lines in a server's log."""

    io_errors: int
    stores_put_off: int
    unpinned: int
    # Counted only for a release whose wording is unknown.
    any_errors: int | None = None
    # Times that the evicting tier began to skip stores. An eviction itself is no trouble, and is not logged.
    stores_skipped: int = 0


@dataclass(frozen=True)
class Routing:
    answered: int
    scheduled: int | None


@dataclass(frozen=True)
class Proof:
    """Whether a restored prefix gave the same answer as a GPU hit."""

    prefix_tokens: int | None = absent("for the CPU tier alone")
    cpu_matches: bool | None = null("when it could not be shown")
    tier_matches: bool | None = null("when it could not be shown")
    file_bytes: int | None = absent("without a storage tier")
    second_replica_hits: bool | None = absent("unless a second replica shared the tier")
    second_replica_matches: bool | None = null("unless a second replica hit the tier")
    damage_noticed: str | None = absent("unless damaged files changed the answer")
    second_try: bool | None = absent("unless the first prompt proved nothing")


@dataclass(frozen=True, kw_only=True)
class Attempt(Step):
    attempt: int
    error: str | None
    asked: Asked
    seconds: dict[str, float]
    started: list[Started]
    troubles: list[Troubles]
    # read_bytes and written_bytes.
    storage: dict[str, int] | None
    servers: list[Server] = field(default_factory=list)
    replay: Replay | None = None
    routing: Routing | None = None
    # A calibration's. The first four are as in a calibration file.
    identity: dict[str, Any] = field(default_factory=dict)
    ttft: list[dict[str, Any]] = field(default_factory=list)
    discarded: list[dict[str, Any]] = field(default_factory=list)
    decode: list[dict[str, Any]] = field(default_factory=list)
    gpu_tokens: int | None = None
    proof: Proof = Proof()

    @property
    def stage(self) -> str:
        return f"{self.name}.{self.attempt}"
