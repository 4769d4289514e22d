"""What a service's metrics show, whether they come from Prometheus, a saved query or the replicas' own pages."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ..._runtime.common import words
from ..._runtime.common.errors import UserError, about
from ..reading import json_records, open_text, read_text
from ..settings.definitions import Settings
from ..settings.traffic import is_url
from .figures import Window, window_between
from .history import History
from .range_query import ADVICE, DETAIL, OUTLINE, Matrix, Prometheus
from .scrape import Scrape, fetch_scrape, lacking, parse
from .web import Client

_DEFAULT_INTERVAL_SECONDS = 30
_DAY = 86400
# Prometheus looks this far back for a sample, so no replica falls between two steps.
_STEP_SECONDS = 300
_PEAK_STEPS = 140


@dataclass(frozen=True)
class Observation:
    # One for each replica: at the peak, or as it was scraped.
    windows: list[Window]
    # The rest needs a history.
    peak: tuple[float, float] | None = None
    hours: list[tuple[float, list[Window]]] = field(default_factory=list)
    searched_seconds: float = 0
    at_the_end: list[Window] = field(default_factory=list)
    # Series without which a sign of pressure could be missed.
    missing: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def latest(self) -> list[Window]:
        """The replicas that were there last."""
        return self.at_the_end or self.windows

    @property
    def period(self) -> str:
        start = self.peak[0] if self.peak else self.windows[0].before and self.windows[0].before.time
        seconds = self.peak[1] - self.peak[0] if self.peak else self.windows[0].seconds or 0
        return words.hours(seconds) + (f" from {moment(start)}" if start else "")


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M} UTC"


def _history(matrix: Matrix, source: str, fix: str) -> History:
    names = {name for name, _labels in matrix.pieces}
    chosen = f" for that {words.series(list(matrix.wanted))}" if matrix.wanted else ""
    if "prompt_tokens_total" not in names:
        raise UserError(f"{source} has no vllm:prompt_tokens_total{chosen}. {fix}")
    if names.isdisjoint(("request_success_total", "time_to_first_token_seconds_count")):
        raise UserError(f"{source} has no vllm:request_success_total{chosen}. {fix}")
    with about(source):
        return History(matrix)


def _at_the_peak(outline: History, detail: History, source: str, is_partial: bool) -> Observation:
    if not (windows := detail.windows(*(peak := detail.peak()))):
        raise UserError(f"{source} has only one sample of each series. Give a longer range, or a shorter step.")
    names = {*detail.names, "time_to_first_token_seconds_count"}
    notes = ["Prometheus warned about its answer, which may lack some replicas or hours."] if is_partial else []
    latest = outline.windows(outline.end - 1, outline.end)
    searched = max(outline.end, detail.end) - min(outline.start, detail.start)
    return Observation(windows, peak, list(outline.hours()), searched, latest, lacking(names), notes)


def _asked(server: Prometheus, wanted: Mapping[str, str], days: float) -> Observation:
    """A few series a day at a time, which spares the server; and then all of them, for the peak alone."""
    now, coarse, fine = int(time.time()), Matrix(wanted), Matrix(wanted)
    first = now - _STEP_SECONDS * max(1, round(days * _DAY / _STEP_SECONDS))
    for day in range(first, now, _DAY):
        server.read(coarse, OUTLINE, day, min(now, day + _DAY), _STEP_SECONDS)
    fix = "Check that it scrapes vLLM, and check kvtier_metrics_labels and kvtier_metrics_days."
    outline = _history(coarse, server.url, fix)
    start, end = outline.peak()
    start, end = max(first, start - _STEP_SECONDS), min(now, end + _STEP_SECONDS)
    server.read(fine, DETAIL, start, end, max(1, (end - start) // _PEAK_STEPS))
    return _at_the_peak(outline, _history(fine, server.url, fix), server.url, coarse.is_partial or fine.is_partial)


def _saved(paths: Sequence[str], wanted: Mapping[str, str]) -> Observation:
    matrix, source = Matrix(wanted), words.series(paths)
    for path in paths:
        for place, answer in json_records(Path(path)):
            matrix.add(answer, place)
    history = _history(matrix, source, ADVICE)
    return _at_the_peak(history, history, source, matrix.is_partial)


def _is_json(path: str) -> bool:
    with open_text(Path(path)) as stream:
        return bool(re.search(r'\A\s*[{[]|"(resultType|metric)"\s*:', stream.read(4096)))


def _page(path: str) -> Scrape:
    return parse(read_text(Path(path)), path)


def watch(readers: Mapping[str, Callable[[], Scrape]], interval: float | None) -> Observation:
    """Reads each replica twice, or once if it is a saved copy or the interval is 0."""
    first = {source: read() for source, read in readers.items()}
    live = [source for source, scrape in first.items() if scrape.time and interval != 0]
    if live:
        time.sleep(interval or _DEFAULT_INTERVAL_SECONDS)
    last = first | {source: readers[source]() for source in live}
    return Observation([window_between(each, first[each] if each in live else None, last[each], None) for each in last])


def _scraped(settings: Settings, sources: list[str], client: Client) -> Observation:
    readers = {each: partial(fetch_scrape, each, client) if is_url(each) else partial(_page, each) for each in sources}
    if not (saved := settings.metrics_before):
        return watch(readers, settings.metrics_interval)
    if len(saved) != len(sources):
        raise UserError(
            f"it names {len(sources)}, and kvtier_metrics_before {words.plural(len(saved), 'file')}. Give one for "
            "each, in the same order."
        )
    with about("kvtier_metrics_before"):
        earlier = list(map(_page, saved))
    pairs = zip(sources, earlier)
    return Observation([window_between(each, old, readers[each](), settings.metrics_interval) for each, old in pairs])


def observe(
    settings: Settings, token: str | None, service: Mapping[str, str] | None = None, namespace: str | None = None
) -> Observation:
    """`service` has patterns for the labels of the service that is meant. A label that the user gives wins."""
    if not (sources := settings.metrics):
        raise UserError(
            "kvtier_metrics is not set. Give the URL of a Prometheus or of each replica's /metrics, or saved copies."
        )
    client, labels = Client(token, settings.metrics_ca), settings.metrics_labels
    wanted = {**(service or {}), **{label: re.escape(value) for label, value in labels.items()}}
    with about("kvtier_metrics"):
        urls = [each for each in sources if is_url(each) and not each.rstrip("/").endswith("/metrics")]
        candidates = (Prometheus(url, client, labels.get("namespace", namespace)) for url in urls)
        servers = [server for server in candidates if server.answers()]
        queries = [each for each in sources if not is_url(each) and _is_json(each)]
        if not (servers or queries):
            return _scraped(settings, sources, client)
        if settings.metrics_before or len(sources) > (1 if servers else len(queries)):
            raise UserError(
                "give one Prometheus, or saved range queries, or the replicas' own pages. Only the last go with "
                "kvtier_metrics_before."
            )
        return _asked(servers[0], wanted, settings.metrics_days) if servers else _saved(queries, wanted)
