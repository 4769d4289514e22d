"""The verdict of a run with no search: which of the configurations given is best at the loads given, and why."""

from __future__ import annotations

from ..._inputs.configuration import has_storage, lowest_tier
from ..._runtime.common import words
from ..assessment.figures import Assessment
from ..simulator import verdict
from ..simulator.figures import Predicted
from ..simulator.verdict import Case
from .figures import Choice, Recommendation
from .naming import arm_words, sessions
from .purchase import capacity_reason, purchase

# Below these shares of the prompt, there is little for any tier to save.
_LITTLE_REUSE = 0.1
_LITTLE_LOST = 0.03
# Above this share computed again, the GPUs are mostly repeating themselves.
_THRASHING = 0.25
# Past this p95 TTFT, a service is of little use to a person or an agent.
_OVERLOAD_SECONDS = 30


def load_words(results: Assessment, *loads: Case) -> str:
    phrases = []
    for replicas in dict.fromkeys(case.replicas for case in loads):
        levels = [case.concurrency for case in loads if case.replicas == replicas]
        amounts = " or ".join([*map(str, levels[:-1]), sessions(results, levels[-1])])
        if rates := [words.figure(results.rates[level]) for level in levels if level in results.rates]:
            amounts = f"{' or '.join(rates)} requests a second (about {amounts})"
        phrases.append(f"{amounts} on {words.plural(replicas, 'replica')}")
    return ", or ".join(phrases)


def _figures(summary: Predicted) -> str:
    if not summary.completed:
        return "no finished request"
    return (
        f"{words.figure(summary.requests_per_second)} requests a second and a mean TTFT of "
        f"{words.duration(summary.ttft_mean_seconds or 0)}"
    )


def _action(arm: str | None, case: Case, larger_cpu_helps: bool) -> str:
    if arm is None:
        return "No verdict: no request finished in the simulated time."
    if promising := _promising(arm, case):
        first = "Offload to CPU memory." if arm == "cpu" else "Do not offload yet."
        return f"{first} Measure {words.series(promising)} on your GPUs before you count on storage: it may collapse."
    if arm == "none":
        return "Do not offload with these tiers." if larger_cpu_helps or _unassessed(case) else "Do not offload."
    if arm != "cpu":
        return f"Offload to {arm_words(arm)}{', or to more CPU memory alone' if larger_cpu_helps else ''}."
    storage = [(name, summary) for name, summary in case.arms.items() if has_storage(name)]
    enough = storage and all(
        summary and name not in case.too_slow and verdict.compare(summary, case.predicted["cpu"]) == "level"
        for name, summary in storage
    )
    return "Offload to CPU memory; the storage assessed adds little." if enough else "Offload to CPU memory."


def _promising(arm: str, case: Case) -> list[str]:
    """The tiers that would have been chosen, if their prediction could be trusted."""
    arms = case.predicted
    unproven = (name for name in case.unproven if name in arms and name not in case.too_slow)
    return [lowest_tier(name) for name in unproven if verdict.compare(arms[name], arms[arm]) == "better"]


def _unassessed(case: Case) -> list[str]:
    return [lowest_tier(name) for name, summary in case.arms.items() if summary is None]


def _headline(arm: str | None, case: Case, larger_cpu_helps: bool, borderline: bool) -> str:
    parts = ["A close call." * borderline, _action(arm, case, larger_cpu_helps)]
    if arm and not case.is_served:
        parts.append("These GPUs cannot serve this load either way.")
    if missing := _unassessed(case):
        parts.append(f"Tier {words.series(missing)} could not be assessed.")
    return " ".join(filter(None, parts))


def _larger_cpu(arm: str, results: Assessment, case: Case) -> list[str]:
    """The smallest larger CPU tier that would do without the chosen storage, or clearly beat a choice that has none."""
    wanted = ("better", "level") if has_storage(arm) else ("better",)
    for larger in results.cross_checks.larger_cpu:
        if verdict.compare(larger.predicted, case.predicted[arm]) in wanted:
            return [
                f"This is for a CPU tier of {words.size(results.settings.cpu_size)}. One of "
                f"{words.size(larger.cpu_bytes)}, with no storage, is predicted to give "
                f"{_figures(larger.predicted)}. Price that memory too."
            ]
    return []


def _dissent(arm: str, results: Assessment) -> list[str]:
    """Reruns that choose a configuration which is clearly better in them, or find no clear gain for this one."""
    reasons = []
    for rerun in results.cross_checks.reruns:
        (case,) = verdict.cases(rerun.arms, results.tiers)
        other = verdict.choose(results.cases, case)
        between_tiers = other and has_storage(other) and has_storage(arm)
        if other and other != arm and not between_tiers:
            same_seed = rerun.seed == results.settings.seed
            change = "run for twice as long" if same_seed else f"with seed {rerun.seed}"
            reasons.append(f"{change}, it chooses {arm_words(other)}")
    return [f"The simulation does not always agree with itself: {'; '.join(reasons)}."] if reasons else []


