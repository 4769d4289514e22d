"""Recommends the simplest configuration that passes and is not clearly beaten, and says why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..._inputs.configuration import has_storage
from ..._inputs.settings.definitions import Settings
from ..._runtime.common import words
from .criteria import TTFT_SLACK_SECONDS, Judge, targets
from .figures import FAIL, FASTER, INCONCLUSIVE, INVALID, PASS, UNSET, Choice, Judged, Measured, Recommendation
from .measured_capacity import comparison
from .naming import arm_words
from .trials import Case

# A more complex configuration must be at least this much better, at the near end of its interval.
_MORE_THROUGHPUT, _LESS_TTFT = 1.1, 1.3
Verdicts = Mapping[str, Judged]


def verdicts(judge: Judge) -> dict[str, Judged]:
    return {arm: judge(arm) for arm in judge.case.arms if arm != "none"}


def _beats(case: Case, ours: str, theirs: str) -> bool:
    compared = case.compare(ours, theirs)
    if not compared or not (throughput := compared.throughput) or not (ttft := compared.ttft):
        return False
    sooner = (
        ttft.high < 1 / _LESS_TTFT and (1 - ttft.ratio) * (compared.baseline_ttft_seconds or 0) > TTFT_SLACK_SECONDS
    )
    behind = throughput.high < 1 / _MORE_THROUGHPUT or ttft.low > _LESS_TTFT
    return (throughput.low > _MORE_THROUGHPUT or sooner) and not behind


def _gain(case: Case, ours: str, theirs: str) -> str:
    compared = case.compare(ours, theirs)
    return f": {compared.throughput} the throughput" if compared and compared.throughput else ""


def choose(case: Case, judged: Verdicts) -> str | None:
    """None if the measurements do not settle it."""
    passing = [arm for arm, each in judged.items() if each.outcome in (PASS, FASTER)]
    unbeaten = [arm for arm in passing if not any(_beats(case, other, arm) for other in passing)]
    if passing:
        return (unbeaten or passing)[0]
    return "none" if judged and all(each.outcome == FAIL for each in judged.values()) else None


def _figures(summary: Measured) -> str:
    return (
        f"{words.figure(summary.requests_per_second)} requests a second and a p95 TTFT of "
        f"{words.duration(summary.ttft_p95_seconds or 0)}"
    )


def misses_targets(case: Case, settings: Settings) -> bool:
    none = case.valid("none")
    return bool(none and targets(none, settings).outcome == FAIL)


def _only_offload_serves(case: Case, settings: Settings) -> str:
    """The configurations that do not miss the SLOs, if no offload does."""
    valid = {arm: summary for arm in case.arms if (summary := case.valid(arm))}
    meeting = [arm for arm, summary in valid.items() if targets(summary, settings).outcome != FAIL]
    return words.series(meeting) if misses_targets(case, settings) else ""


def _heavier(judge: Judge) -> list[Case]:
    case, is_planned = judge.case, judge.settings.planned_concurrency
    return [
        each
        for each in judge.cases
        if not is_planned and each.replicas == case.replicas and each.concurrency > case.concurrency
    ]


def _headline(arm: str | None, case: Case, judged: Verdicts, settings: Settings) -> str:
    if arm is None:
        return "Inconclusive: the measurements do not settle it."
    if arm == "none":
        if meeting := _only_offload_serves(case, settings):
            return f"No configuration passes every criterion, but only offload meets your SLOs: {meeting}."
        if misses_targets(case, settings):
            return "No configuration meets your SLOs at this load, with offload or without."
        return "Do not offload: no tier passes."
    storage = [each.outcome for name, each in judged.items() if has_storage(name)]
    if judged[arm].outcome != PASS:
        return f"Offload to {arm_words(arm)} is faster. Whether it is fast enough needs your SLOs."
    is_enough = arm == "cpu" and storage and set(storage) <= {PASS, FAIL}
    return "CPU memory is enough: offload to it, without storage." if is_enough else f"Offload to {arm_words(arm)}."


def _lead(arm: str | None, case: Case, settings: Settings) -> str:
    none, chosen = case.valid("none"), case.valid(arm or "none")
    if not none or not chosen:
        cause = " ".join(baseline.reasons) if (baseline := case.arms.get("none")) else "It has not run."
        return f"At {case} there is no valid measurement without offload to compare with. {cause}"
    if arm in (None, "none"):
        return f"At {case}, the GPUs alone gave {_figures(none)}."
    return (
        f"At {case}, {arm_words(str(arm))} gave {_figures(chosen)}, against "
        f"{_figures(none)} with no offload"
        f"{', which misses your SLOs' if misses_targets(case, settings) else _gain(case, str(arm), 'none')}."
    )


def _other(name: str, arm: str | None, case: Case, judged: Verdicts) -> str:
    outcome, summary, subject = judged[name].outcome, case.arms[name], arm_words(name)
    if not summary:
        return f"{subject} has not run."
    if outcome == INVALID:
        return f"{subject} is invalid, and cannot be recommended. {' '.join(summary.reasons)}"
    if outcome in (FAIL, INCONCLUSIVE):
        details = [each.detail for each in judged[name].criteria.values() if each.outcome == outcome]
        verb = "fails" if outcome == FAIL else "is inconclusive"
        return f"{subject} ({_figures(summary)}) {verb}{': ' * bool(details)}{'; '.join(details)}."
    relation = "is clearly behind" if _beats(case, str(arm), name) else "is not clearly ahead of"
    gain = _gain(case, name, str(arm))
    return f"{subject} ({_figures(summary)}) meets the criteria too, but {relation} {arm_words(str(arm))}{gain}."


def _context(arm: str | None, judge: Judge) -> Iterator[str]:
    none = judge.case.valid("none")
    for heavier in _heavier(judge):
        missing = [name for name in heavier.arms if not heavier.valid(name)]
        cause = f"there is no valid measurement of {words.series(missing)}" if missing else "TTFT is always too long"
        yield f"The heavier load of concurrency {heavier.concurrency} does not decide: {cause}."
    if none and arm not in (None, "none") and targets(none, judge.settings).outcome != PASS:
        yield (
            "The gain is over GPUs that may be overloaded without offload, so it is not the number of GPUs saved. "
            "Compare the loads at which each configuration meets your SLOs."
        )


def _next_steps(arm: str | None, judge: Judge, judged: Verdicts, workload: str) -> Iterator[str]:
    outcomes = {each.outcome for each in judged.values()}
    findings = [(name, each.outcome) for arm in judged.values() for name, each in arm.criteria.items()]
    if not all(map(judge.case.valid, judge.case.arms)):
        yield "Fix what made a trial invalid. The same kvtier_run_id repeats unfinished ones; others need a new run."
    if INCONCLUSIVE in outcomes and {("gain", INCONCLUSIVE), ("ttft_regression", INCONCLUSIVE)} & set(findings):
        yield "Narrow the intervals: raise kvtier_repeats in this run, or kvtier_duration in a new one."
    if ("latency_targets", UNSET) in findings:
        yield (
            "Set kvtier_ttft_target and kvtier_inter_token_target, and resume this run: it is "
            "judged again, with no GPU."
        )
    if workload != "site":
        yield "Run this again on a trace of your own traffic: set kvtier_trace, and kvtier_workload to site."
    if arm == "none" and _only_offload_serves(judge.case, judge.settings):
        yield "If a shorter TTFT is your aim, lower kvtier_min_gain, to 0.9 say, and resume this run to judge it again."
    elif arm == "none" and misses_targets(judge.case, judge.settings):
        yield "Find the load that these GPUs can serve: add a lower kvtier_concurrency, or more kvtier_replicas."
    elif arm == "none":
        yield "Check that kvtier_concurrency reaches your peak: offload pays only once the GPU cache is under pressure."
    elif arm:
        yield "Serve it with the settings below."
    if arm and has_storage(arm):
        yield "Choose kvtier_retention_age for the storage tier: its files derive from users' prompts."


def recommend(judge: Judge, judged: Verdicts, workload: str) -> Recommendation:
    case, arm = judge.case, choose(judge.case, judged)
    unsettled = any(each.outcome in (INCONCLUSIVE, INVALID) for each in judged.values())
    unsettled |= not all(each.valid(name) for each in _heavier(judge) for name in each.arms)
    return Recommendation(
        arm=arm,
        outcome=judged[arm].outcome if arm and arm in judged else FAIL if arm else INCONCLUSIVE,
        headline=_headline(arm, case, judged, judge.settings),
        basis="measured",
        workload=workload,
        provisional=workload != "site" or unsettled,
        borderline=False,
        concurrency=case.concurrency,
        replicas=case.replicas,
        reasons=[
            *filter(None, [comparison(judge, arm)]),
            _lead(arm, case, judge.settings),
            *(_other(name, arm, case, judged) for name in judged if name != arm),
            *_context(arm, judge),
        ],
        next_steps=list(_next_steps(arm, judge, judged, workload)),
        by_load=[Choice(c.concurrency, c.replicas, choose(c, verdicts(replace(judge, case=c)))) for c in judge.cases],
    )
