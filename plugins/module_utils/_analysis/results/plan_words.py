"""A plan in plain words: what it is, what it serves, what it costs and what must be bought."""

from __future__ import annotations

from collections.abc import Iterator

from ..._inputs.configuration import has_storage, lowest_tier
from ..._inputs.model.gpus import GPUS
from ..._runtime.common import words
from ..assessment.figures import Assessment
from ..plans.figures import Plan
from .naming import arm_words, ranged, session_noun


def money(amount: float) -> str:
    """In the currency of the prices."""
    return f"{float(f'{amount:.3g}'):,.0f}" if amount >= 99.95 else f"{amount:.2f}" if amount >= 1 else f"{amount:.2g}"


def gpu_words(plan: Plan) -> str:
    return GPUS[plan.gpu].name if plan.gpu in GPUS else plan.gpu


def case_words(results: Assessment, plan: Plan) -> str:
    """Its model and its GPU, as far as several are compared."""
    models, gpus = ({getattr(each, name) for each in results.plans} for name in ("model", "gpu"))
    return " on ".join([plan.model] * (len(models) > 1) + [f"the {gpu_words(plan)}"] * (len(gpus) > 1))


def tiers_words(plan: Plan) -> str:
    if plan.arm == "none":
        return "no offload"
    text = f"{words.size(plan.cpu_bytes)} of CPU memory"
    if has_storage(plan.arm):
        text += f" and {'a shared ' * plan.is_shared}{words.size(plan.storage_bytes)} of {lowest_tier(plan.arm)}"
    return text + (f", in blocks of {plan.block_size} tokens" if plan.block_size else "")


def short_name(results: Assessment, plan: Plan) -> str:
    """Enough to tell it from the others."""
    extras = [case_words(results, plan), f"TP {plan.tensor_parallel}", "fp8" * (plan.kv_cache_dtype == "fp8")]
    return f"{arm_words(plan.arm)} ({', '.join(filter(None, extras))})"


def description(plan: Plan) -> str:
    cache = "an fp8 KV cache and " * (plan.kv_cache_dtype == "fp8")
    return (
        f"{words.plural(plan.replicas, 'replica')} of {plan.model},{' each' * (plan.replicas > 1)} on "
        f"{plan.tensor_parallel} x {gpu_words(plan)} with {cache}{tiers_words(plan)}"
    )


def difference(results: Assessment, plan: Plan, other: Plan) -> str:
    """What sets a plan apart from another."""
    found = [
        case_words(results, plan) * ((plan.model, plan.gpu) != (other.model, other.gpu)),
        words.plural(plan.gpus, "GPU") * (plan.gpus != other.gpus),
        f"TP {plan.tensor_parallel}" * (plan.tensor_parallel != other.tensor_parallel),
        f"the {plan.kv_cache_dtype} KV cache" * (plan.kv_cache_dtype != other.kv_cache_dtype),
        tiers_words(plan),
    ]
    return ", ".join(filter(None, found))


def about(plan: Plan) -> str:
    return "about" if plan.bottleneck or not plan.capacity else "at least"


def serves(results: Assessment, plan: Plan) -> str:
    return f"{about(plan)} {ranged(plan.capacity, plan.capacity_range)} {session_noun(results)}s"


def purchases(plan: Plan) -> list[str]:
    """Besides drives that wear out."""
    to_buy, new = plan.to_buy, [each for each in plan.nodes if each.is_new]
    found = [
        to_buy.ram_bytes and f"{words.size(to_buy.ram_bytes)} of RAM",
        to_buy.storage_bytes and f"{words.size(to_buy.storage_bytes)} of {lowest_tier(plan.arm)}",
        to_buy.gpus
        and f"{words.plural(to_buy.gpus, 'GPU')} in {words.plural(sum(each.nodes for each in new), 'new node')}",
    ]
    return [each for each in found if each]


def _unpriced(results: Assessment, plan: Plan) -> Iterator[str]:
    costs = plan.costs
    if costs.gpus is None:
        yield "the GPUs"
    if costs.power is None and results.settings.kwh_price is not None:
        yield "power"
    if costs.ram is None and plan.cpu_bytes:
        yield "RAM"
    if costs.storage is None and plan.storage_bytes:
        yield "storage and its wear"


def cost_words(results: Assessment, plan: Plan) -> str:
    if plan.cost_per_month is None:
        return "No prices were given, so plans are ranked by GPUs, then RAM, then storage."
    text = f"{money(plan.cost_per_month)} a month, in the currency of your prices"
    if (output := plan.cost_per_million_output_tokens) is not None and plan.cost_per_million_tokens is not None:
        text += (
            f": {money(output)} for a million output tokens, or {money(plan.cost_per_million_tokens)} counting "
            "prompts too"
        )
    left_out = list(_unpriced(results, plan))
    return f"{text}." + (f" That leaves out {words.series(left_out)}, for want of a price." if left_out else "")


def buy_words(results: Assessment, plan: Plan) -> str:
    settings, most = results.settings, max((each.ram_bytes for each in plan.nodes), default=0)
    today = next((each for each in results.plans if each.is_current and each.gpu == plan.gpu), None)
    has_ram = settings.nodes and all(node.ram for node in settings.nodes)
    is_unchecked = plan.cpu_bytes and not plan.is_current and not has_ram
    more = 0 if settings.owned else max(0, plan.gpus - (today.gpus if today else 0))
    unless = f"{words.plural(more, 'GPU')}{' more' if today else ''}, unless you have {'them' if more > 1 else 'it'}"
    text = f"{words.series(purchases(plan)) or (unless if more else 'No GPUs' if is_unchecked else 'Nothing')}."
    if is_unchecked:
        text += f" It takes {words.size(most)} of RAM on a node, which was not checked: set kvtier_nodes."
    if plan.worn_bytes_per_year:
        text += f" Its writes wear out {words.size(plan.worn_bytes_per_year)} of drives a year."
    return text