def _tier_cautions(arm: str, results: Assessment, case: Case) -> list[str]:
    traffic, name = case.predicted[arm].storage, lowest_tier(arm)
    if not traffic:
        return []
    tier, cautions = results.tiers[name], []
    if tier.size_bytes and traffic.offered_bytes and not results.evicts:
        hours = tier.size_bytes * traffic.devices / traffic.offered_bytes * traffic.seconds / 3600
        lasts = f"{words.figure(hours)} hours" if hours >= 2 else f"{words.figure(hours * 60)} minutes"
        cautions.append(f"At this load {name} is full after about {lasts}. The gain then fades, unless it is emptied.")
    if (share := tier.prefix_token_share_above_p99) is not None and share < 0.5:
        cautions.append(f"When a restore from {name} meets its slowest reads, it is mostly slower than recomputing.")
    return cautions


def _outcome(arm: str, results: Assessment, case: Case) -> str:
    arms, load = case.predicted, load_words(results, case)
    if arm == "none":
        return (
            f"With {load}, the GPUs alone are predicted to give {_figures(arms['none'])}. None "
            "of the tiers assessed can be relied on to improve that."
        )
    # A gain over GPUs that are overloaded says nothing of the GPUs that it saves.
    is_fair = (arms["none"].ttft_p95_seconds or 0) <= (results.settings.ttft_target or _OVERLOAD_SECONDS)
    baseline = arms["none"].requests_per_second * (is_fair and arms["none"].recomputed_share < 0.5)
    gain = f": {arms[arm].requests_per_second / baseline:.1f} times the throughput" if baseline else ""
    return (
        f"With {load}, {arm_words(arm)} is predicted to give {_figures(arms[arm])}, against "
        f"{_figures(arms['none'])} with no offload{gain}."
    )


def _pressure(results: Assessment, case: Case) -> list[str]:
    none = case.predicted["none"]
    if not none.prompt_share:
        return []
    reusable, kept = none.reusable_share, none.prompt_share.gpu
    if reusable < _LITTLE_REUSE:
        return [f"Only {words.percent(reusable)} of the prompt text repeats, so a cache has little to save."]
    cache = f"{words.percent(reusable)} of the prompt text repeats, and GPU memory"
    if reusable - kept < _LITTLE_LOST:
        return [f"{cache} already keeps nearly all of that ({words.percent(kept)}), so there is little to restore."]
    return [
        f"{cache} alone keeps {words.percent(kept)}. Without offload, the GPUs compute the other "
        f"{words.percent(round(reusable, 2) - round(kept, 2))} again."
    ]


_OUTCOMES = {
    "worse": "is worse than",
    "mixed": "is a trade between throughput and TTFT, not a clear gain over",
    "level": "is a tie: it is not clearly better than",
    "better": "is not reliably better than",
}


def _passed_over(name: str, arm: str, results: Assessment) -> str:
    """Why an offloading configuration other than the chosen one was not chosen."""
    case = results.deciding
    summary, subject = case.arms[name], arm_words(name)
    if summary is None:
        return f"{subject} was not predicted: that tier lacks a trustworthy read or write bandwidth."
    outcome = verdict.compare(summary, case.predicted[arm])
    harmed = verdict.harmed(name, results.cases)
    if name in case.too_slow and results.trace.reusable_prefix_tokens:
        judgement = "is ruled out: for this workload's prefixes, restoring from that tier is slower than recomputing"
        if outcome in ("better", "mixed"):
            judgement += ". Its gain may come only from stalling some users, so that the others fit the caches"
    elif name in case.unproven:
        judgement = (
            "is not recommended without a measurement. This vLLM stores far more of this model's cache than a restore "
            "needs, and in published runs of such a model storage cut throughput by half or more"
        )
    elif harmed and outcome != "worse":
        loads = load_words(results, *harmed)
        judgement = f"is ruled out: on throughput or on TTFT, it falls clearly behind no offload with {loads}"
    elif outcome == "level" and has_storage(arm) and has_storage(name):
        judgement = f"is level with {arm_words(arm)}: a tie, so choose between them on cost and on ease of running"
    else:
        judgement = f"{_OUTCOMES[outcome]} {arm_words(arm)}"
    return f"{subject} ({_figures(summary)}) {judgement}."


def _other_loads(arm: str, results: Assessment) -> list[str]:
    others = [case for case in results.cases if case is not results.deciding]
    served = [case for case in others if case.is_served]
    reasons = [
        f"The answer depends on the load: with {load_words(results, *(c for c in served if c.choice() == choice))}, "
        f"it would be {arm_words(choice)}."
        for choice in dict.fromkeys(case.choice() for case in served)
        if choice and choice != arm
    ]
    if unserved := [case for case in others if not case.is_served]:
        reasons.append(
            f"No configuration can serve {load_words(results, *unserved)}: p95 TTFT is over "
            f"{verdict.UNSERVED_SECONDS} s in each that is not ruled out. That takes more GPUs, or better tiers."
        )
    return reasons


