"""What vLLM's log says."""

from __future__ import annotations

import re
from typing import Any

from ..._runtime._tier.budget import SKIPPING
from ..._runtime.common.releases import Release

_SECRETS = re.compile(r"\bhf_[A-Za-z0-9]{20,}|(?<=Bearer )[\w.~+/=-]+|(?<=://)[^/\s:@]+:[^/\s@]+(?=@)")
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
    if "memfd_create" in cause:
        cause += " (a large CPU tier needs a Python that has it: install vLLM with the distribution's, not conda's)"
    return f"Its log says: {cause[-400:].rstrip('.')}"


def build(log: str) -> str | None:
    """The version that the engine gave when it last started."""
    return next(reversed(re.findall(r"Initializing a V\d+ LLM engine \(v([\w.+-]+)\)", log)), None)


def configuration(log: str, release: Release) -> dict[str, Any]:
    """None for what the log does not show."""
    patterns = {
        "gpu_tokens": release.log_gpu_tokens,
        "cpu_gigabytes": release.log_cpu_gigabytes,
        "cpu_blocks": release.log_cpu_blocks,
        "file_tiers": release.log_file_tiers,
    }
    found = {name: re.search(pattern, log) for name, pattern in patterns.items()}
    return {name: match and float(match[1].replace(",", "")) for name, match in found.items()}


def troubles(log: str, release: Release) -> dict[str, int]:
    """An unknown release may word these otherwise, so there every error is counted too."""
    patterns = {
        "io_errors": release.log_io_errors,
        "stores_put_off": release.log_stores_put_off,
        "unpinned": release.log_unpinned,
        **({"stores_skipped": SKIPPING} if SKIPPING in log else {}),
        **({} if release.is_known else {"any_errors": r"\bERROR \d"}),
    }
    return {name: len(re.findall(pattern, log)) for name, pattern in patterns.items()}
