"""Warnings, which are about this run's inputs, and limits, which are about the method."""

from __future__ import annotations

from collections.abc import Iterator

from ..._inputs.configuration import lowest_tier
from ..._inputs.trace.load import HOUR
from ..._runtime.common import words
from ..._runtime.common.vllm import NO_S3
from ..._runtime.probe.jobs import MAX_FILES
from ..assessment.figures import Assessment
from ..crossover.figures import StorageTier
from ..simulator import verdict
from ..simulator.replay import SETTLED_SECONDS
from .purchase import is_cut_short, longer_words, replayed_seconds

_FEW_REQUESTS = 100
# Beyond the range of an estimate.
_FAR_OFF = 2
NOT_MEASURED = (
    "These are predictions from a model of vLLM; nothing was run on a GPU for this report. The model has been "
    "compared with vLLM's scheduler, with one recording of one H100, and with published measurements."
)


def _cpu_warnings(results: Assessment) -> Iterator[str]:
    cpu_bytes, gpu_bytes = results.settings.cpu_size, results.headroom.kv_bytes
    # Where the search chose the sizes, these would be about a default that the plans do not use.
    if {plan.cpu_bytes for plan in results.plans if not plan.is_current} - {0, cpu_bytes}:
        return
    if cpu_bytes * results.geometry.copies_on_gpu < gpu_bytes:
        yield (
            f"The CPU tier ({words.size(cpu_bytes)}) is smaller than the GPU cache ({words.size(gpu_bytes)}), whose "
            "content it repeats. A larger kvtier_cpu_size may do without storage."
        )
    prompt = results.mean_prompt
    per_token = prompt.files_stored * results.geometry.file_bytes / max(1, prompt.tokens)
    if results.trace.input_tokens.max * per_token > cpu_bytes:
        yield (
            f"The CPU tier holds about {cpu_bytes / per_token:,.0f} tokens. Longer prefixes cannot be restored from "
            "any tier, whatever its crossover."
        )


def _length_warnings(results: Assessment) -> Iterator[str]:
    case = results.deciding
    replays = {"the verdict": [summary.seconds for summary in case.predicted.values()]}
    if sizing := results.sizing:
        if (seconds := results.settings.duration) < SETTLED_SECONDS:
            yield (
                f"A cache can take many minutes to start thrashing, so a replay of {seconds:g} s overstates capacity. "
                f"Before you buy on it, raise kvtier_duration to {SETTLED_SECONDS} or more."
            )
        needs = [sizing.storage, *sizing.cpu.values()]
        replays["capacity"] = [replayed_seconds(results, arm) for arm in sizing.arms.values()]
        replays["the tiers' sizes"] = [need.seconds for need in needs if need.seconds]
    shortest = {what: min(lengths) for what, lengths in replays.items() if lengths}
    if cut := [f"{length:,.0f} s for {what}" for what, length in shortest.items() if is_cut_short(results, length)]:
        yield (
            "Requests come too fast to simulate all of kvtier_duration: replays ended after as little as "
            f"{words.series(cut)}. A cache can take many minutes to start thrashing, so capacity may be overstated, "
            f"and the need for tiers understated. {longer_words(results)}"
        )


def _plan_warnings(results: Assessment) -> Iterator[str]:
    settings = results.settings
    if len({plan.gpu for plan in results.plans}) > 1 and isinstance(settings.gpu_hour_price, (int, float)):
        yield "Every kind of GPU was given the same price. Give each its own, as in {h100: 2.5, h200: 3.5}."
    for tier in settings.tiers:
        probe = results.storage_tiers[tier.name].probe or {}
        if results.search and tier.size and tier.size > (free := probe.get("free_bytes") or tier.size):
            yield (
                f"Tier {tier.name} has a size of {words.size(tier.size)}, but plans count on only the "
                f"{words.size(free)} that are free."
            )
    if results.today and settings.current and (seen := settings.current.observed):
        if not settings.trace:
            yield (
                "Metrics alone can leave the reuse and the pauses open, and the ranges here do not include that. If "
                "discover fitted this workload, read what it lists as not learned."
            )
        ours = results.today.predicted.steady
        for name, predicted, observed in (
            ("TTFT", ours.ttft_p95_seconds, seen.ttft_p95_seconds),
            ("inter-token latency", ours.inter_token_p95_seconds, seen.inter_token_p95_seconds),
        ):
            if predicted and observed and not 1 / _FAR_OFF < predicted / observed < _FAR_OFF:
                yield (
                    f"For today's service, p95 {name} is predicted at {words.duration(predicted)}, but was "
                    f"{words.duration(observed)}. Expect the plans to be as far off. Calibrate, or import a "
                    "request log."
                )


