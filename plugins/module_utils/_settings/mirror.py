"""Where runs are kept for controllers that keep no files, and what a disconnected site must mirror."""

from __future__ import annotations

import re

from .._common import values
from .._common.errors import UserError
from .._probe.bucket import ACCESS_KEY, SECRET_KEY
from .cluster import object_name
from .setting import Setting, local_path
from .tiers import S3_KEYS

_PLACE = re.compile(r"(s3|pvc)://[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?(/\w[\w.-]{0,99}){0,8}", re.ASCII)
_S3 = {each.name: each for each in S3_KEYS}


def _place(value: object) -> str:
    place = values.text(value).rstrip("/")
    if not (_PLACE.fullmatch(place) or place.startswith("/")):
        # The value is not shown, since people put credentials in addresses.
        raise UserError(
            "give s3://bucket/folder, pvc://claim/folder or a path that starts with /. A bucket's or claim's folder is "
            "optional, and has only letters, digits and . - _"
        )
    return place


MIRROR = (
    Setting(
        "mirror",
        _place,
        None,
        "Where each run is also kept, so that [any job can go on with it](aap.md#the-mirror): `s3://bucket/folder`, "
        "`pvc://claim/folder` or a mounted `/folder`.",
    ),
    Setting("mirror_endpoint", _S3["endpoint"].parse, None, "Bucket: its server, as the controller reaches it."),
    Setting("mirror_region", _S3["region"].parse, _S3["region"].default, "Bucket: the region to sign for."),
    Setting(
        "mirror_ca", local_path, None, "Bucket: a PEM file of the authority that signed that server's certificate."
    ),
    Setting(
        "mirror_secret",
        object_name,
        None,
        f"Bucket: a Secret in `kvtier_namespace` with `{ACCESS_KEY}` and `{SECRET_KEY}`. Unset, the controller's "
        "environment variables of those names.",
    ),
    Setting(
        "mirror_class", object_name, None, "Claim: its class, if it has to be made. Unset, the cluster's default class."
    ),
    Setting("mirror_size", values.size, "10Gi", "Claim: its size, if it has to be made."),
)
