"""The computed stage: from the inputs and the probes' evidence to crossovers and predicted arms."""

from __future__ import annotations

from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

from .._common.errors import UserError, about
from .._common.vllm import VLLM
from .._crossover.costs import engine_costs
from .._crossover.curves import Curves
from .._crossover.tiers import cpu_entry, plotted, storage_entry
from .._predict.arms import Arm, device_spec, predict
from .._predict.replay import Load
from .._results.evidence import ASSESSMENT, Run
from .._settings.definitions import PREFIX, ROLE_SETTINGS
from .._settings.setting import Settings
from .._storage import figures
from .._storage.figures import Storage
from .._trace.prefixes import Segment
from .._trace.profile import Profile
from .._trace.reuse import Reuse
from .inputs import Inputs, probe_stage, read_inputs

VERSION = "0.1.0"


def _storage(run: Run, tier: Settings, inputs: Inputs) -> Storage:
    if tier["name"] in inputs.storage:
        return inputs.storage[tier["name"]]
    with about(f"tier {tier['name']}"):
        stage = run.read(probe_stage(tier))
        if stage is None:
            raise UserError("it has not been probed. Run the assess playbook again.")
        return figures.probed(stage.output, inputs.model.geometry.file_bytes)


def _tiers(settings: Settings, storage: dict[str, Storage], curves: Curves, profile: Profile) -> dict[str, Any]:
    tiers = {"cpu": {**cpu_entry(curves), "shared": False, "size_bytes": settings["cpu_size"]}}
    for tier in settings["tiers"]:
        entry = storage_entry(curves, tier["name"], storage[tier["name"]])
        tiers[tier["name"]] = {**entry, "shared": tier["shared"], "size_bytes": tier["size"]}
    for entry, suffix in product(tiers.values(), ("", "_p99")):
        unknown = "source" in entry and entry[f"restore_curve{suffix}"] is None
        shares = (None, None) if unknown else profile.shares_from(entry[f"crossover_tokens{suffix}"])
        entry[f"prefix_share_above{suffix}"], entry[f"prefix_token_share_above{suffix}"] = shares
    return tiers


def _configurations(
    settings: Settings, storage: dict[str, Storage], curves: Curves, gpu_bytes: int
) -> list[tuple[str, str, Arm | None]]:
    """Each arm's name, basis and set-up, from the simplest to run. One whose tier lacks figures has no set-up."""
    none = Arm(curves.geometry, curves.costs, gpu_bytes)
    cpu = replace(none, cpu_bytes=settings["cpu_size"])
    arms: list[tuple[str, str, Arm | None]] = [("none", curves.costs.basis, none), ("cpu", curves.costs.basis, cpu)]
    for tier in settings["tiers"]:
        name, threads = tier["name"], tier["read_threads"] + tier["write_threads"]
        device = device_spec(
            storage[name], curves.geometry.file_bytes, curves.restore_rate(name), threads, tier["size"], tier["shared"]
        )
        basis = "stated" if storage[name].source == "stated" else curves.costs.basis
        arms.append((f"cpu+{name}", basis, replace(cpu, device=device) if device else None))
    return arms


def _predictions(settings: Settings, inputs: Inputs, storage: dict[str, Storage], curves: Curves) -> dict[str, Any]:
    configurations = _configurations(settings, storage, curves, inputs.model.headroom.kv_bytes)
    arms: list[dict[str, Any]] = []
    prompts: list[tuple[int, Segment]] = []
    for replicas, concurrency in product(settings["replicas"], settings["concurrency"]):
        load = Load(concurrency, settings["duration"], settings["schedule"], settings["seed"])
        for name, basis, arm in configurations:
            prediction = arm and predict(replace(arm, replicas=replicas), inputs.workload, load)
            summary = prediction and {"basis": basis, **prediction.summary}
            arms.append({"name": name, "concurrency": concurrency, "replicas": replicas, "predicted": summary})
            if prediction and concurrency == settings["concurrency"][-1] and len(prediction.prompts) > len(prompts):
                prompts = prediction.prompts
    return {"arms": arms, "replayed_hit_ratio_curve": Reuse(prompts).curve(inputs.workload.block_tokens)}


def _calibration_warnings(inputs: Inputs, tier_names: list[str]) -> list[str]:
    if not inputs.calibration:
        return []
    unused = sorted(set(inputs.calibration.ttft) - {"recompute", "gpu", *(name.lower() for name in tier_names)})
    return inputs.calibration.warnings + [
        f"The calibration file's rows for {name} were not used, because no tier has that name." for name in unused
    ]


def assess(settings: Settings, check_mode: bool) -> bool:
    """Computing again is quicker than proving that nothing changed. Returns whether the evidence did."""
    run, inputs = Run(Path(settings["run_dir"])), read_inputs(settings)
    geometry = inputs.model.geometry
    storage = {tier["name"]: _storage(run, tier, inputs) for tier in settings["tiers"]}
    curves = Curves(geometry, engine_costs(geometry, inputs.calibration), inputs.calibration)
    profile = Profile(inputs.workload)
    tiers = _tiers(settings, storage, curves, profile)
    predictions = _predictions(settings, inputs, storage, curves)
    typical_tokens = round((trace := profile.describe())["mean_input_tokens"])
    output = {
        **inputs.model.describe(),
        "mean_prompt": {
            "tokens": typical_tokens,
            "files_stored": geometry.files_stored(typical_tokens),
            "files_needed": geometry.files_needed(typical_tokens),
        },
        "trace": {
            "workload": settings["workload"],
            **trace,
            "replayed_hit_ratio_curve": predictions["replayed_hit_ratio_curve"],
        },
        "engine": asdict(curves.costs),
        "recompute_curve": plotted(curves, curves.recompute(), "recompute"),
        "tiers": tiers,
        "arms": predictions["arms"],
        "versions": {"collection": VERSION, "ansible_core": settings["ansible_version"], "vllm_modelled": VLLM.version},
        "warnings": inputs.warnings + _calibration_warnings(inputs, list(tiers)),
    }
    given = {
        "settings": {PREFIX + setting.name: settings[setting.name] for setting in ROLE_SETTINGS["assess"]},
        "model_config": inputs.model.source.config,
        "calibration": inputs.calibration and inputs.calibration.document,
        "fio_results": inputs.recordings,
    }
    return run.write(ASSESSMENT, given, output, check_mode)
