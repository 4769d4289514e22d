"""Where a site's own workload comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from .cluster import object_name, pairs_of
from .parsers import list_of, local_path, matching, one_of
from .setting import setting

# As kubectl takes them.
_KINDS = {
    **dict.fromkeys(("llminferenceservice", "llmisvc"), "LLMInferenceService"),
    **dict.fromkeys(("inferenceservice", "isvc"), "InferenceService"),
    **dict.fromkeys(("deployment", "deploy"), "Deployment"),
}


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


def _labels(value: object) -> dict[str, str]:
    name = matching(r"[a-zA-Z_][a-zA-Z0-9_]*", "a label's name, as in model_name=llama")
    return {name(label): wanted.strip('"') for label, wanted in pairs_of(value).items()}


def _url_or_object(value: object) -> str:
    """An object comes out as `Kind/name`."""
    if is_url(given := values.text(value)):
        return _url_or_path(given)
    word, _slash, name = given.partition("/")
    if not (kind := _KINDS.get(word.lower().partition(".")[0].removesuffix("s"))):
        # The value is not shown, since people put credentials in addresses.
        raise UserError(
            "give a URL that starts with http:// or https://, or LLMInferenceService/NAME, InferenceService/NAME or "
            "Deployment/NAME."
        )
    return f"{kind}/{object_name(name)}"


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
    synthetic_output: int | None = setting(
        lambda value: values.tokens(value, 1, 2**17), None, "The mean answer in tokens. If unset, the preset decides."
    )
    synthetic_spread: float | None = setting(
        lambda value: values.number(value, 0, 4),
        None,
        "How much the conversations' prompts differ in length, on a log scale: 0 is not at all, and 2 is twice as "
        "much as in the preset.",
    )


@dataclass(frozen=True)
class TrafficSettings:
    metrics: list[str] | None = setting(
        list_of(_url_or_path),
        None,
        "What `pressure` and `discover` read: the URL of a Prometheus or Thanos, or saved range queries; or else, for "
        "each replica, the URL of its `/metrics` or a saved copy.",
    )
    metrics_days: float = setting(
        lambda value: values.number(value, 0.001, 31),
        7,
        "How many days of Prometheus's history to search for the peak.",
    )
    metrics_labels: dict[str, str] = setting(
        _labels, {}, "The labels that pick one service out of several in Prometheus, as in `model_name=llama`."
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
    discover: list[str] | None = setting(
        list_of(_url_or_object),
        None,
        "The service that `discover` reads: the URL of each replica, or `LLMInferenceService/NAME`, "
        "`InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`.",
    )
    site_file: str = setting(
        local_path, "site.yml", "The file that `discover` writes. One that you wrote or edited is never replaced."
    )
