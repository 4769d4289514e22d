"""What vLLM's log says."""

from __future__ import annotations

import re
from typing import Any

_SECRETS = re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=Bearer )[\w.~+/=-]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
_AT_START = {
    "gpu_tokens": r"GPU KV cache size: ([\d,]+) tokens",
    "cpu_gigabytes": r"Created mmap file \S+ \(([\d.]+) GB\)",
    "cpu_blocks": r"primary tier \(\w+, (\d+) blocks\)",
    "file_tiers": r"and (\d+) secondary tier",
}
_TROUBLES = {
    "io_errors": "block I/O failed",
    "stores_put_off": "cannot store blocks",
    "unpinned": "cudaHostRegister failed",
}
_KEPT_CHARACTERS = 2**21


def scrub(log: str) -> str:
    return _SECRETS.sub("(removed)", log)


def shortened(log: str) -> str:
    if len(log) <= 2 * _KEPT_CHARACTERS:
        return log
    left_out = len(log) - 2 * _KEPT_CHARACTERS
    return f"{log[:_KEPT_CHARACTERS]}\n[{left_out:,} characters left out]\n{log[-_KEPT_CHARACTERS:]}"


def last_words(log: str) -> str:
    """The engine's own error comes before the API server's, which only says that the engine died."""
    lines = log.strip().splitlines() or ["nothing"]
    errors = [line for line in lines if re.search(r"\b\w*(Error|Exception): |error: ", line)]
    cause = next((line for line in reversed(errors) if "See root cause above" not in line), lines[-1])
    if "Bad address" in cause:
        cause += " (/dev/shm is too small for the CPU tier)"
    return f"Its log says: {cause[-400:].rstrip('.')}"


def configuration(log: str) -> dict[str, Any]:
    found = {name: re.search(pattern, log) for name, pattern in _AT_START.items()}
    return {name: match and float(match[1].replace(",", "")) for name, match in found.items()}


def troubles(log: str) -> dict[str, int]:
    return {name: log.count(text) for name, text in _TROUBLES.items()}
