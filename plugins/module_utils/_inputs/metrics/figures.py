"""What one replica did in a window of time, or since it started.

vLLM counts prefix_cache_queries_total and prefix_cache_hits_total again at every step for which a request waits, so
neither is used. kv_cache_usage_perc counts only the blocks of running requests, so a low one proves nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from statistics import fmean

from ..._runtime.common.vllm import PROMPT_SOURCES
from .scrape import Scrape

FEWEST_REQUESTS = 20
_REQUESTS = "time_to_first_token_seconds_count"


@dataclass(frozen=True)
class Window:
    source: str
    after: Scrape
    # None for the totals since it started.
    before: Scrape | None
    seconds: float | None
    # The scrapes whose gauges count.
    moments: tuple[Scrape, ...]
    notes: tuple[str, ...] = ()

    def gain(self, name: str, **labels: str) -> float:
        return (self.after.total(name, **labels) or 0) - ((self.before and self.before.total(name, **labels)) or 0)

    @property
    def requests(self) -> float:
        return self.gain(_REQUESTS if _REQUESTS in self.after.samples else "request_success_total")

    @property
    def tokens_by_source(self) -> dict[str, float]:
        name = "prompt_tokens_by_source_total"
        # With one source missing, the others would pass for the whole.
        is_whole = all(self.after.total(name, source=source) is not None for source in PROMPT_SOURCES.values())
        return {ours: self.gain(name, source=source) * is_whole for ours, source in PROMPT_SOURCES.items()}

    @property
    def prefix_caching(self) -> bool:
        return not self.after.total("cache_config_info", enable_prefix_caching="False")

    @property
    def presence(self) -> float:
        """In a history, a replica may have been there for only a share of the window."""
        start, end = self.before and self.before.time, self.after.time
        return self.seconds / (end - start) if self.seconds and start and end else 1.0

    @property
    def mean_usage(self) -> float:
        return fmean([used for moment in self.moments for used, _demand in _loads(moment)] or [0.0])


@dataclass(frozen=True)
class Figures:
    # `interval` or `since_start`.
    window: str
    seconds: float | None
    requests: int
    prompt_tokens: int
    prompt_share: dict[str, float] | None
    preemptions: int
    mean_queue_seconds: float | None
    prefix_caching: bool
    gpu_cache_tokens: int | None
    # Of the fullest engine, in the fullest tenth of the scrapes: the share that running requests held, and the share
    # that they and the waiting ones would need together.
    gpu_cache_usage: float
    gpu_cache_demand: float
    # How often new tokens filled the room that running requests leave, and so how long an idle prefix lasts.
    turnovers: float | None
    prefix_lifetime_seconds: float | None


def cache_tokens(scrape: Scrape) -> int | None:
    """Of all its engines."""
    total = 0
    for labels in scrape.labels("cache_config_info"):
        stated, blocks, block = (
            labels.get(key, "") for key in ("kv_cache_size_tokens", "num_gpu_blocks", "block_size")
        )
        if stated.isdecimal():
            total += int(stated)
        elif blocks.isdecimal() and block.isdecimal():
            total += int(blocks) * int(block)
    return total or None


def _loads(scrape: Scrape) -> list[tuple[float, float]]:
    """Each engine's usage and demand. A waiting request is taken to be as large as a running one."""
    running, waiting = scrape.by_engine("num_requests_running"), scrape.by_engine("num_requests_waiting")
    usage = scrape.by_engine("kv_cache_usage_perc") or scrape.by_engine("gpu_cache_usage_perc")
    loads = []
    for engine, used in usage.items():
        # Deferred requests wait for a tier, not for room.
        queued = waiting.get(engine, 0) - (
            scrape.total("num_requests_waiting_by_reason", engine=engine, reason="deferred") or 0
        )
        loads.append((used, used * (1 + queued / max(1, running.get(engine, 0)))))
    return loads


def _unusable(before: Scrape, after: Scrape) -> str | None:
    """Why the difference of two scrapes says nothing, if so."""
    requests = (after.total(_REQUESTS) or 0) - (before.total(_REQUESTS) or 0)
    tokens = (after.total("prompt_tokens_total") or 0) - (before.total("prompt_tokens_total") or 0)
    if before.started != after.started or min(requests, tokens) < 0:
        return "The server restarted between the scrapes, they reached different replicas, or they are swapped"
    return f"Fewer than {FEWEST_REQUESTS} requests came between the scrapes" if requests < FEWEST_REQUESTS else None


def window_between(source: str, before: Scrape | None, after: Scrape, seconds: float | None) -> Window:
    obstacle = before and _unusable(before, after)
    if before and not obstacle:
        seconds = after.time - before.time if before.time and after.time else seconds
        return Window(source, after, before, seconds, (before, after))
    age = after.time - after.started if after.time and after.started and after.time > after.started else None
    notes = (f"{obstacle}, so the figures are totals since the server started.",) if obstacle else ()
    return Window(source, after, None, age, (after,), notes)


def figures(window: Window) -> Figures:
    gain, seconds, tokens = window.gain, window.seconds, window.tokens_by_source
    counted, prompt_tokens = sum(tokens.values()), gain("prompt_tokens_total")
    fullest = [tuple(map(max, zip(*loads))) for loads in map(_loads, window.moments) if loads] or [(0.0, 0.0)]
    # Over days, some scrape always meets a burst.
    usage, demand = (sorted(shares)[ceil(0.9 * len(shares)) - 1] for shares in zip(*fullest))
    capacity, turnovers = cache_tokens(window.after), None
    if capacity and (counted or not prompt_tokens):
        written = prompt_tokens - tokens["gpu"] + gain("generation_tokens_total")
        turnovers = written / max(1.0, capacity * (1 - usage))
    queued = gain("request_queue_time_seconds_count")
    return Figures(
        window="interval" if window.before else "since_start",
        seconds=seconds,
        requests=round(window.requests),
        prompt_tokens=round(prompt_tokens),
        prompt_share={name: amount / counted for name, amount in tokens.items()} if counted else None,
        preemptions=round(gain("num_preemptions_total")),
        mean_queue_seconds=gain("request_queue_time_seconds_sum") / queued if queued else None,
        prefix_caching=window.prefix_caching,
        gpu_cache_tokens=capacity,
        gpu_cache_usage=usage,
        gpu_cache_demand=demand,
        turnovers=turnovers,
        prefix_lifetime_seconds=seconds / turnovers if seconds and turnovers else None,
    )
