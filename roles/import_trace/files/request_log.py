"""Makes vLLM log the requests that generate text, for import_trace. The log holds users' prompts and answers.

    KVTIER_LOG_DIR=/logs PYTHONPATH=FOLDER_OF_THIS_FILE vllm serve MODEL --middleware request_log.RequestLog

Each process writes a file of its own, for its user alone, and stops at KVTIER_LOG_GIB (10). Headers are never logged.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

PATHS = ("/v1/chat/completions", "/v1/completions", "/v1/messages", "/v1/responses")
# Past this the disk is not keeping up, and records would pile up in the server's memory.
MAX_UNWRITTEN_BYTES = 2**28
logger = logging.getLogger("vllm.request_log")


class RequestLog:
    """ASGI middleware. It passes every message on at once, and no fault of the log's fails or delays a request."""

    def __init__(self, app):
        self.app = app
        self.unwritten = 0
        self.stopped = False
        self.writer = ThreadPoolExecutor(max_workers=1)
        try:
            self.room = float(os.environ.get("KVTIER_LOG_GIB") or 10) * 2**30
            # An empty name would put users' prompts in the server's working folder.
            if not os.environ.get("KVTIER_LOG_DIR"):
                raise OSError("it is not set")
            self.file = tempfile.mkstemp(".jsonl", "requests-", os.environ["KVTIER_LOG_DIR"])[0]
        except ValueError:
            self.stop("KVTIER_LOG_GIB must be a number with no unit")
        except OSError as error:
            self.stop(f"KVTIER_LOG_DIR must name a writable folder ({error})")

    def stop(self, why):
        if not self.stopped:
            logger.warning("The request log has stopped: %s", why)
        self.stopped = True

    def write(self, began, seconds, request, response):
        try:
            body = json.loads(request)
        except ValueError:
            return
        record = {
            "timestamp": began,
            "duration": seconds,
            "request": body,
            "response": response.decode(errors="replace"),
        }
        line = json.dumps(record).encode() + b"\n"
        self.room -= len(line)
        if self.room < 0:
            self.stop("it has reached KVTIER_LOG_GIB")
            return
        try:
            end = os.lseek(self.file, 0, os.SEEK_END)
            if os.write(self.file, line) < len(line):
                os.ftruncate(self.file, end)
                self.stop("its disk is full")
        except OSError as error:
            self.stop(error.strerror)

    def keep(self, began, request, response):
        size = len(request) + len(response)
        if self.unwritten + size > MAX_UNWRITTEN_BYTES:
            self.stop("its disk is too slow")
            return

        def written(_future):
            self.unwritten -= size

        self.unwritten += size
        loop = asyncio.get_running_loop()
        task = loop.run_in_executor(self.writer, self.write, began, time.time() - began, request, response)
        task.add_done_callback(written)

    async def __call__(self, scope, receive, send):
        if self.stopped or scope.get("method") != "POST" or not scope["path"].endswith(PATHS):
            await self.app(scope, receive, send)
            return
        began, status, request, response = time.time(), None, bytearray(), bytearray()

        async def receive_and_copy():
            message = await receive()
            request.extend(message.get("body", b""))
            return message

        async def send_and_copy(message):
            nonlocal status
            status = message.get("status", status)
            response.extend(message.get("body", b""))
            await send(message)

        try:
            await self.app(scope, receive_and_copy, send_and_copy)
        finally:
            if status == 200:
                self.keep(began, request, response)
