"""Reads a running service, and writes the settings that `assess` needs for it."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from ..._deploy.cluster.snapshot import ClusterSnapshot
from ..._inputs.metrics.observation import Observation, observe, watch
from ..._inputs.metrics.traffic import Traffic
from ..._inputs.metrics.web import Client
from ..._inputs.metrics.workload import FittedWorkload, fitted_workload, logged_workload
from ..._inputs.settings.definitions import PREFIX, Settings
from ..._inputs.settings.traffic import is_url
from ..._inputs.trace.reader import read_trace
from ..._inputs.trace.workload import Workload
from ..._inputs.writing import write_files
from ..._runtime.common import releases, words
from ..._runtime.common.errors import UserError, about
from .found import Found, at_urls
from .hardware import TYPED, add_gpu, add_model, check_cache, inferred_parallelism, is_typed
from .on_cluster import on_cluster
from .server import from_metrics, merged
from .site_file import SiteFile, require_replaceable
from .today import add_today, with_unit

_DAY = 86400
# A log and the metrics of one service differ by less.
_UNLIKE = 1.5


def _find(settings: Settings, environment: Mapping[str, str], cluster: Callable[[], ClusterSnapshot]) -> Found:
    if not (targets := settings.discover):
        if not settings.metrics:
            raise UserError(
                "kvtier_discover is not set. Give vLLM's URL, or LLMInferenceService/NAME, InferenceService/NAME or "
                "Deployment/NAME."
            )
        return Found(words.series(settings.metrics))
    with about("kvtier_discover"):
        if all(map(is_url, targets)):
            return at_urls(targets, Client(environment.get("VLLM_API_KEY"), settings.metrics_ca, "VLLM_API_KEY"))
        if len(targets) > 1:
            raise UserError("give one object of a cluster, or the URLs of one service's replicas.")
        return on_cluster(cluster(), targets[0])


def _add_engine(site: SiteFile, found: Found, settings: Settings) -> None:
    server = found.server
    read = {
        "vllm_version": server.version and (releases.plain(server.version) or server.version),
        "max_context": server.max_context,
        "gpu_memory_utilization": server.gpu_memory_utilization,
    }
    for name, value in read.items():
        if is_typed(settings, name):
            differs = f" The service has {value}." if value and value != getattr(settings, name) else ""
            site.add(TYPED + differs, **{name: getattr(settings, name)})
        elif value:
            site.add("As the service has it.", **{name: value})
        elif name != "gpu_memory_utilization":
            site.unknown.append(f"{PREFIX}{name}, so its default holds.")


def _typed(settings: Settings, *names: str) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names if is_typed(settings, name)}


def _add_trace(site: SiteFile, settings: Settings, trace: Workload, seen: Traffic | None) -> None:
    site.add(TYPED, **_typed(settings, "trace", "workload", "max_pause", "concurrency", "request_rate"))
    if not is_typed(settings, "workload"):
        site.unknown.append("Whose traffic the trace is. If it is this service's, give kvtier_workload=site.")
    if not trace.load:
        site.unknown.append("The load, which only a trace from import_trace has. Give kvtier_peak_concurrency.")
    if seen and trace.load:
        tokens = fmean(request.input_tokens for requests in trace.conversations for request in requests)
        rate, logged = seen.requests_per_second or 0, trace.load.peak_requests_per_second
        if rate > _UNLIKE * logged or not tokens / _UNLIKE < seen.prompt_tokens < tokens * _UNLIKE:
            site.unknown.append(
                f"Whether the log has all of this service's traffic. It has prompts of {tokens:,.0f} tokens, and "
                f"{words.figure(logged)} requests a second at its peak. The metrics have {seen.prompt_tokens:,.0f} and "
                f"{words.figure(rate)}."
            )


def _add_workload(
    site: SiteFile, settings: Settings, observation: Observation | None, workload: FittedWorkload | None
) -> None:
    if load := _typed(settings, "concurrency", "request_rate"):
        site.add(TYPED, **load)
    if not (observation and workload):
        cause = "it has served under 20 requests" if observation else "its metrics could not be read"
        site.unknown.append(
            f"The workload and its load, so the default ones would be assessed: {cause}. Give discover a Prometheus "
            "in kvtier_metrics, or a trace in kvtier_trace."
        )
        return
    when = f"the {observation.period}" if workload.sessions else "all requests since it started"
    values = {name.removeprefix(PREFIX): value for name, value in workload.variables.items()}
    if load:
        values.pop("concurrency", None)
    site.add(" ".join([f"A synthetic workload, fitted to {when}.", *workload.summary]), **values)
    site.unknown += [*workload.unknown, *(note for window in observation.windows for note in window.notes)]
    site.unknown += observation.notes
    if workload.sessions and not observation.peak:
        site.unknown.append("The peak: the load is only that of the moment. Give a Prometheus in kvtier_metrics.")
    elif observation.peak and observation.searched_seconds < _DAY:
        site.unknown.append(f"The peak of a whole day: the history has {words.hours(observation.searched_seconds)}.")


def _fitted_peak(observation: Observation | None, workload: FittedWorkload | None) -> int | None:
    """Nobody should buy GPUs, or put that off, on a guess at the reuse or on what may be a quiet hour."""
    is_known = observation and observation.searched_seconds >= _DAY and workload and workload.is_reuse_known
    return workload.sessions if workload and is_known else None


def _add_capacity(
    site: SiteFile, found: Found, settings: Settings, replicas: int, peak: int | None, is_logged: bool
) -> None:
    if is_typed(settings, "nodes"):
        site.unknown.append("Your kvtier_nodes is not copied here. Give it to assess too.")
    elif found.nodes:
        nodes = [{"count": n.count, "gpus": n.gpus, "ram": n.ram and with_unit(n.ram)} for n in found.nodes]
        site.add("The GPUs that the service holds, and their share of the RAM that other pods leave.", nodes=nodes)
    else:
        site.unknown.append("The nodes and their RAM, which limits a CPU tier. Give kvtier_nodes.")
    in_use = sum(node.count * node.gpus for node in found.nodes) or replicas * (found.server.tensor_parallel or 0)
    owned, peak = settings.gpus_owned or in_use, settings.peak_concurrency or peak
    if owned and peak:
        site.add("With these, the report says whether to buy GPUs.", gpus_owned=owned, peak_concurrency=peak)
    elif owned and is_logged:
        site.add("With this and the trace's busiest hour, the report says whether to buy GPUs.", gpus_owned=owned)
    else:
        if typed := _typed(settings, "gpus_owned", "peak_concurrency"):
            site.add(TYPED, **typed)
        site.unknown.append(
            "Enough to say whether to buy GPUs, which takes their number, a day's peak and its reuse. Give discover a "
            "trace from import_trace, or kvtier_gpus_owned and kvtier_peak_concurrency."
        )


def _replicas(site: SiteFile, found: Found, settings: Settings, observation: Observation | None) -> int:
    if found.servers:
        return found.servers * (found.server.engines or 1)
    if is_typed(settings, "replicas") and len(settings.replicas) == 1:
        return settings.replicas[0]
    windows = observation.latest if observation else []
    if not (observation and observation.peak):
        site.unknown.append("Whether it has other replicas than those given. Prometheus would show them all.")
    seen = sum(len(window.after.by_engine("prompt_tokens_total")) for window in windows)
    return max(1, seen, len(found.pages) * (found.server.engines or 1))


def _describe(found: Found, settings: Settings, observation: Observation | None) -> SiteFile:
    site = SiteFile(unknown=list(found.unknown))
    model, gpus = add_model(site, found, settings), add_gpu(site, found, settings)
    _add_engine(site, found, settings)
    parallel = found.server.tensor_parallel or settings.tensor_parallel
    if not parallel and (parallel := inferred_parallelism(model, found.server, gpus)):
        site.unknown.append(
            f"The GPUs in a replica, which vLLM's API does not give: {parallel} is the fewest that hold the weights "
            "and this cache. If it has more, give discover kvtier_tensor_parallel."
        )
    found = replace(found, server=replace(found.server, tensor_parallel=parallel))
    check_cache(site, model, found.server, gpus)
    replicas = _replicas(site, found, settings, observation)
    context, load = settings.max_context or found.server.max_context, None
    if settings.trace:
        with about("kvtier_trace"):
            trace = read_trace(Path(settings.trace), None, settings.max_pause)
        load, workload = trace.load, logged_workload(observation, trace.load) if observation else None
        _add_trace(site, settings, trace, workload.traffic if workload else None)
    else:
        workload = fitted_workload(observation, settings, context) if observation else None
        _add_workload(site, settings, observation, workload)
    _add_capacity(site, found, settings, replicas, _fitted_peak(observation, workload), load is not None)
    add_today(site, found, settings, replicas, observation, workload)
    return site


def discover(
    settings: Settings, environment: Mapping[str, str], cluster: Callable[[], ClusterSnapshot], check_mode: bool
) -> dict[str, Any]:
    require_replaceable(path := Path(settings.site_file))
    found, observation = _find(settings, environment, cluster), None
    if settings.metrics:
        observation = observe(settings, environment.get("KVTIER_METRICS_TOKEN"), found.labels, found.namespace)
        if not found.pages:
            found = replace(found, server=merged([found.server, from_metrics(observation.latest[0].after)]))
    elif found.pages:
        with about("kvtier_discover"):
            observation = watch(found.pages, settings.metrics_interval)
    site = _describe(found, settings, observation)
    # Reading took a while.
    require_replaceable(path)
    with about("kvtier_site_file"):
        changed = write_files(path.parent, {path.name: site.text(found.name)}, check_mode)
    shown = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
    again = f"run discover again with {words.series(site.open_names)}. Then: " if site.open_names else ""
    lines = [
        f"{'Would write' if check_mode else 'Wrote'} {shown}, which says where each of these comes from:",
        *(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in site.variables.items()),
        *(f"Not learned. {each}" for each in site.not_learned),
        f"Next: {again}make assess ARGS={shlex.quote('-e ' + shlex.quote(f'@{shown}'))}",
    ]
    return {"changed": bool(changed), "site": site.variables, "unknown": site.not_learned, "lines": lines}
