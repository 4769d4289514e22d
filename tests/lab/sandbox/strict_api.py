"""The API server's front door: asks for strict field validation on every write, and lists the writes.

Unless the client asks, the API server drops an unknown field with a mere warning, and kubernetes.core does not ask.
"""

from __future__ import annotations

import asyncio
import re
import ssl
import sys
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path

from lab.layout import API_SERVER_PORT, STRICT_API_PORT, Scratch

CHUNK_BYTES = 2**16


def strict(method: str, target: str) -> str:
    if method not in ("POST", "PUT", "PATCH") or "fieldValidation=" in target or "/proxy" in target:
        return target
    return f"{target}{'&' if '?' in target else '?'}fieldValidation=Strict"


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(CHUNK_BYTES):
        sink.write(data)
        await sink.drain()


async def forward_requests(client: asyncio.StreamReader, server: asyncio.StreamWriter, writes: Path) -> None:
    while True:
        method, target, rest = (await client.readuntil(b"\r\n\r\n")).decode("latin-1").split(" ", 2)
        if method not in ("GET", "HEAD"):
            with writes.open("a") as log:
                print(method, target, file=log)
        server.write(f"{method} {strict(method, target)} {rest}".encode("latin-1"))
        if re.search(r"(?im)^upgrade:", rest):
            await copy(client, server)
        elif length := re.search(r"(?im)^content-length: *(\d+)", rest):
            server.write(await client.readexactly(int(length[1])))
        elif re.search(r"(?im)^transfer-encoding: *chunked", rest):
            await forward_chunks(client, server)
        await server.drain()


async def forward_chunks(client: asyncio.StreamReader, server: asyncio.StreamWriter) -> None:
    size = None
    while size != 0:
        size_line = await client.readuntil(b"\r\n")
        size = int(size_line, 16)
        server.write(size_line + await client.readexactly(size + len(b"\r\n")))


async def serve(scratch: Scratch) -> None:
    trust = ssl.create_default_context(cafile=scratch.certificate)
    identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    identity.load_cert_chain(scratch.certificate, scratch.key)
    scratch.writes.touch()

    async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", API_SERVER_PORT, ssl=trust)

        async def until_closed(direction: Awaitable[None]) -> None:
            with suppress(OSError, asyncio.IncompleteReadError):
                await direction
            to_client.close()
            to_server.close()

        await asyncio.gather(
            until_closed(forward_requests(from_client, to_server, scratch.writes)),
            until_closed(copy(from_server, to_client)),
        )

    server = await asyncio.start_server(relay, "127.0.0.1", STRICT_API_PORT, ssl=identity)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(Scratch(Path(sys.argv[1]))))
