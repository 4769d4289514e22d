"""Puts the leading plan into plain words. The headline, the reasons and the next steps all come from it."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

from ..._inputs.configuration import has_storage, lowest_tier
from ..._inputs.settings.definitions import Settings
from ..._runtime.common import words
from ..._runtime.common.releases import KEEPS_LINEAR_STATE
from ..assessment.figures import Assessment, Sizing
from ..plans.figures import LeftOut, Plan, Search
from ..simulator.verdict import THROUGHPUT_MARGIN
from . import plan_words
from .figures import Choice, Purchase, Recommendation
from .naming import arm_words, sessions, span_words
from .plan_words import about, money, short_name
from .purchase import doubts, purchase, slo_words

# How many of the leading plans get settings for a proof of concept.
MOST_MEASURED = 3
_NARROW = 1.05


def poc_file(place: int) -> str:
    return f"poc-{place + 1}.yml"


def _best(plans: list[Plan]) -> Plan | None:
    """Of those that meet the targets, the first; or else the one that serves most."""
    return next(
        (plan for plan in plans if plan.meets_targets), max(plans, key=lambda plan: plan.capacity, default=None)
    )


def baseline(results: Assessment) -> Plan | None:
    """No offload at its own best, for the leading plan's model, GPU and precision."""
    leader = results.plans[0]
    alike = (leader.model, leader.gpu, leader.kv_cache_dtype, "none")
    plans = [plan for plan in results.plans if (plan.model, plan.gpu, plan.kv_cache_dtype, plan.arm) == alike]
    return (
        _best(plans) if results.settings.peak_concurrency else max(plans, key=lambda plan: plan.capacity, default=None)
    )


def better_with_fp8(results: Assessment) -> Plan | None:
    """The best plan that would beat the leading one, if an fp8 KV cache were allowed."""
    leader = results.plans[0]
    plans = [plan for plan in results.plans if not plan.may_lead and not plan.is_current]
    cheaper = [plan for plan in plans if plan.meets_targets and (plan.gpus < leader.gpus or plan.fits > leader.fits)]
    if results.settings.peak_concurrency and cheaper:
        return cheaper[0]
    larger = [
        plan for plan in plans if plan.gpus <= leader.gpus and plan.capacity > THROUGHPUT_MARGIN * leader.capacity
    ]
    return max(larger, key=lambda plan: plan.capacity, default=None)


def to_measure(results: Assessment) -> list[int]:
    """The places of the leading plan, and of those that tie with it and that its proof of concept would not cover."""
    found: dict[object, int] = {}
    for place in (0, *(results.search.ties if results.search else ())):
        plan = results.plans[place]
        if not (plan.arm == "none" and any(results.plans[each].server == plan.server for each in found.values())):
            found.setdefault(plan.setup, place)
    return list(found.values())[:MOST_MEASURED]


def _action(results: Assessment, plan: Plan) -> str:
    if plan.is_current:
        return "Keep today's set-up"
    offload = "do not offload" if plan.arm == "none" else f"offload to {arm_words(plan.arm)}"
    firsts = [f"run {case}"] if (case := plan_words.case_words(results, plan)) else []
    is_new_fp8 = plan.kv_cache_dtype == "fp8" and results.geometry.kv_cache_dtype != "fp8"
    text = words.series([*firsts, *["use an fp8 KV cache"] * is_new_fp8, offload])
    return text[0].upper() + text[1:]


def _gpus(plan: Plan) -> str:
    text = words.plural(plan.gpus, "GPU")
    return f"{text}, as {plan.replicas:,} replicas of {plan.tensor_parallel}," if plan.replicas > 1 else text


def _against_none(results: Assessment, search: Search) -> str:
    leader, none = results.plans[0], baseline(results)
    if leader.arm == "none":
        tied = dict.fromkeys(results.plans[place].arm for place in search.ties)
        return (
            "Offload ties with that, so the simplest wins." if set(tied) - {"none"} else "No tier does clearly better."
        )
    if not none or not none.capacity:
        return "Without offload, no load meets the SLOs."
    if search.peak and none.meets_targets:
        return f"Without offload, that takes {words.plural(none.gpus, 'GPU')}."
    verb = "serves" if none.gpus == 1 else "serve"
    return f"Without offload, {words.plural(none.gpus, 'GPU')} {verb} about {none.capacity:,} at best."


