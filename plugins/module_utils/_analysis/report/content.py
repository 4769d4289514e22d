"""What the report says, in order: the recommendation, the findings, then inputs, versions and limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._inputs.configuration import lowest_tier
from ..._runtime.common import words
from ..crossover.figures import CacheTier, StorageTier
from ..results.figures import Results, Row
from ..results.plan_decision import notable
from ..results.plan_words import cost_words
from . import findings, measured, plans
from .document import Block, Document, Heading, Items, Paragraph, Table
from .signoff import sign_off

_BASES = {
    "measured": "timed on real hardware",
    "calibrated": "predicted by a model fed with this site's GPU measurements",
    "estimated": "predicted from public timings of GPU kernels",
    "stated": "resting on figures that you gave",
}
_WORKLOADS = {
    "site": "this site's own traffic",
    "public": "not known to be this site's traffic",
    "synthetic": "generated",
}


def _labels(results: Results) -> list[str]:
    advice = results.recommendation
    return [
        *(["Provisional"] if advice.provisional else []),
        *(
            f"Non-production: {name} keeps one copy"
            for name, tier in results.storage_tiers.items()
            if tier.non_production
        ),
        f"Source: {words.source(advice.basis)} ({_BASES[advice.basis]})",
        f"Workload: {advice.workload} ({_WORKLOADS[advice.workload]})",
    ]


def _first_page(results: Results) -> Iterator[Block]:
    advice = results.recommendation
    if results.search and not results.benchmark:
        yield from plans.first_page(results)
    else:
        yield Paragraph(advice.reasons[0], "lead")
        yield Items(advice.reasons[1:])


def _advice(results: Results) -> Iterator[Block]:
    advice = results.recommendation
    if results.warnings:
        yield Heading(f"Warnings ({len(results.warnings)})", is_open=True)
        yield Items(results.warnings, "warnings")
    yield Heading("What to do next", is_open=True)
    yield Items(advice.next_steps, "steps")
    if results.search and not results.benchmark:
        shown = list(notable(results, results.search))
        yield Heading("Why this plan?")
        yield Items([reason for reason in advice.reasons if reason not in shown])
    yield Paragraph(
        "A model keeps its work on each prompt in GPU memory, as the KV cache. When that is full, it must compute "
        "old text again, unless the cache was offloaded to CPU memory or storage, and can be restored from there. "
        "TTFT is the time to first token, and 95% of requests are within its p95. An SLO is your limit for such a "
        "figure. A concurrent session is one conversation in progress, with its pauses.",
        "note",
    )


def _as_given(results: Results) -> Iterator[Block]:
    if results.search:
        geometry = results.geometry
        yield Paragraph(
            f"The sections below explain the mechanism, for the settings as given: {results.model.name} on "
            f"{geometry.tensor_parallel} x {results.headroom.gpu}, with a {geometry.kv_cache_dtype} KV cache, a "
            "CPU tier "
            f"of {words.size(results.settings.cpu_size)} and each tier's device to itself. They decide nothing.",
            "divider",
        )


def _sizes(results: Results) -> Iterator[Block]:
    geometry, room, prompt = results.geometry, results.headroom, results.mean_prompt

    def files(count: int) -> str:
        return f"{words.plural(count, 'file')}, {words.size(count * geometry.file_bytes)}"

    layers = [f"{group.layers} {group.kind}" for group in geometry.groups]
    weights_source = "from the checkpoint" if results.model.has_exact_weights else "estimated"
    rows = [
        ["Architecture", f"{results.model.architecture}, with {words.series(layers)} attention layers"],
        ["KV cache for each token", f"{geometry.bytes_per_token:,} bytes ({geometry.kv_cache_dtype})"],
        ["KV file", f"{words.size(geometry.file_bytes)}, for a block of {geometry.block_tokens:,} tokens"],
        [f"Stored for a mean prompt of {prompt.tokens:,} tokens", files(prompt.files_stored)],
        ["Needed to go on from that prompt", files(prompt.files_needed)],
        ["GPUs in a replica", f"{geometry.tensor_parallel} x {room.gpu}"],
        ["Weights", f"{words.size(room.weight_bytes)} of {words.size(room.usable_bytes)} usable ({weights_source})"],
        ["GPU cache", f"{words.size(room.kv_bytes)}, {room.kv_tokens:,} tokens ({words.source(room.basis)})"],
        ["Maximum context", f"{geometry.max_context:,} tokens"],
    ]
    yield Heading("How large is the cache?")
    yield Table(["Quantity", "Value"], rows)


def _setting(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_setting(item)}" for key, item in value.items() if item not in (None, False))
    if isinstance(value, list):
        return ("; " if value and isinstance(value[0], dict) else ", ").join(map(_setting, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _inputs(results: Results) -> Iterator[Block]:
    rows = [
        [name, words.size(value) if name in ("kvtier_cpu_size", "kvtier_fio_size") else _setting(value)]
        for name, value in results.inputs.items()
        if value not in (None, [], {}) and not (results.rates and name == "kvtier_concurrency")
    ]
    versions = results.versions
    fio = sorted({version for tier in results.storage_tiers.values() for version in tier.fio_versions})
    yield Heading("Inputs, versions and limits")
    yield Table(["Setting", "Value"], rows)
    yield Paragraph(
        f"Made by kvtier.offload {versions['collection']} on ansible-core {versions['ansible_core']}, for vLLM "
        f"{versions['vllm_modelled']}" + (f", with {words.series(fio)}." if fio else ".")
    )
    yield Heading("Limits", 3)
    yield Items(results.limits)
    yield Paragraph(
        "Sources: " + "; ".join(f"{words.source(name)} is {meaning}" for name, meaning in _BASES.items()) + ".", "note"
    )


def _is_assessed(arm: Row, results: Results) -> bool:
    """A run may hold trials from before its loads or tiers were changed."""
    settings, tier = results.settings, lowest_tier(arm.name)
    is_load = arm.concurrency in (results.rates or settings.concurrency) and arm.replicas in settings.replicas
    return is_load and tier in ("none", *results.tiers)


def _subtitle(results: Results) -> str:
    run = results.run
    parts = [
        words.series(list(dict.fromkeys(plan.model for plan in results.plans))) or results.model.name,
        f"vLLM {results.versions['vllm_modelled']}",
        run.host and f"on {run.host}",
    ]
    return " · ".join(filter(None, [*parts, f"run {run.id}", run.recorded_at[:10]]))


def compose(results: Results, to_take_away: Sequence[Block] = ()) -> Document:
    # The findings are about the prediction, and the load that decided it.
    assessed = [arm for arm in results.arms if _is_assessed(arm, results)]
    predicted = replace(
        results, recommendation=results.predicted_recommendation or results.recommendation, arms=assessed
    )
    blocks = [*_advice(results), *measured.sections(results), *plans.today(results), *plans.compared(results)]
    blocks += [*plans.takes(results), *to_take_away, *plans.load(results), *sign_off(results), *_as_given(results)]
    blocks += [block for section in findings.SECTIONS for block in section(predicted)]
    return Document(
        title=f"KV cache offload {'proof of concept' if results.benchmark else 'assessment'}",
        subtitle=_subtitle(results),
        headline=results.recommendation.headline,
        labels=_labels(results),
        first_page=list(_first_page(results)),
        blocks=[*blocks, *_sizes(results), *_inputs(results)],
    )


def _tier_line(name: str, tier: CacheTier) -> str:
    rate = ""
    if isinstance(tier, StorageTier):
        rate = f", reads {words.rate(tier.read_bytes_per_second)}" if tier.read_bytes_per_second else ""
        name += " (non-production)" * tier.non_production
    if not tier.restore_curve:
        return f"Tier {name} has no trustworthy figures."
    when = f"beats recomputing from {tier.crossover_tokens:,} tokens" if tier.crossover_tokens else "never pays"
    return f"Tier {name}{rate}{',' * bool(rate)} {when} ({words.source(tier.basis)})."


def console_lines(results: Results) -> list[str]:
    advice = results.recommendation
    provisional = "Provisional; " if advice.provisional else ""
    return [
        f"{advice.headline} ({provisional}{words.source(advice.basis)}, {advice.workload} workload)",
        advice.reasons[0],
        *([cost_words(results, results.plans[0])] if results.plans and not results.benchmark else []),
        f"KV files are {words.size(results.geometry.file_bytes)} each.",
        *(_tier_line(name, tier) for name, tier in results.tiers.items()),
        *([f"The report has {words.plural(len(results.warnings), 'warning')}."] if results.warnings else []),
    ]
