"""Whether a trial ran on the configuration that was asked for, undisturbed."""

from __future__ import annotations

from collections.abc import Iterator

from ..._runtime.common import words
from ..runs.trial import Asked, Attempt, Proof, Server, Started

_LEAST_SCHEDULED_SHARE = 0.99


def _differences(asked: Asked, server: Server, started: Started) -> Iterator[str]:
    cache = server.cache
    if server.max_model_len != asked.max_context:
        yield f"a context of {server.max_model_len}, not {asked.max_context}"
    if cache.get("enable_prefix_caching") != "True":
        yield "no prefix caching"
    if cache.get("cache_dtype", "").startswith("fp8") != asked.fp8:
        yield f"the KV dtype {cache.get('cache_dtype')}"
    if abs(float(cache.get("gpu_memory_utilization", 0)) - asked.gpu_memory_utilization) > 1e-4:
        yield f"a GPU memory utilization of {cache.get('gpu_memory_utilization')}"
    # The log gives hundredths of a GB, of a whole number of blocks.
    cpu_bytes = (started.cpu_gigabytes or 0) * 1e9
    has_tier = started.cpu_blocks is not None
    if has_tier != bool(asked.cpu_bytes) or abs(cpu_bytes - asked.cpu_bytes) > 0.02 * asked.cpu_bytes + 1e7:
        yield f"a CPU tier of {words.size(cpu_bytes)}, not {words.size(asked.cpu_bytes)}"
    if (tiers := int(started.file_tiers or 0)) != asked.file_tiers:
        yield f"{words.plural(tiers, 'storage tier')}, not {asked.file_tiers}"


def faults(trial: Attempt) -> Iterator[str]:
    """Besides those of the replay itself."""
    for server, started in zip(trial.servers, trial.started):
        if differences := list(_differences(trial.asked, server, started)):
            yield f"The server was not as asked: it had {words.series(differences)}."
        if any(server.counters.values()):
            yield "A server had answered requests before the replay, so it did not start cold."
    if errors := sum(each.io_errors for each in trial.troubles):
        yield f"vLLM logged {words.plural(errors, 'failed block I/O')}: the tier was full, unwritable or damaged."
    elif errors := sum(each.any_errors or 0 for each in trial.troubles):
        yield f"vLLM logged {words.plural(errors, 'line')} of errors. In an unknown release, any may be a tier's."
    counters = trial.replay.counters if trial.replay else None
    if not counters:
        yield "The servers' counters could not be read."
    elif idle := sum(not (each["gpu"] + each["restored"] + each["computed"]) for each in counters):
        yield f"{idle} of its {words.plural(len(counters), 'replica')} got no request."
    routing = trial.routing
    if routing and routing.scheduled is not None and routing.scheduled < _LEAST_SCHEDULED_SHARE * routing.answered:
        yield (
            f"The scheduler saw {routing.scheduled:,} of {words.plural(routing.answered, 'request')}, so the "
            "others went to any replica, whatever it had cached."
        )


def warnings(trial: Attempt, duration: float) -> Iterator[str]:
    if trial.replay and (seconds := trial.replay.seconds) < 0.9 * duration:
        yield f"The trace ran out after {words.duration(seconds)}, so the caches had less time to fill."
    if trial.routing and trial.routing.scheduled is None:
        yield "The scheduler's metrics could not be read, so it is not shown that requests were routed by their prefix."
    if any(each.any_errors is not None for each in trial.troubles):
        yield "This vLLM's wording is not known, so stores that were put off, or unpinned memory, may have gone unseen."
    put_off, unpinned = (
        sum(each.stores_put_off for each in trial.troubles),
        any(each.unpinned for each in trial.troubles),
    )
    if put_off:
        yield f"vLLM put off {words.plural(put_off, 'store')} for lack of a free CPU slot: the tier's writes lag."
    if any(each.stores_skipped for each in trial.troubles):
        yield "The tier skipped stores, since eviction had made no room: its volume was nearly full, or slow."
    if unpinned:
        yield "The CPU tier could not be pinned, so its copies were slower than they need be."
    blocks, asked = trial.started[0].cpu_blocks, trial.asked
    if blocks and abs(asked.cpu_bytes // asked.file_bytes - blocks) > 1:
        yield (
            f"vLLM's files are {words.size(asked.cpu_bytes / blocks)}, not {words.size(asked.file_bytes)}, so "
            "the probe and the prediction used the wrong size."
        )


def proof_faults(proof: Proof, replicas: int) -> Iterator[str]:
    """What a calibration found that rules its tier out."""
    if False in (proof.cpu_matches, proof.tier_matches, proof.second_replica_matches):
        yield "In calibration, a restored prefix gave another answer than a GPU hit: the cache is corrupted."
    if replicas > 1 and proof.second_replica_hits is False:
        yield "In calibration, a second replica did not hit the shared tier."


def proof_gaps(proof: Proof, has_tier: bool) -> Iterator[str]:
    """What it could not show."""
    if (proof.tier_matches if has_tier else proof.cpu_matches) is None:
        yield "restores were not proved right: the server did not restore, or its greedy answers vary by themselves"
    elif has_tier and proof.tier_matches and not proof.damage_noticed:
        yield "restores were not proved right: damaged blocks gave the same answer too"
