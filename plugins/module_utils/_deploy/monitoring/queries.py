"""The PromQL that the dashboard and the alerts share."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..._runtime._tier import series
from ..._runtime._tier.series import Series
from ..._runtime.common import values
from ..._runtime.common.errors import UserError, about
from ..._runtime.common.releases import KNOWN, Release, release_of
from ..._runtime.common.vllm import PROMPT_SOURCES, TIER_SOURCES
from ..._runtime.supervisor.exporter import HOST_LABEL, REPLICA_LABEL, REPLICA_UP

_NAME = re.compile(r"\w[\w.:-]{0,252}", re.ASCII)
TTFT, WAITING = "time_to_first_token_seconds", "num_requests_waiting_by_reason"
TIER_HITS = str(release_of(KNOWN[-1]).tier_hits_metric)


def matchers(operator: str = "=", /, **labels: str) -> tuple[str, ...]:
    return tuple(f"{label}{operator}{json.dumps(value)}" for label, value in labels.items())


def _selector(name: str, *parts: str) -> str:
    return f"{name}{{{','.join(parts)}}}"


@dataclass(frozen=True)
class Scope:
    """What tells a service's series from all others."""

    vllm: tuple[str, ...]
    own: tuple[str, ...] = ()
    # The label that tells its replicas apart.
    replica: str = "pod"
    # Where the replicas are fixed, the metric that is 0 for one that does not answer.
    up: str | None = None
    alert_labels: Mapping[str, str] = field(default_factory=dict)


def kserve_scope(name: str, namespace: str) -> Scope:
    own = matchers(namespace=namespace, **{series.SERVICE_LABEL: name})
    return Scope(matchers(namespace=namespace, llm_isvc_name=name), own, alert_labels={"namespace": namespace})


def host_scope(name: str, host: str) -> Scope:
    both = matchers(**{HOST_LABEL: host, series.SERVICE_LABEL: name})
    return Scope(both, both, REPLICA_LABEL, REPLICA_UP.name, {HOST_LABEL: host})


@dataclass(frozen=True)
class Service:
    """A vLLM service, and the levels at which it is in trouble."""

    name: str
    # Its namespace or its host.
    place: str
    # For the p95. None if the site has named none.
    ttft_target_seconds: float | None
    # For each storage tier, the p99 of one read past which restoring no longer pays. None if that is not known.
    break_even_p99_seconds: Mapping[str, float | None]
    release: Release
    # None for an LLMInferenceService.
    scope: Scope | None = None
    # What deletes from its storage tiers.
    retention: Literal["rotation", "eviction"] | None = "rotation"
    idle_target_seconds: float = 0
    # Those that its vLLM has, where they were read and do not follow from its release.
    metrics: frozenset[str] | None = None

    def __post_init__(self) -> None:
        # They go into objects' names, and into text that Prometheus and the console treat as templates.
        for name in (self.name, self.place):
            if not _NAME.fullmatch(name):
                raise UserError(f"{values.shown(name)} cannot name a service. Use letters, digits, dots and dashes.")
        levels = {f"the break-even p99 of {tier}": level for tier, level in self.break_even_p99_seconds.items()}
        for place, level in {"the TTFT target": self.ttft_target_seconds, **levels}.items():
            if level is not None:
                with about(place):
                    values.number(level)

    def has(self, metric: str) -> bool:
        if self.metrics is None:
            return metric != TIER_HITS or bool(self.release.tier_hits_metric)
        return metric in self.metrics

    def allows(self, query: str) -> bool:
        return all(map(self.has, re.findall(r"vllm:(\w+)\{", query)))


