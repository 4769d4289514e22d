"""Start-up and shutdown."""

from __future__ import annotations

import argparse
import asyncio
import os
import signal
import socket
import ssl
import sys
import time
import traceback
from functools import partial

from vllm_double import VERSION, gpus, log, wire
from vllm_double.arguments import non_default, parse
from vllm_double.engine import Engine
from vllm_double.metrics import Metrics
from vllm_double.model import Model
from vllm_double.offload import Offload
from vllm_double.server import Server


def build_engine(arguments: argparse.Namespace) -> Engine:
    started = time.time()
    model = Model(arguments)
    log.api(
        "scheduler.py:252",
        f"Chunked prefill is enabled with max_num_batched_tokens={arguments.max_num_batched_tokens or 8192}.",
    )
    log.core(
        "core.py:114",
        f"Initializing a V1 LLM engine (v{VERSION}) with config: model={model.name!r}, revision={arguments.revision}, "
        f"max_seq_len={model.max_tokens}, tensor_parallel_size={model.ranks}, kv_cache_dtype={model.kv_dtype}",
    )
    gpus.take(model.ranks, arguments.gpu_memory_utilization)
    time.sleep(float(os.environ.get("VLLM_DOUBLE_START_SECONDS", "0")))
    gpu_blocks = model.gpu_blocks(arguments)
    config = arguments.kv_transfer_config
    offload = Offload(config, model) if config and config.kv_connector else None
    engine = Engine(model, gpu_blocks, offload, Metrics(arguments, model, gpu_blocks, started))
    engine.caches_prefixes = arguments.enable_prefix_caching is not False
    engine.max_running = arguments.max_num_seqs or engine.max_running
    return engine


async def serve(arguments: argparse.Namespace) -> None:
    log.api("api_utils.py:339", f"vLLM double, version {VERSION}")
    log.api("api_utils.py:273", f"non-default args: {non_default(arguments)}")
    # vLLM takes its port first, and listens only when the engine is up.
    host = arguments.host or "0.0.0.0"
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((host, arguments.port))
    identity = None
    if arguments.ssl_certfile:
        identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        identity.load_cert_chain(arguments.ssl_certfile, arguments.ssl_keyfile)

    engine = build_engine(arguments)

    def shut_down() -> None:
        log.line("INFO:     Shutting down")
        if engine.offload:
            engine.offload.close()
        log.line("INFO:     Application shutdown complete.")
        os._exit(0)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, shut_down)
    answer = partial(wire.converse, Server(arguments, engine).answer)
    await asyncio.start_server(answer, sock=listener, ssl=identity, backlog=2048)
    address = f"{'https' if identity else 'http'}://{host}:{listener.getsockname()[1]}"
    log.api("api_server.py:581", f"Starting vLLM server on {address}")
    log.line("INFO:     Application startup complete.")
    await engine.run()


def main() -> int:
    arguments = parse(sys.argv[1:])
    # A container's first process ignores the signals that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    try:
        asyncio.run(serve(arguments))
    except Exception:
        for line in ["EngineCore failed to start.", *traceback.format_exc().splitlines()]:
            log.core("core.py:1195", line, "ERROR")
        log.line("RuntimeError: Engine core initialization failed. See root cause above.")
    return 1
