"""The plots of cost against capacity, and of a log's load."""

from __future__ import annotations

from math import ceil
from textwrap import fill

from ..._inputs.trace.load import HOUR, Load
from ..._runtime.common import words
from ..plans.figures import Plan
from ..results.figures import Results
from ..results.naming import session_noun
from ..results.plan_decision import baseline, better_with_fp8
from ..results.plan_words import money, short_name
from .plots import COLOURS, GREY, INK, as_svg, label_ticks, new_figure

_MOST_LINES, _MOST_DOTS, _LABEL_WIDTH = 5, 24, 72


def _drawn(results: Results) -> list[Plan]:
    """The leader and what it is measured against, and then the best of each other model and GPU."""
    plans = results.plans
    firsts = {(plan.model, plan.gpu): plan for plan in reversed(plans) if plan.may_lead}
    others = [next((plan for plan in plans if plan.is_current), None), baseline(results), better_with_fp8(results)]
    others += [plan for plan in plans if plan in firsts.values()]
    others += [next((plan for plan in plans if plan.may_lead and plan.arm != plans[0].arm), None)] * (
        plans[0].arm == "none"
    )
    found: dict[str, Plan] = {}
    for plan in filter(None, [plans[0], *others]):
        if plan.capacity:
            found.setdefault(short_name(results, plan), plan)
    return list(found.values())[:_MOST_LINES]


def cost_against_capacity(results: Results) -> str:
    plans, peak = _drawn(results), results.settings.peak_concurrency
    leader, is_priced = plans[0], plans[0].costs.gpus is not None
    reach = 1.35 * max(peak or 2 * leader.capacity, leader.capacity)
    reach = max(reach, min(2 * reach, 1.03 * (leader.capacity_range[1] or 0)))

    def cost(plan: Plan) -> float:
        return (plan.cost_per_month or 0) if is_priced else plan.gpus

    with new_figure(2.6 + 0.3 * len(plans), width=5.6) as figure:
        axes = figure.subplots()
        for plan, colour in zip(plans, COLOURS):
            # What a shared tier gives to more replicas was not predicted.
            most = plan.replicas if plan.is_shared else max(plan.replicas, ceil(reach * plan.replicas / plan.capacity))
            shares = [count / plan.replicas for count in range(0, most + 1, ceil(most / _MOST_DOTS))]
            role = "Recommended" if plan is leader else "Today" if plan.is_current else "Compared"
            label = f"{role}: {short_name(results, plan)}"
            axes.plot(
                [share * plan.capacity for share in shares],
                [share * cost(plan) for share in shares],
                "o-" if plan.may_lead else "o--",
                color=colour if plan.arm != "none" or plan is leader or not plan.may_lead else GREY,
                markersize=3.5,
                linewidth=2.2 if plan is leader else 1.2,
                label=fill(label.replace(plan.model, plan.model.rstrip("/").rpartition("/")[2]), _LABEL_WIDTH),
            )
        low, high = leader.capacity_range
        axes.hlines(
            cost(leader),
            low,
            high or reach,
            color=COLOURS[0],
            linewidth=7,
            alpha=0.2,
            label="The recommended plan's range",
        )
        axes.plot(leader.capacity, cost(leader), "*", color=COLOURS[0], markersize=16, markeredgecolor="white")
        if peak:
            axes.axvline(peak, color=INK, linestyle=":", linewidth=1.4, label="Your peak")
        top = 1.25 * max(*map(cost, plans), cost(leader) * reach / leader.capacity)
        axes.set(xlim=(0, max(reach, *(1.05 * plan.capacity for plan in plans))), ylim=(0, top))
        axes.set(xlabel=f"{session_noun(results).capitalize()}s served", ylabel="Cost a month" if is_priced else "GPUs")
        axes.locator_params(integer=True, nbins=6)
        label_ticks(axes.xaxis, words.figure)
        label_ticks(axes.yaxis, lambda amount: money(amount) if is_priced and amount else words.figure(amount))
        figure.legend(loc="outside lower left")
        return as_svg(figure)


def load_over_time(load: Load) -> str:
    span = load.seconds
    unit, length = next(
        (each for each in (("Days", 24 * HOUR), ("Hours", HOUR)) if span > 3 * each[1]), ("Minutes", 60)
    )
    edges = [step * load.step_seconds / length for step in range(len(load.sessions) + 1)]
    with new_figure(3.8) as figure:
        panels = figure.subplots(2, sharex=True)
        for axes, series, title in zip(
            panels, (load.sessions, load.requests_per_second), ("Concurrent sessions", "Requests a second")
        ):
            axes.stairs(series, edges, color=COLOURS[0], linewidth=1.5, baseline=None)
            began = load.peak_start_seconds
            axes.axvspan(began / length, min(span, began + HOUR) / length, color="#fbe3b8", zorder=0)
            axes.set(title=title, ylim=(0, None), xlim=(0, edges[-1]))
        panels[-1].set_xlabel(f"{unit} from {load.start or 'the first request'}")
        return as_svg(figure)