def _overload(arm: str, results: Assessment, case: Case) -> list[str]:
    chosen, none, settings = case.predicted[arm], case.predicted["none"], results.settings
    reasons = []
    if (p95 := chosen.ttft_p95_seconds or 0) > (settings.ttft_target or _OVERLOAD_SECONDS):
        reasons.append(f"This load is too much for these GPUs: p95 TTFT is {words.duration(p95)}.")
    if (gap := chosen.inter_token_p95_seconds or 0) > (settings.inter_token_target or gap):
        reasons.append(f"It misses your SLO for inter-token latency: the p95 is {words.duration(gap)}.")
    if (longest := chosen.longest_unfinished_wait_seconds) > max(_OVERLOAD_SECONDS, 2 * p95):
        reasons.append(f"Some requests starve: one had waited {words.duration(longest)} when the simulation ended.")
    if arm != "none" and (not none.prompt_share or none.reusable_share - none.prompt_share.gpu > _THRASHING):
        reasons.append(
            "The gain in throughput is over GPUs that are overloaded without offload, so it is not the number of GPUs "
            "saved. With fewer users let in at once, they would do better than that."
        )
    return reasons


def _next_steps(arm: str | None, results: Assessment, case: Case) -> list[str]:
    steps, settings = [], results.settings
    steps += [f"Get a read and a write bandwidth for {name}: see the warnings." for name in _unassessed(case)]
    if promising := _promising(arm or "none", case):
        steps.append(
            f"Measure {words.series(promising)} with the benchmark playbook, at your peak and on all replicas."
        )
    if results.trace.workload != "site":
        steps.append("Run this again on a trace of your own traffic: set kvtier_trace, and kvtier_workload to site.")
    load = "request_rate" if settings.request_rate else "concurrency"
    steps.append(f"Check that kvtier_{load} reaches your peak and no further, since the load decides.")
    if not results.sizing:
        steps.append("For the cheapest plan that serves your peak, assess with kvtier_sizing on.")
    if any(tier.path == settings.results_dir for tier in settings.tiers):
        steps.append("The disk that holds this report stood in as a tier. Name your GPU hosts' disks in kvtier_tiers.")
    if results.engine_basis != "calibrated":
        steps.append("Replace the estimates with your GPUs' own: kvtier_calibration and kvtier_gpu_kv_tokens.")
    if arm not in (None, "none"):
        steps.append(
            f"Measure this configuration against no offload on your GPUs before you buy or deploy. Each replica "
            f"needs {words.size(settings.cpu_size)} of memory and /dev/shm for its CPU tier."
        )
    if arm and (traffic := case.predicted[arm].storage):
        name, hourly = lowest_tier(arm), traffic.offered_bytes / traffic.seconds * 3600
        kept = "the least used files are evicted" if results.evicts else "vLLM never deletes from it"
        steps.append(
            f"Plan capacity and endurance for {name}: about {words.size(hourly)} is written an hour at this load, and "
            f"{kept}. The files are derived from users' prompts."
        )
        if results.storage_tiers[name].source == "stated":
            steps.append(f"The figures for {name} are user-supplied. Probe the real hardware before you accept it.")
    return steps


def recommend(results: Assessment) -> Recommendation:
    case, arm = results.deciding, verdict.choose(results.cases)
    larger_cpu = _larger_cpu(arm, results, case) if arm else []
    dissent = _dissent(arm, results) if arm else []
    if arm is None:
        reasons = [f"With {load_words(results, case)}, no configuration has answered a request by the end."]
        reasons.append("Raise kvtier_duration, or lower kvtier_concurrency.")
    else:
        capacity = [capacity_reason(results, results.sizing)] if results.sizing else []
        reasons = [_outcome(arm, results, case), *capacity, *_pressure(results, case), *dissent, *larger_cpu]
        reasons += _overload(arm, results, case) + _tier_cautions(arm, results, case)
        reasons += [_passed_over(name, arm, results) for name in case.arms if name not in (arm, "none")]
        reasons += _other_loads(arm, results)
    headline, buying = _headline(arm, case, bool(larger_cpu), bool(dissent)), purchase(results)
    if buying:
        # The peak may call for another configuration than the loads that were compared.
        if buying.arm and buying.arm != arm:
            headline = f"For your peak, plan on {arm_words(buying.arm)}. For {load_words(results, case)}: {headline}"
        headline, reasons = (
            f"{buying.headline} {headline}",
            [" ".join(buying.reasons[:2]), *buying.reasons[2:], *reasons],
        )
    chosen = case.predicted[arm or "none"]
    return Recommendation(
        arm=arm,
        headline=headline,
        purchase=buying,
        ties=[
            name
            for name, each in case.predicted.items()
            if arm and name != arm and verdict.compare(each, chosen) == "level"
        ],
        basis=str(chosen.basis),
        workload=results.trace.workload,
        provisional=results.trace.workload != "site"
        or bool(dissent or _unassessed(case) or _promising(arm or "none", case) or (buying and buying.provisional)),
        borderline=bool(dissent),
        concurrency=case.concurrency,
        replicas=case.replicas,
        reasons=reasons,
        next_steps=_next_steps(arm, results, case),
        by_load=[Choice(c.concurrency, c.replicas, c.choice()) for c in results.cases],
    )