class Queries:
    def __init__(self, service: Service) -> None:
        self.scope = service.scope or kserve_scope(service.name, service.place)

    def vllm(self, name: str, **labels: str) -> str:
        """KServe keeps each series twice, as vllm: and as kserve_vllm:. Only the first is read."""
        return _selector(f"vllm:{name}", *self.scope.vllm, *matchers(**labels))

    def by_engine(self, expression: str, by: str = "") -> str:
        """An engine counts once, however many monitors scrape it."""
        return f"max by ({self.scope.replica}, engine{by and ', ' + by}) ({expression})"

    def _total(self, expression: str, by: str = "") -> str:
        once = self.by_engine(expression, by)
        return f"sum by ({by}) ({once})" if by else f"sum({once})"

    def gauge(self, name: str, **labels: str) -> str:
        return self._total(self.vllm(name, **labels))

    def by_replica(self, expression: str) -> str:
        return f"max by ({self.scope.replica}) ({expression})"

    def rate(self, name: str, window: str, offset: str = "", by: str = "", **labels: str) -> str:
        return self._total(f"rate({self.vllm(name, **labels)}[{window}]{offset and ' offset ' + offset})", by)

    def ttft(self, quantile: float, window: str) -> str:
        return f"histogram_quantile({quantile}, {self.rate(f'{TTFT}_bucket', window, by='le')})"

    def mean_ttft(self, window: str) -> str:
        return f"{self.rate(f'{TTFT}_sum', window)} / ({self.rate(f'{TTFT}_count', window)} > 0)"

    def prompt_share(self, source: str, window: str, offset: str = "") -> str:
        """Not prefix_cache_hits_total over prefix_cache_queries_total: both count a waiting request at every step."""
        name = "prompt_tokens_by_source_total"
        part = self.rate(name, window, offset, source=PROMPT_SOURCES[source])
        return f"{part} / (sum({self.rate(name, window, offset, by='source')}) > 0)"

    def restored_share(self, tier: str, window: str) -> str:
        """Hits are counted when a request is admitted, and its tokens later, so the hits only divide the share."""
        hits = {each: self.rate(TIER_HITS, window, source=source) for each, source in TIER_SOURCES.items()}
        return f"({self.prompt_share('restored', window)}) * {hits[tier]} / (({' + '.join(hits.values())}) > 0)"

    def always_deferred(self, window: str) -> str:
        return self.by_engine(f"min_over_time({self.vllm(WAITING, reason='deferred')}[{window}])")

    def mean_queued(self, window: str) -> str:
        """By Little's law, from the waits of requests that ended. One that hangs is never among them."""
        return self.by_engine(f"rate({self.vllm('request_queue_time_seconds_sum')}[{window}])")

    def down(self) -> str:
        silent = f"sum(absent({self.vllm('num_requests_running')}))"
        if not self.scope.up:
            return silent
        replicas = self.by_replica(_selector(self.scope.up, *self.scope.vllm))
        return f"{replicas} == 0 or ({silent} unless on () {replicas} == 0)"

    def own(self, metric: Series, suffix: str = "", **labels: str) -> str:
        return _selector(metric.name + suffix, *self.scope.own, *matchers(**labels))

    def fill(self, used: Series, capacity: Series) -> str:
        return f"max by (tier) ({self.own(used)} / ({self.own(capacity)} > 0))"

    def storage_latency(self, quantile: float, **labels: str) -> str:
        """Of a tier's slowest volume, which the others would hide."""
        buckets, count = (
            f"increase({self.own(series.PROBE_READ, suffix, **labels)}[{series.PROBE_WINDOW}])"
            for suffix in ("_bucket", "_count")
        )
        return f"max by (tier) (histogram_quantile({quantile}, {buckets}) and {count} >= {series.PROBE_FEWEST_READS})"

    def since(self, success: Series) -> str:
        return f"time() - {self.own(success)}"

    def files(self, metric: Series, window: str, suffix: str = "", by: str = "", **labels: str) -> str:
        """How many in that time, by tier. A server counts once, however many monitors scrape it."""
        by, counted = f"tier{by and ', ' + by}", f"increase({self.own(metric, suffix, **labels)}[{window}])"
        return f"sum by ({by}) (max by ({self.scope.replica}, {by}) ({counted}))"

    def evicted_idle(self, quantile: float, window: str) -> str:
        """Empty, and not NaN, while nothing is evicted."""
        return f"histogram_quantile({quantile}, {self.files(series.EVICTED_IDLE, window, '_bucket', 'le')}) >= 0"
