"""The answer to a completion or a chat. It follows from the prompt, and from whether the KV used was sound."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from typing import Any

from fake_vllm import tokens
from fake_vllm.caches import Caches

Json = dict[str, Any]

TOKEN_SECONDS = 0.01


def chunks(body: Json, caches: Caches) -> Iterator[Json]:
    """One for each token, and then the usage. The prompt is computed before this returns."""
    is_chat = "messages" in body
    prompt = tokens.encode_chat(body["messages"]) if is_chat else body["prompt"]
    count = body.get("max_completion_tokens") or body.get("max_tokens") or 16
    cached, is_sound = caches.prefill(prompt, body.get("cache_salt", ""), body.get("kv_transfer_params"))
    chance = random.Random(repr((prompt, is_sound)))
    kind = {"object": "chat.completion.chunk" if is_chat else "text_completion"}

    def generate() -> Iterator[Json]:
        for _position in range(count):
            time.sleep(TOKEN_SECONDS)
            token = chance.randrange(ord("a"), ord("z"))
            plain = {"text": chr(token), "token_ids": [token], "logprobs": {"token_logprobs": [-chance.random()]}}
            yield {**kind, "choices": [{"delta": {"content": chr(token)}} if is_chat else plain]}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": count, "total_tokens": len(prompt) + count}
        yield {**kind, "choices": [], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": cached}}}

    return generate()