def _buying(results: Assessment, buying: Purchase, owned: int) -> str:
    leader, fp8 = results.plans[0], better_with_fp8(results)
    bought = words.series(plan_words.purchases(leader))
    if bought and fp8 and fp8.fits and fp8.meets_targets:
        return f"That means buying {bought}, so first try an fp8 KV cache, with which what you have would do."
    if leader.to_buy.gpus:
        return f"Buy {bought}." if buying.decision == "buy" else f"That means buying {bought}, so measure it first."
    if buying.decision == "defer":
        return f"Buy {bought}, and defer buying GPUs." if bought else "Defer buying GPUs."
    have = f"With {bought} more, your" if bought else "Your"
    return f"{have} {words.plural(owned, 'GPU')} should be enough, but measure before you count on it."


def _no_need(results: Assessment) -> str | None:
    """With no peak, the plan that serves most leads, whether or not anyone needs it."""
    settings, none = results.settings, baseline(results)
    if seen := settings.current and settings.current.observed:
        today = next((plan for plan in results.plans[1:] if plan.is_current), None)
        is_enough = today and today.capacity_range[0] >= seen.concurrency
        covers = f"But today's set-up covers the {seen.concurrency:,} observed"
        return f"{covers}, so if that was your peak, you need no change." if is_enough else None
    load, is_typed = max(settings.concurrency), settings.concurrency != Settings().concurrency
    if is_typed and results.plans[0].arm != "none" and none and none.capacity_range[0] >= load:
        return f"But no offload serves about {none.capacity:,}, so if your {load:,} is the peak, you need no tier."
    return None


def _headline(results: Assessment, search: Search, buying: Purchase | None) -> str:
    leader = results.plans[0]
    action, verb = _action(results, leader), "serves" if leader.gpus == 1 else "serve"
    if not leader.capacity:
        return "No plan meets the SLOs, even for one session. Faster GPUs might; more of the same would not."
    if not leader.meets_targets:
        target = f"your peak of {sessions(results, search.peak)}" if search.peak else "anyone"
        spare = f" with {words.plural(down, 'replica')} down" if (down := results.settings.spare_replicas) else ""
        fix = "Leave kvtier_replicas unset, or raise it" if search.peak else "That takes more GPUs"
        return f"No plan serves {target}{spare}: the best serves about {leader.capacity:,} in all. {fix}."
    if not search.peak:
        first = (
            f"{action}: {_gpus(leader)} {verb} {about(leader)} {sessions(results, leader.capacity)} within the SLOs."
        )
        return f"{first} {_no_need(results) or _against_none(results, search)}"
    first = f"{action}: {_gpus(leader)} {verb} your peak of {sessions(results, search.peak)}."
    return f"{first} {_buying(results, buying, search.gpus_owned or 0) if buying else _against_none(results, search)}"


def _brief(results: Assessment, plan: Plan) -> str:
    cost = f" for {money(plan.cost_per_month)} a month" if plan.cost_per_month is not None else ""
    return (
        f"{short_name(results, plan)} serves {about(plan)} {plan.capacity:,} on {words.plural(plan.gpus, 'GPU')}{cost}"
    )


def _with_one_fewer(results: Assessment, search: Search) -> int | None:
    """What the leading plan would serve, if that only just misses the peak."""
    leader = results.plans[0]
    served = leader.capacity * (leader.replicas - 1 - results.settings.spare_replicas) // leader.replicas
    return served if search.peak and served < search.peak <= _NARROW * served else None


