"""The entries of kvtier_tiers."""

from __future__ import annotations

from collections.abc import Mapping

from .._common import values, words
from .._common.errors import UserError, about
from .._common.vllm import VLLM
from .setting import Setting, Settings, list_of, local_path, matching, read_mapping

_RESERVED = ("none", "cpu", "gpu", "recompute")
_SOURCES = ("path", "fio_results", "read_bytes_per_second")
_MAX_THREADS = 512


def _threads(value: object) -> int:
    return values.integer(value, 1, _MAX_THREADS)


def _latency(value: object) -> float:
    seconds = values.seconds(value)
    if seconds > 30:
        raise UserError(f"{values.shown(value)} would be {seconds:g} seconds. For milliseconds, write {seconds:g}ms.")
    return seconds


TIER_KEYS = (
    Setting(
        "name",
        matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", "up to 40 letters, digits, dashes, dots and underscores"),
        None,
        "Required. Names the arm `cpu+<name>`, and the tier's rows in a calibration file.",
    ),
    Setting("shared", values.boolean, False, "Whether all replicas see the same files."),
    Setting("size", values.size, None, "Capacity. vLLM never evicts a file, so stores fail once it is full."),
    Setting("path", values.text, None, "Source: an existing directory on the target host. fio runs there."),
    Setting("fio_results", list_of(local_path), None, "Source: fio JSON files, or folders of them, made elsewhere."),
    Setting("read_bytes_per_second", values.rate, None, "Source: a stated figure, such as `6GB/s`."),
    Setting("write_bytes_per_second", values.rate, None, "Stated with it. Without it, the arm is not predicted."),
    Setting("read_p99_seconds", _latency, None, "Stated with it, as `0.02` or `20ms`."),
    Setting("read_threads", _threads, VLLM.read_threads, "vLLM's `n_read_threads`, which the probe copies."),
    Setting("write_threads", _threads, VLLM.write_threads, "vLLM's `n_write_threads`, which the probe copies."),
)


def _tier(value: object) -> Settings:
    tier = read_mapping(TIER_KEYS, value)
    if values.required(tier, "name").lower() in _RESERVED:
        raise UserError(f"the names {words.series(_RESERVED)} are taken. Choose another.")
    sources = [source for source in _SOURCES if tier[source]]
    if len(sources) != 1:
        has = words.series(sources) or "none"
        raise UserError(f"a tier needs exactly one of {', '.join(_SOURCES)}; this has {has}.")
    for stated in ("write_bytes_per_second", "read_p99_seconds"):
        if tier[stated] is not None and not tier["read_bytes_per_second"]:
            raise UserError(f"{stated} goes only with read_bytes_per_second. Remove it, or remove {sources[0]}.")
    return tier


def parse_tiers(value: object) -> list[Settings]:
    tiers: dict[str, Settings] = {}
    for position, entry in enumerate(values.listed(value), 1):
        name = entry.get("name") if isinstance(entry, Mapping) else None
        with about(f"tier {values.shown(name) if name else position}"):
            tier = _tier(entry)
            if tiers.setdefault(tier["name"].lower(), tier) is not tier:
                raise UserError("two tiers have this name. Rename one.")
    return list(tiers.values())
