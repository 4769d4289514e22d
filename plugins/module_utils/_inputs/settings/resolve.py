"""Turns a play's variables into checked, normalised settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from ..._runtime.common.errors import UserError, about, suggestion
from ..._runtime.common.values import is_blank
from ..._runtime.common.words import series
from .definitions import ALL, PREFIX, Play, Settings
from .parsers import Parser, id_or_path, list_of, local_path
from .setting import read_all
from .sizing import read_gpu
from .tiers import Tier

NAMES = [PREFIX + setting.name for setting in ALL]


def check_names(variables: Iterable[str]) -> None:
    for name in sorted(variables):
        if name in NAMES or name.startswith((PREFIX + "out_", "_")):
            continue
        # A slip in the prefix itself would otherwise pass in silence.
        if name.lower().startswith(PREFIX) or (name.lower()[:1] in "kv" and get_close_matches(name, NAMES, cutoff=0.9)):
            raise UserError(f"{name} is not a setting of this collection. {suggestion(name.lower(), NAMES)}")


def provisioned_classes(settings: Settings) -> dict[str, str]:
    """The classes that the storage role makes, by the name of their tier."""
    nvme = ("lvms-" if settings.nvme_provider == "lvms" else "") + settings.nvme_name
    classes = {"nvme": (settings.nvme_provider, nvme), "cephfs": (settings.cephfs_provider, settings.cephfs_name)}
    return {tier: name for tier, (provider, name) in classes.items() if provider != "none"}


def _default_tiers(settings: Settings) -> list[Tier]:
    if settings.target == "openshift":
        classes = provisioned_classes(settings).items()
        return [Tier(tier, storage_class=name, shared=tier == "cephfs") for tier, name in classes]
    return [Tier("local", path=settings.results_dir)] if settings.play.host_is_controller else []


def _placed(tier: Tier, settings: Settings) -> Tier:
    for source, target in (("path", "host"), ("storage_class", "openshift"), ("s3", "openshift")):
        if getattr(tier, source) and settings.target != target:
            raise UserError(f"kvtier_tiers: tier {tier.name}: {source} needs kvtier_target to be {target}.")
    if tier.path and settings.play.host_is_controller:
        return replace(tier, path=local_path(tier.path))
    if tier.path and not tier.path.startswith("/"):
        raise UserError(f"kvtier_tiers: tier {tier.name}: path is on another host, so it must start with /.")
    return tier


def _compared(variables: Mapping[str, Any], name: str, parse: Parser[Any]) -> list[Any]:
    """Each once. A path may have a comma of its own."""
    value = variables.get(PREFIX + name)
    with about(PREFIX + name):
        is_one = isinstance(value, str) and os.path.exists(value)  # noqa: PTH110 (a long name is no error)
        return [] if is_blank(value) else [parse(value)] if is_one else list(dict.fromkeys(list_of(parse)(value)))


def _check_site(settings: Settings) -> None:
    names, tiers = settings.gpu_names, [tier.name for tier in settings.tiers]
    if len(set(names)) < len(names):
        raise UserError("kvtier_gpu: two GPUs have the same name. Give each mapping a name of its own.")
    if settings.gpu_hour_price is not None and (
        unpriced := [name for name in names if settings.price_of(name) is None]
    ):
        raise UserError(f"kvtier_gpu_hour_price has no price for {series(unpriced)}. Add it.")
    if settings.nodes and (settings.gpus_owned or 0) > (held := sum(node.gpus * node.count for node in settings.nodes)):
        raise UserError(f"kvtier_gpus_owned is more than the {held:,} of kvtier_nodes. Correct one, or leave it unset.")
    named = [("kvtier_nodes: disks", name) for node in settings.nodes or () for name in node.disks or ()]
    named += [("kvtier_current: arm", name) for name in settings.current.arm.split("+")[1:]] if settings.current else []
    for place, name in named:
        if name not in tiers:
            raise UserError(f"{place}: kvtier_tiers has no {name}. {suggestion(name, tiers) if tiers else 'Add it.'}")


def resolve(variables: Mapping[str, Any], host: str, host_is_controller: bool) -> Settings:
    unset = [each.name for each in ALL if is_blank(variables.get(PREFIX + each.name))]
    models, gpus = _compared(variables, "model", id_or_path), _compared(variables, "gpu", read_gpu)
    version = variables.get("ansible_version", {}).get("full", "unknown")
    play = Play(host, host_is_controller, version, unset, *(each * (len(each) > 1) for each in (models, gpus)))
    firsts = {name: each[0] for name, each in (("model", models), ("gpu", gpus)) if each}
    others = {**variables, f"{PREFIX}model": None, f"{PREFIX}gpu": None}
    settings = replace(read_all(Settings, others, PREFIX), play=play, **firsts)
    if not settings.trace and settings.workload not in ("", "synthetic"):
        raise UserError(f"kvtier_workload is {settings.workload}, but no trace is given. Set kvtier_trace too.")
    if settings.request_rate and "concurrency" not in unset:
        raise UserError("kvtier_request_rate and kvtier_concurrency both give the load. Set one of them.")
    tiers = _default_tiers(settings) if "tiers" in unset else [_placed(tier, settings) for tier in settings.tiers]
    settings = replace(
        settings, tiers=tiers, workload=settings.workload or ("public" if settings.trace else "synthetic")
    )
    _check_site(settings)
    return settings
