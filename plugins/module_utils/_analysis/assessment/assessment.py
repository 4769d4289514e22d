"""The computed stage: from the inputs and the probes' raw results to crossovers and predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from ..._inputs.configuration import evicts
from ..._inputs.fio import figures
from ..._inputs.fio.figures import Storage
from ..._inputs.settings.definitions import ASSESSED, Settings
from ..._inputs.settings.tiers import Tier
from ..._inputs.trace.profile import Profile, Traffic
from ..._inputs.typed import parts, plain
from ..._runtime.common.errors import UserError, about
from ..crossover.curves import Curves
from ..crossover.figures import CacheTier, StorageTier
from ..crossover.tiers import calibration_doubts, cpu_entry, plotted, storage_entry
from ..crossover.tuning import tuning
from ..plans.space import Evidence, Server
from ..runs.raw_results import ASSESSMENT, Run, probe_stage, tuning_stage
from ..simulator.ranges import reuse_doubt
from ..simulator.simulator import Simulator
from .figures import Assessment, MeanPrompt, Trace
from .inputs import Inputs, read_inputs, with_logged_load
from .predictions import predict_arms
from .sizing import evaluator_for, size, today, why_unsized

VERSION = "1.0.0"
_Tier = TypeVar("_Tier", bound=CacheTier)


def _storage(run: Run, tier: Tier, inputs: Inputs) -> Storage:
    if tier.name in inputs.storage:
        return inputs.storage[tier.name]
    with about(f"tier {tier.name}"):
        stage = run.read(probe_stage(tier.name))
        if stage is None:
            raise UserError("it has not been probed. Run the assess playbook again.")
        return figures.probed(stage.output, inputs.model.geometry.file_bytes)


def _with_shares(tier: _Tier, profile: Profile) -> _Tier:
    """How many of the workload's prefixes its crossovers cover."""
    tail = tier.restore_curve_p99 if isinstance(tier, StorageTier) else tier.restore_curve
    count, tokens = profile.shares_from(tier.crossover_tokens) if tier.restore_curve else (None, None)
    count_p99, tokens_p99 = profile.shares_from(tier.crossover_tokens_p99) if tail else (None, None)
    tier = replace(tier, prefix_share_above=count, prefix_token_share_above=tokens)
    return replace(tier, prefix_share_above_p99=count_p99, prefix_token_share_above_p99=tokens_p99)


def _storage_tier(tier: Tier, evidence: Evidence, curves: Curves) -> StorageTier:
    storage = evidence.storage[tier.name]
    tuned = None if tier.s3 else tuning(curves.geometry, storage, tier, evidence.sweeps.get(tier.name, []))
    entry = replace(storage_entry(curves, tier.name, storage), tuning=tuned, shared=tier.shared, size_bytes=tier.size)
    return replace(entry, may_collapse=curves.geometry.stores_far_more_than_needed(evidence.mean_tokens))


def _evidence(run: Run, settings: Settings, inputs: Inputs, profile: Profile, traffic: Traffic) -> Evidence:
    storage = {tier.name: _storage(run, tier, inputs) for tier in settings.tiers}
    stages = {tier.name: run.read(tuning_stage(tier.name)) for tier in settings.tiers if settings.tune}
    sweeps = {name: figures.swept(stage.output) for name, stage in stages.items() if stage}
    return Evidence(
        storage, sweeps, inputs.calibration, profile, round(traffic.mean_input_tokens), reuse_doubt(traffic)
    )


def _sources(inputs: Inputs) -> dict[str, Any]:
    """The report writes a configuration for any model that leads."""
    return {each.settings.model: plain(each.model.source) for each in inputs.variants}


def assess(settings: Settings, check_mode: bool, say: Callable[[str], None] = lambda _line: None) -> bool:
    """Computing again is quicker than proving that nothing changed. Returns whether the stage did."""
    run, inputs = Run(settings.run_dir), read_inputs(settings)
    gives_peak = bool(inputs.workload.load and not settings.peak_concurrency)
    settings, workload = with_logged_load(settings, inputs.workload.load), inputs.workload
    profile, geometry = Profile(workload), inputs.model.geometry
    evidence = _evidence(run, settings, inputs, profile, traffic := profile.describe())
    server, tokens, simulator = Server(inputs.given, evidence), evidence.mean_tokens, Simulator(workload)
    tiers = {"cpu": replace(cpu_entry(curves := server.curves), size_bytes=settings.cpu_size)}
    tiers |= {tier.name: _storage_tier(tier, evidence, curves) for tier in settings.tiers}
    tiers = {name: _with_shares(tier, profile) for name, tier in tiers.items()}
    say("Predicting the configurations as given.")
    predictions = predict_arms(settings, simulator, workload, list(server.arms.values()), tiers)
    servers = [Server(variant, evidence) for variant in inputs.variants]
    evaluator = evaluator_for(settings, simulator, workload, server, servers, predictions.load)
    sized = None if (cause := why_unsized(settings)) else size(evaluator, predictions.replicas, say)
    unsized = [f"Nothing was sized: {cause}."] if settings.sizing and cause else []
    versions = {"collection": VERSION, "ansible_core": settings.play.ansible_version}
    found = Assessment(
        **parts(inputs.model.describe()),
        mean_prompt=MeanPrompt(tokens, geometry.files_stored(tokens), geometry.files_needed(tokens)),
        trace=Trace(
            **parts(traffic),
            workload=settings.workload,
            replayed_hit_ratio_curve=predictions.hit_ratio_curve,
            gives_peak=gives_peak,
        ),
        engine=plain(curves.costs),
        recompute_curve=plotted(curves, curves.recompute(), "recompute"),
        tiers=tiers,
        arms=predictions.entries,
        cross_checks=predictions.cross_checks,
        **(sized._asdict() if sized else {}),
        today=today(evaluator),
        evicts=evicts(settings.file_tier, settings.vllm_version),
        versions={**versions, "vllm_modelled": geometry.vllm_version},
        warnings=inputs.warnings + calibration_doubts(curves, list(tiers)) + unsized,
        inputs=settings.variables(each.name for each in ASSESSED)
        | {
            f"kvtier_{name[:-1]}": plain(listed)
            for name in ("models", "gpus")
            if (listed := getattr(settings.play, name))
        },
    )
    output = plain(found)
    given = {
        "settings": output.pop("inputs"),
        "host": None if settings.play.host_is_controller else settings.play.host,
        "model_config": inputs.model.source.config,
        "model_sources": _sources(inputs),
        "calibration": inputs.calibration and inputs.calibration.document,
        "fio_results": inputs.recordings,
    }
    return run.write(ASSESSMENT, given, output, check_mode)
