"""The routes."""

from __future__ import annotations

import argparse
import json
import os
import secrets
import sys
import time
from http import HTTPStatus
from typing import NoReturn

from vllm_double import VERSION, log
from vllm_double.completions import Chat, Completion, RefusalError
from vllm_double.engine import Engine
from vllm_double.wire import Exchange


def die(cause: str) -> NoReturn:
    """Ends without cleaning up, as a crash does."""
    log.core("core.py:1197", "EngineCore encountered a fatal error.", "ERROR")
    log.core("core.py:1197", cause, "ERROR")
    log.api("async_llm.py:704", "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.", "ERROR")
    os._exit(1)


class Server:
    def __init__(self, arguments: argparse.Namespace, engine: Engine) -> None:
        self.arguments, self.engine = arguments, engine
        self.names = arguments.served_model_name or [arguments.model]
        self.keys = arguments.api_key or list(filter(None, [os.environ.get("VLLM_API_KEY")]))
        self.requests_left = float("inf")
        if "VLLM_DOUBLE_CRASH_AFTER" in os.environ and os.environ.get("VLLM_DOUBLE_CRASH_IF", "") in " ".join(sys.argv):
            self.requests_left = int(os.environ["VLLM_DOUBLE_CRASH_AFTER"])
        self.routes = {
            "/health": ("GET", self.health),
            "/version": ("GET", self.version),
            "/metrics": ("GET", self.metrics),
            "/v1/models": ("GET", self.models),
            "/v1/completions": ("POST", lambda exchange: self.generate(Completion, exchange)),
            "/v1/chat/completions": ("POST", lambda exchange: self.generate(Chat, exchange)),
        }
        if os.environ.get("VLLM_SERVER_DEV_MODE") == "1":
            self.routes["/reset_prefix_cache"] = ("POST", self.reset)
            warning = "SECURITY WARNING: Development endpoints are enabled! This should NOT be used in production!"
            log.api("__init__.py:36", warning, "WARNING")

    async def answer(self, exchange: Exchange) -> None:
        exchange.on_status = lambda status: self.log_access(exchange, status)
        method, route = self.routes.get(exchange.path, (None, None))
        has_key = exchange.headers.get("authorization") in [f"Bearer {key}" for key in self.keys]
        if self.keys and exchange.path.startswith("/v1") and not has_key:
            exchange.reply_json(401, {"error": "Unauthorized"})
        elif not route:
            exchange.reply_json(404, {"detail": "Not Found"})
        elif method != exchange.method:
            exchange.reply_json(405, {"detail": "Method Not Allowed"})
        else:
            try:
                await route(exchange)
            except RefusalError as refusal:
                exchange.reply_json(refusal.code, refusal.document)

    def log_access(self, exchange: Exchange, status: HTTPStatus) -> None:
        unlogged = (self.arguments.disable_access_log_for_endpoints or "").split(",")
        if not self.arguments.disable_uvicorn_access_log and exchange.path not in unlogged:
            host, port = exchange.writer.get_extra_info("peername")[:2]
            log.line(f'INFO:     {host}:{port} - "{exchange.request_line}" {status.value} {status.phrase}')

    async def health(self, exchange: Exchange) -> None:
        exchange.reply(200)

    async def version(self, exchange: Exchange) -> None:
        exchange.reply_json(200, {"version": VERSION})

    async def metrics(self, exchange: Exchange) -> None:
        exchange.reply(200, self.engine.metrics.text(), "text/plain; version=0.0.4; charset=utf-8")

    async def reset(self, exchange: Exchange) -> None:
        await self.engine.reset(exchange.query.get("reset_external", "").lower() in ("true", "1"))
        exchange.reply(200)

    async def models(self, exchange: Exchange) -> None:
        model, now = self.engine.model, int(time.time())
        permission = {
            "id": f"modelperm-{secrets.token_hex(8)}",
            "object": "model_permission",
            "created": now,
            **dict.fromkeys(["allow_create_engine", "allow_search_indices", "allow_fine_tuning", "is_blocking"], False),
            **dict.fromkeys(["allow_sampling", "allow_logprobs", "allow_view"], True),
            "organization": "*",
            "group": None,
        }
        card = {"object": "model", "created": now, "owned_by": "vllm", "root": model.name, "parent": None}
        card |= {"max_model_len": model.max_tokens, "permission": [permission]}
        exchange.reply_json(200, {"object": "list", "data": [{"id": name, **card} for name in self.names]})

    async def generate(self, kind: type[Completion], exchange: Exchange) -> None:
        model = self.engine.model
        try:
            body = json.loads(exchange.body)
            if body.get("model") not in (None, *self.names):
                raise RefusalError(f"The model `{body['model']}` does not exist.", "model", 404)
            completion = kind(exchange, body, model, self.names[0], self.arguments.enable_prompt_tokens_details)
            completion.logprobs([])  # Refuses now what would fail in the middle of a stream.
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise RefusalError(f"1 validation error: {error!r}") from None
        if max(completion.request.prompt) >= model.vocabulary:
            die("torch.AcceleratorError: CUDA error: device-side assert triggered")
        if not self.requests_left:
            die("RuntimeError: the crash that VLLM_DOUBLE_CRASH_AFTER asked for")
        self.requests_left -= 1
        self.engine.submit(completion.request)
        await completion.answer()
