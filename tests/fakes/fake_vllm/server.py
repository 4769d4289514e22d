"""The routes."""

from __future__ import annotations

import argparse
import json
import os
import ssl
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import ThreadingTCPServer

from fake_vllm import VERSION, completions
from fake_vllm.caches import GPU_BLOCK_TOKENS, Caches

KEY = os.environ.get("VLLM_API_KEY")
CRASHES = os.environ.get("FAKE_VLLM_CRASH_IF", "") in " ".join(sys.argv)
CRASH_AFTER = float(os.environ.get("FAKE_VLLM_CRASH_AFTER", "inf") if CRASHES else "inf")


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, arguments: argparse.Namespace, caches: Caches) -> None:
        super().__init__((arguments.host, arguments.port), Handler)
        self.arguments, self.caches, self.accepted = arguments, caches, count()
        self.running: set[Handler] = set()
        if arguments.ssl_certfile:
            identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            identity.load_cert_chain(arguments.ssl_certfile, arguments.ssl_keyfile)
            self.socket = identity.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.running and time.monotonic() < deadline:
            time.sleep(0.1)

    def metrics(self) -> str:
        config = {
            "block_size": GPU_BLOCK_TOKENS,
            "cache_dtype": "auto",
            "enable_prefix_caching": self.arguments.enable_prefix_caching,
            "gpu_memory_utilization": self.arguments.gpu_memory_utilization,
            "kv_cache_size_tokens": self.caches.gpu_tokens,
        }
        labels = ",".join(f'{name}="{value}"' for name, value in config.items())
        lines = [
            *(f'prompt_tokens_by_source_total{{source="{name}"}} {n}' for name, n in self.caches.sources.items()),
            "num_preemptions_total 0",
            f"cache_config_info{{{labels}}} 1",
        ]
        return "".join(f"vllm:{line}\n" for line in lines)


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Server

    def handle(self) -> None:
        # Clients may leave at any time.
        with suppress(OSError):
            super().handle()

    def log_message(self, *_parts: object) -> None:
        pass

    def reply(self, status: int, content: object = "") -> None:
        body = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def route(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        arguments, caches = self.server.arguments, self.server.caches
        path, _mark, query = self.path.partition("?")
        pages = {
            "/health": "",
            "/version": {"version": VERSION},
            "/metrics": self.server.metrics(),
            "/v1/models": {"data": [{"id": arguments.served_model_name[0], "max_model_len": arguments.max_model_len}]},
        }
        if KEY and path.startswith("/v1") and self.headers["Authorization"] != f"Bearer {KEY}":
            self.reply(401)
        elif path in pages:
            self.reply(200, pages[path])
        elif path in ("/v1/completions", "/v1/chat/completions"):
            self.server.running.add(self)
            try:
                self.complete(json.loads(body))
            finally:
                self.server.running.discard(self)
        elif path == "/reset_prefix_cache" and os.environ.get("VLLM_SERVER_DEV_MODE") == "1":
            caches.gpu.clear()
            if query == "reset_external=true":
                caches.cpu.clear()
            self.reply(200)
        else:
            self.reply(404)

    do_GET = do_POST = route

    def complete(self, body: completions.Json) -> None:
        if next(self.server.accepted) >= CRASH_AFTER or body.get("user", "") == os.environ.get("FAKE_VLLM_CRASH_ON"):
            print("RuntimeError: the crash that FAKE_VLLM_CRASH_AFTER asked for")
            os._exit(1)
        if body.get("model") not in (None, *self.server.arguments.served_model_name):
            self.reply(404)
            return
        try:
            chunks = completions.chunks(body, self.server.caches)
        except OSError as error:
            # As in 0.24.0, the request hangs until its client leaves.
            print(f"block I/O failed: {error}")
            self.rfile.read()
            return
        if not body.get("stream"):
            *pieces, closing = chunks
            self.reply(200, {**closing, "choices": [{"text": "".join(each["choices"][0]["text"] for each in pieces)}]})
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.send_piece(f"data: {json.dumps(chunk)}\n\n")
        self.send_piece("data: [DONE]\n\n")
        self.send_piece("")

    def send_piece(self, text: str) -> None:
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
