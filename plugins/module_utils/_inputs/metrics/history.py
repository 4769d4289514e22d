"""One service's series over time, with each replica counted once and its restarts made good."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from ..._runtime.common.errors import UserError
from ..._runtime.common.values import shown
from .figures import Window
from .range_query import GAUGES, INFOS, Matrix
from .scrape import Scrape

if TYPE_CHECKING:
    from .range_query import Floats

HOUR = 3600
_TOKENS = ("prompt_tokens_total", "generation_tokens_total")
# vLLM's own labels. The rest say who scraped it, and where.
_OWN = ("engine", "le", "source", "reason", "finished_reason", "tier", "model_name")
_SERVICE = ("cluster", "namespace", "llm_isvc_name", "model_name")
_POD = ("exported_pod", "pod", "kubernetes_pod_name", "exported_instance")


class Series(NamedTuple):
    name: str
    labels: dict[str, str]
    times: Floats
    values: Floats

    def at(self, times: Floats | list[float]) -> Floats:
        import numpy as np

        return np.interp(times, self.times, self.values)


def _counter(copies: list[Series]) -> Series:
    """From zero, and through restarts. Where two scrapers saw the same time, the one that saw more counts."""
    import numpy as np

    parts, covered = [], list[tuple[float, float]]()
    for _name, _labels, times, values in sorted(copies, key=lambda each: -len(each.times)):
        gains = np.diff(values)
        steps = np.column_stack((times[:-1], times[1:], np.where(gains < 0, values[1:], gains)))
        for first, last in covered:
            middles = steps[:, :2].mean(axis=1)
            steps = steps[(middles < first) | (middles > last)]
        parts += [steps, np.array([[times[0], times[0], 0]])]
        covered.append((times[0], times[-1]))
    steps = np.concatenate(parts)
    steps = steps[np.lexsort((steps[:, 1], steps[:, 0]))]
    totals = np.cumsum(steps[:, 2])
    values = np.column_stack((totals - steps[:, 2], totals)).ravel()
    times, kept = np.unique(np.maximum.accumulate(steps[:, :2].ravel()), return_index=True)
    return copies[0]._replace(times=times, values=values[kept])


def _in_order(name: str, labels: dict[str, str], pieces: list[Floats]) -> Series:
    import numpy as np

    rows = np.concatenate(pieces)
    times, kept = np.unique(rows[:, 0], return_index=True)
    return Series(name, labels, times, rows[kept, 1])


def _require_one_service(labelled: list[dict[str, str]]) -> None:
    for label in reversed(_SERVICE):
        if len(found := sorted({labels[label] for labels in labelled if label in labels})) > 1:
            raise UserError(
                f"it holds several services, whose {label} is {', '.join(map(shown, found[:8]))}. Choose one, as in "
                f"kvtier_metrics_labels={label}=NAME."
            )


def _replica(labels: Mapping[str, str], pods: Mapping[str, str]) -> str:
    instance = labels.get("instance", "")
    return next((labels[key] for key in _POD if key in labels), pods.get(instance, instance))


class History:
    def __init__(self, matrix: Matrix) -> None:
        import numpy as np

        found = [_in_order(name, dict(labels), pieces) for (name, labels), pieces in matrix.pieces.items()]
        _require_one_service([each.labels for each in found])
        # One scraper may know a replica only by its address.
        pods = {each.labels["instance"]: _replica(each.labels, {}) for each in found if _has_pod(each.labels)}
        copies = defaultdict(list)
        for each in found:
            own = {key: value for key, value in each.labels.items() if key in _OWN}
            others = ",".join(sorted(value for key, value in each.labels.items() if key and key not in _OWN))
            replica = _replica(each.labels, pods) or ("" if each.name in INFOS else others) or "the service"
            kept = each if each.name in INFOS else each._replace(labels=own)
            copies[replica, each.name, frozenset(own.items())].append(kept)
        # For each replica: its series, each as all the copies that are kept of it.
        self._replicas: dict[str, list[list[Series]]] = defaultdict(list)
        for (replica, name, _own), group in copies.items():
            self._replicas[replica].append(group if name in (*GAUGES, *INFOS) else [_counter(group)])
        self.names = {each.name for each in found}
        self._tokens = [each[0] for series in self._replicas.values() for each in series if each[0].name in _TOKENS]
        self._times = np.unique(np.concatenate([each.times for each in self._tokens]))
        self.start, self.end = float(self._times[0]), float(self._times[-1])
        # A query with longer steps cannot tell one hour from the next.
        self._period = max(HOUR, float(np.median(np.diff(self._times))) if len(self._times) > 1 else 0)

    def _tokens_by(self, times: Floats) -> Floats:
        import numpy as np

        return np.asarray(np.sum([each.at(times) for each in self._tokens], axis=0))

    def peak(self) -> tuple[float, float]:
        """The hour with the most tokens, less any idle time at its ends."""
        times = self._times
        starts = times[times <= max(self.start, self.end - self._period)]
        gains = self._tokens_by(starts + self._period) - self._tokens_by(starts)
        # Of equals, the latest is the most like today.
        start = float(starts[len(starts) - 1 - gains[::-1].argmax()])
        within = times[(times >= start) & (times <= start + self._period)]
        totals = self._tokens_by(within)
        if totals[0] == totals[-1]:
            return start, min(self.end, start + self._period)
        return float(within[totals == totals[0]][-1]), float(within[totals == totals[-1]][0])

    def hours(self) -> Iterator[tuple[float, list[Window]]]:
        """Each that has a replica, with its start."""
        end = self.end
        while end > self.start:
            start = max(self.start, end - self._period)
            if windows := self.windows(start, end):
                yield start, windows
            # Saved queries may lie years apart.
            end = min(start, float(self._times[self._times < end][-1]))

    def windows(self, start: float, end: float) -> list[Window]:
        """One for each replica that was there. Its counters start from zero."""
        found = (_window(replica, series, start, end) for replica, series in sorted(self._replicas.items()))
        return [window for window in found if window]


def _has_pod(labels: Mapping[str, str]) -> bool:
    return "instance" in labels and "pod" in labels


def _window(replica: str, series: list[list[Series]], start: float, end: float) -> Window | None:
    times = [each[0].times for each in series if each[0].name == _TOKENS[0]]
    seconds = max((min(end, each[-1]) - max(start, each[0]) for each in times), default=0)
    if seconds <= 0:
        return None
    after, moments = Scrape(defaultdict(list), end), dict[float, Scrape]()
    present = ([each for each in copies if each.times[0] <= end and each.times[-1] >= start] for copies in series)
    for copies in filter(None, present):
        name, labels = copies[0].name, copies[0].labels
        if name in INFOS:
            # A restart may have changed it. The one that held for longest counts.
            longest = max(copies, key=lambda each: min(end, each.times[-1]) - max(start, each.times[0]))
            after.samples[name].append((longest.labels, 1))
        elif name in GAUGES:
            spans = ((each, slice(*each.times.searchsorted([start, end + 1e-3]))) for each in copies)
            seen = {time: value for each, span in spans for time, value in zip(each.times[span], each.values[span])}
            for time, value in seen.items():
                moments.setdefault(time, Scrape(defaultdict(list), time)).samples[name].append((labels, float(value)))
        else:
            first, last = copies[0].at([start, end])
            after.samples[name].append((labels, float(last - first)))
    return Window(replica, after, Scrape({}, start), float(seconds), tuple(moments.values()))
