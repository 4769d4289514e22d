"""The JSON Schema of results.json. Later releases of one schema version only add fields."""

from __future__ import annotations

from typing import Any

SCHEMA_VERSION = 1
Schema = dict[str, Any]


def _object(required: Schema, optional: Schema | None = None) -> Schema:
    return {"type": "object", "required": list(required), "properties": {**required, **(optional or {})}}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _or_null(schema: Schema, meaning: str) -> Schema:
    return {"anyOf": [schema, {"type": "null"}], "description": f"Null {meaning}."}


_TEXT: Schema = {"type": "string"}
_FLAG: Schema = {"type": "boolean"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_AMOUNT: Schema = {"type": "number", "minimum": 0}
_SHARE: Schema = {"type": "number", "minimum": 0, "maximum": 1}
_BASIS: Schema = {"enum": ["measured", "calibrated", "estimated", "stated"]}
_WORKLOAD: Schema = {"enum": ["site", "public", "synthetic"]}
_FIGURE = _or_null(_AMOUNT, "when there is no trustworthy figure; the tier's warnings say why")
_CROSSOVER = _or_null(_COUNT, "when restoring never wins, or is unknown; the reason says which")
_WAIT = _or_null(_AMOUNT, "when no request finished")
_POINTS = _list({**_list(_AMOUNT), "minItems": 2, "maxItems": 2, "description": "Tokens and seconds."})
_CURVE = _object({"line": _POINTS, "measured": _POINTS})
_LENGTHS = _object(dict.fromkeys(("min", "p10", "p50", "p90", "p99", "max"), _COUNT))
_HIT_RATIOS = _list(_object({"capacity_tokens": _COUNT, "hit_ratio": _SHARE}))

_SUMMARY = _object(
    {
        "requests_per_second": _AMOUNT,
        "output_tokens_per_second": _AMOUNT,
        "ttft_mean_seconds": _WAIT,
        "ttft_p95_seconds": _WAIT,
        "prompt_share": _or_null(_object(dict.fromkeys(("gpu", "restored", "computed"), _SHARE)), "with no request"),
        "completed": _COUNT,
        "seconds": _AMOUNT,
    },
    {
        "basis": _BASIS,
        "unfinished": _COUNT,
        "longest_unfinished_wait_seconds": _AMOUNT,
        "reusable_share": _SHARE,
        "storage": _or_null(
            _object(
                {
                    "read_bytes": _COUNT,
                    "written_bytes": _COUNT,
                    "offered_bytes": _COUNT,
                    "devices": _COUNT,
                    "seconds": _AMOUNT,
                    "filled": _FLAG,
                }
            ),
            "for an arm without storage",
        ),
    },
)
_TIER = _object(
    {
        "basis": _BASIS,
        "crossover_tokens": _CROSSOVER,
        "crossover_tokens_p99": _CROSSOVER,
        "crossover_range_tokens": _or_null({**_list(_CROSSOVER), "minItems": 2, "maxItems": 2}, "when unknown"),
        "crossover_reason": _or_null(_TEXT, "when there is a crossover"),
        "prefix_share_above": _or_null(_SHARE, "when the crossover is unknown"),
        "prefix_share_above_p99": _or_null(_SHARE, "when the crossover is unknown"),
        "restore_curve": _or_null(_CURVE, "when unknown"),
        "shared": _FLAG,
        "warnings": _list(_TEXT),
    }
)
_MEASUREMENT = _object(
    {"label": _TEXT, "streams": _COUNT, "io_bytes": _COUNT, "samples": _COUNT}
    | dict.fromkeys(("bytes_per_second", "p50_seconds", "p99_seconds"), _FIGURE)
)
_STORAGE_TIER = _object(
    {
        **_TIER["properties"],
        "source": {"enum": ["probe", "recorded", "stated"]},
        "non_production": _FLAG,
        "storage_basis": _BASIS,
        "formula_basis": _BASIS,
        "read_bytes_per_second": _FIGURE,
        "write_bytes_per_second": _FIGURE,
        "read_p99_seconds": _FIGURE,
        "crossover_reason_p99": _or_null(_TEXT, "when there is a crossover"),
        "latency_floor_tokens": _or_null(_COUNT, "without a p99"),
        "needed_read_bytes_per_second": _or_null(_AMOUNT, "when no bandwidth would be enough"),
        "sensitivity": _list(
            _object({"factor": _AMOUNT, "read_bytes_per_second": _AMOUNT, "crossover_tokens": _CROSSOVER})
        ),
        "measurements": _list(_MEASUREMENT),
    }
)
_LOAD = {"concurrency": _COUNT, "replicas": _COUNT}
_CHOICE = _or_null(_TEXT, "when no request finished, so that there is no verdict")

SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "kvtier.offload results",
    "description": "Sizes are bytes, times are seconds, and shares are fractions.",
    **_object(
        {
            "schema_version": {"const": SCHEMA_VERSION},
            "run": _object({"id": _TEXT, "recorded_at": _TEXT}),
            "recommendation": _object(
                {
                    "arm": _CHOICE,
                    "headline": _TEXT,
                    "basis": _BASIS,
                    "workload": _WORKLOAD,
                    "provisional": _FLAG,
                    "borderline": _FLAG,
                    **_LOAD,
                    "reasons": {**_list(_TEXT), "minItems": 1},
                    "next_steps": _list(_TEXT),
                    "by_load": _list(_object({**_LOAD, "arm": _CHOICE})),
                }
            ),
            "model": _object({"name": _TEXT, "architecture": _TEXT}),
            "geometry": _object(
                dict.fromkeys(
                    ("bytes_per_token", "block_tokens", "file_bytes", "tensor_parallel", "max_context"), _COUNT
                )
            ),
            "headroom": _object(
                {"weight_bytes": _COUNT, "kv_bytes": _COUNT, "kv_tokens": _COUNT, "fits": _FLAG, "basis": _BASIS}
            ),
            "trace": _object(
                {
                    "workload": _WORKLOAD,
                    "format": {"enum": ["weka", "mooncake", "synthetic", "imported"]},
                    "requests": _COUNT,
                    "dropped_requests": _COUNT,
                    "mean_input_tokens": _AMOUNT,
                    "input_tokens": _LENGTHS,
                    "output_tokens": _LENGTHS,
                    "reusable_token_share": _SHARE,
                    "working_set_tokens": _COUNT,
                    "hit_ratio_curve": _HIT_RATIOS,
                    "replayed_hit_ratio_curve": _HIT_RATIOS,
                }
            ),
            "recompute_curve": _CURVE,
            "tiers": {**_object({"cpu": _TIER}), "additionalProperties": _STORAGE_TIER},
            "arms": _list(
                _object(
                    {
                        "name": _TEXT,
                        **_LOAD,
                        "predicted": _or_null(_SUMMARY, "when its tier lacks a bandwidth"),
                        "measured": _or_null(_SUMMARY, "unless the arm ran on GPUs"),
                    }
                )
            ),
            "cross_checks": _object(
                {
                    "reruns": _list(_object({"seed": _COUNT, "seconds": _AMOUNT, "arms": {"type": "array"}})),
                    "larger_cpu": _list(_object({"cpu_bytes": _COUNT, "predicted": _SUMMARY})),
                }
            ),
            "inputs": {"type": "object"},
            "versions": {"type": "object", "additionalProperties": _TEXT},
            "warnings": _list(_TEXT),
            "limits": _list(_TEXT),
        }
    ),
}
