"""What a check has to say."""

from __future__ import annotations

from typing import NamedTuple


class Finding(NamedTuple):
    cause: str
    fix: str
    # A warning stops nothing.
    is_problem: bool = True

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}."


def warning(cause: str, fix: str) -> Finding:
    return Finding(cause, fix, is_problem=False)
