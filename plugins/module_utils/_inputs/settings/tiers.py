"""The entries of kvtier_tiers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..._runtime.common import values, words
from ..._runtime.common.errors import UserError, about
from ..._runtime.common.releases import Release
from ..._runtime.common.vllm import PEER_TO_PEER
from ..._runtime.probe.bucket import ACCESS_KEY, SECRET_KEY
from .cluster import object_name
from .parsers import list_of, listed, local_path, matching, price
from .setting import read_mapping, required, setting

_RESERVED = ("none", "cpu", "gpu", "recompute")
_SOURCES = ("path", "storage_class", "s3", "fio_results", "read_bytes_per_second")
_MAX_THREADS = 512
DEFAULT_REGION = "us-east-1"
region_name = matching(r"[\w-]+", "letters, digits and dashes")


def _threads(value: object) -> int:
    return values.integer(value, 1, _MAX_THREADS)


def _latency(value: object) -> float:
    seconds = values.seconds(value)
    if seconds > 30:
        raise UserError(f"{values.shown(value)} would be {seconds:g} seconds. For milliseconds, write {seconds:g}ms.")
    return seconds


def endpoint_url(value: object) -> str:
    # The value is not shown, since people put credentials in addresses.
    if not re.fullmatch(r"https?://[\w.\[\]:-]+/?", str(value).strip()):
        raise UserError("give just a scheme, a host and a port, such as https://s3.example.org:8443.")
    return str(value).strip().rstrip("/")


def _credential(value: object) -> str:
    if isinstance(value, (dict, list)) or not re.fullmatch(r"[!-~]+", str(value).strip()):
        raise UserError("give the key as text, with no spaces.")
    return str(value).strip()


@dataclass(frozen=True)
class Bucket:
    endpoint: str = required(endpoint_url, "The server's URL as the pods reach it, such as `https://s3.example.org`.")
    bucket: str = required(object_name, "An existing bucket. The probe uses a prefix of its own, and empties it.")
    region: str = setting(region_name, DEFAULT_REGION, "The region to sign requests for.")
    verify_tls: bool = setting(
        values.boolean, True, "Whether to check the server's certificate against the image's CAs."
    )
    secret: str | None = setting(
        object_name, None, f"A Secret in `kvtier_namespace` with `{ACCESS_KEY}` and `{SECRET_KEY}`."
    )


@dataclass(frozen=True)
class BucketWithKeys(Bucket):
    """As the user gives it. Settings hold it without the keys, which only `s3_credentials` gives out."""

    access_key: str | None = setting(
        _credential, None, "The access key, in place of `secret`. Take it from Ansible Vault or the environment."
    )
    secret_key: str | None = setting(
        _credential, None, "The secret key that goes with `access_key`. Neither is ever shown or stored."
    )


def _s3(value: object) -> Bucket:
    s3 = read_mapping(BucketWithKeys, value)
    keys = [s3.access_key, s3.secret_key]
    if any(keys) if s3.secret else not all(keys):
        raise UserError("give either secret, or both access_key and secret_key.")
    return Bucket(s3.endpoint, s3.bucket, s3.region, s3.verify_tls, s3.secret)


def s3_credentials(tiers: object, position: int) -> dict[str, str]:
    """Empty if the tier names a Secret."""
    (tier,) = listed(listed(tiers)[position])
    s3 = read_mapping(BucketWithKeys, tier["s3"])
    return {ACCESS_KEY: s3.access_key, SECRET_KEY: s3.secret_key} if s3.access_key and s3.secret_key else {}


@dataclass(frozen=True)
class Tier:
    name: str = required(
        matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", "up to 40 letters, digits, dashes, dots and underscores"),
        "The tier's name, as in the configuration `cpu+<name>` and in the rows of a calibration file.",
    )
    shared: bool = setting(values.boolean, False, "Whether all replicas see the same files.")
    size: int | None = setting(
        values.size,
        None,
        "The space that the cache may take: in all if it is shared, for each replica's PVC of a class, and otherwise "
        "on each node. A probed directory has no more than is free.",
    )
    path: str | None = setting(values.text, None, "An existing directory on the target host, in which fio runs.")
    storage_class: str | None = setting(
        object_name, None, "A storage class of the cluster. fio runs as a Job on a PVC of that class."
    )
    s3: Bucket | None = setting(
        _s3, None, "A bucket, which a Job probes. It gets a crossover, but is not a configuration."
    )
    fio_results: list[str] | None = setting(
        list_of(local_path), None, "fio JSON files that were made elsewhere, or folders of them."
    )
    read_bytes_per_second: int | None = setting(values.rate, None, "A user-supplied read bandwidth, such as `6GB/s`.")
    write_bytes_per_second: int | None = setting(
        values.rate,
        None,
        "The write bandwidth that goes with it. Without this, the tier's configuration is not predicted.",
    )
    read_p99_seconds: float | None = setting(
        _latency, None, "The p99 read latency that goes with it, such as `0.02` or `20ms`."
    )
    one_reader_bytes_per_second: int | None = setting(
        values.rate,
        None,
        "One thread's read bandwidth, which limits a restore from vLLM 0.27.0 on. It goes with "
        "`read_bytes_per_second`. If unset, it is estimated.",
    )
    read_threads: int = setting(_threads, Release.read_threads, "vLLM's `n_read_threads`, which the probe copies.")
    write_threads: int = setting(_threads, Release.write_threads, "vLLM's `n_write_threads`, which the probe copies.")
    gib_month_price: float | None = setting(price, None, "What a usable GiB of it costs you a month.")
    drive_writes_per_day: float = setting(
        lambda value: values.number(value, 0.01, 1000), 1, "Its drives' rated endurance (DWPD), over five years."
    )

    @property
    def is_on_cluster(self) -> bool:
        return bool(self.storage_class or self.s3)


def _tier(value: object) -> Tier:
    if isinstance(value, Mapping) and ("p2p" in value or str(value.get("type")).lower() == "p2p"):
        raise UserError(f"{PEER_TO_PEER}. Use a shared file tier.")
    tier = read_mapping(Tier, value)
    if tier.name.lower() in _RESERVED:
        raise UserError(f"the names {words.series(_RESERVED)} are taken. Choose another.")
    sources = [source for source in _SOURCES if getattr(tier, source)]
    if len(sources) != 1:
        has = words.series(sources) or "none"
        raise UserError(f"a tier needs exactly one of {', '.join(_SOURCES)}; this has {has}.")
    for figure in ("write_bytes_per_second", "read_p99_seconds", "one_reader_bytes_per_second"):
        if getattr(tier, figure) is not None and not tier.read_bytes_per_second:
            raise UserError(f"{figure} goes only with read_bytes_per_second. Remove it, or remove {sources[0]}.")
    if (tier.one_reader_bytes_per_second or 0) > (tier.read_bytes_per_second or 0):
        raise UserError("one_reader_bytes_per_second is above read_bytes_per_second, which is for all. Correct one.")
    return tier


def parse_tiers(value: object) -> list[Tier]:
    tiers: dict[str, Tier] = {}
    for position, entry in enumerate(listed(value), 1):
        name = entry.get("name") if isinstance(entry, Mapping) else None
        with about(f"tier {values.shown(name) if name else position}"):
            tier = _tier(entry)
            if tiers.setdefault(tier.name.lower(), tier) is not tier:
                raise UserError("two tiers have this name. Rename one.")
    return list(tiers.values())
