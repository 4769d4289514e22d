"""The report's sections on crossover, storage, reuse and the predictions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import astuple
from typing import Any

from ..._inputs.summary import Summary
from ..._runtime.common import words
from ..crossover.figures import CacheTier, StorageTier
from ..results.figures import Results
from ..results.predicted_decision import load_words
from ..simulator.bottleneck import MEANINGS
from ..simulator.figures import Predicted
from . import plots, sizing
from .document import Block, Heading, Items, Paragraph, Plot, Table

UNKNOWN = "unknown"
_OPERATIONS = {"stat": "stat", "open": "open and close", "create": "mkdir and create", "rename": "rename"}
_ARM_COLUMNS = (
    "Configuration",
    "Requests a second",
    "Mean TTFT",
    "p95 TTFT",
    "Prompt from GPU / restored / computed",
    "Finished / unfinished",
    "Limited by",
    "Source",
)


def shown(value: Any, form: Callable[[Any], str]) -> str:
    return UNKNOWN if value is None else form(value)


def _tokens(tokens: int | None) -> str:
    return "never" if tokens is None else f"{tokens:,}"


def prompt_shares(summary: Summary) -> str:
    return " / ".join(map(words.percent, astuple(summary.prompt_share))) if summary.prompt_share else ""


def _crossover_row(name: str, tier: CacheTier) -> list[str]:
    if not tier.crossover_range_tokens:
        return [name, *[UNKNOWN] * 5]
    low, high = tier.crossover_range_tokens
    p99 = "not applicable" if name == "cpu" else UNKNOWN
    share = shown(tier.prefix_share_above, words.percent)
    if isinstance(tier, StorageTier) and tier.restore_curve_p99:
        p99 = _tokens(tier.crossover_tokens_p99)
        p99 += f" ({words.source(tier.formula_basis)})" if tier.formula_basis != tier.basis else ""
        share += f"; {shown(tier.prefix_share_above_p99, words.percent)} at p99"
    span = _tokens(low) if low == high else f"{_tokens(low)} to {_tokens(high)}"
    return [name, _tokens(tier.crossover_tokens), span, p99, share, words.source(tier.basis)]


def _crossover_notes(name: str, tier: CacheTier) -> Iterator[str]:
    if tier.crossover_reason:
        yield f"{name}: {tier.crossover_reason}"
    elif isinstance(tier, StorageTier) and tier.crossover_reason_p99:
        yield f"{name}, at p99: {tier.crossover_reason_p99}"
    if isinstance(tier, StorageTier) and tier.latency_floor_tokens:
        yield (
            f"{name}: latency alone (p99 times the prefill rate) sets a floor of {tier.latency_floor_tokens:,} "
            "tokens. That leaves out bandwidth, so it is not the crossover."
        )


def _sensitivity(results: Results) -> Iterator[Block]:
    tiers = {name: tier for name, tier in results.storage_tiers.items() if tier.sensitivity}
    if not tiers:
        return

    yield Heading("Sensitivity to bandwidth", 3)
    yield Paragraph(
        "The typical crossover by the formula, in tokens, if the tier read slower or faster than its figure. Where "
        "storage is about as fast as the GPUs produce cache, a small change moves it a long way."
    )
    rows, factors = [], []
    for name, tier in tiers.items():
        factors = [row.factor for row in tier.sensitivity]
        needed = tier.needed_read_bytes_per_second
        rates = [words.rate(row.read_bytes_per_second) for row in tier.sensitivity]
        rows.append([f"{name}: bandwidth", *rates, words.rate(needed) if needed else "none is enough"])
        rows.append([f"{name}: crossover", *(_tokens(row.crossover_tokens) for row in tier.sensitivity), ""])
    yield Table(["Tier", *(f"{factor:.2g}x" for factor in factors), "Least that ever pays"], rows)


def crossover(results: Results) -> Iterator[Block]:
    yield Heading("From what length does restoring beat recomputing?")
    yield Paragraph(
        "The crossover is the shortest prefix, in tokens, from which a tier gives the first token sooner than "
        "computing the prefix again. The p99 figure allows for the storage's slowest reads."
    )
    yield Plot(
        plots.restore_against_recompute(results),
        "Restore against recompute. A tier pays where its line is below the black one. Dotted lines mark typical "
        "crossovers; any dots are measurements.",
    )
    yield Table(
        ["Tier", "Typical crossover", "Range", "At p99", "Reusable prefixes above it", "Source"],
        [_crossover_row(name, tier) for name, tier in results.tiers.items()],
    )
    yield Paragraph(
        "A measured range spans the fastest and slowest repeats. Otherwise it is for 1.5 times more and less "
        "bandwidth, or the bandwidth during writes if that is lower still.",
        "note",
    )
    if notes := [note for name, tier in results.tiers.items() for note in _crossover_notes(name, tier)]:
        yield Items(notes)
    yield from _sensitivity(results)


def _origin(name: str, tier: StorageTier) -> str:
    if probe := tier.probe:
        where = f"a PVC of class {probe['storage_class']}" if probe.get("storage_class") else probe["path"]
        text = f"{name}: measured by fio in {where} ({probe['filesystem']}) on {probe['host']}"
        if total := probe.get("total_read_bytes_per_second"):
            text += f", all at once; together they read {words.rate(total)}"
        copies = f" Ceph keeps {tier.copies} {'copy' if tier.non_production else 'copies'}." if tier.copies else ""
        if not copies and probe.get("storage_class") and "ceph" in probe["filesystem"]:
            copies = " How many copies Ceph keeps is unknown; with one, it is not for production."
        return f"{text}.{copies}"
    return f"{name}: " + ("user-supplied figures, not measured." if tier.source == "stated" else "fio recordings.")


def _job_rows(name: str, tier: StorageTier) -> list[list[str]]:
    if tier.source == "stated":
        read, write = (shown(rate, words.rate) for rate in (tier.read_bytes_per_second, tier.write_bytes_per_second))
        p99 = shown(tier.read_p99_seconds, words.duration)
        return [
            [name, "reads", "", read, "", p99, "user-supplied"],
            [name, "writes", "", write, "", "", "user-supplied"],
        ]
    return [
        [
            name,
            job.label,
            words.size(job.io_bytes),
            shown(job.bytes_per_second, words.rate),
            shown(job.p50_seconds, words.duration),
            shown(job.p99_seconds, words.duration),
            f"measured, {job.samples:,} files",
        ]
        for job in tier.measurements
    ]


def _timing(timing: dict[str, float | None]) -> str:
    return f"{shown(timing['mean_seconds'], words.duration)} / {shown(timing['p99_seconds'], words.duration)}"


def storage(results: Results) -> Iterator[Block]:
    tiers = results.storage_tiers
    if not tiers:
        return
    yield Heading("How fast is the storage?")
    yield Paragraph(f"vLLM keeps this model's cache in files of {words.size(results.geometry.file_bytes)}.")
    yield Items([_origin(name, tier) for name, tier in tiers.items()])
    if latency := plots.storage_latency(results):
        yield Plot(latency, "Storage latency. Circles are the median and diamonds the 99th percentile.")
    if rows := [row for name, tier in tiers.items() for row in _job_rows(name, tier)]:
        yield Table(["Tier", "Job", "File size", "Bandwidth", "Median", "p99", "Source"], rows)
    if timed := {name: tier.metadata for name, tier in tiers.items() if tier.metadata}:
        yield Table(
            ["Cost for each file, mean / p99", *_OPERATIONS.values()],
            [
                [name, *(_timing(metadata[key]) if key in metadata else "not applicable" for key in _OPERATIONS)]
                for name, metadata in timed.items()
            ],
        )


def reuse(results: Results) -> Iterator[Block]:
    trace = results.trace
    within = f" in {words.plural(trace.conversations, 'conversation')}" if trace.conversations else ""
    yield Heading("How much of the traffic repeats?")
    yield Paragraph(
        f"The {trace.workload} workload has {words.plural(trace.requests, 'request')}{within}, with a mean "
        f"prompt of {trace.mean_input_tokens:,.0f} tokens. An endless cache would serve "
        f"{words.percent(trace.reusable_token_share)} of the prompt tokens. For the whole trace, a cache of "
        f"{trace.working_set_tokens:,} tokens gets 95% of those hits: that is its working set."
    )
    yield Plot(
        plots.hit_ratio(results),
        "Hit ratio against capacity. Plain least-recently-used eviction, from a cold start. Offload can gain only "
        "where the solid line is still rising to the right of the GPU cache.",
    )
    lengths = {
        "Prompt": trace.input_tokens,
        "Answer": trace.output_tokens,
        "Reusable prefix": trace.reusable_prefix_tokens,
    }
    yield Table(
        ["Tokens", "Least", "p10", "Median", "p90", "p99", "Most"],
        [[label, *(f"{tokens:,}" for tokens in astuple(each))] for label, each in lengths.items() if each],
    )


def _with_range(summary: Predicted, key: str, form: Callable[[float], str]) -> str:
    if not summary.range:
        return shown(getattr(summary, key), form)
    low, high = (form(float(f"{end:.2g}")) for end in getattr(summary.range, key))
    return f"{form(getattr(summary, key))} ({low} to {high})".replace(" ", "\u00a0").replace("\u00a0(", " (")


def _arm_row(name: str, summary: Predicted | None) -> list[str]:
    if summary is None:
        return [name, "not predicted", *[""] * (len(_ARM_COLUMNS) - 2)]
    return [
        name,
        _with_range(summary, "requests_per_second", words.figure),
        _with_range(summary, "ttft_mean_seconds", words.duration),
        _with_range(summary, "ttft_p95_seconds", words.duration),
        prompt_shares(summary) or UNKNOWN,
        f"{summary.completed:,} / {summary.unfinished:,}",
        MEANINGS.get(summary.bottleneck or "", [UNKNOWN])[0],
        words.source(str(summary.basis)),
    ]


def arms(results: Results) -> Iterator[Block]:
    pause = results.settings.max_pause
    pauses = "Pauses are as recorded" if pause is None else f"Pauses are capped at {pause:g} s"
    if results.trace.conversations is None:
        pauses = "There are no pauses between requests"
    load = "Requests arrive at random" if results.rates else f"{pauses}, which decides the load"
    yield Heading("How is each configuration predicted to do?")
    yield Paragraph(
        "A configuration is no offload (none), CPU memory (cpu), or CPU memory with one storage tier. Each was "
        f"simulated for up to {results.settings.duration:,g} s of traffic. {load}."
    )
    yield Plot(
        plots.arms(results), "Predictions. None of these figures is a measurement. Thin lines span their ranges."
    )
    for case in results.cases:
        choice = results.recommendation.arm if case is results.deciding else case.choice()
        yield Heading(load_words(results, case) + ("" if case.is_served else ": too much for every configuration"), 3)
        yield Table(
            _ARM_COLUMNS,
            [
                _arm_row(
                    f"{name} (ruled out)" if name in case.too_slow and results.trace.reusable_prefix_tokens else name,
                    summary,
                )
                for name, summary in case.arms.items()
            ],
            highlighted=[index for index, name in enumerate(case.arms) if name == choice and not results.search],
        )
    yield Paragraph(
        "The marked row is the choice for that load. "
        * (not results.search)
        + "Brackets give how far a figure may be out. The rows share most of that error, so they can differ "
        "clearly even where their ranges overlap. A configuration is ruled "
        "out if it restores more slowly than idle GPUs recompute. Under overload it may still "
        "look good, partly by stalling some users so that the others fit the caches.",
        "note",
    )


SECTIONS = (sizing.capacity, sizing.needs, crossover, storage, sizing.tuning, reuse, arms)
