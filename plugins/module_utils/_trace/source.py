"""The workload that a run's settings name."""

from __future__ import annotations

from pathlib import Path

from .._common.errors import about
from .._settings.setting import Settings
from .reader import read_trace
from .synthetic import synthetic_workload
from .workload import Workload


def workload_for(settings: Settings, max_context: int) -> Workload:
    with about("kvtier_trace"):
        if settings["trace"]:
            return read_trace(Path(settings["trace"]), max_context, settings["max_pause"])
        return synthetic_workload(settings["seed"], max_context, settings["max_pause"])
