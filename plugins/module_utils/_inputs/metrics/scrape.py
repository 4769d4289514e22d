"""One reading of a vLLM server's /metrics."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from math import isfinite
from urllib.parse import urlsplit

from ..._runtime.common.errors import UserError
from .web import Client

# On a page that was cut or filtered, a missing one would read as zero. An older name follows the present one.
_NEEDED = (
    ("prompt_tokens_total",),
    ("generation_tokens_total",),
    ("num_preemptions_total",),
    ("num_requests_running",),
    ("num_requests_waiting",),
    ("time_to_first_token_seconds_count",),
    ("kv_cache_usage_perc", "gpu_cache_usage_perc"),
)


def lacking(names: Collection[str]) -> list[str]:
    return [f"vllm:{needed[0]}" for needed in _NEEDED if not any(name in names for name in needed)]


@dataclass(frozen=True)
class Scrape:
    # By name, without the prefix `vllm:`.
    samples: dict[str, list[tuple[dict[str, str], float]]]
    # A saved copy does not say when it was taken.
    time: float | None

    def total(self, name: str, **labels: str) -> float | None:
        found = [value for has, value in self.samples.get(name, ()) if labels.items() <= has.items()]
        return sum(found) if found else None

    def by_engine(self, name: str) -> dict[str, float]:
        return {labels.get("engine", ""): value for labels, value in self.samples.get(name, ())}

    def labels(self, name: str) -> list[dict[str, str]]:
        return [labels for labels, _value in self.samples.get(name, ())]

    @property
    def started(self) -> float | None:
        """When the counters began at zero."""
        found = self.samples.get("prompt_tokens_created") or self.samples.get("process_start_time_seconds", [])
        return min((value for _labels, value in found), default=None)


def parse(content: str, source: str, taken: float | None = None) -> Scrape:
    from prometheus_client.parser import text_string_to_metric_families

    samples = defaultdict(list)
    seen = set()
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip().startswith(("vllm:", "process_start_time_seconds")):
            continue
        try:
            (sample,) = next(iter(text_string_to_metric_families(line))).samples
        except (ValueError, IndexError, StopIteration):
            raise UserError(f"{source}, line {number}: this sample is cut short or malformed. Save it again.") from None
        if (series := (sample.name, *sorted(sample.labels.items()))) in seen:
            raise UserError(f"{source}, line {number}: a second scrape starts here. Keep each in a file of its own.")
        seen.add(series)
        if isfinite(sample.value):
            samples[sample.name.removeprefix("vllm:")].append((sample.labels, sample.value))
    scrape = Scrape(dict(samples), taken)
    if missing := lacking(samples):
        raise UserError(f"{source} has no {missing[0]}. Give the whole /metrics page of vLLM itself.")
    if len(scrape.by_engine("prompt_tokens_total")) < len(samples["prompt_tokens_total"]):
        raise UserError(f"{source} mixes the metrics of several replicas. Give each one's own /metrics page.")
    return scrape


def fetch_scrape(url: str, client: Client) -> Scrape:
    page = client.get(url if urlsplit(url).path.strip("/") else url.rstrip("/") + "/metrics")
    return parse(page, url, time.time())
