"""results.json. Later releases of one schema version only add fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from ..._inputs.replay.summary import Replayed
from ..._inputs.typed import Amount, Basis, Count, absent, null, schema_of
from ..assessment.figures import Assessment
from ..plans.figures import Fleet
from ..runs.trial import Proof
from ..simulator.figures import Entry

PASS, FAIL, INCONCLUSIVE, UNSET = "pass", "fail", "inconclusive", "not set"
# `faster` is a pass of the other criteria, where an SLO is not set.
FASTER, INVALID = "faster", "invalid"
Outcome = Annotated[str, ("enum", (PASS, FASTER, FAIL, INCONCLUSIVE, INVALID, UNSET))]
_NO_VERDICT = "when there is no verdict: no request finished, or the measurements are inconclusive"


@dataclass(frozen=True)
class Ratio:
    """With its 95% confidence interval."""

    ratio: Amount
    low: Amount
    high: Amount

    def __str__(self) -> str:
        return f"{self.ratio:.2f}x ({self.low:.2f} to {self.high:.2f})"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    throughput: Ratio | None = null("with too few requests")
    ttft: Ratio | None = null("with too few requests")
    matched_requests: Count
    baseline_ttft_seconds: Amount | None = null("with no matched request")


@dataclass(frozen=True)
class StorageTraffic:
    read_bytes: Count
    written_bytes: Count
    seconds: Amount


@dataclass(frozen=True, kw_only=True)
class Measured(Replayed):
    repeats: Count
    joules_per_request: Amount | None = null("without power readings")
    cost_per_request: Amount | None = null("without prices")
    storage_traffic: StorageTraffic | None = null("without storage, or if it could not be read")
    warnings: list[str]
    against_none: Comparison | None = null("unless both configurations are valid")


@dataclass(frozen=True)
class Row(Entry):
    measured: Measured | None = null("unless the configuration ran on GPUs")


@dataclass(frozen=True)
class Criterion:
    outcome: Outcome
    detail: str


@dataclass(frozen=True)
class Judged:
    outcome: Outcome
    criteria: dict[str, Criterion]


@dataclass(frozen=True)
class MeasuredLoad:
    concurrency: Count
    replicas: Count
    arms: list[str]


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    engine: str
    vllm: str
    image: str | None = null("on a host")
    gpu: str | None = null("when it could not be read")
    routing: str
    loads: list[MeasuredLoad]
    criteria: dict[str, Judged]
    target_context_tokens: Count
    proofs: dict[str, Proof]


@dataclass(frozen=True, kw_only=True)
class Purchase:
    decision: Annotated[str, ("enum", ("defer", "buy", "cannot_tell"))]
    arm: str | None = null("when no configuration meets the SLOs")
    headline: str
    basis: Basis
    provisional: bool
    reasons: list[str]
    arms: dict[str, Fleet]


@dataclass(frozen=True)
class Choice:
    concurrency: Count
    replicas: Count
    arm: str | None = null(_NO_VERDICT)


@dataclass(frozen=True, kw_only=True)
class Recommendation(Choice):
    headline: str
    outcome: Outcome | None = absent("from a prediction")
    basis: Basis
    workload: str
    provisional: bool
    borderline: bool
    reasons: list[str]
    next_steps: list[str]
    by_load: list[Choice]
    ties: list[str] | None = absent("from a measured recommendation")
    settings: dict[str, Any] | None = null("when there is nothing to serve")
    purchase: Purchase | None = null("unless the GPUs owned and the peak are given")


@dataclass(frozen=True)
class RunFacts:
    id: str
    recorded_at: str
    host: str | None = null("unless another machine was probed")


@dataclass(frozen=True, kw_only=True)
class _Head:
    """What the file starts with."""

    schema_version: Annotated[int, ("const", 1)] = 1
    run: RunFacts
    recommendation: Recommendation


@dataclass(frozen=True, kw_only=True)
class Results(Assessment, _Head):
    arms: Sequence[Row]
    limits: list[str]
    benchmark: Benchmark | None = absent("until the benchmark has run")
    predicted_recommendation: Recommendation | None = absent("until the benchmark has run")


def schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "kvtier.offload results",
        "description": "Sizes are bytes, times are seconds, and shares are fractions.",
        **schema_of(Results),
    }
