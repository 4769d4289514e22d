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
from collections.abc import Iterator
from pathlib import Path

from lab.layout import (
    AIPERF,
    FAKES,
    FAKES_MOUNT,
    GPU_READINGS,
    GPU_READINGS_MOUNT,
    IMAGE_PROGRAMS,
    NOGPU,
    PROBE_IMAGE,
    REPLAY_IMAGE,
    VLLM_IMAGE,
    real_vllm_image,
    vllm_environment,
)
from lab.sandbox.processes import run

PAUSE_IMAGE = "localhost/pause:lab"
PROGRAMS_MOUNT = "/opt/probe"
AIPERF_MOUNT = "/opt/aiperf"
NOGPU_MOUNT, VLLM_MOUNT = "/opt/nogpu", "/opt/vllm-{}"
MOUNTS = {
    PROGRAMS_MOUNT: IMAGE_PROGRAMS,
    AIPERF_MOUNT: AIPERF,
    FAKES_MOUNT: FAKES,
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


def system(tag: str, files: dict[str, bytes], links: dict[str, str], *variables: str) -> bytes:
    """An image with BusyBox, Python and more."""
    libraries = [LOADER, *(f"{GLIBC_FOLDER}/{name}" for name in GLIBC)]
    files = {"bin/busybox": program("busybox"), **{name: Path("/", name).read_bytes() for name in libraries}, **files}
    applets = {f"bin/{applet}": "busybox" for applet in run("busybox", "--list").split() if applet != "busybox"}
    links = {**applets, "usr/bin/env": "/bin/busybox", "usr/bin/python3": PYTHON, **links}
    environment = [f"SSL_CERT_FILE={PROGRAMS_MOUNT}/ssl/cacert.pem", *variables]
    return image(tag, archive(files, links, ("tmp",)), Env=environment, Cmd=["/bin/sh"])


def with_environment(tag: str, files: dict[str, bytes], links: dict[str, str], *variables: str) -> bytes:
    """An image whose python3 is that of a virtual environment."""
    files = {f"{VENV}/pyvenv.cfg": f"home = {PROGRAMS_MOUNT}/bin\n".encode(), **files}
    links = {f"{VENV}/bin/python": PYTHON, f"{VENV}/bin/python3": PYTHON, **links}
    return system(tag, files, links, f"PATH=/{VENV}/bin:/usr/bin:/bin", *variables)


def probe() -> bytes:
    return system(PROBE_IMAGE, {}, {"usr/bin/fio": f"{PROGRAMS_MOUNT}/bin/fio"}, "PATH=/usr/bin:/bin")


def program_of(name: str, environment: Path, mount: str) -> tuple[dict[str, bytes], dict[str, str]]:
    """Files and links that give an image the packages of one of our environments, and its program of that name."""
    (entry_points,) = (environment / PACKAGES).glob(f"{name}-*.dist-info/entry_points.txt")
    module, function = re.findall(rf"(?m)^{name} *= *(.+):(.+)$", entry_points.read_text())[0]
    script = f"#!/{VENV}/bin/python3\nfrom {module} import {function}\nif __name__ == '__main__':\n"
    script += f"    raise SystemExit({function}())\n"
    return {f"{VENV}/bin/{name}": script.encode()}, {f"{VENV}/{PACKAGES}": f"{mount}/{PACKAGES}"}


def bash() -> dict[str, bytes]:
    terminal_library = f"{GLIBC_FOLDER}/libtinfo.so.6"
    return {"bin/bash": program("bash"), terminal_library: Path("/", terminal_library).read_bytes()}


def fake_vllm() -> bytes:
    metadata = {
        f"{VENV}/{PACKAGES}/vllm-0.24.0.dist-info/METADATA": b"Metadata-Version: 2.1\nName: vllm\nVersion: 0.24.0\n"
    }
    return with_environment(VLLM_IMAGE, bash() | metadata, {f"{VENV}/bin/vllm": f"{FAKES_MOUNT}/bin/vllm"})


def real_vllm(tag: str, release: str) -> bytes:
    """The plugin is part of the image, so that manifests need not know of it."""
    files, links = program_of("vllm", vllm_environment(release), VLLM_MOUNT.format(release))
    # Not in the image's PYTHONPATH, which a pod's own replaces.
    plugin = f"import os, sys; sys.path.append('{NOGPU_MOUNT}'); "
    plugin += f"os.environ['PYTHONPATH'] = os.environ.get('PYTHONPATH', '{NOGPU_MOUNT}') + ':{NOGPU_MOUNT}'"
    files = {name: script.replace(b"\n", f"\n{plugin}\n".encode(), 1) for name, script in files.items()}
    return with_environment(tag, bash() | files, links)


def replay() -> bytes:
    return with_environment(REPLAY_IMAGE, *program_of("aiperf", AIPERF, AIPERF_MOUNT))


def every(releases: list[str]) -> Iterator[bytes]:
    yield from (pause(), probe(), replay())
    yield real_vllm(VLLM_IMAGE, releases[0]) if releases else fake_vllm()
    yield from (real_vllm(real_vllm_image(release), release) for release in releases[1:])


def mounts(releases: list[str]) -> dict[str, Path]:
    real = {VLLM_MOUNT.format(release): vllm_environment(release) for release in releases}
    return MOUNTS | real | ({NOGPU_MOUNT: NOGPU} if releases else {})
