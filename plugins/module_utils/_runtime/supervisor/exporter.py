"""One metrics page for a host's service: every replica's own, and its tiers'. It opens no cached block.

The servers can so stay on loopback. It reads the service's folder at each scrape, and follows any change of it.
"""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._tier import series
from .._tier.exporter import PROBE_SECONDS, WATCHED_SECONDS, Probe, serve_pages
from .._tier.status import Status
from .folders import JOB_SPEC, LASTING, read
from .groups import page
from .tiers import Tier, tiers_of

HOST_LABEL, REPLICA_LABEL = "inference_host", "replica"
REPLICA_UP = series.Series("kv_tier_replica_up", "gauge", "Whether the replica gave its metrics.")
_VLLM_LINE = re.compile(r"(# (?:HELP|TYPE) )?(vllm:\w+)(\{)?(.*)")


def merged(pages: Mapping[str, str]) -> Iterator[str]:
    """vLLM's lines of each page, with the labels that are its key. The lines of a metric must stay together."""
    families: dict[str, dict[str, None]] = defaultdict(dict)
    for labels, text in pages.items():
        family = ""
        for line in filter(None, map(_VLLM_LINE.fullmatch, text.split("\n"))):
            comment, name, brace, rest = line.groups()
            family = name if comment else family
            sample = f"{name}{{{labels},{rest}" if brace else f"{name}{{{labels}}}{rest}"
            families[family][line[0] if comment else sample] = None
    return (line for lines in families.values() for line in lines)


def _file_bytes(root: str) -> int | None:
    blocks = (
        Path(folder, name) for folder, _folders, names in os.walk(root) for name in names if name.endswith(".bin")
    )
    try:
        return next((size for size in (block.stat().st_size for block in blocks) if size and not size % 512), None)
    except OSError:
        return None


class Exporter:
    def __init__(self, job_spec: Mapping[str, Any]) -> None:
        self._folder = Path(job_spec["folder"])
        self._labels = f'{HOST_LABEL}="{job_spec["host"]}",{series.SERVICE_LABEL}="{self._folder.name}"'
        # By the first replica's directory, which changes with the size of the files.
        self._probes: dict[str, Probe] = {}
        self._watched_until = 0.0

    def tick(self) -> None:
        """Not while the service is stopped, since a purge must find its directories empty."""
        for tier in tiers_of(self._folder) if (self._folder / LASTING).exists() else ():
            if tier.root not in self._probes and (file_bytes := _file_bytes(tier.root)):
                self._probes[tier.root] = Probe(Path(tier.cache), file_bytes)
            if probe := self._probes.get(tier.root):
                probe.tick(time.monotonic() < self._watched_until)

    def _samples(self, metric: series.Series, tier: Tier, statuses: list[Status]) -> Iterator[str]:
        labels, probe = f'{self._labels},{series.TIER_LABEL}="{tier.name}"', self._probes.get(tier.root)
        if probe and metric is series.PROBE_READ:
            yield from series.histogram(metric, labels, series.PROBE_BUCKETS, probe.counts, probe.seconds)
        elif probe and metric in (gauges := probe.gauges()):
            yield f"{metric.name}{{{labels}}} {gauges[metric]}"
        for replica, status in enumerate(statuses):
            yield from status.samples(metric, f'{labels},{REPLICA_LABEL}="{replica}"')

    def metrics(self) -> str:
        self._watched_until = time.monotonic() + WATCHED_SECONDS
        urls = [f"{each['url']}/metrics" for each in read(self._folder / JOB_SPEC)["processes"]]
        with ThreadPoolExecutor(len(urls)) as pool:
            pages = {f'{self._labels},{REPLICA_LABEL}="{n}"': text for n, text in enumerate(pool.map(page, urls))}
        tiers = [(tier, tier.statuses()) for tier in tiers_of(self._folder)]
        own = {
            metric: [line for each in tiers for line in self._samples(metric, *each)]
            for metric in (*series.ALL, *series.EVICTING)
        }
        own[REPLICA_UP] = [f"{REPLICA_UP.name}{{{labels}}} {int(bool(text))}" for labels, text in pages.items()]
        lines = list(merged({labels: text or "" for labels, text in pages.items()}))
        for metric, samples in (each for each in own.items() if each[1]):
            lines += [f"# HELP {metric.name} {metric.help}", f"# TYPE {metric.name} {metric.kind}", *samples]
        return "\n".join(lines) + "\n"


def main() -> None:
    job_spec = json.loads(sys.argv[1])
    exporter = Exporter(job_spec)
    serve_pages({"/metrics": exporter.metrics, "/health": lambda: ""}, job_spec["address"], job_spec["port"])
    while True:
        exporter.tick()
        time.sleep(PROBE_SECONDS)


if __name__ == "__main__":
    main()
