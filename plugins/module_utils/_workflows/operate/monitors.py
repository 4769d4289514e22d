"""What `operate` does for any service: its thresholds, its files, and its rule and dashboard on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._analysis.approval.rules import Record
from ..._deploy.cluster.api import Cluster, Forbidden
from ..._deploy.cluster.changes import Changes
from ..._deploy.cluster.merges import settings_in
from ..._deploy.cluster.teardown import MONITORING
from ..._deploy.monitoring import alerts, dashboard
from ..._deploy.monitoring.files import GRAFANA
from ..._deploy.monitoring.queries import Service
from ..._inputs.settings.definitions import Settings
from ..._inputs.writing import write_files
from ..._runtime._tier.limits import Eviction
from ..._runtime.common import words
from ..._runtime.common.errors import UserError, suggestion
from ..._runtime.common.objects import SERVICE, Object, dig, ref
from ..._runtime.common.releases import FIRST, release_of

Say = Callable[[str], None]


def own_service(settings: Settings, place: str, record: Record, tiers: Sequence[str]) -> Service:
    run, given = record["run"] or {}, settings.break_even_p99
    for name in set(given) - set(tiers):
        advice = suggestion(name, tiers) if tiers else "Unset it."
        raise UserError(f"kvtier_break_even_p99: the service has no tier {name}. {advice}")
    levels = {name: given.get(name) or dig(run, "break_even_p99", name) for name in tiers}
    release = release_of(dig(record, "served", "vllm_version", default=FIRST))
    target = settings.ttft_target or run.get("ttft_target")
    return Service(settings.service_name, place, target, levels, release, idle_target_seconds=settings.idle_target)


def other_limits(settings: Settings, evictions: Sequence[Eviction]) -> Iterator[str]:
    """A limit that was typed must not seem to hold when it does not."""
    for eviction in evictions[:1]:
        in_force = {
            "retention_age": (eviction.age, words.span(eviction.age)),
            "retention_size": (eviction.size, words.size(eviction.size) if eviction.size else "unset"),
        }
        for name, (value, shown) in in_force.items():
            if name not in settings.play.unset and getattr(settings, name) != value:
                yield (
                    f"The servers evict by themselves, and their kvtier_{name} is {shown}. Give the new one to the "
                    "serve playbook."
                )


def say_what_is_missing(service: Service, say: Say) -> None:
    if service.ttft_target_seconds is None:
        say("Warning: There is no alert on the time to first token (TTFT). Set kvtier_ttft_target.")
    for tier in (tier for tier, level in service.break_even_p99_seconds.items() if level is None):
        say(
            f"Warning: There is no alert on the latency of tier {tier}, since no run on record shows that restoring "
            "from it pays. Set kvtier_run_id or kvtier_break_even_p99."
        )


def written(folder: Path, files: Mapping[str, str], check_mode: bool) -> dict[str, Any]:
    """The step's result."""
    changed = bool(write_files(folder, files, check_mode))
    paths = [str(folder / name) for name in files]
    return {"changed": changed, "grafana": str(folder / GRAFANA), "files": paths, "retention": []}


def no_operator(cluster: Cluster) -> Iterator[str]:
    if not (cluster.serves("PrometheusRule") and cluster.serves("PodMonitor")):
        yield "The cluster has no Prometheus operator. Run the platform playbook."


def apply_rule_and_board(changes: Changes, service: Service, metadata: Object, say: Say) -> None:
    """`metadata` is the rule's."""
    with suppress(Forbidden):
        if not settings_in(dig(changes.cluster.get(MONITORING), "data", "config.yaml")).get("enableUserWorkload"):
            say("Warning: User workload monitoring is off, so no alert can fire. Run the platform playbook.")
    changes.converge({"kind": "PrometheusRule", "metadata": metadata, "spec": alerts.rule_groups(service)})
    board = dashboard.console_dashboard(service)
    board["metadata"]["labels"][SERVICE] = metadata["labels"][SERVICE]
    try:
        changes.converge(board)
    except Forbidden:
        say(f"Warning: this account may not write {ref(board)}, so the console has no dashboard.")
