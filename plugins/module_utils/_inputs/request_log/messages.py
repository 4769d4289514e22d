"""Chat messages, in the one form that the rest of the import uses."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._runtime.common.errors import UserError, about

Message = dict[str, Any]
_REPAIR = "Repair or remove the line."


def objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def an_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def parsed(value: object) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _part(part: object) -> tuple[str, bool]:
    """Its text, and whether that only stands in for an image, a sound or a file."""
    if isinstance(part, str):
        return part, False
    if not isinstance(part, dict):
        raise UserError(f"content is neither text nor a list of parts. {_REPAIR}")
    for field in ("text", "refusal", "thinking"):
        if isinstance(part.get(field), str):
            return part[field], False
    # Prompts then agree up to here, and beyond only if it is the same image.
    return f"[{hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest()[:16]}]", True


def _call(call: Mapping[str, Any]) -> dict[str, Any]:
    """Templates expect arguments as an object, as vLLM hands them over."""
    function = an_object(call.get("function"))
    return {**call, "function": {**function, "arguments": parsed(function.get("arguments")) or {}}}


def _message(given: object) -> Message:
    if not isinstance(given, dict) or not isinstance(given.get("role"), str):
        raise UserError(f"it has no role. {_REPAIR}")
    content = given.get("content") or []
    parts = [_part(part) for part in (content if isinstance(content, list) else [content])]
    message = {"role": given["role"], "content": "\n".join(text for text, _is_media in parts)}
    message |= {field: given[field] for field in ("name", "tool_call_id") if given.get(field)}
    if any(is_media for _text, is_media in parts):
        message["has_media"] = True
    if reasoning := given.get("reasoning") or given.get("reasoning_content"):
        message["reasoning"] = message["reasoning_content"] = str(reasoning)
    if calls := objects(given.get("tool_calls")):
        message["tool_calls"] = [_call(call) for call in calls]
    return message


def read_messages(given: object) -> list[Message]:
    given = parsed(given)
    if not isinstance(given, list) or not given:
        raise UserError(f"messages is not a list of messages. {_REPAIR}")
    messages = []
    for position, message in enumerate(given, 1):
        with about(f"message {position}"):
            messages.append(_message(message))
    return messages


def _function(tool: dict[str, Any]) -> dict[str, Any]:
    """Anthropic's Messages and OpenAI's Responses have a tool's fields at its top."""
    flat = {**tool, "parameters": tool.get("parameters") or tool.get("input_schema")}
    return {name: flat.get(name) for name in ("name", "description", "parameters")} | an_object(tool.get("function"))


def read_tools(given: object) -> list[dict[str, Any]] | None:
    """With the keys in the server's order, whichever order a client sent."""
    return [{"type": "function", "function": _function(tool)} for tool in objects(parsed(given))] or None
