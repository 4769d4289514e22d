"""One alert, with its first steps. docs/operating.md has the runbooks."""

from __future__ import annotations

from typing import NamedTuple


class Alert(NamedTuple):
    name: str
    severity: str
    lasting: str
    query: str
    summary: str
    runbook: str
