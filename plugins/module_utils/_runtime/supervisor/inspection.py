"""What an audit needs to know of a host's service. It only reads."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import autostart
from .folders import JOB_SPEC, absence, is_running, read
from .tiers import tiers_of


def _cache(path: Path) -> dict[str, bool]:
    if absence(path):
        return {"is_absent": True}
    found = path.lstat()
    return {
        "is_absent": False,
        "is_private": found.st_uid == os.geteuid() and not found.st_mode & 0o077,
        "has_blocks": any(name.endswith(".bin") for _folder, _folders, names in os.walk(path) for name in names),
    }


def inspect(folder: Path, switches: Iterable[str]) -> dict[str, Any]:
    """Of the servers' environment, it tells only which of the `switches` are on."""
    job_spec, environment = read(folder / JOB_SPEC), {}
    with suppress(FileNotFoundError, TypeError):
        environment = autostart.environment_of(folder) if is_running(folder) else {}
    environment |= job_spec["spec"]["environment"]
    return {
        "now": time.time(),
        "switches": [name for name in switches if environment.get(name, "").lower() not in ("", "0", "false")],
        "caches": {path: _cache(Path(path)) for path in job_spec["owned"]},
        "statuses": {tier.name: list(map(asdict, tier.statuses())) for tier in tiers_of(folder)},
        "after_reboot": autostart.after_reboot(folder),
    }
