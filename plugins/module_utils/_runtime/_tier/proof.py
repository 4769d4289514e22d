"""Shows that a running server stores to an evicting tier, and restores from it.

A server restores only what it does not hold, and a service has no endpoint that empties its caches. But one prompt
under two cache salts has the same KV under two sets of keys. So the prompt is sent twice, and for the second the tier
reads the files of the first. It does that only for a request with a token that was put beside its status file.
"""

from __future__ import annotations

import json
import secrets
import ssl
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..client.server import Server, token_ids
from ..common.errors import UserError
from ..common.podlog import report
from .status import Status

_PARAMETER = "tier_proof"


def _token_file(status: str) -> Path:
    return Path(f"{status}.proof")


class Aliases:
    """The tier's half."""

    def __init__(self, status: str) -> None:
        self._file, self._token = _token_file(status), ""
        self._keys: dict[str, dict[bytes, None]] = {}
        self._aliases: dict[bytes, bytes] = {}

    def of(self, key: bytes) -> bytes:
        return self._aliases.get(key, key)

    def see(self, parameters: Mapping[str, Any] | None, request: str, keys: Callable[[], Iterable[bytes]]) -> None:
        """`keys` gives some or all of a request's, in an order that is the same for each request."""
        if not parameters or not (token := parameters.get(_PARAMETER)):
            return
        with suppress(OSError):
            if token == self._file.read_text():
                if token != self._token:
                    self._token, self._keys, self._aliases = token, {}, {}
                self._keys.setdefault(request, {}).update(dict.fromkeys(keys()))
                self._aliases.update(zip(self._keys[request], next(iter(self._keys.values()), {})))


def _cached_tokens(server: Server, prompt: list[int], token: str) -> int:
    usage = server.complete(prompt, 1, cache_salt=secrets.token_hex(16), kv_transfer_params={_PARAMETER: token}).usage
    if not usage:
        raise UserError("the server cut its answer short. Its log says why.")
    return int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0)


def _obstacle(before: Status, now: Status) -> str | None:
    if now.evicted_at and not now.limit_bytes and not now.error:
        return "Its volume has too little room. Free some, or set a kvtier_retention_size that fits"
    if any(now.counts.get(name, 0) > before.counts.get(name, 0) for name in ("io_errors", "damaged")):
        return "Its files cannot be written, or read back. See `block I/O failed` in the server's log"
    return None


def prove(job_spec: Mapping[str, Any], api_key: str | None = None) -> dict[str, Any]:
    """The job spec has the server's `url` on this machine, the tier's `status` file, and the size of the prompt."""
    # The certificate is for the service's name.
    tls = ssl.create_default_context()
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    server = Server(job_spec["url"], job_spec["model"], tls, token=api_key, timeout=job_spec["seconds"])
    prompt, file = token_ids("proof", job_spec["tokens"], job_spec["vocabulary"]), _token_file(job_spec["status"])
    token, deadline, pause = secrets.token_hex(16), time.monotonic() + job_spec["seconds"], 0.1
    before = Status.read(job_spec["status"])
    try:
        file.write_text(token)
        # The first stores. Each further one can find nothing but those files, once they are written.
        while not _cached_tokens(server, prompt, token):
            status = Status.read(job_spec["status"])
            if (cause := _obstacle(before, status)) or time.monotonic() > deadline:
                cause = cause or (f"Eviction fails: {status.error}" if status.error else "See the server's log")
                raise UserError(f"tier {job_spec['tier']} did not restore what it was given. {cause}.")
            time.sleep(pause := min(2 * pause, 3))
    finally:
        file.unlink(missing_ok=True)
    return {}


if __name__ == "__main__":
    raise SystemExit(report(lambda: prove(json.loads(sys.argv[1]))))
