"""Whether the GPUs that a site owns can serve its peak. Each configuration is taken at its own capacity."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._inputs.configuration import has_storage
from ..._inputs.trace.load import HOUR
from ..._runtime.common import words
from ..assessment.figures import Assessment, Sizing
from ..plans.figures import Fleet
from ..plans.ranking import fleet_of
from ..simulator import verdict
from ..simulator.figures import Capacity
from ..simulator.replay import MAX_REQUESTS, SETTLED_SECONDS
from .figures import Purchase
from .naming import arm_words, ranged, sessions

# Those that are dropped are the longest, so a few of them are much of the work.
_MOST_DROPPED = 0.1
# With fewer, one user's habits or one busy minute decide the answer.
_FEWEST_REQUESTS, _FEWEST_CONVERSATIONS = 200, 20


def slo_words(sizing: Sizing) -> str:
    text = f"a p95 TTFT within {words.duration(sizing.ttft_target_seconds)}"
    text += " (an assumed SLO)" if sizing.ttft_target_assumed else ""
    gap = sizing.inter_token_target_seconds
    return f"{text} and a p95 inter-token latency within {words.duration(gap)}" if gap else text


def usable_arms(results: Assessment, sizing: Sizing) -> dict[str, Capacity]:
    ruled_out = results.deciding.barred if results.search else verdict.ruled_out(results.cases)
    return {name: arm for name, arm in sizing.arms.items() if name not in ruled_out}


def is_cut_short(results: Assessment, seconds: float) -> bool:
    """Whether the cap on a replay's requests ended it before its caches could settle."""
    return round(seconds) < min(round(results.settings.duration), SETTLED_SECONDS)


def replayed_seconds(results: Assessment, arm: Capacity) -> float:
    """How long its capacity was seen to hold. A run that does not say had no replay of over MAX_REQUESTS."""
    there, duration = arm.at_capacity, results.settings.duration
    return there.seconds or min(duration, MAX_REQUESTS / there.requests_per_second) if there else duration


def longer_words(results: Assessment) -> str:
    fewer = "Assess fewer replicas, whose replay lasts longer, or measure"
    return f"{fewer if max(results.settings.replicas) > 1 else 'Measure'} on your GPUs before you decide."


def too_little_traffic(results: Assessment) -> str | None:
    trace = results.trace
    if trace.requests >= _FEWEST_REQUESTS and (trace.conversations or trace.requests) >= _FEWEST_CONVERSATIONS:
        return None
    within = f" in {words.plural(trace.conversations, 'conversation')}" if trace.conversations else ""
    return f"With only {words.plural(trace.requests, 'request')}{within}, the trace is too small for a firm verdict."


def doubts(results: Assessment, sizing: Sizing) -> list[str]:
    """What a purchase answer is provisional without."""
    lacking = {
        "your own traffic": results.trace.workload != "site",
        f"a trace of {_FEWEST_REQUESTS} requests and {_FEWEST_CONVERSATIONS} conversations or more": bool(
            too_little_traffic(results)
        ),
        "a log of an hour or more (or your own kvtier_peak_concurrency)": results.trace.peak_rests_on_under(HOUR),
        "your own kvtier_ttft_target": sizing.ttft_target_assumed,
        f"a kvtier_duration of {SETTLED_SECONDS} or more": results.settings.duration < SETTLED_SECONDS,
    }
    return [what for what, lacks in lacking.items() if lacks]


def leaders(arms: Mapping[str, Capacity]) -> list[str]:
    """The configuration with the highest capacity and those that tie with it, simplest first."""
    most = max(arm.max_concurrency for arm in arms.values())
    return [name for name, arm in arms.items() if arm.max_concurrency * verdict.THROUGHPUT_MARGIN >= most]


def capacity_reason(results: Assessment, sizing: Sizing) -> str:
    arms = usable_arms(results, sizing)
    best, target = leaders(arms)[0], slo_words(sizing)
    ours, none = arms[best].max_concurrency, arms["none"].max_concurrency
    but = "" if len(arms) == len(sizing.arms) else " that is not ruled out"
    if not ours:
        return f"No configuration{but} gives {target}, even for one user. Faster replicas might; more would not."
    serve = f"{words.plural(sizing.replicas, 'replica')} can serve"
    amount = ("about " if arms[best].first_failing_concurrency else "at least ") + sessions(results, ours)
    if results.rates and (there := arms[best].at_capacity):
        amount += f", which is {words.figure(there.requests_per_second)} requests a second,"
    if is_cut_short(results, seconds := replayed_seconds(results, arms[best])):
        amount += f" (for the {seconds:,.0f} s simulated; perhaps fewer for longer)"
    if best == "none":
        return f"With {target}, {serve} {amount} with no offload. No tier{but} serves clearly more."
    gain = f": {ours / none:.1f} times the capacity" if none else ""
    return f"With {target}, {serve} {amount} with {arm_words(best)}, against {none:,} at best with no offload{gain}."


def replicas_owned(results: Assessment, sizing: Sizing) -> int:
    return (results.settings.owned or 0) // results.geometry.tensor_parallel or sizing.replicas


def _fleets(results: Assessment, sizing: Sizing, peak: int) -> dict[str, Fleet]:
    """A run from before the search has only the configurations as given."""
    if results.search:
        return results.search.fleets
    gpus, owned = results.geometry.tensor_parallel, replicas_owned(results, sizing)
    return {
        name: replace(
            fleet_of(arm, sizing.replicas, gpus, owned, peak),
            cut_short=is_cut_short(results, replayed_seconds(results, arm)),
        )
        for name, arm in usable_arms(results, sizing).items()
    }


