"""Turns the bodies of Anthropic's Messages and OpenAI's Responses into chat messages, as vLLM does."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .messages import Message, an_object, objects, parsed, read_messages

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking")
# Claude Code starts its system prompt with a line that differs in each request. vLLM drops it.
_BILLING_LINE = "x-anthropic-billing-header"


def tool_call(identity: object, name: object, arguments: object) -> dict[str, Any]:
    return {"id": identity, "type": "function", "function": {"name": name, "arguments": arguments}}


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    texts = (str(part.get("text") or "") for part in objects(content))
    return "".join(text for text in texts if not text.startswith(_BILLING_LINE))


def from_blocks(role: object, content: object) -> list[Message]:
    """One of Anthropic's messages. Each tool's result becomes a message of its own, ahead of the rest."""
    results, calls, parts, reasoning = [], [], [], ""
    blocks: list[Any] = content if isinstance(content, list) else [content]
    for block in blocks:
        kind = an_object(block).get("type")
        if kind == "tool_result":
            results.append({"role": "tool", "tool_call_id": block.get("tool_use_id"), "content": block.get("content")})
        elif kind == "tool_use":
            calls.append(tool_call(block.get("id"), block.get("name"), block.get("input")))
        elif kind in _ANTHROPIC_BLOCKS:
            reasoning += str(block.get("thinking") or "")
        elif block:
            parts.append(block)
    own = {"role": role, "content": parts, "tool_calls": calls, "reasoning": reasoning}
    return [*results, own] if parts or calls or not results else results


def from_items(items: list[Any]) -> list[Message]:
    """The input or output of the Responses API, where one turn's reasoning, words and calls are separate items."""
    messages: list[Message] = []

    def turn() -> Message:
        if not messages or messages[-1].get("role") != "assistant":
            messages.append({"role": "assistant", "tool_calls": []})
        return messages[-1]

    for item in map(an_object, items):
        kind = str(item.get("type"))
        if kind.endswith("_output"):
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")})
        elif kind.endswith("_call"):
            arguments = item.get("arguments") or {"input": item.get("input")}
            turn()["tool_calls"].append(tool_call(item.get("call_id"), item.get("name") or kind, arguments))
        elif kind == "reasoning":
            turn()["reasoning"] = _text(item.get("content") or item.get("summary"))
        elif item.get("role") == "assistant":
            if turn().get("content"):
                messages.append({"role": "assistant", "tool_calls": []})
            turn()["content"] = _text(item.get("content"))
            turn()["tool_calls"] += objects(item.get("tool_calls"))
        elif "role" in item or "type" not in item:
            messages.append(item)
    return messages


def _as_chat(message: object) -> list[Any]:
    content = an_object(message).get("content")
    if any(block.get("type") in _ANTHROPIC_BLOCKS for block in objects(content)):
        return from_blocks(an_object(message).get("role"), content)
    return [message]


def chat_of(request: Mapping[str, Any]) -> list[Message]:
    """The messages of a body of any of the three APIs."""
    given = parsed(request["messages"]) if request.get("messages") else request["input"]
    if isinstance(given, str) and not request.get("messages"):
        given = [{"role": "user", "content": given}]
    if isinstance(given, list):
        # LiteLLM logs the input of the Responses API as messages.
        has_items = any("type" in each for each in objects(given))
        given = from_items(given) if has_items else [each for message in given for each in _as_chat(message)]
    messages = read_messages(given)
    system = _text(request.get("system") or request.get("instructions"))
    if system and messages[0]["content"] != system:
        messages.insert(0, {"role": "system", "content": system})
    return messages
