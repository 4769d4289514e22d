"""An observation as the settings of a workload, with what the metrics left open."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..._runtime.common import words
from ..settings.definitions import PREFIX, Settings
from ..settings.sizing import MAX_CONCURRENCY
from ..trace.load import Load
from ..trace.synthetic import Figures
from .figures import FEWEST_REQUESTS
from .fit import Fit, fit_workload
from .observation import Observation
from .traffic import Traffic, traffic_of

# Past these, the best fit is one guess among many.
_WIDE_SESSIONS, _WIDE_SHARE, _POOR_FIT = 3, 0.15, 0.05


@dataclass(frozen=True)
class FittedWorkload:
    traffic: Traffic
    # None unless the window is a stretch of known length. An average since the start takes in the nights.
    sessions: int | None
    is_reuse_known: bool
    variables: dict[str, Any]
    summary: list[str]
    unknown: list[str]


def _summary(seen: Traffic, fit: Fit, sessions: int | None) -> list[str]:
    answers = f", and answers {seen.output_tokens:,.0f}" if seen.output_tokens else ""
    rate = f" There were {words.figure(seen.requests_per_second or 0)} requests a second." if sessions else ""
    lines = [f"Prompts had {seen.prompt_tokens:,.0f} tokens on average{answers}.{rate}"]
    if fit.reusable_share:
        best, least, most = map(words.percent, fit.reusable_share)
        lines.append(
            f"In the fitted workload, {best} of prompt tokens could be reused ({least} to {most} fit about as well). "
            f"The GPU cache serves {words.percent(fit.gpu_hit_ratio or 0)}, where "
            f"{words.percent(seen.gpu_hit_ratio or 0)} was observed."
        )
    if sessions and fit.sessions:
        lines.append(
            f"That is about {words.plural(sessions, 'concurrent session')} ({fit.sessions[1]:,} to "
            f"{fit.sessions[2]:,} fit about as well)."
        )
    return lines


def _is_reuse_known(fit: Fit) -> bool:
    return fit.reusable_share is not None and fit.reusable_share[2] - fit.reusable_share[1] <= _WIDE_SHARE


def _unknown(seen: Traffic, fit: Fit, sessions: int | None, typed: dict[str, object]) -> list[str]:
    unknown = []
    if not fit.reusable_share:
        unknown.append(
            "How much of a prompt is reused, so the preset decides. That needs prefix caching, and "
            "vllm:prompt_tokens_by_source_total."
        )
    elif not _is_reuse_known(fit):
        unknown.append(
            "How much of a prompt is reused, which decides whether offload pays: these metrics cannot tell an evicted "
            "prompt from a new one. A history with quiet and busy hours can, and so can import_trace."
        )
    if not sessions or not fit.sessions:
        unknown.append("The load: give a Prometheus in kvtier_metrics, or read the service while it is busy.")
    elif "pause" not in typed and fit.sessions[2] > _WIDE_SESSIONS * fit.sessions[1]:
        unknown.append(
            f"The pause between turns, and so the number of sessions: {words.duration(fit.figures.pause or 0)} is "
            "little more than a guess. Give kvtier_synthetic_pause, or use import_trace."
        )
    if fit.gpu_hit_ratio is not None and abs(fit.gpu_hit_ratio - (seen.gpu_hit_ratio or 0)) > _POOR_FIT:
        unknown.append("A workload that gives the observed hit ratio: no synthetic one does. Use import_trace.")
    if fit.reusable_share and seen.engines > 1.5:
        unknown.append(
            "Whether a conversation returns to its replica: the fit assumes so. If it does not, more could be reused."
        )
    gaps = {
        "the answers' length": seen.output_tokens,
        "the spread of the prompts' lengths": seen.prompts,
        "the requests' latency": seen.latency_seconds,
        "the GPU cache's size": seen.room_tokens,
    }
    if absent := [what for what, known in gaps.items() if not known]:
        unknown.append(f"From these metrics: {words.series(absent)}. Keep all of vLLM's series.")
    return unknown


def logged_workload(observation: Observation, load: Load | None) -> FittedWorkload | None:
    """Where a log gives the workload, only its sessions are sought: as many as send the observed rate."""
    seen = traffic_of(observation.windows)
    if seen.requests < FEWEST_REQUESTS or not all(each.before for each in observation.windows):
        return None
    if not (load and load.peak_requests_per_second and seen.requests_per_second):
        return None
    sessions = max(1, round(load.peak_sessions * seen.requests_per_second / load.peak_requests_per_second))
    return FittedWorkload(seen, sessions, False, {}, [], [])


def fitted_workload(observation: Observation, settings: Settings, max_context: int | None) -> FittedWorkload | None:
    """None if there were too few requests."""
    seen = traffic_of(observation.windows)
    if seen.requests < FEWEST_REQUESTS:
        return None
    given = {name: getattr(settings, f"synthetic_{name}") for name in Figures._fields}
    typed = {name: value for name, value in given.items() if value is not None}
    # Only a play knows whether the default preset was asked for.
    if not settings.play.unset or "synthetic_preset" in settings.play.unset:
        del typed["preset"]
    hours = [traffic_of(windows) for _start, windows in observation.hours]
    fit = fit_workload(seen, hours, settings.seed, max_context, typed)
    sessions = fit.sessions[0] if fit.sessions and all(each.before for each in observation.windows) else None
    variables = {f"{PREFIX}synthetic_{name}": each for name, each in fit.figures._asdict().items() if each is not None}
    if sessions:
        variables["kvtier_concurrency"] = min(sessions, MAX_CONCURRENCY)
    return FittedWorkload(
        seen,
        sessions,
        _is_reuse_known(fit),
        variables,
        _summary(seen, fit, sessions),
        _unknown(seen, fit, sessions, typed),
    )
