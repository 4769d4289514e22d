"""Open WebUI's chats, as rows of a log. A chat is a tree of messages, and each answer in it was a request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .bodies import from_items
from .messages import Message, an_object, objects, parsed

# It shows these with an answer, and takes them out before it sends the answer back.
_DETAILS = re.compile(r"<details\s+type=\"(?:reasoning|code_interpreter)\"[^>]*>.*?(?:</details>\s*|\Z)", re.DOTALL)
_SAID = re.compile(r"<[^<>]*>")
WEBUI_CHAT = "open_webui_chat"


def _chat(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Its database has each chat as text, and its oldest exports have nothing around one."""
    return an_object(parsed(record["chat"])) if "chat" in record else record


def is_chat(record: Mapping[str, Any]) -> bool:
    if "chat" in record:
        return "history" in _chat(record) or "messages" in _chat(record)
    return "history" in record and "currentId" in an_object(record["history"])


def _tree(chat: Mapping[str, Any]) -> dict[str, Message]:
    if tree := an_object(an_object(chat.get("history")).get("messages")):
        return {name: an_object(message) for name, message in tree.items()}
    return {str(n): each | {"parentId": str(n - 1)} for n, each in enumerate(objects(chat.get("messages")))}


def _sent(message: Message) -> list[Message]:
    content = message.get("content")
    if message.get("role") == "assistant" and isinstance(content, str):
        content = _DETAILS.sub("", content)
    return from_items(objects(message.get("output"))) or [{"role": message.get("role"), "content": content}]


def _history(tree: dict[str, Message], answer: Message) -> list[Message]:
    path: dict[str, Message] = {}
    name = str(answer.get("parentId"))
    while name in tree and name not in path:
        path[name] = tree[name]
        name = str(tree[name].get("parentId"))
    messages = [each for message in reversed(path.values()) for each in _sent(message)]
    # Passages that were retrieved go ahead of the last question, and are gone from the next request.
    documents = (source.get("document") for source in objects(answer.get("sources") or answer.get("citations")))
    passages = [str(passage) for each in documents if isinstance(each, list) for passage in each]
    if passages and messages and isinstance(question := messages[-1].get("content"), str):
        messages[-1] = messages[-1] | {"content": "\n".join([*passages, question])}
    return messages


def chat_rows(record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    chat = _chat(record)
    tree, models = _tree(chat), chat.get("models")
    system = an_object(chat.get("params")).get("system") or chat.get("system")
    for answer in tree.values():
        if answer.get("role") == "assistant":
            said = _sent(answer)[0]
            thoughts = _SAID.sub("", "".join(_DETAILS.findall(str(answer.get("content")))))
            yield {
                "timestamp": answer.get("timestamp"),
                "call_type": WEBUI_CHAT,
                # A chat that was cloned or shared has the same messages again.
                "request_id": answer.get("id"),
                "session_id": record.get("id"),
                "model": answer.get("model") or (models[0] if isinstance(models, list) and models else None),
                "status": "error" if answer.get("error") else None,
                "request": {"messages": _history(tree, answer), "system": system},
                "response": {
                    "choices": [{"message": {"reasoning": thoughts} | said}],
                    "usage": answer.get("usage") or answer.get("info"),
                },
            }
