"""Adds a run's measurements to its results. The measured verdict takes the place of the predicted one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..._inputs.configuration import lowest_tier
from ..._inputs.typed import typed
from ..._runtime.common import words
from ..runs import attempts
from ..runs.raw_results import BENCHMARK, Run
from ..runs.trial import Attempt, Proof, Step
from .caveats import NOT_MEASURED
from .criteria import Judge, deciding
from .figures import FASTER, PASS, Benchmark, Judged, MeasuredLoad, Purchase, Results, Row
from .measured_decision import misses_targets, recommend, verdicts
from .naming import arm_words
from .paste import to_paste
from .trials import Case, gather_cases

_MEASURED_LIMIT = (
    "The verdict rests on measurements, which hold for this model, server, load and storage, from a cold start and "
    "for the time measured. Sizing and the other predicted figures come from a model, and the limits below are theirs."
)


def _with_cpu(proofs: Mapping[str, Proof]) -> dict[str, Proof]:
    """Any calibration proves the CPU tier."""
    cpu = [each.cpu_matches for each in proofs.values()]
    return {**proofs, "cpu": Proof(cpu_matches=False if False in cpu else True if True in cpu else None)} if cpu else {}


def _rows(predicted: Sequence[Row], cases: list[Case]) -> list[Row]:
    rows = {row.place: row for row in predicted}
    for case in cases:
        for name, summary in case.arms.items():
            row = Row(name, case.concurrency, case.replicas)
            rows[row.place] = replace(rows.get(row.place, row), measured=summary)
    return list(rows.values())


def _warnings(tried: list[Attempt], cases: list[Case], results: Results) -> Iterator[str]:
    last = {each.stage for each in attempts.latest(tried)}
    for each in tried:
        # A trial's last failure is a reason why its configuration is invalid.
        if each.error and not (each.concurrency and each.stage in last):
            yield f"Attempt {each.attempt} of the {each} failed: {each.error} See evidence/{each.stage}."
    for each in (each for each in attempts.latest(tried) if not (each.concurrency or each.error)):
        if each.proof.second_try:
            yield f"Calibration of {each.arm} did not prove restores right with its first prompt, and tried a second."
        if each.discarded:
            timings = words.plural(len(each.discarded), "timing")
            yield f"Calibration of {each.arm} left out {timings} that the counters did not confirm."
        if (
            (tier := results.tiers.get(lowest_tier(each.arm)))
            and tier.shared
            and each.proof.second_replica_hits is None
        ):
            yield f"No GPUs were free to check that a second replica hits the tier of {each.arm}."
    for case in cases:
        for name, summary in case.arms.items():
            yield from (f"Configuration {name} at {case}: {text}" for text in (summary.warnings if summary else ()))


def _purchase(predicted: Purchase | None, rows: list[Row], judged: Mapping[str, Judged]) -> Purchase | None:
    """The model's answer stands only while the measurements do not speak against it."""
    if not predicted or not (name := predicted.arm) or predicted.decision == "cannot_tell":
        return predicted
    doubts = []
    if name in judged and judged[name].outcome not in (PASS, FASTER):
        doubts.append(f"{arm_words(name)} did not pass when it was measured")
    for row in rows:
        if row.name == name and row.predicted and row.predicted.range and row.measured and row.measured.valid:
            low, high = row.predicted.range.requests_per_second
            if not low <= row.measured.requests_per_second <= high:
                doubts.append(
                    f"the throughput of {name} at concurrency {row.concurrency} is outside its predicted range"
                )
    if not doubts:
        return predicted
    reason = f"The model alone says: {predicted.headline} But {words.series(doubts)}. Measure at your peak load."
    headline = "Cannot tell whether to buy GPUs: the measurements disagree with the model."
    return replace(predicted, decision="cannot_tell", headline=headline, provisional=True, reasons=[reason])


def with_measurements(results: Results, run: Run) -> Results:
    planned = run.read(BENCHMARK)
    if planned is None:
        return results
    results = replace(results, inputs={**results.inputs, **planned.inputs["settings"]})
    settings, setup, steps = results.settings, planned.output["setup"], planned.output["steps"]
    trials, calibrations = attempts.attempts(run, "trial"), attempts.finished(run, "calibration")
    proofs = {each.arm: each.proof for each in calibrations}
    cases = gather_cases([typed(Step, each) for each in steps], attempts.latest(trials), _with_cpu(proofs), settings)
    target_tokens = min(settings.target_context or [results.trace.typical_prefix_tokens])
    judge = Judge(cases, deciding(cases, settings), settings, results.tiers, target_tokens, _with_cpu(proofs))
    judged, rows = verdicts(judge), _rows(results.arms, cases)
    advice = recommend(judge, judged, results.trace.workload)
    if advice.arm and not (advice.arm == "none" and misses_targets(judge.case, settings)):
        advice = replace(advice, settings=to_paste(results, advice.arm, advice.replicas, results.geometry))
    if buying := _purchase(results.recommendation.purchase, rows, judged):
        reason = f"On buying GPUs, by the model ({words.source(buying.basis)}): {buying.headline}"
        advice = replace(advice, purchase=buying, reasons=[*advice.reasons, reason])
    is_calibrated = any(each.gpu_tokens == results.headroom.kv_tokens for each in calibrations)
    tried = attempts.attempts(run, "calibration") + trials
    return replace(
        results,
        recommendation=advice,
        predicted_recommendation=replace(results.recommendation, purchase=buying),
        headroom=replace(results.headroom, basis="measured") if is_calibrated else results.headroom,
        arms=rows,
        benchmark=Benchmark(
            **{key: setup.get(key) for key in ("engine", "vllm", "image", "gpu", "routing")},
            loads=[MeasuredLoad(case.concurrency, case.replicas, list(case.arms)) for case in cases],
            criteria=judged,
            target_context_tokens=target_tokens,
            proofs=proofs,
        ),
        limits=[_MEASURED_LIMIT, *(limit for limit in results.limits if limit != NOT_MEASURED)],
        warnings=[*setup["warnings"], *_warnings(tried, cases, results), *results.warnings],
    )
