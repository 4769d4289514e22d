"""The storage tiers of a host's service, as its servers were told them."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from .._tier.limits import evictions_in
from .._tier.status import Status
from ..common.objects import dig
from ..common.vllm import flag_value
from .folders import JOB_SPEC, NOTES, read


@dataclass(frozen=True)
class Tier:
    name: str
    # The service's directory on the volume, and the first replica's within it.
    cache: str
    root: str
    # One for each replica, if the tier evicts.
    status_files: list[Path]

    def statuses(self) -> list[Status]:
        return list(map(Status.read, self.status_files))


def tiers_of(folder: Path) -> list[Tier]:
    job_spec = read(folder / JOB_SPEC)
    given = filter(None, (flag_value(each["command"], "--kv-transfer-config") for each in job_spec["processes"]))
    connectors = [json.loads(each)["kv_connector_extra_config"] for each in given]
    evictions = list(filter(None, map(evictions_in, connectors)))
    recorded = dig(read(folder / NOTES), "records", "current", "served", "tiers", default=[])
    # Only the record names a stock tier, and during a change it is behind.
    names = [each.tier for each in evictions[0]] if evictions else [each["name"] for each in recorded]
    roots = [each["root_dir"] for each in connectors[0].get("secondary_tiers", ())] if connectors else []
    return [
        Tier(name, cache, root, [folder / replica[n].status for replica in evictions])
        for n, (name, cache, root) in enumerate(zip(names, job_spec["private"], roots))
    ]