def sureness(results: Assessment, search: Search, sizing: Sizing) -> str:
    leader, spare = results.plans[0], results.settings.spare_replicas
    low = leader.capacity_range[0] * (leader.replicas - spare) // leader.replicas
    text = f"Nine times in ten, it should serve {span_words(leader.capacity_range)}."
    if search.peak and leader.meets_targets and low >= search.peak:
        text = f"Even the low end of its range, {low:,}, covers the peak."
    elif search.peak and leader.meets_targets and low:
        most = (ceil(search.peak * (leader.replicas - spare) / low) + spare) * leader.tensor_parallel
        text = f"Not sure. {text} At the low end, the peak would take {most:,} GPUs."
    if lacking := doubts(results, sizing):
        text += f" It is provisional until run with {words.series(lacking)}."
    return f"{text} This is a prediction, not a measurement."


def notable(results: Assessment, search: Search) -> Iterator[str]:
    """What a reader of the first page must also know."""
    leader = results.plans[0]
    if fp8 := better_with_fp8(results):
        yield (
            f"An fp8 KV cache is free, and would do better: {_brief(results, fp8)}"
            f"{f', with {plan_words.tiers_words(fp8)}' * bool(fp8.cpu_bytes)}. fp8 can change answers, so check yours, "
            "and then set kvtier_allow_fp8_cache."
        )
    if search.ties:
        tied = [results.plans[place] for place in search.ties[:MOST_MEASURED]]
        others = [f"about {plan.capacity:,} with {plan_words.difference(results, plan, leader)}" for plan in tied]
        more = f"; and {len(search.ties) - len(tied)} more" * (len(search.ties) > len(tied))
        yield (
            f"A tie: this is the simplest of plans that the prediction cannot tell apart. The others serve "
            f"{'; '.join(others)}{more}. Measuring p95 TTFT at about "
            f"{sessions(results, search.peak or leader.capacity)}, with the poc playbook, would settle it."
        )
    if fewer := _with_one_fewer(results, search):
        yield f"A close call: with one replica fewer, it would serve about {fewer:,}. A measurement would settle it."
    roomier = [plan for plan in results.plans if plan.may_lead and plan.fits and plan.gpus == leader.gpus]
    best = max(roomier, key=lambda plan: plan.capacity, default=leader)
    if search.peak and best.capacity > THROUGHPUT_MARGIN * leader.capacity:
        grown = plan_words.difference(results, best, leader)
        yield f"For room to grow: the same GPUs serve about {best.capacity:,} with {grown}."
    if today := next((plan for plan in results.plans[1:] if plan.is_current), None):
        yield f"Today, {_brief(results, today)}."
    if len({plan.model for plan in results.plans}) > 1:
        yield "Models are compared on capacity and cost alone. Whether their answers are good enough is yours to judge."


def _why_left_out(results: Assessment, left: LeftOut) -> str:
    version, tier = results.geometry.vllm_version, lowest_tier(left.arm)
    gain = f" It might give {left.gain:.1f} times the capacity of no offload." if is_promising(left) else ""
    need = results.sizing and results.sizing.storage.smallest_bytes
    why = {
        "corrupts": (
            f"vLLM {version} gives wrong answers when it offloads this model. Assess {KEEPS_LINEAR_STATE} or "
            f"later.{gain}"
        ),
        "cannot_offload": f"vLLM {version} cannot offload this model. Assess a later release.{gain}",
        "may_collapse": "this vLLM stores far more of this model's cache than a restore needs, and in published runs "
        f"of such a model storage cut throughput by half or more. Only a measurement can recommend it.{gain}",
        "too_slow": "for this workload's prefixes, restoring from that tier is slower than recomputing.",
        "too_small": f"{tier} is too small. It has room for less than the caches in front of it already hold."
        + (f" Each replica would need about {words.size(need)}." if need else ""),
        "short_cpu": "the CPU tier cannot hold the longest prompt.",
        "large_cpu": "the CPU tier is larger than a node can be expected to hold.",
    }
    alike = " of this model, GPU, parallelism and precision" * any(plan.arm == left.arm for plan in results.plans)
    return f"No plan{alike} has {arm_words(left.arm)}: {why[left.obstacle]}"


def is_promising(left: LeftOut) -> bool:
    return left.obstacle in ("corrupts", "cannot_offload", "may_collapse") and (left.gain or 0) > THROUGHPUT_MARGIN


