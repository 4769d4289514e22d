"""Turns a play's variables into checked, normalised settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from .._common.errors import UserError, suggestion
from .._common.values import is_blank
from .definitions import ALL, PREFIX
from .setting import Settings, local_path, read_all
from .tiers import parse_tiers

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
    nvme = ("lvms-" if settings["nvme_provider"] == "lvms" else "") + settings["nvme_name"]
    names = {"nvme": nvme, "cephfs": settings["cephfs_name"]}
    return {tier: name for tier, name in names.items() if settings[f"{tier}_provider"] != "none"}


def _default_tiers(settings: Settings) -> list[Settings] | None:
    if settings["target"] == "openshift":
        classes = provisioned_classes(settings).items()
        return parse_tiers(
            [{"name": tier, "storage_class": name, "shared": tier == "cephfs"} for tier, name in classes]
        )
    return parse_tiers([{"name": "local", "path": settings["results_dir"]}]) if settings["host_is_controller"] else None


def _place_tiers(settings: Settings) -> None:
    if settings["tiers"] is None:
        settings["tiers"] = _default_tiers(settings)
    for tier in settings["tiers"] or []:
        for source, target in (("path", "host"), ("storage_class", "openshift"), ("s3", "openshift")):
            if tier[source] and settings["target"] != target:
                raise UserError(f"kvtier_tiers: tier {tier['name']}: {source} needs kvtier_target to be {target}.")
        if tier["path"] and settings["host_is_controller"]:
            tier["path"] = local_path(tier["path"])
        elif tier["path"] and not tier["path"].startswith("/"):
            raise UserError(f"kvtier_tiers: tier {tier['name']}: path is on another host, so it must start with /.")


def resolve(variables: Mapping[str, Any], host: str, host_is_controller: bool) -> Settings:
    settings = read_all(ALL, variables, PREFIX)
    if not settings["trace"] and settings["workload"] not in (None, "synthetic"):
        raise UserError(f"kvtier_workload is {settings['workload']}, but no trace is given. Set kvtier_trace too.")
    settings["workload"] = settings["workload"] or ("public" if settings["trace"] else "synthetic")
    settings["ansible_version"] = variables.get("ansible_version", {}).get("full", "unknown")
    settings.update(host=host, host_is_controller=host_is_controller)
    settings["unset"] = [each.name for each in ALL if is_blank(variables.get(PREFIX + each.name))]
    _place_tiers(settings)
    return settings
