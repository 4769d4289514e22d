"""Makes a service that answers last, through crashes and reboots, and says what stands in the way."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import systemd
from .folders import JOB_SPEC, LASTING, STATE, is_running, read
from .groups import unit_text
from .supervisor import needs_key
from .systemd import Unit


def environment_of(folder: Path) -> dict[str, str]:
    """The supervisor's, with the secrets that it was started with."""
    entries = Path(f"/proc/{read(folder / STATE)['pid']}/environ").read_bytes().split(b"\0")
    return dict(os.fsdecode(entry).split("=", 1) for entry in entries if b"=" in entry)


def _is_set_up(unit: Unit, stores_key: bool) -> bool:
    return unit.is_written(unit_text(unit)) and unit.stores_key == stores_key and unit.is_enabled() and unit.is_active()


def keep(home: Path, folder: Path, wanted: Mapping[str, bool], check_mode: bool) -> dict[str, Any]:
    """It restarts nothing: under a supervisor that systemd did not start, the unit stands by."""
    if not is_running(folder):
        return {"changed": False, "obstacle": None}
    unit, stores_key = Unit.planned(home, folder), wanted["store_api_key"] and needs_key(read(folder / JOB_SPEC))
    obstacle = systemd.obstacle(may_linger=not check_mode) if wanted["autostart"] else None
    installs = wanted["autostart"] and not obstacle and not _is_set_up(unit, stores_key)
    disables = not wanted["autostart"] and bool(Unit.of(folder)) and unit.is_enabled()
    is_new = not (folder / LASTING).exists()
    if not check_mode:
        (folder / LASTING).touch()
        if installs:
            unit.install(unit_text(unit), environment_of(folder), stores_key)
        elif disables:
            unit.disable()
    return {"changed": is_new or installs or disables, "obstacle": obstacle}


def after_reboot(folder: Path) -> str | None:
    """Why the service would stay down after a reboot, if it would."""
    if cause := systemd.obstacle(may_linger=False):
        return cause
    unit = Unit.of(folder)
    if not (unit and (folder / LASTING).exists() and unit.is_enabled()):
        return "it has no enabled systemd unit"
    if needs_key(read(folder / JOB_SPEC)) and not unit.stores_key:
        return "its API key is only in memory (kvtier_store_api_key)"
    return None