def _reasons(results: Assessment, search: Search, sizing: Sizing, buying: Purchase | None) -> Iterator[str]:
    leader, none, settings = results.plans[0], baseline(results), results.settings
    yield f"With {slo_words(sizing)}, {plan_words.description(leader)} can serve {plan_words.serves(results, leader)}."
    yield from notable(results, search)
    if none and leader.arm != "none" and none.capacity:
        yield f"At its own best, {_brief(results, none)}."
    if buying:
        yield " ".join(buying.reasons[:2])
    yield from (_why_left_out(results, left) for left in search.left_out)
    if (reusable := results.trace.reusable_token_share) < 0.1:
        yield f"Only {words.percent(reusable)} of the prompt text repeats, so a cache has little to save."
    if leader.inter_token_p95_seconds and not settings.inter_token_target:
        gap = words.duration(leader.inter_token_p95_seconds)
        yield f"At capacity, the p95 time between tokens is {gap}. If that is too slow, set kvtier_inter_token_target."


def unassessed(results: Assessment) -> list[str]:
    return [lowest_tier(name) for name, summary in results.deciding.arms.items() if summary is None]


def _next_steps(results: Assessment, search: Search, sizing: Sizing) -> Iterator[str]:
    leader, settings = results.plans[0], results.settings
    yield from (f"Get a read and a write bandwidth for {name}: see the warnings." for name in unassessed(results))
    if results.trace.workload != "site":
        also = " If discover wrote your settings, give it those two and run it first." if results.today else ""
        yield f"Run this again on a trace of your own traffic: set kvtier_trace, and kvtier_workload to site.{also}"
    lacking = {
        "kvtier_peak_concurrency": not search.peak,
        "kvtier_ttft_target": sizing.ttft_target_assumed,
        "kvtier_nodes": not settings.nodes,
        "kvtier_gpu_hour_price": settings.gpu_hour_price is None,
    }
    if names := [name for name, lacks in lacking.items() if lacks]:
        yield f"For the cheapest plan that fits your site, also set {words.series(names)}."
    if any(tier.path == settings.results_dir for tier in settings.tiers):
        yield "The disk that holds this report stood in as a tier. Name your GPU hosts' disks in kvtier_tiers."
    if not leader.capacity:
        return
    if has_storage(leader.arm) and results.storage_tiers[name := lowest_tier(leader.arm)].source != "probe":
        yield f"The figures for {name} were not probed here. Give the tier a path or a storage_class, and assess again."
    first, *others = map(poc_file, range(len(to_measure(results))))
    rivals = f" For what ties with it, do the same with {words.series(others)}." if others else ""
    yield (
        "Measure the plan on your GPUs before you buy or deploy: run the poc playbook with your settings and, after "
        f"them, {first} from this run's folder.{rivals}"
    )
    if promising := [
        lowest_tier(left.arm) for left in search.left_out if left.obstacle == "may_collapse" and is_promising(left)
    ]:
        yield f"Measure {words.series(promising)} too, at your peak and on all replicas."
    yield "Serve it with one of the configurations to take away."


def recommend(results: Assessment, search: Search, sizing: Sizing) -> Recommendation:
    leader, buying = results.plans[0], purchase(results)
    tied = [results.plans[place] for place in search.ties]
    is_narrow = bool(search.peak and leader.meets_targets and leader.capacity < _NARROW * search.peak)
    is_open = unassessed(results) or any(map(is_promising, search.left_out)) or leader.cut_short
    return Recommendation(
        arm=leader.arm,
        headline=_headline(results, search, buying),
        purchase=buying,
        ties=[arm for arm in dict.fromkeys(plan.arm for plan in tied) if arm != leader.arm],
        basis=leader.basis,
        workload=results.trace.workload,
        provisional=bool(doubts(results, sizing) or is_open),
        borderline=is_narrow or bool(_with_one_fewer(results, search)) or any(plan.gpus < leader.gpus for plan in tied),
        concurrency=search.peak or leader.capacity,
        replicas=leader.replicas,
        reasons=list(_reasons(results, search, sizing, buying)),
        next_steps=list(_next_steps(results, search, sizing)),
        by_load=[Choice(case.concurrency, case.replicas, case.choice()) for case in results.cases],
    )
