"""The report's plots, as SVG that is the same for the same results."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..._inputs.configuration import lowest_tier
from ..._runtime.common import words
from ..crossover.figures import Plotted
from ..results.figures import Results
from ..simulator import verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
GREY = "#55606e"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "kvtier",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa4b1",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "grid.color": "#e4e8ee",
    "legend.frameon": False,
}


@contextmanager
def new_figure(height: float, width: float = 9) -> Iterator[Figure]:
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout="constrained")


INK = "#1c2430"


def as_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def label_ticks(axis: Axis, label: Callable[[float], str]) -> None:
    axis.set_major_formatter(lambda value, _position: label(value))
    axis.set_minor_formatter(lambda _value, _position: "")


def _tokens(value: float) -> str:
    return f"{value / 1e6:g}M" if value >= 1e6 else f"{value / 1e3:g}k" if value >= 1e3 else f"{value:g}"


def colour_of(results: Results, tier_or_arm: str) -> str:
    name = lowest_tier(tier_or_arm)
    return GREY if name == "none" else COLOURS[list(results.tiers).index(name) % len(COLOURS)]


def _draw_curve(axes: Axes, curve: Plotted, label: str, colour: str, **line: Any) -> None:
    axes.plot(*zip(*curve.line), color=colour, label=label, **line)
    if curve.measured:
        axes.plot(*zip(*curve.measured), "o", color=colour, markersize=4.5)


def restore_against_recompute(results: Results) -> str:
    with new_figure(4.3) as figure:
        axes, recompute = figure.subplots(), results.recompute_curve
        basis = "measured" if recompute.measured else results.engine_basis
        _draw_curve(axes, recompute, f"recompute ({words.source(basis)})", INK, linewidth=2.4)
        for name, tier in results.tiers.items():
            colour = colour_of(results, name)
            if tier.restore_curve:
                _draw_curve(axes, tier.restore_curve, f"{name} ({words.source(tier.basis)})", colour, linewidth=1.8)
            if (stored := results.storage_tiers.get(name)) and stored.restore_curve_p99:
                label = f"{name}, p99 ({words.source(stored.formula_basis)})"
                _draw_curve(axes, stored.restore_curve_p99, label, colour, linewidth=1.1, linestyle="--")
            if tier.crossover_tokens:
                axes.axvline(tier.crossover_tokens, color=colour, linewidth=1, linestyle=":")
        if prefixes := results.trace.reusable_prefix_tokens:
            axes.axvspan(prefixes.p10, prefixes.p90, color="#e9edf2", zorder=0, label="80% of reusable prefixes")
        axes.set(xscale="log", yscale="log", xlabel="Prefix length, tokens", ylabel="Time to first token")
        label_ticks(axes.xaxis, _tokens)
        label_ticks(axes.yaxis, words.duration)
        figure.legend(loc="outside right upper")
        return as_svg(figure)


def _latency_rows(results: Results) -> Iterator[tuple[str, str, float | None, float | None]]:
    for name, tier in results.storage_tiers.items():
        if tier.source == "stated" and tier.read_p99_seconds:
            yield name, "reads (user-supplied)", None, tier.read_p99_seconds
        for job in tier.measurements:
            if job.p50_seconds or job.p99_seconds:
                yield name, job.label, job.p50_seconds, job.p99_seconds


def storage_latency(results: Results) -> str | None:
    rows = list(_latency_rows(results))
    if not rows:
        return None
    with new_figure(1.1 + 0.3 * len(rows)) as figure:
        axes = figure.subplots()
        for row, (name, _label, p50, p99) in enumerate(rows):
            colour = colour_of(results, name)
            if p50 and p99:
                axes.plot([p50, p99], [row, row], color=colour, linewidth=2)
            for value, marker, side in ((p50, "o", -1), (p99, "D", 1)):
                if value:
                    axes.plot(value, row, marker, color=colour, markerfacecolor="white" if side < 0 else colour)
                    place: dict[str, Any] = {"ha": "right" if side < 0 else "left", "va": "center", "fontsize": 8.5}
                    axes.annotate(
                        words.duration(value), (value, row), (8 * side, 0), textcoords="offset points", **place
                    )
        values = [value for row in rows for value in row[2:] if value]
        axes.set_yticks(range(len(rows)), [f"{name}: {label}" for name, label, _p50, _p99 in rows])
        axes.set(xscale="log", xlim=(min(values) / 4, max(values) * 4), ylim=(len(rows) - 0.4, -0.6))
        axes.set_xlabel("Time for one file")
        label_ticks(axes.xaxis, words.duration)
        return as_svg(figure)


def hit_ratio(results: Results) -> str:
    trace, prompt, load = results.trace, results.mean_prompt, results.deciding
    with new_figure(3.5) as figure:
        axes = figure.subplots()
        whole = "whole trace, all at once" if trace.conversations is not None else "whole trace"
        for curve, label, line in (
            (trace.replayed_hit_ratio_curve, f"replayed at concurrency {load.concurrency}", "-"),
            (trace.hit_ratio_curve, whole, "--"),
        ):
            points = [(point.capacity_tokens, point.hit_ratio) for point in curve]
            # Leave out the long stretch of capacities that are too small to hit anything.
            rises = next((n for n, (_capacity, ratio) in enumerate(points) if ratio > 0.02 * points[-1][1]), 0)
            axes.plot(*zip(*points[max(0, rises - 4) :]), line, color=INK, label=label)
        stored = prompt.files_stored * results.geometry.file_bytes
        caches: dict[str, tuple[str, float]] = {"none": ("GPU cache", results.headroom.kv_tokens)}
        if stored:
            caches["cpu"] = ("CPU tier", results.settings.cpu_size * prompt.tokens / stored)
        for arm, (label, tokens) in caches.items():
            axes.axvline(tokens * load.replicas, color=colour_of(results, arm), linestyle=":", linewidth=2, label=label)
        axes.set(xscale="log", ylim=(0, 1.02), xlabel="Cache capacity, tokens", ylabel="Blocks found in the cache")
        label_ticks(axes.xaxis, _tokens)
        label_ticks(axes.yaxis, words.percent)
        figure.legend(loc="outside right upper")
        return as_svg(figure)


def _grouped_bars(axes: Axes, results: Results, cases: list[verdict.Case], key: str) -> None:
    names = list(cases[0].predicted)
    width = 0.84 / len(names)
    for index, name in enumerate(names):
        values = [getattr(case.predicted[name], key) for case in cases]
        places = [n + (index - (len(names) - 1) / 2) * width for n in range(len(cases))]
        heights, spans = [value or 0 for value in values], [case.predicted[name].range for case in cases]
        axes.bar(places, heights, width, color=colour_of(results, name), label=name)
        for place, value, span in zip(places, values, spans):
            if span:
                axes.vlines(place, *getattr(span, key), color=INK, linewidth=0.8)
            if value:
                # Over the range's line, so that the figure is not read as its end.
                axes.annotate(
                    words.figure(value),
                    (place, value),
                    (0, 3),
                    textcoords="offset points",
                    fontsize=8,
                    ha="center",
                    va="bottom",
                    rotation=90 if len(cases) * len(names) > 18 else 0,
                    bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5},
                )
    several = len({case.replicas for case in cases}) > 1
    axes.set_xticks(
        range(len(cases)), [f"{c.concurrency} on {c.replicas}" if several else str(c.concurrency) for c in cases]
    )
    axes.grid(axis="x", visible=False)
    axes.margins(x=0.3 if len(cases) == 1 else 0.03, y=0.1)


def arms(results: Results) -> str:
    cases = results.cases
    with new_figure(5) as figure:
        throughput, wait = figure.subplots(2)
        _grouped_bars(throughput, results, cases, "requests_per_second")
        _grouped_bars(wait, results, cases, "ttft_mean_seconds")
        if any(summary.completed for case in cases for summary in case.predicted.values()):
            wait.set_yscale("log")
            label_ticks(wait.yaxis, words.figure)
        throughput.set_title("Predicted requests a second (higher is better)")
        wait.set_title("Predicted mean TTFT, seconds (lower is better; a log scale)")
        wait.set_xlabel("Concurrency" + (" on replicas" if len({case.replicas for case in cases}) > 1 else ""))
        figure.legend(*throughput.get_legend_handles_labels(), loc="outside right upper")
        return as_svg(figure)
