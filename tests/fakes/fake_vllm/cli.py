"""The command line, and the lines of the start-up log that the collection reads."""

from __future__ import annotations

import argparse
import json
import os
import signal
import sys
import uuid
from pathlib import Path

from fake_vllm import VERSION
from fake_vllm.caches import Caches
from fake_vllm.server import Server

# The collection and KServe pass these too.
IGNORED = ("--revision", "--disable-access-log-for-endpoints")
IGNORED_SWITCHES = ("--enable-prompt-tokens-details", "--enable-ssl-refresh")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="vllm")
    parser.add_argument("--version", action="version", version=VERSION)
    serve = parser.add_subparsers(required=True, dest="command").add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--served-model-name", nargs="+", default=["model"])
    serve.add_argument("--host", default="0.0.0.0")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--max-model-len", type=int, default=8192)
    serve.add_argument("--tensor-parallel-size", type=int, default=1)
    serve.add_argument("--gpu-memory-utilization", type=float, default=0.92)
    serve.add_argument("--num-gpu-blocks-override", type=int, default=2**16)
    serve.add_argument("--shutdown-timeout", type=float, default=0)
    serve.add_argument("--kv-transfer-config", type=json.loads, default={})
    for flag in ("--ssl-certfile", "--ssl-keyfile", *IGNORED):
        serve.add_argument(flag)
    for flag in ("--enable-prefix-caching", *IGNORED_SWITCHES):
        serve.add_argument(flag, action="store_true")
    return parser.parse_args()


def cpu_tier_file() -> Path:
    """Named anew at each start, and removed only by a clean exit. It is made only where a test gives it a folder."""
    name = f"vllm_offload_{uuid.uuid4()}.mmap"
    if not (folder := os.environ.get("FAKE_VLLM_SHM")):
        return Path("/dev/shm", name)
    # A real tier takes most of its /dev/shm.
    if any(Path(folder).glob("vllm_offload_*")):
        sys.exit("OSError: [Errno 14] Bad address")
    path = Path(folder, name)
    path.touch()
    return path


def main() -> None:
    arguments = parse()
    # A container's first process ignores the signals that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    sys.stdout.reconfigure(line_buffering=True)
    print(f"Initializing a V1 LLM engine (v{VERSION}) with config: {sys.argv[2:]}")
    caches = Caches(arguments)
    print(f"GPU KV cache size: {caches.gpu_tokens:,} tokens")
    tier_file = cpu_tier_file() if caches.cpu.slots else None
    if slots := caches.cpu.slots:
        print(f"Created mmap file {tier_file} ({slots * caches.file_bytes / 1e9:.2f} GB)")
        print(
            f"Created TieringOffloadingManager with primary tier (lru, {slots} blocks) "
            f"and {len(caches.tiers)} secondary tier(s)"
        )
    with Server(arguments, caches) as server:

        def exit_cleanly(*_: object) -> None:
            server.drain(arguments.shutdown_timeout)
            if tier_file:
                tier_file.unlink(missing_ok=True)
            os._exit(0)

        signal.signal(signal.SIGTERM, exit_cleanly)
        print(f"Starting vLLM server on port {server.server_address[1]}")
        server.serve_forever()
