"""The quickest check: is a running service's KV cache under pressure at all?"""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .._inputs.metrics.figures import FEWEST_REQUESTS, Figures, Window, figures
from .._inputs.metrics.observation import Observation, moment, observe
from .._inputs.metrics.workload import fitted_workload
from .._inputs.settings.definitions import Settings
from .._runtime.common import words

_FULL = 0.9
_PREEMPTED_SHARE = 0.01
_RESTORED_SHARE = 0.05
_AMPLE_GPU_SHARE = 0.9
_AMPLE_LIFETIME_SECONDS = 1800
# The worst comes first, and decides for the service.
_HEADLINES = {
    "pressure": "The KV cache is under pressure, so offloading is worth assessing on your own trace.",
    "unclear": "These metrics do not settle whether the KV cache is under pressure.",
    "no_pressure": "The KV cache was not under pressure. If that was your busiest time, a tier has little to gain.",
}


def _signs(seen: Figures) -> list[str]:
    signs = []
    if seen.preemptions and seen.preemptions >= _PREEMPTED_SHARE * seen.requests:
        signs.append(f"Running requests lost their cache for lack of room {words.plural(seen.preemptions, 'time')}.")
    if seen.gpu_cache_usage >= _FULL:
        signs.append(f"Running requests alone held {words.percent(seen.gpu_cache_usage)} of the GPU cache.")
    elif seen.gpu_cache_demand >= 1:
        signs.append(
            f"Running and waiting requests needed about {words.percent(seen.gpu_cache_demand)} of the GPU cache."
        )
    # Among a few requests, the one with which `serve` proves a tier would be enough.
    if seen.requests >= FEWEST_REQUESTS and seen.prompt_share and seen.prompt_share["restored"] >= _RESTORED_SHARE:
        signs.append(
            f"{words.percent(seen.prompt_share['restored'])} of prompt tokens were not on the GPU, and came from a "
            "tier or another engine."
        )
    return signs


def judge(seen: Figures) -> tuple[str, list[str]]:
    lifetime = seen.prefix_lifetime_seconds
    if signs := _signs(seen):
        return "pressure", signs
    if not seen.prefix_caching:
        return "unclear", ["Prefix caching is off, so nothing is reused. Turn it on, and check again."]
    if seen.requests < FEWEST_REQUESTS:
        return "unclear", [f"It has served only {words.plural(seen.requests, 'request')}. Check again when it is busy."]
    if seen.prompt_share and seen.prompt_share["gpu"] >= _AMPLE_GPU_SHARE:
        return "no_pressure", ["The GPU cache already serves nearly all prompt tokens."]
    if seen.window == "since_start" and seen.turnovers is not None and seen.turnovers < 1:
        return "no_pressure", ["The GPU cache has not filled once since the server started."]
    # An average since the start takes in the nights, and says little of the busy hours.
    if seen.window == "interval" and lifetime and lifetime >= _AMPLE_LIFETIME_SECONDS:
        return "no_pressure", [f"An idle prefix stays on the GPU for about {lifetime / 60:,.0f} minutes."]
    if seen.window == "interval" and lifetime:
        loss = f"Conversations that pause for more than about {words.duration(lifetime)} lose their prefix."
    else:
        loss = "Two scrapes in a busy hour, with the time between them, would show how long a prefix lasts."
    return "unclear", [loss, "Metrics cannot tell an evicted prompt from a new one; import_trace and assess can."]


def _replica(window: Window, missing: list[str]) -> dict[str, Any]:
    seen, notes = figures(window), list(window.notes)
    if seen.prompt_tokens and not seen.prompt_share:
        notes.append("There is no count of prompt tokens by source, and the hit counters overcount waiting requests.")
    verdict, reasons = judge(seen)
    if missing and verdict != "pressure":
        verdict, reasons = "unclear", [f"Without {words.series(missing)}, a sign of pressure could be missed."]
    return {"source": window.source, "verdict": verdict, "reasons": reasons, "notes": notes, **asdict(seen)}


def _lines(replica: dict[str, Any], when: str) -> list[str]:
    window = when if replica["window"] == "interval" else "since it started"
    line = f"{replica['source']}: {words.plural(replica['requests'], 'request')} {window}."
    if share := replica["prompt_share"]:
        gpu, restored, computed = (words.percent(share[name]) for name in ("gpu", "restored", "computed"))
        line += f" Of their prompt tokens, {gpu} were on the GPU, {restored} restored and {computed} computed."
    return [line, *replica["reasons"], *replica["notes"]]


def _worst(replicas: list[dict[str, Any]]) -> str:
    return next(name for name in _HEADLINES if any(replica["verdict"] == name for replica in replicas))


def _over_days(observation: Observation, replicas: list[dict[str, Any]], settings: Settings) -> dict[str, Any]:
    """A server that thrashes gets through fewer tokens, so every hour is judged, and not only the peak."""
    signs = {start: [s for each in windows for s in _signs(figures(each))] for start, windows in observation.hours}
    pressed = {start: found for start, found in signs.items() if found}
    # A replica that came or went at the peak's edge says little.
    telling = [each for each in replicas if each["requests"] >= FEWEST_REQUESTS or each["verdict"] == "pressure"]
    at_the_peak = _worst(telling or replicas)
    verdict = "pressure" if pressed else at_the_peak
    lines = [
        _HEADLINES[verdict],
        f"In {words.span(observation.searched_seconds)} of history, the peak was the {observation.period}.",
        *(line for replica in replicas for line in _lines(replica, "at the peak")),
        *observation.notes,
    ]
    if len(signs) > 1:
        lines.append(f"It was under pressure in {len(pressed):,} of the {len(signs):,} periods that were judged.")
    if pressed and at_the_peak != "pressure":
        lines.append(f"The last began at {moment(max(pressed))}. {pressed[max(pressed)][0]}")
    if workload := fitted_workload(observation, settings, settings.max_context):
        command = " ".join(f"{name}={value}" for name, value in workload.variables.items())
        lines += [*workload.summary, *(f"Not learned. {each}" for each in workload.unknown)]
        lines.append(f"To assess that workload, add your model and GPU to: make assess {command}")
    return {
        "verdict": verdict,
        "lines": lines,
        "peak": dict(zip(("start", "end"), observation.peak or ())),
        "workload": workload.variables if workload else {},
    }


def check_pressure(settings: Settings, token: str | None = None) -> dict[str, Any]:
    observation = observe(settings, token)
    replicas = [_replica(window, observation.missing) for window in observation.windows]
    if observation.peak:
        return {"replicas": replicas, **_over_days(observation, replicas, settings)}
    verdict = _worst(replicas)
    lines = [_HEADLINES[verdict], *(line for replica in replicas for line in _lines(replica, "between the scrapes"))]
    return {"verdict": verdict, "replicas": replicas, "lines": lines, "workload": {}}
