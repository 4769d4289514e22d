"""A tier's entry in the results: its crossovers, their range, and what moves them."""

from __future__ import annotations

from statistics import median
from typing import Any

from .._common import words
from .._common.vllm import VLLM
from .._storage.figures import Storage
from .curves import Curve, Curves, through

# On an H100 host, real restores ran at 1.2 to 1.7 times fio's rate; a data-sheet prefill rate is no more certain.
UNCERTAINTY = 1.5
_SENSITIVITY = (0.5, 1 / UNCERTAINTY, 1.0, UNCERTAINTY, 2.0)
_PLOT_GROWTH = 2**0.25


def plotted(curves: Curves, curve: Curve | None, source: str = "") -> dict[str, Any] | None:
    if curve is None:
        return None
    return {
        "line": [[tokens, curve(tokens)] for tokens in curves.lengths(_PLOT_GROWTH)],
        "measured": [[tokens, median(samples)] for tokens, samples in curves.timings(source).items()],
    }


def _measured_range(curves: Curves, source: str, shape: Curve) -> list[int | None]:
    """From the fastest restores against the slowest recomputes, to the reverse."""
    picks = ((min, max), (max, min))
    timings = curves.timings(source)
    return [curves.crossover(through(timings, shape, ours), curves.recompute(theirs)) for ours, theirs in picks]


def _never(curves: Curves, restore: Curve) -> str:
    longest = curves.lengths(_PLOT_GROWTH)[-1]
    return (
        f"At {longest:,} tokens a restore takes {words.duration(restore(longest))}, and recomputing "
        f"{words.duration(curves.recompute()(longest))}."
    )


def cpu_entry(curves: Curves) -> dict[str, Any]:
    measured = bool(curves.timings("cpu"))
    typical = through(curves.timings("cpu"), curves.cpu())
    tokens = curves.crossover(typical)
    return {
        "basis": "measured" if measured else curves.costs.basis,
        "crossover_tokens": tokens,
        "crossover_range_tokens": _measured_range(curves, "cpu", curves.cpu())
        if measured
        else [curves.crossover(curves.cpu(factor)) for factor in (UNCERTAINTY, 1 / UNCERTAINTY)],
        "crossover_reason": None if tokens else _never(curves, typical),
        # No storage is involved, so there is no storage tail.
        "crossover_tokens_p99": tokens,
        "restore_curve": plotted(curves, typical, "cpu"),
        "warnings": [],
    }


def _needed_rate(curves: Curves, storage: Storage, latency: float) -> float | None:
    """The read rate at which restoring the maximum context ties with recomputing it, if any is enough."""
    longest = curves.lengths(_PLOT_GROWTH)[-1]
    files = curves.geometry.files_stored(longest)
    spare = curves.recompute()(longest) - curves.storage(storage, float("inf"), latency)(longest)
    return files * curves.geometry.file_bytes / (spare + files * VLLM.engine_seconds_per_file) if spare > 0 else None


def _why_none(curves: Curves, storage: Storage, restore: Curve, latency: float) -> str:
    needed = _needed_rate(curves, storage, latency)
    if needed is None:
        return f"{_never(curves, restore)} No bandwidth would be enough: latency and the cost of each file exceed that."
    return f"{_never(curves, restore)} The tier would need a read bandwidth above {words.rate(needed)}."


def _sensitivity(curves: Curves, storage: Storage, rate: float, latency: float) -> list[dict[str, Any]]:
    return [
        {
            "factor": factor,
            "read_bytes_per_second": rate * factor,
            "crossover_tokens": curves.crossover(curves.storage(storage, rate * factor, latency)),
        }
        for factor in _SENSITIVITY
    ]


def _typical(curves: Curves, name: str, storage: Storage) -> tuple[Curve | None, dict[str, Any]]:
    rate, latency = storage.read_bytes_per_second, storage.read_typical_seconds or 0.0
    shape_rate = rate or curves.restore_rate(name)
    formula = curves.storage(storage, shape_rate, latency) if shape_rate else None
    if formula is None:
        why = "There is no trustworthy read bandwidth for this tier."
        return None, {"crossover_tokens": None, "crossover_range_tokens": None, "crossover_reason": why}
    typical = through(curves.timings(name), formula)
    tokens = curves.crossover(typical)
    if curves.timings(name) or not rate:
        span = _measured_range(curves, name, formula)
    else:
        slowest = min(rate / UNCERTAINTY, storage.mixed_read_bytes_per_second or rate)
        span = [curves.crossover(curves.storage(storage, each, latency)) for each in (rate * UNCERTAINTY, slowest)]
    reason = None if tokens else _why_none(curves, storage, typical, latency)
    return typical, {"crossover_tokens": tokens, "crossover_range_tokens": span, "crossover_reason": reason}


def _tail(curves: Curves, storage: Storage, typical: Curve | None) -> dict[str, Any]:
    """A restore reads so many files that it nearly always meets the p99 once, and must wait for that file."""
    rate, p99 = storage.read_bytes_per_second, storage.read_p99_seconds
    if typical is None or rate is None or p99 is None:
        return {
            "crossover_tokens_p99": None,
            "crossover_reason_p99": "There is no trustworthy p99 read latency for this tier.",
            "latency_floor_tokens": None,
            "restore_curve_p99": None,
        }
    formula = curves.storage(storage, rate, p99)
    extra = max(0.0, p99 - (storage.read_typical_seconds or 0.0))

    def tail(tokens: int) -> float:
        # A measured curve may be slower than the formula, and the tail is never the faster of the two.
        return max(formula(tokens), typical(tokens) + extra)

    tokens = curves.crossover(tail)
    return {
        "crossover_tokens_p99": tokens,
        "crossover_reason_p99": None if tokens else _why_none(curves, storage, tail, p99),
        "latency_floor_tokens": round(p99 / curves.costs.token_seconds),
        "restore_curve_p99": plotted(curves, tail),
    }


def storage_entry(curves: Curves, name: str, storage: Storage) -> dict[str, Any]:
    typical, figures = _typical(curves, name, storage)
    rate, latency = storage.read_bytes_per_second, storage.read_typical_seconds or 0.0
    formula_basis = "stated" if storage.source == "stated" else curves.costs.basis
    return {
        "basis": "measured" if typical and curves.timings(name) else formula_basis,
        "formula_basis": formula_basis,
        **storage.describe(),
        **figures,
        **_tail(curves, storage, typical),
        "needed_read_bytes_per_second": _needed_rate(curves, storage, latency),
        "sensitivity": _sensitivity(curves, storage, rate, latency) if rate else [],
        "restore_curve": plotted(curves, typical, name),
    }
