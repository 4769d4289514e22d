"""The steps that the controller asks of a host. Groups are named by their place under the host's own folder."""

from __future__ import annotations

import time
from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._tier.proof import prove
from ..client.smoke_test import check_weights
from . import autostart, groups, inspection, machine
from .folders import NOTES, read, save


def _watch(home: Path, job_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return early when the first group is healthy or has ended, so that the controller need not poll fast."""
    deadline = time.monotonic() + job_spec["seconds"]
    folders = [home / group for group in job_spec["groups"]]
    while True:
        states = [groups.status(folder) for folder in folders]
        if time.monotonic() >= deadline or all(states[0]["healthy"]) or not all(all(each["alive"]) for each in states):
            return {"groups": states, "notes": read(folders[0] / NOTES) or {}}
        time.sleep(0.3)


def act(step: str, home: Path, job_spec: Mapping[str, Any], secrets: Mapping[str, str | None]) -> dict[str, Any]:
    folder = home / job_spec.get("group", "")
    for group in job_spec.get("alive", ()):
        groups.keep_alive(home / group)
    if step == "survey":
        ports = machine.free_ports(job_spec["address"], job_spec["ports"])
        return {
            **machine.inspect(job_spec["paths"], groups.claimed_gpus(home, folder)),
            "ports": ports,
            "home": str(home),
        }
    if step == "weights":
        check_weights(Path(job_spec["folder"]), job_spec["shape"], job_spec["needs_weights"])
        return {"stamp": machine.weights_stamp(Path(job_spec["folder"]))}
    if step == "program":
        return {**machine.program(home, job_spec), "machine": machine.identity(home)}
    if step == "watch":
        return _watch(home, job_spec)
    if step == "observe":
        return {"processes": groups.observe(folder), "alive": groups.status(folder)["alive"]}
    if step == "metrics":
        return {"page": groups.page(f"{groups.status(folder)['order']['processes'][0]['url']}/metrics") or ""}
    if step == "inspect":
        return inspection.inspect(folder, job_spec["switches"])
    if step == "keep":
        return autostart.keep(home, folder, job_spec["wanted"], job_spec["check_mode"])
    if step == "prove":
        return prove({**job_spec["proof"], "status": folder / job_spec["proof"]["status"]}, secrets["VLLM_API_KEY"])
    if step == "purge":
        return groups.purge(folder)
    if step == "remove":
        return {"existed": groups.remove(folder)}
    if step == "take_over":
        return {"was_dead": groups.take_over(home, job_spec["prefix"], job_spec["patience"])}
    if step == "put":
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (folder / job_spec["name"]).open("ab" if job_spec["start"] else "wb") as file:
            file.write(b64decode(job_spec["content"]))
    elif step == "note":
        save(folder / NOTES, {**(read(folder / NOTES) or {}), **job_spec["notes"]})
    elif step == "volumes":
        groups.require_volumes(folder, job_spec["among"])
    elif step == "start":
        groups.start(home, folder, job_spec, secrets)
    elif step == "release":
        groups.release(folder)
    elif step == "stop":
        groups.stop(folder, job_spec.get("hold", False))
    return {}
