"""The report's sections on what was measured: the criteria, the trials beside their predictions, and calibration."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._inputs.configuration import has_storage
from ..._inputs.summary import Summary
from ..._runtime.client import aiperf
from ..._runtime.common import words
from ..results.figures import FASTER, Benchmark, Measured, MeasuredLoad, Results, Row
from ..simulator.figures import Predicted
from . import measured_plots
from .document import Block, Heading, Items, Paragraph, Plot, Table
from .findings import prompt_shares, shown

_CRITERIA = {
    "gain": "Gain",
    "crossover": "Crossover",
    "ttft_regression": "No TTFT regression",
    "latency_targets": "SLOs",
    "restores": "Restores are right",
}
_ENGINES = {"aiperf": f"AIPerf {aiperf.VERSION}", "builtin": "the collection's own token-id client, not AIPerf"}
_ANSWERS = {True: "yes", False: "NO", None: "not shown"}
Arms = Mapping[str, Row]


def _criteria(results: Results, setup: Benchmark) -> Iterator[Block]:
    advice, judged = results.recommendation, setup.criteria
    yield Heading("Which configurations pass?", is_open=True)
    yield Paragraph(
        f"At concurrency {advice.concurrency} on {words.plural(advice.replicas, 'replica')}. A criterion is "
        "inconclusive when its 95% interval, in brackets, spans the threshold."
    )
    if any(each.outcome == FASTER for each in judged.values()):
        yield Paragraph("Without both SLOs, a configuration cannot pass: it is only called faster.")
    rows, verdicts = list[list[str]](), list[int]()
    for arm, each in judged.items():
        verdicts.append(len(rows))
        rows.append([arm, "Verdict", each.outcome, "Recommended" * (arm == advice.arm)])
        rows += [["", _CRITERIA[name], found.outcome, found.detail] for name, found in each.criteria.items()]
    yield Table(["Configuration", "Criterion", "Outcome", "Why"], rows, verdicts)


def _name(name: str, summary: Measured | None) -> str:
    return name if summary and summary.valid else f"{name} ({'invalid' if summary else 'not run'})"


def _pair(first: float | None, second: float | None) -> str:
    return " / ".join(shown(value, words.duration) for value in (first, second))


def _speed_row(name: str, summary: Measured | None) -> list[str]:
    if not summary or not summary.completed:
        return [_name(name, summary), *[""] * 5]
    against = summary.against_none
    matched = f"{against.ttft}, {against.matched_requests:,} requests" if against and against.ttft else ""
    return [
        _name(name, summary),
        words.figure(summary.requests_per_second),
        str(against.throughput) if against and against.throughput else "",
        _pair(summary.ttft_mean_seconds, summary.ttft_p95_seconds),
        matched,
        _pair(summary.inter_token_mean_seconds, summary.inter_token_p95_seconds),
    ]


def _work_table(arms: Arms) -> Table:
    def traffic(each: Measured) -> str:
        moved = each.storage_traffic
        return f"{words.size(moved.read_bytes)} / {words.size(moved.written_bytes)}" if moved else ""

    columns: dict[str, Callable[[Measured], str]] = {
        "Prompt from GPU / restored / computed": prompt_shares,
        "Restored from CPU / storage": lambda s: " / ".join(map(words.percent, (s.restored_from or {}).values())),
        "Preemptions": lambda s: shown(s.preemptions, "{:,}".format),
        "Storage read / written": traffic,
        "Answered / failed / cancelled": lambda s: f"{s.completed:,} / {s.failed:,} / {s.cancelled}",
        "GPU energy a request": lambda s: f"{words.figure(s.joules_per_request)} J" if s.joules_per_request else "",
        "GPU cost, 1,000 requests": lambda s: words.figure(1000 * s.cost_per_request) if s.cost_per_request else "",
    }
    ran = {name: arm.measured for name, arm in arms.items() if arm.measured and arm.measured.completed}
    used = {title: cell for title, cell in columns.items() if any(map(cell, ran.values()))}
    return Table(
        ["Configuration", *used],
        [[_name(name, each), *(cell(each) for cell in used.values())] for name, each in ran.items()],
    )


def _beside_row(name: str, predicted: Predicted, measured: Summary) -> list[str]:
    def both(key: str, form: Any) -> str:
        ours, actual = getattr(predicted, key), getattr(measured, key)
        return f"{shown(ours, form)} / {shown(actual, form)}" + (
            f" ({ours / actual - 1:+.0%})" if ours and actual else ""
        )

    computed = (
        shown(each.prompt_share, lambda shares: words.percent(shares.computed)) for each in (predicted, measured)
    )
    return [
        name,
        both("requests_per_second", words.figure),
        both("ttft_mean_seconds", words.duration),
        " / ".join(computed),
        words.source(str(predicted.basis)),
    ]


def _by_load(results: Results, setup: Benchmark) -> Iterator[tuple[MeasuredLoad, Arms]]:
    entries = {(arm.name, arm.concurrency, arm.replicas): arm for arm in results.arms}
    for load in setup.loads:
        yield load, {name: entries[name, load.concurrency, load.replicas] for name in load.arms}


def _trials(results: Results, setup: Benchmark) -> Iterator[Block]:
    settings, advice = results.settings, results.recommendation
    pause = "as recorded" if settings.max_pause is None else f"capped at {settings.max_pause:g} s"
    yield Heading("How did each configuration do?")
    yield Paragraph(
        f"Each configuration ran on vLLM {setup.vllm}{' and the ' + setup.gpu if setup.gpu else ''}, "
        f"from a cold start on storage of its own, for {settings.duration:,g} s, with pauses {pause}. "
        f"The requests came from {_ENGINES[setup.engine]}. {setup.routing}"
    )
    if plot := measured_plots.arms(results, list(_by_load(results, setup))):
        yield Plot(plot, "Measurements. Diamonds are the predictions; invalid configurations are left out.")
    for load, entries in _by_load(results, setup):
        decides = (load.concurrency, load.replicas) == (advice.concurrency, advice.replicas)
        yield Heading(
            f"Concurrency {load.concurrency} on {words.plural(load.replicas, 'replica')}{', which decides' * decides}",
            3,
        )
        yield Table(
            [
                "Configuration",
                "Requests a second",
                "Against none",
                "TTFT mean / p95",
                "Matched TTFT against none",
                "Inter-token mean / p95",
            ],
            [_speed_row(name, arm.measured) for name, arm in entries.items()],
            [index for index, name in enumerate(entries) if decides and name == advice.arm],
        )
        measured = {name: arm.measured for name, arm in entries.items() if arm.measured}
        if (work := _work_table(entries)).rows:
            yield work
        beside = [
            _beside_row(name, predicted, each)
            for name, each in measured.items()
            if each.valid and (predicted := entries[name].predicted)
        ]
        if beside:
            yield Table(
                ["Predicted / measured", "Requests a second", "Mean TTFT", "Prompt computed", "Prediction's source"],
                beside,
            )
        if reasons := [f"{name} is invalid. {reason}" for name, each in measured.items() for reason in each.reasons]:
            yield Items(reasons, "warnings")
    yield Paragraph(
        "Intervals cover the variation within the replays"
        + (
            ", and between their repeats."
            if settings.repeats > 1
            else ", not that from one run to the next: set kvtier_repeats for that."
        )
        + " Storage traffic includes warm-up. Energy and cost are the GPUs' alone, without memory or storage.",
        "note",
    )


def _calibration(setup: Benchmark) -> Iterator[Block]:
    rows = [
        [
            arm,
            _ANSWERS[proof.cpu_matches],
            _ANSWERS[proof.tier_matches] if has_storage(arm) else "",
            (f"yes, {proof.damage_noticed}" if proof.damage_noticed else "NO") if has_storage(arm) else "",
            _ANSWERS[proof.second_replica_hits] if proof.second_replica_hits is not None else "",
            words.size(proof.file_bytes) if proof.file_bytes else "",
        ]
        for arm, proof in setup.proofs.items()
    ]
    if rows:
        yield Heading("Are restored prefixes right?")
        yield Paragraph(
            "One prompt was answered greedily from the GPU's cache, and again from each tier. Then its files were "
            "damaged on purpose, to show that the comparison can fail."
        )
        yield Table(
            [
                "Configuration",
                "Same from CPU",
                "Same from storage",
                "Damage noticed",
                "Second replica hits",
                "File size",
            ],
            rows,
        )


def sections(results: Results) -> Iterator[Block]:
    if setup := results.benchmark:
        yield from _criteria(results, setup)
        yield from (*_trials(results, setup), *_calibration(setup))
