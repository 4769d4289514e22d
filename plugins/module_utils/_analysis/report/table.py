"""The plans as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from ..._inputs.typed import plain
from ..plans.figures import Plan

_FIRST = ("model", "gpu", "gpus", "tensor_parallel", "replicas", "kv_cache_dtype", "arm", "cpu_bytes", "storage_bytes")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@") else value


def _row(plan: Plan) -> dict[str, object]:
    found = plain(plan)
    del found["nodes"]
    found["capacity_low"], found["capacity_high"] = found.pop("capacity_range")
    for group in ("costs", "to_buy"):
        found |= {f"{group}_{name}": value for name, value in found.pop(group).items()}
    return {name: _cell(found[name]) for name in (*_FIRST, *found)}


def plans_csv(plans: Sequence[Plan]) -> str:
    rows, text = list(map(_row, plans)), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