def warnings(results: Assessment) -> Iterator[str]:
    for name in (name for name, tier in results.storage_tiers.items() if tier.non_production):
        yield (
            f"Tier {name} is non-production: it keeps one copy, so the loss of any disk damages it. With three copies "
            "it would write more slowly than measured here."
        )
    yield from results.warnings
    trace = results.trace
    yield from trace.notes
    yield from trace.inferred
    if trace.reuse_error:
        yield (
            f"The share of prompt tokens that repeat may be off by {words.figure(100 * trace.reuse_error)} points, so "
            "ranges are wider."
        )
    if trace.load and (peak := results.settings.peak_concurrency) and peak < trace.load.peak_sessions:
        yield (
            f"kvtier_peak_concurrency is {peak:,}, but the log had {trace.load.peak_sessions:,} concurrent sessions at "
            "its busiest. Leave it unset to plan for those."
        )
    if trace.load and trace.peak_rests_on_under(24 * HOUR):
        yield (
            f"The peak is taken from a log of only {words.hours(trace.load.seconds)}. If that missed your busiest "
            "time, import a longer log or set kvtier_peak_concurrency."
        )
    yield from _plan_warnings(results)
    if dropped := trace.dropped_requests:
        yield (
            f"{words.plural(dropped, 'request')} of {dropped + trace.requests:,} were dropped, because their "
            f"conversations exceed the maximum context of {results.geometry.max_context:,} tokens. The rest "
            "are shorter than the whole trace."
        )
    for name, tier in results.tiers.items():
        yield from (f"Tier {name}: {warning}" for warning in tier.warnings)
        asked = results.settings.fio_size
        if isinstance(tier, StorageTier) and tier.probe and (data := tier.probe["data_bytes"]) < asked / 2:
            yield (
                f"Tier {name}: the probe read only {words.size(data)} of the {words.size(asked)} in kvtier_fio_size. "
                f"It stops writing after kvtier_fio_seconds, or at {MAX_FILES:,} files."
            )
    yield from _length_warnings(results)
    yield from _cpu_warnings(results)
    case = results.deciding
    arms = case.predicted
    if (distinct := trace.conversations or trace.requests) < case.concurrency or trace.requests < _FEW_REQUESTS:
        entries = words.plural(distinct, "conversation" if trace.conversations else "request")
        yield f"The trace is small: its {entries} are played over and over, {case.concurrency:,} at a time."
    for name, summary in arms.items():
        if summary.storage and summary.storage.filled:
            yield f"In {name}, the storage filled up and stored no more, so it would do worse over a longer time."
        elif summary.storage and not results.evicts and (probe := results.storage_tiers[lowest_tier(name)].probe):
            devices = summary.storage.devices
            if (written := summary.storage.written_bytes / devices) > (probe["free_bytes"] or written):
                yield (
                    f"Configuration {name} is predicted to write {words.size(written)}, but the probed disk has only "
                    f"{words.size(probe['free_bytes'])} free. The prediction assumes a larger one of the same speed; "
                    "give the tier a size to see what a full one does."
                )
    if (most := max(summary.completed for summary in arms.values())) < _FEW_REQUESTS:
        yield f"At most {words.plural(most, 'request')} finished in a replay, so chance counts. Raise kvtier_duration."


def _storage_limits(name: str, tier: StorageTier) -> Iterator[str]:
    if tier.probe and tier.probe["filesystem"] == "S3":
        yield f"Tier {name} is in no configuration. An S3 tier is never served: {NO_S3}."
    if tier.source != "probe":
        yield f"Tier {name} was not probed here, so the cost of stat, open and rename is left out."
    elif tier.measurements and tier.probe:
        seconds, data = max(each.seconds for each in tier.measurements), tier.probe["data_bytes"]
        yield (
            f"Tier {name} was probed with {words.size(data)} for {seconds:.0f} s a job. A larger cache in a drive, "
            "controller, hypervisor or storage server would flatter that. Before buying, use a kvtier_fio_size above "
            "any such cache, and a kvtier_fio_seconds of 60 or more."
        )


def limits(results: Assessment) -> Iterator[str]:
    yield NOT_MEASURED
    if results.search:
        yield f"Plans tie when their capacities are within {verdict.THROUGHPUT_MARGIN:g} times of each other."
        if results.storage_tiers:
            yield "A tier's figures are taken to hold for every plan, although their KV files differ in size."
    else:
        yield (
            f"A configuration counts as better only with {verdict.THROUGHPUT_MARGIN:g} times the throughput, or a mean "
            f"TTFT that is {verdict.TTFT_MARGIN:g} times and {verdict.TTFT_MARGIN_SECONDS:g} s shorter, and no such "
            "loss on the other."
        )
    if results.sizing:
        yield (
            "Capacity is for steady traffic like this trace's, with users let in only up to that number. It keeps "
            "nothing in reserve but kvtier_spare_replicas, and is taken to grow in proportion to the replicas."
        )
    yield "Figures cover finished requests. A faster configuration gets further into the trace, so it serves others."
    yield "Crossovers are for one request on an idle engine. Under load, restores queue, but they leave the GPUs free."
    yield from results.model.notes
    if any(group.kind != "full" for group in results.geometry.groups):
        is_sparse = results.geometry.release.stores_last_window_only
        stored = (
            "only what a prompt's end needs, so a prompt that parts earlier misses"
            if is_sparse
            else "more than it needs"
        )
        yield (
            f"This model has sliding-window or linear layers. Of those, this vLLM stores {stored}. "
            "That is modelled from its source, and tested against its scheduler."
        )
    if results.engine.get("has_own_timings") is False and results.engine_basis != "calibrated":
        yield "This GPU's kernels have not been timed. Another's were scaled by the data sheets, so ranges are wider."
    if results.rates:
        yield "Requests arrive at random, so a configuration that keeps up may be a little off the rate that was given."
    elif results.trace.conversations is None:
        yield "This trace has no conversations or pauses: its requests are sent in order, a fixed number at a time."
    if max(results.settings.replicas) > 1:
        yield "Replicas are routed by prefix and queue. Each has a device of its own, except on a shared tier."
    for name, tier in results.storage_tiers.items():
        yield from _storage_limits(name, tier)
