"""Builds the lab's container images, without a registry or a builder.

The probe image is thin, so that importing it takes no time: Python and fio are mounted into every container.
"""

from __future__ import annotations

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

from lab.layout import PROBE_IMAGE
from lab.sandbox.processes import run

PAUSE_IMAGE = "localhost/pause:lab"
PROGRAMS_MOUNT = "/opt/probe"
# conda-forge's programs bring every library but these.
GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1")
GLIBC_FOLDER = "lib/x86_64-linux-gnu"
LOADER = "lib64/ld-linux-x86-64.so.2"


def archive(files: dict[str, bytes], links: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return buffer.getvalue()


def image(tag: str, layer: bytes, **settings: object) -> bytes:
    config = {
        "architecture": "amd64",
        "os": "linux",
        # A number, so that runAsNonRoot can be verified for pods that leave the user to OpenShift.
        "config": {"User": "1001", **settings},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return archive({"layer.tar": layer, **documents}, {})


def program(name: str) -> bytes:
    return Path(shutil.which(name) or name).read_bytes()


def pause() -> bytes:
    return image(PAUSE_IMAGE, archive({"pause": program("catatonit")}, {}), Entrypoint=["/pause", "-P"])


def probe() -> bytes:
    libraries = [LOADER, *(f"{GLIBC_FOLDER}/{name}" for name in GLIBC)]
    files = {"bin/busybox": program("busybox"), **{name: Path("/", name).read_bytes() for name in libraries}}
    links = {f"bin/{applet}": "busybox" for applet in run("busybox", "--list").split() if applet != "busybox"}
    links |= {f"usr/bin/{name}": f"{PROGRAMS_MOUNT}/bin/{name}" for name in ("python3", "fio")}
    environment = ["PATH=/usr/bin:/bin", f"SSL_CERT_FILE={PROGRAMS_MOUNT}/ssl/cacert.pem"]
    return image(PROBE_IMAGE, archive(files, links), Env=environment, Cmd=["/bin/sh"])