def _serves(name: str, fleet: Fleet, gpus: str = "they") -> str:
    return f"With {arm_words(name)} {gpus} serve about {ranged(fleet.capacity, fleet.capacity_range)}"


def lightened(results: Assessment) -> str | None:
    """How the workload was made clearly lighter to fit the model, if it was."""
    trace, context = results.trace, f"a context of {results.geometry.max_context:,} tokens"
    if whole := trace.shrunk_from_tokens:
        mean = trace.mean_input_tokens
        return f"Prompts were shrunk from a mean of {whole:,} tokens to {mean:,.0f}, to fit {context}."
    share = trace.dropped_requests / (trace.dropped_requests + trace.requests)
    if share > _MOST_DROPPED:
        return f"{words.percent(share)} of the requests were left out, since their conversations exceed {context}."
    return None


def _decide(
    results: Assessment, sizing: Sizing, peak: int, fleets: Mapping[str, Fleet], best: str
) -> tuple[str, str | None, str]:
    """The decision, the configuration that it rests on, and why."""
    if lighter := lightened(results):
        fix = "Raise kvtier_max_context, choose a model with a longer one, or give the traffic that this one would get."
        return "cannot_tell", None, f"{lighter} So this is not the traffic to buy for. {fix}"
    if small := too_little_traffic(results):
        return "cannot_tell", None, f"{small} Import a longer log."
    covering = [name for name, fleet in fleets.items() if fleet.capacity_range[0] >= peak]
    if sure := next((name for name in covering if not fleets[name].cut_short), None):
        return "defer", sure, f"{_serves(sure, fleets[sure])}, which covers the peak."
    if fleets[hope := covering[0] if covering else best].cut_short:
        why = (
            f"But that is from only {replayed_seconds(results, sizing.arms[hope]):,.0f} s of traffic, and a cache "
            f"can take longer to start thrashing. {longer_words(results)}"
        )
        return "cannot_tell", hope, f"{_serves(hope, fleets[hope])}. {why}"
    if not (gpus := fleets[best].gpus_needed):
        return "cannot_tell", None, "Requests miss the SLO even alone, so more of the same GPUs would not meet it."
    tops = {name: fleet.capacity_range[1] for name, fleet in fleets.items()}
    if reaching := [name for name, top in tops.items() if top is None or top >= peak]:
        arm = best if best in reaching else reaching[0]
        why = "The peak is within that range, so measure that configuration on your GPUs before you decide."
        return "cannot_tell", arm, f"{_serves(arm, fleets[arm])}. {why}"
    but = "" if len(fleets) == len(sizing.arms) else ", leaving aside those ruled out"
    short = f"{_serves(best, fleets[best])}, and no configuration assessed reaches the peak{but}."
    if sizing.max_concurrency_with_unlimited_cpu is None:
        return "cannot_tell", best, f"{short} No limit was found with enough CPU memory, so first assess larger tiers."
    unlimited = sizing.max_concurrency_with_unlimited_cpu * replicas_owned(results, sizing) // sizing.replicas
    # That figure is as uncertain as the best configuration's.
    if unlimited * (tops[best] or 0) >= peak * fleets[best].capacity:
        why = f"With enough CPU memory they might, at about {unlimited:,}, so first assess larger or faster tiers."
        return "cannot_tell", best, f"{short} {why}"
    needed = ranged(gpus, fleets[best].gpus_needed_range)
    tiers = "" if best == "none" else ", if the tiers grow with them"
    why = f"Nor would an unlimited cache, at about {unlimited:,}. The peak takes about {needed} GPUs{tiers}."
    if unlimited > verdict.THROUGHPUT_MARGIN * fleets[best].capacity:
        why += " With larger tiers it would take fewer."
    return "buy", best, f"{short} {why}"


def purchase(results: Assessment) -> Purchase | None:
    """None unless it was asked."""
    owned, peak, sizing = results.settings.owned, results.settings.peak_concurrency, results.sizing
    if not (owned and peak and sizing and (fleets := _fleets(results, sizing, peak))):
        return None
    leader = results.plans[0] if results.plans else None
    best = max(fleets, key=lambda name: fleets[name].capacity) if leader else leaders(usable_arms(results, sizing))[0]
    best = leader.arm if leader and leader.to_buy.gpus and leader.arm in fleets else best
    decision, arm, why = _decide(results, sizing, peak, fleets, best)
    reasons = [
        f"You have {words.plural(owned, 'GPU')} for a peak of {sessions(results, peak)}, and want {slo_words(sizing)}.",
        why,
    ]
    if arm not in (None, "none") and (alone := fleets.get("none")) and (needed := alone.gpus_needed):
        gpus = words.plural(needed, "GPU")
        short = alone.capacity < peak
        outcome = f"and the peak would take about {gpus}" if short else "which may be enough, but not surely"
        reasons.append(f"{_serves('none', alone, 'your GPUs')} at best, {outcome}.")
    if arm and has_storage(arm) and not results.evicts:
        reasons.append("The storage must be emptied before it fills, or its gain is lost.")
    headline = "Defer buying GPUs." if decision == "defer" else "Cannot tell yet whether to buy GPUs."
    if decision == "buy":
        span = [end and end - owned for end in fleets[best].gpus_needed_range]
        headline = f"Buy more GPUs: about {ranged((fleets[best].gpus_needed or 0) - owned, span)}."
    return Purchase(
        decision=decision,
        arm=arm and (leader.arm if leader else arm),
        headline=headline,
        basis=(leader or sizing.arms[arm or "none"]).basis,
        provisional=bool(doubts(results, sizing)),
        reasons=reasons,
        arms=fleets,
    )
