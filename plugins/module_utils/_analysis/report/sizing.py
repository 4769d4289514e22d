"""The report's sections on capacity, on what the tiers need, and on tuning."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ..._inputs.configuration import arm_with, lowest_tier
from ..._runtime.common import words
from ..assessment.figures import Sizing
from ..crossover.tuning import Tuning
from ..plans.figures import Fleet
from ..results.figures import Purchase, Results
from ..results.naming import arm_words, ranged, session_noun, sessions
from ..results.purchase import doubts, leaders, replicas_owned, slo_words, usable_arms
from ..simulator.bottleneck import MEANINGS
from ..simulator.figures import Capacity, Need, StorageNeed
from ..simulator.sweeps import ENOUGH_OF_THE_GAIN, RETENTIONS
from . import sizing_plots
from .document import Block, Code, Heading, Items, Paragraph, Plot, Table


def _title(arm: str) -> str:
    text = arm_words(arm)
    return text[0].upper() + text[1:]


def _ranged(amount: int | None, span: Sequence[int | None]) -> str:
    return "no number is enough" if amount is None else ranged(amount, span).replace(" to ", "\u00a0to\u00a0")


def _capacity_row(name: str, arm: Capacity, none: Capacity, note: str) -> list[str]:
    most, there = arm.max_concurrency, arm.at_capacity
    return [
        _title(name) + note,
        _ranged(most, arm.max_concurrency_range),
        f"{most / none.max_concurrency:.1f}x" if none.max_concurrency else "",
        words.figure(there.requests_per_second) if there else "",
        words.duration(there.inter_token_p95_seconds) if there and there.inter_token_p95_seconds else "",
        ": ".join(MEANINGS.get(arm.bottleneck or "", ["None was found"])),
        words.source(arm.basis),
    ]


def _purchase(results: Results, sizing: Sizing, buying: Purchase) -> Iterator[Block]:
    owned, peak, lacking = (
        results.settings.gpus_owned or 0,
        results.settings.peak_concurrency or 0,
        doubts(results, sizing),
    )

    def enough(fleet: Fleet) -> str:
        low, high = fleet.capacity_range
        if fleet.cut_short:
            return "cannot tell: the replay was too short"
        return "yes" if low >= peak else "no" if high is not None and high < peak else "cannot tell"

    yield Heading("Do you need more GPUs?")
    provisional = f", and provisional until run with {words.series(lacking)}" if lacking else ""
    yield Paragraph(f"{buying.headline} This is a prediction ({words.source(buying.basis)}){provisional}.", "lead")
    yield Table(
        ["Configuration", f"Your {words.plural(owned, 'GPU')} serve", f"Enough for {peak:,}?", "GPUs for the peak"],
        [
            [
                _title(name),
                _ranged(fleet.capacity, fleet.capacity_range),
                enough(fleet),
                _ranged(fleet.gpus_needed, fleet.gpus_needed_range),
            ]
            for name, fleet in buying.arms.items()
        ],
        [index for index, name in enumerate(buying.arms) if name == buying.arm],
    )
    yield Paragraph(
        "Ranges are in brackets. The answer is yes only if the whole range covers the peak, and no only if none of it "
        "does. A shared tier is divided among all your replicas. Nothing is kept in reserve for failures or growth.",
        "note",
    )


def capacity(results: Results) -> Iterator[Block]:
    if not (sizing := results.sizing):
        return
    if results.recommendation.purchase and not results.search:
        yield from _purchase(results, sizing, results.recommendation.purchase)
    usable, arms = usable_arms(results, sizing), sizing.arms
    best, gpus = leaders(usable), sizing.replicas * results.geometry.tensor_parallel
    notes = dict.fromkeys(set(arms) - set(usable), " (ruled out)") | dict.fromkeys(
        best, " (tied for best)" * (len(best) > 1)
    )
    yield Heading("How many sessions can each configuration serve?")
    yield Paragraph(
        f"Capacity is the most {session_noun(results)}s with {slo_words(sizing)}. These figures are for "
        f"{words.plural(sizing.replicas, 'replica')}, on {gpus:,} x {results.headroom.gpu}. Each "
        "configuration is taken at its own best."
    )
    yield Plot(
        sizing_plots.capacity(results, sizing),
        "TTFT and throughput against load. A large dot marks each capacity: the last load within the SLO.",
    )
    yield Table(
        [
            "Configuration",
            "Capacity (range)",
            "Against no offload",
            "Requests a second",
            "p95 inter-token latency",
            "What limits it",
            "Source",
        ],
        [_capacity_row(name, arm, arms["none"], notes.get(name, "")) for name, arm in arms.items()],
        [list(arms).index(best[0])] if arms[best[0]].max_concurrency and not results.search else [],
    )


def _storage_rows(need: StorageNeed, evicts: bool) -> Iterator[list[str]]:
    for side in ("read", "write"):
        rate, mean = (words.rate(getattr(need, f"{kind}{side}_bytes_per_second")) for kind in ("", "mean_"))
        yield [f"Storage {side} bandwidth", _amount(f"{rate}, for a mean traffic of {mean}", need)]
    if evicts and need.smallest_bytes:
        yield ["The smallest volume that keeps the gain", words.size(need.smallest_bytes)]
    for kept in () if evicts else need.retention:
        space = f"{words.size(kept.capacity_bytes)} and {float(format(kept.inodes, '.2g')):,.0f} inodes"
        yield [f"Storage capacity, if emptied every {RETENTIONS[kept.seconds]}", space]
    yield ["Written a day, for drive endurance", f"{words.figure(need.written_bytes_per_day / 1e12)} TB"]


def _tier_against_need(results: Results, sizing: Sizing, name: str) -> str:
    tier = results.storage_tiers[name]
    need, sharers = sizing.storage, replicas_owned(results, sizing) if tier.shared else 1
    nodes = min(sharers, tier.nodes_at_once)
    has = {side: getattr(tier, f"{side}_bytes_per_second") * nodes / sharers for side in ("read", "write")}
    if results.geometry.release.reads_serially:
        has["read"] = min(has["read"], tier.restore_read_bytes_per_second or 0)
    short = [side for side, rate in has.items() if rate < getattr(need, f"{side}_bytes_per_second")]
    text = f"{name} reads {words.rate(has['read'])} and writes {words.rate(has['write'])}"
    text += f" for each of {sharers:,} replicas" if sharers > 1 else ""
    text += f": less {words.series(short)} bandwidth than is needed." if short else ": enough bandwidth."
    if (most := sizing.arms[arm_with([name])].max_concurrency) < sizing.needs_concurrency:
        text += f" As assessed, it serves only {most:,} of the {sessions(results, sizing.needs_concurrency)}."
    elif short:
        text += " Even so, it meets the SLO at that load."
    if arm_with([name]) not in usable_arms(results, sizing):
        text += " It is ruled out."
    if tier.size_bytes:
        fills = need.written_bytes_per_day * sharers / tier.size_bytes
        text += f" At its {words.size(tier.size_bytes)}, that is {words.figure(fills)} whole-drive writes a day."
    return text


def _unneeded(sizing: Sizing, load: str) -> str:
    text = f"With {load}, neither a CPU tier of any size nor storage of any speed gives a clear gain."
    heaviest = (sizing.wanted_concurrency, sizing.max_concurrency_with_unlimited_cpu)
    if any(most is not None and sizing.needs_concurrency >= most for most in heaviest):
        return f"None. {text}"
    return (
        f"Cannot tell. {text} But larger tiers might serve a heavier load, and were not sized for one. To find out, "
        "assess again with kvtier_gpus_owned and kvtier_peak_concurrency."
    )


def _amount(text: str, need: Need) -> str:
    notes = {True: "", False: "; no amount meets the SLO", None: "; not checked against the SLO"}
    return text + notes[need.meets_targets]


def needs(results: Results) -> Iterator[Block]:
    if not (sizing := results.sizing):
        return
    need, sizes = sizing.storage, {name: each.smallest_bytes for name, each in sizing.cpu.items()}
    load = f"{sessions(results, sizing.needs_concurrency)} on {words.plural(sizing.replicas, 'replica')}"
    yield Heading("How much memory and storage does it take?")
    if not need.pays and not any(sizes.values()):
        yield Paragraph(_unneeded(sizing, load))
        return
    yield Paragraph(
        f"With {load}, this is the least that each replica needs to get {words.percent(ENOUGH_OF_THE_GAIN)} of what an "
        "unlimited tier would gain, and to meet the SLO unless noted. Storage is sized behind the "
        f"{words.size(results.settings.cpu_size)} CPU tier that was assessed, with that load day and night. "
        f"The GPUs' speed is {words.source(results.engine_basis)}."
        + " This vLLM reads each restore with one thread, so read bandwidths here are for one reader."
        * results.geometry.release.reads_serially
    )
    if (wanted := sizing.wanted_concurrency or 0) > sizing.needs_concurrency:
        load = "Your peak comes to" if results.settings.peak_concurrency else "The deciding load is"
        yield Paragraph(f"{load} {wanted:,} there, but nothing that was tried serves so many.", "note")
    rows = [
        [
            f"CPU tier, with {lowest_tier(name) if name != 'cpu' else 'no'} storage",
            _amount(words.size(size), sizing.cpu[name]) if size else "no size gives a clear gain",
        ]
        for name, size in sizes.items()
    ]
    rows += (
        _storage_rows(need, results.evicts)
        if need.pays
        else [["Storage", "none: no speed gives a clear gain over that CPU tier"]]
    )
    yield Table(["For each replica", "Needed"], rows)
    tiers = {name: tier for name, tier in results.storage_tiers.items() if arm_with([name]) in sizing.arms}
    if need.pays and (rated := [name for name, tier in tiers.items() if tier.read_bytes_per_second]):
        yield Items([_tier_against_need(results, sizing, name) for name in rated])
    yield Plot(
        sizing_plots.needs(results, sizing),
        "Gain against size and speed. Past the dashed line, only the SLO can call for more.",
    )


def _settings(results: Results, name: str, tuned: Tuning) -> Iterator[str]:
    """Lines of YAML. kvtier_tiers is replaced whole, so it comes with all its other keys."""
    if not tuned.constraint:
        yield f"kvtier_block_size: {tuned.block_tokens}"
    given = [{key: value for key, value in tier.items() if value} for tier in results.inputs["kvtier_tiers"]]
    threads = {"read_threads": tuned.read_threads, "write_threads": tuned.write_threads}
    if (tiers := [tier | threads if tier["name"] == name else tier for tier in given]) != given:
        yield f"kvtier_tiers: {json.dumps(tiers)}"


def tuning(results: Results) -> Iterator[Block]:
    tiers = {name: tier.tuning for name, tier in results.storage_tiers.items() if tier.tuning}
    if not tiers:
        return
    yield Heading("Which settings restore fastest?")
    yield Paragraph(
        "vLLM spends time of its own on every file, so with fast storage, larger blocks restore faster. No restore was "
        "timed for this table. Only a plan that names a block size assumes another than the one given."
    )
    yield Table(
        ["Tier", "Block, tokens", "Read / write threads", "Restores", "With vLLM's default block", "Gain", "Source"],
        [
            [
                name,
                f"{tuned.block_tokens:,}",
                f"{tuned.read_threads} / {tuned.write_threads}",
                words.rate(tuned.restore_bytes_per_second),
                words.rate(tuned.default_restore_bytes_per_second),
                f"{tuned.gain:.1f}x" if tuned.gain > 1 else "none",
                words.source(tuned.basis) + (", from a fio sweep" if tuned.swept else ", from one bandwidth"),
            ]
            for name, tuned in tiers.items()
        ],
    )
    notes = list(dict.fromkeys(tuned.constraint for tuned in tiers.values() if tuned.constraint))
    if is_serial := results.geometry.release.reads_serially:
        notes.append("This vLLM reads each restore with one thread, so more threads do not make one faster.")
    if any(not tuned.swept and results.storage_tiers[name].probe for name, tuned in tiers.items()):
        notes.append(f"Set kvtier_tune to probe other block sizes{'' if is_serial else ' and thread counts'}.")
    if notes:
        yield Paragraph(" ".join(notes), "note")
    for name, tuned in tiers.items():
        if tuned.swept:
            yield Plot(sizing_plots.sweep(tuned), f"Estimated restores from {name}, by block size and threads.")
        if tuned.gain > 1:
            yield Paragraph(f"To use this for {name}, give these to assess, serve and benchmark, with a new run id:")
            yield Code("\n".join(_settings(results, name, tuned)))
