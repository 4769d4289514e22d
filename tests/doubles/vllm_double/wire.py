"""Just enough HTTP/1.1 on asyncio's streams: the standard library has no asynchronous server."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import parse_qsl, urlsplit


def compact(document: object) -> str:
    return json.dumps(document, separators=(",", ":"))


class Exchange:
    """One request, and the means to answer it."""

    def __init__(self, head: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.request_line, *lines = head.strip().split("\r\n")
        self.method, target, _version = self.request_line.split(" ")
        self.path, self.query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        self.headers = {name.lower(): value.strip() for name, _unused, value in (line.partition(":") for line in lines)}
        self.body = b""
        self.on_status: Callable[[HTTPStatus], None] = lambda _unused: None

    async def read_body(self) -> None:
        if self.headers.get("expect") == "100-continue":
            self.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self.headers.get("transfer-encoding") != "chunked":
            self.body = await self.reader.readexactly(int(self.headers.get("content-length", 0)))
            return
        while size := int(await self.reader.readline(), 16):
            self.body += (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()

    def is_abandoned(self) -> bool:
        return self.reader.at_eof() or self.writer.is_closing()

    def head(self, status: int, content_type: str | None, framing: str) -> bytes:
        self.on_status(HTTPStatus(status))
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", "server: uvicorn", framing]
        if content_type:
            lines.append(f"content-type: {content_type}")
        return "\r\n".join([*lines, "", ""]).encode()

    def reply(self, status: int, text: str = "", content_type: str | None = None) -> None:
        body = text.encode()
        self.writer.write(self.head(status, content_type, f"content-length: {len(body)}") + body)

    def reply_json(self, status: int, document: object) -> None:
        self.reply(status, compact(document), "application/json")

    def start_events(self) -> None:
        self.writer.write(self.head(200, "text/event-stream; charset=utf-8", "transfer-encoding: chunked"))

    def event(self, document: object) -> None:
        self.chunk(f"data: {compact(document)}\n\n".encode())

    def end_events(self) -> None:
        self.chunk(b"data: [DONE]\n\n")
        self.chunk(b"")

    def chunk(self, data: bytes) -> None:
        if not self.writer.is_closing():
            self.writer.write(b"%x\r\n%b\r\n" % (len(data), data))


async def converse(
    answer: Callable[[Exchange], Awaitable[None]], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                exchange = Exchange((await reader.readuntil(b"\r\n\r\n")).decode("latin-1"), reader, writer)
                await exchange.read_body()
                await answer(exchange)
                await writer.drain()
                if exchange.headers.get("connection", "").lower() == "close":
                    return
    finally:
        writer.close()
