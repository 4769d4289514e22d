"""The answers to Prometheus's range queries: asked for, or saved."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..._runtime.common.errors import UserError
from ..._runtime.common.objects import dig
from .web import Client, StatusError

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

    Floats = NDArray[numpy.float64]

# KServe keeps a second copy of each series, and some collectors replace the colon.
_PREFIX = "(?:kserve_)?vllm[:_]"
GAUGES = (
    *("kv_cache_usage_perc", "gpu_cache_usage_perc", "num_requests_running", "num_requests_waiting"),
    "num_requests_waiting_by_reason",
)
INFOS = ("cache_config_info", "kv_offload_config_info")
# Enough to judge an hour, and to tell which tiers it had.
OUTLINE = (
    *GAUGES,
    *INFOS,
    *("prompt_tokens_total", "prompt_tokens_by_source_total", "generation_tokens_total"),
    *("num_preemptions_total", "time_to_first_token_seconds_count", "request_success_total"),
    *("request_queue_time_seconds_sum", "request_queue_time_seconds_count", "kv_offload_store_bytes_total"),
)
DETAIL = (
    *OUTLINE,
    *("e2e_request_latency_seconds_sum", "e2e_request_latency_seconds_count"),
    *("request_prompt_tokens_bucket", "request_prefill_kv_computed_tokens_bucket"),
    *("time_to_first_token_seconds_bucket", "inter_token_latency_seconds_bucket"),
)
ADVICE = 'Save the answer of /api/v1/query_range to the query {__name__=~"vllm:.+"}, with no function around it.'
_QUERY_SECONDS = 120
_YEAR_5000 = 10**11


@dataclass
class Matrix:
    """vLLM's series, from any number of answers."""

    # For each label, a pattern that both Python and Prometheus read. A label that is absent is empty.
    wanted: Mapping[str, str]
    # By name and labels: rows of a time and a value.
    pieces: dict[tuple[str, frozenset[tuple[str, str]]], list[Floats]] = field(default_factory=dict)
    is_partial: bool = False

    def add(self, answer: Any, source: str) -> None:
        import numpy as np

        if dig(answer, "status") == "error":
            raise UserError(f"{source} holds an error from Prometheus, and no series. {ADVICE}")
        # promtool prints the list of series alone, and jq may have taken the answer's `data`.
        result = [answer] if dig(answer, "metric") is not None else dig(dig(answer, "data", default=answer), "result")
        if not isinstance(result, list):
            raise UserError(f"{source} is not the answer to a range query. {ADVICE}")
        self.is_partial |= bool(dig(answer, "warnings"))
        for position, series in enumerate(result, 1):
            try:
                labels = {name: str(value) for name, value in series["metric"].items()}
                name = re.fullmatch(f"{_PREFIX}({'|'.join(DETAIL)})", labels.pop("__name__", ""))
                if not name or not all(re.fullmatch(each, labels.get(key, "")) for key, each in self.wanted.items()):
                    continue
                rows = np.array(series["values"], dtype=float).reshape(len(series["values"]), 2)
            except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
                raise UserError(f"{source}, series {position}: it has no list of times and values. {ADVICE}") from None
            rows = rows[np.isfinite(rows).all(axis=1)]
            if (rows < 0).any() or (rows[:, 0] > _YEAR_5000).any() or (rows[:, 1] > 2**63).any():
                raise UserError(
                    f"{source}, series {position}: a time is not in seconds, or a value is out of range. {ADVICE}"
                )
            if len(rows):
                self.pieces.setdefault((name[1], frozenset({**labels, "": name[0]}.items())), []).append(rows)


@dataclass(frozen=True)
class Prometheus:
    """Or anything with its API, such as Thanos."""

    url: str
    client: Client
    # OpenShift's Thanos wants it from an account that may see only that one.
    namespace: str | None

    def _ask(self, path: str, timeout: float, **query: object) -> Any:
        base = re.sub(r"/(api/v1(/query(_range)?)?|graph|query)?/?$", "", self.url)
        tenant = {"namespace": self.namespace} if self.namespace else {}
        try:
            return json.loads(self.client.get(f"{base}/api/v1/{path}", timeout, **query, **tenant))
        except (ValueError, RecursionError):
            return None

    def answers(self) -> bool:
        try:
            return bool(dig(self._ask("query", 10, query="1"), "status") == "success")
        except StatusError:
            return False

    def read(self, into: Matrix, names: Iterable[str], start: float, end: float, step: float) -> None:
        patterns = {"__name__": f"{_PREFIX}({'|'.join(names)})", **into.wanted}
        selector = ",".join(f"{label}=~{json.dumps(each, ensure_ascii=False)}" for label, each in patterns.items())
        answer = self._ask("query_range", _QUERY_SECONDS, query=f"{{{selector}}}", start=start, end=end, step=step)
        into.add(answer, self.url)
