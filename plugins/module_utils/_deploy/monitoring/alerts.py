"""The alerts on vLLM's own metrics, and the rules that hold every alert."""

from __future__ import annotations

from typing import Any

from ..._runtime._tier import series
from ..._runtime.common import words
from .alert import Alert
from .queries import TTFT, Queries, Service
from .tier_alerts import tier_alerts

_FEWEST_REQUESTS = 20


def _is_busy(ask: Queries, minutes: int) -> str:
    return f"{ask.rate(f'{TTFT}_count', f'{minutes}m')} * {minutes * 60} >= {_FEWEST_REQUESTS}"


def _ttft(ask: Queries, target: float) -> Alert:
    # Within a bucket the p95 is a guess: requests of 11 s read as 19.5 s. So it must pass the edge above the target,
    # or the mean, which is exact, must be over the target too.
    edge = next((edge for edge in series.TTFT_BUCKETS if edge >= target), target)
    p95 = ask.ttft(0.95, "10m")
    return Alert(
        "KVTierTTFTOverTarget",
        "warning",
        "10m",
        f"({p95} > {edge} or ({p95} > {target} and {ask.mean_ttft('10m')} > {target})) and {_is_busy(ask, 10)}",
        f"The p95 time to first token is over its target of {words.duration(target)}.",
        "If deferred requests have risen, look at the storage latency. If requests wait for capacity or are preempted, "
        "add a replica. If the computed share has risen, follow KVTierHitsCollapsed.",
    )


def _hits(ask: Queries) -> Alert:
    now, usual = (f"(1 - {ask.prompt_share('computed', *span)})" for span in (("15m",), ("12h", "30m")))
    return Alert(
        "KVTierHitsCollapsed",
        "warning",
        "15m",
        f"{now} < 0.5 * ({usual} > 0.2) and {_is_busy(ask, 15)}",
        "The share of prompt tokens that come from a cache is under half of what it has been.",
        "Look for a restart, purge or rollout; a changed PYTHONHASHSEED, model or cache directory; and a client that "
        "now puts a time or an id at the start of its prompts.",
    )


def _loads(ask: Queries) -> Alert:
    # vLLM publishes no load counter until the first load, so a comparison with 0 would never fire.
    stores, loads = (ask.rate(f"kv_offload_{name}_bytes_total", "1h") for name in ("store", "load"))
    return Alert(
        "KVTierStoresWithoutLoads",
        "info",
        "1h",
        f"({stores} > 0 unless {loads} > 0) and {_is_busy(ask, 60)}",
        "Blocks are being offloaded, and none is restored.",
        "If the GPU share is high, the tiers are not needed at this load. Otherwise check that the CPU tier is larger "
        "than the GPU cache, that replicas share PYTHONHASHSEED, and vLLM's log for 'block I/O failed'.",
    )


def _deferred(ask: Queries) -> Alert:
    # A busy server always has some request deferred, but never more than wait on average.
    return Alert(
        "KVTierRequestsStayDeferred",
        "warning",
        "10m",
        ask.by_replica(f"{ask.always_deferred('5m')} > {ask.mean_queued('5m')}"),
        f"Requests hang on {{{{ $labels.{ask.scope.replica} }}}}, as they do when a tier's read never ends.",
        "Check that the tiers' storage answers, and search vLLM's log for 'block I/O failed'. With its own file tier, "
        "vLLM before 0.28.0 waits for ever for a file that is missing or short. Restarting that replica frees them.",
    )


def _down(ask: Queries) -> Alert:
    return Alert(
        "KVTierServerDown",
        "warning",
        "15m",
        ask.down(),
        "A server is down, or its metrics do not reach Prometheus.",
        "No other alert can fire for it. If the service answers, look at its target in Prometheus, and at firewalls "
        "and network policies.",
    )


def alerts(service: Service) -> list[Alert]:
    """Those that can be judged: an alert whose level, tier or metric is missing is left out."""
    ask, target = Queries(service), service.ttft_target_seconds
    serving = [_down(ask), *([] if target is None else [_ttft(ask, target)]), _hits(ask), _loads(ask), _deferred(ask)]
    return [alert for alert in (*serving, *tier_alerts(service, ask)) if service.allows(alert.query)]


def rule_groups(service: Service) -> dict[str, Any]:
    """A rule file of Prometheus, and the spec of a PrometheusRule."""
    labels = {**Queries(service).scope.alert_labels, series.SERVICE_LABEL: service.name}
    rules = [
        {
            "alert": alert.name,
            "expr": alert.query,
            "for": alert.lasting,
            "labels": {"severity": alert.severity, **labels},
            "annotations": {"summary": f"{service.name}: {alert.summary}", "description": alert.runbook},
        }
        for alert in alerts(service)
    ]
    return {"groups": [{"name": f"kvtier-{service.name}", "interval": "1m", "rules": rules}]}
