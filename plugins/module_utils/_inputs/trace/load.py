"""How busy a site was over the time of its log."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from math import ceil

from ..typed import Amount, Count

HOUR = 3600
_MOST_POINTS = 400
_STEPS = (10, 60, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 24 * HOUR)
# The year 2001. Smaller times count from something else than 1970.
_EARLIEST_DATE = 1e9


@dataclass(frozen=True)
class Load:
    step_seconds: Amount
    # Of the first request, in UTC. None if the log's times are not dates.
    start: str | None
    # The means of each step. A session is open from its first request to its last answer.
    sessions: list[Amount]
    requests_per_second: list[Amount]
    # The hour with the most requests, or all of a shorter log.
    peak_start_seconds: Amount
    # As many of the trace's sessions as send the peak's rate, by Little's law.
    peak_sessions: Count
    peak_requests_per_second: Amount

    @property
    def seconds(self) -> float:
        """To the nearest step."""
        return self.step_seconds * len(self.sessions)

    def with_shorter_pauses(self, seconds_per_request: float) -> Load:
        """Fewer sessions then send the same rate."""
        peak = max(1, round(self.peak_sessions - seconds_per_request * self.peak_requests_per_second))
        return replace(self, peak_sessions=peak, sessions=[each * peak / self.peak_sessions for each in self.sessions])


def load_of(times: Sequence[float], sessions: Sequence[tuple[float, float]]) -> Load:
    """From each request's arrival, and each session's start and end."""
    import numpy as np

    began = min(times)
    arrivals = np.sort(np.array(times)) - began
    opened, closed = (np.sort(edge) - began for edge in np.array(sessions).T)
    span = max(1.0, float(closed[-1]))
    longest = _STEPS[-1] * ceil(span / _MOST_POINTS / _STEPS[-1])
    step = next((each for each in _STEPS if span <= each * _MOST_POINTS), longest)
    # A last step that is mostly past the log's end would show noise, so the one before takes it in.
    edges = np.append(np.arange(max(1, round(span / step))) * step, span)
    open_seconds = [float(np.minimum(closed, edge).sum() - np.minimum(opened, edge).sum()) for edge in edges]
    window = min(HOUR, span)
    starts = np.minimum(arrivals, span - window)
    within = arrivals.searchsorted(starts + window, side="right") - arrivals.searchsorted(starts)
    rate = int(within.max()) / window
    is_dated = began >= _EARLIEST_DATE
    return Load(
        step_seconds=step,
        start=datetime.fromtimestamp(began, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ") if is_dated else None,
        sessions=(np.diff(open_seconds) / np.diff(edges)).clip(0).round(3).tolist(),
        requests_per_second=(np.histogram(arrivals, edges)[0] / np.diff(edges)).round(6).tolist(),
        peak_start_seconds=round(float(starts[within.argmax()]), 3),
        peak_sessions=max(1, round(rate * open_seconds[-1] / len(arrivals))),
        peak_requests_per_second=rate,
    )
