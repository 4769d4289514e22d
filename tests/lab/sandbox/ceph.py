"""A one-disk Ceph cluster with a mounted CephFS and an S3 gateway."""

from __future__ import annotations

import base64
import hmac
import os
import secrets
import urllib.request
import uuid
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple

from lab.layout import CEPHFS, NODE_ADDRESS, S3_BUCKET, S3_ENDPOINT, S3_PORT, Scratch
from lab.sandbox.processes import Processes, listens, run

DATA = Path("/var/lib/ceph")
SETTINGS = """\
[global]
fsid = {fsid}
mon host = v2:127.0.0.1:3300
public addr = 127.0.0.1
cluster addr = 127.0.0.1
ms bind msgr1 = false
auth cluster required = none
auth service required = none
auth client required = none
# Without authentication, radosgw never listens in the default mode.
ms mon client mode = crc
osd pool default size = 1
osd pool default min size = 1
osd pool default pg num = 2
osd pool default pg autoscale mode = off
osd crush chooseleaf type = 0
mon allow pool size one = true
mon warn on pool no redundancy = false
mon warn on insecure global id reclaim allowed = false
mon data avail warn = 1
mon data avail crit = 1
# Start-up is a long chain of map changes, each of which would wait a second.
paxos propose interval = 0.02
paxos min wait = 0.01
mgr initial modules =
mgr stats period = 1
mgr tick period = 1
mds beacon interval = 1
bluestore block create = true
bluestore block size = 10737418240
osd memory target = 939524096
rgw frontends = beast endpoint={s3}
rgw thread pool size = 32
# By default each call is also logged to memory, at a cost.
debug client = 0/0
debug mds = 1/1
debug osd = 1/1
debug bluestore = 1/1
debug objectcacher = 0/0
debug objecter = 0/0
log to file = false
log to stderr = true
mon cluster log to file = false
"""


class S3Keys(NamedTuple):
    access: str
    secret: str

    @classmethod
    def new(cls) -> S3Keys:
        return cls(secrets.token_hex(10).upper(), secrets.token_hex(20))


def start(processes: Processes, scratch: Scratch, keys: S3Keys) -> None:
    fsid = uuid.uuid4()
    settings = scratch.write("ceph.conf", SETTINGS.format(fsid=fsid, s3=f"{NODE_ADDRESS}:{S3_PORT}"))

    def ceph(program: str, *arguments: object) -> str:
        return run(program, "--conf", settings, *arguments)

    def daemon(program: str, *arguments: object) -> None:
        processes.start(program, program, "--conf", settings, "-f", *arguments)

    for folder in ("mon/ceph-a", "mgr/ceph-a", "osd/ceph-0", "mds/ceph-a", "/run/ceph"):
        (DATA / folder).mkdir(parents=True)
    run("monmaptool", "--create", "--fsid", fsid, "--addv", "a", "[v2:127.0.0.1:3300]", DATA / "monmap")
    ceph("ceph-mon", "--mkfs", "--id=a", "--monmap", DATA / "monmap")
    daemon("ceph-mon", "--id=a")
    processes.wait_for("ceph-mon", lambda: listens("127.0.0.1", 3300))
    daemon("ceph-mgr", "--id=a")
    daemon("ceph-mds", "--id=a")

    disk = uuid.uuid4()
    ceph("ceph", "osd", "new", disk)
    ceph("ceph-osd", "--mkfs", "--id=0", "--osd-uuid", disk)
    daemon("ceph-osd", "--id=0")
    ceph("ceph", "osd", "pool", "create", "metadata")
    ceph("ceph", "osd", "pool", "create", "data")
    ceph("ceph", "fs", "new", "lab", "metadata", "data")
    daemon("radosgw")
    processes.wait_for("ceph-mds", lambda: "up:active" in ceph("ceph", "mds", "stat"))
    daemon("ceph-fuse", CEPHFS)

    processes.wait_for("radosgw", lambda: listens(NODE_ADDRESS, S3_PORT))
    user = ("--uid=lab", "--display-name=lab", f"--access-key={keys.access}", f"--secret-key={keys.secret}")
    ceph("radosgw-admin", "user", "create", *user)
    create_bucket(keys)
    processes.wait_for("ceph-fuse", lambda: os.path.ismount(CEPHFS))


def create_bucket(keys: S3Keys) -> None:
    date = formatdate(usegmt=True)
    signature = hmac.digest(keys.secret.encode(), f"PUT\n\n\n{date}\n/{S3_BUCKET}".encode(), "sha1")
    headers = {"Date": date, "Authorization": f"AWS {keys.access}:{base64.b64encode(signature).decode()}"}
    request = urllib.request.Request(f"{S3_ENDPOINT}/{S3_BUCKET}", method="PUT", headers=headers)
    urllib.request.urlopen(request, timeout=60).close()
