"""Where a site's own workload comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from .parsers import list_of, local_path, one_of
from .setting import setting


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _url_or_path(value: object) -> str:
    source = values.text(value)
    if not is_url(source):
        return local_path(source)
    if re.match(r"\w+://[^/]*@|.*\?", source):
        raise UserError(
            "a URL has a user or a query, which may be secret and would be shown. Leave that out, and put a token in "
            "the environment variable KVTIER_METRICS_TOKEN."
        )
    return source


@dataclass(frozen=True)
class SyntheticSettings:
    synthetic_preset: str = setting(
        one_of("agent", "rag", "chat"),
        "agent",
        "The kind of traffic to generate when there is no trace. The number of users who are active at once is "
        "`kvtier_concurrency`.",
    )
    synthetic_turns: float | None = setting(
        lambda value: values.number(value, 1, 500),
        None,
        "The mean number of requests in a conversation. If unset, the preset decides.",
    )
    synthetic_context: int | None = setting(
        lambda value: values.tokens(value, 64, 2**20),
        None,
        "The mean prompt in tokens, with its system prompt and history. If unset, the preset decides.",
    )
    synthetic_pause: float | None = setting(
        lambda value: values.seconds(value, 0, 86400),
        None,
        "The mean time from an answer to the next request. If unset, the preset decides.",
    )
    synthetic_system_prompt: int | None = setting(
        lambda value: values.tokens(value, 0, 2**20),
        None,
        "The number of tokens with which every user's prompts begin. If unset, the preset decides.",
    )


@dataclass(frozen=True)
class TrafficSettings:
    metrics: list[str] | None = setting(
        list_of(_url_or_path),
        None,
        "What `pressure` reads: for each replica, the URL of its `/metrics` or a saved copy.",
    )
    metrics_before: list[str] | None = setting(
        list_of(local_path),
        None,
        "Earlier saved copies, in the same order, so that only the traffic since then counts.",
    )
    metrics_interval: float | None = setting(
        lambda value: values.seconds(value, 0, 7 * 86400),
        None,
        "The time between two scrapes. URLs are read twice, 30 s apart if this is unset, or once if it is 0. With "
        "`kvtier_metrics_before`, it says how much older those copies are.",
    )
    metrics_ca: str | None = setting(
        local_path, None, "A PEM file of the CA that signed the certificates of the metrics URLs."
    )
