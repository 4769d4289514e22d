"""Reads a page from vLLM or Prometheus."""

from __future__ import annotations

import ssl
from dataclasses import dataclass, field
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPSHandler, Request, build_opener

from ..._runtime.common.errors import UserError

_MAX_BYTES = 2**28


class StatusError(UserError):
    """The server answered, but not with the page."""


@dataclass(frozen=True)
class Client:
    token: str | None = field(default=None, repr=False)
    authority: str | None = None
    # Where the token comes from, for messages.
    variable: str = "KVTIER_METRICS_TOKEN"

    def get(self, url: str, timeout: float = 10, **query: object) -> str:
        try:
            context = ssl.create_default_context(cafile=self.authority)
        except OSError:
            raise UserError(
                f"kvtier_metrics_ca, {self.authority}, is not a readable PEM certificate. Check it."
            ) from None
        try:
            request = Request(f"{url}?{urlencode(query)}" if query else url)
            if self.token:
                # It does not follow a redirect to another server.
                request.add_unredirected_header("Authorization", f"Bearer {self.token.strip()}")
            with build_opener(HTTPSHandler(context=context)).open(request, timeout=timeout) as response:
                content: bytes = response.read(_MAX_BYTES)
        except HTTPError as error:
            fixes = dict.fromkeys((401, 403), f"Put a token in {self.variable}.")
            fixes[422] = "Ask for fewer series, with kvtier_metrics_labels."
            usual = "Check the server, and try again." if error.code >= 500 else "Check the URL."
            raise StatusError(f"{url} answered with status {error.code}. {fixes.get(error.code, usual)}") from None
        except OSError as error:
            raise UserError(
                f"cannot read {url}: {getattr(error, 'reason', error)}. Check the address, or set kvtier_metrics_ca "
                "for a private authority."
            ) from None
        except (ValueError, HTTPException) as error:  # Its message may quote the token.
            raise UserError(f"cannot read {url} ({type(error).__name__}). Check the URL and the token.") from None
        if len(content) == _MAX_BYTES:
            raise UserError(f"{url} sends over 256 MiB. Check the URL, or narrow it with kvtier_metrics_labels.")
        return content.decode(errors="replace")
