"""OpenTelemetry's GenAI spans, as rows of a log: in OTLP's JSON, from Jaeger's API, or from an SDK's console."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from .bodies import tool_call
from .cells import quantity
from .messages import Message, an_object, objects, parsed

# Each field's attributes: those of today's conventions, then older ones, and those of LiteLLM and OpenInference.
_ATTRIBUTES = {
    "prompt_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "completion_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
    "session_id": ("gen_ai.conversation.id", "session.id"),
    "end_user": ("user.id", "enduser.id", "metadata.user_api_key_end_user_id", "llm.user"),
    "api_key": ("metadata.user_api_key_hash",),
    "model": ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "model_group": ("litellm.model_group",),
    "call_type": ("gen_ai.operation.name", "llm.request.type", "openinference.span.kind"),
    "metadata": ("metadata.usage_object",),
}
_NUMBERED = re.compile(r"gen_ai\.prompt\.(\d{1,6})\.(role|content)")
# vLLM's own span, which names no user and no model.
SERVER_SPAN = "llm_request"


def _value(given: object) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(given, dict):
        return given
    kind, value = next(iter(given.items()), ("", None))
    if kind == "arrayValue":
        return [_value(each) for each in objects(an_object(value).get("values"))]
    return _attributes(an_object(value).get("values")) if kind == "kvlistValue" else value


def _attributes(given: object) -> dict[str, Any]:
    return an_object(given) or {str(each.get("key")): _value(each.get("value")) for each in objects(given)}


def _messages(given: object) -> list[Message]:
    messages: list[Message] = []
    for message in objects(parsed(given)):
        own: Message = {"role": message.get("role"), "content": [], "tool_calls": []}
        for part in objects(message.get("parts")):
            kind = part.get("type")
            if kind == "tool_call":
                own["tool_calls"].append(tool_call(part.get("id"), part.get("name"), part.get("arguments")))
            elif kind == "tool_call_response":
                result = str(part.get("response", part.get("result")))
                messages.append({"role": "tool", "tool_call_id": part.get("id"), "content": result})
            elif kind == "reasoning":
                own["reasoning"] = part.get("content")
            elif kind == "text":
                content = part.get("content")
                own["content"] += content if isinstance(content, list) else [str(content or "")]
            else:
                own["content"].append(part)
        if own["content"] or own["tool_calls"] or "parts" not in message:
            messages.append(message | own if "parts" in message else message)
    return messages


def _request(attributes: Mapping[str, Any]) -> dict[str, Any]:
    numbered: dict[int, Message] = defaultdict(dict)
    for name, value in attributes.items():
        if found := _NUMBERED.fullmatch(name):
            numbered[int(found[1])][found[2]] = value
    messages = _messages(attributes.get("gen_ai.input.messages")) or [numbered[index] for index in sorted(numbered)]
    system = attributes.get("gen_ai.system_instructions")
    parts = [{"text": part.get("content")} for part in objects(parsed(system))]
    return {"messages": messages, "system": parts or system, "tools": attributes.get("gen_ai.tool.definitions")}


def _row(span: Mapping[str, Any]) -> dict[str, Any] | None:
    attributes = _attributes(span.get("attributes") or span.get("tags"))
    row: dict[str, Any] = {
        field: next((attributes[name] for name in names if attributes.get(name) not in (None, "")), None)
        for field, names in _ATTRIBUTES.items()
    }
    request = _request(attributes)
    status = an_object(span.get("status"))
    code = str(status.get("code") or status.get("status_code") or attributes.get("otel.status_code"))
    has_failed = code == "2" or code.endswith("ERROR")
    if row["prompt_tokens"] is None and not request["messages"] and not (has_failed and row["model"]):
        return None
    trace = span.get("traceId") or span.get("traceID") or an_object(span.get("context")).get("trace_id")
    answers = _messages(attributes.get("gen_ai.output.messages"))
    counts = [quantity(row[name]) for name in ("prompt_tokens", "completion_tokens")]
    return row | {
        "timestamp": span.get("startTimeUnixNano") or span.get("start_time") or span.get("startTime"),
        "endTime": span.get("endTimeUnixNano") or span.get("end_time"),
        "duration": (microseconds := quantity(span.get("duration"), 1e14)) and microseconds / 1e6,
        "status": "error" if has_failed else None,
        "trace_id": trace,
        # A client and a gateway each make a span of one call.
        "request_id": trace and counts[0] and f"{trace} {counts}",
        "call_type": SERVER_SPAN
        if str(span.get("name") or span.get("operationName")).strip() == SERVER_SPAN
        else row["call_type"],
        "request": request if request["messages"] else None,
        "response": {"choices": [{"message": answers[0]}]} if answers else None,
    }


def is_spans(record: Mapping[str, Any]) -> bool:
    return (
        "resourceSpans" in record
        or "batches" in record
        or ("spans" in record and "traceID" in record)
        or ("attributes" in record and ("context" in record or "spanId" in record))
    )


def span_rows(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Most spans are not calls of a model, and give none."""
    resources = objects(record.get("resourceSpans") or record.get("batches"))
    scopes = [scope for resource in resources for scope in objects(resource.get("scopeSpans"))] or [dict(record)]
    spans = [span for scope in scopes for span in objects(scope.get("spans"))] or [dict(record)]
    return (row for span in spans if (row := _row(span)))
