"""Real Prometheus, on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import pytest

from support import save

needs_prometheus = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Debian's package prometheus")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def _is_ready(url):
    with suppress(OSError), urlopen(f"{url}/-/ready", timeout=10):
        return True
    return False


@contextmanager
def prometheus(folder, scrape_configs=()):
    """Its URL. It keeps its samples in `folder`/data."""
    save(folder / "config.yml", {"global": {"scrape_interval": "1s"}, "scrape_configs": scrape_configs})
    address, deadline = free_address(), time.monotonic() + 240
    options = ["--config.file=config.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(["prometheus", *options, "--log.level=warn"], cwd=folder) as process:
        try:
            while not _is_ready(f"http://{address}"):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield f"http://{address}"
        finally:
            process.terminate()
