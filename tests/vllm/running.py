"""Real vLLM with no GPU, started from the command line that the collection renders for a host.

service = tiny_service("0.36.0", models.FULL, folder, cpu_size="256Mi")
with running(service, "0.36.0", folder, INSTANT=1) as vllm:
    vllm.server.complete(prompt, 1)
"""

from __future__ import annotations

import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.cluster.pods import code_archive
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.host.on_host import host_spec
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.service import Service
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import RequestError, Server
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor.groups import CODE
from ansible_collections.kvtier.offload.plugins.module_utils._workflows.benchmark.run import widest_service

from . import models

ROOT = Path(__file__).resolve().parents[2]
PLUGIN = ROOT / ".tools/nogpu"
RELEASES = sorted(path.stem.removeprefix("vllm-") for path in ROOT.glob("locks/vllm-*.txt"))
_PATIENCE_SECONDS = 600


def program(release: str, name: str = "vllm") -> Path:
    return ROOT / f".tools/vllm-{release}/bin/{name}"


def environment(service: Service, **knobs: object) -> dict[str, str]:
    """`knobs` are the plugin's, less their NOGPU_."""
    own = {f"NOGPU_{name}": str(value) for name, value in knobs.items()}
    # vLLM warns of each VLLM_ variable that it does not know, such as make's.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VLLM_")}
    fixed = {"PYTHONPATH": f"{CODE}:{PLUGIN}", "PYTHONDONTWRITEBYTECODE": "", "HF_HUB_OFFLINE": "1"}
    # So that its caches can be reset.
    fixed["VLLM_SERVER_DEV_MODE"] = "1"
    return {**inherited, **service.environment(CODE), **own, **fixed}


def tiny_service(release: str, config: Mapping[str, Any], folder: Path, **settings: object) -> Service:
    """With its model in `folder` and, unless `tiers` says otherwise, one stock tier too."""
    (folder / "tier").mkdir(parents=True, exist_ok=True)
    given = {
        "vllm_version": release,
        "model": str(models.write(config, folder / "model")),
        "cpu_size": "64Mi",
        "file_tier": "stock",
        "tiers": [{"name": "nvme", "path": str(folder / "tier")}],
        "vllm_args": "--skip-tokenizer-init --load-format dummy",
        **settings,
    }
    resolved = resolve({f"kvtier_{name}": value for name, value in given.items()}, "localhost", True)
    return widest_service(resolved)


@dataclass(frozen=True)
class Vllm:
    service: Service
    server: Server
    process: subprocess.Popen[bytes]
    log_path: Path

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def files(self) -> list[Path]:
        """The whole files of all its tiers."""
        return sorted(path for tier in self.service.tiers for path in Path(str(tier.path)).rglob("*.bin"))

    def wait_for(self, what: str, is_so: Callable[[], object], seconds: float = _PATIENCE_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not is_so():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"vLLM never came to {what}. Its log ends:\n{self.log()[-8000:]}")
            time.sleep(0.1)

    def is_healthy(self) -> bool:
        try:
            self.server.get("/health")
        except RequestError:
            return False
        return True

    def _shared_memory(self) -> set[Path]:
        """What its processes have mapped, and a CPU tier that one of them made before it died."""
        made = re.findall(r"Created mmap file /dev/shm/(\S+)", self.log())
        paths = {path for name in made for path in Path("/dev/shm").glob(f"{name}*")}
        for maps in Path("/proc").glob("[0-9]*/maps"):
            with suppress(OSError):
                if os.getpgid(int(maps.parent.name)) == self.process.pid:
                    paths.update(map(Path, re.findall(r" (/dev/shm/\S+)$", maps.read_text(), re.MULTILINE)))
        return paths

    def stop(self) -> None:
        # vLLM's own shutdown kills its workers, and leaves their message queues behind.
        shared = self._shared_memory()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        # It leads a group of its own, which holds its engine and its workers.
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for path in shared:
            path.unlink(missing_ok=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(service: Service, release: str, folder: Path, **knobs: object) -> Iterator[Vllm]:
    """A healthy server, which logs to server.log in `folder`."""
    installed = {"command": [str(program(release))], "version": release, "machine": "test"}
    (command,) = host_spec(service, installed, "127.0.0.1", 0)["commands"]
    (folder / CODE).write_bytes(code_archive())
    with started(service, command, environment(service, **knobs), folder) as vllm:
        yield vllm


@contextmanager
def started(service: Service, command: list[str], variables: Mapping[str, str], folder: Path) -> Iterator[Vllm]:
    port = _free_port()
    with (folder / "server.log").open("wb") as log:
        process = subprocess.Popen(
            # With pdeathsig, the server also ends if its caller is killed.
            ["setpriv", "--pdeathsig", "TERM", *command, "--host", "127.0.0.1", "--port", str(port)],
            env=variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    vllm = Vllm(service, Server(f"http://127.0.0.1:{port}", service.served_name, timeout=120), process, Path(log.name))
    try:
        vllm.wait_for("be healthy", vllm.is_healthy)
        yield vllm
    finally:
        vllm.stop()
