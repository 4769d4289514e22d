"""Builds the lab's container images, without a registry or a builder.

They are thin, so that importing them takes no time: their larger programs are mounted into every container.
"""

from __future__ import annotations

import hashlib
import io
import json
import re
import shutil
import tarfile
from pathlib import Path

from lab.layout import (
    AIPERF,
    DOUBLES,
    DOUBLES_MOUNT,
    GPU_READINGS,
    GPU_READINGS_MOUNT,
    IMAGE_PROGRAMS,
    PROBE_IMAGE,
    REPLAY_IMAGE,
    VLLM_IMAGE,
)
from lab.sandbox.processes import run

PAUSE_IMAGE = "localhost/pause:lab"
PROGRAMS_MOUNT = "/opt/probe"
AIPERF_MOUNT = "/opt/aiperf"
MOUNTS = {
    PROGRAMS_MOUNT: IMAGE_PROGRAMS,
    AIPERF_MOUNT: AIPERF,
    DOUBLES_MOUNT: DOUBLES,
    GPU_READINGS_MOUNT: GPU_READINGS,
}
PYTHON = f"{PROGRAMS_MOUNT}/bin/python3"
VENV = "opt/venv"
PACKAGES = "lib/python3.12/site-packages"
# conda-forge's programs bring every library but these.
GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2", "librt.so.1", "libutil.so.1")
GLIBC_FOLDER = "lib/x86_64-linux-gnu"
LOADER = "lib64/ld-linux-x86-64.so.2"


def archive(files: dict[str, bytes], links: dict[str, str], open_folders: tuple[str, ...] = ()) -> bytes:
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
        for name in open_folders:
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o1777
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


def system(tag: str, files: dict[str, bytes], links: dict[str, str], path: str = "/usr/bin:/bin") -> bytes:
    """An image with BusyBox, Python and more."""
    libraries = [LOADER, *(f"{GLIBC_FOLDER}/{name}" for name in GLIBC)]
    files = {"bin/busybox": program("busybox"), **{name: Path("/", name).read_bytes() for name in libraries}, **files}
    applets = {f"bin/{applet}": "busybox" for applet in run("busybox", "--list").split() if applet != "busybox"}
    links = {**applets, "usr/bin/env": "/bin/busybox", "usr/bin/python3": PYTHON, **links}
    environment = [f"PATH={path}", f"SSL_CERT_FILE={PROGRAMS_MOUNT}/ssl/cacert.pem"]
    return image(tag, archive(files, links, ("tmp",)), Env=environment, Cmd=["/bin/sh"])


def with_environment(tag: str, files: dict[str, bytes], links: dict[str, str]) -> bytes:
    """An image whose python3 is that of a virtual environment."""
    files = {f"{VENV}/pyvenv.cfg": f"home = {PROGRAMS_MOUNT}/bin\n".encode(), **files}
    links = {f"{VENV}/bin/python": PYTHON, f"{VENV}/bin/python3": PYTHON, **links}
    return system(tag, files, links, f"/{VENV}/bin:/usr/bin:/bin")


def probe() -> bytes:
    return system(PROBE_IMAGE, {}, {"usr/bin/fio": f"{PROGRAMS_MOUNT}/bin/fio"})


def vllm() -> bytes:
    terminal_library = f"{GLIBC_FOLDER}/libtinfo.so.6"
    files = {
        "bin/bash": program("bash"),
        terminal_library: Path("/", terminal_library).read_bytes(),
        f"{VENV}/{PACKAGES}/vllm-0.24.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: vllm\nVersion: 0.24.0\n",
    }
    return with_environment(VLLM_IMAGE, files, {f"{VENV}/bin/vllm": f"{DOUBLES_MOUNT}/bin/vllm"})


def replay() -> bytes:
    (entry_points,) = (AIPERF / PACKAGES).glob("aiperf-*.dist-info/entry_points.txt")
    module, function = re.findall(r"(?m)^aiperf *= *(.+):(.+)$", entry_points.read_text())[0]
    script = f"#!/{VENV}/bin/python3\nfrom {module} import {function}\nif __name__ == '__main__':\n"
    script += f"    raise SystemExit({function}())\n"
    packages = {f"{VENV}/{PACKAGES}": f"{AIPERF_MOUNT}/{PACKAGES}"}
    return with_environment(REPLAY_IMAGE, {f"{VENV}/bin/aiperf": script.encode()}, packages)
