"""An answer and its token counts, from a response of the chat, completions, Messages or Responses API."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .bodies import from_blocks, from_items
from .cells import quantity
from .messages import an_object, objects, parsed


class Usage(NamedTuple):
    """Each is None where the log does not have it. The cached tokens are among the input's."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None


class Answer(NamedTuple):
    # None where the log does not have it.
    text: str | None = None
    reasoning: str = ""
    # The names and arguments of the tools that it called, and the server's id for the first call.
    calls: str = ""
    call_id: str = ""
    usage: Usage = Usage()
    failed: bool = False
    # Only in the Responses API.
    response_id: str = ""


def _count(*candidates: object) -> int | None:
    return next((int(number) for each in candidates if (number := quantity(each)) is not None), None)


def read_usage(usage: Mapping[str, Any]) -> Usage:
    read, whole = _count(usage.get("cache_read_input_tokens")), _count(usage.get("prompt_tokens"))
    if whole is None and (whole := _count(usage.get("input_tokens"))) is not None:
        # Anthropic's input_tokens leaves out what the cache gave and took. OpenAI's does not, and has neither field.
        whole += (read or 0) + (_count(usage.get("cache_creation_input_tokens")) or 0)
    details = an_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    output = _count(usage.get("completion_tokens"), usage.get("output_tokens"))
    return Usage(whole or None, output, _count(details.get("cached_tokens"), read))


def _chunks(response: object) -> list[dict[str, Any]]:
    """A response is one object, a list of streamed chunks, or the text of a stream of events."""
    if isinstance(response, str):
        whole = parsed(response)
        response = whole if isinstance(whole, (dict, list)) else response.split("\n")
    items = response if isinstance(response, list) else [response]
    return objects([parsed(item.removeprefix("data:")) if isinstance(item, str) else item for item in items])


def as_answer(*pieces: Mapping[str, Any]) -> Answer:
    """From an assistant's message, or the pieces in which it was streamed."""
    calls = [call for piece in pieces for call in objects(piece.get("tool_calls"))]
    written = [an_object(call.get("function")).get(field) or "" for call in calls for field in ("name", "arguments")]
    texts = [piece.get("content") for piece in pieces]
    parts = [part.get("text") for text in texts for part in objects(text)]
    return Answer(
        "".join(text for text in texts + parts if isinstance(text, str)) if pieces else None,
        "".join(str(piece.get("reasoning") or piece.get("reasoning_content") or "") for piece in pieces),
        "".join(each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in written),
        next((str(call["id"]) for call in calls if call.get("id")), ""),
    )


def _pieces(chunk: Mapping[str, Any], index: int) -> list[dict[str, Any]]:
    kind = chunk.get("type")
    if kind == "message":
        return from_blocks("assistant", chunk.get("content"))
    if kind == "content_block_start":
        return from_blocks("assistant", [chunk.get("content_block")])
    if kind == "content_block_delta":
        delta = an_object(chunk.get("delta"))
        call = {"function": {"arguments": delta.get("partial_json")}}
        return [{"content": delta.get("text"), "reasoning": delta.get("thinking"), "tool_calls": [call]}]
    if chunk.get("object") == "response":
        return [each for each in from_items(objects(chunk.get("output"))) if each.get("role") == "assistant"]
    return [
        an_object(choice.get("message") or choice.get("delta")) or {"content": choice.get("text")}
        for position, choice in enumerate(objects(chunk.get("choices")))
        if (_count(choice.get("index", position)) or 0) == index
    ]


def read_answer(response: object, index: int = 0) -> Answer:
    """Whatever the log has of choice `index`. A response is optional, so nothing in one is an error."""
    chunks = _chunks(response)
    if not chunks and isinstance(response, str) and not response.lstrip().startswith(("{", "data:", "event:")):
        return Answer(response)
    # A stream of the Responses API ends with the whole response.
    wholes = [an_object(chunk.get("response")) for chunk in chunks if str(chunk.get("type")).startswith("response.")]
    chunks = [whole | {"object": "response"} for whole in wholes if whole][-1:] or chunks
    pieces = [piece for chunk in chunks for piece in _pieces(chunk, index)]
    # Anthropic's stream has counts at its start, and later ones at its end.
    usage: dict[str, Any] = {}
    for chunk in chunks:
        counts = an_object(parsed(chunk.get("usage") or an_object(chunk.get("message")).get("usage")))
        usage |= {name: count for name, count in counts.items() if count is not None}
    return as_answer(*pieces)._replace(
        usage=read_usage(usage),
        failed=not pieces and any(chunk.get("error") or chunk.get("object") == "error" for chunk in chunks),
        response_id=next((str(each.get("id") or "") for each in chunks if each.get("object") == "response"), ""),
    )
