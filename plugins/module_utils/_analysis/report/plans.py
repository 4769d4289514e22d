"""The report's first page, and its sections on the plans."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..._inputs.configuration import lowest_tier
from ..._inputs.typed import parts
from ..._runtime.common import words
from ..plans.figures import Plan, Search
from ..plans.money import HOURS_A_MONTH, RATED_YEARS
from ..plans.ranking import is_tie
from ..results import plan_words
from ..results.figures import Results
from ..results.naming import ranged, session_noun, sessions
from ..results.plan_decision import notable, sureness
from ..results.plan_words import money
from ..results.purchase import slo_words
from ..simulator.bottleneck import MEANINGS
from . import plan_plots
from .document import Block, Facts, Heading, Items, Paragraph, Plot, Table
from .findings import shown

_COSTS = {"gpus": "GPUs", "power": "Power", "ram": "RAM", "storage": "Storage", "drive_wear": "Drive wear"}


def first_page(results: Results) -> Iterator[Block]:
    if not ((search := results.search) and (sizing := results.sizing)):
        return
    leader = results.plans[0]
    if leader.capacity:
        down = (
            f" With one replica down, {leader.capacity_with_one_down:,}."
            if leader.replicas > 1
            else " It has no replica to spare."
        )
        yield Facts(
            {
                "The plan": f"{plan_words.description(leader)}.",
                "It serves": f"{plan_words.serves(results, leader).capitalize()}, with {slo_words(sizing)}.{down}",
                "It costs": plan_words.cost_words(results, leader),
                "To buy": plan_words.buy_words(results, leader),
                "How sure": sureness(results, search, sizing),
            }
        )
        yield Plot(
            plan_plots.cost_against_capacity(results),
            "Cost against users served. Each dot is one more replica; lower and further right is better.",
            is_narrow=True,
        )
    if points := list(notable(results, search)):
        yield Items(points)


def _columns(results: Results, search: Search) -> dict[str, Callable[[Plan], str]]:
    today = next((plan for plan in results.plans if plan.is_current), None)

    def gains_nothing(plan: Plan) -> bool:
        plain = (each for each in results.plans if (each.setup, each.gpus) == (plan.server, plan.gpus))
        return plan.arm != "none" and any(is_tie(plan.capacity, each.capacity) for each in plain)

    def name(plan: Plan) -> str:
        place = results.plans.index(plan)
        tie = "ties" if place in search.ties else "ties with no offload" * bool(place and gains_nothing(plan))
        marks = ["recommended" * (not place), tie, "today" * plan.is_current]
        return " ".join([str(place + 1), *(f"({mark})" for mark in marks if mark)])

    def against(plan: Plan) -> str:
        if not today or plan is today:
            return ""
        found = [f"{plan.capacity / today.capacity:.1f}x the sessions"] if today.capacity else []
        if plan.cost_per_month is not None and today.cost_per_month:
            return ", ".join([*found, f"{plan.cost_per_month / today.cost_per_month - 1:+.0%} cost"])
        return ", ".join([*found, f"{plan.gpus - today.gpus:+,} GPUs"])

    def priced(key: str) -> Callable[[Plan], str]:
        return lambda plan: "" if (amount := getattr(plan, key)) is None else money(amount)

    return {
        "Plan": name,
        "Case": lambda plan: plan_words.case_words(results, plan).removeprefix("the "),
        "GPUs": lambda plan: f"{plan.gpus:,} ({plan.replicas:,}\u00a0x\u00a0TP\u00a0{plan.tensor_parallel})",
        "KV cache": lambda plan: (
            plan.kv_cache_dtype + (", not allowed" if not (plan.may_lead or plan.is_current) else "")
        ),
        "Offload, for each replica": lambda plan: plan_words.tiers_words(plan).replace(" of CPU memory", " RAM"),
        "Sessions (range)": lambda plan: ranged(plan.capacity, plan.capacity_range).replace(" to ", "\u00a0to\u00a0"),
        "One replica down": lambda plan: f"{plan.capacity_with_one_down:,}",
        "Serves the peak": lambda plan: ("yes" if plan.meets_targets else "no") * bool(search.peak),
        "A month": priced("cost_per_month"),
        "A million output tokens": priced("cost_per_million_output_tokens"),
        "Against today": against,
        "To buy": lambda plan: words.series(plan_words.purchases(plan)),
    }


def _table(results: Results, search: Search, plans: list[Plan]) -> Table:
    columns = {title: cell for title, cell in _columns(results, search).items() if any(map(cell, plans))}
    rows = [[cell(plan) for cell in columns.values()] for plan in plans]
    return Table(list(columns), rows, [place for place, plan in enumerate(plans) if plan is results.plans[0]])


def compared(results: Results) -> Iterator[Block]:
    if not ((search := results.search) and (sizing := results.sizing)):
        return
    aim = f"the cheapest that serves {sessions(results, search.peak)}" if search.peak else "the one that serves most"
    spare = f", with {words.plural(down, 'replica')} down" if (down := results.settings.spare_replicas) else ""
    yield Heading("Which plans were compared?")
    yield Paragraph(
        f"A plan's capacity is the most {session_noun(results)}s with {slo_words(sizing)}, so each is taken at its own "
        f"best. The prediction's choice is {aim}{spare}. The search tried "
        f"{words.plural(search.setups, 'set-up')}; those "
        f"below were decided on up to {search.samples} samples of the trace, of which three in four must meet the SLOs."
    )
    groups = {"With what you have": True, "With a purchase": False}
    for title, fits in groups.items():
        if plans := [plan for plan in results.plans if plan.fits == fits]:
            yield from [Heading(title, 3)] * bool(search.gpus_owned or not fits)
            yield _table(results, search, plans)
    yield Paragraph(
        "TP is the GPUs in a replica. Plans share most of their ranges' error, so they can differ clearly where those "
        "overlap. plans.csv has every figure.",
        "note",
    )


def _wear(results: Results, plan: Plan) -> Iterator[Block]:
    if tier := next((tier for tier in results.settings.tiers if tier.name == lowest_tier(plan.arm)), None):
        fills = plan.written_bytes_per_day / max(1, plan.all_storage_bytes)
        yield Paragraph(
            f"It writes {words.size(plan.written_bytes_per_day)} a day to {tier.name}, which is {words.figure(fills)} "
            f"times its volumes. Drives rated for {tier.drive_writes_per_day:g} DWPD over {RATED_YEARS} years "
            "wear out at "
            f"{words.size(plan.worn_bytes_per_year)} a year. Give your drives' own rating as the tier's "
            "drive_writes_per_day. Write amplification comes on top."
        )


def takes(results: Results) -> Iterator[Block]:
    if not results.plans or not (plan := results.plans[0]).capacity:
        return
    yield Heading("What does the leading plan take?")
    yield Table(
        ["Nodes", "Replicas on each", "GPUs", "RAM", "Local storage"],
        [
            [
                f"{each.nodes:,}{' new' * each.is_new}",
                *(f"{amount:,}" for amount in (each.replicas, each.gpus)),
                *(words.size(amount) if amount else "none" for amount in (each.ram_bytes, each.storage_bytes)),
            ]
            for each in plan.nodes
        ],
    )
    limit = ": ".join(MEANINGS.get(plan.bottleneck or "", ["none was found"]))
    assumed = "" if results.settings.nodes else " Nodes were taken to have eight GPUs."
    yield Paragraph(f"RAM includes the servers' own, and /dev/shm.{assumed} What limits the plan: {limit}.", "note")
    if costs := [[_COSTS[name], money(cost)] for name, cost in parts(plan.costs).items() if cost]:
        yield Table(["Cost", "A month"], [*costs, ["In all", money(plan.cost_per_month or 0)]], [len(costs)])
        yield Paragraph(
            f"A month is {HOURS_A_MONTH} hours. GPUs count whether you own them or not, and power at their "
            "rating. RAM is "
            f"the CPU tiers'. Tokens and writes are for {results.settings.busy_hours:g} hours a day at full load: see "
            "kvtier_busy_hours.",
            "note",
        )
    yield from _wear(results, plan)


def today(results: Results) -> Iterator[Block]:
    current = results.settings.current
    if not (results.today and current and (seen := current.observed)):
        return
    ours, factor = results.today.predicted, current.replicas / results.today.replicas
    shares, steady = ours.prompt_share, ours.steady
    figures: list[tuple[str, float | None, float | None, Callable[[float], str]]] = [
        ("Requests a second", ours.requests_per_second * factor, seen.requests_per_second, words.figure),
        ("Output tokens a second", ours.output_tokens_per_second * factor, seen.output_tokens_per_second, words.figure),
        ("p95 TTFT", steady.ttft_p95_seconds, seen.ttft_p95_seconds, words.duration),
        ("p95 inter-token latency", steady.inter_token_p95_seconds, seen.inter_token_p95_seconds, words.duration),
        ("Prompt from the GPU cache", shares.gpu if shares else None, seen.gpu_hit_ratio, words.percent),
        ("Prompt restored", shares.restored if shares else None, seen.restored_ratio, words.percent),
    ]
    yield Heading("Does the prediction match today's service?", is_open=True)
    yield Paragraph(
        f"Today's set-up is {words.plural(current.replicas, 'replica')} of "
        f"{words.plural(current.tensor_parallel, 'GPU')}. "
        f"It was predicted at the {sessions(results, seen.concurrency)} that were observed"
        f"{f' ({seen.period})' if seen.period else ''}."
    )
    yield Table(
        ["Figure", "Predicted", "Observed"],
        [[name, shown(predicted, form), shown(observed, form)] for name, predicted, observed, form in figures],
    )
    if not results.settings.trace:
        yield Paragraph(
            "A workload that was fitted to this service matches its rate and hit ratio by design. The latencies are "
            "the test of the prediction.",
            "note",
        )


def load(results: Results) -> Iterator[Block]:
    if found := results.trace.load:
        yield Heading("When is the load highest?")
        use = "That is taken as your peak." if results.trace.gives_peak else "You gave a peak of your own."
        yield Paragraph(
            f"At its busiest, the log had {words.figure(found.peak_requests_per_second)} requests a second, from about "
            f"{sessions(results, found.peak_sessions)}. {use}"
        )
        yield Plot(plan_plots.load_over_time(found), "Load over time. The busiest hour is shaded.")
